"""Recorded tries, samples and latency."""

import json
import random
from collections import Counter
from functools import partial
from statistics import fmean

import pytest
from analysis.scoring import scores, summary_of
from msgspec.structs import replace

import rubricate
from rubricate import UsageError


def tries(outcomes, **more):
    """One row a try. Each was a conversation of its own, so no two have the same prompt."""
    return [
        {"task": task, "prompt": f"{task} {number} {more}", "response": "yes" if passed else "no", "reference": "yes"}
        for task, results in outcomes.items()
        for number, passed in enumerate(results)
    ]


def test_recorded_tries_give_pass_rates_and_name_the_flaky_cases():
    rows = tries({"a": [1, 1, 1], "b": [1, 0, 1], "c": [0, 0, 0], "d": [0, 0, 1]})
    (one,) = rubricate.evaluate(rows, "exact_match", cluster="Task").summary_metrics
    assert (one.pass_any_try, one.pass_every_try, one.num_cases_with_every_try) == (0.75, 0.25, 4)
    assert [(case.id, case.passes, case.tries) for case in one.flaky] == [("d", 1, 3), ("b", 2, 3)]
    assert rubricate.evaluate(rows, "exact_match").summary_metrics[0].pass_any_try is None


def test_a_case_with_an_unjudged_try_is_left_out_of_the_pass_rates():
    rows = [replace(row, id=f"q{n // 2}", attempt=n % 2 + 1) for n, row in enumerate(scores([1, 1, 1, None, 0, 1]))]
    (one,) = summary_of(rows).summary_metrics
    assert (one.pass_any_try, one.pass_every_try, one.num_cases_with_every_try) == (1, 0.5, 2)


def test_intervals_count_cases_and_not_tries():
    outcomes = {f"t{number}": [number % 2] for number in range(10)}
    (once,) = rubricate.evaluate(tries(outcomes), "exact_match").summary_metrics
    repeated = tries({task: results * 20 for task, results in outcomes.items()})
    (often,) = rubricate.evaluate(repeated, "exact_match", cluster="task").summary_metrics
    assert (often.ci_low, often.ci_high) == pytest.approx((once.ci_low, once.ci_high), abs=0.01)


def test_tries_of_two_runs_join_on_their_cluster_through_every_door(cli, jsonl, tmp_path):
    old = tries({f"t{n}": [1, 0, n % 2] for n in range(12)}, run="old")
    new = tries({f"t{n}": [0, 0, 0] if n == 3 else [n % 2, 1, 0] for n in reversed(range(12))}, run="new")
    options = ("-m", "exact_match", "--cluster", "task")
    gate = ("--gate", "exact_match.regressions<=1", "--json")
    files = jsonl(old, "old.jsonl"), jsonl(new, "new.jsonl")
    for name, path in zip("ab", files, strict=True):
        cli("run", path, *options, "--out", tmp_path / f"{name}.jsonl")
    for done in (
        cli("run", *files, *options, *gate),
        cli("run", files[1], "--baseline", tmp_path / "a.jsonl", *options, *gate),
        cli("compare", tmp_path / "a.jsonl", tmp_path / "b.jsonl", *gate),
    ):
        (one,) = json.loads(done.stdout)["comparisons"]
        assert (done.exit_code, one["rows"], one["unjudged"], one["regressed"]) == (0, 36, 0, 1)
        assert [(row["id"], row["candidate_score"]) for row in one["regressions"]] == [("t3", 0)]


def test_rows_with_one_id_are_its_tries(cli, jsonl, tmp_path):
    rows = [row | {"id": row["task"]} for row in tries({"a": [1, 0], "b": [1, 1]})]
    for out in (tmp_path / "out.jsonl", tmp_path / "out.parquet"):
        done = cli("run", jsonl(rows), "-m", "exact_match", "--cluster", "id", "--out", out)
        assert "Flaky: a (1 of 2)" in done.stdout
        found = [(one.id, one.attempt, one.case.response) for one in rubricate.read_results(out)]
        assert found == [("a", 1, "yes"), ("a", 2, "no"), ("b", 1, "yes"), ("b", 2, "yes")]
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[1])["try"] == 2


