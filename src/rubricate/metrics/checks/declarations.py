"""Every tool call, checked against its declaration."""

from collections import OrderedDict
from typing import Any

import msgspec

from rubricate.core.conversation import Conversation, Tool, ToolCall
from rubricate.core.text import shorten
from rubricate.core.value import Value, digest, to_json, to_text
from rubricate.metrics.checks.validation import BadSchema, OverLimit, WorkLimit, explain, violations

# Google's ADK gives this tool to any agent that has others to hand over to. No one declares it.
_HANDOVER = "transfer_to_agent"


class CallFault(Value, frozen=True):
    step: int
    tool: str
    problem: str


class CallFindings(Value, frozen=True):
    faults: tuple[CallFault, ...] = ()  # what is certainly wrong
    unchecked: CallFault | None = None  # the first call whose validation was given up, and why


# By digest, so that no trace is kept. Several metrics ask about each row, and on a server each in its own request.
_remembered: OrderedDict[str, CallFindings] = OrderedDict()
_MOST_REMEMBERED = 4096


def check_calls(conversation: Conversation) -> CallFindings:
    """What is wrong with the calls. With no list of tools, that is only arguments that cannot be read."""
    calls = [(n, call) for n, step in conversation.numbered_steps() for call in step.calls if not call.built_in]
    if not calls:
        return CallFindings()
    made = to_json([(number, call.name, call.arguments) for number, call in calls])
    key = digest(made, conversation.tools, bool(conversation.agents))
    if (findings := _remembered.get(key)) is None:
        findings = _remembered[key] = _check_calls(conversation, calls, WorkLimit(len(made)))
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.popitem(last=False)
    return findings


def _check_calls(conversation: Conversation, calls: list[tuple[int, ToolCall]], limit: WorkLimit) -> CallFindings:
    declared: dict[str, list[Tool]] = {}
    for tool in conversation.tools or ():
        declared.setdefault(tool.name, []).append(tool)
    faults: list[CallFault] = []
    unchecked = None
    for number, call in calls:
        try:
            if call.name in declared:
                # Two agents may each have a tool of this name.
                problems = min((_problems(call, tool, limit) for tool in declared[call.name]), key=len)
            elif conversation.tools is None or (call.name == _HANDOVER and conversation.agents):
                problems = _problems(call, None, limit)
            else:
                problems = ["no tool of this name is declared"]
        except OverLimit as error:
            unchecked = unchecked or CallFault(number, call.name, f"not checked: {error}")
        else:
            faults += (CallFault(number, call.name, problem) for problem in problems)
    return CallFindings(tuple(faults), unchecked)


def arguments_of(call: ToolCall) -> Any:
    """The arguments as a value. Raises msgspec.DecodeError for text that is not JSON."""
    if isinstance(call.arguments, str):
        return msgspec.json.decode(call.arguments) if call.arguments.strip() else {}
    return {} if call.arguments is None else call.arguments


def _problems(call: ToolCall, tool: Tool | None, limit: WorkLimit) -> list[str]:
    takes_text = tool is not None and (tool.parameters is None or tool.parameters.get("type") == "string")
    if takes_text and isinstance(call.arguments, str) and not call.arguments.lstrip().startswith("{"):
        return []
    try:
        arguments = arguments_of(call)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return [f"the arguments are not valid JSON: {shorten(call.arguments, 200)}"]
    if not isinstance(arguments, dict):
        return [f"the arguments are not a JSON object: {shorten(to_text(arguments), 200)}"]
    if tool is None or not tool.parameters:
        return []
    try:
        errors = violations(tool.parameters, arguments, limit)
        return [explain(error) for error in errors if not _unavoidable(error, limit)]
    except BadSchema:
        return []


def _unavoidable(error: Any, limit: WorkLimit) -> bool:
    """Whether the declaration contradicts itself here, as an integer whose enum lists strings does."""
    schema = error.schema
    if isinstance(schema, dict) and "default" in schema and error.instance == schema["default"]:
        return True
    if error.validator in ("enum", "type") and "enum" in schema and "type" in schema:
        return all(violations({"type": schema["type"]}, option, limit) for option in schema["enum"])
    if error.validator in ("required", "additionalProperties") and schema.get("additionalProperties") is False:
        return "patternProperties" not in schema and not {*schema.get("required", ())} <= {
            *schema.get("properties", ())
        }
    return False
