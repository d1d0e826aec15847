"""Confidence intervals. Rows that share a prompt form a cluster, which counts as one draw."""

from collections import Counter
from math import expm1, pi, sqrt, tan
from statistics import NormalDist

import msgspec

from rubricate.analysis.scales import ROUNDING

ALPHA = 0.05

# Squared deviation credited to rows not seen yet, so that a run of like scores still has an interval with width.
_PRIOR_SPREAD = 0.1


class Clusters(msgspec.Struct):
    """Running sums over clusters, each given as the total of its values and its number of rows."""

    count: int = 0
    rows: int = 0
    total: float = 0.0
    rows_squared: float = 0.0
    total_squared: float = 0.0
    total_by_rows: float = 0.0

    def add(self, total: float, rows: int, times: int = 1) -> None:
        self.count += times
        self.rows += rows * times
        self.total += total * times
        self.rows_squared += rows * rows * times
        self.total_squared += total * total * times
        self.total_by_rows += total * rows * times

    @property
    def mean(self) -> float:
        return self.total / self.rows

    @property
    def effective(self) -> float:
        """How many clusters of equal size would weigh as much (Kish)."""
        return self.rows**2 / self.rows_squared

    @property
    def spread(self) -> float:
        """The clusters' squared deviations from the mean, summed as if there were `effective` of one row each."""
        mean = self.mean
        squares = self.total_squared - 2 * mean * self.total_by_rows + mean * mean * self.rows_squared
        return max(squares, 0.0) * (self.effective / self.rows) ** 2

    @property
    def standard_error(self) -> float:
        """Of the mean. It is 0 for one cluster."""
        size = self.effective
        return sqrt(self.spread / (size * (size - 1))) if size > 1 else 0.0


def mean_interval(clusters: Clusters) -> tuple[float, float]:
    """A 95% interval for the mean of values from 0 to 1.

    It is Wilson's, with the variance scaled by how widely the clusters vary next to coin flips of the same mean.
    """
    mean, size = min(max(clusters.mean, 0.0), 1.0), clusters.effective
    prior = _PRIOR_SPREAD * size / clusters.rows  # one row moves a large cluster less
    dispersion = (clusters.spread + prior) / (size * mean * (1 - mean) + prior)
    # Student's t allows for the dispersion being an estimate. No values vary more than coin flips do, hence the cap.
    reach = 2.0**2 / size
    if size >= 2:
        reach = min(reach, dispersion * t_quantile(size - 1, ALPHA) ** 2 / (size - 1))
    centre = (mean + reach / 2) / (1 + reach)
    half = sqrt(reach * mean * (1 - mean) + reach * reach / 4) / (1 + reach)
    return max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def open_interval(clusters: Clusters, alpha: float = ALPHA) -> tuple[float, float] | tuple[None, None]:
    """A t interval for the mean of values with no known range. One cluster gives none."""
    if not clusters.rows or clusters.effective <= 1:
        return None, None
    half = t_quantile(clusters.effective - 1, alpha) * clusters.standard_error
    return clusters.mean - half, clusters.mean + half


class Differences(Clusters):
    """Clusters of paired differences, each from -1 to 1."""

    means: Counter[float] = msgspec.field(default_factory=Counter)  # how many clusters have each mean

    def add(self, total: float, rows: int, times: int = 1) -> None:
        Clusters.add(self, total, rows, times)
        self.means[round(total / rows, 6)] += times

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """A t interval for their mean."""
        if not self.rows or (size := self.effective) <= 1:
            return -1.0, 1.0
        spread = self.spread + unseen_spread(self.means) * size / self.rows
        half = t_quantile(size - 1, alpha) * sqrt(spread / (size * (size - 1)))
        return max(-1.0, self.mean - half), min(1.0, self.mean + half)


def unseen_spread(differences: Counter[float]) -> float:
    """Squared deviation to add where most differences are alike, as they are between two close 0/1 runs.

    Such a sample has too few changes to show their variance. As in Bonett and Price's interval, one unseen change
    each way is added. It has the size of those seen, and fades out as the differences become varied.
    """
    alike = max(differences.values()) / differences.total()
    changes = [(abs(difference), times) for difference, times in differences.items() if abs(difference) > ROUNDING]
    size = (1 + sum(change**2 * times for change, times in changes)) / (1 + sum(times for _, times in changes))
    return 2 * alike**3 * size


def t_quantile(freedom: float, alpha: float) -> float:
    """The two-sided critical value of Student's t, by Hill's approximation (Algorithm 396)."""
    if freedom < 2:
        return 1 / tan(alpha * pi / 2)
    a = 1 / (freedom - 0.5)
    b = 48 / (a * a)
    c = ((20700 * a / b - 98) * a - 16) * a + 96.36
    d = ((94.5 / (b + c) - 3) / b + 1) * sqrt(a * pi / 2) * freedom
    y: float = (d * alpha) ** (2 / freedom)
    if y > 0.05 + a:
        x = NormalDist().inv_cdf(alpha / 2)
        if freedom < 5:
            c += 0.3 * (freedom - 4.5) * (x + 0.6)
        c += (((0.05 * d * x - 5) * x - 7) * x - 2) * x + b
        y = (((((0.4 * x * x + 6.3) * x * x + 36) * x * x + 94.5) / c - x * x - 3) / b + 1) * x
        return sqrt(freedom * expm1(a * y * y))
    tail = 1 / (((freedom + 6) / (freedom * y) - 0.089 * d - 0.822) * (freedom + 2) * 3) + 0.5 / (freedom + 4)
    return sqrt(freedom * ((tail * y - 1) * (freedom + 1) / (freedom + 2) + 1 / y))
