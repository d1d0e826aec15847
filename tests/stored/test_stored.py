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
