"""Bad requests get a 4xx in Google's shape, and the server goes on."""

import gzip
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from server.serving import EVALUATE, RECORDED, Reply, contents, metric, recorded, request

from rubricate.google.server import intake

TOKEN = "a-token-of-enough-length"


def raw(server, data):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(data)
        with HTTPResponse(connection) as response:
            response.begin()
            return Reply(response.status, dict(response.headers), response.read().decode())


def head(*lines):
    start = [f"POST {EVALUATE} HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    return "\r\n".join([*start, *lines, "", ""]).encode()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "JSON"),
        (b'{"metrics": [', "JSON"),
        (b'{"a": "\xff"}', "UTF-8"),
        (b"[]", "object"),
        pytest.param(b'{"a":' * 101 + b"1" + b"}" * 101, "nested", id="deep"),
        pytest.param(b"[" * 500_000, "nested", id="very deep"),
        ({}, "`instance`"),
        (request() | {"metrics": [metric("safety")] * 33}, "1 to 32"),
        (request() | {"metrics": "safety"}, "a list"),
        (request() | {"metrics": [{}]}, "just one of"),
        (request("generl_quality"), "Did you mean 'general_quality'"),
        (request("../metrics/mine.yaml"), "Unknown metric"),
        (request(metric("general_quality", guidelins="Be brief.")), "guidelins"),
        (request(prompt=["Hi"]), "`prompt`"),
        (request(response=contents({"parts": [{"inline_data": {"data": "*!"}}]})), "base64"),
        (request(refrence={"text": "A"}), "refrence"),
        (request(agent_data={"events": {"event": []}}), "events"),
        (request(rubricGroups="rubrics.txt"), "rubric_groups"),
        (request({"step_based_llm_metric_spec": {"steps": [{}]}}), "step_based_llm_metric_spec"),
        ({"rougeInput": {"metric_spec": {"rouge_type": "rouge1", "use_stemmer": True}}}, "use_stemmer"),
        (recorded("remote_custom_function"), "never runs source code"),
        (recorded("llm_metric"), "never runs source code"),
    ],
)
def test_malformed_body(server, body, cause):
    assert cause in server.post(body).refusal(400, "INVALID_ARGUMENT")
    assert server.judge.prompts == []
    assert server.result(request())["score"] == 1


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from(sorted(RECORDED)), data=st.data())
def test_no_mutation_of_a_recorded_request_breaks_the_server(server, name, data):
    body = recorded(name)
    found = list(places(body))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = data.draw(
        st.sampled_from([None, True, -1, 1e308, 10**30, "", "x", "\ud83d", [], [[]], [1], {}, {"a": 1}])
    )
    reply = server.post(body, RECORDED[name]["path"])
    assert reply.status == 200 or 400 <= reply.json["error"]["code"] == reply.status < 500


def test_body_as_other_programs_write_it(server):
    body = json.dumps(request(response="Basil \ud83d", otherData={"map_instance": {"n": {"text": float("nan")}}}))
    assert server.result(b"\xef\xbb\xbf" + body.encode())["score"] == 1


