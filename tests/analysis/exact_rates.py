"""How often a candidate ships on 100 rows scored 0 or 1, summed over every outcome, and what any rule could do.

A metric's outcome is how many rows the candidate won and lost. The scores are those of simulations.py.
"""

import random
from bisect import bisect
from collections import Counter
from functools import cache
from itertools import accumulate
from math import comb, prod
from statistics import fmean

from rubricate.analysis.stats.cluster_sums import ClusterSums
from rubricate.analysis.stats.intervals import ALPHA, Differences
from rubricate.analysis.stats.paired import GAIN_WIDTH, Gain
from rubricate.core.score import Scale

ROWS = 100
OUTCOMES = [(wins, losses) for wins in range(ROWS + 1) for losses in range(ROWS + 1 - wins)]


def varied_prompts(change):
    """A row's chances of being won and lost."""
    mean, mean_square = 4 / 5.5, 4 * 5 / (5.5 * 6.5)  # of Beta(4, 1.5)
    before, after = (1 - max(loss, 0) / mean for loss in (change, -change))
    both = before * after * mean_square
    return after * mean - both, before * mean - both


def coin_flips(change):
    return ((1 + change) / 2) ** 2, ((1 - change) / 2) ** 2


NOISE = {"varied, 0 or 1": varied_prompts, "coin flips": coin_flips}


def chances(noise, change):
    """Of each outcome."""
    win, loss = NOISE[noise](change)
    return [
        comb(ROWS, w) * comb(ROWS - w, n) * win**w * loss**n * (1 - win - loss) ** (ROWS - w - n) for w, n in OUTCOMES
    ]


@cache
def findings(metrics):
    """For each outcome, "blocks" if it keeps a candidate from shipping, and otherwise the change."""
    gain, found = Gain(Scale(), ClusterSums(GAIN_WIDTH)), []
    for wins, losses in OUTCOMES:
        net, means = wins - losses, Counter({1.0: wins, -1.0: losses, 0.0: ROWS - wins - losses})
        gain.judged = gain.at_worst = gain.at_best = Differences(ROWS, ROWS, net, ROWS, wins + losses, net, means)
        change = gain.change(ALPHA / metrics)
        found.append("blocks" if gain.fell or change == "worse" else change)
    return found


def ship_rate(noise, changes):
    """The chance that no metric blocks the candidate, less the chance that besides none is better."""
    shares = [Counter() for _ in changes]
    for share, change in zip(shares, changes, strict=True):
        for finding, chance in zip(findings(len(changes)), chances(noise, change), strict=True):
            share[finding] += chance
    return prod(1 - share["blocks"] for share in shares) - prod(share["cannot_tell"] for share in shares)


def best_possible(draws=500_000):
    """On coin flips: the fewest wrong Ships at 70% of right ones, and the most right Ships at 2% of wrong ones.

    The rule is told which metric gained, and must tell four equal metrics from three and a loss of 0.2 on any one.
    By Neyman and Pearson's lemma, the best one ships where the likelihood ratio of the two is lowest.
    """
    equal, worse = chances("coin flips", 0), chances("coin flips", -0.2)
    ratios = [one / other for one, other in zip(worse, equal, strict=True)]
    drawn = random.Random(0).choices(ratios, equal, k=4 * draws)
    ranked = sorted(fmean(drawn[start : start + 4]) for start in range(0, len(drawn), 4))
    wrong = [total / draws for total in accumulate(ranked)]
    return wrong[int(0.7 * draws)], bisect(wrong, 0.02) / draws


if __name__ == "__main__":
    for changes in ((0.3, 0, 0, 0, 0), (0.3, -0.2, 0, 0, 0), (0,), (0,) * 5, (0,) * 12):
        print(changes, *(f"{noise}: {ship_rate(noise, changes):.1%}" for noise in NOISE), sep="  ")
    print("Best possible on coin flips: {:.1%} wrong at 70% right, {:.1%} right at 2% wrong".format(*best_possible()))
