"""Every tool call, checked against its declaration."""

from typing import Any

import msgspec

from rubricate.core.conversation import Conversation, Tool, ToolCall
from rubricate.core.value import Value, to_text
from rubricate.metrics.checks.base import brief
from rubricate.metrics.checks.schemas import BadSchema, explain, violations

# Google's ADK gives this tool to any agent that has others to hand over to. No one declares it.
_HANDOVER = "transfer_to_agent"


class CallFault(Value, frozen=True):
    step: int
    tool: str
    problem: str


def call_faults(conversation: Conversation) -> list[CallFault]:
    """What is certainly wrong with the calls. With no list of tools, that is only arguments that cannot be read."""
    declared: dict[str, list[Tool]] = {}
    for tool in conversation.tools or ():
        declared.setdefault(tool.name, []).append(tool)
    faults: list[CallFault] = []
    for number, step in conversation.numbered_steps():
        for call in step.calls:
            if call.built_in:
                continue
            if call.name in declared:
                # Two agents may each have a tool of this name.
                problems = min((_problems(call, tool) for tool in declared[call.name]), key=len)
            elif conversation.tools is None or (call.name == _HANDOVER and conversation.agents):
                problems = _problems(call, None)
            else:
                problems = ["no tool of this name is declared"]
            faults += (CallFault(number, call.name, problem) for problem in problems)
    return faults


def arguments_of(call: ToolCall) -> Any:
    """The arguments as a value. Raises msgspec.DecodeError for text that is not JSON."""
    if isinstance(call.arguments, str):
        return msgspec.json.decode(call.arguments) if call.arguments.strip() else {}
    return {} if call.arguments is None else call.arguments


def _problems(call: ToolCall, tool: Tool | None) -> list[str]:
    takes_text = tool is not None and (tool.parameters is None or tool.parameters.get("type") == "string")
    if takes_text and isinstance(call.arguments, str) and not call.arguments.lstrip().startswith("{"):
        return []
    try:
        arguments = arguments_of(call)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return [f"the arguments are not valid JSON: {brief(call.arguments)}"]
    if not isinstance(arguments, dict):
        return [f"the arguments are not a JSON object: {brief(to_text(arguments))}"]
    if tool is None or not tool.parameters:
        return []
    try:
        return [explain(error) for error in violations(tool.parameters, arguments) if not _unavoidable(error)]
    except BadSchema:
        return []


def _unavoidable(error: Any) -> bool:
    """Whether the declaration contradicts itself here, as an integer whose enum lists strings does."""
    schema = error.schema
    if isinstance(schema, dict) and "default" in schema and error.instance == schema["default"]:
        return True
    if error.validator in ("enum", "type") and "enum" in schema and "type" in schema:
        return all(violations({"type": schema["type"]}, option) for option in schema["enum"])
    if error.validator in ("required", "additionalProperties") and schema.get("additionalProperties") is False:
        return "patternProperties" not in schema and not {*schema.get("required", ())} <= {
            *schema.get("properties", ())
        }
    return False
