"""Messages and replies of any format, told apart one by one."""

from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.value import to_text
from rubricate.data.traces.chats import gemini, langchain, openai_chat, openai_responses, pydantic_ai, smolagents
from rubricate.data.traces.chats.steps import split_steps
from rubricate.data.traces.message import ROLES, Message, Role, empty_answer, failure, read_role
from rubricate.data.traces.parts import add_parts, is_part
from rubricate.data.traces.shapes import JsonObject, as_list, camel, get, take, text_at, without, wrong
from rubricate.data.traces.unread import account

_BODIES = ("content", "parts", "text", "tool_calls", "function_call", "refusal")
_REPLY_MARKS = frozenset(
    {"choices", "candidates", "prompt_feedback", "promptFeedback", "object", "output", "type", "done", "finish_reason"}
)
_EVENT_KEYS = tuple(
    spelling
    for name in (
        *("author", "content", "actions", "error_message", "error_code", "active_tools", "state_delta", "node_info"),
        *("logprobs_result", "live_session_resumption_update", "isolation_scope"),
    )
    for spelling in (name, camel(name))
)


def is_message(value: Any) -> bool:
    """Whether this is one message (or Responses item, or event) of any format."""
    if not isinstance(value, dict):
        return False
    if isinstance(role := value.get("role"), str):
        is_known = role.strip().lower() in ROLES or role in smolagents.ROLES
        return "parts" in value or (is_known and any(key in value for key in _BODIES))
    if isinstance(value.get("parts"), list):
        return any(map(is_part, value["parts"])) or pydantic_ai.is_message(value)
    if isinstance(content := value.get("content"), dict) and "parts" in content:
        return True
    if value.get("author") in ("user", "model") and "content" in value:
        return True
    if "lc" in value and not isinstance(value.get("kwargs"), dict):
        return False
    return openai_responses.is_item(value) or smolagents.is_step(value) or langchain.unwrap(value) is not None


def read_all(values: Any, default: Role = "user") -> list[Message]:
    """`default` is the role of a message that names none."""
    values = [values] if isinstance(values, dict) else as_list(values, "the messages")
    memory = smolagents.Memory() if smolagents.is_memory(values) else None
    messages = []
    for number, value in enumerate(values, 1):
        try:
            if memory:
                memory.add(value)
            else:
                messages += read_one(value, default)
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    return memory.messages if memory else messages


def read_one(record: Any, default: Role) -> list[Message]:
    if isinstance(record, list | tuple) and len(record) == 2 and isinstance(record[0], str):
        record = {"role": record[0], "content": record[1]}
    if not isinstance(record, dict):
        raise wrong("a message", "an object with a role and content", record)
    if record.get("role") is None:
        content = record.get("content")
        if pydantic_ai.is_message(record):
            return pydantic_ai.read_message(record)
        if record.get("author") is not None or (isinstance(content, dict) and "parts" in content):
            return _read_event(record, default)
        if fields := langchain.unwrap(record):
            record = fields
        elif record.get("type") not in (None, "message"):
            return [openai_responses.read_item(record)]
        elif "parts" not in record and default == "user":
            raise ValueError(f"it has no role. Its keys are {', '.join(map(str, record)) or 'none'}; add `role`")
    name = text_at(record, "role")
    role = read_role(name) if name else default
    if name and role != "tool" and len(record) == 2 and type(text := record.get("content")) is str:
        return [Message(role, [text])]  # most messages are just this
    if role == "assistant":
        return [openai_chat.read_message(piece, role) for piece in split_steps(record)]
    if role != "tool" and isinstance(content := record.get("content"), dict) and _is_data(content):
        record = record | {"content": to_text(content)}
    return [openai_chat.read_message(record, role)]


def read_items(values: Any, default: Role = "user") -> list[Message]:
    """As `read_all`, and in a list of Responses items a message joins the step of the items beside it."""
    messages = read_all(values, default)
    if any(message.fragment for message in messages):
        for message in messages:
            message.fragment = True
    return messages


