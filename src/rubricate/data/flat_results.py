"""Scores as flat rows that carry the user's own columns, and line up with the user's own table."""

import os
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from rubricate.core.case import Case
from rubricate.core.patterns import lazy_pattern
from rubricate.core.score import Score
from rubricate.core.text import column_key

_PLAIN_INTEGER = lazy_pattern(r"-?(0|[1-9]\d{0,17})")
_POSITION = lazy_pattern(r"dataset, row (\d+)")


class FlatResults:
    """Making one notes each candidate's table as it is now, since its owner may go on to change it."""

    COLUMNS = ("id", "candidate", "metric", "score", "status", "error", "grade", "explanation")

    def __init__(self, sources: Mapping[str, Any]) -> None:
        self._tables = {name: copy(source) for name, source in sources.items() if _is_table(source)}
        self._files = {name for name, source in sources.items() if isinstance(source, str | os.PathLike)}

    def rows(self, scores: Iterable[Score]) -> tuple[list[dict[str, Any]], list[Any] | None]:
        """The rows, and the label that each has in the index of its DataFrame, if all come from one."""
        originals = {name: _original_rows(table) for name, table in self._tables.items()}
        rows, labels = [], []
        first: tuple[str, Any, Any] = ("", None, None)  # the row's id, and that id and its label as the user has them
        for score in scores:
            label, own = _own_row(score.case, originals.get(score.candidate))
            own_id = next((cell for name, cell in own.items() if column_key(str(name)) == "id"), None)
            if score.case or first[0] != score.id:
                first = (score.id, own_id if _is_same_id(own_id, score.id) else score.id, label)
            row = {name: getattr(score, name) for name in self.COLUMNS} | {"id": first[1]}
            row |= {
                name: cell for name, cell in (("try", score.attempt), ("latency", score.latency)) if cell is not None
            }
            rows.append(row | {f"data_{k}" if k in row else k: cell for k, cell in own.items() if k != "id"})
            labels.append(first[2])
        if self._files and all(_PLAIN_INTEGER.fullmatch(str(row["id"])) for row in rows):
            rows = [row | {"id": int(row["id"])} for row in rows]  # as pandas and polars read them from the file
        names = dict.fromkeys(name for row in rows for name in row)
        return [names | row for row in rows], None if not labels or None in labels else labels


def _is_table(source: Any) -> bool:
    return isinstance(source, list | tuple) or hasattr(source, "itertuples") or hasattr(source, "to_dicts")


def _original_rows(table: Any) -> list[tuple[Any, Any]]:
    """Each row with its label."""
    if hasattr(table, "itertuples"):
        return list(zip(table.index, table.to_dict("records"), strict=True))
    return list(enumerate(table.to_dicts() if hasattr(table, "to_dicts") else table))


def _own_row(case: Case | None, originals: list[tuple[Any, Any]] | None) -> tuple[Any, Mapping[Any, Any]]:
    """A row from memory as it was given. One from a file as it was read."""
    if case is None:
        return None, {}
    if originals and (position := _POSITION.match(case.where)):
        label, row = originals[int(position[1]) - 1]
        if isinstance(row, Mapping):
            return label, {**row, "response": case.response} if case.question_key else row
    read = {"prompt": case.prompt, "response": case.response, "reference": case.reference}
    return None, {name: cell for name, cell in read.items() if cell is not None} | case.columns


def _is_same_id(given: Any, row_id: str) -> bool:
    return given is not None and str(given).strip() in (row_id, f"{row_id}.0")
