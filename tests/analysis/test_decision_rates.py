"""A quick form of the simulation in docs/measurements.md. Each limit is the target, plus the noise of so few trials."""

import pytest
from analysis.exact_rates import ship_rate
from analysis.simulations import GAIN, GAIN_AND_LOSS, NOISE, decision_rates

TRIALS = 100


def with_noise(rate):
    return rate + 2 * (rate * (1 - rate) / TRIALS) ** 0.5


@pytest.mark.parametrize("metrics", [1, 5, 12])
def test_equal_candidates_are_seldom_told_apart(metrics):
    rates = decision_rates("coin flips", (0,) * metrics, TRIALS)
    assert rates["ship"] <= with_noise(0.05)
    assert rates["dont_ship"] <= with_noise(0.05)


def test_on_graded_scores_a_clear_gain_usually_ships_and_seldom_hides_a_loss():
    assert 1 - decision_rates("varied, fractional", GAIN, TRIALS)["ship"] <= with_noise(0.3)
    assert decision_rates("varied, fractional", GAIN_AND_LOSS, TRIALS)["ship"] <= with_noise(0.02)


@pytest.mark.parametrize(("noise", "least"), [("varied, 0 or 1", 0.68), ("coin flips", 0.48)])
def test_on_scores_of_0_or_1_a_gain_seldom_hides_a_loss(noise, least):
    """These rates are exact. On coin flips, no rule that keeps to 2% could ship over 52% of clear gains."""
    assert ship_rate(noise, GAIN_AND_LOSS) <= 0.02
    assert ship_rate(noise, GAIN) >= least


def test_the_exact_rate_is_that_of_the_whole_decision():
    exact = ship_rate("coin flips", GAIN)
    assert abs(decision_rates("coin flips", GAIN, TRIALS)["ship"] - exact) <= with_noise(exact) - exact


@pytest.mark.parametrize("noise", NOISE)
def test_not_worse_passes_an_equal_candidate_and_fails_a_worse_one(noise):
    assert 1 - decision_rates(noise, (0,), TRIALS, ["not worse"])["ship"] <= with_noise(0.05)
    assert decision_rates(noise, (-0.2,), TRIALS, ["not worse"])["dont_ship"] > 0.5