def _read_event(event: JsonObject, default: Role) -> list[Message]:
    """ADK's and Google's `{author, content}`. Results have the role `user`, so only the author shows a person."""
    author, content = text_at(event, "author"), event.get("content")
    named = text_at(content, "role") if isinstance(content, dict) else None
    role = ROLES.get(author.lower(), "assistant") if author else read_role(named) if named else default
    message = as_message(content, role)
    gemini.add_grounding(message, event)
    if role == "assistant" and author and author.lower() not in ROLES:
        message.agent = author
    account(message, without(event, *_EVENT_KEYS), "an event", empty=content is None)
    error = text_at(event, "error_message", "error_code")
    if message.is_empty and not message.texts and not message.gaps:
        return [failure(error)] if error else [Message("tool", notes=message.notes)] if message.notes else []
    if error:
        message.notes.append(f"the model failed: {error}")
    return [message]


def as_message(value: Any, role: Role) -> Message:
    """A text, a Content or a list of parts, said by `role` whatever role it names. Other JSON is its own text."""
    message = Message(role)
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, dict) for item in items) and all(map(_is_data, items)):
        message.texts.append(to_text(value))
        return message
    for item in items:
        if isinstance(item, dict) and not is_part(item) and ("parts" in item or "role" in item or is_message(item)):
            rest = dict(langchain.unwrap(item) or item)
            add_parts(message, take(rest, "parts", "content", "text"))
            openai_chat.add_other_fields(message, rest)
        else:
            add_parts(message, item)
    return message


def _is_data(value: Any) -> bool:
    """Whether this is an object that is neither a part nor a message."""
    return isinstance(value, dict) and not (is_part(value) or "parts" in value or "role" in value or is_message(value))


def read_content(value: Any) -> tuple[str | None, tuple[Media, ...]]:
    """The text and attachments of a string, a Content or a list of parts. Thoughts are left out."""
    if value is None:
        return None, ()
    speaker = value.get("role") if isinstance(value, dict) else None
    message = as_message(value, "assistant" if speaker in ("model", "assistant") else "user")
    if message.gaps:
        raise ValueError(message.gaps[0])
    texts = [*message.passages, *([] if message.text is None else [message.text])]
    return "\n\n".join(texts) if texts else None, tuple(message.media)


def is_reply(value: Any) -> bool:
    """Whether this is a provider's whole response."""
    if not isinstance(value, dict) or _REPLY_MARKS.isdisjoint(value):
        return False
    return (
        isinstance(_first(value.get("choices")).get("message"), dict)
        or isinstance((candidate := _first(value.get("candidates"))).get("content"), dict)
        or get(candidate, "finish_reason") is not None
        or isinstance(get(value, "prompt_feedback"), dict)
        or value.get("object") in ("response", "chat.completion", "text_completion")
        or (isinstance(output := value.get("output"), list) and any(map(is_message, output)))
        or _lone_message(value) is not None
    )


def _lone_message(reply: JsonObject) -> JsonObject | None:
    """The message in a response of Bedrock's Converse, Ollama or Cohere, or in a result that Strands saved."""
    is_flat = "done" in reply or "finish_reason" in reply or reply.get("type") == "agent_result"
    holder = reply if is_flat and "message" in reply else reply.get("output")
    message = holder.get("message") if isinstance(holder, dict) else None
    return message if is_message(message) else None


def _first(items: Any) -> JsonObject:
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


def read_reply(value: Any) -> list[Message]:
    """A model's answer: a provider's response, messages, a Content or plain text."""
    if isinstance(value, dict):
        if "status_code" in value and "body" in value:
            return read_reply(value["body"])
        if is_reply(value) or [] in (value.get("choices"), value.get("candidates")):
            if message := _lone_message(value):
                return read_items(message, "assistant")
            if "choices" in value:
                return openai_chat.read_completion(value)
            if "output" not in value:
                return gemini.read_response(value)
            failed = [failure(value["error"])] if value.get("error") else []
            return read_items(value["output"], "assistant") + failed or [empty_answer("it is empty")]
        if isinstance(error := value.get("error"), dict) and "message" in error:
            return [failure(error["message"])]
        value = [value] if is_message(value) else value
    if isinstance(value, list) and any(is_message(item) and not is_part(item) for item in value):
        return read_items(value, "assistant")
    return [] if value is None else [as_message(value, "assistant")]
