"""A row that holds a whole trace: what the trace readers get of it, and what is left as columns."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.json import decode_cell
from rubricate.data.cases.borrowing import as_answer, is_answer, unquoted
from rubricate.data.cases.cells import is_dialogue, structured
from rubricate.data.cases.columns import describe_borrowed, describe_wrapper, trace_name
from rubricate.data.notes import OnNote
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.chats.messages import is_message, is_reply

_REQUEST_KEYS = ("messages", "contents", "input", "body")


def trace_cases(
    fields: dict[str, Any],
    columns: dict[str, Any],
    output: str | None,
    read: Callable[[Any], list[Case] | None],
    note: OnNote,
) -> list[Case] | None:
    """None if the row is no trace. `output` is the column that holds the response under another tool's name, if any."""
    row = _as_trace(fields, columns)
    cases = read(row)
    if not cases or len(cases) > 1 or is_reply(row):
        return cases
    turns = cases[0].conversation.turns
    last_step = turns[-1].steps[-1] if turns and turns[-1].steps else None
    is_request = is_dialogue(row.get("input")) and "messages" not in row
    if output and (is_request or last_step is None or last_step.text is None):
        if is_answer(response := as_answer(columns[output])):
            note(describe_borrowed({"response": (output,)}))
            return read(row | {"response": "" if response is None else response})
        note(describe_wrapper(output))
        return [replace(cases[0], awaits_response=True)]
    if is_request and last_step is None and "response" not in row:  # its earlier answers are examples
        return [replace(cases[0], awaits_response=True)]
    return cases


def kept_columns(fields: dict[str, Any], columns: dict[str, Any], cases: list[Case], note: OnNote) -> dict[str, Any]:
    """The row's other columns, and a prompt or history that its transcript leaves unused."""
    has_messages = any(trace_name(name) == "messages" and not is_blank(cell) for name, cell in columns.items())
    kept = {name: cell for name, cell in columns.items() if not _is_read_as_trace(name, cell, has_messages)}
    if has_messages:
        asked = {(turn.user or "").strip() for case in cases for turn in case.conversation.turns}
        prompt, history = fields.get("prompt"), decode_cell(fields.get("history"))
        if isinstance(prompt, str) and prompt.strip() not in {"", *asked}:
            kept["original_prompt"] = prompt
        if history and not is_blank(history):
            kept["original_history"] = history
            note("its messages are the whole conversation, so the history beside them is only kept as a column.")
    return kept


def _as_trace(fields: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
    """The row under the names that the trace readers know, with JSON in its cells decoded."""
    row = {name: fields[name] for name in ("id", "prompt", "system") if not is_blank(fields.get(name))}
    row |= {name: decode_cell(fields[name]) for name in ("history", "tools") if not is_blank(fields.get(name))}
    for name, cell in columns.items():
        if not is_blank(cell):
            known = trace_name(name)
            row[known or name] = decode_cell(unquoted(cell)) if known else cell
    if "messages" in row and row.get("system") is row.get("instruction"):
        row.pop("system", None)  # beside a transcript, "instruction" describes the task and was not sent
    if "prompt" in row:
        row["prompt"] = structured(row["prompt"])
    if "response" in fields:
        row["response"] = "" if fields["response"] is None and not row.get("error") else fields["response"]
    return row


def _is_read_as_trace(name: str, cell: Any, has_messages: bool) -> bool:
    """Some of the names that traces use also hold a user's own data, which is then kept as a column."""
    known = trace_name(name)
    if known == "output":
        return is_reply({known: cell})
    if known not in ("input", "request", "body", "params", "contents", "events") or is_blank(cell):
        return known is not None
    value = decode_cell(unquoted(cell))
    if isinstance(value, dict) and known != "input" and not value.keys().isdisjoint(_REQUEST_KEYS):
        return True
    holds_messages = any(map(is_message, value if isinstance(value, list) else [value]))
    return holds_messages and not (known == "input" and has_messages)
