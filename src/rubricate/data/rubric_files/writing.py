"""Writes rubric files. Each ends in a checksum of its other bytes, which tells it from one that was edited."""

import hashlib
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.core.rubric import Rubric
from rubricate.core.value import to_json, to_plain
from rubricate.data.rubric_files.columns import FIELD_NAMES
from rubricate.data.rubric_files.entry import KEY_PREFIX, RUBRICS_FORMAT, RubricEntry
from rubricate.data.tables.writing import table_writer
from rubricate.storage.drafts import replacing
from rubricate.storage.outputs import Output
from rubricate.storage.places import Place, is_stream

_SUFFIXES = (".jsonl", ".csv", ".xlsx")

_PROMPT_SHOWN = 1000
_RUBRIC_COLUMNS = ("id", "metric", "prompt", "description", *FIELD_NAMES, "prompt_key", "rubrics_format", "checksum")
_BLANK_CHECKSUM = "sum:" + "0" * 16
_CHECKSUM_AT_END = re.compile(rb'sum:([0-9a-f]{16})(?:"\r\n|"}\n)?\Z')  # CSV, JSON Lines, or a workbook's zip comment


def rubrics_output(path: Path) -> Output:
    """For `check_outputs`. Raises UsageError for a name of no known format."""
    _format_of(path)
    return Output(path, "an unedited rubric file", _is_unedited)


def write_rubrics(path: str | os.PathLike[str], entries: Iterable[RubricEntry]) -> None:
    """Write a .jsonl file with one entry a line, or a .csv or .xlsx file with one criterion a row."""
    path = Path(path)
    suffix = _format_of(path)
    with replacing(path) as draft:
        if suffix == ".jsonl":
            with draft.open("wb") as file:
                file.writelines(to_json(line) + b"\n" for line in _checksum_on_last(map(_line, entries)))
        else:
            rows = (row for entry in entries for row in _rubric_rows(entry))
            ended = _checksum_on_last(rows) if suffix == ".csv" else rows
            table_writer(path)(draft, _RUBRIC_COLUMNS, ([row.get(name) for name in _RUBRIC_COLUMNS] for row in ended))
        if is_stream(draft):
            return
        if suffix == ".xlsx":
            with zipfile.ZipFile(draft, "a") as workbook:
                workbook.comment = _BLANK_CHECKSUM.encode()
        with draft.open("r+b") as file:
            if found := _find_checksum(file):
                file.seek(found.offset)
                file.write(found.computed)


def _format_of(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{path}: rubrics are written as .jsonl, .csv or .xlsx.")
    return path.suffix.lower()


class _Checksum(NamedTuple):
    offset: int
    stated: bytes
    computed: bytes


def _find_checksum(file: BinaryIO) -> _Checksum | None:
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - 64))
    if not (match := _CHECKSUM_AT_END.search(file.read())):
        return None
    offset, hasher = start + match.start(1), hashlib.blake2b(digest_size=8)
    file.seek(0)
    while chunk := file.read(min(2**20, offset - file.tell())):
        hasher.update(chunk)
    return _Checksum(offset, match[1], hasher.hexdigest().encode())


def _is_unedited(place: Place) -> bool:
    with open(place, "rb") as file:
        found = _find_checksum(file)
    return found is not None and found.stated == found.computed


def _checksum_on_last(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for row, following in pairwise(chain(rows, [{}])):
        yield row if following else row | {"checksum": _BLANK_CHECKSUM}


def _line(entry: RubricEntry) -> dict[str, Any]:
    return {**_heading(entry), "rubrics": list(map(_flat, entry.rubrics)), "rubrics_format": RUBRICS_FORMAT}


def _heading(entry: RubricEntry) -> dict[str, str | None]:
    prompt = entry.prompt if entry.id or entry.prompt_key else None
    if prompt and len(prompt) > _PROMPT_SHOWN:
        prompt = f"{prompt[:_PROMPT_SHOWN]}… [{len(prompt) - _PROMPT_SHOWN:,} more characters]"
    return {"id": entry.id, "metric": entry.metric, "prompt": prompt, "prompt_key": entry.prompt_key}


def _flat(rubric: Rubric) -> dict[str, Any]:
    fields = to_plain(replace(rubric, quoted=None))  # in a file, a rubric is the user's
    del fields["content"]
    return {"description": rubric.description, **fields}


def _rubric_rows(entry: RubricEntry) -> Iterator[dict[str, Any]]:
    key = entry.prompt_key and KEY_PREFIX + entry.prompt_key
    shared = {**_heading(entry), "prompt_key": key, "rubrics_format": RUBRICS_FORMAT, "weight": 1}
    for rubric in entry.rubrics:
        yield {**shared, **_flat(rubric), "must_pass": "yes" if rubric.must_pass else "no"}
