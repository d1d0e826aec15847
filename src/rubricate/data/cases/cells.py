"""What one cell means. Each function raises ValueError, with the cause, for a value that it cannot use."""

from typing import Any

from rubricate.core.conversation import Media
from rubricate.core.json import decode_cell
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import column_key
from rubricate.core.value import to_text
from rubricate.data.media_paths import MediaFolders, is_data_url
from rubricate.data.tables.records import cell_text, is_blank
from rubricate.data.traces.chats.messages import is_message, read_content

_PART_KEYS = {
    *("text", "inline_data", "file_data", "function_call", "function_response", "thought", "thought_signature"),
    *("executable_code", "code_execution_result", "video_metadata", "media_resolution", "part_metadata"),
}
_PART_TYPES = ("text", "input_text", "output_text", "image", "image_url", "input_image", "tool_use", "thinking")
_PROSE_KEYS = {"text", "thought"}
_SPEAKERS = ("user", "assistant", "model", "system", "developer", "human", "ai")
_PASSAGE_BODIES = ("text", "page_content", "content")
_NOTHING: tuple[Any, ...] = (None, "", [], {})
_SPELLED_CONTENT = lazy_pattern(r"""\s*(?:\[\s*)?\{\s*["'](?:role|parts)["']""")


def read_id(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return (cell or "").strip() or None
    return to_text(cell) if isinstance(cell, list | dict) else cell_text(cell).strip()


def _is_part(value: Any, *, typed: bool) -> bool:
    if not isinstance(value, dict):
        return False
    keys = {column_key(key) for key, item in value.items() if item is not None}
    return (bool(keys) and keys <= _PART_KEYS) or (typed and value.get("type") in _PART_TYPES)


def is_content(value: Any) -> bool:
    """Whether it is a message or its parts. A model's own JSON answer may well have a key named "parts" or "text"."""
    if isinstance(value, list):
        return bool(value) and all(_is_part(part, typed=True) for part in value)
    if not isinstance(value, dict):
        return False
    if value.get("role") in _SPEAKERS:
        return not value.keys().isdisjoint(("parts", "content", "tool_calls")) or len(value) == 1
    if value.keys() <= {"role", "parts"}:
        return is_content(value.get("parts")) or value.get("parts") == []
    return _is_part(value, typed=False) and "text" not in value


def is_json_answer(value: Any) -> bool:
    """Whether a bare list that looks like a message's parts is rather a model's own JSON, as a list of tasks is."""
    if not isinstance(value, list) or not all(isinstance(one, dict) and one.keys() <= _PROSE_KEYS for one in value):
        return False
    thoughts = [one["thought"] for one in value if "thought" in one]
    return any(isinstance(thought, str) for thought in thoughts) or (len(value) > 1 and not thoughts)


def is_dialogue(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def structured(cell: Any) -> Any:
    """A cell that spells out a Content or a list of messages, decoded. Any other text stays as it is."""
    if isinstance(cell, str) and _SPELLED_CONTENT.match(cell):
        value = decode_cell(cell)
        if is_dialogue(value) or (isinstance(value, dict) and "parts" in value and is_content(value)):
            return value
    return cell


def text_and_media(value: Any) -> tuple[str | None, tuple[Media, ...]]:
    if value is None or isinstance(value, str):
        return value, ()
    if is_content(value):
        return read_content(value)
    return (cell_text(value) if isinstance(value, float) else to_text(value)), ()


def read_text(cell: Any) -> str | None:
    """A reference or an instruction; None if it is blank."""
    if cell is None:
        return None
    if isinstance(cell, dict) and cell.keys() == {"response"} and is_content(cell["response"]):
        cell = cell["response"]  # as in Google's EvalCase
    text, _ = text_and_media(structured(cell))
    return None if is_blank(text) else text


def read_reference(cell: Any) -> str | None:
    if isinstance(cell, str) and not _SPELLED_CONTENT.match(cell):  # as most are
        return cell if cell.strip() else None
    return to_text(cell) if is_json_answer(cell) else read_text(cell)


def read_context(cell: Any) -> tuple[str, ...] | None:
    if cell is None:
        return None
    if isinstance(cell, str):
        listed = decode_cell(cell) if cell.lstrip().startswith("[") else structured(cell)
        if not isinstance(listed, list) or all(isinstance(item, str | dict | None) for item in listed):
            cell = listed
    passages = map(_passage, cell if isinstance(cell, list) else [cell])
    return tuple(passage for passage in passages if passage and not passage.isspace())


def _passage(value: Any) -> str | None:
    if isinstance(value, dict) and not is_content(value):
        body = next((key for key in _PASSAGE_BODIES if isinstance(value.get(key), str)), None)
        if body:  # a retrieved document: its title or date may be what supports a claim
            about = (f"{key}: {to_text(item)}" for key, item in value.items() if key != body and item not in _NOTHING)
            return "\n".join([*about, value[body]])
    text, media = text_and_media(value)
    if media:
        raise ValueError("its context holds an image or other media, and a context can only be text")
    return text


def read_images(cell: Any, folders: MediaFolders) -> tuple[Media, ...]:
    """A path or URL, several on lines of their own, a list of them, or a Content."""
    value = decode_cell(cell)
    if is_blank(value):
        return ()
    if is_content(value):
        return tuple(map(folders.localised, text_and_media(value)[1]))
    if isinstance(value, str):
        value = [value] if is_data_url(value) else value.splitlines()
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"an image is given by its path, not as {to_text(value)[:60]}")
    return tuple(folders.named(item) for item in value if not is_blank(item))
