"""The difference between two candidates on the same rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil, floor, log10
from statistics import NormalDist
from typing import Literal

import msgspec

from rubricate.analysis.pairs import Pair, Row
from rubricate.analysis.scales import ROUNDING
from rubricate.analysis.stats.intervals import ALPHA, difference_interval
from rubricate.core.score import Scale

Decision = Literal["better", "worse", "cannot_tell"]

_POWER = NormalDist().inv_cdf(0.8)


class Gain(msgspec.Struct, frozen=True):
    """Candidate minus baseline in merit, from -1 to 1: above 0 is better, whichever way the metric points."""

    mean: float | None  # over the rows judged on both sides
    low: float  # the interval holds however the unjudged rows would have gone
    high: float
    judged_low: float  # the interval over the judged rows alone
    judged_high: float
    judged: int
    unjudged: int
    may_lose: bool  # some row is worse, or may be

    @property
    def decision(self) -> Decision:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "cannot_tell"

    def blocked_by_unjudged(self, target: float = 0.0) -> bool:
        """Whether the judged rows alone would tell which side of `target` the gain is on."""
        return self.unjudged > 0 and (self.mean is None or not self.judged_low <= target <= self.judged_high)

    def rows_needed(self, target: float = 0.0, alpha: float = ALPHA) -> int | None:
        """About how many more rows would tell the gain from `target`, four times in five, if it stays as it is."""
        if self.mean is None or abs(self.mean - target) <= ROUNDING or self.blocked_by_unjudged(target):
            return None
        reach = max(self.judged_high - self.mean, self.mean - self.judged_low)
        reach *= 1 + _POWER / NormalDist().inv_cdf(1 - alpha / 2)
        more = max(1.0, self.judged * ((reach / (self.mean - target)) ** 2 - 1))
        step: int = 10 ** max(0, floor(log10(more)) - 1)
        return ceil(more / step) * step


def measure(pairs: Sequence[Pair], scale: Scale, alpha: float = ALPHA, *, weighted: bool = False) -> Gain:
    judged: list[tuple[object, float]] = []
    at_worst: list[tuple[object, float]] = []
    at_best: list[tuple[object, float]] = []
    for number, (_, before, after) in enumerate(pairs):
        cluster = before.prompt_key or after.prompt_key or number
        old, new = (before.weighted, after.weighted) if weighted else (before.value, after.value)
        if old is not None and new is not None:
            judged.append((cluster, scale.merit(new) - scale.merit(old)))
        else:
            old_low, old_high = (0.0, 1.0) if old is None else (scale.merit(old),) * 2
            new_low, new_high = (0.0, 1.0) if new is None else (scale.merit(new),) * 2
            at_worst.append((cluster, new_low - old_high))
            at_best.append((cluster, new_high - old_low))
    mean = round(sum(gain for _, gain in judged) / len(judged), 12) if judged else None
    low, high = judged_ends = _interval(judged, alpha) if judged else (-1.0, 1.0)
    if at_worst:
        low = min(low, _interval(judged + at_worst, alpha)[0])
        high = max(high, _interval(judged + at_best, alpha)[1])
    may_lose = any(gain < -ROUNDING for _, gain in judged + at_worst)
    return Gain(mean, low, high, *judged_ends, len(judged), len(at_worst), may_lose)


def _interval(gains: Iterable[tuple[object, float]], alpha: float) -> tuple[float, float]:
    groups: dict[object, tuple[float, int]] = {}
    for cluster, gain in gains:
        total, rows = groups.get(cluster, (0.0, 0))
        groups[cluster] = (total + gain, rows + 1)
    return difference_interval(groups.values(), alpha)


def unit(scale: Scale) -> float:
    """What a gain of 1 is in the metric's own units. Where the best lies mid-scale, they are distance from it."""
    span = abs(scale.best - scale.worst)
    return span if scale.best == scale.high else -span


def in_units(gain: Gain, scale: Scale) -> tuple[float | None, float, float]:
    """The difference and its interval, as the metric's scores would show them."""
    low, high = sorted((gain.low * unit(scale), gain.high * unit(scale)))
    return None if gain.mean is None else gain.mean * unit(scale) + 0.0, low, high


def winner(rows: Sequence[Row], scale: Scale) -> int | Literal["tie", "unjudged"]:
    """The index of the best row. The judge's grade breaks a tie, and nobody wins while a rival is unjudged."""
    merits = [scale.merit(row.value) for row in rows if row.value is not None]
    if len(merits) < len(rows):
        return "unjudged"
    top = max(merits) - ROUNDING
    leaders = [index for index, merit in enumerate(merits) if merit >= top]
    if len(leaders) > 1:
        grades = {index: grade for index in leaders if (grade := rows[index].grade) is not None}
        if len(grades) == len(leaders):
            leaders = [index for index in leaders if grades[index] == max(grades.values())]
    return leaders[0] if len(leaders) == 1 else "tie"


def count_winners(rows: Iterable[Sequence[Row]], scale: Scale) -> Counter[int | str]:
    return Counter(winner(rivals, scale) for rivals in rows)