def test_oversized_body(serve):
    server = serve(max_body=10_000)
    big = json.dumps(request(response="a" * 2_000_000)).encode()
    assert "0.01 MB" in server.post(big).refusal(413, "INVALID_ARGUMENT")
    server.post(iter([big])).refusal(413, "INVALID_ARGUMENT")  # in chunks, with no stated length
    raw(server, head("Content-Length: 99999999999")).refusal(413, "INVALID_ARGUMENT")  # before any of it is sent
    server.post(gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"}).refusal(415, "INVALID_ARGUMENT")
    assert server.result(request())["score"] == 1


def test_broken_http(server, monkeypatch):
    monkeypatch.setattr(intake, "UPLOAD_SECONDS", 0.2)
    raw(server, b"Hello\r\n\r\n").refusal(400, "INVALID_ARGUMENT")
    raw(server, head(f"Long: {'a' * 20_000}")).refusal(400, "INVALID_ARGUMENT")
    raw(server, head("Transfer-Encoding: chunked") + b"zz\r\n").refusal(400, "INVALID_ARGUMENT")
    raw(server, head("Content-Length: 10") + b"{").refusal(408, "DEADLINE_EXCEEDED")
    assert server.result(request())["score"] == 1


def test_client_that_waits_for_leave_to_send(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(head("Content-Length: 2", "Expect: 100-continue"))
        assert connection.recv(100).startswith(b"HTTP/1.1 100 Continue")


def test_unknown_path_and_verb(server):
    server.post(recorded("batch_evaluate"), RECORDED["batch_evaluate"]["path"]).refusal(404, "NOT_FOUND")
    server.send("GET", EVALUATE).refusal(405, "UNIMPLEMENTED")


def test_own_fault_is_a_500_that_tells_nothing(server, monkeypatch):
    monkeypatch.setattr("rubricate.google.server.evaluating.read_instance", lambda _: {}["private"])
    assert "private" not in server.post(request()).refusal(500, "INTERNAL")


@pytest.mark.parametrize(("limits", "size", "places"), [({"max_queue": 3}, 1, 3), ({"max_body": 10_000}, 9700, 16)])
def test_requests_queue_up_to_the_limit(serve, limits, size, places):
    server = serve(concurrency=1, **limits)
    server.judge.open.clear()
    bodies = [request("safety", response=str(n).ljust(size, "a")) for n in range(places + 1)]
    with ThreadPoolExecutor(places) as clients:
        waiting = clients.map(server.result, bodies[1:])
        wait_until(lambda: server.counter("rubricate_requests_in_progress") == places)
        time.sleep(0.2)  # for their bodies
        refused = server.post(bodies[0])
        server.judge.open.set()
        assert [result["score"] for result in waiting] == [0] * places
    refused.refusal(429, "RESOURCE_EXHAUSTED")
    assert server.result(bodies[0])["score"] == 0


def test_client_that_hangs_up_frees_its_place(server):
    server.judge.open.clear()
    body = json.dumps(request()).encode()
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(head(f"Content-Length: {len(body)}") + body)
        wait_until(lambda: server.judge.prompts)
    wait_until(lambda: server.counter("rubricate_requests_in_progress") == 0)
    assert len(server.judge.prompts) == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "page.example:8080"},
        {"Host": "127.0.0.1.page.example"},
        {"Host": ""},
    ],
)
def test_web_page_cannot_use_it(server, headers):
    for method, path in (("POST", EVALUATE), ("OPTIONS", EVALUATE), ("GET", "/metrics")):
        reply = server.send(method, path, request(), headers)
        reply.refusal(403, "PERMISSION_DENIED")
        assert not any(name.startswith("Access-Control") for name in reply.headers)
    assert server.judge.prompts == []


@pytest.mark.parametrize("kind", ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"])
def test_form_cannot_use_it(server, kind):
    server.post(request(), headers={"Content-Type": kind}).refusal(415, "INVALID_ARGUMENT")


@pytest.mark.parametrize("host", ["localhost:8080", "LOCALHOST", "[::1]:8080", "127.0.0.2"])
def test_local_names_are_answered(server, host):
    assert server.post(request(), headers={"Host": host, "Authorization": "Bearer unused"}).status == 200


def test_token(serve):
    server = serve(token=TOKEN)
    for given_ in ("", "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"):
        assert TOKEN not in server.post(request(), headers={"Authorization": given_}).refusal(401, "UNAUTHENTICATED")
    server.send("GET", "/metrics").refusal(401, "UNAUTHENTICATED")
    assert server.send("GET", "/health").status == 200
    assert server.post(request(), headers={"Authorization": f"Bearer {TOKEN}", "Host": "evals.example"}).status == 200


def test_paths_and_addresses_in_a_request_are_not_opened(serve, simulator, tmp_path, monkeypatch):
    from PIL import Image

    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (64, 64), "red").save("red.png")
    (tmp_path / "rubrics.txt").write_text("Is what the file says.")
    sim = simulator()
    server = serve("openai:sim", base_url=sim.url)
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        url = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/red.png"
        for name in ("red.png", str(tmp_path / "red.png"), (tmp_path / "red.png").as_uri(), url):
            attached = contents({"parts": [{"file_data": {"file_uri": name, "mime_type": "image/png"}}]})
            assert "never fetched" in server.result(request("gecko_text2image", response=attached))["error"]["message"]
            assert "is text" in server.result(request("gecko_text2image", response=name))["error"]["message"]
        check = {"kind": "json", "schema": {"$ref": url}}
        result = server.result(request(rubricGroups={"g": {"rubrics": [{"description": "Fits.", "check": check}]}}))
        assert "never fetched" in result["error"]["message"]
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()
    (verdict,) = server.result(request(rubricGroups={"g": "rubrics.txt"}))["rubricVerdicts"]
    assert verdict["evaluatedRubric"]["content"]["property"]["description"] == "rubrics.txt"
