import json
from pathlib import Path

import pytest

import rubricate
from rubricate.testing import assert_passes

METRICS = """
from __future__ import annotations

import rubricate
from rubricate import types

def short(case) -> bool:
    return len(case["response_text"]) < 9

def some(case) -> bool | rubricate.NotApplicable:
    return rubricate.NOT_APPLICABLE if case["id"] == "q1" else True

@rubricate.scale(0, 9, best=0)
def length(case):
    return len(case["response_text"])

def flags(case) -> dict[str, bool]:
    return {"score": True}

wrapped = types.Metric(name="brief", custom_function=short, scale=(0, 2))
ours = rubricate.metric("exact_match")
number = 3
"""


@pytest.mark.parametrize(
    ("spec", "name", "scale"),
    [
        ("mine.py:short", "short", (0, 1, 1)),
        ("mine:short", "short", (0, 1, 1)),
        ("mine.py:some", "some", (0, 1, 1)),
        ("mine.py:length", "length", (0, 9, 0)),
        ("mine.py:flags", "flags", None),
        ("mine.py:wrapped", "brief", (0, 2, 2)),
        ("mine.py:ours", "exact_match", (0, 1, 1)),
    ],
)
def test_a_metric_is_named_from_a_flag_or_the_project(project, cli, spec, name, scale):
    Path("mine.py").write_text(METRICS)
    (flagged,) = json.loads(cli("run", "-m", spec, "--json").stdout)["summary_metrics"]
    project(metrics=spec)
    found = rubricate.evaluate().scores[0]
    assert flagged["metric_name"] == found.metric == name and flagged["num_cases_error"] == 0
    assert ((found.scale.low, found.scale.high, found.scale.best) if found.scale.declared else None) == scale


@pytest.mark.parametrize(("spec", "said"), [("mine.py:number", "of type int"), ("mine.py:shrot", "'short'?")])
def test_what_is_no_metric_is_refused(project, cli, spec, said):
    Path("mine.py").write_text(METRICS)
    done = cli("run", "-m", spec)
    assert done.exit_code == 2 and said in done.stderr


def good(case) -> bool | rubricate.NotApplicable:
    return {"y": True, "n": False, "-": "not applicable"}[case["response_text"]]


def rows(marks):
    return [{"id": n, "prompt": f"Question {n}?", "response": mark} for n, mark in enumerate(marks)]


def decide(before, after, *gates):
    return rubricate.evaluate({"old": rows(before), "new": rows(after)}, good, gates=gates)


def test_not_applicable_is_counted_and_is_neither_a_score_nor_an_error(tmp_path):
    out = tmp_path / "results.jsonl"
    result = rubricate.evaluate(rows("yy---"), good, gates="good>=1", out=out, html=tmp_path / "report.html")
    (one,) = result.summary_metrics
    assert (one.num_cases_valid, one.num_cases_not_applicable, one.num_cases_error, one.mean_score) == (2, 3, 0, 1)
    assert result.complete and result.exit_status == 0
    assert [(s.status, s.score, s.error) for s in rubricate.read_results(out)][-1] == ("not_applicable", None, None)
    assert_passes(out)


def test_a_forgotten_return_is_still_an_error():
    assert not rubricate.evaluate(rows("y"), lambda case: None).complete


@pytest.mark.parametrize("gate", ["not worse", "good.regressions<=0", "good>=baseline-0.01", "good>=0.9"])
def test_rows_that_apply_to_neither_side_change_nothing(gate):
    before, after = "yn" * 10, "yy" * 10
    plain, padded = decide(before, after, gate), decide(before + "-" * 40, after + "-" * 40, gate)
    assert padded.exit_status == 0 and padded.decisions == plain.decisions and padded.win_rates == plain.win_rates
    (one,), (other,) = plain.comparisons, padded.comparisons
    assert (other.ci_low, other.ci_high, other.unjudged, other.not_applicable) == (one.ci_low, one.ci_high, 0, 40)


@pytest.mark.parametrize("gates", [(), ("not worse",), ("good.regressions<=0",), ("good>=0.9",)])
def test_a_candidate_gains_nothing_by_becoming_not_applicable(gates):
    result = decide("yyyn" * 10, "y--y" * 3 + "y---" * 7, *gates)
    assert result.complete and result.decisions[0].decision == "cannot_tell"
    assert result.comparisons[0].became_not_applicable == 27


def test_a_metric_that_applies_to_no_row_blocks_only_a_gate_that_has_nothing_else():
    def fine(case) -> bool:
        return True

    same = {"old": rows("-" * 9), "new": rows("-" * 9)}
    assert rubricate.evaluate(same, [good, fine], gates="not worse").exit_status == 0
    assert rubricate.evaluate(same, good, gates="not worse").exit_status == 4
