"""OpenAI Chat Completions, whose `{role, content}` message most other formats also use."""

from rubricate.data.traces.message import Message, Role, failure
from rubricate.data.traces.parts import add_parts, add_result
from rubricate.data.traces.shapes import JsonObject, get, record_at, records_at, text_at


def read_message(record: JsonObject, role: Role) -> Message:
    message = Message(role)
    content = get(record, "content", "text")
    if role == "tool":
        failed = record.get("status") == "error" or bool(record.get("is_error"))
        add_result(
            message, content, text_at(record, "tool_call_id", "id"), text_at(record, "name", "tool_name"), failed
        )
        return message
    add_parts(message, content)
    if role == "assistant":
        message.agent = text_at(record, "name")
        add_assistant_fields(message, record)
    return message


def add_assistant_fields(message: Message, record: JsonObject) -> None:
    """What an assistant's message holds beside its content."""
    if not any(message.texts) and (
        said := text_at(record, "refusal") or text_at(record_at(record, "audio"), "transcript")
    ):
        message.texts.append(said)
    thought = get(record, "reasoning_content", "reasoning", "thinking")
    if thought and not message.thoughts:
        add_parts(message, {"type": "reasoning", "content": thought})
    start = len(message.calls)
    for call in (*records_at(record, "tool_calls"), *records_at(record, "invalid_tool_calls")):
        body = record_at(call, "function", "custom") or call
        message.call(text_at(body, "name"), get(body, "arguments", "args", "input"), text_at(call, "id"))
    if call := record_at(record, "function_call"):
        message.call(text_at(call, "name"), call.get("arguments"), None)
    if start:
        message.drop_repeated_calls(start)


def read_completion(response: JsonObject) -> list[Message]:
    choices = records_at(response, "choices")
    if not choices:
        return [failure("the response has no choices")]
    message = read_message(record_at(choices[0], "message") or choices[0], "assistant")
    if not (message.texts or message.calls or message.media):
        return [message, failure(choices[0].get("finish_reason"))] if message.thoughts else [failure("it is empty")]
    if len(choices) > 1:
        message.notes.append(f"the response has {len(choices)} choices; the first is graded")
    return [message]
