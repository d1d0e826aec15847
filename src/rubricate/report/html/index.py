"""The numbers that the table filters and sorts by, for every row. It holds no text but the ids."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rubricate.analysis.causes import OTHER, Cause, failures
from rubricate.analysis.compare import Comparison
from rubricate.analysis.pairs import NO_VALUE, Row, Table, align
from rubricate.analysis.scales import ROUNDING
from rubricate.core.score import Scale, Score


def baseline_name(candidate: str) -> str:
    return f"{candidate} (baseline)".lstrip()  # the two runs often share a name


def as_baseline(score: Score) -> Score:
    return replace(score, candidate=baseline_name(score.candidate))


def rival(comparison: Comparison, has_baseline: bool) -> str:
    return baseline_name(comparison.baseline) if has_baseline else comparison.baseline


class Index:
    def __init__(self, comparisons: Sequence[Comparison], causes: Sequence[Cause], has_baseline: bool) -> None:
        self.rows = 0
        self.judges: dict[str, None] = {}
        self._rivals = {(one.metric, one.candidate): rival(one, has_baseline) for one in comparisons}
        self._causes: dict[tuple[str, str], list[int]] = {(cause.metric, cause.name): [] for cause in causes}
        self._slices = dict.fromkeys((one.column, one.value) for each in comparisons for one in each.slices)
        self._table = Table(slices=[column for column, _ in self._slices])
        self._lines: defaultdict[tuple[str, str], list[int]] = defaultdict(list)  # in the order of the table's rows
        self._abstained: set[int] = set()
        self._baselines: dict[str, None] = {}

    def add(self, score: Score, line: int, *, in_baseline: bool) -> None:
        if score.fingerprint and score.fingerprint.judge:
            self.judges[score.fingerprint.judge] = None
        if in_baseline:
            score = as_baseline(score)
            self._baselines[score.candidate] = None
        self._table.add(replace(score, fingerprint=None))
        self._lines[score.metric, score.candidate].append(line)
        if score.status == "abstained":
            self._abstained.add(line)
        if score.score is not None or score.no_response:
            for failure in failures(score):
                for name in (f"Not met: {failure.text}", failure.kind, OTHER):
                    if (lines := self._causes.get((score.metric, name))) is not None:
                        lines.append(line)
                        break

    def finish(self) -> dict[str, Any]:
        table = self._table
        candidates = list(dict.fromkeys([*self._baselines, *table.candidates]))
        columns = {
            (metric, name): rows[name] for metric, rows in table.rows.items() for name in candidates if name in rows
        }
        renamed = _align(columns, self._rivals) if self._baselines else {}
        ids = list(dict.fromkeys(row_id for rows in columns.values() for row_id in rows))
        self.rows = len(ids)
        series = []
        for (metric, name), rows in columns.items():
            scale, baseline = table.scales[metric], self._rivals.get((metric, name))
            before = None if baseline is None else columns.get((metric, baseline))
            cells = self._cells(ids, rows, self._lines[metric, name], scale)
            changes = _changes(ids, before, rows, scale) if before else None
            series.append({"metric": metric, "candidate": name, "changes": changes} | cells)
        slices: dict[tuple[str, str], list[int]] = {key: [] for key in self._slices}
        for column, values in table.slices.items():
            for number, row_id in enumerate(ids):
                slices.get((column, values.get(row_id, NO_VALUE)), []).append(number)
        return {
            "ids": ids,
            "candidates": candidates,
            "series": series,
            "renamed": [(name, list(changed.items())) for name, changed in renamed.items()],
            "causes": [{"metric": key[0], "name": key[1], "lines": lines} for key, lines in self._causes.items()],
            "slices": [{"column": key[0], "value": key[1], "rows": rows} for key, rows in slices.items()],
        }

    def _cells(self, ids: Sequence[str], rows: dict[str, Row], lines: Sequence[int], scale: Scale) -> dict[str, Any]:
        line_of = dict(zip(rows, lines, strict=True))
        values = [row.value if (row := rows.get(row_id)) else None for row_id in ids]
        return {
            "lines": [line_of.get(row_id) for row_id in ids],
            "values": values,
            "merits": [None if value is None else round(scale.merit(value), 9) for value in values],
            "states": "".join(self._state(rows.get(row_id), line_of.get(row_id), scale) for row_id in ids),
        }

    def _state(self, row: Row | None, line: int | None, scale: Scale) -> str:
        """One letter, which STATES in data.js spells out."""
        if row is None:
            return "m"
        if row.value is None:
            return "a" if line in self._abstained else "e"
        if not row.answered:
            return "n"
        merit = scale.merit(row.value)
        return "b" if merit > 1 - ROUNDING else "w" if merit < ROUNDING else "s"


def _changes(ids: Sequence[str], before: dict[str, Row], after: dict[str, Row], scale: Scale) -> list[float | None]:
    """Above 0 is better. As in the comparison, a row that the candidate lacks has the worst score."""

    def change(old: Row | None, new: Row) -> float | None:
        if old is None or old.value is None or new.value is None:
            return None
        return round(scale.merit(new.value) - scale.merit(old.value), 9)

    absent = Row(scale.worst)
    return [change(before.get(row_id), after.get(row_id, absent)) for row_id in ids]


def _align(
    columns: dict[tuple[str, str], dict[str, Row]], rivals: dict[tuple[str, str], str]
) -> dict[str, dict[str, str]]:
    """Puts rows that were merely numbered under the baseline's ids, as the comparison does. Returns the changed ids."""
    renamed = {}
    for (metric, name), baseline in rivals.items():
        if rows := columns.get((metric, name)):
            aligned = align(columns.get((metric, baseline), {}), rows)
            renamed[name] = {old: new for old, new in zip(rows, aligned, strict=True) if old != new}
    for (metric, name), rows in columns.items():
        if ids := renamed.get(name):
            columns[metric, name] = {ids.get(row_id, row_id): row for row_id, row in rows.items()}
    return renamed
