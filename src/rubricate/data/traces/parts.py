"""The parts of a message's content. One vocabulary serves all formats, because frameworks mix them.

Each reader is given a copy of its part, takes the keys that it knows, and accounts for the rest.
"""

from collections.abc import Callable
from typing import Any

from rubricate.core.json import decode_structure
from rubricate.core.value import to_text
from rubricate.data.traces.media import MEDIA_KEYS, read_media
from rubricate.data.traces.message import Message, Result
from rubricate.data.traces.shapes import (
    JsonObject,
    as_record,
    camel,
    get,
    record_at,
    take,
    take_record,
    take_records,
    take_text,
    text_at,
    without,
    wrong,
)
from rubricate.data.traces.unread import account, unknown

_Reader = Callable[[Message, JsonObject], None]

ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "input_parameters")


def add_parts(message: Message, content: Any) -> None:
    if isinstance(content, str):
        message.texts.append(content)
    elif isinstance(content, list | tuple):
        for part in content:
            add_parts(message, part)
    elif isinstance(content, dict):
        kind = text_at(content, "type")
        if kind is None:
            _keyed_part(message, without(content))
        elif reader := _reader_of(kind, content):
            reader(message, dict(content))
        else:
            unknown(message, f"a part of type {kind!r}", without(content, "type"))
    elif isinstance(content, int | float):
        message.texts.append(to_text(content))
    elif content is not None:
        raise wrong("content", "text or a list of parts", content)


def add_call(message: Message, call: JsonObject, *, built_in: bool = False) -> None:
    """A call in any format's spelling, flat or with its name and arguments one level down."""
    nested = any(isinstance(call.get(key), dict) for key in ("function", "custom"))
    body = take_record(call, "function", "custom") if nested else call
    name = take_text(body, "name", "tool_name", "function", "tool") or text_at(call, "name")
    arguments = take(body, *ARGUMENT_KEYS)
    id = text_at(call, "call_id", "tool_call_id", "tool_use_id", "id")
    message.call(name, arguments, id, built_in=built_in or call.get("providerExecuted") is True)
    for key in ("result", "output"):  # some logs keep it on the call
        if call.get(key) is not None:
            add_result(message, call.pop(key), id, name)
            break
    for rest in (body, call) if nested else (call,):
        account(message, rest, "a tool call", empty=arguments is None or not name)


def add_result(message: Message, content: Any, id: str | None, name: str | None, is_error: bool = False) -> Result:
    """A tool's output, which is data unless it is a list of content parts."""
    if isinstance(content, list) and content and all(map(_is_output_part, content)):
        return _add_result_parts(message, content, id, name, is_error)
    message.results.append(Result(decode_structure(content), id, name, is_error))
    return message.results[-1]


def _add_result_parts(message: Message, parts: Any, id: str | None, name: str | None, is_error: bool) -> Result:
    inner = Message("tool")
    add_parts(inner, parts)
    values = [decode_structure(text) for text in inner.texts] + [call.result for call in inner.calls]
    value: Any = values[0] if values else None
    if len(values) > 1:
        value = inner.text if all(isinstance(value, str) for value in values) and not inner.calls else values
    message.inherit(inner)
    message.results.append(Result(value, id, name, is_error, tuple(inner.media)))
    return message.results[-1]


def add_media(message: Message, source: JsonObject, kind: str) -> None:
    if media := read_media(source, kind):
        message.media.append(media)
    else:
        message.gaps.append(f"the content of an attached {kind} is missing or redacted")
    account(message, without(source, *MEDIA_KEYS), f"an attached {kind}", empty=media is None)


def is_part(value: Any) -> bool:
    """Whether this is a content part of a known kind, and not some other object."""
    if not isinstance(value, dict):
        return False
    if isinstance(kind := value.get("type"), str):
        return _reader_of(kind, value) is not None
    return get(value, "text", "inline_data", "file_data", "function_call", "function_response") is not None or any(
        isinstance(value.get(key), dict) for key in ("toolUse", "toolResult", "reasoningContent")
    )


