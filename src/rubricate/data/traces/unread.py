"""What a reader did not understand. It takes the keys that it knows from a copy, and accounts here for the rest."""

import re
from functools import lru_cache
from typing import Any, Literal

from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import column_key, one_line, shorten
from rubricate.core.value import to_text
from rubricate.data.notes import UNSHOWN
from rubricate.data.traces.message import Message
from rubricate.data.traces.shapes import JsonObject

# Keys that describe a message or how it was made, and never hold what was said or done.
_BOOKKEEPING = lazy_pattern(
    r"(.*_)?(ids?|at|time|timestamp|timing|duration|index|idx|usage|tokens|cost|meta|metadata|signature|digests?"
    r"|type|kind|role|name|status|state|reason|version|model|provider|logprobs)|provider_.*|cache_.*"
    r"|object|created|phase|channel|detail|stop_sequence|encrypted_content|canonical_system|ui_visibility|extras"
    r"|requestor|raw|raw_data|branch|caller|service_tier|system_fingerprint|media_resolution"
    r"|gen_ai\.system|event\.name|(.*_)?(api_?key|token|secret|password|authorization|headers|credentials)"
)
# Keys under which other formats keep what was said or done.
_CONTENT = lazy_pattern(
    r"(content|text|part|value|message|input|output|result|response|answer|arg|argument|param|parameter|call|action"
    r"|observation|image|audio|video|file|document|(.*_)?attachment"
    r"|(tool|function)s?_(call|called|use|used|input|arg|argument|output|result|response|invocation))s?"
)
# What a request or a response says of how the model was run.
_SETTINGS = lazy_pattern(
    r".*_(config|options|settings|format|choice|filter_results|details|ratings|effort|bias)|prompt_(cache_.*|feedback)"
    r"|config|stop|stop_sequences|reasoning|thinking|truncation|user|include|billing|metrics|modalities|labels"
    r"|verbosity|output_text|safety_identifier"
)
_SECRET = lazy_pattern(r'(api.?key|token|secret|password|authorization)"\s*:', re.IGNORECASE)
_NOTHING: tuple[Any, ...] = (None, "", [], {}, ())


@lru_cache(maxsize=1024)
def _sort_of(key: str) -> Literal["bookkeeping", "content", "other"]:
    name = column_key(key)
    return "content" if _CONTENT.fullmatch(name) else "bookkeeping" if _BOOKKEEPING.fullmatch(name) else "other"


def account(message: Message, rest: JsonObject, what: str, *, empty: bool = False) -> None:
    """A key that may hold content is a gap, and any other a note. `empty` says that no content was found elsewhere."""
    for key, value in rest.items():
        if (sort := _sort_of(str(key))) == "bookkeeping" or value in _NOTHING:
            continue
        is_flag = isinstance(value, int) and (isinstance(value, bool) or value == 0)
        if sort == "content" and (value == message.text or (is_flag and message.text and not empty)):
            continue
        if sort == "content" or (empty and not isinstance(value, int | float)):
            message.gaps.append(
                f"{what} has `{key}`, which is not understood: {shown(value)}. "
                "Give it the key that OpenAI's chat format uses, or move it under `metadata` if it is not to be graded"
            )
        else:
            _note(message, what, key, value)


def other_settings(envelope: JsonObject, what: str, *read: str) -> list[str]:
    """Notes on the keys of a request or a response that are neither read nor known as settings."""
    found = Message("tool")
    for key, value in envelope.items():
        name = column_key(str(key))
        if name == "text" and isinstance(value, dict) and value.keys() <= {"format", "verbosity"}:
            continue
        if name not in read and not _SETTINGS.fullmatch(name) and _sort_of(name) != "bookkeeping":
            _note(found, what, key, value)
    return found.notes


def _note(message: Message, what: str, key: str, value: Any) -> None:
    if value not in _NOTHING and not isinstance(value, int | float):  # a number is a weight, a count or a flag
        message.notes.append(f"{what} has `{key}`{UNSHOWN}{shown(value)}")


def unknown(message: Message, what: str, value: Any) -> None:
    """A whole part or item of a kind that no reader knows."""
    message.gaps.append(
        f"{what} is not understood: {shown(value)}. Rewrite it as text, a tool call or a tool result, or remove it"
    )


def shown(value: Any) -> str:
    """The start of a value, for a note or a gap."""
    try:
        text = shorten(one_line(to_text(value)), 200)
    except TypeError:  # an object that is not JSON
        return type(value).__name__
    return "(left out, as it may hold a key)" if _SECRET.search(text) else text
