"""A quick form of the simulation in docs/decisions.md. Each limit is the target, plus the noise of so few trials."""

import pytest
from analysis.simulations import GAIN, GAIN_AND_LOSS, NOISE, decision_rates

TRIALS = 100


def with_noise(rate):
    return rate + 2 * (rate * (1 - rate) / TRIALS) ** 0.5


@pytest.mark.parametrize("metrics", [1, 5, 12])
def test_equal_candidates_are_seldom_told_apart(metrics):
    rates = decision_rates("coin flips", (0,) * metrics, TRIALS)
    assert rates["ship"] <= with_noise(0.05)
    assert rates["dont_ship"] <= with_noise(0.05)


def test_a_clear_gain_usually_ships():
    assert 1 - decision_rates("varied, 0 or 1", GAIN, TRIALS)["ship"] <= with_noise(0.3)


@pytest.mark.parametrize(("noise", "most"), [("varied, fractional", 0.02), ("varied, 0 or 1", 0.04)])
def test_a_gain_seldom_hides_a_loss(noise, most):
    """Scores of 0 or 1 miss the target of 2%, so their limit is the published rate."""
    assert decision_rates(noise, GAIN_AND_LOSS, TRIALS)["ship"] <= with_noise(most)


@pytest.mark.parametrize("noise", NOISE)
def test_not_worse_passes_an_equal_candidate_and_fails_a_worse_one(noise):
    assert 1 - decision_rates(noise, (0,), TRIALS, ["not worse"])["ship"] <= with_noise(0.05)
    assert decision_rates(noise, (-0.2,), TRIALS, ["not worse"])["dont_ship"] > 0.5
