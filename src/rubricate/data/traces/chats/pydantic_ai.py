"""Pydantic AI's requests and responses, whose parts say who spoke."""

from typing import Any

from rubricate.core.json import decode_structure
from rubricate.core.value import to_text
from rubricate.data.traces.message import Message
from rubricate.data.traces.parts import add_call, add_media, add_parts, add_result
from rubricate.data.traces.shapes import JsonObject, take_records, take_text, text_at, without
from rubricate.data.traces.unread import account, shown, unknown

_FILES = ("image-url", "audio-url", "video-url", "document-url", "binary", "uploaded-file")
_RESULTS = ("tool-return", "builtin-tool-return", "retry-prompt", "retry-feedback")


def is_message(record: JsonObject) -> bool:
    return record.get("kind") in ("request", "response") and isinstance(record.get("parts"), list)


def read_message(record: JsonObject) -> list[Message]:
    rest = without(record, "workspace_ref")
    parts = take_records(rest, "parts")
    if record["kind"] == "response":
        messages = _read_response(parts)
    else:
        instructions = take_text(rest, "instructions")
        messages = [Message("system", [instructions] if instructions else []), *map(_read_request_part, parts)]
    if record.get("state") in ("incomplete", "interrupted"):
        messages[-1].error = f"the last {record['kind']} is marked {record['state']}"
    account(messages[-1], rest, "a message", empty=not parts)
    return messages


def _read_response(parts: list[JsonObject]) -> list[Message]:
    steps = [Message("assistant")]
    for part in parts:
        kind = take_text(part, "part_kind")
        is_output = kind == "tool-call" and _is_output_tool(part)
        if (steps[-1].results and kind not in _RESULTS) or (is_output and steps[-1].texts):
            steps.append(Message("assistant"))
        step = steps[-1]
        if is_output:
            step.texts.append(to_text(decode_structure(part.pop("args", None))))
            account(step, part, "a tool call")
        elif kind in ("text", "thinking"):
            add_parts(step, part | {"type": kind})
        elif kind in ("tool-call", "builtin-tool-call"):
            add_call(step, part, built_in=kind == "builtin-tool-call")
        elif kind in _RESULTS:
            _add_result(step, kind, part)
        elif kind == "file":
            _add_content(step, part.pop("content", None))
            account(step, part, "a part")
        else:
            unknown(step, f"a part of kind {kind!r}", without(part))
    return steps


def _read_request_part(part: JsonObject) -> Message:
    kind = take_text(part, "part_kind")
    if kind in ("user-prompt", "system-prompt", "instruction"):
        message = Message("user" if kind == "user-prompt" else "system")
        _add_content(message, part.pop("content", None))
        account(message, without(part, "scope", "dynamic_ref", "on_change"), "a part", empty=message.is_empty)
        return message
    message = Message("tool")
    if kind in _RESULTS:
        _add_result(message, kind, part)
    elif kind not in ("instruction-digest", "instruction-baseline"):  # these restate `instructions`
        unknown(message, f"a part of kind {kind!r}", without(part))
    return message


def _is_output_tool(part: JsonObject) -> bool:
    """A typed answer is given as a call to a tool that the framework adds."""
    name = text_at(part, "tool_name") or ""
    return part.get("tool_kind") == "output" or name == "final_result" or name.startswith("final_result_")


def _add_result(message: Message, kind: str, part: JsonObject) -> None:
    content, name, outcome = part.pop("content", None), text_at(part, "tool_name"), take_text(part, "outcome")
    failed = kind.startswith("retry") or outcome not in (None, "success")
    if name and not _is_output_tool(part):
        add_result(message, content, text_at(part, "tool_call_id"), name, failed)
    elif failed and outcome != "skipped":
        message.error = f"the framework refused the last answer: {to_text(content)}"
        message.notes.append("the framework refused an answer, and asked the model again")
    elif content != "Final result processed.":
        message.notes.append(f"the framework said of a typed answer: {shown(content)}")
    account(message, without(part, "retry", "answered_by"), "a tool result", empty=content is None)


def _add_content(message: Message, content: Any) -> None:
    for item in content if isinstance(content, list) else [content]:
        kind = item.get("kind") if isinstance(item, dict) else None
        if kind in _FILES:
            source = without(item, "identifier", "_identifier", "force_download")
            add_media(message, source, kind[:5] if kind.startswith(("image", "audio", "video")) else "file")
        elif kind in ("text-content", "structured-content"):
            add_parts(message, without(item, "value", "format") | {"type": "text"})
        elif kind != "cache-point":
            add_parts(message, item)
