"""JSON values: made from Python objects, decoded from text, and compared."""

import dataclasses
import json
import math
import re
from collections.abc import Hashable, Mapping
from enum import Enum
from typing import Any

import msgspec

from rubricate.core.patterns import lazy_pattern

MAX_DEPTH = 100
TOO_DEEP = f"its values are nested more than {MAX_DEPTH} levels deep"

_decode = msgspec.json.Decoder().decode
_MAPPINGS = (dict, Mapping)  # the first is much quicker to test for
_CONTAINERS = frozenset((dict, list))
_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_NUMPY_TEXTS = lazy_pattern(rf"\[{_QUOTED}(?:\s++{_QUOTED})++\]")  # ['a' 'b'], as pandas writes an array
_STRUCTURE = lazy_pattern(r"\s*[\[{]")
_HALF_PAIR = lazy_pattern("[\ud800-\udfff]")


def to_jsonable(value: Any, depth: int = 0) -> Any:
    """A copy made of dicts, lists and scalars, with None for NaN and NA. Functions are kept, as they may be checks."""
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if type(value) is str:
        return value if value.isascii() else _copied(value)
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    depth += 1
    if isinstance(value, _MAPPINGS):
        return {to_jsonable(str(key)): to_jsonable(item, depth) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item, depth) for item in value]
    return value if callable(value) else to_jsonable(_opened(value), depth)


def _copied(text: str) -> str:
    """A copy, since Python would keep the UTF-8 of the user's own string for as long as that lives."""
    try:
        return text.encode().decode()
    except UnicodeEncodeError:  # text cut in the middle of an emoji has half a character, which cannot be stored
        return _HALF_PAIR.sub("\ufffd", text)


def _opened(value: Any) -> Any:
    """An object of another library, one step nearer to JSON. None of those libraries is imported."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes | bytearray | memoryview):
        return msgspec.to_builtins(value)  # base64, as in JSON
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, msgspec.Struct):
        return {name: item for name, item in msgspec.structs.asdict(value).items() if item is not None}
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("tolist", "to_list", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    return "".join(str(value))  # join gives a true str, even for a subclass


def decode_json(text: str) -> Any:
    """Raises json.JSONDecodeError, which has the line and column, or ValueError if it is nested too deep."""
    try:
        try:
            value = _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            # Python's own json.dumps writes NaN and half characters, which msgspec refuses.
            return to_jsonable(json.loads(text))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if len(text) > 2 * MAX_DEPTH:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    if type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values())):  # most rows are flat
        return
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            return
        level = [
            item
            for one in level
            for item in (one.values() if type(one) is dict else one)
            if type(item) is dict or type(item) is list
        ]
    if level:
        raise ValueError(TOO_DEEP)


def json_or_text(value: Any) -> Any:
    """The value that a text spells out as JSON. Any other text, and any other value, is unchanged."""
    try:
        return _decode(value) if isinstance(value, str) else value
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return value


def decode_structure(value: Any) -> Any:
    """The object or list that a text spells out as JSON. Anything else, "7" included, is unchanged."""
    return json_or_text(value) if isinstance(value, str) and _STRUCTURE.match(value) else value


def json_key(value: Any) -> Hashable:
    """A key that is equal for equal JSON: the order of an object's keys means nothing, 1 is 1.0, and true is not 1."""
    if isinstance(value, _MAPPINGS):
        return frozenset((name, json_key(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(json_key, value))
    return (bool, value) if isinstance(value, bool) else value


def json_equal(one: Any, other: Any) -> bool:
    return json_key(one) == json_key(other)


def decode_cell(value: Any) -> Any:
    """The list or dict that a cell spells out, as JSON or as pandas writes it to CSV. Other values are unchanged."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")):
        return value
    try:
        return decode_json(text)
    except json.JSONDecodeError:
        import ast
        import warnings

    # Python's parser takes far more memory than its input.
    if len(text) > 5_000_000 or "'" not in text or not text.endswith(("]", "}")):
        return value
    if _NUMPY_TEXTS.fullmatch(text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(text)
        # Only what Python itself would print: it reads {'k': ['a' 'b']} as one string.
        return to_jsonable(literal) if "".join(repr(literal).split()) == "".join(text.split()) else value
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return value
