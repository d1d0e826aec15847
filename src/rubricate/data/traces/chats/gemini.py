"""Gemini's responses, and the search behind them."""

from rubricate.data.traces.chats.openai_chat import or_empty_answer, read_message
from rubricate.data.traces.message import Message, empty_answer
from rubricate.data.traces.shapes import JsonObject, get, record_at, records_at, without
from rubricate.data.traces.unread import other_settings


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
        blocked = get(record_at(response, "prompt_feedback"), "block_reason")
        return [empty_answer(blocked or "the response has no candidates")]
    first = candidates[0]
    messages = or_empty_answer(read_message(record_at(first, "content"), "assistant"), get(first, "finish_reason"))
    add_grounding(messages[0], first)
    messages[0].notes += other_settings(first, "a candidate", "content")
    if len(candidates) > 1:
        messages[0].notes.append(f"the response has {len(candidates)} candidates; the first is graded")
    return messages
