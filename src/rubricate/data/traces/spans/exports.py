"""The exports of Langfuse, LangSmith, MLflow and Phoenix, and the native trace of openai-agents, as spans."""

from collections.abc import Callable, Iterator
from typing import Any

from rubricate.core.json import json_or_text
from rubricate.core.value import to_text
from rubricate.data.traces.shapes import JsonObject, as_list, as_record, cell, get, record_at, records_at, text_at
from rubricate.data.traces.spans.span import Span, content_attributes, read_time

# An export's row gives spans, or records in OpenTelemetry's own shape.
_Reader = Callable[[JsonObject], Iterator[Span | JsonObject]]

_NO_RESPONSE_TEXT = (
    "the trace of openai-agents holds only the id of each response, not what was said; record the run with "
    "openinference-instrumentation-openai-agents, or save `result.to_input_list()`"
)
_ATTACHED = ("feedback_stats", "scores", "assessments", "tags", "metadata", "user_id")
_AGENTS_KINDS = {"generation": "LLM", "response": "LLM", "function": "TOOL", "agent": "AGENT", "custom": "CHAIN"}


def export_reader(row: JsonObject) -> _Reader | None:
    """The reader for this row, if it is one of an export."""
    if "prompt" in row and "response" in row:  # the user has already picked out what to grade
        return None
    if row.get("object") in ("trace", "trace.span"):
        return _openai_agents
    if "context.trace_id" in row and any(key.startswith("attributes.") for key in row):
        return _phoenix
    if "messages" in row:  # a chat log, whose other columns may have any names
        return None
    if "run_type" in row and "inputs" in row and "id" in row:
        return _langsmith
    if "observations" in row and (isinstance(row.get("trace"), dict) or row.keys() >= {"id", "timestamp", "input"}):
        return None if "response" in row else _langfuse_trace
    if str(row.get("type")).isupper() and "id" in row and get(row, "trace_id") and get(row, "start_time"):
        return None if "attributes" in row or "response" in row else _langfuse_observation
    if "info" in row and isinstance(row.get("data"), dict) and "spans" in row["data"]:
        return _mlflow_trace
    if "spans" in row and ("trace_metadata" in row or "request_metadata" in row):
        return _mlflow_row
    return None


def trace_fields(row: JsonObject) -> JsonObject:
    """The part of a row that speaks of the whole trace."""
    return next((row[key] for key in ("info", "trace") if isinstance(row.get(key), dict)), row)


def export_columns(row: JsonObject) -> JsonObject:
    """What people attached to a trace or a run, which is no part of its conversation."""
    holder = trace_fields(row)
    found = {name: cell(get(holder, name, f"attributes.{name}")) for name in _ATTACHED}
    if isinstance(extra := cell(row.get("extra")), dict):  # LangSmith's
        found["metadata"] = found["metadata"] or extra.get("metadata")
    return {name: value for name, value in found.items() if value}


def _filled(row: JsonObject) -> JsonObject:
    """A table writes an absent field as an empty cell."""
    return {key: value for key, value in row.items() if value not in (None, "")}


def _phoenix(row: JsonObject) -> Iterator[JsonObject]:
    row = _filled(row)
    attributes = {
        key.removeprefix("attributes."): value if key.endswith(".value") else cell(value)
        for key, value in row.items()
        if key.startswith("attributes.")
    }
    context = {"trace_id": row.get("context.trace_id", ""), "span_id": row.get("context.span_id", "")}
    events = cell(row.get("events"))
    yield row | {"context": context, "attributes": attributes, "events": events if isinstance(events, list) else []}


