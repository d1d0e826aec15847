"""OpenInference spans."""

from rubricate.core.json import decode_structure
from rubricate.core.value import to_text
from rubricate.data.traces.builder import REDACTED
from rubricate.data.traces.chats.messages import is_message, read_items
from rubricate.data.traces.chats.smolagents import FINAL_ANSWER
from rubricate.data.traces.message import DraftCall
from rubricate.data.traces.shapes import JsonObject, text_at
from rubricate.data.traces.spans import payloads, smolagents
from rubricate.data.traces.spans.activity import Activity, tool_run
from rubricate.data.traces.spans.span import Span, flattened, indexed
from rubricate.data.traces.tools import read_tools

_MARKS = ("openinference", "llm.input_messages", "llm.output_messages")
_NOT_CONVERSATION = ("EMBEDDING", "PROMPT", "EVALUATOR")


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
        _read_tool(activity, attributes)
    elif kind == "RETRIEVER":
        documents = indexed(attributes, "retrieval.documents").values()
        activity.kind = "retriever"
        activity.passages = [to_text(text) for document in documents if (text := document.get("document.content"))]
        activity.passages = activity.passages or payloads.read_passages(returned)
        activity.call = DraftCall(span.name, {"query": given}, result=activity.passages, answered=True, built_in=True)
        if REDACTED in activity.passages:
            activity.gaps.append("some content was redacted")
    elif kind in ("AGENT", "CHAIN"):
        if kind == "AGENT":
            activity.kind, activity.agent = "agent", text_at(attributes, "agent.name") or span.name
        payloads.read_run(activity, given, returned)
    elif kind not in _NOT_CONVERSATION and (given or returned or kind == "RERANKER"):
        activity.unread = f"its kind is {kind or 'not given'}"
    return activity


def _read_tool(activity: Activity, attributes: JsonObject) -> None:
    span, name = activity.span, text_at(attributes, "tool.name")
    given, returned = attributes.get("input.value"), attributes.get("output.value")
    if not name and span.name.startswith("handoff"):  # openai-agents; the model's own call is the transfer
        return
    if name == FINAL_ANSWER and "sanitize_inputs_outputs" in to_text(given):
        return
    message = payloads.read_tool_message(returned)
    id = text_at(attributes, "tool.id", "tool_call.id") or text_at(message, "tool_call_id")
    arguments = payloads.read_arguments(given, attributes.get("tool.parameters"))
    activity.kind = "tool"
    activity.call = tool_run(name or span.name, arguments, id, message["content"] if message else returned)
    activity.call.is_error = message.get("status") == "error"


def _read_model(
    activity: Activity, attributes: JsonObject, inputs: dict[int, JsonObject], outputs: dict[int, JsonObject]
) -> None:
    activity.kind = "model"
    whole = {index: fields for index, fields in inputs.items() if fields.get("message.role")}
    activity.lost_inputs = len(whole) < len(inputs) or any(index != place for place, index in enumerate(whole))
    given, returned = attributes.get("input.value"), attributes.get("output.value")
    records = [_message(fields) for fields in whole.values()]
    activity.rewritten = smolagents.is_smolagents(records, given)
    activity.take_inputs(smolagents.read_history(records) if activity.rewritten else read_items(records))
    activity.outputs = read_items([_message(fields) for fields in outputs.values()], "assistant")
    if not inputs and not activity.span.dropped:
        payloads.read_request(activity, given)
    # The messages of smolagents leave out a call's arguments.
    if not outputs or (activity.rewritten and is_message(decode_structure(returned))):
        payloads.read_response(activity, returned)
    tools = indexed(attributes, "llm.tools")
    if activity.rewritten:
        activity.outputs = [smolagents.read_step(message, writes_code=not tools) for message in activity.outputs]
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
