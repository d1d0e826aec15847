"""Each provider under the command line, with the cache, retries and reports above it."""

import json
import logging

import pytest
from hosted.mock import KEY
from hosted.vendors import openai

# The server repeats the key wherever it can.
ANSWER = json.dumps({"c1": {"evidence": f"It does. {KEY}", "verdict": "yes", "confidence": "clear"}})


@pytest.fixture
def run(cli, jsonl, server, vendor, tmp_path, caplog):
    """Grades one row for each response, and checks that the key is nowhere in what the run leaves behind."""
    caplog.set_level(logging.DEBUG)

    def run(responses, *flags):
        data = jsonl(
            [{"id": text, "prompt": "Say it.", "response": f"row-{text}", "reference": "It."} for text in responses]
        )
        out = tmp_path / "out.jsonl"
        judge = ["--judge", f"{vendor.kind}:m", "--base-url", server.url, "--api-key-env", "JUDGE_KEY"]
        result = cli("run", data, "-m", "final_response_match", *judge, "--out", out, *flags)
        files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
        for written in (result.output.encode(), caplog.text.encode(), *files):
            assert KEY.encode() not in written
        result.rows = {row["id"]: row for row in map(json.loads, out.read_text().splitlines())} if out.exists() else {}
        return result

    return run


def test_lasting_troubles_are_errors_and_passing_ones_are_retried(run, server, vendor, tmp_path):
    troubles = vendor.troubles() | {"bad_input": vendor.error(400, f"Odd request from {KEY}")}
    del troubles["quota"]
    passing = {"cut_off", "malformed", "rate_limited"} & set(troubles)
    waiting = dict(troubles)

    def answer(request):
        for kind in list(waiting):
            if f"row-{kind}".encode() in request.data:
                return waiting.pop(kind) if kind in passing else waiting[kind]
        return vendor.reply(ANSWER)

    server.answer = answer
    result = run(["good", *troubles], "--html", tmp_path / "report.html")
    assert result.exit_code == 3
    scores = {name: row["score"] for name, row in result.rows.items()}
    assert scores == dict.fromkeys(troubles) | dict.fromkeys({"good", *passing}, 1)
    assert all(result.rows[kind]["status"] == "failed" for kind in troubles.keys() - passing)
    assert len(server.requests) == 1 + len(troubles) + len(passing)
    assert any((tmp_path / "user-cache").iterdir())


def test_a_spent_quota_stops_the_calls(run, server, vendor):
    server.answer = vendor.troubles()["quota"]
    result = run(map(str, range(20)), "--concurrency", 1)
    assert (result.exit_code, len(server.requests)) == (3, 1)
    assert {row["score"] for row in result.rows.values()} == {None}


def test_a_bad_key_is_reported_once(run, server, vendor):
    server.answer = vendor.error(401, f"Incorrect key: {KEY}")
    result = run(map(str, range(20)), "--concurrency", 1)
    assert (result.exit_code, len(server.requests)) == (2, 1)
    assert "JUDGE_KEY" in result.stderr


@pytest.mark.parametrize("cap", [1, 2, 8, 100])
def test_rejected_requests_count_as_calls_and_do_not_use_up_a_cap(cap, cli, jsonl, server):
    def answer(request):
        for name in ("max_completion_tokens", "store"):
            if name in request.json:
                return openai.error(400, f"Unrecognized request argument supplied: {name}")
        return openai.reply(ANSWER)

    server.answer = answer
    data = jsonl([{"prompt": "Say it.", "response": f"row-{n}", "reference": "It."} for n in range(20)])
    judge = ["--judge", "openai:m", "--base-url", server.url, "--max-calls", cap]
    summary = json.loads(cli("run", data, "-m", "final_response_match", *judge, "--json").stdout)
    assert summary["usage"]["calls"] == len(server.requests) == min(cap, 22)
    assert summary["summary_metrics"][0]["num_cases_valid"] == min(max(cap - 2, 0), 20)
