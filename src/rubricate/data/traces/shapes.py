"""Checked access to JSON of unknown shape. A wrong shape is a ValueError that says what was expected."""

import reprlib
from functools import cache
from typing import Any

from rubricate.core.json import decode_cell, decode_structure

JsonObject = dict[str, Any]


@cache
def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


@cache
def _spellings(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(spelling for name in names for spelling in (name, camel(name))))


def get(record: JsonObject, *names: str) -> Any:
    """The first of these fields that is not null, in snake_case or camelCase."""
    for name in _spellings(names):
        if name in record and (value := record[name]) is not None:
            return value
    return None


def wrong(what: str, expected: str, value: Any) -> ValueError:
    return ValueError(f"{what} should be {expected}, not {reprlib.repr(value)}")


def as_record(value: Any, what: str) -> JsonObject:
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise wrong(what, "an object", value)


def as_list(value: Any, what: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, tuple):
        return list(value)
    if value is None:
        return []
    raise wrong(what, "a list", value)


def as_text(value: Any, what: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value)
    raise wrong(what, "text", value)


def record_at(record: JsonObject, *names: str) -> JsonObject:
    return as_record(get(record, *names), f"`{names[0]}`")


def records_at(record: JsonObject, *names: str) -> list[JsonObject]:
    what = f"`{names[0]}`"
    return [as_record(item, f"an item of {what}") for item in as_list(get(record, *names), what)]


def text_at(record: JsonObject, *names: str) -> str | None:
    value = get(record, *names)
    return value if value is None or isinstance(value, str) else as_text(value, f"`{names[0]}`")


def take(rest: JsonObject, *names: str) -> Any:
    """As `get`, and removes the field, so that what is left of a copy is what was not read."""
    for name in _spellings(names):
        if name in rest and (value := rest.pop(name)) is not None:
            return value
    return None


def take_text(rest: JsonObject, *names: str) -> str | None:
    value = take(rest, *names)
    return value if value is None or isinstance(value, str) else as_text(value, f"`{names[0]}`")


def take_record(rest: JsonObject, *names: str) -> JsonObject:
    """A copy, which can be taken from in turn."""
    value = take(rest, *names)
    return {} if value is None else dict(as_record(value, f"`{names[0]}`"))


def take_records(rest: JsonObject, *names: str) -> list[JsonObject]:
    value = take(rest, *names)
    return [] if value is None else [dict(record) for record in records_at({names[0]: value}, names[0])]


def without(record: JsonObject, *names: str) -> JsonObject:
    return {key: value for key, value in record.items() if key not in names and value is not None}


def cell(value: Any) -> Any:
    """The structure in a table's cell: JSON, JSON Lines, or the Python literal that pandas writes to CSV."""
    value = decode_structure(value)
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    lines = [decode_structure(line) for line in value.split("\n") if line.strip()]
    return decode_cell(value) if any(isinstance(line, str) for line in lines) else lines


def structure(value: Any, what: str) -> Any:
    """A cell that has to hold an object or a list. Blank is None."""
    value = cell(value)
    if not isinstance(value, str):
        return value
    if value.strip():
        raise ValueError(f"{what} is not valid JSON, or was cut short: {reprlib.repr(value)}")
    return None
