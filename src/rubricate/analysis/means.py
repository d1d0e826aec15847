"""Counts, a mean and its interval, for one metric and candidate."""

from collections import Counter
from math import sqrt

import msgspec

from rubricate.analysis.scales import ROUNDING, is_not_applicable
from rubricate.analysis.stats.cluster_sums import ClusterSums, Sums
from rubricate.analysis.stats.intervals import Clusters, mean_interval, open_interval
from rubricate.analysis.tries import FlakyCase, TriesTally
from rubricate.core.score import Scale, Score

MEAN_WIDTH = 2  # how many numbers a Mean sums for each cluster

SliceKey = tuple[str, str]  # a column, and a value in it


class SliceMean(msgspec.Struct, frozen=True):
    """The rows with one value in one column."""

    column: str
    value: str
    num_cases_total: int
    num_cases_valid: int
    mean_score: float | None
    ci_low: float | None
    ci_high: float | None
    num_cases_not_applicable: int = 0


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """One metric of one candidate. Valid, error, abstained and not applicable rows add up to the total."""

    metric_name: str
    candidate: str
    num_cases_total: int
    num_cases_valid: int
    num_cases_error: int
    num_cases_abstained: int
    num_cases_not_applicable: int = 0
    num_cases_no_response: int = 0  # valid rows whose answer was empty
    num_cases_missing: int = 0  # errors that are rows which only the baseline has
    mean_score: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    mean_range: tuple[float, float] | None = None  # if rows went unjudged: the mean with them at each end of the scale
    stdev_score: float | None = None
    pass_rate: float | None = None  # the share of valid rows at the scale's best
    weighted_mean_score: float | None = None  # None unless some rubrics have weights
    scale: Scale = Scale()
    slices: tuple[SliceMean, ...] = ()
    # Where cases have several tries. A try passes when it has the best score.
    num_cases_with_every_try: int | None = None  # the cases whose every try was judged
    pass_any_try: float | None = None  # the share of those cases on which some try passed
    pass_every_try: float | None = None  # the share on which every try passed
    num_cases_flaky: int | None = None
    flaky: tuple[FlakyCase, ...] = ()

    @property
    def unjudged(self) -> int:
        return self.num_cases_error + self.num_cases_abstained


class Mean:
    """Takes one row at a time. Its summary is ready once `sums` has been flushed."""

    def __init__(self, scale: Scale, sums: ClusterSums) -> None:
        self._scale = scale
        self._low, self._span = (scale.low, scale.high - scale.low) if scale.declared else (0.0, 1.0)
        self._rows = self._valid = self._abstained = self._missing = self._no_response = self._at_best = 0
        self._not_applicable = 0
        self._total, self._squares, self._weighted_total = sums.zero(), sums.zero(), sums.zero()
        self._has_weights = False
        self._clusters = Clusters()
        self._sums, self._series = sums, sums.new_series(self._add_clusters)
        self._slices: dict[SliceKey, Mean] = {}

    def add(self, score: Score | None, value: float | None, cluster: str, slices: list[SliceKey]) -> None:
        """`score` is None for a row that the candidate lacks, and `value` for any row that went unjudged."""
        for key in slices:
            self._slice(key).add(score, value, cluster, [])
        self._rows += 1
        if score is None or value is None:
            self._missing += score is None
            self._not_applicable += is_not_applicable(score)
            self._abstained += score is not None and score.status == "abstained"
            return
        self._valid += 1
        self._no_response += score.no_response
        self._at_best += abs(value - self._scale.best) <= ROUNDING
        self._total += value
        self._squares += (value - self._low) ** 2
        self._has_weights |= score.weighted_score is not None
        self._weighted_total += value if score.weighted_score is None else score.weighted_score
        self._sums.add(self._series, cluster, ((value - self._low) / self._span, 1))

    def merge(self, other: "Mean") -> None:
        for key, one in other._slices.items():
            self._slice(key).merge(one)
        self._rows += other._rows
        self._valid += other._valid
        self._abstained += other._abstained
        self._missing += other._missing
        self._no_response += other._no_response
        self._at_best += other._at_best
        self._not_applicable += other._not_applicable
        self._total += other._total
        self._squares += other._squares
        self._weighted_total += other._weighted_total
        self._has_weights |= other._has_weights
        self._sums.merge(self._series, other._sums, other._series)

    def _slice(self, key: SliceKey) -> "Mean":
        return self._slices.get(key) or self._slices.setdefault(key, Mean(self._scale, self._sums))

    def _add_clusters(self, clusters: Sums) -> None:
        for (total, rows), times in Counter(clusters.values()).items():
            self._clusters.add(total, rows, times)

    def summary(self, metric: str, candidate: str) -> Summary:
        valid, (mean, low, high) = self._valid, self._estimate()
        deviations = max(0.0, self._squares - valid * ((mean or 0.0) - self._low) ** 2)
        return Summary(
            metric_name=metric,
            candidate=candidate,
            num_cases_total=self._rows,
            num_cases_valid=valid,
            num_cases_error=self._rows - valid - self._abstained - self._not_applicable,
            num_cases_not_applicable=self._not_applicable,
            num_cases_abstained=self._abstained,
            num_cases_no_response=self._no_response,
            num_cases_missing=self._missing,
            mean_score=mean,
            ci_low=low,
            ci_high=high,
            mean_range=mean_range(mean or 0.0, valid, self._rows - self._not_applicable, self._scale),
            stdev_score=sqrt(deviations / (valid - 1)) if valid > 1 else None,
            pass_rate=self._at_best / valid if valid and self._scale.declared else None,
            weighted_mean_score=self._weighted_total / valid if self._has_weights else None,
            scale=self._scale,
            slices=tuple(
                SliceMean(*key, one._rows, one._valid, *one._estimate(), one._not_applicable)
                for key, one in sorted(self._slices.items())
            ),
        )

    def _estimate(self) -> tuple[float | None, float | None, float | None]:
        if not self._valid:
            return None, None, None
        mean = self._total / self._valid
        if not self._scale.declared:
            ends = open_interval(self._clusters)
            return mean, ends[0], ends[1]
        low, high = (self._low + end * self._span for end in mean_interval(self._clusters))
        return mean, min(low, mean), max(high, mean)


def mean_range(mean: float, judged: int, rows: int, scale: Scale) -> tuple[float, float] | None:
    """The least and the most that the mean of all the rows could be. None if all were judged, or there is no scale."""
    if judged >= rows or not scale.declared:
        return None
    low, high = ((mean * judged + end * (rows - judged)) / rows for end in (scale.low, scale.high))
    return low, high


def with_tries(summary: Summary, tries: TriesTally) -> Summary:
    return msgspec.structs.replace(
        summary,
        num_cases_with_every_try=tries.cases,
        pass_any_try=tries.any_passed / tries.cases if tries.cases else None,
        pass_every_try=tries.all_passed / tries.cases if tries.cases else None,
        num_cases_flaky=tries.flaky_count,
        flaky=tries.flaky,
    )
