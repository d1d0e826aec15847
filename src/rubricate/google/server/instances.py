"""An `instance` of a request, as a Case.

The trace readers do the work. The readers of data files are kept out of it, because they open the paths that rows name.
"""

from typing import Any

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.conversation import Step
from rubricate.core.text import shorten
from rubricate.data import traces
from rubricate.data.cases.cells import read_context
from rubricate.data.rubric_files.criteria import read_rubric_groups
from rubricate.data.traces.chats.messages import read_content
from rubricate.data.traces.shapes import JsonObject, as_list, as_record, get, record_at, records_at, text_at, wrong
from rubricate.google.server.errors import refuse_others
from rubricate.google.server.rubrics import unfold_answer

_FIELDS = ("prompt", "response", "reference", "rubric_groups", "other_data", "agent_eval_data", "agent_data")


def read_instance(instance: JsonObject) -> Case:
    """Raises ValueError for a wrong shape. Whether a metric has what it needs is for the Plan to say."""
    refuse_others(instance, "`instance`", *_FIELDS)
    prompt, response, reference = (_data(instance.get(name), name) for name in ("prompt", "response", "reference"))
    other_data = record_at(instance, "other_data")
    refuse_others(other_data, "`other_data`", "map_instance")
    others = {name: _data(value, shorten(name)) for name, value in record_at(other_data, "map_instance").items()}
    context = _context(others.pop("context", []))
    columns = {name: _text(contents) for name, contents in others.items()}
    configuration = {
        "developer_instruction": get(columns, "developer_instruction", "system_instruction"),
        "tool_declarations": get(columns, "tool_declarations"),
    }
    case = read_exchange(prompt, response, record_at(instance, "agent_eval_data", "agent_data"), configuration)
    groups = record_at(instance, "rubric_groups")
    return replace(
        case,
        context=case.context if context is None else context,
        reference=_text(reference),
        rubric_groups={name: tuple(map(unfold_answer, group)) for name, group in read_rubric_groups(groups).items()}
        if groups
        else {},
        columns={name: text for name, text in columns.items() if text is not None},
    )


def read_exchange(
    prompt: list[JsonObject], response: list[JsonObject], agent_data: JsonObject, configuration: JsonObject
) -> Case:
    """The SDK always sends `agent_data`: the row's own trace, or else one turn made of its prompt and response."""
    refuse_others(agent_data, "`agent_eval_data`", "agents", "turns")
    history = _with_roles(prompt)
    asked = history.pop() if history and history[-1]["role"] == "user" else None
    turns = records_at(agent_data, "turns")
    events = [event for turn in turns for event in records_at(turn, "events")]
    restated = len(turns) == 1 and bool(events) and _restates(events[-1], response)
    row = {
        **configuration,
        "history": history,
        "prompt": asked if asked and asked["parts"] else None,
        "response": {"role": "model", "parts": [p for one in response for p in one["parts"]]} if response else None,
    }
    is_trace = (bool(events) and not restated) or any(get(event, "active_tools") for event in events)
    if is_trace:
        row["agent_data"] = agent_data
    else:
        if agents := record_at(agent_data, "agents"):
            row["agent_info"] = {"agents": agents}
        if events and events[0].get("author") == "user":
            row["prompt"] = None  # the first event says it
        row["intermediate_events"] = events[:-1]
    cases = traces.read_trace(row, format="google")
    assert cases
    case = replace(cases[0], id="instance", where="The instance")

    # A response with no text is still the answer. An earlier text must not be graded in its place.
    if is_trace:
        earlier = len(traces.read_messages(history).turns) if history and len(turns) < 2 else 0
        is_open = case.awaits_response or case.answer_turn < earlier
        return _answered_with_nothing(case) if is_open and 0 < earlier < len(case.conversation.turns) else case
    if response and case.conversation.turns:
        steps = case.conversation.turns[-1].steps
        if not steps or not steps[-1].answers:
            return _answered_with_nothing(case)
    return case if response else replace(case, awaits_response=True)


def read_contents(value: Any, what: str) -> list[JsonObject]:
    contents = [as_record(item, f"an item of {what}") for item in as_list(value, what)]
    for content in contents:
        refuse_others(content, f"an item of {what}", "role", "parts")
    return [{"role": text_at(content, "role"), "parts": records_at(content, "parts")} for content in contents]


def _data(value: Any, name: str) -> list[JsonObject]:
    """{text} or {contents: {contents: [Content]}}, as a list of Contents."""
    if value is None:
        return []
    if not isinstance(value, dict):
        raise wrong(f"`{name}`", 'an object such as {"text": "..."}', value)
    refuse_others(value, f"`{name}`", "text", "contents")
    if (text := text_at(value, "text")) is not None:
        return [{"role": None, "parts": [{"text": text}]}]
    return read_contents(record_at(value, "contents").get("contents"), f"`{name}.contents.contents`")


def _text(contents: list[JsonObject]) -> str | None:
    """None unless it is all text."""
    if not contents:
        return None
    text, media = read_content([part for content in contents for part in content["parts"]])
    return None if media else text


def _context(contents: list[JsonObject]) -> tuple[str, ...] | None:
    if len(contents) == 1 and (text := _text(contents)) is not None:
        return read_context(text)  # a list of passages arrives as JSON text
    return read_context([content for content in contents if content["parts"]]) if contents else None


def _with_roles(contents: list[JsonObject]) -> list[JsonObject]:
    """The last Content is the user's unless it says otherwise, and those with no role take turns before it."""
    named, role = [], "model"
    for content in reversed(contents):
        role = content["role"] or ("model" if role == "user" else "user")
        named.append({**content, "role": role})
    return named[::-1]


def _restates(event: JsonObject, response: list[JsonObject]) -> bool:
    if event.get("author") != "model" or len(response) != 1 or not isinstance(event.get("content"), dict):
        return False
    return bool((event["content"].get("parts") or []) == response[0]["parts"])


def _answered_with_nothing(case: Case) -> Case:
    *earlier, last = case.conversation.turns
    turns = (*earlier, replace(last, steps=(*last.steps, Step(""))))
    return replace(case, conversation=replace(case.conversation, turns=turns), awaits_response=False, app_error=None)
