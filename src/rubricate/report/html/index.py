"""The numbers that the table filters and sorts by, for every row. It holds no text but names."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec

from rubricate.analysis.causes import OTHER, failures
from rubricate.analysis.gates import MustPass
from rubricate.analysis.means import SliceKey
from rubricate.analysis.scales import ROUNDING, scale_of, value_of
from rubricate.analysis.sides import Sides
from rubricate.analysis.summary import RunSummary, case_of, slices_of
from rubricate.core.score import Score
from rubricate.report.html.slices import FoundSlices


class _Cell(msgspec.Struct, frozen=True):
    """One result in the table."""

    line: int | None  # where its details are
    value: float | None
    merit: float | None
    state: str  # one letter, which STATES in data.js spells out
    reason: str | None = None  # the kind of Problem, if it went unjudged
    fails_must_pass: bool = False


_ABSENT = _Cell(None, None, None, "m")
_MISSING = _Cell(None, None, None, "m", "missing")


class Index:
    def __init__(self, sides: Sides, slices: Sequence[str]) -> None:
        self.ids: list[str] = []
        self.cases: dict[int, str] = {}  # by row, where rows are tries
        self.found_slices = FoundSlices()
        self.judges: dict[str, None] = {}
        self._sides, self._columns = sides, slices
        self._cells: defaultdict[tuple[str, str], dict[int, _Cell]] = defaultdict(dict)  # by metric and side, then row
        self._slices: defaultdict[SliceKey, list[int]] = defaultdict(list)
        self._latency: defaultdict[str, dict[int, float]] = defaultdict(dict)  # by side, then row
        # Which criteria are causes of their own is known only at the end. Until then each is held as a hash.
        self._failures: list[tuple[int, str, int, str]] = []

    def add(self, row: Sequence[Score], lines: Sequence[int | None]) -> None:
        number, present = len(self.ids), []
        for score, line in zip(row, lines, strict=True):
            if line is None:
                continue
            present.append(score)
            if score.fingerprint and score.fingerprint.judge:
                self.judges[score.fingerprint.judge] = None
            if score.latency is not None:
                self._latency[score.candidate][number] = score.latency
            cell = self._cells[score.metric, score.candidate][number] = cell_of(score, line)
            if cell.value is not None:
                for failure in failures(score, row):
                    self._failures.append((line, score.metric, hash(failure.title), failure.kind))
        if not present:
            return
        for key in slices_of(row, self._columns):
            self._slices[key].append(number)
        if not self._columns:
            self.found_slices.add(number, present)
        if case := case_of(row):
            self.cases[number] = case
        self.ids.append(row[0].row_name)

    def slices(self) -> dict[SliceKey, list[int]]:
        """The rows of each slice that was asked for, or else of each that was found."""
        if self._columns:
            return dict(sorted(self._slices.items()))
        return self.found_slices.rows([self.cases.get(number, number) for number in range(len(self.ids))])

    def unjudged_rows(self) -> dict[str, set[int]]:
        """By the reason."""
        rows = defaultdict(set)
        for key in list(self._cells):
            for number, cell in enumerate(self._column(*key)):
                if cell.reason:
                    rows[cell.reason].add(number)
        return rows

    def finish(self, summary: RunSummary) -> dict[str, Any]:
        compared = {(one.metric, one.candidate) for one in summary.comparisons if one.scale.declared}
        metrics = dict.fromkeys(one.metric_name for one in summary.summary_metrics)
        keys = [(metric, side) for metric in metrics for side in self._sides.all if (metric, side) in self._cells]
        return {
            "ids": self.ids,
            "cases": self.cases,
            "candidates": self._sides.all,
            "latency": list(self._latency.items()),
            "series": [self._series(*key, compared=key in compared) for key in keys],
            "causes": self._causes(summary),
            "slices": [{"column": key[0], "value": key[1], "rows": rows} for key, rows in self.slices().items()],
        }

    def _column(self, metric: str, side: str) -> list[_Cell]:
        cells = self._cells.get((metric, side), {})
        baseline = None if self._sides.retires else self._sides.baselines.get(side)
        owed = {} if baseline is None else self._cells.get((metric, baseline), {})
        return [cells.get(number, _MISSING if number in owed else _ABSENT) for number in range(len(self.ids))]

    def _series(self, metric: str, side: str, *, compared: bool) -> dict[str, Any]:
        cells = self._column(metric, side)
        return {
            "metric": metric,
            "candidate": side,
            "changes": self._changes(self._column(metric, self._sides.baselines[side]), cells) if compared else None,
            "lines": [cell.line for cell in cells],
            "values": [cell.value for cell in cells],
            "merits": [cell.merit for cell in cells],
            "states": "".join(cell.state for cell in cells),
            "reasons": {number: cell.reason for number, cell in enumerate(cells) if cell.reason},
            "failsMustPass": {number: True for number, cell in enumerate(cells) if cell.fails_must_pass},
        }

    def _changes(self, before: list[_Cell], after: list[_Cell]) -> list[float | None]:
        """Tries pair up by chance, so each has the mean change of its case."""
        pairs = zip(before, after, strict=True)
        changes = [None if a.merit is None or b.merit is None else round(b.merit - a.merit, 9) for a, b in pairs]
        by_case = defaultdict(list)
        for number, case in self.cases.items():
            if (change := changes[number]) is not None:
                by_case[case].append(change)
        means = {case: round(fmean(own), 8) for case, own in by_case.items()}
        for number, case in self.cases.items():
            changes[number] = means.get(case)
        return changes

    def _causes(self, summary: RunSummary) -> list[dict[str, Any]]:
        causes = {(one.metric, hash(one.name)): one for one in summary.causes}
        lines: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for line, metric, criterion, kind in self._failures:
            keys = ((metric, name) for name in (criterion, hash(kind), hash(OTHER)))
            if key := next((key for key in keys if key in causes), None):
                lines[key].append(line)
        return [
            {"metric": one.metric, "name": one.name, "isStage": one.is_stage, "lines": lines[key]}
            for key, one in causes.items()
        ]


def cell_of(score: Score, line: int) -> _Cell:
    scale = scale_of(score)
    if (value := value_of(score, scale)) is None:
        if score.status == "not_applicable":
            return _Cell(line, None, None, "x")
        return _Cell(line, None, None, "a" if score.status == "abstained" else "e", score.error_kind or score.status)
    if not scale.declared:
        return _Cell(line, value, value, "v")
    merit = 1.0 if value == scale.best else round(scale.merit(value), 9)  # rounding is slow
    if merit > 1 - ROUNDING and not score.no_response:
        return _Cell(line, value, merit, "b")
    state = "n" if score.no_response else "w" if merit < ROUNDING else "s"
    required = MustPass()
    required.add(score)
    return _Cell(line, value, merit, state, fails_must_pass=required.failed > 0)
