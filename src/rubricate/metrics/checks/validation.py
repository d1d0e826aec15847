"""JSON Schema validation with a limit on its work. It never leaves the machine.

Patterns, $ref and the combinators can each take exponential time, and a schema comes with the data.
"""

import json
import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from rubricate.core.json import json_key
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import shorten
from rubricate.core.value import to_json

MAX_SECONDS = 2.0  # of CPU, for one WorkLimit
MAX_MATCH_SECONDS = 0.25
MAX_PATTERN_SIZE = 100_000  # with its counted repeats written out
_BASE_STEPS, _STEPS_PER_BYTE = 20_000, 40

_PATTERN_TOKEN = lazy_pattern(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(\d{1,12})(?:,\d*)?\}|.", re.DOTALL)
_LINEAR_PATTERN = lazy_pattern(r"\^[^(|*+?{]*+[*+?{]?[^(|*+?{]*+")  # anchored, with one repeat at most


class BadSchema(ValueError):
    """The schema is at fault, not the value."""


class OverLimit(Exception):
    """Validation was given up, so nothing is known about the value."""


class WorkLimit:
    """The work allowed for validating `size` bytes of values. Once it is overrun, it allows no more."""

    def __init__(self, size: int) -> None:
        self._steps = _BASE_STEPS + _STEPS_PER_BYTE * size
        self._deadline = time.thread_time() + MAX_SECONDS
        self.overrun: str | None = None

    def spend(self) -> None:
        self._steps -= 1
        if self._steps < 0 or time.thread_time() > self._deadline:
            self.overrun = self.overrun or "the schema takes too long to apply"
        if self.overrun:
            raise OverLimit(self.overrun)


_limit: ContextVar[WorkLimit] = ContextVar("limit")  # jsonschema hands nothing of ours down to a keyword


def check_schema(schema: dict[str, Any]) -> None:
    """Raises BadSchema or OverLimit."""
    _validator(schema)


def violations(schema: dict[str, Any], value: Any, limit: WorkLimit) -> list[Any]:
    """jsonschema's errors for a value. Raises BadSchema or OverLimit."""
    limit.spend()
    return _errors(_validator(schema), value, limit)


def explain(error: Any) -> str:
    place = error.json_path.removeprefix("$").removeprefix(".")
    message = error.message.replace(repr(error.instance), shorten(repr(error.instance)), 1)
    return shorten(f"{place}: {message}" if place else message, 300)


def keyword_values(node: Any, keyword: str) -> Iterator[Any]:
    """The value of each key of that name, at any depth."""
    if isinstance(node, dict) and keyword in node:
        yield node[keyword]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from keyword_values(child, keyword)


def _errors(validator: Any, value: Any, limit: WorkLimit) -> list[Any]:
    from referencing.exceptions import Unresolvable

    token = _limit.set(limit)
    try:
        return list(validator.iter_errors(value))
    except Unresolvable as error:
        raise BadSchema(f"the schema refers to {error.ref}, which is not in it") from None
    except RecursionError:
        raise OverLimit("the schema refers to itself without end, or it or the value is nested too deeply") from None
    except (AttributeError, TypeError) as error:  # a $ref may point at something that is no schema
        raise BadSchema(f"the schema cannot be applied: {error}") from None
    finally:
        _limit.reset(token)


def _validator(schema: dict[str, Any]) -> Any:
    compiled = _compile(to_json(schema))
    if isinstance(compiled, tuple):
        kind, message = compiled
        raise kind(message)
    return compiled


@lru_cache(maxsize=4096)
def _compile(encoded: bytes) -> Any:
    """A validator, or the type and text of the error, which is as worth remembering."""
    from jsonschema import Draft202012Validator, FormatChecker, validators
    from referencing import Registry

    schema = json.loads(encoded, object_hook=_allow_null)
    if not isinstance(schema.get("$schema", ""), str):
        return BadSchema, "the schema is not valid: $schema must be text"
    draft = _with_limit(validators.validator_for(schema, default=Draft202012Validator))
    formats = FormatChecker(())
    formats.checks("regex", BadSchema)(lambda text: not isinstance(text, str) or bool(_pattern(text)))
    try:
        errors = _errors(draft(draft.META_SCHEMA, format_checker=formats), schema, WorkLimit(len(encoded)))
    except (BadSchema, OverLimit) as error:
        return type(error), str(error)
    if errors:
        return BadSchema, f"the schema is not valid: {shorten(errors[0].message, 200)} at {errors[0].json_path}"
    # For this one pair of keywords, jsonschema runs the patterns itself, with no way to stop them.
    if list(keyword_values(schema, "unevaluatedProperties")):
        named = (one for one in keyword_values(schema, "patternProperties") if isinstance(one, dict))
        if not all(_LINEAR_PATTERN.fullmatch(text) for patterns in named for text in patterns):
            return OverLimit, "unevaluatedProperties is applied only beside simple patternProperties, such as ^x-"
    # Without a registry of its own, jsonschema downloads any $ref that it does not know.
    return draft(schema, registry=Registry())


