"""How each way of not answering ends, and how a provider adapts to a server that rejects part of a request."""

import asyncio
import time
from email.utils import formatdate

import pytest
from hosted.mock import ANSWER, ask, complete, provider_at, question, running
from hosted.test_requests import picture
from hosted.vendors import VENDORS, anthropic, gemini, ollama, openai
from hypothesis import given
from hypothesis import strategies as st

from rubricate.core.errors import JudgeError, UsageError
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted import hosted_provider
from rubricate.judges.providers.hosted.faults import read_fault
from rubricate.judges.providers.hosted.openai import read_chat_reply

PAGE = {"Content-Type": "text/html"}


def ending(outcome):
    if isinstance(outcome, Reply):
        return outcome.failure
    return "stop" if isinstance(outcome, UsageError) else outcome.kind


def test_each_vendors_troubles(server, vendor):
    for kind, server.answer in vendor.troubles().items():
        server.requests.clear()
        outcome = ask(provider_at(server, vendor.kind))
        assert (ending(outcome), len(server.requests)) == (kind, 1)
        if isinstance(outcome, Reply):
            assert outcome.input_tokens == 100  # it was paid for
        if kind == "rate_limited":
            assert outcome.retry_after == 0.02


def test_a_bad_key_or_model_stops_the_run(server, vendor):
    for status in (401, 403, 404):
        server.answer = vendor.error(status, "No.")
        assert ending(ask(provider_at(server, vendor.kind))) == "stop"


@pytest.mark.parametrize("body", [{}, [], 7, {"choices": [7], "candidates": [7], "content": [7], "message": 7}])
def test_a_reply_of_the_wrong_shape_is_malformed(server, vendor, body):
    server.answer = 200, body
    assert ending(ask(provider_at(server, vendor.kind))) == "malformed"


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ((200, error(code=429)), "rate_limited"),
        ((200, error(code=402)), "quota"),
        ((200, error()), "unavailable"),
        ((200, {"choices": [{"error": {"code": 502, "message": "Upstream failed."}}]}), "unavailable"),
        ((200, {"choices": []}), "malformed"),
        ((200, {"choices": [{"finish_reason": "novel", "message": {"content": ANSWER}}]}), "malformed"),
        ((200, b'{"choices": [{"fini'), "unavailable"),
        ((200, b"<html>Sign in</html>", PAGE), "stop"),
        ((502, b"<html>Bad gateway</html>", PAGE), "unavailable"),
        ((403, error("Your input was flagged by moderation.")), "blocked"),
        ((400, error(code="invalid_prompt")), "blocked"),
        ((400, error(type="exceed_context_size_error")), "too_long"),
        ((400, error("Provider returned error", metadata={"raw": "prompt is too long"})), "too_long"),
        ((400, {"object": "error", "message": "This model's maximum context length is 4096 tokens."}), "too_long"),
        ((413, b""), "too_long"),
        ((429, error("Request too large for m on tokens per min.")), "too_long"),
        ((429, error("You exceeded your current quota.")), "quota"),
        ((429, [error("You exceeded your current quota.", status="RESOURCE_EXHAUSTED")]), "rate_limited"),
        ((429, error("Quota exceeded, limit: 0, model: m", status="RESOURCE_EXHAUSTED")), "quota"),
        ((400, error("Your credit balance is too low.")), "quota"),
        ((400, error("API key not valid.", details=[{"reason": "API_KEY_INVALID"}])), "stop"),
        ((400, error("x/y is not a valid model ID")), "stop"),
        ((408, b""), "unavailable"),
        ((529, error(type="overloaded_error")), "unavailable"),
        ((500, error(), {"x-should-retry": "false"}), "bad_input"),
        ((400, error()), "bad_input"),
        ((422, {"detail": [{"msg": "Odd."}]}), "bad_input"),
    ],
)
def test_what_servers_say(server, answer, expected):
    server.answer = answer
    assert ending(ask(provider_at(server))) == expected


@pytest.mark.parametrize(
    "answer",
    [
        (400, error("Invalid content type. image_url is only supported by certain models.")),
        (500, error("image input is not supported - hint: you may need to provide the mmproj")),
        (404, error("No endpoints found that support image input")),
        (400, {"error": "Multimodal data provided, but model does not support multimodal requests."}),
    ],
)
def test_a_judge_that_cannot_see(server, answer):
    server.answer = answer
    assert ending(ask(provider_at(server), question(media=(picture(),)))) == "unsupported"


def test_retry_after_may_be_a_date(server):
    server.answer = 429, error(), {"Retry-After": formatdate(time.time() + 600, usegmt=True)}
    assert 500 < ask(provider_at(server)).retry_after <= 600


def test_a_dropped_connection_can_be_retried(server):
    server.answer = 200, b"{", {"Content-Length": 99}
    assert ending(ask(provider_at(server))) == "unavailable"


@pytest.mark.parametrize("denial", [(403, b"<html>Blocked</html>", PAGE), (403, {"message": "Forbidden"})])
def test_a_firewall_stops_the_run_only_if_it_stops_every_call(server, denial):
    provider = provider_at(server)
    server.answer = lambda request: denial if b"MATERIAL" in request.data else openai.reply("OK")
    assert ending(ask(provider)) == "blocked"  # as the first call too, which it is when a run resumes
    server.answer = denial
    assert ending(ask(provider)) == "stop"


def test_an_unavailable_default_model_names_another(server):
    for server.answer in (gemini.error(404, "Not found.", "NOT_FOUND"), gemini.exhausted("PerMinute", "limit: 0")):
        message = str(ask(provider_at(server, "gemini", None)))
        assert all(words in message for words in ("gemini-3.5-flash", "gemini:gemini-3.5-flash-lite"))


