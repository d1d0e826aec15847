"""The small part of JSON Schema that questions use: check a value against it, or make one up."""

import math
from functools import lru_cache
from typing import Any

from rubricate.core.question import STRING, Json, slots
from rubricate.core.text import shorten
from rubricate.core.value import to_text

_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


class Mismatch(ValueError):
    """A value does not fit its schema."""


class Conflict:
    """Stands for a key that a reply gave twice, with different values. It fits no schema."""

    def __repr__(self) -> str:
        return "two conflicting values"


def spelled_out(schema: Json) -> str:
    """The ending of a prompt for a judge that gets the schema in no other way."""
    return f"\n\nReply with one JSON object that fits this JSON Schema:\n{to_text(schema)}"


def slot_count(schema: Json | None) -> int:
    return _slots_among(*schema.get("properties", ())) if schema else 0


@lru_cache(maxsize=256)
def _slots_among(*names: str) -> int:
    return len(slots(dict.fromkeys(names, STRING)))


def conform(value: Any, schema: Json, *, can_abstain: bool = False) -> Json:
    """The value in the schema's own spelling, without extra keys. Raises Mismatch. Nothing is clamped or guessed."""
    data: Json = _conform(value, schema, schema, can_abstain)
    if len(value) > len(data):
        for key in value:
            if key not in data and key[:1] == "c" and key[1:].isdigit():
                raise Mismatch(f"{key} was not asked about")
    return data


def _resolve(schema: Json, root: Json) -> Json:
    target: Json = root["$defs"][schema["$ref"].rpartition("/")[2]]
    return target


def _conform(value: Any, schema: Json, root: Json, can_abstain: bool) -> Any:
    if "$ref" in schema:
        schema = _resolve(schema, root)
    if type(value) is dict and "properties" in schema:
        return _record(value, schema, root, can_abstain)
    if "anyOf" in schema:
        kind = "object" if type(value) is dict else "array" if type(value) is list else None
        shape = next((shape for shape in schema["anyOf"] if shape["type"] == kind), schema["anyOf"][0])
        return _conform(value, shape, root, can_abstain)
    if "enum" in schema:
        return value if type(value) is str and value in schema["enum"] else _choice(value, schema["enum"])
    kind = schema.get("type")
    if kind == "string" and type(value) is str:
        # JSON can spell half of a surrogate pair, which no file could then hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if kind == "array" and type(value) is list:
        if not schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", math.inf):
            raise Mismatch(f"{len(value)} is the wrong number of items")
        return [_conform(item, schema["items"], root, can_abstain) for item in value]
    if kind in ("integer", "number") and (number := _number(value, schema)) is not None:
        return number
    if kind == "boolean" and (truth := _TRUTH.get(str(value).strip().lower())) is not None:
        return truth
    raise Mismatch(f"expected {kind}, got {shorten(repr(value))}")


def _record(value: Json, schema: Json, root: Json, can_abstain: bool) -> Json:
    data: Json = {}
    for name, field in schema["properties"].items():
        item = value.get(name)
        if type(item) is str and (item in field["enum"] if "enum" in field else field == STRING and item.isascii()):
            data[name] = item  # as most of a reply is
        elif name not in value:
            if name in schema.get("required", ()):
                raise Mismatch(f"{name} is missing")
        elif can_abstain and name in ("verdict", "grade") and item is None:
            data[name] = None
        else:
            try:
                data[name] = _conform(item, field, root, can_abstain)
            except Mismatch as error:
                raise Mismatch(f"{name}: {error}") from None
    return data


def _spelling(value: Any) -> str:
    if type(value) is float and value.is_integer():
        value = int(value)
    word = str(value).strip().lower().replace(" ", "_").replace("-", "_")
    return {"true": "yes", "false": "no"}.get(word, word)


def _choice(value: Any, options: list[Any]) -> Any:
    if isinstance(value, str | int | float):
        word = _spelling(value)
        for option in options:
            if _spelling(option) == word:
                return option
    raise Mismatch(f"expected one of {', '.join(map(str, options))}, got {shorten(repr(value))}")


def _number(value: Any, schema: Json) -> float | None:
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not (math.isfinite(number) and schema.get("minimum", -math.inf) <= number <= schema.get("maximum", math.inf)):
        raise Mismatch(f"{shorten(repr(value))} is out of range")
    if schema["type"] == "integer":
        return int(number) if number.is_integer() else None
    return number


def placeholder(schema: Json) -> Json:
    """An instance of about a real reply's size, so that a dry run can go on to the questions that follow it."""
    data: Json = _placeholder(schema, schema, 1)
    return data


def _placeholder(schema: Json, root: Json, position: int) -> Any:
    if "$ref" in schema:
        schema = _resolve(schema, root)
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type"):
        case "object":
            return {name: _placeholder(field, root, position) for name, field in schema["properties"].items()}
        case "array":
            length = min(max(5, schema.get("minItems", 0)), schema.get("maxItems", 1000))
            return [_placeholder(schema["items"], root, number) for number in range(1, length + 1)]
        case "integer" | "number":
            return min(max(position, schema.get("minimum", position)), schema.get("maximum", math.inf))
        case "boolean":
            return True
    return f"Placeholder {position} stands for a sentence that the judge would write here."
