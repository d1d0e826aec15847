"""The parts of a message's content. One vocabulary serves all formats, because frameworks mix them."""

from collections.abc import Callable
from typing import Any

from rubricate.core.json import decode_structure
from rubricate.core.value import to_text
from rubricate.data.traces.media import read_media
from rubricate.data.traces.message import Message, Result
from rubricate.data.traces.shapes import JsonObject, as_record, get, record_at, text_at, without, wrong


def add_parts(message: Message, content: Any) -> None:
    if isinstance(content, str):
        message.texts.append(content)
    elif isinstance(content, list | tuple):
        for part in content:
            add_parts(message, part)
    elif isinstance(content, dict):
        kind = text_at(content, "type")
        if kind is None:
            _gemini_part(message, content)
        else:
            _PARTS.get(kind, _server_result if kind.endswith("_tool_result") else _unknown)(message, content)
    elif isinstance(content, int | float):
        message.texts.append(to_text(content))
    elif content is not None:
        raise wrong("content", "text or a list of parts", content)


def add_result(message: Message, content: Any, id: str | None, name: str | None, is_error: bool = False) -> Result:
    """A tool's output, which is data unless it is a list of content parts."""
    result = Result(decode_structure(content), id, name, is_error)
    if isinstance(content, list) and content and all(map(_is_output_part, content)):
        inner = Message("tool")
        add_parts(inner, content)
        values = [decode_structure(text) for text in inner.texts] + [call.result for call in inner.calls]
        if len(values) > 1:
            result.value = inner.text if all(isinstance(value, str) for value in values) and not inner.calls else values
        else:
            result.value = values[0] if values else None
        result.media = tuple(inner.media)
        message.gaps += inner.gaps
    message.results.append(result)
    return result


def add_media(message: Message, source: JsonObject, kind: str) -> None:
    if media := read_media(source, kind):
        message.media.append(media)
    else:
        message.gaps.append(f"the content of an attached {kind} is missing or redacted")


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
    if (text := text_at(part, "text", "content", "refusal")) is not None:
        (message.thoughts if part.get("thought") else message.texts).append(text)
    # Search results are encrypted, so the passages that a reply cites are all that can be read of them.
    citations = part.get("citations")
    for citation in citations if isinstance(citations, list) else ():
        if isinstance(citation, dict) and citation.get("type") == "web_search_result_location":
            message.evidence("web_search_citation", without(citation, "type", "encrypted_index"))


def _thought(message: Message, part: JsonObject) -> None:
    inner = Message("user")
    for key in ("thinking", "reasoning", "reasoning_content", "text", "summary", "content"):
        add_parts(inner, part.get(key))
    message.thoughts += inner.texts + inner.thoughts


def _ignore(message: Message, part: JsonObject) -> None:
    """Encrypted thoughts and cache markers hold nothing that a judge would be shown."""


def _call(message: Message, part: JsonObject) -> None:
    kind = part["type"]
    function = record_at(part, "function", "server_tool_call") or part
    arguments = get(function, "input", "arguments", "args")
    if arguments is None and function is not part:
        arguments = without(function, "type", "name")
    name = text_at(function, "name") or text_at(part, "name")
    message.call(name, arguments, text_at(part, "call_id", "id"), built_in=kind.startswith(("server_", "mcp_")))


def _result(message: Message, part: JsonObject) -> None:
    content = get(part, "content", "response", "result", "output", "server_tool_call_response")
    failed = bool(get(part, "is_error")) or part.get("status") in ("failed", "error")
    id = text_at(part, "tool_use_id", "tool_call_id", "call_id", "id")
    result = add_result(message, content, id, text_at(part, "name"), failed)
    if part.get("status") == "running":
        result.value, result.final = {"status": "running", "output": result.value}, False


def _server_result(message: Message, part: JsonObject) -> None:
    _result(message, part)
    result = message.results[-1]
    if isinstance(result.value, list):
        result.value = [without(hit, "encrypted_content") if isinstance(hit, dict) else hit for hit in result.value]
    elif isinstance(result.value, dict) and str(result.value.get("type")).endswith("_error"):
        result.is_error = True


