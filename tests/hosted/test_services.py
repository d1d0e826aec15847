"""Whole runs against mocks that behave as users and vendors report of the real services."""

import json
import ssl
import subprocess

import pytest
from hosted.mock import ANSWER, MockServer, ask, provider_at, question
from hosted.vendors import anthropic, gemini, ollama, openai
from judges.helpers import Run

from rubricate.core.errors import UsageError
from rubricate.core.question import STRING, list_of, record
from rubricate.judges.calls import caller, outage


def run(server, rows=6, judge="openai:m", **settings):
    questions = [question(material=f"Row {number}.") for number in range(rows)]
    return Run(questions, judge=judge, base_url=server.url, **{"concurrency": 1} | settings)


def first_then(server, first, then):
    server.answer = lambda _: first if len(server.requests) == 1 else then


def test_gemini_gets_no_max_items_and_its_reply_is_still_held_to_them(server):
    asked = question(schema=record(rows=list_of(list_of(STRING, 2), 30)))
    for cells, ending in [(2, "answered"), (3, "malformed")]:
        server.answer = gemini.reply(json.dumps({"rows": [["x"] * cells]}))
        assert Run([asked], judge="gemini:m", base_url=server.url, cache=False).kinds == [ending]
    assert not any(b'"maxItems"' in request.data.replace(b'\\"', b"") for request in server.requests)


def test_geminis_bare_complaint_moves_the_schema_into_the_prompt(server):
    bare = gemini.error(400, "Request contains an invalid argument.")
    server.answer = lambda request: bare if b"responseJsonSchema" in request.data else gemini.reply(ANSWER)
    assert run(server, judge="gemini:m").kinds == ["answered"] * 6


@pytest.mark.parametrize("model", ["gemini-flash-latest", "gemini-3.1-pro-preview"])
def test_aliases_and_previews_are_asked_on_v1beta(server, model):
    missing = gemini.error(404, f"models/{model} is not found for API version v1", "NOT_FOUND")
    server.answer = lambda request: gemini.reply(ANSWER) if request.path.startswith("/v1beta/") else missing
    assert run(server, 1, f"gemini:{model}").kinds == ["answered"]


@pytest.mark.parametrize(
    ("judge", "location", "advice"),
    [
        ("gemini:gemini-2.5-flash", None, "retired.*gemini:gemini-3.5-flash"),
        ("vertex:gemini-2.5-pro", "us-central1", "retired.*vertex:gemini-3.5-flash"),
        ("vertex", "us-central1", "GOOGLE_CLOUD_LOCATION=global"),
    ],
)
def test_a_missing_gemini_model_gets_advice_that_works(server, judge, location, advice):
    server.answer = gemini.error(404, "This model is no longer available.", "NOT_FOUND")
    with pytest.raises(UsageError, match=f"(?s)no longer available.*{advice}.*check-judge"):
        run(server, judge=judge, location=location)


def test_a_key_that_needs_a_workspace(server):
    needed = anthropic.error(400, "anthropic-workspace-id is required when authenticating with an identity-linked key")
    server.answer = lambda request: anthropic.reply(ANSWER) if request.headers["anthropic-workspace-id"] else needed
    with pytest.raises(UsageError, match="header anthropic-workspace-id"):
        run(server, judge="anthropic:m")
    assert len(server.requests) == 1
    assert run(server, 1, "anthropic:m", headers={"anthropic-workspace-id": "w1"}).kinds == ["answered"]


@pytest.mark.parametrize(("words", "most"), [("This organization has been disabled.", 1), ("Accept the terms.", 6)])
def test_an_error_that_every_call_gets_stops_the_run(server, words, most):
    server.answer = anthropic.error(400, words)
    with pytest.raises(UsageError, match=f"(?s){words}.*check-judge"):
        run(server, 200, "anthropic:m")
    assert len(server.requests) <= most


def test_rows_that_are_rejected_for_their_own_content_do_not_stop_the_run(server):
    server.answer = lambda request: openai.error(400, "Odd row.") if b"Row" in request.data else openai.reply("OK")
    done = run(server, 20)
    assert done.kinds == ["bad_input"] * 20
    assert all("Odd row." in str(error) for error in done.results)
    assert done.router.usage.calls == len(server.requests) == 21


@pytest.mark.parametrize(
    "away", [(404, b"404 page not found"), (302, b"", {"Location": "/maintenance"}), (200, {"choices": []})]
)
def test_a_gateway_whose_server_is_away_is_waited_for(server, monkeypatch, away):
    monkeypatch.setattr(outage, "LEAST_GAP", 0.01)
    server.answer = lambda _: away if 2 <= len(server.requests) <= 12 else openai.reply(ANSWER)
    done = run(server, 2)
    assert done.kinds == ["answered"] * 2
    assert "the run waited" in done.router.notes()[-1]


def test_a_server_that_only_ever_sends_empty_replies_is_not_waited_for(server):
    server.answer = 200, {"choices": []}
    assert run(server, 2, outage_wait=1).kinds == ["malformed"] * 2


def test_a_bad_row_is_not_its_own_probe(server, monkeypatch):
    monkeypatch.setitem(caller.ATTEMPTS, "unavailable", 2)
    failing = openai.error(503, "Error loading model input.")
    server.answer = lambda request: failing if b"Row" in request.data else openai.reply("OK")
    done = run(server, 1, outage_wait=2)
    assert (done.kinds, done.router.notes(), done.router.stopped) == (["unavailable"], [], None)


