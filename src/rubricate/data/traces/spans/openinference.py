"""OpenInference spans."""

from typing import Any

from rubricate.core.json import decode_structure
from rubricate.core.value import to_text
from rubricate.data.traces.builder import REDACTED
from rubricate.data.traces.chats.messages import read_items
from rubricate.data.traces.message import DraftCall, Message
from rubricate.data.traces.shapes import JsonObject, text_at
from rubricate.data.traces.spans.activity import Activity, tool_run
from rubricate.data.traces.spans.records import Span, flattened, indexed
from rubricate.data.traces.tools import read_tools

_MARKS = ("openinference", "llm.input_messages", "llm.output_messages")


def is_openinference(span: Span) -> bool:
    return any(key.startswith(_MARKS) for key in span.attributes) or (
        isinstance(llm := span.attributes.get("llm"), dict) and "input_messages" in llm
    )


def read_span(span: Span) -> Activity:
    attributes = flattened(span.attributes)
    activity = Activity(span, conversation=text_at(attributes, "session.id"))
    inputs = indexed(attributes, "llm.input_messages")
    outputs = indexed(attributes, "llm.output_messages")
    # The kind is set early, so it is among the first attributes that a full span drops.
    kind = (text_at(attributes, "openinference.span.kind") or ("LLM" if inputs or outputs else "")).upper()
    given, returned = attributes.get("input.value"), attributes.get("output.value")
    if kind == "LLM":
        _read_model(activity, attributes, inputs, outputs)
    elif kind == "TOOL":
        name, id = text_at(attributes, "tool.name") or span.name, text_at(attributes, "tool.id", "tool_call.id")
        activity.kind = "tool"
        activity.call = tool_run(name, given, id, returned)
    elif kind == "RETRIEVER":
        documents = indexed(attributes, "retrieval.documents").values()
        activity.kind = "retriever"
        activity.passages = [to_text(text) for document in documents if (text := document.get("document.content"))]
        activity.call = DraftCall(span.name, {"query": given}, result=activity.passages, answered=True, built_in=True)
        if REDACTED in activity.passages:
            activity.gaps.append("some content was redacted")
    elif kind in ("AGENT", "CHAIN"):
        if kind == "AGENT":
            activity.kind, activity.agent = "agent", text_at(attributes, "agent.name") or span.name
        activity.inputs, activity.outputs = _plain(given, "user"), _plain(returned, "assistant")
    return activity


def _plain(value: Any, role: str) -> list[Message]:
    return read_items([{"role": role, "content": value}]) if isinstance(decode_structure(value), str) else []


def _read_model(
    activity: Activity, attributes: JsonObject, inputs: dict[int, JsonObject], outputs: dict[int, JsonObject]
) -> None:
    activity.kind = "model"
    whole = {index: fields for index, fields in inputs.items() if fields.get("message.role")}
    activity.lost_inputs = len(whole) < len(inputs) or any(index != place for place, index in enumerate(whole))
    activity.take_inputs(read_items([_message(fields) for fields in whole.values()]))
    activity.outputs = read_items([_message(fields) for fields in outputs.values()], "assistant")
    if not inputs and not outputs:
        activity.inputs = _plain(attributes.get("input.value"), "user")
        activity.outputs = _plain(attributes.get("output.value"), "assistant")
    tools = indexed(attributes, "llm.tools")
    schemas = [decode_structure(tool.get("tool.json_schema")) for tool in tools.values()]
    # Part of a tool list would make declared tools look unknown.
    if tools and max(tools) == len(tools) - 1 and all(isinstance(schema, dict) for schema in schemas):
        activity.tools = read_tools(schemas)


def _message(fields: JsonObject) -> JsonObject:
    parts = [_part(part) for part in indexed(fields, "message.contents").values()]
    content = fields.get("message.content")
    if parts and content and not any(part["type"] == "text" for part in parts):
        parts.append({"type": "text", "text": content})
    name, arguments = fields.get("message.function_call_name"), fields.get("message.function_call_arguments_json")
    return {
        "role": fields.get("message.role") or "assistant",
        "content": parts or content,
        "name": fields.get("message.name"),
        "tool_call_id": fields.get("message.tool_call_id"),
        "tool_calls": [_call(call) for call in indexed(fields, "message.tool_calls").values()],
        "function_call": {"name": name, "arguments": arguments} if name else None,
    } | ({"role": "tool"} if fields.get("message.tool_call_id") and fields.get("message.role") == "user" else {})


def _call(fields: JsonObject) -> JsonObject:
    return {
        "type": "tool_call",
        "id": fields.get("tool_call.id"),
        "name": fields.get("tool_call.function.name"),
        "arguments": fields.get("tool_call.function.arguments"),
    }


def _part(fields: JsonObject) -> JsonObject:
    fields = {key.removeprefix("message_content."): value for key, value in fields.items()}
    kind = fields.get("type") or "text"
    if kind == "tool_use":
        return _call(fields)
    if kind in ("image", "audio", "video"):
        source = {key.rpartition(".")[2]: value for key, value in fields.items()}
        return {"type": kind, "url": source.get("url"), "mime_type": source.get("mime_type")}
    return fields | {"type": kind}
