"""OpenTelemetry's GenAI conventions: the current attributes, the older events and flat attributes.

ADK, pydantic-ai and Strands each keep some content in places of their own.
"""

import re
from typing import Any

from rubricate.core.json import decode_structure
from rubricate.core.patterns import lazy_pattern
from rubricate.core.value import to_text
from rubricate.data.traces.chats.messages import read_content, read_items, read_reply
from rubricate.data.traces.message import DraftCall, Message
from rubricate.data.traces.shapes import JsonObject, as_record, get, record_at, text_at
from rubricate.data.traces.spans.activity import NOT_RECORDED, Activity, tool_run
from rubricate.data.traces.spans.payloads import read_passages
from rubricate.data.traces.spans.span import Event, Span, indexed
from rubricate.data.traces.tools import read_tools

_ADK = "gcp.vertex.agent."
_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow", "invoke_graph", "invoke_swarm")
_NOT_CONVERSATION = ("embeddings", "create_agent", "execute_event_loop_cycle")
_INFRASTRUCTURE = ("http.", "url.", "db.", "rpc.", "messaging.", "code.", "process.", "exception.")
_CONTENT = lazy_pattern(
    r"(?:^|[._])(?:inputs?|outputs?|prompts?|completions?|messages|response|result|arguments)(?:\.value)?$"
)
_TOOL_NAME = lazy_pattern(r"tool[._]?(?:call[._]?)?name$", re.IGNORECASE)
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def read_span(span: Span) -> Activity:
    attributes = span.attributes
    for event in span.events:
        if event.name == "gen_ai.client.inference.operation.details":
            attributes = event.fields | attributes
    conversation = text_at(attributes, "gen_ai.conversation.id", _ADK + "session_id", "session.id")
    activity = Activity(span, conversation=conversation, agent=text_at(attributes, "gen_ai.agent.name"))
    operation = attributes.get("gen_ai.operation.name")
    if operation is None and "gen_ai.tool.name" in attributes:
        operation = "execute_tool"
    elif operation is None and "agent_name" in attributes and "model_name" in attributes:  # older pydantic-ai
        operation = "invoke_agent"
    if operation == "execute_tool":
        _read_tool(activity, attributes)
    elif operation == "retrieval":
        documents = decode_structure(attributes.get("gen_ai.retrieval.documents"))
        query = {"query": attributes.get("gen_ai.retrieval.query.text")}
        activity.kind = "retriever"
        activity.call = DraftCall("retrieval", query, None, documents, answered=documents is not None, built_in=True)
        activity.passages = read_passages(documents)
    elif operation not in _NOT_CONVERSATION:
        _read_content(activity, attributes)
        if operation in _AGENT_OPERATIONS:
            activity.kind = "agent"
            _read_result(activity, attributes)
        elif operation not in (None, *_MODEL_OPERATIONS):
            activity.inputs, activity.outputs = [], []
            _mark_unread(activity, attributes, f"its operation is {operation!r}")
        elif operation or activity.inputs or activity.outputs or activity.gaps or _names_model(attributes):
            activity.kind = "model"
        else:
            _mark_unread(activity, attributes, None)
    return activity


def _mark_unread(activity: Activity, attributes: JsonObject, reason: str | None) -> None:
    """A span of no known convention is infrastructure, unless its attributes are named like content."""
    names = [key for key, value in attributes.items() if value and not key.startswith(_INFRASTRUCTURE)]
    if tool := next(filter(_TOOL_NAME.search, names), None):
        activity.gaps.append(
            f"the span {activity.span.name!r} names a tool in `{tool}`, in a form that is not known; "
            "record it as a GenAI `execute_tool` span or an OpenInference TOOL span"
        )
    content = ", ".join(f"`{name}`" for name in names if _CONTENT.search(name))
    activity.unread = reason or (f"it has {content}" if content else None)


def _read_result(activity: Activity, attributes: JsonObject) -> None:
    """What pydantic-ai records of a whole run. A structured answer is found only here."""
    if isinstance(transcript := decode_structure(attributes.get("pydantic_ai.all_messages")), list):
        activity.take_result(read_items(transcript))
    if (result := attributes.get("final_result")) is not None:
        activity.outputs = [Message("assistant", [to_text(result)])]


def _names_model(attributes: JsonObject) -> bool:
    return "gen_ai.request.model" in attributes and attributes.get("llm.request.type") in (None, "chat", "completion")


def _adk(attributes: JsonObject, name: str) -> Any:
    """ADK writes `{}` where it has nothing to record."""
    return decode_structure(attributes.get(_ADK + name)) or None


def _read_tool(activity: Activity, attributes: JsonObject) -> None:
    name = text_at(attributes, "gen_ai.tool.name") or activity.span.name.removeprefix("execute_tool ")
    if name.startswith("(merged"):  # ADK's summary of parallel calls, each of which has its own span
        return
    arguments = attributes.get("gen_ai.tool.call.arguments", _adk(attributes, "tool_call_args"))
    output = attributes.get("gen_ai.tool.call.result", _adk(attributes, "tool_response"))
    arguments = attributes.get("tool_arguments") if arguments is None else arguments
    output = attributes.get("tool_response") if output is None else output
    if _is_strands(activity.span):
        events = {event.name: event.fields for event in activity.span.events}
        arguments = arguments or events.get("gen_ai.tool.message", {}).get("content")
        if output := output or events.get("gen_ai.choice", {}).get("message"):
            output = _strands_result(decode_structure(output))
    activity.kind = "tool"
    activity.call = tool_run(name, arguments, text_at(attributes, "gen_ai.tool.call.id"), output)


