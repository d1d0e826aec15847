"""The judge with its real model, which is downloaded on first use."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from builtin.everyday_rows import CRITERIA, GROUNDING, MATCHING, REPLY

pytestmark = [pytest.mark.model, pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra local")]

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_answers.jsonl"


@pytest.fixture
def results(cli, tmp_path):
    def run(data, *flags):
        done = cli("run", data, *flags, "--out", tmp_path / "results.jsonl")
        assert done.exit_code == 0, done.stderr
        return [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]

    return run


def assert_never_wrong(rows, scores):
    """The last value of a row is its label."""
    decided = [(row, score) for row, score in zip(rows, scores, strict=True) if score is not None]
    assert [row[-3:] for row, score in decided if score != row[-1]] == []
    assert len(decided) >= 0.7 * len(rows)


def in_order(results):
    return [result["score"] for result in sorted(results, key=lambda result: int(result["id"]))]


def test_the_example_has_a_wrong_number_and_an_invented_claim(results):
    scores = {result["id"]: result["score"] for result in results(EXAMPLE, "-m", "grounding")}
    assert scores == dict.fromkeys(scores, 1) | {"free-shipping": 0, "kettle-size": 0}


def test_everyday_grounding(results, jsonl):
    rows = [
        {"id": number, "context": context, "prompt": prompt or "Help me.", "response": response}
        for number, (context, prompt, response, _) in enumerate(GROUNDING)
    ]
    assert_never_wrong(GROUNDING, in_order(results(jsonl(rows), "-m", "grounding")))


def test_everyday_matching(results, jsonl):
    rows = [
        {"id": number, "prompt": prompt, "response": response, "reference": reference}
        for number, (prompt, response, reference, _) in enumerate(MATCHING)
    ]
    assert_never_wrong(MATCHING, in_order(results(jsonl(rows), "-m", "final_response_match")))


def test_everyday_criteria(results, jsonl, tmp_path):
    (rubrics := tmp_path / "rubrics.txt").write_text("\n".join(criterion for criterion, _ in CRITERIA))
    data = jsonl([{"prompt": "Where is my parcel?", "response": REPLY}])
    [result] = results(data, "-m", "final_response_reference_free", "--rubrics", rubrics)
    assert [verdict["verdict"] for verdict in result["rubric_verdicts"]] == [is_met for _, is_met in CRITERIA]


def test_a_refused_download_is_a_usage_error_and_sends_no_token(spawn, monkeypatch, tmp_path):
    heard = []

    class Refuses(BaseHTTPRequestHandler):
        def do_HEAD(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_error(403)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuses) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN", "hf_private")
        process = spawn("run", EXAMPLE, "-m", "grounding")
        _, errors = process.communicate(timeout=120)
        hub.shutdown()
    assert process.returncode == 2
    assert "Could not download" in errors and "Traceback" not in errors
    assert heard and not [request for request in heard if "hf_private" in request or "torch/" in request]
