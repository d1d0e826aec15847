"""Work in progress as released versions left it. It is never regenerated: every later release must go on from it."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from judges.helpers import Run, question

import rubricate
from rubricate.judges.batch.ledger import Ledger
from rubricate.run.project import read_project
from rubricate.targets.function import FunctionTarget

STORED = Path(__file__).parent
QUESTIONS = [{"id": f"q{n}", "prompt": f"Double {n}?", "reference": str(2 * n)} for n in range(3)]


def answer_with(app, cache, **options):
    target = FunctionTarget(app, identity="stored")  # by default, the path of its file
    return rubricate.evaluate(QUESTIONS, "exact_match", targets={"app": target}, cache=cache, **options).scores


@pytest.mark.parametrize(("version", "queue_limit"), [(1, None), (2, 90_000)])
def test_a_batch_ledger_keeps_its_replies_and_its_open_batches(version, queue_limit, tmp_path):
    shutil.copy(STORED / f"batch-{version}/ledger.sqlite", tmp_path)
    run = Run(map(question, range(3)), judge="openai:stored", batch=tmp_path, cache=False)
    assert run.kinds == ["answered", "answered", "pending"]
    assert [one.data["c1"]["verdict"] for one in run.results[:2]] == ["yes", "no"]
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger:
        assert (ledger.open_batches("openai:other"), ledger.batch_of("waiting")) == (["batch_7"], "batch_7")
        assert (ledger.queue_limit("openai:other") or [None])[0] == queue_limit


def test_a_run_resumes_from_stored_answers(tmp_path):
    shutil.copy(STORED / "answers-1/answers.sqlite", tmp_path)
    plain, with_call, failed = answer_with(lambda prompt: "Asked again.", tmp_path, resume=True)
    assert [one.case.response for one in (plain, with_call)] == ["0", "2"]
    assert "RuntimeError: down" in failed.error
    (call,) = with_call.case.turn.steps[0].calls
    assert (call.name, call.arguments, call.result) == ("double", {"n": 1}, "2")


def test_a_project_file_and_its_scenarios_still_describe_a_run(cli, tmp_path, monkeypatch):
    shutil.copytree(STORED / "project-1", tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    done = cli("run", "--dry-run", "--json")
    assert done.exit_code == 0, done.stderr
    assert "A scenario is taken to last 3 turns." in json.loads(done.stdout)["notes"]
    assert read_project().options["targets"]["terse"]["temperature"] == 0.2


@pytest.mark.parametrize(
    ("sheet", "results", "labelled"), [("0.1.0.csv", "format-1", 3), ("0.2.0.xlsx", "format-2", 4)]
)
def test_a_label_sheet_still_fits_its_results(sheet, results, labelled, cli):
    done = cli("calibrate", STORED / results / "results.jsonl", "--labels", STORED / "sheets-1" / sheet, "--json")
    found = json.loads(done.stdout)["calibrations"]
    assert found[0]["labelled"] == labelled
    assert not any(one["changed_responses"] for one in found)
