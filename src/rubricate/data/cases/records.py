"""The rows of a dataset, before they are cases."""

from collections.abc import Iterator
from typing import Any

from rubricate.core.text import column_key
from rubricate.data.cases.columns import FIELDS
from rubricate.data.cases.options import ReadOptions
from rubricate.data.cases.other_names import FIELD_OF
from rubricate.data.notes import OnNote, ignore
from rubricate.data.tables import read_records
from rubricate.data.tables.records import Record

_MAIN_INPUTS = ("prompt", "response")
_OTHER_NAMES = {key: field for key, field in FIELD_OF.items() if key not in ("source", "target", "instruction")}
_TRACE_NAMES = ("conversation_history", "agent_data", "intermediate_events", "request", "trace_id", "context.trace_id")
_HEADER_NAMES = (*FIELDS, *_OTHER_NAMES, *_TRACE_NAMES)


def dataset_records(source: Any, options: ReadOptions, note: OnNote = ignore) -> Iterator[Record]:
    renamed = {column_key(theirs): column_key(ours) for ours, theirs in options.columns.items()}
    fields = {field: field for field in _MAIN_INPUTS} | _OTHER_NAMES | renamed
    return read_records(
        source,
        encoding=options.encoding,
        names=[*_HEADER_NAMES, *renamed],
        verbatim=True,
        as_shown=True,
        essential={key: field for key, field in fields.items() if field in _MAIN_INPUTS},
        note=note,
    )
