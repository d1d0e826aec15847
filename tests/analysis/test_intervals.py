from math import comb

import pytest
from analysis import simulations
from analysis.scoring import scores, summarise
from hypothesis import given
from hypothesis import strategies as st

from rubricate.analysis.stats import cluster_sums
from rubricate.analysis.stats.intervals import t_quantile
from rubricate.core.errors import InputError
from rubricate.core.score import Scale, Score

TRIALS = {30: 1000, 300: 400}


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize(
    ("rate", "low", "high"),
    [
        (simulations.mean_coverage, 0.93, 0.98),
        (simulations.difference_coverage, 0.93, 0.98),
        (simulations.false_alarms, 0.02, 0.06),
    ],
)
def test_intervals_keep_their_promise(rows, rate, low, high):
    rates = [rate(*case, TRIALS[rows]) for case in simulations.CASES if case[0] == rows]
    assert low <= sum(rates) / len(rates) <= high
    # So few trials measure a single case only roughly.
    noise = 2 * (0.05 * 0.95 / TRIALS[rows]) ** 0.5
    assert low - noise <= min(rates) <= max(rates) <= high + noise


@pytest.mark.parametrize("rows", [30, 300])
def test_exact_coverage_of_a_pass_rate(rows):
    found = [summarise(scores([1] * passes + [0] * (rows - passes)))[0] for passes in range(rows + 1)]
    for rate in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
        chances = (comb(rows, k) * rate**k * (1 - rate) ** (rows - k) for k in range(rows + 1))
        assert (
            0.93 <= sum(p for p, one in zip(chances, found, strict=True) if one.ci_low <= rate <= one.ci_high) <= 0.98
        )


def test_a_lenient_judges_corrected_interval_covers_the_true_rate():
    plain, corrected = simulations.lenient_judge(200, 40, 400)
    assert plain < 0.05
    assert corrected >= 0.93


@pytest.mark.parametrize(
    ("freedom", "alpha", "table"), [(1, 0.05, 12.706), (3, 0.05, 3.182), (29, 0.05, 2.045), (10, 0.001, 4.587)]
)
def test_t_matches_the_tables(freedom, alpha, table):
    assert t_quantile(freedom, alpha) == pytest.approx(table, abs=0.002)


def test_ten_of_ten_has_width():
    (one,) = summarise(scores([1] * 10))
    assert 0.65 < one.ci_low < 0.75
    assert one.ci_high == 1


@given(st.lists(st.tuples(st.floats(1, 5), st.sampled_from([None, "p", "q", "r"])), min_size=1, max_size=30))
def test_an_interval_has_width_holds_the_mean_and_stays_on_the_scale(rows):
    (one,) = summarise(
        Score(id=str(n), metric="m", score=value, prompt_key=key, scale=Scale(1, 5, 5))
        for n, (value, key) in enumerate(rows)
    )
    assert 1 <= one.ci_low <= one.mean_score <= one.ci_high <= 5
    assert one.ci_high - one.ci_low > 0.01


def test_repeating_one_prompt_adds_no_evidence():
    assert summarise(scores([1] * 20, prompt_key="p"))[0].ci_low == pytest.approx(summarise(scores([1]))[0].ci_low)


def test_every_row_is_counted_once():
    rows = scores([1, 0.5, None])
    rows += [Score(id="a", candidate="a", metric="grounding_v2", status="abstained")]
    rows += [Score(id="b", candidate="a", metric="grounding_v2", score=0, no_response=True)]
    (one,) = summarise(rows)
    counts = (one.num_cases_total, one.num_cases_valid, one.num_cases_error, one.num_cases_abstained)
    assert (*counts, one.num_cases_no_response) == (5, 3, 1, 1, 1)
    assert (one.mean_score, one.stdev_score, one.pass_rate) == pytest.approx((0.5, 0.5, 1 / 3))
    assert summarise(scores([None]))[0].mean_score is None


def test_a_safety_violation_is_no_pass():
    assert summarise(scores([1, 0, 0, 0], metric="safety_v3"))[0].pass_rate == 0.75


def test_a_score_off_its_scale_is_refused():
    with pytest.raises(InputError, match="outside the metric's scale"):
        summarise(scores([8]))


def test_spilling_to_disk_changes_nothing(monkeypatch):
    rows = [Score(id=str(n), metric="mn"[n % 2], score=n % 7 / 6, prompt_key=str(n % 41)) for n in range(500)]
    expected = [(one.ci_low, one.ci_high) for one in summarise(rows)]
    monkeypatch.setattr(cluster_sums, "CLUSTERS_IN_MEMORY", 5)
    assert [(one.ci_low, one.ci_high) for one in summarise(rows)] == [pytest.approx(ends) for ends in expected]
