"""Files as released versions wrote them. They are never regenerated: every later release must open them whole."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

import rubricate
from rubricate import Rubric
from rubricate.core.question import Parts, Question, slots_schema
from rubricate.core.value import to_plain
from rubricate.data.rubric_files.book import RubricBook
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings

FORMAT_1 = Path(__file__).parent / "format-1"
FORMAT_2 = Path(__file__).parent / "format-2"
QUESTION = Question(
    kind="criteria_met",
    material="Il est neuf heures.",
    task="Judge.",
    schema=slots_schema(1, ("yes", "no")),
    parts=Parts(items=("Gives the time.",)),
)


async def ask(folder, judge):
    async with JudgeRouter(JudgeSettings(judge=judge, judge_name="stored", cache=folder)) as router:
        return (await router.ask(QUESTION)).data


def test_results_keep_every_stored_value():
    path = FORMAT_1 / "results.jsonl"
    lines = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    for line, score in zip(lines, rubricate.read_results(path), strict=True):
        stored = {key: value for key, value in line.items() if value is not None}
        assert stored.items() <= to_plain(score).items()


def test_results_still_compare_and_report(cli, tmp_path):
    path = FORMAT_1 / "results.jsonl"
    assert [(one.rows, one.unjudged, one.difference) for one in rubricate.compare(path, path)] == [(4, 1, 0)] * 2
    cli("report", path, "--html", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx"])
def test_rubrics(suffix):
    core = {"type": "core_task", "importance": "HIGH", "source": "Quelle", "weight": 2.5, "must_pass": True}
    assert RubricBook.load(FORMAT_1 / f"rubrics.{suffix}").lookup("general_quality_v2", "007", "0123456789abcdef") == (
        Rubric.of("=Répond à la question.", rubric_id="r1", **core),
        Rubric.of("Is short.", rubric_id="r2", check={"kind": "words", "max": 8}),
        Rubric.of("What colour?", rubric_id="r3", choices=("red", "blue"), expected="red"),
    )


def test_the_cache_answers(tmp_path):
    shutil.copy(FORMAT_1 / "replies.sqlite", tmp_path)
    answer = asyncio.run(ask(tmp_path, lambda prompt: "The judge was called."))
    assert answer == {"c1": {"evidence": "Neuf heures.", "verdict": "yes", "confidence": "clear"}}


@pytest.mark.parametrize("name", ["results.jsonl", "results.parquet"])
def test_format_2_keeps_every_stored_value_and_its_record(name):
    lines = [json.loads(line) for line in (FORMAT_2 / "results.jsonl").read_text(encoding="utf-8").splitlines()]
    for line, score in zip(lines, rubricate.read_results(FORMAT_2 / name), strict=True):
        stored, read = {key: value for key, value in line.items() if value is not None}, to_plain(score)
        if name.endswith(".parquet"):  # another run, at another time and address
            stored = {key: value for key, value in stored.items() if key not in ("run", "fingerprint")}
        assert stored.pop("run", {}).items() <= (read["run"] or {}).items()
        assert stored.items() <= read.items()
    assert (score.run.tag, score.run.slices, score.run.finished, score.run.complete) == (
        "stored",
        ("topic",),
        True,
        False,
    )
    compared = rubricate.compare(FORMAT_2 / name)
    assert [gate.gate for gate in compared.gates] == ["exact_match not worse"]
    assert (compared[0].wins, compared[0].ties, compared[0].missing, compared.complete) == (1, 2, 1, False)


@pytest.mark.parametrize(("candidate", "expected"), [("old", (4, 2, 0)), ("new", (3, 1, 1))])
def test_a_baseline_of_format_1_works_in_a_run(candidate, expected, cli, simulator, jsonl, tmp_path):
    """It holds two candidates, of which `new` lacked a row and was given the worst score for it."""
    rows = [
        {"id": f"q{n}", "prompt": f"Double {n}?", "response": str(2 * n), "reference": str(2 * n)} for n in range(4)
    ]
    (tmp_path / "criteria.txt").write_text("Gives a number.\n")
    flags = ("-m", "exact_match", "-m", "general_quality", "--rubrics", tmp_path / "criteria.txt", *simulator().flags)
    flags += ("--baseline", FORMAT_1 / "baseline.jsonl", "--gate", "not worse", "--json")
    done = cli("run", jsonl(rows, f"{candidate}.jsonl"), *flags)
    match, quality = json.loads(done.stdout)["comparisons"]
    assert (done.exit_code, quality["difference"], quality["unjudged"]) == (0, 0, 0)
    assert (match["rows"], match["wins"], match["left_out"]) == expected
