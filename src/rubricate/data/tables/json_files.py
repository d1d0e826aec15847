"""JSON Lines, which is streamed, and JSON documents, which are read whole."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from rubricate.core.errors import InputError
from rubricate.core.json import decode_json
from rubricate.core.text import column_key, shorten
from rubricate.data.notes import OnNote
from rubricate.data.tables.records import MAX_DOCUMENT, MAX_ROW, Record

_WRAPPERS = (
    *("data", "rows", "records", "items", "examples", "cases", "results"),
    *("samples", "test_cases", "testCases", "goldens", "instances"),
)
_UNFINISHED = ("started", "cancelled", "error")
_ROW_KEYS = {"prompt", "response", "messages", "contents", "request", "input", "question", "query", "user_input"}


def read_json(path: Path, lines: Iterator[str], note: OnNote) -> Iterator[Record]:
    """The content decides, since people save either form under either extension."""
    name = str(path)
    numbered = enumerate(lines, 1)
    filled = ((number, line) for number, line in numbered if not line.isspace())
    start, first = next(filled, (0, ""))
    if not first:
        return
    try:
        value = decode_json(first)
    except ValueError:
        yield from _read_indented(path, chain([(start, first)], numbered), note)
        return
    second = next(filled, None)
    if second is None:
        yield from document_records(name, value, f"{name}, line {start}", note)
        return
    yield Record(f"{name}, line {start}", value)
    for number, line in chain([second], filled):
        # Files joined with cat keep their byte-order marks.
        yield Record(f"{name}, line {number}", _decode(line.removeprefix("\ufeff").rstrip(), name, number))


def _read_indented(path: Path, numbered: Iterator[tuple[int, str]], note: OnNote) -> Iterator[Record]:
    """One document over many lines, or several in a row as jq prints them."""
    name, start, size, several = str(path), 0, 0, False
    pending: list[str] = []
    last = ","
    for number, line in numbered:
        # Unindented JSON can open an object at the margin too, but only after a comma, colon or bracket.
        if line.startswith("{") and last not in ",:[":
            yield Record(f"{name}, line {start}", _decode("".join(pending), name, start))
            pending, size, several = [], 0, True
        if not pending:
            start = number
        pending.append(line)
        last = line.rstrip()[-1:] or last
        if (size := size + len(line)) > (MAX_ROW if several else MAX_DOCUMENT):
            raise InputError(f"{name}, line {start}: this JSON value is too large to read whole. Use JSON Lines.")
    value = _decode("".join(pending), name, start)
    if several:
        yield Record(f"{name}, line {start}", value)
    else:
        yield from document_records(name, value, name, note)


def _decode(text: str, name: str, first_line: int) -> Any:
    try:
        return decode_json(text)
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 20) : error.pos + 20]
        raise InputError(
            f"{name}, line {first_line + error.lineno - 1}: it is not valid JSON: "
            f"{error.msg.removesuffix(' at')} at column {error.colno}, near {near!r}"
        ) from None
    except ValueError as error:
        raise InputError(f"{name}, line {first_line}: {error}") from None


def document_records(name: str, document: Any, where: str, note: OnNote) -> Iterator[Record]:
    """The rows of a document that holds a table, else the document as one record."""
    rows = _rows_of(document, note) if isinstance(document, dict) else document
    if isinstance(rows, list):
        for number, row in enumerate(rows, 1):
            yield Record(f"{name}, row {number}", row)
    else:
        yield Record(where, document)


def _rows_of(document: dict[str, Any], note: OnNote) -> list[Any] | None:
    """Rows from {"data": [...]}, and from the layouts of DataFrame.to_json and to_dict."""
    values = list(document.values())
    if values and all(isinstance(v, dict) and v and all(key.isdigit() for key in v) for v in values):
        indexes = dict.fromkeys(index for column in values for index in column)
        return [{name: column.get(index) for name, column in document.items()} for index in indexes]
    if values and all(key.isdigit() and isinstance(row, dict) for key, row in document.items()):
        return values
    own = [value for key, value in document.items() if column_key(key) in _ROW_KEYS]
    if own:
        by_column = all(isinstance(v, list) and len(v) == len(values[0]) for v in values)
        if by_column and any(isinstance(cell, str) for cell in own[0]):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return None
    return _wrapped_rows(document, note)


def _wrapped_rows(document: dict[str, Any], note: OnNote) -> list[Any] | None:
    if isinstance(inner := document.get("results"), dict) and isinstance(inner.get("results"), list):  # promptfoo's
        document = {key: value for key, value in document.items() if key != "results"} | inner
    keys = [key for key in _WRAPPERS if isinstance(document.get(key), list)]
    if len(keys) != 1:
        return None
    rows: list[Any] = document[keys[0]]
    names, read = document.get("columns"), keys
    if isinstance(names, list) and all(isinstance(row, list) and len(row) == len(names) for row in rows):
        rows, read = [dict(zip(map(str, names), row, strict=True)) for row in rows], [*keys, "columns"]
    if not all(isinstance(row, dict) for row in rows):
        return None
    if unread := [key for key, value in document.items() if key not in read and value not in (None, "", [], {})]:
        note(f"its rows are under {keys[0]!r}. Not read: {shorten(', '.join(unread), 300)}.")
    if (status := document.get("status")) in _UNFINISHED:
        note(f"its status is {status!r}, so it may lack some rows.")
    return rows
