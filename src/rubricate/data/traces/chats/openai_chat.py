"""OpenAI Chat Completions, whose `{role, content}` message most other formats also use."""

from rubricate.data.traces.message import Message, Role, empty_answer, failure
from rubricate.data.traces.parts import add_call, add_parts, add_result
from rubricate.data.traces.shapes import (
    JsonObject,
    record_at,
    records_at,
    take,
    take_record,
    take_records,
    take_text,
    text_at,
)
from rubricate.data.traces.unread import account, other_settings


def read_message(record: JsonObject, role: Role) -> Message:
    """Its content is under `content`, or under `parts` as in Gemini's, OpenTelemetry's and Vercel's UI messages."""
    message = Message(role)
    rest = dict(record)
    if (parts := rest.pop("parts", None)) is not None:
        add_parts(message, parts)
        if role == "tool" and (message.texts or message.media):
            message.evidence("unknown_tool", message.text).media = tuple(message.media)
    elif role == "tool":
        _add_tool_content(message, rest)
    else:
        add_parts(message, take(rest, "content", "text"))
    add_other_fields(message, rest)
    return message


def _add_tool_content(message: Message, rest: JsonObject) -> None:
    content = take(rest, "content", "text", "output", "result")
    rest.pop("artifact", None)  # LangChain keeps it from the model, so it is not evidence
    if isinstance(content, list) and any(map(_is_result_part, content)):
        add_parts(message, content)
        if message.texts:
            message.evidence("unknown_tool", message.text)
        return
    failed = rest.get("status") == "error" or bool(take(rest, "is_error") or rest.get("error"))
    if failed and not content:
        content = rest.pop("error", None) or content
    add_result(message, content, text_at(rest, "tool_call_id", "id"), text_at(rest, "name", "tool_name"), failed)


def _is_result_part(part: object) -> bool:
    return isinstance(part, dict) and (
        "toolResult" in part
        or part.get("type") in ("tool-result", "tool-error", "tool-approval-response")
        or (part.get("type") == "tool_result" and "tool_use_id" in part)
    )


def add_other_fields(message: Message, rest: JsonObject) -> None:
    """What a message holds beside its content, which has been taken from `rest`."""
    if len(rest) == 1 and "role" in rest:
        return
    extra = take_record(rest, "additional_kwargs")  # LangChain keeps the provider's own message here
    if message.role == "assistant":
        message.agent = text_at(rest, "name") or message.agent
        _add_assistant_fields(message, rest)
        if extra:
            _add_assistant_fields(message, extra)
    empty = message.is_empty or (bool(message.results) and message.results[0].value is None)
    rest.pop("author", None)
    for unread in (rest, extra):
        account(message, unread, "a message", empty=empty)


def _add_assistant_fields(message: Message, rest: JsonObject) -> None:
    if not any(message.texts) and (
        said := take_text(rest, "refusal") or text_at(take_record(rest, "audio"), "transcript")
    ):
        message.texts.append(said)
    thought = take(rest, "reasoning_content", "reasoning", "thinking")
    if thought and not message.thoughts:
        add_parts(message, {"type": "reasoning", "content": thought})
    start = len(message.calls)
    rest.pop("tool_call_chunks", None)  # LangChain's streamed pieces of `tool_calls`
    for call in (*take_records(rest, "tool_calls"), *take_records(rest, "invalid_tool_calls")):
        add_call(message, call)
    if call := take_record(rest, "function_call"):
        add_call(message, call)
    for call in take_records(rest, "tool_invocations"):  # Vercel's older UI messages
        if not start:
            add_parts(message, call | {"type": "tool-invocation"})
    if start:
        message.drop_repeated_calls(start)


def read_completion(response: JsonObject) -> list[Message]:
    choices = records_at(response, "choices")
    if not choices:
        return [failure("the response has no choices")]
    first = choices[0]
    message = read_message(record_at(first, "message") or first, "assistant")
    if "message" in first:
        message.notes += other_settings(first, "a choice", "message")
    if len(choices) > 1:
        message.notes.append(f"the response has {len(choices)} choices; the first is graded")
    return or_empty_answer(message, first.get("finish_reason"))


def or_empty_answer(message: Message, finish_reason: object) -> list[Message]:
    """A provider's reply, which is an empty answer if it holds no more than thoughts."""
    if message.texts or message.calls or message.media:
        return [message]
    empty = empty_answer(finish_reason or "it is empty")
    empty.inherit(message)
    return [message, empty] if message.thoughts else [empty]