def _reader_of(kind: str, part: JsonObject) -> _Reader | None:
    if reader := _PARTS.get(kind):
        return reader
    if kind.endswith("_tool_result"):
        return _server_result
    if kind.startswith("tool-") and "toolCallId" in part:
        return _ui_tool
    return _ui_data if kind.startswith("data-") and "data" in part else None


def _is_output_part(part: Any) -> bool:
    # A tool's own data can have a `type` too, such as a listing of {"type": "file", "name": ...}.
    if not isinstance(part, dict) or not isinstance(part.get("type"), str):
        return False
    reader = _PARTS.get(part["type"])
    if reader is _text:
        return isinstance(get(part, "text", "content"), str) and part.keys() <= _TEXT_FIELDS
    if reader is _attachment:
        return any(part.get(key) for key in ("image_url", "file_id", "file_data", "file_url", "base64", "file")) or (
            isinstance(part.get("source"), dict) or bool(part.get("data") and get(part, "mime_type"))
        )
    return reader is _document and "source" in part


def _text(message: Message, part: JsonObject) -> None:
    if isinstance(part.get("text"), dict):  # OpenAI's Assistants
        part |= take_record(part, "text")
    is_thought = part.pop("thought", None) if isinstance(part.get("thought"), int) else False
    if (text := take_text(part, "text", "content", "refusal", "value")) is not None:
        (message.thoughts if is_thought else message.texts).append(text)
    if part.get("state") == "streaming":
        message.error = "the reply was saved before it was finished"
    # Search results are encrypted, so the passages that a reply cites are all that can be read of them.
    citations = part.pop("citations", None)
    for citation in citations if isinstance(citations, list) else ():
        if isinstance(citation, dict) and citation.get("type") == "web_search_result_location":
            message.evidence("web_search_citation", without(citation, "type", "encrypted_index"))
    account(message, part, "a text part", empty=not text)


def _thought(message: Message, part: JsonObject) -> None:
    inner = Message("user")
    for key in ("thinking", "reasoning", "reasoning_content", "text", "summary", "content"):
        add_parts(inner, part.pop(key, None))
    account(inner, part, "a thought")
    message.thoughts += inner.texts + inner.thoughts
    message.notes += inner.notes + inner.gaps  # no judge is shown a thought, so nothing is missing


def _ignore(message: Message, part: JsonObject) -> None:
    """Encrypted thoughts, and markers for caches and steps, hold nothing that a judge would be shown."""
    account(message, without(part, "data", "ttl"), "a marker")


def _call(message: Message, part: JsonObject) -> None:
    if server := take_record(part, "server_tool_call"):
        part["arguments"] = get(server, *ARGUMENT_KEYS) or without(server, "type", "name")
        part["name"] = text_at(server, "name") or part.get("name")
    part.pop("partial_json", None)  # LangChain keeps the streamed text beside the arguments
    add_call(message, part, built_in=part["type"].startswith(("server_", "mcp_")))


def _result(message: Message, part: JsonObject) -> None:
    content = take(part, "content", "response", "result", "output", "server_tool_call_response")
    failed = bool(take(part, "is_error")) or part.get("status") in ("failed", "error")
    if content is None and (error := part.pop("error", None)):
        content, failed = {"error": error}, True
    id = text_at(part, "tool_use_id", "tool_call_id", "call_id", "id")
    result = add_result(message, content, id, text_at(part, "name", "tool_name"), failed)
    if part.get("status") == "running":
        result.value, result.final = {"status": "running", "output": result.value}, False
    account(message, part, "a tool result", empty=content is None)


def _server_result(message: Message, part: JsonObject) -> None:
    _result(message, part)
    result = message.results[-1]
    if isinstance(result.value, list):
        result.value = [without(hit, "encrypted_content") if isinstance(hit, dict) else hit for hit in result.value]
    elif isinstance(result.value, dict) and str(result.value.get("type")).endswith("_error"):
        result.is_error = True


def _attachment(message: Message, part: JsonObject) -> None:
    name = part["type"]
    kind = take_text(part, "modality") or name.removeprefix("input_").removeprefix("output_").replace("-", "_")
    kind = kind.partition("_")[0] if kind.startswith(("image", "audio", "video")) else "file"
    source = take(part, "source", name, "image")
    if isinstance(source, str):
        source = {"url" if "." in source or ":" in source or "_" in name else "data": source}
    add_media(message, part | as_record(source, f"`{name}`"), kind)