def _langsmith(run: JsonObject) -> Iterator[Span]:
    run = _filled(run)
    extra = as_record(cell(run.get("extra")), "`extra`")
    # The run's own `session_id` names its project.
    thread = text_at(record_at(extra, "metadata"), "thread_id", "session_id", "conversation_id")
    given, returned = cell(run.get("inputs")), cell(run.get("outputs"))
    if isinstance(given, dict) and (tools := record_at(extra, "invocation_params").get("tools")):
        given = {"tools": tools} | given
    if run.get("run_type") == "tool":
        given, returned = cell(_unwrap(given, "input")), _unwrap(returned, "output")
    id, parent = text_at(run, "id") or "", text_at(run, "parent_run_id") or ""
    yield Span(
        text_at(run, "trace_id") or parent or id,
        id,
        parent,
        text_at(run, "name") or "",
        read_time(run.get("start_time")),
        content_attributes(run.get("run_type"), given, returned, thread),
        error=to_text(run["error"]).strip().partition("\n")[0] or "failed" if run.get("error") else None,
    )
    for child in as_list(cell(run.get("child_runs")), "`child_runs`"):
        yield from _langsmith(as_record(child, "a child run"))


def _unwrap(value: Any, key: str) -> Any:
    return value[key] if isinstance(value, dict) and value.keys() == {key} else value


def _langfuse_trace(row: JsonObject) -> Iterator[Span]:
    trace = _filled(row["trace"] if isinstance(row.get("trace"), dict) else row)
    id = text_at(trace, "id") or ""
    root = _langfuse_span({"name": "trace"} | trace | {"trace_id": id, "id": f"trace {id}", "type": "SPAN"})
    yield root
    for observation in as_list(cell(row["observations"]), "`observations`"):
        if isinstance(observation, dict):
            span = _langfuse_span(_filled(observation) | {"trace_id": id})
            span.parent = span.parent or root.id
            yield span
        else:
            root.gaps = ["the export has only the ids of the trace's observations; export the observations themselves"]


def _langfuse_observation(row: JsonObject) -> Iterator[Span]:
    yield _langfuse_span(_filled(row))


def _langfuse_span(row: JsonObject) -> Span:
    given, returned = _decoded(row.get("input")), _decoded(row.get("output"))
    return Span(
        text_at(row, "trace_id") or "",
        text_at(row, "id") or "",
        text_at(row, "parent_observation_id") or "",
        text_at(row, "name") or "",
        read_time(get(row, "start_time")),
        content_attributes(row.get("type"), given, returned, text_at(row, "session_id")),
        error=text_at(row, "status_message") or "failed" if row.get("level") == "ERROR" else None,
    )


def _decoded(value: Any) -> Any:
    """Langfuse writes text as it is or as a JSON string, by the kind of export."""
    return json_or_text(value) if isinstance(value, str) and value.startswith('"') else value


def _mlflow_trace(trace: JsonObject) -> Iterator[Span | JsonObject]:
    yield from _mlflow_row(record_at(trace, "info") | {"spans": trace["data"]["spans"]})


def _mlflow_row(row: JsonObject) -> Iterator[Span | JsonObject]:
    metadata = as_record(cell(get(row, "trace_metadata", "request_metadata") or None), "`trace_metadata`")
    session = text_at(metadata, "mlflow.trace.session")
    spans = records_at({"spans": cell(row["spans"] or None)}, "spans")
    for span in spans:
        yield span | {"attributes": record_at(span, "attributes") | ({"session.id": session} if session else {})}
    if not spans:
        gap = "the trace was exported without its spans; search with `include_spans=True`"
        yield Span(text_at(row, "trace_id", "request_id") or "", "", "", "", 0, {"session.id": session}, gaps=[gap])


def _openai_agents(item: JsonObject) -> Iterator[Span]:
    id = text_at(item, "id") or ""
    if item["object"] == "trace":
        name = text_at(item, "workflow_name") or ""
        yield Span(id, id, "", name, 0, content_attributes("CHAIN", None, None, text_at(item, "group_id")))
        return
    data, trace = record_at(item, "span_data"), text_at(item, "trace_id") or ""
    kind = text_at(data, "type") or ""
    error = record_at(item, "error")
    yield Span(
        trace,
        id,
        text_at(item, "parent_id") or trace,
        text_at(data, "name") or kind,
        read_time(item.get("started_at")),
        content_attributes(_AGENTS_KINDS.get(kind, kind), data.get("input"), get(data, "output", "response")),
        error=": ".join(to_text(part) for part in (error.get("message"), error.get("data")) if part) or None,
        gaps=[_NO_RESPONSE_TEXT] if kind == "response" and not error and data.get("input") is None else [],
    )