def test_a_row_without_the_cluster_column_is_named():
    with pytest.raises(UsageError, match=r"row 1: the row has no 'tsk' to cluster by. Did you mean 'task'"):
        rubricate.evaluate(tries({"a": [1]}), "exact_match", cluster="tsk")


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_sample_is_seeded_and_the_same_for_every_candidate(with_ids):
    rows = [
        {"prompt": f"Q{n}", "response": "yes", "reference": "yes", **({"id": n} if with_ids else {})}
        for n in range(200)
    ]
    shuffled = random.Random(0).sample(rows, len(rows))

    def drawn(data, **options):
        result = rubricate.evaluate(data, "exact_match", sample=20, **options)
        return result, {score.case.prompt for score in result.scores}

    both, prompts = drawn([rows, shuffled])
    assert (len(prompts), len(both.scores), both.comparisons[0].ties) == (20, 40, 20)
    assert "sample of 20 of 200 rows" in " ".join(both.notes)
    assert drawn(shuffled)[1] == prompts != drawn(rows, seed=1)[1]
    whole = rubricate.evaluate(rows, "exact_match")
    sampled, _ = drawn(shuffled, baseline=whole, gates="not worse")
    (later,) = rubricate.compare(whole, sampled)
    assert (sampled.exit_status, sampled.comparisons[0].rows, later.rows, later.retired) == (0, 20, 20, 180)


@pytest.mark.parametrize("cluster", ["task", "id"])
@pytest.mark.parametrize(("before", "after"), [([1, 0, 0], [1, 0, 0]), ([1], [1, 0, 0]), ([1, 1, 0], [0])])
def test_a_sample_draws_whole_clusters(cluster, before, after):
    old, new = (
        [
            row | ({"id": row["task"]} if cluster == "id" else {})
            for row in random.Random(side).sample(
                tries({f"t{n}": passes for n in range(20)}, side=side), 20 * len(passes)
            )
        ]
        for side, passes in enumerate((before, after))
    )
    run = partial(rubricate.evaluate, metrics="exact_match", cluster=cluster)
    baseline = run(old)
    sampled = run(new, baseline=baseline, sample=5)
    drawn = Counter(score.cluster for score in sampled.scores)
    assert list(drawn.values()) == [len(after)] * 5
    assert {score.cluster for score in run(new[::-1], sample=5).scores} == drawn.keys()
    (one,), (later,) = sampled.comparisons, rubricate.compare(baseline, sampled)
    assert (one.rows, one.missing) == (15, 15 - 5 * len(after))
    assert (later.difference, later.unjudged) == (pytest.approx(fmean(after) - fmean(before)), 0)
    assert one.missing or one.difference == later.difference


@pytest.mark.parametrize(
    ("gate", "outcome"), [("latency<=2", "pass"), ("latency.p95<=2", "fail"), ("latency.p50<1.5", "pass")]
)
def test_latency_gates(gate, outcome):
    rows = [replace(row, latency=9.0 if row.id == "0" else 1.0) for row in scores([1] * 10)]
    assert summary_of(rows, gate).gates[0].outcome == outcome
    assert summary_of(scores([1]), gate).gates[0].outcome == "undecided"


@pytest.mark.parametrize("gate", ["latency>=1", "latency.p7<=1"])
def test_a_bad_latency_gate_is_refused(gate):
    with pytest.raises(UsageError, match="limit in seconds"):
        summary_of(scores([1]), gate)


