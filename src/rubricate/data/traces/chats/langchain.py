"""LangChain's three dumps of a message, read as plain data."""

from rubricate.data.traces.chats.openai_chat import add_assistant_fields
from rubricate.data.traces.message import ROLES, Message
from rubricate.data.traces.shapes import JsonObject, record_at


def unwrap(record: JsonObject) -> JsonObject | None:
    """The message's fields with a `role`, or None if it is not LangChain's."""
    kind, fields = record.get("type"), record
    if "lc" in record and isinstance(record.get("id"), list) and record["id"]:
        kind, fields = record["id"][-1], record_at(record, "kwargs")
    elif isinstance(record.get("data"), dict):
        fields = record["data"]
    if not isinstance(kind, str) or "content" not in fields:
        return None
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    role = fields.get("role") if kind == "chat" else ROLES.get(kind)
    return fields | {"role": role} if role else None


def add_provider_fields(message: Message, fields: JsonObject) -> None:
    """`additional_kwargs` holds the provider's own message, which mostly restates the calls."""
    if extra := record_at(fields, "additional_kwargs"):
        add_assistant_fields(message, extra)
