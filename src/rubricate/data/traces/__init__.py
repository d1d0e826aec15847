"""Agent traces and chat logs of other tools, read into Cases. Nothing here does I/O.

A broken trace raises ValueError with the cause; the caller adds the file and the row.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats import adk, google
from rubricate.data.traces.chats.messages import is_message as is_message
from rubricate.data.traces.chats.messages import read_items
from rubricate.data.traces.objects import as_json
from rubricate.data.traces.rows import SYSTEM_KEYS, TRANSCRIPT_KEYS, read_row, unread_columns
from rubricate.data.traces.shapes import camel, structure
from rubricate.data.traces.spans.records import SPAN_FORMATS, is_span_record

FORMATS = ("google", *TRANSCRIPT_KEYS, "adk-evalset", *SPAN_FORMATS)

# Every trace has one of these keys. The columns that plain rows have too, such as `prompt`, are left out.
TRACE_KEYS = frozenset(
    spelling
    for name in (
        *google.COLUMNS,
        *TRANSCRIPT_KEYS.values(),
        *SYSTEM_KEYS,
        *("request", "body", "params", "custom_id", "tools", "functions", "output", "choices", "candidates"),
        *("eval_cases", "eval_id", "expected_tool_use", "resource_spans", "resource_logs", "steps", "stop_reason"),
    )
    for spelling in (name, camel(name))
)

_TOO_DEEP = "the trace is nested too deeply"


def read_trace(value: Any, *, format: str | None = None, adk_evalset: str | None = None) -> list[Case] | None:
    """The cases in a row, a JSON document, a list of messages or a framework's result; None if it is no trace."""
    _check(format)
    try:
        value = as_json(value)
        cases = _read(value, format, adk_evalset) if isinstance(value, dict | list) else None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if cases is None and format:
        key = TRANSCRIPT_KEYS.get(format)
        raise ValueError(f"this is not a trace in the format {format}" + (f": it has no `{key}`" if key else ""))
    return cases


def _read(value: Any, format: str | None, adk_evalset: str | None) -> list[Case] | None:
    first = value[0] if isinstance(value, list) and value else value
    if format in SPAN_FORMATS or (format is None and is_span_record(first)):
        return list(read_spans([value], format))
    if format == "adk-evalset" or (format is None and adk.is_evalset(value)):
        columns = unread_columns(value) if isinstance(value, dict) else {}
        return [replace(case, columns=columns) for case in adk.read_evalset(value, adk_evalset)]
    if isinstance(value, list):
        if not any(map(is_message, value)):
            return None
        is_session = isinstance(first, dict) and "author" in first
        value = {TRANSCRIPT_KEYS.get(format or "", "events" if is_session else "messages"): value}
    case = read_row(value, format)
    return None if case is None else [case]


def read_spans(values: Iterable[Any], format: str | None = None) -> Iterator[Case]:
    """One Case for each conversation in these OTLP envelopes, spans and log records."""
    from rubricate.data.traces.spans.grouping import read_conversations

    _check(format)
    if format and format not in SPAN_FORMATS:
        raise ValueError(f"these are spans, whose format is {' or '.join(SPAN_FORMATS)}, not {format}")
    try:
        yield from read_conversations(values, format)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def read_messages(value: Any) -> Conversation:
    """A history: a list of messages in any format, or that list as JSON text."""
    builder = Builder()
    builder.extend(read_items(structure(value, "the history")))
    return builder.conversation()


def _check(format: str | None) -> None:
    if format is not None and format not in FORMATS:
        raise ValueError(f"unknown trace format {format!r}; the formats are {', '.join(FORMATS)}")
