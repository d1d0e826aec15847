"""A span's input and output where they are the traced function's own arguments and return value."""

from typing import Any

from rubricate.core.json import decode_structure
from rubricate.core.value import to_text
from rubricate.data.traces.chats import langchain
from rubricate.data.traces.chats.messages import is_message, is_reply, read_content, read_items, read_reply
from rubricate.data.traces.chats.openai_responses import history_gaps
from rubricate.data.traces.message import ROLES, Message
from rubricate.data.traces.parts import is_part
from rubricate.data.traces.rows import SYSTEM_KEYS
from rubricate.data.traces.shapes import JsonObject, get, without, wrong
from rubricate.data.traces.spans.activity import Activity
from rubricate.data.traces.tools import read_tools

_QUESTIONS = (
    "messages",
    "contents",
    "input",
    "question",
    "query",
    "prompt",
    "prompts",
    "task",
    "message",
    "user_input",
)
_ANSWERS = ("messages", "output", "answer", "response", "result", "final_output", "completion", "message", "text")
# What a request or a reply holds that is no part of the conversation, or is read elsewhere.
_SETTINGS = {
    *SYSTEM_KEYS,
    *("chat_history", "history", "config", "tools", "functions", "tool_choice", "response_format", "stop", "model"),
    *("modelId", "inferenceConfig", "stream_options", "metadata", "usage", "usage_metadata", "stopReason", "type"),
}


def read_request(activity: Activity, value: Any) -> None:
    """What a model was sent."""
    value = _named_arguments(decode_structure(value))
    tools = None
    if isinstance(value, dict) and not is_message(value):
        config = value["config"] if isinstance(value.get("config"), dict) else {}
        activity.system = read_content(get(config | value, *SYSTEM_KEYS))[0]
        activity.gaps += history_gaps(value)
        tools = get(config | value, "tools", "functions")
    elif isinstance(value, list):
        # Langfuse lists the tools that LangChain bound among the messages.
        tools = [item["content"] for item in value if _is_declaration(item)]
        value = [item for item in value if not _is_declaration(item)]
    if tools:
        activity.tools = read_tools(tools)
    activity.take_inputs(_inputs(value, activity.other_fields))


def _is_declaration(item: Any) -> bool:
    is_unpaired = isinstance(item, dict) and item.get("role") == "tool" and "tool_call_id" not in item
    return is_unpaired and isinstance(content := item.get("content"), dict) and content.get("type") == "function"


def read_response(activity: Activity, value: Any) -> None:
    """What a model gave back."""
    activity.outputs = _outputs(decode_structure(value), activity.other_fields)


def read_run(activity: Activity, given: Any, returned: Any) -> None:
    """What an agent or a chain took and gave. Most are steps of a larger run, so an odd one is not yet a gap."""
    try:
        activity.take_inputs(_inputs(_named_arguments(decode_structure(given)), activity.other_fields))
    except ValueError as error:
        activity.unread = str(error)
    try:
        activity.take_result(_outputs(decode_structure(returned), activity.other_fields))
    except ValueError as error:
        activity.unread = str(error)


def read_arguments(value: Any, parameters: Any) -> Any:
    """A tool's arguments by name, where a decorator recorded them as `args` and `kwargs`."""
    value, parameters = decode_structure(value), decode_structure(parameters)
    if not _is_python_call(value):
        return value
    names = list(parameters.get("properties") or parameters) if isinstance(parameters, dict) else []
    if len(value["args"]) > len(names):
        return without(value, "sanitize_inputs_outputs")
    return dict(zip(map(str, names), value["args"], strict=False)) | value["kwargs"]


def read_tool_message(value: Any) -> JsonObject:
    """The fields of LangChain's ToolMessage, if a tool's output is one."""
    value = decode_structure(value)
    fields = langchain.unwrap(value) if isinstance(value, dict) else None
    return fields if fields and fields["role"] == "tool" and "tool_call_id" in fields else {}


def read_passages(value: Any) -> list[str]:
    """What a retriever returned."""
    value = decode_structure(value)
    if isinstance(value, dict) and len(value) == 1:
        [value] = value.values()
    documents = value if isinstance(value, list) else [value]
    return [_passage(document) for document in documents if document not in (None, "")]


def _passage(document: Any) -> str:
    if not isinstance(document, dict):
        return to_text(document)
    fields = document["kwargs"] if isinstance(document.get("kwargs"), dict) else document
    return to_text(get(fields, "page_content", "content", "text") or document)


def _is_python_call(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("args"), list) and isinstance(value.get("kwargs"), dict)


def _named_arguments(value: Any) -> Any:
    if not _is_python_call(value) or len(value["args"]) > 1:
        return value
    return value["kwargs"] | {"input": value["args"][0]} if value["args"] else value["kwargs"]


def _inputs(value: Any, others: list[str]) -> list[Message]:
    if value is None or value in ({}, []):
        return []
    if isinstance(value, str):
        if value.startswith(('{"', '[{"')):
            raise wrong("its input", "whole JSON (check the attribute length limit)", value)
        return [Message("user", [value])]
    if _are_messages(value):
        return read_items(value)
    if isinstance(value, list) and len(value) == 1:  # LangChain's batch of one
        return _inputs(value[0], others)
    if isinstance(value, dict) and (key := _main_key(value, _QUESTIONS, others)):
        history = get(value, "chat_history", "history")
        return (read_items(history) if _are_messages(history) else []) + _inputs(value[key], others)
    raise wrong("its input", "text or messages", value)


def _outputs(value: Any, others: list[str]) -> list[Message]:
    if value is None or value in ({}, []):
        return []
    if isinstance(value, str | int | float):
        if isinstance(value, str) and value.startswith(('{"', '[{"')) and not value.rstrip().endswith(("}", "]")):
            raise wrong("its output", "whole JSON (check the attribute length limit)", value)
        return [Message("assistant", [to_text(value)])]
    if is_reply(value) or (isinstance(value, list) and all(map(is_part, value))):
        return read_reply(value)
    if _are_messages(value):
        return read_items(value, "assistant")
    if isinstance(value, list) and len(value) == 1:
        return _outputs(value[0], others)
    if isinstance(value, dict) and "generations" in value:
        return _outputs(value["generations"], [])  # each has its text beside its message
    if isinstance(value, dict) and (key := _main_key(value, _ANSWERS, others)):
        return _outputs(value[key], others)
    raise wrong("its output", "text, messages or a provider's response", value)


def _are_messages(value: Any) -> bool:
    return is_message(value) or (isinstance(value, list) and any(is_message(item) or _is_pair(item) for item in value))


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and item[0] in ROLES


def _main_key(value: JsonObject, names: tuple[str, ...], others: list[str]) -> str | None:
    """The field that holds what was said. The names of the rest are added to `others`."""
    key = next((name for name in names if value.get(name) is not None), None)
    filled = (name for name, item in value.items() if item and isinstance(item, str | list | dict))
    others += [name for name in filled if name != key and name not in _SETTINGS]
    return key
