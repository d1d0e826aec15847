"""A source's own rows, for the calls that hand them back with a column added."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rubricate.core.case import Case
from rubricate.core.text import column_key
from rubricate.data.cases import ReadOptions
from rubricate.data.cases.columns import HEADER_NAMES
from rubricate.data.tables import read_records
from rubricate.google.types import EvaluationDataset


def open_source(src: Any) -> Any:
    """Something that can be read twice."""
    source = EvaluationDataset.of(src).source()
    return list(source) if hasattr(source, "__next__") else source


def rows_by_place(source: Any, read: ReadOptions) -> dict[str, Any]:
    """Copies of the rows, each under the `where` that its case has."""
    names = [*HEADER_NAMES, *read.columns.values()]
    return {one.where: one.value for one in read_records(source, encoding=read.encoding, names=names, verbatim=True)}


def without(row: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: cell for name, cell in row.items() if column_key(name) not in names}


def media_folders(source: Any, read: ReadOptions) -> tuple[str, ...]:
    is_file = isinstance(source, str | os.PathLike)
    return (*read.allow_media, *([str(Path(source).expanduser().resolve().parent)] if is_file else []))


def with_absolute_media(row: Any, case: Case, source: Any) -> Any:
    """A path that was relative to the data file would mean another file once the row has left it."""
    holders = [one for turn in case.conversation.turns for one in (turn, *turn.steps)]
    paths = {media.path for one in holders for media in one.media if media.path}  # type: ignore[attr-defined]
    if not paths or not isinstance(source, str | os.PathLike):
        return row
    home = Path(source).expanduser().parent

    def absolute(line: str) -> str:
        path = os.path.realpath(home / line.strip()) if "\0" not in line else ""
        return path if path in paths else line

    def visit(cell: Any) -> Any:
        if isinstance(cell, dict):
            return {name: visit(item) for name, item in cell.items()}
        if isinstance(cell, list):
            return [visit(item) for item in cell]
        return "\n".join(map(absolute, cell.split("\n"))) if isinstance(cell, str) and len(cell) < 4096 else cell

    return visit(row)


def failure_notes(what: str, errors: Mapping[int, str], total: int) -> list[str]:
    if not errors:
        return []
    index, first = next(iter(errors.items()))
    return [f"{len(errors):,} of {total:,} rows got no {what}; `errors` says why. Row {index}: {first}"]
