"""Spans and log records, from OTLP JSON envelopes, the Python SDK's `to_json()` or another tool's export."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rubricate.core.json import decode_structure
from rubricate.data.traces.shapes import JsonObject, as_record, get, record_at, records_at, text_at, wrong
from rubricate.data.traces.spans.exports import export_columns, export_reader, trace_fields
from rubricate.data.traces.spans.span import Event, Span, read_time

SPAN_FORMATS = ("otel-genai", "openinference")


def is_span_record(value: Any) -> bool:
    """Whether this is an OTLP envelope, a span, a log record that belongs to a span, or a row of an export."""
    return isinstance(value, dict) and (_is_opentelemetry(value) or export_reader(value) is not None)


def _is_opentelemetry(value: JsonObject) -> bool:
    if get(value, "resource_spans", "resource_logs") is not None:
        return True
    ids = value["context"] if isinstance(value.get("context"), dict) else value
    return isinstance(value.get("attributes"), dict | list) and None not in (get(ids, "trace_id"), get(ids, "span_id"))


def read_record(value: Any) -> Iterator[Span | Event]:
    if not is_span_record(value):
        raise wrong("a line among spans", "a span or an OTLP envelope", value)
    if not _is_opentelemetry(value) and (reader := export_reader(value)):
        try:
            columns = export_columns(value)
            for item in reader(value):
                span = item if isinstance(item, Span) else _span(item)
                span.columns = columns
                yield span
        except ValueError as error:
            yield _unreadable(get(trace_fields(value), "trace_id", "request_id", "id"), error)
        return
    if get(value, "resource_spans", "resource_logs") is None:
        yield _log(value) if "body" in value else _span(value)
    for resource in records_at(value, "resource_spans"):
        for scope in records_at(resource, "scope_spans", "instrumentation_library_spans"):
            yield from map(_span, records_at(scope, "spans"))
    for resource in records_at(value, "resource_logs"):
        for scope in records_at(resource, "scope_logs"):
            yield from map(_log, records_at(scope, "log_records"))


def _unreadable(trace: Any, error: ValueError) -> Span:
    return Span(str(trace), "", "", "", 0, {}, gaps=[f"a span could not be read: {error}"])


def _span(span: JsonObject) -> Span:
    try:
        return _whole_span(span)
    except ValueError as error:
        return _unreadable(_id(record_at(span, "context") or span, "trace_id"), error)


def _whole_span(span: JsonObject) -> Span:
    ids = record_at(span, "context") or span
    events = [Event(text_at(event, "name") or "", _attributes(event)) for event in records_at(span, "events")]
    attributes = _attributes(span)
    status = span.get("status")
    status = status if isinstance(status, dict) else {}
    code = get(status, "code", "status_code") or get(span, "status_code")
    error = None
    if code in (2, "2", "ERROR", "STATUS_CODE_ERROR") or attributes.get("error.type"):
        raised = next((event.fields.get("exception.message") for event in events if event.name == "exception"), None)
        said = get(status, "message", "description") or get(span, "status_message")
        error = str(said or raised or attributes.get("error.type") or "failed")
    if kind := get(span, "span_kind"):
        attributes.setdefault("openinference.span.kind", kind)
    return Span(
        _id(ids, "trace_id"),
        _id(ids, "span_id"),
        _id(span, "parent_span_id", "parent_id"),
        text_at(span, "name") or "",
        read_time(get(span, "start_time_unix_nano", "start_time")),
        attributes,
        events,
        error,
        get(span, "dropped_attributes_count") not in (None, 0, "0"),
    )


def _log(record: JsonObject) -> Event:
    fields = _attributes(record)
    body = record.get("body")
    if isinstance(body, dict) and get(body, "kvlist_value", "string_value") is not None:
        body = _value(body)
    if isinstance(body := decode_structure(body), dict):
        fields |= body
    name = text_at(record, "event_name") or str(fields.get("event.name"))
    time = read_time(get(record, "time_unix_nano", "timestamp", "observed_time_unix_nano", "observed_timestamp"))
    return Event(name, fields, time, (_id(record, "trace_id"), _id(record, "span_id")))


def _id(record: JsonObject, *names: str) -> str:
    text = text_at(record, *names) or ""
    if len(text) in (12, 24) and text.endswith("="):
        with suppress(ValueError):
            return base64.b64decode(text, altchars=b"-_").hex()
    return text.removeprefix("0x").lower()


def _attributes(holder: JsonObject, name: str = "attributes") -> JsonObject:
    if isinstance(plain := holder.get(name), dict):
        return dict(plain)
    return {str(pair.get("key")): _value(pair.get("value")) for pair in records_at(holder, name)}


def _value(value: Any) -> Any:
    value = as_record(value, "an attribute's value")
    if (scalar := get(value, "string_value", "bool_value", "double_value", "bytes_value")) is not None:
        return scalar
    if (number := text_at(value, "int_value")) is not None:
        return int(number)
    if get(value, "array_value") is not None:
        return [_value(item) for item in records_at(record_at(value, "array_value"), "values")]
    if get(value, "kvlist_value") is not None:
        return _attributes(record_at(value, "kvlist_value"), "values")
    return None
