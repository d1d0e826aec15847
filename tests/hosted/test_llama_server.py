"""Against a real server, which tools/llama_server.py starts. Its model is tiny, so this says nothing of quality."""

import json
import os

import pytest

import rubricate
from rubricate.judges.providers.hosted.openai import OpenaiProvider

URL = os.environ.get("TEST_LLAMA_URL")

pytestmark = [pytest.mark.model, pytest.mark.skipif(not URL, reason="TEST_LLAMA_URL is not set")]

# So small a model adds to a JSON list for ever. Favouring the token "] over those with a comma makes it close each one.
SHORT_LISTS = {"3222": 12, **dict.fromkeys(["28", "3297", "6663", "7950"], -20)}


@pytest.fixture(autouse=True)
def short_replies(monkeypatch):
    """The server takes a bias only in a request. The lower limit makes a runaway reply fail soon."""
    body = OpenaiProvider.body
    steering = {"logit_bias": SHORT_LISTS, "max_completion_tokens": 600}
    monkeypatch.setattr(OpenaiProvider, "body", lambda self, call: body(self, call) | steering)


def grade(row, metric, out):
    result = rubricate.evaluate([row], metrics=[metric], judge="openai:judge", base_url=URL, timeout=600, out=out)
    return json.loads(out.read_text(encoding="utf-8")), result.usage


def test_general_quality_writes_a_rubric_and_judges_by_it(tmp_path):
    row = {"prompt": "Name the capital of France.", "response": "The capital of France is Paris."}
    line, usage = grade(row, "general_quality", tmp_path / "out.jsonl")
    assert line["status"] == "scored", line["error"]
    assert 0 <= line["score"] <= 1
    assert line["rubric_verdicts"]
    assert usage.calls >= 2
    assert usage.input_tokens > usage.calls * 100


def test_a_row_beyond_the_window_gets_no_score(tmp_path):
    row = {"prompt": "Count.", "response": " ".join(map(str, range(5000))), "reference": "1 2 3"}
    line, usage = grade(row, "final_response_match", tmp_path / "out.jsonl")
    assert (line["score"], line["status"], usage.calls) == (None, "failed", 1)
    assert "exceeds the available context" in line["error"]


def test_check_judge_finds_the_model_unfit(cli, monkeypatch):
    monkeypatch.setattr("rubricate.run.judge_check.PATIENCE", 0)
    result = cli("check-judge", "--judge", "openai:judge", "--base-url", URL, "--timeout", 600, "--json")
    check = json.loads(result.stdout)
    assert (result.exit_code, check["fit"]) == (1, False)
    assert any("clear cases wrongly" in reason for reason in check["reasons"]), check
