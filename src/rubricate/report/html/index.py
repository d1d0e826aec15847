"""The numbers that the table filters and sorts by, for every row. It holds no text but the ids."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from rubricate.analysis.causes import OTHER, failures
from rubricate.analysis.means import SliceKey
from rubricate.analysis.scales import ROUNDING, scale_of, value_of
from rubricate.analysis.sides import Sides
from rubricate.analysis.summary import RunSummary, slices_of
from rubricate.core.score import Score


class _Cell(NamedTuple):
    """One result in the table."""

    line: int | None  # where its details are
    value: float | None
    merit: float | None
    state: str  # one letter, which STATES in data.js spells out


_ABSENT = _Cell(None, None, None, "m")


class Index:
    def __init__(self, sides: Sides, slices: Sequence[str]) -> None:
        self.ids: list[str] = []
        self.judges: dict[str, None] = {}
        self._sides, self._columns = sides, slices
        self._cells: defaultdict[tuple[str, str], dict[int, _Cell]] = defaultdict(dict)  # by metric and side, then row
        self._slices: defaultdict[SliceKey, list[int]] = defaultdict(list)
        # Which criteria are causes of their own is known only at the end. Until then each is held as a hash.
        self._failures: list[tuple[int, str, int, str]] = []

    def add(self, row: Sequence[Score], lines: Sequence[int | None]) -> None:
        for score, line in zip(row, lines, strict=True):
            if line is None:
                continue
            if score.fingerprint and score.fingerprint.judge:
                self.judges[score.fingerprint.judge] = None
            cell = self._cells[score.metric, score.candidate][len(self.ids)] = _cell(score, line)
            if cell.value is not None:
                self._failures += ((line, score.metric, hash(f.title), f.kind) for f in failures(score, row))
        if any(line is not None for line in lines):
            for key in slices_of(row, self._columns):
                self._slices[key].append(len(self.ids))
            self.ids.append(row[0].row_name)

    def finish(self, summary: RunSummary) -> dict[str, Any]:
        compared = {(one.metric, one.candidate) for one in summary.comparisons if one.scale.declared}
        metrics = dict.fromkeys(one.metric_name for one in summary.summary_metrics)
        keys = [(metric, side) for metric in metrics for side in self._sides.all if (metric, side) in self._cells]
        return {
            "ids": self.ids,
            "candidates": self._sides.all,
            "series": [self._series(*key, compared=key in compared) for key in keys],
            "causes": self._causes(summary),
            "slices": [{"column": key[0], "value": key[1], "rows": rows} for key, rows in sorted(self._slices.items())],
        }

    def _column(self, metric: str, side: str) -> list[_Cell]:
        cells = self._cells[metric, side]
        return [cells.get(number, _ABSENT) for number in range(len(self.ids))]

    def _series(self, metric: str, side: str, *, compared: bool) -> dict[str, Any]:
        cells, changes = self._column(metric, side), None
        if compared:
            pairs = zip(self._column(metric, self._sides.baselines[side]), cells, strict=True)
            changes = [None if a.merit is None or b.merit is None else round(b.merit - a.merit, 9) for a, b in pairs]
        return {
            "metric": metric,
            "candidate": side,
            "changes": changes,
            "lines": [cell.line for cell in cells],
            "values": [cell.value for cell in cells],
            "merits": [cell.merit for cell in cells],
            "states": "".join(cell.state for cell in cells),
        }

    def _causes(self, summary: RunSummary) -> list[dict[str, Any]]:
        causes = {(one.metric, hash(one.name)): one for one in summary.causes}
        lines: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for line, metric, criterion, kind in self._failures:
            keys = ((metric, name) for name in (criterion, hash(kind), hash(OTHER)))
            if key := next((key for key in keys if key in causes), None):
                lines[key].append(line)
        return [{"metric": one.metric, "name": one.name, "lines": lines[key]} for key, one in causes.items()]


def _cell(score: Score, line: int) -> _Cell:
    scale = scale_of(score)
    if (value := value_of(score, scale)) is None:
        return _Cell(line, None, None, {"abstained": "a", "not_applicable": "x"}.get(score.status, "e"))
    if not scale.declared:
        return _Cell(line, value, value, "v")
    merit = round(scale.merit(value), 9)
    state = "n" if score.no_response else "b" if merit > 1 - ROUNDING else "w" if merit < ROUNDING else "s"
    return _Cell(line, value, merit, state)
