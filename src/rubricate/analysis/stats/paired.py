"""The difference between two candidates on the same rows."""

from collections import Counter
from math import ceil, floor, log10
from statistics import NormalDist
from typing import Literal

from rubricate.analysis.scales import ROUNDING
from rubricate.analysis.stats.cluster_sums import ClusterSums, Sums
from rubricate.analysis.stats.intervals import Differences, open_interval
from rubricate.core.score import Scale

Change = Literal["better", "worse", "cannot_tell"]

GAIN_WIDTH = 5  # how many numbers a Gain sums for each cluster
_POWER = NormalDist().inv_cdf(0.8)
# A fall past both of these is too likely to be real to ship without a gate, though it is not shown to be.
_FALL_SHARE, _FALL_ERRORS = 0.02, 1.5
# Fewer standard errors are enough where the scores are too noisy to rule out a large loss.
_LARGE_LOSS, _LARGE_LOSS_ERRORS = 0.2, 1.0


class Gain:
    """Candidate minus baseline in merit, from -1 to 1: above 0 is better, whichever way the metric points.

    On a scale that nobody declared, it is the plain difference, and says nothing of better or worse.
    The figures are ready once `sums` has been flushed.
    """

    def __init__(self, scale: Scale, sums: ClusterSums) -> None:
        self.scale = scale
        self.judged = Differences()  # the rows judged on both sides
        self.at_worst, self.at_best = Differences(), Differences()  # all rows, the unjudged at their worst and best
        self.unjudged = 0
        self.losses = 0
        self.possible_losses = 0  # among the unjudged
        self.cluster_losses = self.possible_cluster_losses = 0
        self._sums, self._series = sums, sums.new_series(self._add_clusters)

    def add(self, cluster: str, before: float | None, after: float | None) -> None:
        """One row's scores, with None for a side that went unjudged."""
        merit = self.scale.merit
        if before is not None and after is not None:
            gain = merit(after) - merit(before) if before != after and self.scale.declared else after - before
            self.losses += gain < -ROUNDING
            self._sums.add(self._series, cluster, (gain, 1, 0, 0, 0))
            return
        worst = (0.0 if after is None else merit(after)) - (1.0 if before is None else merit(before))
        best = (1.0 if after is None else merit(after)) - (0.0 if before is None else merit(before))
        self.unjudged += 1
        self.possible_losses += worst < -ROUNDING
        self._sums.add(self._series, cluster, (0, 0, worst, best, 1))

    def merge(self, other: "Gain") -> None:
        self.unjudged += other.unjudged
        self.losses += other.losses
        self.possible_losses += other.possible_losses
        self._sums.merge(self._series, other._sums, other._series)

    def _add_clusters(self, clusters: Sums) -> None:
        for (total, rows, worst, best, unjudged), times in Counter(clusters.values()).items():
            if rows:
                self.judged.add(total, rows, times)
            self.cluster_losses += times * (total + best < -ROUNDING)
            self.possible_cluster_losses += times * (total + worst < -ROUNDING <= total + best)
            self.at_worst.add(total + worst, rows + unjudged, times)
            self.at_best.add(total + best, rows + unjudged, times)

    @property
    def rows(self) -> int:
        return self.judged.rows + self.unjudged

    @property
    def mean(self) -> float | None:
        return round(self.judged.mean, 12) if self.judged.rows else None

    def interval(self, alpha: float) -> tuple[float, float]:
        """It holds however the unjudged rows would have gone."""
        low, high = self.judged.interval(alpha)
        return min(low, self.at_worst.interval(alpha)[0]), max(high, self.at_best.interval(alpha)[1])

    def change(self, alpha: float) -> Change:
        low, high = self.interval(alpha) if self.scale.declared else (0, 0)
        return "better" if low > 0 else "worse" if high < 0 else "cannot_tell"

    def may_hide_worse(self, alpha: float) -> bool:
        """Whether judging the unjudged rows could show the candidate to be worse."""
        if not self.unjudged:
            return False
        return not self.judged.rows or min(one.interval(alpha)[1] for one in (self.judged, self.at_worst)) < 0

    @property
    def fell(self) -> bool:
        """Whether the judged rows fell by more than noise usually explains."""
        return _fell(self.judged)

    @property
    def may_have_fallen(self) -> bool:
        return _fell(self.at_worst)

    def in_units(self, alpha: float) -> tuple[float | None, float | None, float | None]:
        """The difference and its interval, as the metric's scores would show them."""
        if not self.scale.declared:
            ends = open_interval(self.judged, alpha)
            return self.mean, ends[0], ends[1]
        low, high = sorted(end * unit(self.scale) for end in self.interval(alpha))
        return None if self.mean is None else self.mean * unit(self.scale) + 0.0, low, high

    def blocked_by_unjudged(self, alpha: float, target: float = 0.0) -> bool:
        """Whether the judged rows alone would tell which side of `target` the gain is on."""
        low, high = self.judged.interval(alpha)
        return self.unjudged > 0 and (self.mean is None or not low <= target <= high)

    def could_go_either_way(self, target: float = 0.0) -> bool:
        """Whether the unjudged rows could put the mean itself on either side of `target`."""
        return self.unjudged > 0 and self.at_worst.mean <= target <= self.at_best.mean

    def rows_needed(self, alpha: float, target: float = 0.0) -> int | None:
        """About how many more rows would tell the gain from `target`, four times in five, if it stays as it is."""
        if self.mean is None or abs(self.mean - target) <= ROUNDING or self.blocked_by_unjudged(alpha, target):
            return None
        if self.could_go_either_way(target):  # more rows would leave the same share unjudged
            return None
        low, high = self.judged.interval(alpha)
        reach = max(high - self.mean, self.mean - low) * (1 + _POWER / NormalDist().inv_cdf(1 - alpha / 2))
        more = max(1.0, self.judged.rows * ((reach / (self.mean - target)) ** 2 - 1))
        step: int = 10 ** max(0, floor(log10(more)) - 1)
        return ceil(more / step) * step


def unit(scale: Scale) -> float:
    """What a gain of 1 is in the metric's own units. Where the best lies mid-scale, they are distance from it."""
    span = abs(scale.best - scale.worst)
    return span if scale.best == scale.high else -span


def _fell(differences: Differences) -> bool:
    if not differences.rows:
        return False
    errors = _LARGE_LOSS_ERRORS if differences.interval()[0] < -_LARGE_LOSS else _FALL_ERRORS
    return -differences.mean > max(_FALL_SHARE, errors * differences.standard_error) + ROUNDING
