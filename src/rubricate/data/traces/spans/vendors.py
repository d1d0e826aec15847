"""The span attributes of Vercel's AI SDK, MLflow, Langfuse and Traceloop, under OpenInference's names."""

from typing import Any

from rubricate.core.json import decode_structure, json_or_text
from rubricate.data.traces.shapes import JsonObject, as_list, as_record, get, structure, text_at
from rubricate.data.traces.spans.span import content_attributes

# The attributes that hold a span's kind, input and output, each as JSON text.
_NAMES = (
    ("mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"),
    ("langfuse.observation.type", "langfuse.observation.input", "langfuse.observation.output"),
    ("traceloop.span.kind", "traceloop.entity.input", "traceloop.entity.output"),
)


def translate(attributes: JsonObject) -> JsonObject:
    """A span that follows one of the two open conventions is left as it is."""
    if "openinference.span.kind" in attributes or "gen_ai.input.messages" in attributes:
        return attributes
    if "ai.operationId" in attributes:
        return attributes | _vercel(attributes)
    for names in _NAMES:
        if names[0] in attributes and (names[1] in attributes or "gen_ai.operation.name" not in attributes):
            kind, given, returned = (_decoded(attributes.get(name)) for name in names)
            if isinstance(given, dict) and (tools := attributes.get("mlflow.chat.tools")):
                given = {"tools": tools} | given
            session = _decoded(attributes.get("session.id"))
            named = {"tool.name": attributes.get("traceloop.entity.name")}
            return attributes | named | content_attributes(kind, given, returned, session)
    return attributes


def _decoded(value: Any) -> Any:
    return json_or_text(value) if isinstance(value, str) and value.startswith(('"', "{", "[", "null")) else value


def _vercel(attributes: JsonObject) -> JsonObject:
    fields = {key.removeprefix("ai."): value for key, value in attributes.items() if key.startswith("ai.")}
    operation = text_at(fields, "operationId") or ""
    session = text_at(attributes, "session.id", "ai.telemetry.metadata.sessionId")
    if operation == "ai.toolCall":
        given, returned = (
            get(fields, "toolCall.args", "toolCall.input"),
            get(fields, "toolCall.result", "toolCall.output"),
        )
        named = {"tool.name": fields.get("toolCall.name"), "tool.id": fields.get("toolCall.id")}
        return named | content_attributes("TOOL", given, json_or_text(returned), session)
    if not operation.startswith(("ai.generate", "ai.stream")):
        return content_attributes("EMBEDDING" if operation.startswith("ai.embed") else operation, None, None, session)
    text = get(fields, "response.object", "response.text", "result.object", "result.text")
    if not operation.endswith((".doGenerate", ".doStream")):
        return content_attributes("CHAIN", fields.get("prompt"), text or None, session)
    calls = as_list(structure(get(fields, "response.toolCalls", "result.toolCalls"), "`toolCalls`"), "`toolCalls`")
    reply = {
        "role": "assistant",
        "content": text,
        "reasoning": fields.get("response.reasoning"),
        "tool_calls": [_vercel_call(as_record(call, "a tool call")) for call in calls],
    }
    messages = structure(fields.get("prompt.messages"), "`ai.prompt.messages`")
    request = {"messages": messages, "tools": decode_structure(fields.get("prompt.tools"))} if messages else None
    return content_attributes("LLM", request, reply if calls or text is not None else None, session)


def _vercel_call(call: JsonObject) -> JsonObject:
    return {"id": call.get("toolCallId"), "name": call.get("toolName"), "arguments": get(call, "input", "args")}
