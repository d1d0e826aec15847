"""The score at which a judge's passes best match people's."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from math import exp

from rubricate.analysis.stats.intervals import ALPHA


def fit_pass_mark(passed: Sequence[float], failed: Sequence[float], marks: Iterable[float]) -> float | None:
    """The first of `marks` with the highest balanced accuracy, given the scores of rows that people passed and failed.

    The best of many marks flatters any judge, so it is None unless chance would rarely part the rows that well.
    """
    if not passed or not failed:
        return None
    passed, failed = sorted(passed), sorted(failed)
    pairs = len(passed) * len(failed)

    def separation(mark: float) -> float:
        """The share of failures below the mark, less that of passes: twice the balanced accuracy, less one."""
        return (bisect_left(failed, mark) * len(passed) - bisect_left(passed, mark) * len(failed)) / pairs

    best = max(marks, key=separation)
    # The one-sided Kolmogorov-Smirnov test, which allows for having tried every mark.
    chance = exp(-2 * max(separation(best), 0) ** 2 * pairs / (len(passed) + len(failed)))
    return best if chance <= ALPHA else None
