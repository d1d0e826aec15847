"""Gemini's contents and responses. OpenTelemetry's `{role, parts}` messages have the same outline."""

from rubricate.data.traces.message import Message, Role, failure
from rubricate.data.traces.parts import add_parts
from rubricate.data.traces.shapes import JsonObject, get, record_at, records_at, text_at, without


def read_message(record: JsonObject, role: Role) -> Message:
    message = Message(role)
    add_parts(message, record.get("parts"))
    if role == "assistant":
        message.agent = text_at(record, "name")
    elif role == "tool" and (message.texts or message.media):
        message.evidence("unknown_tool", message.text).media = tuple(message.media)
    return message


def add_grounding(message: Message, holder: JsonObject) -> None:
    """The search behind a reply. `groundingSupports` only quotes the reply itself, so it is not evidence."""
    metadata = record_at(holder, "grounding_metadata")
    sources = [without(chunk) for chunk in records_at(metadata, "grounding_chunks")]
    queries = get(metadata, "web_search_queries")
    if sources or queries:
        name = "google_search" if queries else "retrieval"
        message.evidence(name, sources, {"queries": queries or get(metadata, "retrieval_queries") or []})


def read_response(response: JsonObject) -> list[Message]:
    candidates = records_at(response, "candidates")
    if not candidates:
        return [
            failure(get(record_at(response, "prompt_feedback"), "block_reason") or "the response has no candidates")
        ]
    first = candidates[0]
    message = read_message(record_at(first, "content"), "assistant")
    if not (message.texts or message.calls or message.media):
        empty = failure(get(first, "finish_reason") or "it is empty")
        return [message, empty] if message.thoughts else [empty]
    add_grounding(message, first)
    if len(candidates) > 1:
        message.notes.append(f"the response has {len(candidates)} candidates; the first is graded")
    return [message]