def _document(message: Message, part: JsonObject) -> None:
    labels = {key: part.pop(key) for key in ("title", "context", "source") if isinstance(part.get(key), str)}
    source = take_record(part, "source")
    part.pop("citations", None)  # a setting
    if source and source.get("type") not in ("text", "content"):
        add_media(message, part | source | labels, "file")
        return
    inner = Message("user")
    add_parts(inner, take(source, "data", "content") if source else take(part, "content", "text"))
    message.evidence(part["type"], labels | {"text": inner.text or ""})
    message.passages += [inner.text] if inner.text else []
    message.media += inner.media
    message.inherit(inner)
    account(message, part | source, "a document", empty=inner.is_empty)


# Vercel's AI SDK.


def _sdk_result(message: Message, part: JsonObject) -> None:
    """A model message wraps a tool's output, and says there whether it failed."""
    output = part.get("output")
    kind = output.get("type") if isinstance(output, dict) else None
    if kind not in ("text", "json", "content", "error-text", "error-json", "execution-denied"):
        _result(message, part | {"is_error": part["type"] == "tool-error" or take(part, "is_error")})
        return
    output = take_record(part, "output")
    value = (take(output, "reason") or "denied") if kind == "execution-denied" else take(output, "value")
    add = _add_result_parts if kind == "content" else add_result
    add(message, value, text_at(part, "toolCallId"), text_at(part, "toolName"), kind not in ("text", "json", "content"))
    account(message, part | output, "a tool result", empty=value is None)


def _ui_tool(message: Message, part: JsonObject) -> None:
    """A UI message keeps a call and its outcome in one part."""
    part |= take_record(part, "tool_invocation")
    state, id = part.get("state"), text_at(part, "toolCallId")
    name = text_at(part, "toolName") or part["type"].removeprefix("tool-")
    failed = state in ("output-error", "output-denied")
    outcome = take(part, "error_text", "output", "result")
    if failed or outcome is not None or state in ("output-available", "result"):
        add_result(message, state if failed and outcome is None else outcome, id, name, failed)
    raw = take(part, "raw_input")
    arguments = take(part, "input", "args") or raw or {}
    add_call(message, without(part, "title", "approval") | {"name": name, "arguments": arguments})


def _ui_data(message: Message, part: JsonObject) -> None:
    """What an app streams to its own page. The model neither wrote nor saw it."""
    account(message, {part["type"]: to_text(part.pop("data"))} | part, "a message")


def _source(message: Message, part: JsonObject) -> None:
    message.evidence("source", without(part, "type", "providerMetadata"))


def _approval(message: Message, part: JsonObject) -> None:
    message.evidence(part["type"], without(part, "type"))


# Gemini and Bedrock name a part by its key, and give it no `type`.


def _keyed_part(message: Message, part: JsonObject) -> None:
    key = next((key for key in part if key in _KEYED and isinstance(part[key], dict)), None)
    if key:
        body = without(part.pop(key))
        if not (part.get("thought") and _KEYED[key] is _gemini_file):  # a draft image
            _KEYED[key](message, body)
    if "text" in part:
        _text(message, part)
    elif "json" in part and message.role == "tool":
        message.texts.append(to_text(part.pop("json")))
        account(message, part, "a part")
    else:
        account(message, part, "a part", empty=key is None)


def _gemini_file(message: Message, source: JsonObject) -> None:
    add_media(message, source, "file")


def _gemini_code(message: Message, code: JsonObject) -> None:
    message.call("code_execution", without(code, "id"), None, built_in=True)


def _gemini_outcome(message: Message, outcome: JsonObject) -> None:
    failed = outcome.pop("outcome", None) not in (None, "OUTCOME_OK")
    message.results.append(Result(outcome.pop("output", None), None, "code_execution", failed))
    account(message, outcome, "a tool result")


