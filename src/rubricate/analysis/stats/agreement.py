"""Balanced accuracy, and the gain in it from one judge to another. Labels that share a prompt are not independent."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from rubricate.analysis.stats.intervals import ALPHA, Clusters, mean_interval, t_quantile, unseen_spread

_RESAMPLES = 200


class Outcome(NamedTuple):
    """One label, and whether each of several judges agreed with it."""

    cluster: str
    passed: bool  # by the label
    agreed: tuple[bool, ...]


class Gain(NamedTuple):
    judge: int  # its place in `agreed`
    before: float
    after: float
    ci_low: float
    ci_high: float


def balanced_accuracy(outcomes: Iterable[Outcome], judge: int = 0) -> float | None:
    """None unless the labels hold both passes and failures."""
    classes = _by_label(outcomes)
    return fmean(fmean(one.agreed[judge] for one in members) for members in classes) if all(classes) else None


def accuracy_interval(outcomes: Sequence[Outcome]) -> tuple[float, float] | tuple[None, None]:
    """A 95% interval for the first judge's balanced accuracy, from those of passes and failures (Newcombe's way)."""
    if (accuracy := balanced_accuracy(outcomes)) is None:
        return None, None
    below, above = [], []
    for members in _by_label(outcomes):
        clusters = Clusters()
        for group in _by_cluster(members):
            clusters.add(sum(one.agreed[0] for one in group), len(group))
        low, high = mean_interval(clusters)
        below.append((clusters.mean - low) ** 2)
        above.append((high - clusters.mean) ** 2)
    return accuracy - sqrt(sum(below)) / 2, accuracy + sqrt(sum(above)) / 2


def best_gain(outcomes: Sequence[Outcome]) -> Gain | None:
    """The gain from the first judge to the best of the others, the earliest if they tie, with a 95% interval.

    The best of several flatters. So the interval holds for all of them at once (Bonferroni), and the estimate is less
    what the choice is seen to gain by luck. None unless the labels hold both passes and failures.
    """
    if (before := balanced_accuracy(outcomes)) is None:
        return None
    others = range(1, len(outcomes[0].agreed))
    accuracy = {judge: balanced_accuracy(outcomes, judge) or 0.0 for judge in others}
    best = max(others, key=lambda judge: round(accuracy[judge], 9))
    gain, half = accuracy[best] - before, _half_width(outcomes, best, ALPHA / len(others))
    luck = min(_luck(outcomes, others, best), half) if len(others) > 1 else 0.0
    return Gain(best, before, max(0.0, accuracy[best] - luck), max(-1.0, gain - half), min(1.0, gain + half))


def _half_width(outcomes: Sequence[Outcome], judge: int, alpha: float) -> float:
    pull: defaultdict[str, float] = defaultdict(float)  # of each cluster on the gain
    unseen, sizes = 0.0, []
    for members in _by_label(outcomes):
        changes = [float(one.agreed[judge] - one.agreed[0]) for one in members]
        mean, weight = fmean(changes), 0.5 / len(members)
        for one, change in zip(members, changes, strict=True):
            pull[one.cluster] += (change - mean) * weight
        sizes.append(len(members) ** 2 / sum(len(group) ** 2 for group in _by_cluster(members)))
        unseen += unseen_spread(Counter(changes)) * weight * 0.5 / sizes[-1]
    if (size := min(sizes)) <= 1:
        return 2.0
    variance = sum(one * one for one in pull.values()) * size / (size - 1) + unseen
    return t_quantile(size - 1, alpha) * sqrt(variance)


def _luck(outcomes: Sequence[Outcome], judges: Sequence[int], best: int) -> float:
    """How much worse a judge chosen on resampled clusters does than `best`, on the clusters that were left out."""
    rng, clusters, losses = random.Random(0), _by_cluster(outcomes), []
    for _ in range(_RESAMPLES):
        drawn = rng.choices(range(len(clusters)), k=len(clusters))
        inside = [one for index in drawn for one in clusters[index]]
        outside = [one for index in sorted(set(range(len(clusters))) - set(drawn)) for one in clusters[index]]
        chosen = max(judges, key=lambda judge: (balanced_accuracy(inside, judge) or 0.0, judge == best))
        if (reached := balanced_accuracy(outside, chosen)) is not None:
            losses.append((balanced_accuracy(outside, best) or 0.0) - reached)
    return max(0.0, fmean(losses)) if losses else 0.0


def _by_label(outcomes: Iterable[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
    classes: tuple[list[Outcome], list[Outcome]] = [], []
    for one in outcomes:
        classes[one.passed].append(one)
    return classes


def _by_cluster(outcomes: Iterable[Outcome]) -> list[list[Outcome]]:
    groups: defaultdict[str, list[Outcome]] = defaultdict(list)
    for one in outcomes:
        groups[one.cluster].append(one)
    return list(groups.values())
