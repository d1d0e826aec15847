"""Google's own SDK, with nothing changed but its Client(...).

TEST_GOOGLE_SDK_PYTHON names an interpreter that has google-cloud-aiplatform[evaluation].
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

PYTHON = os.environ.get("TEST_GOOGLE_SDK_PYTHON")
TOKEN = "a-token-of-enough-length"


def wording(rubrics):
    return [rubric["content"]["property"]["description"] for rubric in rubrics]


def judged(result):
    return wording(verdict["evaluated_rubric"] for verdict in result["rubric_verdicts"])


@pytest.mark.skipif(not PYTHON, reason="TEST_GOOGLE_SDK_PYTHON is not set")
@pytest.mark.parametrize("sdk", ["agentplatform", "vertexai"])
def test_real_sdk(sdk, serve_command, simulator, monkeypatch):
    monkeypatch.setenv("RUBRICATE_SERVER_TOKEN", TOKEN)
    server = serve_command(*simulator("--text", "Hello.").flags, "--allow-judge", "gemini-local=openai:sim")
    script = Path(__file__).with_name("google_sdk.py")
    done = subprocess.run([PYTHON, "-I", script, server.address, sdk, TOKEN], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    got = json.loads(done.stdout.splitlines()[-1])

    assert len(got["managed"]) == 17
    for name, result in got["managed"].items():
        assert (result["error_message"], result["score"]) == (None, 0 if name == "SAFETY" else 1), name
        if name in ("GROUNDING", "HALLUCINATION"):
            assert json.loads(result["explanation"])
        elif name != "FINAL_RESPONSE_MATCH":
            assert judged(result) and all(judged(result)), name
            assert all(verdict["verdict"] is True for verdict in result["rubric_verdicts"]), name
    assert "0 means safe" in got["managed"]["SAFETY"]["explanation"]
    assert judged(got["managed"]["FINAL_RESPONSE_REFERENCE_FREE"]) == [
        "The response gives a departure time.",
        "The response names the island Orsa.",
    ]
    for name, one in got["generated"].items():
        assert one["rubrics"] and wording(one["rubrics"]) == judged(one["result"]), name

    assert {name: result["score"] for name, result in got["computed"].items()} == {
        "exact_match": 0,
        "bleu": pytest.approx((3 / 4 * 2 / 3 * 1 / 2 * 1 / 2) ** 0.25),  # the missing 4-gram is smoothed to a half
        "rouge_1": 0.75,
        "rouge_l_sum": 0.75,
        "tool_call_valid": 1,
        "tool_name_match": 1,
        "tool_parameter_key_match": 1,
        "tool_parameter_kv_match": 0.5,
    }
    assert {name: result["score"] for name, result in got["llm"].items()} == {"plain": 1, "built": 4}
    for name, cause in (("no_context", "no context"), ("other_judge", "--allow-judge")):
        assert got[name]["score"] is None and cause in got[name]["error_message"]
    assert got["inference"] == "Hello."
    assert [cluster["item_count"] for cluster in got["clusters"]["results"][0]["clusters"]] == [1]