def passing_on(*turns, rows=range(20), reference="yes", **options):
    """A run of an app that answers each question with `turns` in order. An answer of None is a failure."""
    answers = {f"q{number}": list(turns) for number in rows}

    async def app(prompt):
        return answers[prompt].pop(0)

    questions = [{"prompt": prompt, "reference": reference} for prompt in answers]
    return rubricate.evaluate(questions, "exact_match", target=app, tries=len(turns), **options)


@pytest.mark.parametrize(
    ("before", "after", "difference"),
    [
        (["yes"], ["yes", "no", "no"], -2 / 3),
        (["no", "yes", "yes"], ["no"], -2 / 3),
        (["no", "yes"], ["no", "no", "no"], -1 / 2),
        (["no", "yes", "yes"], ["", "yes"], -1 / 6),
    ],
)
@pytest.mark.parametrize("sample", [None, 12, 4])
def test_every_try_counts_when_the_baseline_has_another_number(before, after, difference, sample):
    baseline = passing_on(*before)
    result = passing_on(*after, rows=range(19, -1, -1), baseline=baseline, sample=sample)
    assert (result.summary_metrics[0].pass_any_try is None) == (len(after) == 1)
    for one in (result.comparisons[0], rubricate.compare(baseline, result)[0]):
        assert (one.difference, one.regressed, one.left_out) == (pytest.approx(difference), sample or 20, 0)


@pytest.mark.parametrize(
    ("before", "after", "difference"),
    [([1], [1, 0, 0], -2 / 3), ([1, 0], [0, 0, 0, 0], -1 / 2), ([0, 1], [1] * 3, 1 / 2)],
)
@pytest.mark.parametrize(
    ("cluster", "cells"),
    [
        ("id", {"id": "{task}"}),
        ("id", {"id": "{side} {task}"}),
        ("prompt", {}),
        ("task", {"id": "{task} {attempt}"}),
        ("task", {"prompt": "{side} {task} {attempt}"}),
    ],
)
def test_every_try_counts_when_the_tries_of_a_case_lie_apart(before, after, difference, cluster, cells):
    old, new = (
        [
            row | {name: cell.format(side=side, attempt=attempt, **row) for name, cell in cells.items()}
            for attempt, passed in enumerate(passes)
            for row in tries({f"t{n}": [passed] for n in range(20)})
        ]
        for side, passes in enumerate((before, after))
    )
    run = partial(rubricate.evaluate, metrics="exact_match", cluster=cluster)
    baseline, both = run(old), run([old, new])
    for (one,) in (
        both.comparisons,
        run(new, baseline=baseline).comparisons,
        rubricate.compare(baseline, run(new)),
        rubricate.compare(both),
    ):
        assert (one.difference, one.rows, one.left_out) == (pytest.approx(difference), 20 * len(after), 0)
    # Where every side has the same tries, the rows keep their order.
    assert [score.case.prompt for score in run([new, new[::-1]]).scores][::2] == [row["prompt"] for row in new]


def test_every_try_counts_in_a_saved_file_whose_lines_were_shuffled():
    baseline, result = passing_on("yes", "no", "no", "no"), passing_on("no", "yes", rows=range(19, -1, -1))
    for old, new, difference in ((baseline, result, 1 / 4), (result, baseline, -1 / 4)):
        (one,) = rubricate.compare(*(random.Random(0).sample(run.scores, len(run.scores)) for run in (old, new)))
        assert (one.difference, one.rows, one.regressed) == (pytest.approx(difference), 80, 20 * (difference < 0))


def test_an_extra_try_that_failed_is_unjudged_and_a_new_case_is_left_out():
    (one,) = passing_on("yes", None, rows=range(2, 23), baseline=passing_on("yes", "yes", "yes")).comparisons
    assert (one.unjudged, one.left_out, one.retired) == (18, 6, 6)
    (one,) = passing_on("yes", None, baseline=passing_on("yes")).comparisons
    assert (one.unjudged, one.left_out) == (20, 0)


def test_a_baselines_extra_tries_are_not_compared_on_an_old_reference():
    (one,) = passing_on("no", reference="no", baseline=passing_on("yes", "yes")).comparisons
    assert (one.difference, one.retired) == (1, 20)


