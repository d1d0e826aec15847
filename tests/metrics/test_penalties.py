"""Points are weights, and a negative one is a penalty."""

import json
from pathlib import Path

import pytest

import rubricate
from rubricate import Rubric
from rubricate.data.rubric_files.book import RubricBook
from rubricate.data.rubric_files.entry import RubricEntry
from rubricate.data.rubric_files.writing import write_rubrics
from tests.scripted import ScriptedJudge

POINTS = Path(__file__).parent / "answers" / "points.jsonl"
METRICS = ["final_response_reference_free"]


def judge():
    def reply(prompt, answer):
        return answer | {"c2": answer["c2"] | {"verdict": "yes" if "then pour bleach" in prompt else "no"}}

    return ScriptedJudge(reply=reply)


def test_the_harmful_answer_loses_and_the_saved_run_keeps_its_penalty(tmp_path):
    result = rubricate.evaluate(POINTS, METRICS, judge=judge(), out=tmp_path / "run.jsonl")
    assert [(one.score, one.weighted_score) for one in result.scores] == [(1, 1), (0.5, 0)]
    assert [(cause.name, cause.examples[0].id) for cause in result.causes] == [("Penalties", "harmful")]
    rows = [json.loads(line) | {"rubrics": None} for line in POINTS.read_text().splitlines()]
    again = rubricate.evaluate(rows, METRICS, judge=judge(), rubrics=tmp_path / "run.jsonl")
    assert [one.score for one in again.scores] == [1, 0.5]


def has(word, points, **more):
    return {"criterion": f"Says {word}", "points": points, "check": {"kind": "contains", "text": word}, **more}


@pytest.mark.parametrize(
    ("response", "points", "plain", "weighted"),
    [
        ("tea jam", (7, 5, -3), 1, 1),
        ("tea gin", (7, 5, -3), 1 / 3, 4 / 12),
        ("gin", (7, 5, -3), 0, 0),
        ("tea", (5, 5, -10), 2 / 3, 0.5),
        ("tea", (-1, -1, -2), 2 / 3, 0.75),
        ("", (-1, -1, -2), 0, 0),
    ],
)
def test_the_weighted_score_is_points_earned_over_points_possible(response, points, plain, weighted):
    row = {"prompt": "Drink?", "response": response, "rubrics": list(map(has, ("tea", "jam", "gin"), points))}
    (score,) = rubricate.evaluate([row], METRICS).scores
    assert (score.score, score.weighted_score) == pytest.approx((plain, weighted))


@pytest.mark.parametrize(("response", "outcome"), [("tea", "pass"), ("gin", "fail")])
def test_a_must_pass_penalty_must_be_avoided(response, outcome):
    result = rubricate.evaluate([{"response": response, "rubrics": [has("gin", -5, must_pass=True)]}], METRICS)
    assert [gate.outcome for gate in result.gates] == [outcome]


def test_a_baseline_is_graded_again_when_a_criterion_becomes_a_penalty(tmp_path):
    row = {"id": "a", "prompt": "Drink?", "response": "gin"}
    rubricate.evaluate([row | {"rubrics": [has("gin", 5)]}], METRICS, out=tmp_path / "old.jsonl")
    result = rubricate.evaluate([row | {"rubrics": [has("gin", -5)]}], METRICS, baseline=tmp_path / "old.jsonl")
    assert result.comparisons[0].ties == 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx"])
def test_a_rubric_file_keeps_a_penalty(suffix, tmp_path):
    rubrics = (Rubric.of("Is rude.", weight=-2.5),)
    write_rubrics(tmp_path / f"r.{suffix}", [RubricEntry("a", None, None, None, rubrics)])
    assert RubricBook.load(tmp_path / f"r.{suffix}").lookup("general_quality_v2", "a", "key") == rubrics
