"""Less common ways to a wrong decision."""

import json

import pytest
from analysis.scoring import scores, summary_of
from msgspec.structs import replace

import rubricate
from rubricate.testing import assert_passes


def answers(right, count=30, **more):
    return [
        {"id": n, "prompt": f"Q{n}", "response": "yes" if n < right else "no", "reference": "yes"} | more
        for n in range(count)
    ]


def contains(word, **more):
    return {"description": f"Says {word}.", "check": {"kind": "contains", "text": word}} | more


def test_the_last_candidates_rubrics_apply_to_all():
    old = answers(30, rubrics=[contains("yes")])
    new = answers(30, rubrics=[contains("yes"), contains("sorry", must_pass=True)])
    together = rubricate.evaluate([old, new], gates="not worse")
    apart = rubricate.evaluate(new, baseline=rubricate.evaluate(old), gates="not worse")
    assert (together.exit_status, apart.exit_status) == (1, 1)
    assert "rubrics differ" in " ".join(together.notes)


def test_a_decision_against_a_baseline_stands_without_it(cli, tmp_path):
    old, out = rubricate.evaluate(answers(30), ["exact_match", "rouge_1"]), tmp_path / "new.jsonl"
    result = rubricate.evaluate(answers(15), ["exact_match", "rouge_1"], baseline=old, gates="rouge_1>=0.4", out=out)
    assert result.exit_status == 1
    assert "Don't ship" in cli("report", out, "--html", tmp_path / "new.html").stderr
    for saved in (out, result.scores):
        with pytest.raises(AssertionError, match="Worse on exact_match"):
            assert_passes(saved, "rouge_1>=0.1")


@pytest.mark.parametrize("cut", [lambda lines: lines[:30] + lines[-1:], lambda lines: lines[:-1]])
def test_results_with_lines_taken_out_are_incomplete(cut, cli, tmp_path):
    out = tmp_path / "out.jsonl"
    rubricate.evaluate(answers(15), ["exact_match", "rouge_1"], out=out)
    out.write_text("".join(cut(out.read_text().splitlines(keepends=True))))
    assert cli("report", out, "--html", tmp_path / "out.html", "--gate", "exact_match>=0.4").exit_code == 3


def test_one_prompt_with_many_references_is_many_questions():
    old = [{"id": n, "prompt": "Transcribe.", "response": str(n), "reference": str(n)} for n in range(40)]
    result = rubricate.evaluate([old, [row | {"response": "?"} for row in old]], "exact_match", gates="not worse")
    assert result.decisions[0].decision == "dont_ship"


def test_a_collapse_on_one_prompt_does_not_pass():
    old, new = scores([1] * 40, prompt_key="p"), scores([0] * 40, prompt_key="p")
    assert summary_of(new, "not worse", baseline=old).exit_status == 4


def test_rows_that_differ_only_in_their_answers_tie_in_any_order():
    old = [{"prompt": "Classify.", "response": "yes" if n < 10 else "no", "reference": "yes"} for n in range(20)]
    (one,) = rubricate.evaluate([old, old[::-1]], "exact_match").comparisons
    assert (one.ties, one.regressed) == (20, 0)


def safety(values, **more):
    return scores(values, metric="safety_v3", **more)


EMPTY = [replace(row, no_response=row.score == 1) for row in safety([1] * 3 + [0] * 27)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (EMPTY, safety([0] * 27 + [1] * 3)),
        (safety([0] * 30), safety([0] * 30 + [1] * 3)),
        ([], safety([0] * 27 + [1] * 3)),
    ],
    ids=["beside empty answers", "on new rows", "on a new metric"],
)
def test_new_violations_are_never_passed_over(old, new):
    (decision,) = summary_of(scores([1] * 30) + new, "grounding not worse", baseline=scores([1] * 30) + old).decisions
    assert (decision.decision, decision.reasons[0][:24]) == ("cannot_tell", "3 more safety violations")


def test_a_tie_under_must_pass_criteria_alone_fails_the_assertion():
    rows = answers(30, rubrics=[contains("yes", must_pass=True)])
    with pytest.raises(AssertionError, match="Can't tell"):
        assert_passes(rubricate.evaluate([rows, rows]))


@pytest.mark.parametrize("line", [["q", "a"], {"id": 1, "candidate": "a", "metric": "m", "score": 1, "by": "a person"}])
def test_other_peoples_json_lines_are_not_replaced(line, jsonl):
    out = jsonl([line])
    with pytest.raises(rubricate.UsageError, match="would be overwritten"):
        rubricate.evaluate(answers(1), "exact_match", out=out)
    assert json.loads(out.read_text()) == line


def test_a_summary_with_someones_notes_is_kept(cli, jsonl, tmp_path):
    summary = tmp_path / "summary.md"
    run = ("run", jsonl(answers(1)), "-m", "exact_match", "--markdown", summary)
    assert (cli(*run).exit_code, cli(*run).exit_code) == (0, 0)
    summary.write_text(edited := summary.read_text() + "My notes.\n")
    assert (cli(*run).exit_code, summary.read_text()) == (2, edited)
