"""A span, whatever it was exported as, and access to its attributes."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from rubricate.core.json import decode_structure
from rubricate.data.traces.shapes import JsonObject, as_record, wrong

# Other tools' names for the kinds of span that OpenInference has.
_KINDS = {"GENERATION": "LLM", "CHAT_MODEL": "LLM", "EMBEDDINGS": "EMBEDDING", "PARSER": "PROMPT"} | dict.fromkeys(
    ("SPAN", "WORKFLOW", "TASK", "UNKNOWN"), "CHAIN"
)


class Event(Struct):
    name: str
    fields: JsonObject  # its attributes, and its body if it is a log record
    time: int = 0
    span: tuple[str, str] = ("", "")  # the trace and span that a log record belongs to


class Span(Struct):
    trace: str
    id: str
    parent: str
    name: str
    start: int
    attributes: JsonObject
    events: list[Event] = []
    error: str | None = None
    dropped: bool = False
    gaps: list[str] = []
    columns: JsonObject = {}  # an export's feedback, tags and metadata


def content_attributes(kind: Any, given: Any, returned: Any, session: Any = None) -> JsonObject:
    """A span's kind, input, output and session as OpenInference names them."""
    name = str(kind).upper()
    return {
        "openinference.span.kind": _KINDS.get(name, name),
        "input.value": given,
        "output.value": returned,
        "session.id": session,
    }


def read_time(value: Any) -> int:
    try:
        if isinstance(value, str) and not value.isdecimal():
            return round(datetime.fromisoformat(value).timestamp() * 1e6) * 1000
        return int(value or 0)
    except (ValueError, TypeError, OverflowError):
        raise wrong("a span's time", "nanoseconds or an ISO date", value) from None


def indexed(attributes: JsonObject, prefix: str) -> dict[int, JsonObject]:
    """The items of a list that is flattened to `prefix.N.key`, or nested under `prefix`, in order of N."""
    if isinstance(nested := decode_structure(attributes.get(prefix)), list):
        return {index: flattened(as_record(item, f"an item of `{prefix}`")) for index, item in enumerate(nested)}
    items: dict[int, JsonObject] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if index.isdecimal():
                items.setdefault(int(index), {})[rest] = value
    return dict(sorted(items.items()))


def flattened(record: JsonObject) -> JsonObject:
    """Nested objects as dotted keys. Values that are the user's own JSON stay whole."""
    flat: JsonObject = {}
    for key, value in record.items():
        if isinstance(value, dict) and not str(key).endswith(("arguments", "json_schema", "value", "content")):
            flat |= {f"{key}.{inner}": item for inner, item in flattened(value).items()}
        else:
            flat[str(key)] = value
    return flat
