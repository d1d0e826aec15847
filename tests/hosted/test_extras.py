"""Extra headers and request fields."""

import json

import pytest
from hosted.mock import ANSWER, MockServer, question
from hosted.vendors import anthropic, gemini, openai
from judges.helpers import Run

import rubricate
from rubricate.core.errors import UsageError
from rubricate.judges.settings import JudgeSettings

SECRET, OTHER, THIRD = "s3cret-in-a-header", "secretinavariable", "secretinafield"
ROW = {"prompt": "Capital of France?", "response": "Paris.", "reference": "Paris"}
MATCH = ["final_response_match"]


def run(server, judge="openai:m", **settings):
    return Run([question()], judge=judge, base_url=server.url, **settings)


def test_flags_reach_the_request_and_secrets_reach_nothing_else(server, cli, jsonl, tmp_path, monkeypatch):
    monkeypatch.setenv("GATEWAY", f"Bearer {OTHER}")
    echo = f"{SECRET} {OTHER} {THIRD} production"
    flags = [
        *(
            "--judge",
            "openai:m",
            "--base-url",
            server.url,
            "--cache",
            tmp_path / "cache",
            "--out",
            tmp_path / "o.jsonl",
        ),
        *("--header", f"X-Gate={SECRET}", "--header", "X-Stage=production", "--header-env", "X-Login=GATEWAY"),
        *("--request-field", "reasoning_effort=low", "--request-field", "chat_template_kwargs.enable_thinking=false"),
        *("--request-field", f'extra={{"api_key": "{THIRD}"}}', "--request-field", "store=null"),
    ]
    shown = ""
    for server.answer in (openai.error(401, echo), openai.reply(ANSWER.replace("It does.", echo))):
        shown += cli("run", jsonl([ROW]), "-m", *MATCH, *flags).output
    sent = server.requests[-1]
    assert (sent.headers["X-Gate"], sent.headers["X-Login"]) == (SECRET, f"Bearer {OTHER}")
    assert (sent.json["reasoning_effort"], sent.json["chat_template_kwargs"]) == ("low", {"enable_thinking": False})
    assert (sent.json["extra"], "store" in sent.json) == ({"api_key": THIRD}, False)
    assert "[hidden] [hidden] [hidden] production" in (tmp_path / "o.jsonl").read_text()
    assert "[hidden]" in shown
    kept = shown.encode() + b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [secret for secret in (SECRET, OTHER, THIRD) if secret.encode() in kept]


def test_a_batch_file_has_the_fields_but_no_secret(server, tmp_path):
    run(server, batch=tmp_path, headers={"X-Key": SECRET}, request_fields={"seed": 7, "api_key": THIRD})
    text = (tmp_path / "requests.jsonl").read_text()
    assert json.loads(text)["body"]["seed"] == 7
    assert (SECRET in text, THIRD in text) == (False, False)


@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({"fallbacks": [{"api_key": THIRD}]}, THIRD),
        ({"vertex_credentials": {"private": THIRD}}, THIRD),
        ({"token": 98765432101}, "98765432101"),
        ({"password": f'"{THIRD}\\'}, THIRD),
        ({"api_key": f"a/{THIRD}"}, THIRD),
    ],
)
def test_a_secret_is_hidden_however_it_is_nested_or_spelled(server, tmp_path, fields, mark):
    run(server, batch=tmp_path, request_fields=fields)
    assert mark not in (tmp_path / "requests.jsonl").read_text()
    (value,) = fields.values()
    evidence = json.dumps(str(value)).replace("/", r"\/")
    server.answer = openai.reply(ANSWER.replace('"It does."', evidence))
    shown = str(run(server, request_fields=fields).results)
    assert (mark in shown, "[hidden]" in shown) == (False, True)


def test_the_repr_of_settings_has_no_secret():
    assert "ecret" not in repr(JudgeSettings(headers={"X": OTHER}, request_fields={"api_key": THIRD}))


def test_nested_fields_join_ours_and_a_token_limit_becomes_ours(server):
    server.answer = gemini.reply(ANSWER)
    fields = {"generationConfig": {"thinkingConfig": {"thinkingLevel": "low"}, "maxOutputTokens": 20_000}}
    run(server, "gemini:m", request_fields=fields)
    config = server.requests[0].json["generationConfig"]
    assert config.items() > fields["generationConfig"].items()
    gemini.check(server.requests[0].json)


def test_only_what_may_change_a_reply_changes_the_cache_key_and_the_address(server):
    server.answer = openai.reply(ANSWER)
    plain = run(server).router
    for settings, differs in [
        ({"headers": {"X-Request-Id": "1", "Authorization": SECRET}}, False),
        ({"request_fields": {"user": "me", "api_key": THIRD}}, False),
        ({"request_fields": {"reasoning_effort": "low"}}, True),
        ({"request_fields": {"reasoning_effort": "high"}}, True),
        ({"headers": {"azureml-model-deployment": "blue"}}, True),
    ]:
        router = run(server, **settings).router
        assert (router.usage.calls, router.address != plain.address) == (differs, differs)


def test_they_go_to_no_other_service(server, monkeypatch):
    extras = {"headers": {"X-Gate": SECRET}, "request_fields": {"seed": 7}}
    server.answer = openai.reply(ANSWER.replace("clear", "close"))
    with MockServer() as other:
        other.answer = anthropic.reply(ANSWER)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        run(server, second_judge="anthropic:m", **extras)
        client = rubricate.Client(judge="openai:m", base_url=server.url, cache=False, **extras)
        client.evals.evaluate(dataset=[ROW], metrics=MATCH, judge="anthropic:m")
        client.evals.evaluate(dataset=[ROW], metrics=MATCH, judge="openai:n", request_fields={"seed": 8})
    assert [(one.headers["X-Gate"], one.json.get("seed")) for one in other.requests] == [(None, None)] * 2
    assert [(one.headers["X-Gate"], one.json["seed"]) for one in server.requests] == [(SECRET, 7), (SECRET, 8)]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"headers": {f"X-Key: {SECRET}": ""}}, "header's name"),
        ({"headers": {"X-Key": f"{SECRET}\r\nX-More: 1"}}, "line break"),
        ({"headers": {"Content-Length": "1"}}, "cannot be set"),
        ({"header_env": {"X-Key": SECRET}}, "is not set"),
        ({"request_fields": {"model": "other"}}, "cannot set model"),
        ({"request_fields": {"max_tokens": "many"}}, "whole number"),
        ({"request_fields": {"seed": object()}}, "JSON"),
    ],
)
def test_mistakes_are_refused_before_any_call(server, settings, words):
    with pytest.raises(UsageError, match=words) as raised:
        run(server, **settings)
    assert (SECRET in str(raised.value), server.requests) == (False, [])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--header", f"X-Key: {SECRET}"), "NAME=VALUE"),
        (("--request-field", "a={b: 1}"), "not valid JSON"),
        (("--header", f"X-Key={SECRET}"), "--header needs a judge that is reached over HTTP"),
    ],
)
def test_mistakes_in_flags(cli, jsonl, flags, words):
    result = cli("run", jsonl([ROW]), "-m", *MATCH, *flags)
    assert (result.exit_code, words in result.output, SECRET in result.output) == (2, True, False)
