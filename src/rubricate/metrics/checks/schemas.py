"""JSON Schema validation that never leaves the machine, and the check of a JSON response."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.value import to_json
from rubricate.metrics.checks.base import Check, CheckResult, brief
from rubricate.metrics.checks.text import pattern


class BadSchema(ValueError):
    """The fault is the schema's, not the value's."""


@lru_cache(maxsize=4096)
def _compile(encoded: bytes) -> Any:
    """A validator, or the text of what is wrong with the schema, which is as worth remembering."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    schema = json.loads(encoded, object_hook=_allow_null)
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema must be text"
    draft = validators.validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        return f"{brief(error.message)} at {error.json_path}"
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


def _validator(schema: dict[str, Any]) -> Any:
    compiled = _compile(to_json(schema))
    if isinstance(compiled, str):
        raise BadSchema(f"the schema is not valid: {compiled}")
    return compiled


def violations(schema: dict[str, Any], value: Any) -> list[Any]:
    """jsonschema's errors for a value. Raises BadSchema."""
    from referencing.exceptions import Unresolvable

    try:
        return list(_validator(schema).iter_errors(value))
    except Unresolvable as error:
        raise BadSchema(f"the schema refers to {error.ref}, which is not in it") from None
    except RecursionError:
        raise BadSchema("the schema refers to itself without end, or the value is nested too deeply") from None
    except (AttributeError, TypeError) as error:  # a $ref may point at something that is no schema
        raise BadSchema(f"the schema cannot be applied: {error}") from None


def explain(error: Any) -> str:
    place = error.json_path.removeprefix("$").removeprefix(".")
    message = error.message.replace(repr(error.instance), brief(repr(error.instance), 60), 1)
    return brief(f"{place}: {message}" if place else message, 300)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


class ValidJson(Check, frozen=True, tag="json"):
    schema: dict[str, Any] | None = None
    allow_fence: bool = False

    def __post_init__(self) -> None:
        if self.schema is not None:
            _validator(self.schema)
            for reference in _references(self.schema):
                if not reference.startswith("#"):
                    raise BadSchema(f'the schema refers to {reference}, which is never fetched; put it under "$defs"')

    def run(self, case: Case) -> CheckResult:
        text = case.response.strip()
        if fenced := pattern(r"(?si)```(?:json)?(.*)```").fullmatch(text):
            if not self.allow_fence:
                return CheckResult(False, "not JSON: it is inside a code fence")
            text = fenced[1]
        try:
            value = json.loads(text, parse_constant=_refuse_constant)
        except ValueError as error:
            return CheckResult(False, f"not JSON: {error}")
        except RecursionError:
            return CheckResult(False, "nested too deeply to read as JSON")
        if self.schema is None:
            return CheckResult(True, "valid JSON")
        try:
            errors = violations(self.schema, value)
        except BadSchema as error:
            raise JudgeError("check_error", str(error)) from None
        more = f"; and {len(errors) - 3} more" if len(errors) > 3 else ""
        return CheckResult(not errors, "; ".join(map(explain, errors[:3])) + more or "fits the schema")

    def describe(self) -> str:
        return "is valid JSON" if self.schema is None else "is JSON that fits the schema"
