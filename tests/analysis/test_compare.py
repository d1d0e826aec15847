import json

import pytest
from analysis.scoring import case, save, scores, summary_of
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from rubricate import compare
from rubricate.core.errors import UsageError
from rubricate.core.score import Fingerprint, Scale

HALF = [1, 0] * 25


def test_a_small_gain_cannot_be_told_yet():
    (one,) = compare(scores([1] * 41 + [0] * 9), scores([0] * 2 + [1] * 43 + [0] * 5))
    assert (one.decision, one.difference, one.wins, one.losses) == ("cannot_tell", pytest.approx(0.04), 4, 2)
    assert [row.id for row in one.regressions] == ["0", "1"]
    assert 300 < one.rows_needed < 1000


@pytest.mark.parametrize(("metric", "decision"), [("safety_v1", "better"), ("safety_v3", "worse")])
def test_the_decision_follows_the_metrics_direction(metric, decision):
    (one,) = compare(scores(HALF, metric=metric), scores([1] * 50, metric=metric))
    assert (one.decision, one.difference) == (decision, 0.5)
    assert 0 < one.ci_low < 0.5 < one.ci_high


def test_a_best_score_in_mid_scale_is_compared_by_distance():
    options = {"metric": "length", "scale": Scale(-2, 2, 0)}
    (one,) = compare(scores([-2, 2] * 10, **options), scores([0] * 20, **options))
    assert (one.decision, one.difference) == ("better", -2)


def test_rows_are_joined_on_id():
    (one,) = compare(scores(HALF), scores(HALF)[::-1])
    assert (one.ties, one.decision) == (50, "cannot_tell")
    assert one.ci_low < 0 < one.ci_high


def test_rows_without_ids_are_joined_on_their_prompt():
    def numbered(rows):
        return [replace(row, id=f"row-{number}") for number, row in enumerate(rows, 1)]

    rows = [replace(row, prompt_key=row.id) for row in scores(HALF)]
    (one,) = compare(numbered(rows), numbered(rows[:0:-1]))
    assert (one.ties, one.losses, one.missing) == (49, 0, 1)


def test_leaving_out_hard_rows_is_no_gain():
    (one,) = compare(scores([1] * 30 + [0.5] * 20), scores([1] * 30))
    assert (one.decision, one.missing, one.unjudged, one.difference) == ("cannot_tell", 20, 20, 0)


def test_unjudged_rows_block_a_decision_only_if_they_could_change_it():
    (blocked,) = compare(scores([0] * 10 + [1] * 40), scores([1] * 30 + [None] * 20))
    assert (blocked.decision, blocked.unjudged, blocked.rows_needed) == ("cannot_tell", 20, None)
    assert compare(scores([0] * 50), scores([1] * 48 + [None] * 2))[0].decision == "better"
    assert compare(scores([1]), scores([None]))[0].difference is None


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.5, 1, None])] * 2), min_size=1, max_size=40))
def test_swapping_the_runs_mirrors_the_result(rows):
    old, new = (scores(values) for values in zip(*rows, strict=True))
    (forth,), (back,) = compare(old, new), compare(new, old)
    assert (forth.ci_low, forth.ci_high) == pytest.approx((-back.ci_high, -back.ci_low))
    assert forth.wins == back.losses
    assert forth.wins + forth.losses + forth.ties + forth.unjudged == len(rows)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"fingerprint": Fingerprint("other", "p", "r")}, "judge was j and the candidate's other"),
        ({"fingerprint": Fingerprint("j", "other", "r")}, "judge's prompts differ"),
        ({"fingerprint": Fingerprint("j", "p", "other")}, "rubrics=.BASELINE.jsonl"),
        ({"prompt_key": "other", "fingerprint": Fingerprint("j", "p", "other")}, "the prompts differ"),
        ({"metric": "grounding_v1"}, "versions of a metric"),
        ({"metric": "safety_v1"}, "no metric in common"),
        ({"id": "other", "prompt_key": "other"}, "no id in common"),
    ],
)
def test_runs_that_differ_are_refused(change, reason):
    (row,) = scores([1], fingerprint=Fingerprint("j", "p", "r"), prompt_key="k")
    with pytest.raises(UsageError, match=reason):
        compare([row], [replace(row, **change)])


def test_a_reworded_prompt_on_the_same_rubrics_is_compared_with_a_note():
    (row,) = scores([1], fingerprint=Fingerprint("j", "p", "r"), prompt_key="k")
    assert "different prompts" in compare([row], [replace(row, prompt_key="other")])[0].notes[0]


def test_another_context_or_no_judge_is_no_mismatch():
    (row,) = scores([1], fingerprint=Fingerprint("j", "p", "r"), prompt_key="request.context")
    assert compare([row], [replace(row, fingerprint=Fingerprint(None, "p"), prompt_key="request.other")])[0].ties == 1


def test_slices_are_corrected_for_their_number():
    def sliced(topics):
        values = [0] * 7 + [1] * (30 * topics - 7)
        new = [replace(row, case=case(Topic=int(row.id) // 30)) for row in scores(values)]
        return compare(scores([1] * len(values)), new, slices=["topic"])[0].slices

    assert sliced(1)[0].decision == "worse"
    assert [one.decision for one in sliced(12)] == ["cannot_tell"] * 12
    with pytest.raises(UsageError, match="Did you mean 'topic'"):
        compare(scores([1]), scores([1], case=case(topic="x")), slices=["topc"])


def test_several_candidates_widen_the_intervals():
    pair = scores(HALF, "a") + scores([1] * 50, "b")
    (alone,), (first, second) = compare(pair), compare(pair + scores(HALF, "c"))
    assert first.ci_low < alone.ci_low
    assert (second.baseline, second.candidate) == ("a", "c")


def test_wins_follow_direction_and_grade_and_never_a_rivals_error():
    first, second = (
        scores([0, 0, 0, 0], "a", "safety_v3", grade=0.5),
        scores([1, None, 0, 0], "b", "safety_v3", grade=0.5),
    )
    second[2].grade = 0.9
    assert summary_of(first + second).win_rates == {"safety_v3": {"win_rates": [0.25, 0.25], "tie_rate": 0.25}}


def test_the_command_prints_the_contracts_keys(cli, tmp_path):
    old, new = save(tmp_path / "old.jsonl", scores(HALF)), save(tmp_path / "new.jsonl", scores([0] * 50))
    done = cli("compare", old, new, "--json")
    (one,) = json.loads(done.stdout)["comparisons"]
    assert (done.exit_code, one["metric"], one["difference"], one["decision"]) == (0, "grounding_v2", -0.5, "worse")
    assert one["ci_low"] < -0.5 < one["ci_high"]


def test_the_command_names_the_file_with_a_duplicate(cli, tmp_path):
    done = cli("compare", save(tmp_path / "old.jsonl", scores([1])), save(tmp_path / "new.jsonl", scores([1]) * 2))
    assert done.exit_code == 2
    assert "new.jsonl" in done.stderr
    assert "duplicate" in done.stderr


def test_gates_do_not_pass_on_an_unfinished_run(cli, tmp_path):
    new = save(tmp_path / "new.jsonl", scores([1] * 5))
    gate = ("--gate", "grounding>=baseline-0.02")
    assert cli("compare", save(tmp_path / "old.jsonl", scores([1] * 5)), new, *gate).exit_code == 0
    done = cli("compare", save(tmp_path / "old.partial.jsonl", scores([1] * 2)), new, *gate)
    assert (done.exit_code, "did not finish" in done.stdout) == (3, True)
