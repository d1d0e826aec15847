"""`rubricate serve` as a process."""

import asyncio
import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
from server.serving import EVALUATE, recorded, request

from rubricate.google.server.listening import allow_many_connections

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def wait_for_requests(server, count):
    deadline = time.monotonic() + 60
    while server.counter("rubricate_requests_in_progress") < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "evals.example"])
@pytest.mark.parametrize("token", ["", "short"])
def test_binding_elsewhere_needs_a_token(cli, monkeypatch, host, token):
    monkeypatch.setenv("RUBRICATE_SERVER_TOKEN", token)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It tried to listen."))
    done = cli("serve", "--host", host, "--port", 0)
    assert done.exit_code == 2 and "RUBRICATE_SERVER_TOKEN" in done.stderr


def test_bad_settings_are_found_at_the_start(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for flags, cause in [
            ([], "Cannot listen"),
            (["--allow-judge", "nothing:x"], "does not name a judge"),
            (["--allow-judge", "name="], "NAME=SPEC"),
            (["--allow-judge", "openai:x", "--allow-judge", "ollama:x"], "two judges go by 'x'"),
        ]:
            done = cli("serve", "--port", port, *flags)
            assert done.exit_code == 2 and cause in done.stderr


def test_500_requests_at_once_each_get_their_own_answer(serve):
    server = serve()
    server.judge.open.clear()

    async def ask(session, number):
        rubrics = {"g": {"rubrics": [{"description": f"Says {number}."}]}}
        async with session.post(EVALUATE, json=request(response=f"{number}", rubricGroups=rubrics)) as response:
            (result,) = (await response.json())["metricResults"]
        return result["score"], result["rubricVerdicts"][0]["evaluatedRubric"]["content"]["property"]["description"]

    async def ask_all():
        async with aiohttp.ClientSession(server.address, connector=aiohttp.TCPConnector(limit=0)) as session:
            answers = asyncio.gather(*(ask(session, number) for number in range(500)))
            await asyncio.to_thread(wait_for_requests, server, 500)
            server.judge.open.set()
            return await answers

    allow_many_connections()
    assert asyncio.run(ask_all()) == [(1, f"Says {number}.") for number in range(500)]


@posix
def test_sigterm_lets_work_finish(serve_command, simulator):
    server = serve_command(*simulator("--latency-ms", 700).flags)
    with ThreadPoolExecutor(5) as clients:
        results = clients.map(server.result, [request(prompt=f"Count to {n}.") for n in range(5)])
        wait_for_requests(server, 5)
        server.process.send_signal(signal.SIGTERM)
        assert [result["score"] for result in results] == [1] * 5
    assert server.process.wait(30) == 0
    assert "Traceback" not in server.process.stderr.read()


@posix
def test_second_signal_ends_it_at_once(serve_command, simulator):
    server = serve_command(*simulator("--latency-ms", 60_000).flags)
    with ThreadPoolExecutor(1) as clients:
        clients.submit(server.post, request())
        wait_for_requests(server, 1)
        server.process.send_signal(signal.SIGINT)
        next(line for line in server.process.stderr if line.startswith("Finishing"))
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(10) == -signal.SIGINT


@posix
def test_a_long_computation_is_stopped(serve_command, simulator, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from rubricate.google.server import watchdog\nwatchdog.LONGEST_STRETCH = 0.4"
    )
    sim = simulator()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    server = serve_command(*sim.flags)
    check = {"kind": "contains", "text": [f"word {n}" for n in range(100_000)]}
    body = request(response="word " * 200_000, rubricGroups={"g": [{"description": "Has all.", "check": check}]})
    error = server.result(body)["error"]
    assert error["code"] == 3 and "was stopped" in error["message"]
    assert server.result(request())["score"] == 1


def test_slow_schema_cannot_hang_it(serve_command, simulator):
    server = serve_command(*simulator().flags)
    check = {"kind": "json", "schema": {"type": "string", "pattern": "^(a|aa)+$"}}
    in_check = request(response=f'"{"a" * 60}!"', rubricGroups={"g": [{"description": "Fits.", "check": check}]})

    in_tool = recorded("tool_use_quality")
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(50)} | {"d50": {}}
    (agent,) = in_tool["instance"]["agent_eval_data"]["agents"].values()
    agent["tools"][0]["function_declarations"][0]["parameters"] = {"$ref": "#/$defs/d0", "$defs": twice}

    assert "takes too long" in server.result(in_check)["error"]["message"]
    assert "score" in server.result(in_tool)  # the judge decides what code gave up on
    assert server.result(request())["score"] == 1


def test_a_refusal_names_the_operators_flag(serve_command, simulator):
    server = serve_command(*simulator().flags)
    reply = server.post(request() | {"autoraterConfig": {"autorater_model": "openai:other"}})
    assert "--allow-judge NAME=SPEC" in reply.refusal(403, "PERMISSION_DENIED")