def _allow_null(node: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI's `nullable`, which Gemini's declarations use, in JSON Schema's terms."""
    if node.get("nullable") is True:
        for keyword, null in (("type", "null"), ("enum", None), ("anyOf", {"type": "null"})):
            allowed = [node[keyword]] if isinstance(node.get(keyword), str) else node.get(keyword)
            if isinstance(allowed, list) and null not in allowed:
                node[keyword] = [*allowed, null]
    return node


@cache
def _with_limit(draft: Any) -> Any:
    """The draft's validator class, with a charge for each subschema, and our own code for the slow keywords."""
    import attrs
    from jsonschema import validators

    keywords = {
        "pattern": _check_pattern,
        "patternProperties": _check_pattern_properties,
        "additionalProperties": _check_additional_properties,
        "uniqueItems": _check_unique_items,
    }
    bounded: Any = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    plain_descend = bounded.descend

    def descend(self: Any, *args: Any, **kwargs: Any) -> Any:
        _limit.get().spend()
        return plain_descend(self, *args, **kwargs)

    def evolve(self: Any, **changes: Any) -> Any:
        _limit.get().spend()
        return attrs.evolve(self, **changes)  # jsonschema's own goes back to its class wherever it meets $schema

    bounded.descend, bounded.evolve = descend, evolve
    return bounded


def _violation(message: str) -> Any:
    from jsonschema import ValidationError

    return ValidationError(message)


def _check_pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Any]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield _violation(f"{value!r} does not match {pattern!r}")


def _check_pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Iterator[Any]:
    for name in value if isinstance(value, dict) else ():
        for pattern, subschema in patterns.items():
            if _matches(pattern, name):
                yield from validator.descend(value[name], subschema, path=name, schema_path=pattern)


def _check_additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Iterator[Any]:
    from jsonschema import Draft202012Validator

    if isinstance(value, dict):
        patterns = schema.get("patternProperties", ())
        others = {name: item for name, item in value.items() if not any(_matches(one, name) for one in patterns)}
        check = Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from check(validator, allowed, others, {"properties": schema.get("properties", {})})


def _check_unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Iterator[Any]:
    if unique and isinstance(value, list) and len(set(map(json_key, value))) < len(value):
        yield _violation(f"{value!r} has non-unique elements")


def _matches(pattern: str, text: str) -> bool:
    limit = _limit.get()
    limit.spend()
    try:
        return _pattern(pattern).search(text, timeout=MAX_MATCH_SECONDS) is not None
    except (TimeoutError, MemoryError):
        limit.overrun = f"the pattern {shorten(pattern)} takes too long to match"
        raise OverLimit(limit.overrun) from None


@lru_cache(maxsize=256)
def _pattern(source: str) -> Any:
    """Compiled by `regex`, which unlike `re` can stop a match."""
    import regex

    if len(source) > MAX_PATTERN_SIZE or _unrolled_size(source) > MAX_PATTERN_SIZE:
        raise OverLimit(f"the pattern {shorten(source)} is too large")
    try:
        return regex.compile(source, regex.V0, cache_pattern=False)
    except (regex.error, ValueError, KeyError) as error:
        raise BadSchema(f"the pattern {shorten(source)} is not valid: {error}") from None


def _unrolled_size(source: str) -> int:
    """The pattern's size once compiled: `regex` copies what is repeated, for each time that it must occur."""
    groups, last = [0], 0  # the size of each open group, and of the item that a repeat would apply to
    for token in _PATTERN_TOKEN.finditer(source):
        if token[0] == "(":
            groups.append(0)
            continue
        if token[1] or token[0] == "+":
            added = min(last * int(token[1] or 1), MAX_PATTERN_SIZE)
            last += added
        else:
            added = last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
        groups[-1] += added
    return sum(groups)
