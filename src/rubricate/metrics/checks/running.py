"""From a rubric's `check` to its result."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from rubricate.core.case import Case
from rubricate.core.errors import JudgeError
from rubricate.metrics.checks import counts, language, schemas, tools, wording
from rubricate.metrics.checks.base import Check, CheckResult, brief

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
        raise ValueError(f"a check is a Python function or an object such as {example}, not {brief(repr(check))}")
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
    elif inspect.iscoroutinefunction(check):
        raise ValueError(f"the check {_name(check)} is async; a check is a plain function")


def describe_check(check: Any) -> str:
    if callable(check):
        return f"Python function {_name(check)}"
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


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


def _call(function: Callable[..., Any], case: Case) -> Any:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        parameters = []
    named = next((one for one in parameters if one.name == "case" and one.kind != one.POSITIONAL_ONLY), None)
    if named:
        return function(case=case) if named is parameters[0] else function(case.response, case=case)
    # A second parameter with a default, as in `lambda text, limit=50`, is the function's own business.
    required = [one for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD and one.default is one.empty]
    return function(case.response, case) if len(required) > 1 else function(case.response)


def _run_function(function: Callable[..., Any], case: Case) -> CheckResult:
    try:
        outcome = _call(function, case)
    except Exception as error:
        raise JudgeError("check_error", f"the check {_name(function)} raised {brief(repr(error), 500)}") from error
    match outcome:
        case bool():
            return CheckResult(outcome, f"returned {outcome}")
        case (bool() as passed, str() as measured):
            return CheckResult(passed, measured)
    raise JudgeError(
        "check_error", f"the check {_name(function)} returned {brief(repr(outcome))}, not a bool or (bool, str)"
    )