def _read_content(activity: Activity, attributes: JsonObject) -> None:
    def whole(name: str) -> Any:
        value = decode_structure(attributes.get(name))
        if isinstance(value, str) and value:
            if name != "gen_ai.tool.definitions":
                activity.gaps.append(f"`{name}` was cut short or redacted; check the attribute length limit")
            return None
        return value or None

    system = attributes.get("gen_ai.system_instructions")
    plain = isinstance(system, str) and not system.startswith("[{")
    activity.system = read_content(decode_structure(system) if plain else whole("gen_ai.system_instructions"))[0]
    tools = whole("gen_ai.tool.definitions") or list(indexed(attributes, "llm.request.functions").values())
    inputs = read_items(whole("gen_ai.input.messages"))
    outputs = read_items(whole("gen_ai.output.messages"), "assistant")
    if _is_strands(activity.span):
        for result in (result for message in inputs for result in message.results):
            result.value = _strands_result(result.value)
    if request := as_record(whole(_ADK + "llm_request"), "`llm_request`"):
        config = record_at(request, "config")
        activity.system = activity.system or read_content(get(config, "system_instruction"))[0]
        tools = tools or config.get("tools")
        inputs = inputs or read_items(request.get("contents"))
    if not outputs and (response := as_record(whole(_ADK + "llm_response"), "`llm_response`")):
        outputs = read_items([response | {"author": "model"}])
    prompts = indexed(attributes, "gen_ai.prompt")
    activity.lost_inputs = any(index != place for place, index in enumerate(prompts))
    events = activity.span.events + _listed_events(attributes)
    activity.take_inputs(
        inputs
        or read_items([_flat_message(fields, "user") for fields in prompts.values()])
        or [message for event in events if event.name in _MESSAGE_EVENTS for message in _event_message(activity, event)]
    )
    completions = list(indexed(attributes, "gen_ai.completion").values())
    choices = [_choice(activity.span, event.fields.get("message")) for event in events if event.name == "gen_ai.choice"]
    activity.outputs = (
        outputs
        or read_items([_flat_message(fields, "assistant") for fields in completions[:1]])
        or [message for choice in choices[:1] for message in read_reply(choice | {"role": "assistant", "text": None})]
    )
    if tools:
        activity.tools = read_tools(tools)


def _listed_events(attributes: JsonObject) -> list[Event]:
    """Older pydantic-ai writes its events into one attribute."""
    listed = decode_structure(attributes.get("events"))
    items = listed if isinstance(listed, list) else []
    return [Event(str(item.get("event.name")), item) for item in items if isinstance(item, dict)]


def _is_strands(span: Span) -> bool:
    return text_at(span.attributes, "gen_ai.system", "gen_ai.provider.name") == "strands-agents"


def _strands_result(blocks: Any) -> Any:
    """A result is a list of Bedrock's content blocks. One that holds more than text and JSON stays whole."""
    if isinstance(blocks, list) and all(isinstance(one, dict) and list(one) in (["text"], ["json"]) for one in blocks):
        return decode_structure("\n".join(to_text(value) for block in blocks for value in block.values()))
    return blocks


def _choice(span: Span, message: Any) -> JsonObject:
    fields = decode_structure(message)
    if not _is_strands(span):
        return as_record(fields, "`message`")
    return {"content": fields if isinstance(fields, list) and "gen_ai.agent.name" not in span.attributes else message}


def _flat_message(fields: JsonObject, default_role: str) -> JsonObject:
    calls = indexed(fields, "tool_calls").values()
    content = fields.get("content")
    parts = decode_structure(content)
    has_parts = isinstance(parts, list) and parts and all(isinstance(part, dict) and "type" in part for part in parts)
    return {
        "role": fields.get("role") or default_role,
        "content": parts if has_parts else content,
        "tool_call_id": fields.get("tool_call_id"),
        "tool_calls": [{key.removeprefix("function."): value for key, value in call.items()} for call in calls],
    }


def _event_message(activity: Activity, event: Event) -> list[Message]:
    fields = event.fields
    if isinstance(body := decode_structure(fields.get("gen_ai.event.content")), dict):
        fields = body
    role = _MESSAGE_EVENTS[event.name]
    if role == "user" and fields.get("content") is None:
        activity.gaps.append(NOT_RECORDED)
    content = fields.get("content")
    if isinstance(content, dict) and "parts" in content:
        return read_items([{"role": role, "parts": content["parts"]}])
    if _is_strands(activity.span) and isinstance(parts := decode_structure(content), list):
        fields, role = fields | {"content": parts}, "user" if role == "tool" else role
    return read_items([fields | {"role": role, "tool_calls": decode_structure(fields.get("tool_calls"))}])