def _gemini_result(message: Message, response: JsonObject) -> None:
    value = response.pop("response", None)
    if isinstance(value, dict) and without(value).keys() == {"output"}:
        value = value["output"]
    inner = Message("tool")
    add_parts(inner, response.pop("parts", None))
    if inner.texts:
        value = inner.text if value is None else [value, inner.text]
    final = not take(response, "will_continue")
    id, name = text_at(response, "id"), text_at(response, "name")
    message.results.append(Result(decode_structure(value), id, name, media=tuple(inner.media), final=final))
    message.inherit(inner)
    account(message, without(response, "scheduling"), "a tool result", empty=value is None)


def _bedrock_result(message: Message, result: JsonObject) -> None:
    content = result.pop("content", None)
    _add_result_parts(message, content, text_at(result, "toolUseId"), None, result.get("status") == "error")
    account(message, result, "a tool result", empty=content is None)


def _bedrock_thought(message: Message, block: JsonObject) -> None:
    _thought(message, take_record(block, "reasoning_text") | without(block, "redactedContent"))


def _bedrock_media(kind: str) -> _Reader:
    def read(message: Message, block: JsonObject) -> None:
        source = take_record(block, "source")
        block.pop("citations", None)  # a setting
        if kind == "file" and (text := take(source, "text", "content")) is not None:
            labels = {"type": "document", "title": block.get("name"), "content": text}
            _document(message, without(block, "format") | source | labels)
            return
        place = record_at(source, "s3_location", "location")
        wrapped = source.get("bytes")  # as Strands saves bytes in a session
        found = {"uri": place.get("uri"), "bytes": wrapped.get("data") if isinstance(wrapped, dict) else wrapped}
        add_media(message, block | without(source, "s3Location", "location") | found, kind)

    return read


def _bedrock_search_result(message: Message, block: JsonObject) -> None:
    _document(message, block | {"type": "search_result"})


def _bedrock_cited(message: Message, block: JsonObject) -> None:
    add_parts(message, block.pop("content", None))
    for citation in take_records(block, "citations"):
        message.evidence("citation", citation)
    account(message, block, "a text part")


def _bedrock_guarded(message: Message, block: JsonObject) -> None:
    add_parts(message, without(take_record(block, "text"), "qualifiers") | block)


_TEXT_FIELDS = {"type", "text", "content", "annotations", "citations", "cache_control", "id", "index", "meta", "_meta"}
_PARTS: dict[str, _Reader] = {
    kind: reader
    for reader, kinds in (
        (_text, "text input_text output_text summary_text reasoning_text refusal"),
        (_thought, "thinking reasoning reasoning_content"),
        (_ignore, "redacted_thinking redacted-reasoning cache_point step-start"),
        (_call, "tool_use tool_call invalid_tool_call function_call server_tool_use server_tool_call mcp_tool_use"),
        (_call, "tool-call"),
        (_result, "tool_result tool_call_response server_tool_call_response"),
        (_sdk_result, "tool-result tool-error"),
        (_ui_tool, "dynamic-tool tool-invocation"),
        (_source, "source-url source-document"),
        (_approval, "tool-approval-request tool-approval-response"),
        (_attachment, "image image_url input_image audio input_audio video video_url file input_file"),
        (_attachment, "blob uri file_data media image-data image-url file-data file-url"),
        (_document, "document search_result text-plain"),
    )
    for kind in kinds.split()
}
_KEYED_IN_SNAKE_CASE: dict[str, _Reader] = {
    "function_call": add_call,
    "function_response": _gemini_result,
    "inline_data": _gemini_file,
    "file_data": _gemini_file,
    "executable_code": _gemini_code,
    "code_execution_result": _gemini_outcome,
    "tool_use": add_call,
    "tool_result": _bedrock_result,
    "reasoning_content": _bedrock_thought,
    "image": _bedrock_media("image"),
    "audio": _bedrock_media("audio"),
    "video": _bedrock_media("video"),
    "document": _bedrock_media("file"),
    "search_result": _bedrock_search_result,
    "citations_content": _bedrock_cited,
    "guard_content": _bedrock_guarded,
    "injected": _text,
    "cache_point": _ignore,
}
_KEYED = _KEYED_IN_SNAKE_CASE | {camel(key): reader for key, reader in _KEYED_IN_SNAKE_CASE.items()}
