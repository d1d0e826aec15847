"""Criteria that code decides (counts, wording, format and tool calls): from a rubric's `check` to its result."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from rubricate.core.case import Case
from rubricate.core.code_digest import code_digest
from rubricate.core.errors import JudgeError
from rubricate.core.functions import UserFunction, function_name
from rubricate.core.text import shorten
from rubricate.metrics.checks import counts, language, schemas, tools, wording
from rubricate.metrics.checks.base import Check, CheckResult

VERSION = 2  # raise with any change to how a check decides, so that saved scores are graded again

_CHECKS: tuple[type[Check], ...] = (
    counts.Words,
    counts.Characters,
    counts.Sentences,
    counts.Paragraphs,
    counts.Lines,
    counts.Bullets,
    counts.Sections,
    counts.Highlights,
    counts.Placeholders,
    counts.CapitalWords,
    counts.Occurrences,
    counts.Letter,
    wording.Contains,
    wording.ContainsAny,
    wording.Excludes,
    wording.StartsWith,
    wording.EndsWith,
    wording.Quoted,
    wording.Lowercase,
    wording.Uppercase,
    wording.NoPunctuation,
    wording.NoDigits,
    wording.NoAccents,
    language.Language,
    schemas.ValidJson,
    tools.ToolCalled,
    tools.ToolNotCalled,
    tools.ToolCalls,
    tools.ToolOrder,
    tools.CallsValid,
)
KINDS = {str(check.__struct_config__.tag): check for check in _CHECKS}


def _decode(check: Any) -> Check:
    if not isinstance(check, Mapping) or not isinstance(kind := check.get("kind"), str):
        example = '{"kind": "words", "max": 50}'
        raise ValueError(f"a check is a Python function or an object such as {example}, not {shorten(repr(check))}")
    if kind == "python":
        raise ValueError(
            f"the Python check {check.get('name', '')} cannot run: a saved file holds only its name. "
            "Pass the function itself as the rubric's check"
        )
    if kind not in KINDS:
        raise ValueError(f'unknown kind of check "{kind}". The kinds are: {", ".join(KINDS)}')
    try:
        return msgspec.convert(check, KINDS[kind])
    except msgspec.ValidationError as error:
        takes = ", ".join(KINDS[kind].__struct_fields__) or "no arguments"
        raise ValueError(f'bad "{kind}" check: {error} (it takes {takes})') from None


def validate_check(check: Any) -> None:
    """Raises ValueError, with the cause, for a check that could not run."""
    if not callable(check):
        _decode(check)
    elif _as_function(check).is_async:
        raise ValueError(f"the check {function_name(check)} is async; a check is a plain function")


def check_identity(check: Any) -> Any:
    """A JSON value that stands for a check in a fingerprint, and changes with its code."""
    if not callable(check):
        return check
    return {"kind": "python", "name": function_name(check), "code": code_digest(check)}


def describe_check(check: Any) -> str:
    if callable(check):
        return f"Python function {function_name(check)}"
    if isinstance(check, Mapping) and check.get("kind") == "python":
        return f"Python function {check.get('name', '')}".strip()
    return _decode(check).describe()


def run_check(check: Any, case: Case) -> CheckResult:
    """Raises JudgeError("check_error") when the check itself is at fault."""
    if callable(check):
        return _run_function(check, case)
    try:
        decoded = _decode(check)
    except ValueError as error:
        raise JudgeError("check_error", str(error)) from None
    return decoded.run(case)


def _as_function(check: Callable[..., Any]) -> UserFunction:
    return UserFunction(check, "check", first="response", extras=("case",), instead="case", second="case")


def _run_function(check: Callable[..., Any], case: Case) -> CheckResult:
    function = _as_function(check)
    match outcome := function.call_here(case.response, case=case):
        case bool():
            return CheckResult(outcome, f"returned {outcome}")
        case (bool() as passed, str() as measured):
            return CheckResult(passed, measured)
    raise function.bad_result(outcome, "a bool or (bool, str)")
