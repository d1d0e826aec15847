"""Messages and replies of any format, told apart one by one."""

from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.value import to_text
from rubricate.data.traces.chats import anthropic, gemini, langchain, openai_chat, openai_responses
from rubricate.data.traces.message import ROLES, Message, Role, failure, read_role
from rubricate.data.traces.parts import add_parts, is_part
from rubricate.data.traces.shapes import JsonObject, as_list, get, text_at, wrong

_BODIES = ("content", "parts", "text", "tool_calls", "function_call", "refusal")


def is_message(value: Any) -> bool:
    """Whether this is one message (or Responses item, or event) of any format."""
    if not isinstance(value, dict):
        return False
    if isinstance(role := value.get("role"), str):
        return "parts" in value or (role.strip().lower() in ROLES and any(key in value for key in _BODIES))
    if isinstance(value.get("parts"), list):
        return any(map(is_part, value["parts"]))
    if isinstance(content := value.get("content"), dict) and "parts" in content:
        return True
    if value.get("author") in ("user", "model") and "content" in value:
        return True
    if "lc" in value and not isinstance(value.get("kwargs"), dict):
        return False
    return openai_responses.is_item(value) or langchain.unwrap(value) is not None


def read_all(values: Any, default: Role = "user") -> list[Message]:
    """`default` is the role of a message that names none."""
    messages = []
    for number, value in enumerate([values] if isinstance(values, dict) else as_list(values, "the messages"), 1):
        try:
            messages += read_one(value, default)
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    return messages


def read_one(record: Any, default: Role) -> list[Message]:
    if isinstance(record, list | tuple) and len(record) == 2 and isinstance(record[0], str):
        record = {"role": record[0], "content": record[1]}
    if not isinstance(record, dict):
        raise wrong("a message", "an object with a role and content", record)
    if record.get("role") is None:
        content = record.get("content")
        if record.get("author") is not None or (isinstance(content, dict) and "parts" in content):
            return _read_event(record, default)
        if fields := langchain.unwrap(record):
            record = fields
        elif record.get("type") not in (None, "message"):
            return [openai_responses.read_item(record)]
        elif "parts" not in record and default == "user":
            raise ValueError("it has no role")
    name = text_at(record, "role")
    role = read_role(name) if name else default
    if record.get("parts") is not None:
        return [gemini.read_message(record, role)]
    if role != "assistant":
        return [openai_chat.read_message(record, role)]
    messages = [openai_chat.read_message(piece, role) for piece in anthropic.split_steps(record)]
    langchain.add_provider_fields(messages[-1], record)
    return messages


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
    if error := text_at(event, "error_message", "error_code"):
        message.notes.append(f"the model failed: {error}")
    if message.texts or message.thoughts or message.calls or message.results or message.media or message.gaps:
        return [message]
    return [failure(error)] if error else []


def as_message(value: Any, role: Role) -> Message:
    """A text, a Content or a list of parts, said by `role` whatever role it names."""
    message = Message(role)
    for item in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(item, dict) or is_part(item) or ("type" in item and not is_message(item)):
            add_parts(message, item)
        elif "parts" in item or "role" in item or is_message(item):
            add_parts(message, get(langchain.unwrap(item) or item, "parts", "content", "text"))
            if role == "assistant":
                openai_chat.add_assistant_fields(message, item)
        else:
            message.texts.append(to_text(item))
    return message


def read_content(value: Any) -> tuple[str | None, tuple[Media, ...]]:
    """The text and attachments of a string, a Content or a list of parts. Thoughts are left out."""
    speaker = value.get("role") if isinstance(value, dict) else None
    message = as_message(value, "assistant" if speaker in ("model", "assistant") else "user")
    texts = [*message.passages, *([] if message.text is None else [message.text])]
    return "\n\n".join(texts) if texts else None, tuple(message.media)


def is_reply(value: Any) -> bool:
    """Whether this is a provider's whole response."""
    return isinstance(value, dict) and (
        isinstance(_first(value.get("choices")).get("message"), dict)
        or isinstance((candidate := _first(value.get("candidates"))).get("content"), dict)
        or get(candidate, "finish_reason") is not None
        or isinstance(get(value, "prompt_feedback"), dict)
        or value.get("object") in ("response", "chat.completion", "text_completion")
        or (isinstance(output := value.get("output"), list) and any(map(is_message, output)))
    )


def _first(items: Any) -> JsonObject:
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


def read_reply(value: Any) -> list[Message]:
    """A model's answer: a provider's response, messages, a Content or plain text."""
    if isinstance(value, dict):
        if "status_code" in value and "body" in value:
            return read_reply(value["body"])
        if is_reply(value) or [] in (value.get("choices"), value.get("candidates")):
            if "choices" in value:
                return openai_chat.read_completion(value)
            if "output" not in value:
                return gemini.read_response(value)
            return read_items(value["output"], "assistant") or [failure(value.get("error") or "it is empty")]
        if isinstance(error := value.get("error"), dict) and "message" in error:
            return [failure(error["message"])]
        value = [value] if is_message(value) else value
    if isinstance(value, list) and any(is_message(item) and not is_part(item) for item in value):
        return read_items(value, "assistant")
    return [] if value is None else [as_message(value, "assistant")]