def _attachment(message: Message, part: JsonObject) -> None:
    name = part["type"]
    kind = text_at(part, "modality") or name.removeprefix("input_").removeprefix("output_").removesuffix("_url")
    source = get(part, "source", name, "image")
    if isinstance(source, str):
        source = {"url": source}
    add_media(message, as_record(source, f"`{name}`") or part, kind if kind in ("image", "audio", "video") else "file")


def _document(message: Message, part: JsonObject) -> None:
    source = part.get("source")
    inner = Message("user")
    if isinstance(source, dict) and source.get("type") not in ("text", "content"):
        add_media(message, source, "file")
        return
    add_parts(inner, get(source, "data", "content") if isinstance(source, dict) else get(part, "content", "text"))
    labels = {key: part[key] for key in ("title", "context", "source") if isinstance(part.get(key), str)}
    message.evidence(part["type"], labels | {"text": inner.text or ""})
    message.passages += [inner.text] if inner.text else []
    message.media += inner.media


def _unknown(message: Message, part: JsonObject) -> None:
    name = text_at(part, "type") or "unknown_part"
    message.notes.append(f"a part of type {name!r} is not known, and is kept as it was written")
    if message.role == "assistant":
        message.evidence(name, without(part, "type"))
    else:
        message.texts.append(to_text(part))


def _gemini_part(message: Message, part: JsonObject) -> None:
    if part.get("text") is not None:
        _text(message, part)
    if call := record_at(part, "function_call"):
        message.call(text_at(call, "name"), get(call, "args"), text_at(call, "id"))
    elif response := record_at(part, "function_response"):
        _gemini_result(message, response)
    elif source := record_at(part, "inline_data", "file_data"):
        if not part.get("thought"):
            add_media(message, source, "file")
    elif code := record_at(part, "executable_code"):
        message.call("code_execution", without(code, "id"), None, built_in=True)
    elif outcome := record_at(part, "code_execution_result"):
        failed = outcome.get("outcome") not in (None, "OUTCOME_OK")
        message.results.append(Result(outcome.get("output"), None, "code_execution", failed))
    elif part.get("text") is None and (rest := without(part, "thought", "thought_signature", "thoughtSignature")):
        _unknown(message, rest)


def _gemini_result(message: Message, response: JsonObject) -> None:
    value = response.get("response")
    if isinstance(value, dict) and without(value).keys() == {"output"}:
        value = value["output"]
    inner = Message("tool")
    add_parts(inner, response.get("parts"))
    final = not get(response, "will_continue")
    id, name = text_at(response, "id"), text_at(response, "name")
    message.results.append(Result(decode_structure(value), id, name, media=tuple(inner.media), final=final))
    message.gaps += inner.gaps


_TEXT_FIELDS = {"type", "text", "content", "annotations", "citations", "cache_control", "id", "index", "meta", "_meta"}
_PARTS: dict[str, Callable[[Message, JsonObject], None]] = {
    kind: reader
    for reader, kinds in (
        (_text, "text input_text output_text summary_text reasoning_text refusal"),
        (_thought, "thinking reasoning reasoning_content"),
        (_ignore, "redacted_thinking cache_point"),
        (_call, "tool_use tool_call invalid_tool_call function_call server_tool_use server_tool_call mcp_tool_use"),
        (_result, "tool_result tool_call_response server_tool_call_response"),
        (_attachment, "image image_url input_image audio input_audio video video_url file input_file"),
        (_attachment, "blob uri file_data media"),
        (_document, "document search_result text-plain"),
    )
    for kind in kinds.split()
}


def is_part(value: Any) -> bool:
    """Whether this is a content part of a known kind, and not some other object."""
    if not isinstance(value, dict):
        return False
    if isinstance(kind := value.get("type"), str):
        return kind in _PARTS
    return get(value, "text", "inline_data", "file_data", "function_call", "function_response") is not None
