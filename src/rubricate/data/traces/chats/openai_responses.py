"""OpenAI Responses: a flat list of items, of which several make one step."""

from rubricate.core.json import decode_cell, decode_structure
from rubricate.data.traces.media import read_media
from rubricate.data.traces.message import Message
from rubricate.data.traces.parts import add_call, add_parts, add_result
from rubricate.data.traces.shapes import JsonObject, get, text_at, without
from rubricate.data.traces.unread import account, unknown

HELD_ELSEWHERE = "part of the history is held by the provider, and is not in the trace ({})"

_OUTPUTS = ("results", "outputs", "output", "result", "tools")
_TOOL_SETUP = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "additional_tools")
_TOOL_RAISED = "An error occurred while running the tool"  # all that openai-agents shows of an exception


def is_item(record: JsonObject) -> bool:
    # A plain row can have a `type` of "reasoning" or "phone_call" too.
    kind = record.get("type")
    if kind == "reasoning":
        return isinstance(record.get("summary"), list)
    if isinstance(kind, str) and kind.endswith(("_call", "_call_output")):
        return "call_id" in record or "arguments" in record or record.keys() >= {"id", "status"}
    return kind in ("item_reference", "compaction")


def read_item(item: JsonObject) -> Message:
    """Any item but a message."""
    kind = text_at(item, "type") or ""
    message = Message("assistant", fragment=True)
    call_id = text_at(item, "call_id")
    body = without(item, "type", "id", "call_id", "status", "encrypted_content")
    if kind == "reasoning":
        add_parts(message, item)
    elif kind in ("function_call", "custom_tool_call"):
        name = ".".join(filter(None, (text_at(item, "namespace"), text_at(item, "name"))))
        add_call(message, without(item, "namespace", "id") | {"name": name})
    elif kind in ("item_reference", "compaction"):
        return Message("tool", gaps=[HELD_ELSEWHERE.format(kind)])
    elif kind.endswith("_output"):
        message = Message("tool")
        output = decode_cell(item.get("output", body))  # openai-agents writes a dict as Python prints it
        failed = item.get("status") == "failed" or (isinstance(output, str) and output.startswith(_TOOL_RAISED))
        add_result(message, output, call_id, text_at(item, "name"), failed)
        if "output" in item:
            account(message, without(body, "output", "namespace"), "a tool result")
    elif kind == "image_generation_call" and (image := read_media({"data": item.get("result")}, "image")):
        message.media.append(image)
    elif call_id and kind.endswith("_call"):
        message.call(kind.removesuffix("_call"), body, call_id, built_in=True)
    elif kind.endswith("_call"):
        _add_provider_call(message, item, body)
    elif kind in _TOOL_SETUP:
        message.evidence(kind, body, id=text_at(item, "id"))
    else:
        message = Message("tool")
        unknown(message, f"an item of type {kind!r}", without(item, "type"))
    return message


def _add_provider_call(message: Message, item: JsonObject, body: JsonObject) -> None:
    result = {"error": item["error"]} if item.get("error") else decode_structure(get(item, *_OUTPUTS))
    arguments = decode_structure(item.get("arguments")) or without(body, "name", "error", *_OUTPUTS)
    action = item.get("action")
    if result is None and isinstance(action, dict):
        result, arguments = action.get("sources"), without(action, "sources")
    name = text_at(item, "name") or item["type"].removesuffix("_call")
    call = message.evidence(name, result, arguments, text_at(item, "id"))
    call.is_error = item.get("status") == "failed"
    if result is None and not call.is_error:
        call.answered = False
        message.notes.append(f"the provider did not record what {name} returned")


def history_gaps(body: JsonObject) -> list[str]:
    conversation = body.get("conversation")
    held = {
        "previous_response_id": body.get("previous_response_id"),
        "conversation": "input" in body and isinstance(conversation, str | dict) and conversation,
    }
    return [HELD_ELSEWHERE.format(name) for name, value in held.items() if value]
