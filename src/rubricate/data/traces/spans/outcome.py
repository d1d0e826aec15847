"""How a run ended, and what in its spans was not read."""

from rubricate.data.traces.builder import Builder
from rubricate.data.traces.spans.activity import Activity


def spans_around(activity: Activity, trace: list[Activity]) -> list[Activity]:
    """This span and those that it runs within, from the inside out."""
    others = {one.span.id: one for one in trace if one is not activity}
    around = [activity]
    while parent := others.pop(around[-1].span.parent, None):
        around.append(parent)
    return around


def run_error(around: list[Activity], answered: bool) -> str | None:
    """Why the run failed. After an answer, only the failure of an agent or of the whole run counts."""
    for activity in around:
        is_run = activity.kind == "agent" or (activity is around[-1] and activity.kind == "other" and activity.inputs)
        if activity.span.error and (is_run or not answered):
            return activity.span.error
    return None


def not_understood(activity: Activity) -> str:
    return (
        f"the span {activity.span.name!r} was not understood: {activity.unread}; export the spans of the model calls "
        "too, with GenAI or OpenInference attributes"
    )


def report_unread(builder: Builder, trace: list[Activity], lead: Activity | None) -> None:
    """Content that was not read is a gap where it may be the conversation, and a note beside a conversation."""
    if lead and lead.kind != "model":
        builder.note("a trace has no model span, so only what the run itself recorded is read")
    for activity in trace:
        if activity.other_fields and (activity is lead or activity.kind == "model"):
            names = ", ".join(f"`{name}`" for name in dict.fromkeys(activity.other_fields))
            builder.note(f"the span {activity.span.name!r} also has {names}, which no judge is shown")
        is_step = activity.kind == "other" and not activity.has_children and not activity.in_tool
        if activity.unread and (lead is None or activity is lead):
            builder.gap(not_understood(activity))
        elif is_step and activity is not lead and (activity.unread or activity.inputs or activity.outputs):
            builder.note(
                f"the span {activity.span.name!r} is no model call, tool or retrieval, so no judge is shown it"
            )