def test_a_tiny_latency_is_not_written_with_an_exponent():
    rows = [replace(row, latency=2e-06) for row in scores([1, 1])]
    assert "under 0.001 s" in summary_of(rows, "latency<=1").gates[0].reason


def asked(passes, *, with_ids, own_references=False):
    """Twenty documents, each with the questions that `passes` names."""
    return [
        {"doc": doc, "prompt": f"{doc} {question}", "response": reference if passed else "no", "reference": reference}
        | ({"id": f"{doc} {question}"} if with_ids else {})
        for doc in range(20)
        for question, passed in passes.items()
        for reference in [question if own_references else "yes"]
    ]


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("own_references", [True, False])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({"a": 0, "b": 0, "c": 0} | dict.fromkeys("defghi", 1), (-1 / 3, 60, 0, 120, "dont_ship")),
        ({"new": 1, "b": 0, "a": 1}, (0, 60, 20, 20, "cannot_tell")),
    ],
)
def test_a_new_question_on_a_document_is_no_try_of_the_others(with_ids, own_references, after, expected):
    old, new = (
        asked(passes, with_ids=with_ids, own_references=own_references) for passes in ({"a": 1, "b": 0, "c": 0}, after)
    )
    run = partial(rubricate.evaluate, metrics="exact_match", cluster="doc")
    baseline, both = run(old), run([old, new])
    runs = both, run(new, baseline=baseline), run([old, old, new])
    compared = [rubricate.compare(one, run(new)) for one in (baseline, run(old, cluster=None))]
    compared.append(rubricate.compare(both))
    for (*_, one), decisions in [(r.comparisons, r.decisions) for r in runs] + [(c, c.decisions) for c in compared]:
        found = one.difference, one.rows, one.unjudged, one.left_out, decisions[-1].decision
        assert found == pytest.approx(expected)


def test_a_question_that_the_app_was_not_asked_is_no_try_of_the_others():
    run = partial(rubricate.evaluate, metrics="exact_match", cluster="doc")
    baseline = run(asked({"a": 1, "b": 1, "hard": 0}, with_ids=True))
    questions = [
        {name: row[name] for name in row.keys() - {"response"}} for row in asked({"a": 1, "b": 1}, with_ids=True)
    ]
    (one,) = run(questions, target=lambda prompt: "yes", baseline=baseline).comparisons
    assert (one.difference, one.rows, one.retired) == (0, 40, 20)


def test_conversations_join_on_their_cluster_though_most_rows_have_a_fixed_prompt():
    fixed = [row | {"prompt": row["task"]} for row in tries({f"t{n}": [1, 0] for n in range(10)})]
    old, new = (fixed + tries({"a": [1, 0], "b": [1, 1]}, side=side) for side in "ab")
    (one,) = rubricate.evaluate([old, new], "exact_match", cluster="task").comparisons
    assert (one.difference, one.rows, one.unjudged) == (0, 24, 0)


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(("cluster", "sample"), [(None, 20), (None, 40), ("doc", 10), ("doc", 20)])
def test_a_sample_does_not_hide_the_rows_that_a_candidate_lacks(with_ids, cluster, sample):
    run = partial(rubricate.evaluate, metrics="exact_match", cluster=cluster)
    baseline = run(asked({"a": 1, "b": 1, "lost": 1}, with_ids=with_ids))
    new = asked({"a": 1, "b": 1}, with_ids=with_ids)
    result = run(new, baseline=baseline, sample=sample, gates="not worse")
    (one,) = result.comparisons
    assert result.decisions[0].decision == "cannot_tell"
    assert one.missing / one.rows == pytest.approx(1 / 3, abs=0.1)
    graded = [[one.case.prompt for one in each.scores if one.case] for each in (result, run(new, sample=sample))]
    assert graded[0] == graded[1]
