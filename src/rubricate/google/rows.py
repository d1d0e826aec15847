"""A source's own rows, for the calls that hand them back."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.text import column_key
from rubricate.data.cases import ReadOptions
from rubricate.data.cases.records import dataset_records
from rubricate.data.tables import read_records
from rubricate.google.types import EvaluationDataset
from rubricate.storage.places import shards

_LONGEST_PATH = 4096


class SourceRow(NamedTuple):
    where: str  # the same as that of its case
    value: Any
    folder: Path | None  # of its file, if that is on this machine


def source_rows(source: Any, read: ReadOptions) -> Iterator[SourceRow]:
    """Copies of the rows, from anything that a run can read."""
    if not isinstance(source, str | os.PathLike):
        yield from (SourceRow(record.where, record.value, None) for record in read_records(source))
        return
    for shard in shards(source):
        with shard.local() as path:
            folder = None if shard.files else path.expanduser().parent
            for record in dataset_records(path, read):
                yield SourceRow(record.where.replace(str(path), shard.name), record.value, folder)


class Original(NamedTuple):
    """A dataset that a call adds a column to."""

    source: Any  # can be read again
    read: ReadOptions
    candidate_name: str | None
    rows: dict[str, SourceRow]  # by their `where`

    @property
    def media_folders(self) -> tuple[str, ...]:
        """The folders that its media may be read from."""
        folders = dict.fromkeys(row.folder for row in self.rows.values())
        return (*self.read.allow_media, *(str(folder.resolve()) for folder in folders if folder))

    def row_of(self, case: Case) -> Any:
        """None unless the case is one whole row."""
        row = self.rows.get(case.where)
        return row and _with_absolute_media(row, case)


def read_original(src: Any, read: ReadOptions) -> Original:
    dataset = EvaluationDataset.of(src)
    source = dataset.only_source()
    if isinstance(source, Iterator):
        source = list(source)
    read = replace(read, allow_media=(*read.allow_media, *dataset.allow_media))
    return Original(source, read, dataset.candidate_name, {row.where: row for row in source_rows(source, read)})


def without_columns(row: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: cell for name, cell in row.items() if column_key(name) not in names}


def _with_absolute_media(row: SourceRow, case: Case) -> Any:
    """The row's value. A path that was relative to the data file would mean another file once the row has left it."""
    turns = case.conversation.turns
    attached = [*(turn.media for turn in turns), *(step.media for turn in turns for step in turn.steps)]
    paths = {one.path for media in attached for one in media if one.path}
    if not paths or (folder := row.folder) is None:
        return row.value

    def absolute(line: str) -> str:
        path = os.path.realpath(folder / line.strip()) if "\0" not in line else ""
        return path if path in paths else line

    def visit(cell: Any) -> Any:
        if isinstance(cell, dict):
            return {name: visit(item) for name, item in cell.items()}
        if isinstance(cell, list):
            return [visit(item) for item in cell]
        if isinstance(cell, str) and len(cell) < _LONGEST_PATH:
            return "\n".join(map(absolute, cell.split("\n")))
        return cell

    return visit(row.value)
