"""A row's inputs from the columns that hold them under other tools' names."""

from typing import Any

from rubricate.core.json import decode_cell, json_or_text
from rubricate.core.text import column_key
from rubricate.core.value import to_text
from rubricate.data.cases.app_errors import APP_ERROR_COLUMN
from rubricate.data.cases.cells import is_content, is_dialogue, structured
from rubricate.data.cases.columns import FIELDS, Layout, column_option, describe_borrowed, describe_unclear
from rubricate.data.notes import OnNote
from rubricate.data.tables.records import is_blank
from rubricate.data.traces.chats.messages import is_reply

_ERROR_NAMES = ("error", "error_message", "exception")


def borrowed_fields(
    row: dict[str, Any], own: dict[str, Any], layout: Layout, note: OnNote, *, is_trace: bool
) -> dict[str, Any]:
    """A trace has its own prompt, response and tools."""
    wanted = ("context", "reference") if is_trace else FIELDS
    for field in filter(wanted.__contains__, layout.unclear):
        note(describe_unclear(field, layout.unclear[field]))
    taken = {field: names for field, names in layout.borrowed.items() if field in wanted}
    fields = {field: unquoted(row[names[0]]) for field, names in taken.items()}
    if len(halves := taken.get("prompt", ())) > 1:
        fields |= _alpaca(row[halves[0]], row[halves[1]], own.get("history"))
    if "context" in taken and "context" in own and is_blank(fields["context"]):
        del fields["context"], taken["context"]
    if "history" in taken and not is_dialogue(history := decode_cell(fields["history"])):
        if history and not is_blank(history):
            note(f"{taken['history'][0]!r} is not a list of messages, so it was not read as the history.")
        del fields["history"], taken["history"]
    if "response" in taken:
        fields["response"] = as_answer(fields["response"])
        if not _is_answer(fields["response"]):
            del fields["response"]
            (name,) = taken.pop("response")
            note(
                f"{name!r} holds an object that may only wrap the answer, so it was not read as the response. Name a "
                f"path into it, or grade it whole with {column_option('response', name)}."
            )
    if taken:
        note(describe_borrowed(taken))
    response = row[layout.borrowed["response"][0]] if "response" in layout.borrowed else own.get("response")
    if APP_ERROR_COLUMN not in own and is_blank(response) and not (is_trace and "response" not in layout.borrowed):
        fields[APP_ERROR_COLUMN] = next((row[name] for name in row if column_key(name) in _ERROR_NAMES), None)
    return fields


def unquoted(cell: Any) -> Any:
    """Messages that were encoded as JSON twice, encoded once. Any other cell is unchanged."""
    if isinstance(cell, str) and cell.startswith(('"[', '"{')):
        value = decode_cell(text := json_or_text(cell))
        if is_dialogue(value) or is_content(value) or is_reply(value):
            return text
    return cell


def as_answer(cell: Any) -> Any:
    """Logs keep the model's message as JSON text."""
    cell = unquoted(cell)
    value = decode_cell(cell) if isinstance(cell, str) and '"role"' in cell else cell
    messages = value if isinstance(value, list) else [value]
    return value if is_dialogue(messages) and messages[-1].get("role") in ("assistant", "model") else cell


def _is_answer(value: Any) -> bool:
    """Whether it is text or a message, and not some object that may hold the answer among other things."""
    if isinstance(value, dict):
        return is_content(value) or is_reply(value) or is_dialogue([value])
    return not isinstance(value, list) or is_content(value) or is_dialogue(value)


def _alpaca(instruction: Any, given: Any, history: Any) -> dict[str, Any]:
    if is_dialogue(structured(given)):
        return {"prompt": given, "system": instruction}
    fields: dict[str, Any] = {
        "prompt": "\n\n".join(to_text(half) for half in (instruction, given) if not is_blank(half))
    }
    pairs = decode_cell(history)
    is_paired = isinstance(pairs, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)
    if is_paired and not any(pair[0] in ("user", "human") for pair in pairs):  # else each is a role and its text
        fields["history"] = [message for asked, said in pairs for message in (["user", asked], ["assistant", said])]
    return fields
