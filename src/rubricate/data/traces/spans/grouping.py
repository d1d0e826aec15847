"""Gathers spans, in any order and from any number of lines, into conversations."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, zip_longest
from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.text import shorten
from rubricate.data.traces.shapes import get
from rubricate.data.traces.spans import openinference, otel, vendors
from rubricate.data.traces.spans.activity import Activity, enclosing_run
from rubricate.data.traces.spans.records import read_record
from rubricate.data.traces.spans.span import Event, Span
from rubricate.data.traces.spans.stitching import Stitcher, message_key

_NO_PROMPT = "unlike the other traces, it holds no message from the user"

_Key = tuple[str, str]


def read_conversations(values: Iterable[Any], format: str | None) -> Iterator[Case]:
    activities = {key: _read(span, format) for key, span in _gather(values).items()}
    _inherit(activities)
    ordered = sorted(activities.values(), key=lambda activity: (activity.span.start, activity.depth))
    named_traces: dict[str, str] = {}
    for activity in ordered:
        if activity.conversation:
            named_traces.setdefault(activity.span.trace, activity.conversation)
    traces: dict[tuple[str | None, str], list[Activity]] = {}
    for activity in ordered:
        trace = activity.span.trace
        traces.setdefault((activity.conversation or named_traces.get(trace), trace), []).append(activity)
    conversations: dict[str, list[list[Activity]]] = {}
    endings: dict[int, str] = {}
    callers: dict[str | None, str] = {}  # by call id, for a tool span that is a trace by itself
    for (name, trace), members in traces.items():
        if all(one.kind == "other" and not (one.inputs or one.outputs or one.gaps or one.unread) for one in members):
            continue
        if not name and (call := members[0].call) and call.id:
            name = callers.get(call.id)
        name = name or _continued(members, trace, endings)
        conversations.setdefault(name, []).append(members)
        callers |= {call.id: name for member in members for message in member.outputs for call in message.calls}
    if not conversations:
        names = list(dict.fromkeys(key for activity in ordered for key in activity.span.attributes))
        raise ValueError(
            f"none of the {len(activities)} spans has {format or 'GenAI or OpenInference'} attributes with content. "
            f"They have {shorten(', '.join(names), 200) or 'no attributes'}. Export the spans of the model calls too"
        )
    retrieves = any(activity.kind == "retriever" for activity in ordered)
    asks = any(message.role == "user" for activity in ordered for message in activity.inputs)
    for name, runs in conversations.items():
        case = Stitcher().read(runs, name)
        case = replace(case, columns=_columns(runs) | case.columns)
        if asks and case.prompt is None and not (case.turn.media or case.conversation.gaps):
            case = replace(case, conversation=replace(case.conversation, gaps=(_NO_PROMPT,)))
        # Where the app retrieves, a trace that found nothing has an empty context, and not a missing one.
        yield replace(case, context=()) if retrieves and case.context is None else case


def _columns(runs: list[list[Activity]]) -> dict[str, Any]:
    """A later trace's value comes before an earlier one's, and an outer span's before those inside it."""
    spans = (one.span for run in runs for one in sorted(run, key=lambda one: -one.level))
    return {name: value for span in spans for name, value in span.columns.items()}


def _gather(values: Iterable[Any]) -> dict[_Key, Span]:
    spans: dict[_Key, Span] = {}
    logs: list[Event] = []
    for value in values:
        for record in value if isinstance(value, list) else [value]:
            for item in read_record(record):
                if isinstance(item, Event):
                    logs.append(item)
                else:
                    spans[item.trace, item.id or str(len(spans))] = item  # exporters may send a span twice
    for log in sorted(logs, key=lambda log: log.time):
        if log.name.startswith("gen_ai."):
            if log.span not in spans:
                spans[log.span] = Span(*log.span, "", "", log.time, {})
            spans[log.span].events.append(log)
    starts: dict[str, int] = {}
    for span in spans.values():
        if span.start:
            starts[span.trace] = min(span.start, starts.get(span.trace, span.start))
    for span in spans.values():
        span.start = span.start or starts.get(span.trace, 0)  # an export's record of a whole trace has no time
    return spans


def _read(span: Span, format: str | None) -> Activity:
    try:
        span.attributes = vendors.translate(span.attributes)
        inference = format == "openinference" if format else openinference.is_openinference(span)
        activity = openinference.read_span(span) if inference else otel.read_span(span)
    except ValueError as error:
        named = get(span.attributes, "gen_ai.conversation.id", "session.id")
        activity = Activity(span, conversation=None if named is None else str(named))
        activity.gaps.append(f"the span {span.name!r} could not be read: {error}")
    activity.gaps += span.gaps
    return activity


def _inherit(activities: dict[_Key, Activity]) -> None:
    """Each span learns its conversation, its agent and its depth from those above it."""
    children: dict[_Key, list[_Key]] = {}
    for key, activity in activities.items():
        children.setdefault((key[0], activity.span.parent), []).append(key)
    todo = [key for parent, keys in children.items() if parent not in activities for key in keys]
    while todo:
        key = todo.pop()
        parent = activities[key]
        for child_key in children.get(key, ()):
            child, parent.has_children = activities[child_key], True
            child.level = parent.level + 1
            child.conversation = child.conversation or parent.conversation
            child.agent = child.agent or (parent.call.name if parent.call else parent.agent)
            child.depth = parent.depth + (parent.kind in ("agent", "tool", "retriever"))
            if child.kind == "model" and parent.agent and child.agent != parent.agent:
                child.depth += 1  # a sub-agent that is named on its model call, and has no span of its own
            child.in_tool = parent.in_tool or parent.call is not None
            if parent.kind == child.kind == "model":
                # Two layers traced one call. Keep the outer one, unless it has no content.
                (child if parent.inputs else parent).kind = "other"
            todo.append(child_key)


def _continued(members: list[Activity], trace: str, endings: dict[int, str]) -> str:
    """With no conversation id, a trace belongs to the conversation whose whole history it starts with."""
    models = [member for member in members if member.kind == "model" and member.inputs and not member.in_tool]
    run = enclosing_run(members)
    if not models and not (run and run.inputs):
        return trace
    models = models or [one for one in members if one is run]

    def prefixes(model: Activity, with_outputs: bool) -> list[int]:
        messages = model.inputs + model.outputs if with_outputs else model.inputs
        if model.rewritten:  # only what the user and the agent said to each other stays the same
            messages = model.inputs + (run or model).outputs if with_outputs else model.inputs
            messages = [message for message in messages if message.texts]
        # Instrumentations drop the remark beside a call when it comes back as history, so it is left out.
        keys = [
            atom
            for message, following in zip_longest(messages, messages[1:])
            if message.calls or not (message.role == "assistant" and following and following.calls)
            for atom in message_key(replace(message, texts=[]) if message.calls else message)
        ]
        return list(accumulate(keys, lambda before, key: hash((before, key)), initial=0))

    known = next((prefix for prefix in reversed(prefixes(models[0], False)[1:]) if prefix in endings), None)
    name = trace if known is None else endings.pop(known)
    endings[prefixes(models[-1], True)[-1]] = name
    return name
