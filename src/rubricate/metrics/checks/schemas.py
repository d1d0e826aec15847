"""The check of a JSON response."""

import json
from functools import lru_cache
from typing import Any

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.core.text import list_first
from rubricate.core.value import to_json
from rubricate.metrics.checks.base import Check, CheckResult
from rubricate.metrics.checks.text import pattern
from rubricate.metrics.checks.validation import (
    BadSchema,
    OverLimit,
    WorkLimit,
    check_schema,
    explain,
    keyword_values,
    violations,
)


class ValidJson(Check, frozen=True, tag="json"):
    """Is JSON alone, and fits `schema`. Its `format` is not enforced, and no `$ref` is fetched."""

    schema: dict[str, Any] | None = None
    allow_fence: bool = False

    def __post_init__(self) -> None:
        if self.schema is None:
            return
        try:
            check_schema(self.schema)
        except OverLimit as error:
            raise BadSchema(str(error)) from None
        for reference in keyword_values(self.schema, "$ref"):
            if isinstance(reference, str) and not reference.startswith("#"):
                raise BadSchema(f'the schema refers to {reference}, which is never fetched; put it under "$defs"')

    def run(self, case: Case) -> CheckResult:
        text = case.response.strip()
        if fenced := pattern(r"(?si)```(?:json)?(.*)```").fullmatch(text):
            if not self.allow_fence:
                return CheckResult(False, "not JSON: it is inside a code fence")
            text = fenced[1]
        return _check_text(text, None if self.schema is None else to_json(self.schema))

    def describe(self) -> str:
        return "is valid JSON" if self.schema is None else "is JSON that fits the schema"


@lru_cache(maxsize=64)  # each metric of a row may have the same check
def _check_text(text: str, schema: bytes | None) -> CheckResult:
    try:
        value = json.loads(text, parse_constant=_refuse_constant)
    except ValueError as error:
        return CheckResult(False, f"not JSON: {error}")
    except RecursionError:
        return CheckResult(False, "nested too deeply to read as JSON")
    if schema is None:
        return CheckResult(True, "valid JSON")
    try:
        errors = violations(json.loads(schema), value, WorkLimit(len(text)))
    except BadSchema as error:
        raise JudgeError("check_error", str(error)) from None
    except OverLimit as error:
        return CheckResult(None, f"not checked: {error}")
    shown = list(map(explain, errors[:3]))
    return CheckResult(not errors, list_first(shown, len(errors), "; ") or "fits the schema")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
