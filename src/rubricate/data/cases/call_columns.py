"""The calls that a row lists in a column beside its answer, as DeepEval's and Azure's rows do."""

from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.json import decode_cell, decode_structure
from rubricate.data.cases.columns import column_option
from rubricate.data.notes import OnNote
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.message import Message
from rubricate.data.traces.parts import add_call
from rubricate.data.traces.shapes import get


def with_listed_calls(case: Case, column: str, cell: Any, note: OnNote) -> Case:
    """The case with those calls before its answer, unless it has calls of its own."""
    listed = decode_cell(cell)
    if not listed or not isinstance(listed, list) or case.awaits_response or not case.turn.steps:
        return case
    if any(step.calls for _, step in case.conversation.numbered_steps()):
        return case
    if '"name"' in case.response and decode_structure(case.response) is not case.response:
        return case  # the response is itself a call, so the column may hold the expected ones
    calls = [{"name": call} if isinstance(call, str) else call for call in listed]
    if not all(isinstance(call, dict) and get(call, "name", "tool_name", "function", "tool") for call in calls):
        note(f"{column!r} does not name a tool in each of its items, so it was not read as the answer's calls.")
        return case
    message, builder = Message("assistant"), Builder()
    for call in calls:
        add_call(message, dict(call))
    builder.add(message)
    note(f"read the answer's tool calls from {column!r}. If they are not, pass {column_option('NAME', column)}.")
    if message.gaps:
        note(f"the calls in {column!r} have keys that were not read, and that no judge is shown.")
    turns = list(case.conversation.turns)
    turns[case.answer_turn] = replace(case.turn, steps=builder.conversation().turns[0].steps + case.turn.steps)
    return replace(case, conversation=replace(case.conversation, turns=tuple(turns)))
