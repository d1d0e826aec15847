"""Checks of the tool calls in the whole conversation."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from rubricate.core.case import Case
from rubricate.core.conversation import ToolCall
from rubricate.core.json import json_equal
from rubricate.core.text import shorten
from rubricate.core.value import Value, to_text
from rubricate.metrics.checks.base import Check, CheckResult, Count, CountRange, Text
from rubricate.metrics.checks.declarations import check_calls


class Expected(Value, frozen=True, forbid_unknown_fields=True):
    name: Text | None  # None: any tool
    arguments: dict[str, Any] = msgspec.field(default_factory=dict)  # the call may have others too

    def matches(self, call: ToolCall) -> bool:
        given = call.arguments if isinstance(call.arguments, dict) else {}
        return self.name in (None, call.name) and all(
            name in given and json_equal(value, given[name]) for name, value in self.arguments.items()
        )

    def found_in(self, case: Case) -> list[tuple[int, ToolCall]]:
        return [(step, call) for step, call in _calls(case) if self.matches(call)]

    def __str__(self) -> str:
        return (self.name or "any tool") + (f" with {to_text(self.arguments)}" if self.arguments else "")


def _calls(case: Case) -> list[tuple[int, ToolCall]]:
    return [(number, call) for number, step in case.conversation.numbered_steps() for call in step.calls]


def _steps(numbers: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(numbers)))


class ToolCalled(Count, frozen=True, kw_only=True, tag="tool_called"):
    """Calls of the tool that have at least these arguments. By default one is needed."""

    name: Text | None = None
    arguments: dict[str, Any] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.min is None and self.max != 0:
            msgspec.structs.force_setattr(self, "min", 1)
        super().__post_init__()

    def unit(self) -> str:
        return f"calls to {Expected(self.name, self.arguments)}"

    def count(self, case: Case) -> CountRange:
        return CountRange.exactly(len(Expected(self.name, self.arguments).found_in(case)))

    def run(self, case: Case) -> CheckResult:
        found = Expected(self.name, self.arguments).found_in(case)
        return msgspec.structs.replace(super().run(case), steps=_steps(step for step, _ in found))


class ToolNotCalled(Check, frozen=True, tag="tool_not_called"):
    """No call has this name and these arguments."""

    name: Text | None = None
    arguments: dict[str, Any] = msgspec.field(default_factory=dict)

    def run(self, case: Case) -> CheckResult:
        found = Expected(self.name, self.arguments).found_in(case)
        called = ", ".join(f"{call.name} in step {step}" for step, call in found)
        measured = shorten(f"called {called}", 200) if found else "not called"
        return CheckResult(not found, measured, _steps(step for step, _ in found))

    def describe(self) -> str:
        return f"does not call {Expected(self.name, self.arguments)}"


class _Several(Check, frozen=True):
    calls: Annotated[tuple[Text | Expected, ...], msgspec.Meta(min_length=1, max_length=200)]

    def expected(self) -> list[Expected]:
        return [Expected(call) if isinstance(call, str) else call for call in self.calls]


class ToolCalls(_Several, frozen=True, tag="tool_calls"):
    """Each of `calls`, a name or `{name, arguments}`, was made, in any order."""

    def run(self, case: Case) -> CheckResult:
        expected, calls = self.expected(), _calls(case)
        fitting = [[index for index, (_, call) in enumerate(calls) if one.matches(call)] for one in expected]
        holder: dict[int, int] = {}

        def place(wanted: int, tried: set[int]) -> bool:
            # A loose expectation gives up its call to a stricter one, if it can find another.
            for index in fitting[wanted]:
                if index not in tried:
                    tried.add(index)
                    if index not in holder or place(holder[index], tried):
                        holder[index] = wanted
                        return True
            return False

        missing = [str(one) for wanted, one in enumerate(expected) if not place(wanted, set())]
        measured = f"missing: {', '.join(missing)}" if missing else "every call was made"
        return CheckResult(not missing, measured, _steps(calls[index][0] for index in holder))

    def describe(self) -> str:
        return f"calls {' and '.join(map(str, self.expected()))}"


class ToolOrder(_Several, frozen=True, tag="tool_order"):
    """Each of `calls` was made in a later step than the one before."""

    def run(self, case: Case) -> CheckResult:
        expected, calls = self.expected(), _calls(case)
        seen: list[str] = []
        used: list[int] = []
        for position, one in enumerate(expected):
            last = used[-1] if used else 0
            # A call made too early breaks the order, unless it was also due at an earlier place in it.
            steps = (
                step
                for step, call in calls
                if one.matches(call) and (step > last or not any(due.matches(call) for due in expected[:position]))
            )
            step = next(steps, None)
            if step is None:
                return CheckResult(False, ", then ".join([*seen, f"no call to {one}"]), _steps(used))
            seen.append(f"{one.name or 'a call'} in step {step}")
            used.append(step)
            if step <= last:
                return CheckResult(False, ", but ".join(seen[-2:]), _steps(used[-2:]))
        return CheckResult(True, ", then ".join(seen), _steps(used))

    def describe(self) -> str:
        return f"calls {', then '.join(map(str, self.expected()))}"


class CallsValid(Check, frozen=True, tag="calls_valid"):
    """Every call fits its tool's declaration."""

    def run(self, case: Case) -> CheckResult:
        findings = check_calls(case.conversation)
        if faults := findings.faults or tuple(filter(None, [findings.unchecked])):
            measured = "; ".join(f"step {fault.step}, {fault.tool}: {fault.problem}" for fault in faults)
            return CheckResult(False if findings.faults else None, measured, _steps(fault.step for fault in faults))
        count = sum(not call.built_in for _, call in _calls(case))
        if count and case.conversation.tools is None:
            return CheckResult(
                True, f"calls: {count}, all valid JSON; the trace has no tool list to check more against"
            )
        return CheckResult(True, f"calls: {count}, faults: 0")

    def describe(self) -> str:
        return "every tool call fits its declaration"
