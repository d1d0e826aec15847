"""Counts, means and intervals for each metric and candidate, in memory that does not grow with the rows."""

from collections.abc import Iterable, Iterator
from math import sqrt
from typing import TYPE_CHECKING
from weakref import finalize

import msgspec

from rubricate.analysis.scales import ROUNDING, scale_of, value_of
from rubricate.analysis.stats.intervals import Clusters, mean_interval
from rubricate.core.errors import InputError
from rubricate.core.score import Scale, Score

if TYPE_CHECKING:
    import sqlite3

PROMPTS_IN_MEMORY = 20_000


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """Valid, error and abstained rows add up to the total. Rows with no response are among the valid ones."""

    metric_name: str
    candidate: str
    num_cases_total: int
    num_cases_valid: int
    num_cases_error: int
    num_cases_abstained: int
    num_cases_no_response: int = 0
    mean_score: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    stdev_score: float | None = None
    pass_rate: float | None = None  # the share of valid rows at the scale's best
    weighted_mean_score: float | None = None  # None unless some rubrics have weights
    scale: Scale = Scale()


class _Series(msgspec.Struct):
    """One metric of one candidate."""

    number: int
    scale: Scale
    valid: int = 0
    errors: int = 0
    abstained: int = 0
    no_response: int = 0
    at_best: int = 0
    total: float = 0.0
    squares: float = 0.0  # around the scale's low end
    weighted_total: float = 0.0
    has_weights: bool = False
    lone_rows: Clusters = msgspec.field(default_factory=Clusters)  # those with no prompt_key


class Tally:
    def __init__(self) -> None:
        self._series: dict[tuple[str, str], _Series] = {}
        self._prompts = _PromptSums()

    def add(self, score: Score) -> None:
        scale = scale_of(score)
        series = self._series.get((score.metric, score.candidate))
        if series is None:
            series = self._series[score.metric, score.candidate] = _Series(len(self._series), scale)
        elif scale is not series.scale and scale != series.scale:
            raise InputError(f"Row {score.id!r} has {score.metric} on another scale than the rows before it.")
        value = value_of(score, scale)
        if value is None:
            if score.status == "abstained":
                series.abstained += 1
            else:
                series.errors += 1
            return
        series.valid += 1
        series.no_response += score.no_response
        series.at_best += abs(value - scale.best) <= ROUNDING
        series.total += value
        series.squares += (value - scale.low) ** 2
        if score.weighted_score is None:
            series.weighted_total += value
        else:
            series.weighted_total += score.weighted_score
            series.has_weights = True
        share = (value - scale.low) / (scale.high - scale.low)
        if score.prompt_key is None:
            series.lone_rows.add(share, 1)
        else:
            self._prompts.add(series.number, score.prompt_key, share)

    def summaries(self) -> list[Summary]:
        """By metric, then by candidate, each in the order first seen."""
        clusters = [msgspec.structs.replace(series.lone_rows) for series in self._series.values()]
        for number, total, rows in self._prompts:
            clusters[number].add(total, rows)
        metrics = dict.fromkeys(metric for metric, _ in self._series)
        candidates = dict.fromkeys(candidate for _, candidate in self._series)
        return [
            _summary(metric, candidate, series, clusters[series.number])
            for metric in metrics
            for candidate in candidates
            if (series := self._series.get((metric, candidate)))
        ]


def summarise(scores: Iterable[Score]) -> list[Summary]:
    tally = Tally()
    for score in scores:
        tally.add(score)
    return tally.summaries()


def _summary(metric: str, candidate: str, series: _Series, clusters: Clusters) -> Summary:
    valid, scale = series.valid, series.scale
    counts = Summary(
        metric_name=metric,
        candidate=candidate,
        num_cases_total=valid + series.errors + series.abstained,
        num_cases_valid=valid,
        num_cases_error=series.errors,
        num_cases_abstained=series.abstained,
        num_cases_no_response=series.no_response,
        scale=scale,
    )
    if not valid:
        return counts
    mean = series.total / valid
    low, high = (scale.low + end * (scale.high - scale.low) for end in mean_interval(clusters))
    deviations = max(0.0, series.squares - valid * (mean - scale.low) ** 2)
    return msgspec.structs.replace(
        counts,
        mean_score=mean,
        ci_low=min(low, mean),
        ci_high=max(high, mean),
        stdev_score=sqrt(deviations / (valid - 1)) if valid > 1 else None,
        pass_rate=series.at_best / valid,
        weighted_mean_score=series.weighted_total / valid if series.has_weights else None,
    )


class _PromptSums:
    """Each series' total and rows for each prompt. Past a limit they move to a temporary database."""

    def __init__(self) -> None:
        self._sums: dict[tuple[int, str], tuple[float, int]] = {}
        self._database: sqlite3.Connection | None = None

    def add(self, series: int, prompt: str, value: float) -> None:
        total, rows = self._sums.get((series, prompt), (0.0, 0))
        self._sums[series, prompt] = (total + value, rows + 1)
        if len(self._sums) > PROMPTS_IN_MEMORY:
            self._spill()

    def __iter__(self) -> Iterator[tuple[int, float, int]]:
        if self._database is None:
            return ((series, total, rows) for (series, _), (total, rows) in self._sums.items())
        self._spill()
        return self._database.execute("SELECT series, SUM(total), SUM(size) FROM sums GROUP BY prompt, series")

    def _spill(self) -> None:
        if self._database is None:
            import sqlite3

            # With an empty name, SQLite keeps the database in a file of its own and deletes it on closing.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute("CREATE TABLE sums (series, prompt, total, size)")
            finalize(self, self._database.close)
        with self._database:
            self._database.executemany(
                "INSERT INTO sums VALUES (?, ?, ?, ?)", (key + sums for key, sums in self._sums.items())
            )
        self._sums.clear()
