import json
from pathlib import Path

import pytest

import rubricate
from rubricate import UsageError

ROW = {"prompt": 'Say "{hi}"', "reference": "hi", "Shop": 7}


def run(target, rows=(ROW,), **options):
    return rubricate.evaluate(list(rows), "exact_match", targets=target, **options)


@pytest.mark.parametrize("reply", ["hi", {"response": "hi", "context": ["c"]}])
def test_an_address_gets_the_chat_and_no_key(server, monkeypatch, reply):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-judges-own")
    app = server(lambda body: reply)
    options = {"judge": "openai:x", "base_url": app.url, "api_key_env": "OPENAI_API_KEY"}
    assert run(f"{app.url}/chat/?v=2", **options).scores[0].score == 1
    [seen] = app.seen
    assert (seen["path"], list(seen["body"])) == ("/chat/?v=2", ["prompt", "messages", "session_id"])
    assert seen["body"]["messages"] == [{"role": "user", "content": ROW["prompt"]}]
    assert "sk-" not in repr(seen)


def test_the_body_and_the_reply_can_have_any_shape(server):
    app = server(lambda body: {"data": [{"text": "hi"}], "docs": [{"text": "A page."}]})
    body = {"ask": {"q": "Q: {prompt}", "shop": "{shop}", "n": 3}}
    [score] = run({"url": app.url, "body": body, "response": "data.0.text", "context": "docs"}).scores
    assert app.seen[0]["body"] == {"ask": {"q": 'Q: Say "{hi}"', "shop": 7, "n": 3}}
    assert (score.score, score.case.context) == (1, ("A page.",))
    assert "nothing at 'data.1'" in run({"url": app.url, "response": "data.1"}).scores[0].error
    with pytest.raises(UsageError, match=r"the body has \{reference\}"):
        run({"url": app.url, "body": {"q": "{reference}"}})


@pytest.mark.parametrize("status", [200, 500])
def test_secrets_reach_the_app_and_nothing_else(server, monkeypatch, tmp_path, status):
    monkeypatch.setenv("APP_TOKEN", "token/SECRET-1")
    app = server(lambda body: (status, {"response": repr(app.seen[-1]) + " password-SECRET-2"}, {}))
    address = app.url.replace("//", "//me:password-SECRET-2@") + "/?key=query-SECRET-3"
    result = run({"url": address, "headers": {"X-App": "Bearer ${APP_TOKEN}"}}, out="r.jsonl", html="r.html")
    assert app.seen[0]["headers"]["X-App"] == "Bearer token/SECRET-1"
    assert app.seen[0]["headers"]["Authorization"].startswith("Basic ")
    assert "[hidden]" in Path("r.jsonl").read_text()
    assert "SECRET" not in repr(result.scores) + repr(result.notes)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


def test_an_unset_variable_is_named(server):
    with pytest.raises(UsageError, match="NO_SUCH_TOKEN, which is not set"):
        run({"url": server(lambda body: "hi").url, "headers": {"X-App": "${NO_SUCH_TOKEN}"}})


def test_a_redirect_is_not_followed(server):
    elsewhere = server(lambda body: "hi")
    [score] = run(server(lambda body: (307, "", {"Location": elsewhere.url})).url).scores
    assert "redirect" in score.error and not elsewhere.seen


@pytest.mark.parametrize(
    ("failure", "calls", "score"), [((503, "", {}), 2, 1), ((500, "", {}), 1, None), (None, 1, None)]
)
def test_only_a_busy_server_is_asked_again(server, failure, calls, score):
    app = server(lambda body: failure if len(app.seen) == 1 else "hi")
    assert (run(app.url).scores[0].score, len(app.seen)) == (score, calls)


CHAT = ROW | {
    "system": "Be kind.",
    "history": [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}],
}
SAID = [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}]
SETTINGS = {"system": "Be brief.", "temperature": 0.5, "max_tokens": 9, "stop": "END"}


def completion(text="hi", reason="stop"):
    return {"choices": [{"message": {"content": text}, "finish_reason": reason}], "usage": {"completion_tokens": 9}}


def test_a_model_gets_a_real_chat_and_each_try_is_a_sample_that_is_cached(server):
    model = server(lambda body: completion(reason="length"))
    target = {"model": "openai:m", "base_url": model.url, **SETTINGS}
    first, second = (run(target, [CHAT], tries=3) for _ in range(2))
    assert len(model.seen) == 3
    body = model.seen[0]["body"]
    system, last = {"role": "system", "content": "Be brief.\n\nBe kind."}, {"role": "user", "content": ROW["prompt"]}
    assert body["messages"] == [system, *SAID, last]
    assert (body["temperature"], body["max_completion_tokens"], body["stop"]) == (0.5, 9, ["END"])
    assert [(one.score, one.latency) for one in second.scores] == [(1, one.latency) for one in first.scores]
    assert first.scores[0].latency > 0
    run(target | {"temperature": 1}, [CHAT])
    assert len(model.seen) == 4


@pytest.mark.parametrize(
    ("kind", "reply", "expected"),
    [
        (
            "anthropic",
            {"content": [{"type": "text", "text": "hi"}], "stop_reason": "end_turn"},
            ['"stop_sequences": ["END"]', '"max_tokens": 9', json.dumps(SAID)[1:-1]],
        ),
        (
            "gemini",
            {"candidates": [{"content": {"parts": [{"text": "hi"}]}, "finishReason": "STOP"}]},
            ['"stopSequences": ["END"]', '"maxOutputTokens": 9', '{"role": "model", "parts": [{"text": "B"}]}'],
        ),
        (
            "ollama",
            {"message": {"content": "hi"}, "done_reason": "stop"},
            ['"num_predict": 9, "stop": ["END"]', json.dumps(SAID)[1:-1]],
        ),
    ],
)
def test_each_provider_gets_them_in_its_own_words(server, kind, reply, expected):
    model = server(lambda body: reply)
    assert run({"model": f"{kind}:m", "base_url": model.url, **SETTINGS}, [CHAT]).scores[0].score == 1
    sent = json.dumps(model.seen[0]["body"])
    assert [part for part in (*expected, '"temperature": 0.5') if part not in sent] == []


def test_a_model_elsewhere_does_not_get_the_judges_key(server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-the-judges-own")
    judge, model = server(lambda body: completion()), server(lambda body: completion())
    extras = {"api_key_env": "JUDGE_KEY", "header_env": {"X-Team": "JUDGE_KEY"}, "request_fields": {"user": "sk-"}}
    run({"model": "openai:m", "base_url": model.url}, judge="openai:j", base_url=judge.url, **extras)
    assert len(model.seen) == 1 and "sk-" not in repr(model.seen)


def test_a_model_is_under_caps_dry_runs_and_batches(server):
    model = server(lambda body: completion())
    target = {"model": "openai:m", "base_url": model.url}
    assert run(target, tries=3, dry_run=True).estimate.calls == 3
    assert {score.error_kind for score in run(target, tries=3, batch="b").scores} == {"pending"}
    assert not model.seen
    assert [score.error_kind for score in run(target, tries=3, max_calls=1).scores].count("budget") == 2
    requests = map(json.loads, Path("b/requests.jsonl").read_text().splitlines())
    lines = [json.dumps({"custom_id": one["custom_id"], "response": {"body": completion()}}) for one in requests]
    Path("b/responses.jsonl").write_text("\n".join(lines))
    assert [score.score for score in run(target, tries=3, batch="b").scores] == [1, 1, 1]
    assert len(model.seen) == 1
