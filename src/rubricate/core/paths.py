"""Paths into nested data, such as `output.choices[0].text` or `documents[*].text`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from rubricate.core.json import decode_cell
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import column_key

_PATH = lazy_pattern(r"[^.\[\]]+(?:\.[^.\[\]]+|\[(?:-?[0-9]{1,9}|\*)\])+")
_STEP = lazy_pattern(r"\[(-?[0-9]+|\*)\]|([^.\[\]]+)")
_PLAIN_KEY = lazy_pattern(r"[\w-]{1,40}")
_INDEX = lazy_pattern(r"-?[0-9]{1,9}")  # also written as a key: choices.0.text
_EVERY = slice(None)

Step = str | int | slice


def parse_path(text: str) -> tuple[Step, ...] | None:
    """None if it is just a name."""
    return path_steps(text) if _PATH.fullmatch(text) else None


def path_steps(text: str) -> tuple[Step, ...]:
    return tuple(key or (_EVERY if index == "*" else int(index)) for index, key in _STEP.findall(text))


def follow(value: Any, path: Sequence[Step]) -> Any:
    """Raises LookupError if nothing is there. JSON in a cell's text is looked into."""
    for depth, step in enumerate(path, 1):
        value = decode_cell(value)
        if isinstance(step, str) and isinstance(value, dict):
            value = value[step if step in value else _spelling(step, value)]
        elif isinstance(step, slice) and isinstance(value, list):
            return [follow(item, path[depth:]) for item in value]
        elif not isinstance(step, slice) and isinstance(value, list) and _INDEX.fullmatch(str(step)):
            value = value[int(step)]
        else:
            raise LookupError(step)
    return value


def _spelling(name: str, keys: Iterable[str]) -> str:
    return next((key for key in keys if column_key(key) == column_key(name)), name)


def nested_paths(row: dict[str, Any]) -> list[str]:
    """Paths to the first few texts inside a row's cells, to suggest to the user."""
    cells = ((name, decode_cell(cell)) for name, cell in row.items())
    nested = [(name, cell) for name, cell in cells if isinstance(cell, dict | list)]
    return [path for name, cell in nested for path in islice(_text_paths(name, cell), 4)][:16]


def _text_paths(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield path
    elif isinstance(value, list) and value:
        yield from _text_paths(f"{path}[0]", value[0])
    elif isinstance(value, dict):
        for key in filter(_PLAIN_KEY.fullmatch, value):
            yield from _text_paths(f"{path}.{key}", value[key])