def test_a_restricted_google_account_stops_the_run(server):
    server.answer = gemini.reply("", "PUP_LIMITED_DISABLED")
    assert ending(ask(provider_at(server, "gemini"))) == "stop"


@pytest.mark.parametrize(
    ("material", "tokens", "expected"),
    [
        ("The shop opens at nine. " * 800, 2050, "too_long"),
        ("店は九時に開きます。" * 1000, 2050, "too_long"),
        ("The shop opens at nine. " * 800, 4800, None),
        ("-" * 50_000 + " " * 50_000, 1500, None),
        ("The shop opens at nine. " * 800, 0, None),
    ],
    ids=["cut", "cut-japanese", "whole", "compressible", "uncounted"],
)
def test_a_silently_cut_prompt_is_no_verdict(server, material, tokens, expected):
    server.answer = (
        200,
        openai.reply(ANSWER)[1] | {"usage": {"prompt_tokens": tokens}, "system_fingerprint": "fp_ollama"},
    )
    assert ending(ask(provider_at(server), question(material=material))) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"), [("店は九時に開きます。", None), ("The shop opens at nine. ", "too_long")]
)
def test_an_unknown_servers_count_may_be_an_estimate(server, sentence, expected):
    server.answer = 200, openai.reply(ANSWER)[1] | {"usage": {"prompt_tokens": 2500}}
    assert ending(ask(provider_at(server), question(material=sentence * 1000))) == expected


def old_server(request):
    for name in ("max_completion_tokens", "store", "response_format"):
        if name in request.json:
            return openai.error(400, f"Unrecognized request argument supplied: {name}")
    return openai.reply(ANSWER)


def test_adapting_is_safe_with_many_calls_in_flight_and_is_remembered(server):
    server.answer = old_server
    provider = provider_at(server)

    async def work():
        await provider.start()
        replies = await asyncio.gather(*(complete(provider, question(), 900) for _ in range(16)))
        server.requests.clear()
        return [*replies, await provider.complete(question(), 900)]

    assert {reply.text for reply in running(provider, work)} == {ANSWER}
    [request] = server.requests
    assert request.json["max_tokens"] == 900
    assert '"$defs"' in request.json["messages"][0]["content"]
    assert len(provider.notes()) == 4


@pytest.mark.parametrize(
    ("kind", "field", "rejection"),
    [
        ("openai", b'"json_schema"', lambda: openai.error(400, "'json_schema' is not supported with this model.")),
        ("anthropic", b"output_config", lambda: anthropic.error(400, "output_config: Extra inputs are not permitted")),
        ("gemini", b"responseJsonSchema", lambda: gemini.error(400, 'Unknown name "responseJsonSchema"')),
        ("ollama", b'"format":{', lambda: ollama.error(400, "cannot unmarshal object into ChatRequest.format")),
    ],
)
def test_a_rejected_schema_moves_into_the_prompt(server, kind, field, rejection):
    server.answer = lambda request: rejection() if field in request.data else VENDORS[kind].reply(ANSWER)
    provider = provider_at(server, kind)
    assert [ask(provider).text, ask(provider).text] == [ANSWER, ANSWER]
    assert len(server.requests) == 3
    VENDORS[kind].check(server.requests[-1].json)
    assert b"fits this JSON Schema" in server.requests[-1].data
    assert provider.notes() == [f"{kind}:m rejected a JSON schema, so the schema was written in the prompt."]


def test_one_odd_row_does_not_weaken_the_rest(server):
    def answer(request):
        rejected = b"hopeless" in request.data or (b"complex" in request.data and b'"json_schema"' in request.data)
        return openai.error(400, "Bad schema.") if rejected else openai.reply(ANSWER)

    server.answer = answer
    provider = provider_at(server)
    for material, expected in [("hopeless", "bad_input"), ("complex", None)]:
        assert ending(ask(provider, question(material=material))) == expected
        ask(provider)
        assert server.requests[-1].json["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize(("most_tokens", "expected"), [(1500, None), (100, "too_long")])
def test_a_prompt_that_fits_is_not_lost_to_a_generous_cap(server, most_tokens, expected):
    def answer(request):
        if (cap := request.json["max_completion_tokens"]) <= most_tokens:
            return openai.reply(ANSWER)
        return openai.error(400, f"The maximum context length is 4096. However, you requested {cap} output tokens.")

    server.answer = answer
    assert ending(ask(provider_at(server), max_tokens=4096)) == expected


NAMES = st.sampled_from(
    ["error", "message", "code", "details", "violations", "choices", "content", "usage", "refusal", "finish_reason"]
)
BODIES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.sampled_from(["stop", "RESOURCE_EXHAUSTED"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
)


@given(BODIES, st.sampled_from([200, 400, 429, 500]))
def test_no_body_crashes_the_readers(body, status):
    assert isinstance(
        hosted_provider("openai", "m").error(read_fault(status, body), model="m"), JudgeError | UsageError
    )
    try:
        assert isinstance(read_chat_reply(body).text, str)
    except JudgeError as failure:
        assert str(failure).startswith("HTTP")


def test_a_models_own_limit_on_replies_is_remembered(server):
    too_high = anthropic.error(400, "max_tokens: 6000 > 4096, which is the maximum allowed")
    server.answer = lambda request: too_high if request.json["max_tokens"] > 4096 else anthropic.reply(ANSWER)
    provider = provider_at(server, "anthropic")
    assert [ask(provider, max_tokens=6000).text for _ in range(2)] == [ANSWER, ANSWER]
    assert [request.json["max_tokens"] for request in server.requests] == [6000, 3000, 3000]
    assert "3,000 tokens" in provider.notes()[0]
