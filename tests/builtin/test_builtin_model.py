"""The judge with its real model, which is downloaded on first use."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from builtin.everyday_rows import (
    CRITERIA,
    GROUNDING,
    HANDBOOK,
    MATCHING,
    PLAIN_GROUNDING,
    PLAIN_MATCHING,
    REPLY,
    TRICKY_GROUNDING,
)

from rubricate.judges.providers.local.builtin import model

pytestmark = [pytest.mark.model, pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the extra builtin")]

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


def grounding_rows(cases):
    return [
        {"id": number, "context": context, "prompt": prompt or "Help me.", "response": response}
        for number, (context, prompt, response, _) in enumerate(cases)
    ]


def test_everyday_grounding(results, jsonl):
    assert_never_wrong(GROUNDING, in_order(results(jsonl(grounding_rows(GROUNDING)), "-m", "grounding")))


def test_plain_answers_are_decided_whatever_their_citations_and_layout(results, jsonl):
    scores = in_order(results(jsonl(grounding_rows(PLAIN_GROUNDING)), "-m", "grounding"))
    assert [row[2] for row, score in zip(PLAIN_GROUNDING, scores, strict=True) if score != row[-1]] == []


def test_rules_hold_the_model_back_where_it_would_be_wrong(results, jsonl):
    scores = in_order(results(jsonl(grounding_rows(TRICKY_GROUNDING)), "-m", "grounding"))
    assert [row[2] for row, score in zip(TRICKY_GROUNDING, scores, strict=True) if score not in (None, row[-1])] == []


@pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra local")
def test_the_graph_reads_as_the_publishers_model_does():
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    ours = model.EntailmentModel()
    tokenizer = AutoTokenizer.from_pretrained(model.download(), split_special_tokens=True)
    theirs = AutoModelForSequenceClassification.from_pretrained(model.download(), dtype=torch.float32)
    for pair in [("Tea costs $3. [SEP] Café", "Tea is free."), (HANDBOOK, "Staff get a laptop.")]:
        with torch.inference_mode():
            odds = theirs(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1).logit()[0]
        reading = ours.read(*pair)
        assert [reading.support, reading.conflict] == pytest.approx(odds[::2].tolist(), abs=0.01)


def test_a_run_loads_no_torch_and_switches_telemetry_off_before_the_runtime_is_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = """if True:
        import os, sys, rubricate

        class Watcher:
            def find_spec(self, name, *_):
                if name == "onnxruntime.capi":
                    print(os.environ["ORT_DISABLE_TELEMETRY"])

        sys.meta_path.insert(0, Watcher())
        row = {"prompt": "a", "response": "Tea is free.", "context": "Tea is $3."}
        rubricate.evaluate([row], "grounding", cache=False)
        print({"torch", "transformers"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "set()"]


def matching_rows(cases):
    return [
        {"id": number, "prompt": prompt, "response": response, "reference": reference}
        for number, (prompt, response, reference, _) in enumerate(cases)
    ]


def test_everyday_matching(results, jsonl):
    assert_never_wrong(MATCHING, in_order(results(jsonl(matching_rows(MATCHING)), "-m", "final_response_match")))


def test_plain_matches_and_mismatches_are_decided(results, jsonl):
    scores = in_order(results(jsonl(matching_rows(PLAIN_MATCHING)), "-m", "final_response_match"))
    assert [row for row, score in zip(PLAIN_MATCHING, scores, strict=True) if score != row[-1]] == []


def test_everyday_criteria(results, jsonl, tmp_path):
    (rubrics := tmp_path / "rubrics.txt").write_text("\n".join(criterion for criterion, _ in CRITERIA))
    data = jsonl([{"prompt": "Where is my parcel?", "response": REPLY}])
    [result] = results(data, "-m", "final_response_reference_free", "--rubrics", rubrics)
    assert_never_wrong(CRITERIA, [verdict["verdict"] for verdict in result["rubric_verdicts"]])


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
