"""A row that holds a whole trace: what the trace readers get of it, and what is left as columns."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.json import decode_cell
from rubricate.data.cases.borrowing import as_answer, unquoted
from rubricate.data.cases.cells import is_dialogue, structured
from rubricate.data.cases.columns import describe_borrowed, trace_name
from rubricate.data.notes import OnNote
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.chats.messages import is_reply


def trace_cases(
    fields: dict[str, Any],
    columns: dict[str, Any],
    output: str | None,
    read: Callable[[Any], list[Case] | None],
    note: OnNote,
) -> list[Case] | None:
    """None if the row is no trace. `output` is the column that holds the response under another tool's name, if any."""
    row = _as_trace(fields, columns)
    if output:
        row["output"] = as_answer(columns[output])
    cases = read(row)
    if not cases or len(cases) > 1:
        return cases
    (case,) = cases
    if output and "output" not in case.columns and not is_reply(row) and not case.conversation.gaps:
        note(describe_borrowed({"response": (output,)}))
    if _is_unanswered_request(row, case):
        return [replace(case, awaits_response=True, app_error=None)]
    return cases


def _is_unanswered_request(row: dict[str, Any], case: Case) -> bool:
    """An `input` alone is a question yet to be asked, whose earlier answers are examples. It is no crashed run."""
    if not is_dialogue(row.get("input")) or not row.keys().isdisjoint(("messages", "response", "output", "error")):
        return False
    return bool(case.conversation.turns) and not case.conversation.turns[-1].steps


def kept_columns(fields: dict[str, Any], columns: dict[str, Any], cases: list[Case], note: OnNote) -> dict[str, Any]:
    """The row's other columns, and a prompt or history that its transcript leaves unused."""
    kept = {name: cell for name, cell in columns.items() if not trace_name(name)}
    if any(trace_name(name) == "messages" and not is_blank(cell) for name, cell in columns.items()):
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
