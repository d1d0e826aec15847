"""Measures of agreement between predictions and labels, and their intervals."""

import math
import random
import statistics
from collections import defaultdict
from itertools import groupby
from typing import Any, NamedTuple

RESAMPLES = 1000


class Point(NamedTuple):
    """One thing judged: a row, a rubric or a pair."""

    cluster: str  # points that share it are not independent
    label: float
    value: Any  # anything that can be ordered; for a pair, (the preferred row's, the other's)


def balanced_accuracy(points):
    hits = [[point.value == label for point in points if point.label == label] for label in (0, 1)]
    return statistics.fmean(map(statistics.fmean, hits)) if all(hits) else None


def pair_accuracy(points):
    wins = [0.5 if preferred == other else preferred > other for _, _, (preferred, other) in points]
    return statistics.fmean(wins) if wins else None


def false_alarms(points):
    alarms = [point.value == 0 for point in points if point.label == 1]
    return statistics.fmean(alarms) if alarms else None


def _ranks(values):
    """From 1, with ties sharing their mean rank."""
    rank_of, below = {}, 0
    for value, equal in groupby(sorted(values)):
        count = len(list(equal))
        rank_of[value] = below + (count + 1) / 2
        below += count
    return [rank_of[value] for value in values]


def spearman(points):
    try:
        return statistics.correlation(_ranks([p.label for p in points]), _ranks([p.value for p in points]))
    except statistics.StatisticsError:  # too few points, or all alike
        return None


def auc(points):
    ranks = _ranks([point.value for point in points])
    good = [rank for rank, point in zip(ranks, points, strict=True) if point.label == 1]
    bad = len(points) - len(good)
    return (sum(good) - len(good) * (len(good) + 1) / 2) / (len(good) * bad) if good and bad else None


def _wilson(share, count, z=1.96):
    centre = (share + z * z / (2 * count)) / (1 + z * z / count)
    half = z * math.sqrt(share * (1 - share) / count + z * z / (4 * count * count)) / (1 + z * z / count)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def interval(measure, points):
    """95%, by resampling whole clusters. (None, None) where there is too little to resample."""
    clusters = defaultdict(list)
    for point in points:
        clusters[point.cluster].append(point)
    estimate = measure(points)
    if estimate is None or len(clusters) < 2:
        return None, None
    groups, rng = list(clusters.values()), random.Random(0)
    draws = (measure([p for group in rng.choices(groups, k=len(groups)) for p in group]) for _ in range(RESAMPLES))
    cuts = statistics.quantiles([draw for draw in draws if draw is not None], n=40, method="inclusive")
    low, high = cuts[0], cuts[-1]
    if measure is spearman:
        return low, high
    # Resampling ten hits out of ten gives no width at all.
    floor = _wilson(estimate, len(groups) if low == high else len(points))
    return min(low, floor[0]), max(high, floor[1])