def test_a_lost_reply_at_an_unknown_price_is_not_free(server, monkeypatch):
    monkeypatch.setitem(caller.ATTEMPTS, "unavailable", 1)
    server.answer = 200, b"{", {"Content-Length": 99}
    assert run(server, 1).router.usage.cost is None


def test_a_contracts_spend_limit_stops_calls(server):
    server.answer = anthropic.error(
        429, "No.", "rate_limit_error", details={"error_code": "contract_spend_limit_reached"}
    )
    assert (run(server, judge="anthropic:m").kinds, len(server.requests)) == (["quota"] * 6, 1)


def vllm(cap):
    words = f"max_tokens={cap} cannot be greater than max_model_len=max_total_tokens=4096."
    return openai.error(400, words) if cap > 4096 else openai.reply(ANSWER)


def groq(cap):
    words = f"Request too large for model `m` on tokens per minute (TPM): Limit 3000, Requested {cap + 90}, please."
    return openai.error(413, words, "rate_limit_exceeded") if cap + 90 > 3000 else openai.reply(ANSWER)


@pytest.mark.parametrize("service", [vllm, groq])
def test_a_cap_that_is_too_high_is_lowered_and_stays_so(server, service):
    server.answer = lambda request: service(request.json["max_completion_tokens"])
    assert run(server).kinds == ["answered"] * 6
    assert len(server.requests) <= 8


@pytest.mark.parametrize(("reasoning", "ending"), [(f"\n{ANSWER}", "answered"), (f"Maybe {ANSWER}. No.", "malformed")])
def test_an_answer_in_the_reasoning_counts_only_if_it_is_all_of_it(server, reasoning, ending):
    server.answer = openai.reply("", reasoning_content=reasoning)
    assert run(server, 1).kinds == [ending]


def test_a_host_that_takes_a_schema_and_ignores_it(server):
    server.answer = lambda request: openai.reply(ANSWER if b"fits this JSON Schema" in request.data else "Looks good!")
    done = run(server, 60)
    assert done.kinds == ["answered"] * 60
    assert b"fits this JSON Schema" in server.requests[-2].data
    assert len(server.requests) < 90
    assert "did not keep to the JSON schema" in done.router.notes()[0]


def test_a_host_that_reads_only_max_tokens_gets_it(server):
    server.answer = lambda request: openai.reply(
        ANSWER, "stop" if request.json.get("max_tokens", 0) > 512 else "length"
    )
    assert (run(server).kinds, len(server.requests)) == (["answered"] * 6, 6)


def test_a_gateway_to_a_reasoning_model_gets_only_the_newer_name(server):
    rejection = openai.error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.answer = lambda request: rejection if "max_tokens" in request.json else openai.reply(ANSWER)
    assert run(server).kinds == ["answered"] * 6
    assert server.requests[-1].json["max_completion_tokens"]


@pytest.mark.parametrize(
    "error",
    [
        (402, {"error": {"message": "Wait.", "code": 402, "metadata": {"reason": "in_flight_budget_exhausted"}}}),
        (400, {"error": {"message": "JSON does not match the expected schema.", "code": "json_validate_failed"}}),
        (499, {"error": {"message": "The operation was cancelled.", "code": 499, "status": "CANCELLED"}}),
    ],
    ids=["openrouter", "groq", "google"],
)
def test_errors_that_pass_are_tried_again(server, error):
    first_then(server, error, openai.reply(ANSWER))
    assert run(server, 1).kinds == ["answered"]
    assert server.requests[0].data == server.requests[1].data


def test_a_model_that_is_loading_is_waited_for(server, monkeypatch):
    monkeypatch.setattr(outage, "LEAST_GAP", 0.001)
    loading = 503, {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}}
    server.answer = lambda _: loading if len(server.requests) < 15 else openai.reply(ANSWER)
    assert run(server, 1).kinds == ["answered"]


def test_a_thinking_models_raised_cap_is_remembered(server):
    def answer(request):
        cap = request.json["max_completion_tokens"]
        _, body = openai.reply(ANSWER) if cap >= 6000 else openai.reply("", "length")
        return 200, body | {"usage": {"prompt_tokens": 100, "completion_tokens": min(cap, 6000)}}

    server.answer = answer
    assert run(server, 60).kinds == ["answered"] * 60
    assert len(server.requests) <= 60 + 18  # those that had begun before the first reply


def test_a_reply_has_a_size_limit(server):
    server.answer = 200, b" " * (9 * 2**20), {"Content-Length": 2**40}
    error = ask(provider_at(server))
    assert (error.kind, "over 8 MB" in str(error)) == ("malformed", True)


def test_a_dropped_connection_counts_against_the_cap_on_cost(server, monkeypatch):
    monkeypatch.setattr("rubricate.judges.providers.hosted.openai.HOME", server.url)
    server.answer = 200, b"{", {"Content-Length": 99}
    done = run(server, 5, "openai:gpt-6-luna", api_key_env="JUDGE_KEY", max_cost=0.005)
    assert set(done.kinds) == {"budget"}
    assert sum(request.json["max_completion_tokens"] for request in server.requests) * 0.50 / 1e6 <= 0.005


def test_ollamas_overflow_is_too_long(server):
    server.answer = ollama.error(400, "the prompt is longer than the context length currently available to the model")
    assert run(server, 1, "ollama:m").kinds == ["too_long"]


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_private_authority_is_trusted_once_it_is_named(tmp_path, monkeypatch, variable):
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with MockServer(context) as server:
        server.answer = openai.reply(ANSWER)
        assert "SSL_CERT_FILE" in str(ask(provider_at(server)))
        monkeypatch.setenv(variable, str(certificate))
        assert ask(provider_at(server)).text == ANSWER
