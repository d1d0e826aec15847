"""LangChain's three dumps of a message, read as plain data."""

from rubricate.data.traces.message import ROLES
from rubricate.data.traces.shapes import JsonObject, record_at, without


def unwrap(record: JsonObject) -> JsonObject | None:
    """The message's fields with a `role`, or None if it is not LangChain's."""
    kind, fields = record.get("type"), record
    if "lc" in record and isinstance(record.get("id"), list) and record["id"]:
        kind, fields = record["id"][-1], _merged(without(record, "lc", "id", "kwargs"), record_at(record, "kwargs"))
    elif isinstance(record.get("data"), dict):
        fields = _merged(without(record, "data"), record["data"])
    if not isinstance(kind, str) or "content" not in fields:
        return None
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    role = fields.get("role") if kind == "chat" else ROLES.get(kind)
    return fields | {"role": role} if role else None


def _merged(wrapper: JsonObject, fields: JsonObject) -> JsonObject:
    """The wrapper's own keys go along, so that they are accounted for too."""
    return {f"outer_{key}" if key in fields else key: value for key, value in wrapper.items()} | fields
