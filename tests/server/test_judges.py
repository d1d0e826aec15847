"""Which judge a request gets, what it may spend, and what happens when the judge fails."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.serving import PARENT, RUBRICS, Judge, metric, recorded, request, say

from rubricate.core.errors import JudgeError, UsageError
from rubricate.judges.calls import breaker


def naming(model, **config):
    return request() | {"autoraterConfig": {"autorater_model": model, **config}}


def generate(server, model, **body):
    return server.post(
        {"contents": [say("Hi", "user")], **body}, f"{PARENT}/publishers/google/models/{model}:generateContent"
    )


def calls(server, judge):
    return server.counter(f'rubricate_judge_calls_total{{judge="{judge}"}}')


@pytest.fixture
def two_judges(serve, simulator):
    sim = simulator("--text", "Hello.")
    return serve("openai:sim", base_url=sim.url, allow=["openai:big", "gemini-local=openai:small"])


def test_clients_share_calls_and_the_cache(server):
    with ThreadPoolExecutor(8) as clients:
        assert {result["score"] for result in clients.map(server.result, [request()] * 16)} == {1}
    assert len(server.judge.prompts) == 2
    server.result(request(response="Thyme."))
    assert len(server.judge.prompts) == 3  # on the same rubrics


def test_request_picks_only_among_allowed_judges(two_judges):
    server = two_judges
    for body in (naming("openai:other"), naming("small"), naming("hf:org/name")):
        assert "allow_judge" in server.post(body).refusal(403, "PERMISSION_DENIED")
    assert server.counter("rubricate_judge_calls_total") == 0
    for name in ("big", "openai:big", "projects/p/locations/l/publishers/google/models/gemini-local"):
        assert server.result(naming(name))["score"] == 1
    assert [calls(server, f"openai:{model}") for model in ("sim", "big", "small")] == [0, 2, 2]

    body = recorded("step_autorater_configs")  # goals and rubrics by one, verdicts by the other
    assert server.result(body)["score"] == server.result(naming("sim"))["score"] == 1
    assert [calls(server, f"openai:{model}") for model in ("sim", "big", "small")] == [3, 4, 2]


def test_other_ways_to_name_a_judge_are_checked_too(server):
    spec = {"metric_prompt_template": "{response}", "judge_autorater_config": {"autorater_model": "big"}}
    for body in (
        recorded("step_autorater_configs"),
        recorded("autorater_config"),
        request({"llmBasedMetricSpec": spec}),
    ):
        server.post(body).refusal(403, "PERMISSION_DENIED")
    body = recorded("generate_rubrics_template")
    body["rubricGenerationSpec"]["autoraterConfig"] = {"autoraterModel": "big"}
    server.post(body, RUBRICS).refusal(403, "PERMISSION_DENIED")
    assert server.judge.prompts == []


def test_generation_needs_a_listed_model(two_judges):
    (candidate,) = generate(two_judges, "gemini-local", generationConfig={}).json["candidates"]
    assert candidate == {"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}
    generate(two_judges, "sim").refusal(403, "PERMISSION_DENIED")
    reply = generate(two_judges, "gemini-local", generationConfig={"temperature": 1})
    assert "temperature" in reply.refusal(400, "INVALID_ARGUMENT")
    reply = generate(two_judges, "gemini-local", contents=[say("A", "user"), say("B", "model"), say("C", "user")])
    assert "one message" in reply.refusal(400, "INVALID_ARGUMENT")


def test_address_and_key_stay_with_their_kind_of_judge(serve, simulator, monkeypatch):
    meant, other = simulator(), simulator()
    monkeypatch.setenv("THE_KEY", "a-secret-for-one-address")
    monkeypatch.setenv("OLLAMA_HOST", other.address)
    server = serve("openai:sim", base_url=meant.url, api_key_env="THE_KEY", allow=["ollama:small"])
    message = server.result(naming("small"))["error"]["message"]  # the simulator does not speak Ollama's protocol
    assert other.address in message and meant.stats()["requests"] == 0


def test_cap_is_shared_by_all_judges(serve, simulator):
    sim = simulator()
    server = serve("openai:sim", base_url=sim.url, allow=["openai:big"], max_calls=2)
    assert server.result(request())["score"] == 1
    assert server.result(naming("big"))["error"]["code"] == 8
    assert server.result(request())["score"] == 1  # the cache still answers
    assert sim.stats()["requests"] == 2


def test_request_cannot_multiply_its_calls(server):
    server.result(request() | {"autoraterConfig": {"sampling_count": 32}})
    assert len(server.judge.prompts) == 2
    server.post(request(metric("general_quality", criteria_per_call=1))).refusal(400, "INVALID_ARGUMENT")


@pytest.mark.parametrize(("kind", "code"), [("refused", 9), ("too_long", 3), ("malformed", 13), ("quota", 8)])
def test_failure_is_never_a_score(serve, kind, code):
    def fail(_):
        raise JudgeError(kind, "It went wrong.")

    assert serve(Judge(fail)).result(request()) == {"error": {"code": code, "message": "It went wrong."}}


def test_abstention_is_never_a_score(server):
    rubric = {"content": {"property": {"description": "Says herb."}}, "check": {"kind": "contains", "text": "herb"}}
    result = server.result(request(response="Two herbs.", rubricGroups={"g": {"rubrics": [rubric]}}))
    assert result.keys() == {"error"} and result["error"]["code"] == 2 and "abstained" in result["error"]["message"]


def test_metric_that_the_judge_cannot_serve(serve):
    error = serve("builtin").result(request("safety_v4"))["error"]
    assert error["code"] == 9 and "cannot serve safety_v3" in error["message"]


@pytest.mark.parametrize(("error", "code"), [(UsageError("Bad key."), 9), (JudgeError("unavailable", "Down."), 14)])
def test_server_recovers_when_the_judge_returns(serve, monkeypatch, caplog, error, code):
    monkeypatch.setattr(breaker.CircuitBreaker.set, "__defaults__", (0.5,))
    monkeypatch.setattr(breaker, "FIRST_GRACE", 0.1)

    def fail(_):
        raise error

    server = serve(Judge(fail))
    with ThreadPoolExecutor(4) as clients:
        results = clients.map(server.result, [request(prompt=f"Count to {n}.") for n in range(4)])
        assert {result["error"]["code"] for result in results} == {code}
    assert server.counter("rubricate_judge_stopped") == 1
    assert caplog.messages == (["Bad key."] if code == 9 else [])
    assert server.send("GET", "/health").status == 200
    server.judge.edit = None
    time.sleep(0.6)
    assert server.result(request())["score"] == 1
    assert server.counter("rubricate_judge_stopped") == 0


def test_failed_rubric_generation_is_an_http_error(serve):
    def fail(_):
        raise JudgeError("quota", "No credit.")

    reply = serve(Judge(fail)).post(recorded("generate_rubrics"), RUBRICS)
    assert reply.refusal(429, "RESOURCE_EXHAUSTED") == "No credit."
