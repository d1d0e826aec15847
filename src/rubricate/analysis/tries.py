"""Several tries of each case: how often any passes, how often all do, and which cases vary."""

from heapq import nsmallest

import msgspec

from rubricate.analysis.stats.cluster_sums import ClusterSums, Sums
from rubricate.core.case import Case
from rubricate.core.errors import InputError
from rubricate.core.text import column_key, did_you_mean
from rubricate.core.value import to_text

FLAKY_LISTED = 100
TRIES_WIDTH = 3  # how many numbers a TriesTally sums for each case


class FlakyCase(msgspec.Struct, frozen=True):
    """A case that passed on some tries and not on others."""

    id: str
    passes: int
    tries: int  # those that were judged


class TriesTally:
    """A try passes when it has the best score. The figures are ready once `sums` has been flushed."""

    def __init__(self, sums: ClusterSums) -> None:
        self.cases = 0  # those whose every try was judged; a share of the others would be biased
        self.any_passed = self.all_passed = self.flaky_count = 0
        self.repeats = False  # whether any case has several tries
        self._flaky: list[FlakyCase] = []
        self._sums, self._series = sums, sums.new_series(self._add_cases)

    def add(self, case: str, passed: bool | None) -> None:
        self._sums.add(self._series, case, (bool(passed), passed is not None, 1))

    def merge(self, other: "TriesTally") -> None:
        self._sums.merge(self._series, other._sums, other._series)

    @property
    def flaky(self) -> tuple[FlakyCase, ...]:
        """Those that passed least often."""
        return tuple(nsmallest(FLAKY_LISTED, self._flaky, lambda one: (one.passes / one.tries, one.id)))

    def _add_cases(self, cases: Sums) -> None:
        for case, sums in cases.items():
            self._add_case(case, *sums)

    def _add_case(self, case: str, passes: int, judged: int, tries: int) -> None:
        self.repeats |= tries > 1
        if judged == tries:
            self.cases += 1
            self.any_passed += passes > 0
            self.all_passed += passes == tries
        if 0 < passes < judged:
            self.flaky_count += 1
            self._flaky.append(FlakyCase(case, int(passes), int(judged)))
            if len(self._flaky) > 10 * FLAKY_LISTED:
                self._flaky = list(self.flaky)


def cluster_of(case: Case, column: str) -> str:
    """The value that the case shares with its other tries. Raises InputError if it has none."""
    cells = {
        "id": None if case.numbered else case.id,
        "prompt": case.conversation.turns and case.conversation.turns[0].user,
    }
    cells |= {column_key(name): cell for name, cell in case.columns.items()}
    if (cell := cells.get(column_key(column))) in (None, "", ()):
        hint = "" if column_key(column) in cells else did_you_mean(column, case.columns)
        raise InputError(f"{case.where}: the row has no {column!r} to cluster by.{hint}")
    return to_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
