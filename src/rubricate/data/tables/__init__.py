"""Any table, as a stream of records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from rubricate.core.errors import InputError
from rubricate.core.installing import needs_package
from rubricate.core.json import to_jsonable
from rubricate.core.text import column_key
from rubricate.data.notes import OnNote, ignore
from rubricate.data.tables.delimited import read_delimited, unguard
from rubricate.data.tables.json_files import document_records, read_json
from rubricate.data.tables.records import Record, read_lines
from rubricate.data.traces.objects import open_results
from rubricate.storage.places import JSON_SUFFIXES, TABLE_SUFFIXES, WORKBOOK_SUFFIXES

# A row that holds these is the header, and whatever stands above it is a title.
_HEADER_NAMES = frozenset({"id", "prompt", "response", "context", "reference", "history", "messages", "label"})
_ESSENTIAL = {"prompt": "prompt", "response": "response"}


def read_records(
    source: Any,
    *,
    encoding: str | None = None,
    names: Iterable[str] = (),
    verbatim: bool = False,
    as_shown: bool = False,
    essential: Mapping[str, str] = _ESSENTIAL,
    name: str = "dataset",
    note: OnNote = ignore,
) -> Iterator[Record]:
    """The rows of a file, a DataFrame or an iterable of dicts. Raises InputError, which names the row and the cause.

    `names` are more column names to know the header by. Unless `verbatim`, a CSV cell loses the apostrophe that
    `write_table` puts before text that looks like a formula. `name` stands in messages for rows held in memory.
    With `as_shown`, a workbook's numbers and dates follow their formats. `essential` gives, for a column's key, the
    input that a short row must not lack. `note` is told of whatever is passed over.
    """
    if not isinstance(source, str | os.PathLike):
        yield from _read_memory(name, source, note)
        return
    if "://" in os.fspath(source):
        raise InputError(f"{source}: only local files are read. Download it first.")
    path, known = Path(source).expanduser(), _HEADER_NAMES | set(map(column_key, names))
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            from rubricate.data.tables.workbooks import read_workbook

            yield from read_workbook(path, known, note, as_shown)
        else:
            yield from _read_file(path, encoding, known, essential, verbatim, note)
    except OSError as error:
        raise InputError(f"{source}: it cannot be read: {error.strerror or error}") from None


def source_name(source: Any) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "dataset"


def _read_file(
    path: Path, encoding: str | None, known: frozenset[str], essential: Mapping[str, str], verbatim: bool, note: OnNote
) -> Iterator[Record]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _numbered(str(path), parquet_rows(path))
    if suffix == ".eval":
        raise InputError(f"{path}: convert this Inspect log first: inspect log convert --to json --output-dir . {path}")
    lines = read_lines(path, encoding)
    is_json = suffix in JSON_SUFFIXES
    if suffix not in TABLE_SUFFIXES:
        first = next(lines, "")
        is_json, lines = first.lstrip().startswith(("{", "[")), chain([first], lines)
    if is_json:
        return read_json(path, lines, note)
    records = read_delimited(str(path), lines, known, essential, note)
    if verbatim:
        return records
    return (Record(r.where, {unguard(name): unguard(cell) for name, cell in r.value.items()}) for r in records)


def parquet_rows(path: Path) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(needs_package(f"{path}: Parquet", "pyarrow")) from None
    try:
        with path.open("rb") as file:
            for batch in pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=256):
                yield from batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: it cannot be read as Parquet: {error}") from None


def _read_memory(name: str, source: Any, note: OnNote) -> Iterator[Record]:
    if isinstance(source, Mapping):
        (whole,) = _numbered(name, [source])
        return document_records(name, whole.value, whole.where, note)
    if hasattr(source, "iter_rows"):
        return _numbered(name, source.iter_rows(named=True))
    if hasattr(source, "itertuples"):
        return _numbered(name, _pandas_rows(source))
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"{name}: expected a path, a DataFrame or a list, not {type(source).__name__}.")
    return _numbered(name, source)


def _pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=False)  # set_index("id") must not hide the ids
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"dataset: two columns are named {twice!r}. Rename or remove one.")
    for values in frame.itertuples(index=False, name=None):
        yield dict(zip(names, values, strict=True))


def _numbered(name: str, rows: Iterable[Any]) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        try:
            value = to_jsonable(open_results(row))
        except ValueError as error:
            raise InputError(f"{name}, row {number}: {error}") from None
        yield Record(f"{name}, row {number}", value)
