import json
from email import message_from_bytes

import pytest
from hosted.mock import ANSWER, KEY, provider_at, question, running
from hosted.vendors import anthropic, assert_fits, openai

from rubricate.core.errors import JudgeError, UsageError
from rubricate.judges.providers.hosted import batches

REQUESTS = [batches.BatchRequest(name, question(), 500) for name in "abc"]


def submit(provider, *arguments):
    return running(provider, lambda: batches.submit(provider, *arguments))


def collect(provider):
    outcomes = running(provider, lambda: batches.collect(provider, "b1"))
    return outcomes and {name: getattr(one, "kind", None) or one.text for name, one in outcomes.items()}


def lines(*values):
    return 200, "".join(json.dumps(value) + "\n" for value in values).encode() + b'{"custom_id": "cut'


def openai_batch(status, **more):
    from openai.types import Batch

    body = {"id": "b1", "object": "batch", "endpoint": "/v1/chat/completions", "input_file_id": "f1", "created_at": 1}
    body |= {"completion_window": "24h", "status": status, **more}
    Batch.model_validate(body)
    return 200, body


def test_openai_submit(server):
    from openai.types import BatchCreateParams

    server.answer = lambda request: (200, {"id": "f1"}) if request.path == "/files" else openai_batch("validating")
    assert submit(provider_at(server), REQUESTS) == ["b1"]
    upload, order = server.requests
    form = message_from_bytes(f"Content-Type: {upload.headers['Content-Type']}\r\n\r\n".encode() + upload.data)
    purpose, file = (part.get_payload() for part in form.get_payload())
    sent = [json.loads(line) for line in file.splitlines()]
    assert (purpose, [line["custom_id"] for line in sent]) == ("batch", ["a", "b", "c"])
    openai.check(sent[0]["body"])
    assert_fits(BatchCreateParams, order.json)
    assert (order.json["input_file_id"], order.json["endpoint"]) == ("f1", sent[0]["url"])


def test_openai_collect_keeps_what_an_expired_batch_finished(server):
    def line(name, answer):
        return {"custom_id": name, "response": {"status_code": answer[0], "body": answer[1]}, "error": None}

    provider = provider_at(server, api_key_env="JUDGE_KEY")
    server.answer = openai_batch("in_progress")
    assert collect(provider) is None
    expired = {"custom_id": "c", "response": None, "error": {"code": "batch_expired", "message": "Too late."}}
    pages = {
        "/batches/b1": openai_batch("expired", output_file_id="out", error_file_id="bad"),
        "/files/out/content": lines(line("d", openai.reply(KEY)), line("a", openai.reply(ANSWER))),
        "/files/bad/content": lines(line("b", openai.troubles()["too_long"]), expired),
    }
    server.answer = lambda request: pages[request.path]
    assert collect(provider) == {"a": ANSWER, "b": "too_long", "c": "unavailable", "d": "[hidden]"}


def test_a_rejected_batch_says_why(server):
    server.answer = openai_batch("failed", errors={"data": [{"code": "token_limit_exceeded", "message": "Too many."}]})
    with pytest.raises(batches.BatchFailed, match="Too many"):
        collect(provider_at(server))


def test_anthropic_submit_splits_and_reports_each_batch_before_a_failure(server, monkeypatch):
    from anthropic.types.messages import BatchCreateParams

    monkeypatch.setattr(batches._AnthropicService, "most_requests", 2)
    server.answer = lambda _: (200, {"id": "b1"}) if len(server.requests) == 1 else anthropic.error(500, "Oops.")
    submitted = {}
    with pytest.raises(JudgeError):
        submit(provider_at(server, "anthropic"), REQUESTS, submitted.__setitem__)
    assert submitted == {"b1": ["a", "b"]}
    assert_fits(BatchCreateParams, server.requests[0].json)


def test_batches_are_split_by_size(server, monkeypatch):
    monkeypatch.setattr(batches._AnthropicService, "most_bytes", 25_000)
    server.answer = 200, {"id": "b1"}
    submit(
        provider_at(server, "anthropic"),
        [batches.BatchRequest(name, question(material="x" * 10_000), 500) for name in "abc"],
    )
    assert [len(request.json["requests"]) for request in server.requests] == [2, 1]


def test_anthropic_collect(server):
    from anthropic.types.messages import MessageBatchIndividualResponse

    provider = provider_at(server, "anthropic")
    server.answer = 200, {"id": "b1", "processing_status": "in_progress"}
    assert collect(provider) is None
    results = [
        {"custom_id": "c", "result": {"type": "expired"}},
        {"custom_id": "a", "result": {"type": "succeeded", "message": anthropic.reply(ANSWER)[1]}},
        {"custom_id": "b", "result": {"type": "errored", "error": anthropic.troubles()["too_long"][1]}},
    ]
    for result in results:
        MessageBatchIndividualResponse.model_validate(result)
    ended = 200, {"id": "b1", "processing_status": "ended"}
    server.answer = lambda request: lines(*results) if request.path.endswith("/b1/results") else ended
    assert collect(provider) == {"a": ANSWER, "b": "too_long", "c": "unavailable"}


def test_other_judges_take_no_batches(server):
    with pytest.raises(UsageError, match="openai and anthropic"):
        submit(provider_at(server, "azure"), REQUESTS)
