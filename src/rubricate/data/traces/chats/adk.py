"""Google ADK: saved sessions and eval sets."""

from typing import Any

from rubricate.core.case import Case
from rubricate.core.rubric import Rubric
from rubricate.core.text import option
from rubricate.data.traces.agents import add_agents
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats.messages import as_message, read_all, read_content
from rubricate.data.traces.shapes import JsonObject, as_list, as_record, get, record_at, records_at, text_at, wrong
from rubricate.data.traces.unread import other_settings

_USES = ("run", "reference")
_CASE_KEYS = ("conversation", "conversation_scenario", "session_input", "rubrics")
_INVOCATION_KEYS = ("user_content", "final_response", "intermediate_data", "rubrics", "app_details")
_DATA_KEYS = ("invocation_events", "intermediate_responses", "tool_uses", "tool_responses")


def add_events(builder: Builder, events: Any) -> None:
    messages = read_all(events, "assistant")
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        for call in message.calls:
            call.built_in |= call.name == "transfer_to_agent"  # the framework's own, and rarely declared
        if message.error and message.texts == [""] and following and following.role == "assistant":
            continue  # a failed model call that was tried again
        builder.add(message)


def add_session(builder: Builder, value: Any) -> None:
    events = [as_record(event, "an event") for event in as_list(value, "`events`")]
    starts: dict[str | None, int] = {}
    for index, event in enumerate(events):
        starts.setdefault(text_at(event, "invocation_id"), index)
    # Read backwards, as ADK does, so that a later rewind can undo an earlier one.
    kept: list[JsonObject] = []
    index = len(events) - 1
    while index >= 0:
        event = events[index]
        if target := text_at(record_at(event, "actions"), "rewind_before_invocation_id"):
            index = min(index, starts.get(target, index))
        elif not event.get("partial"):
            kept.append(event)
        elif not kept:
            builder.gap("the session ends in the middle of a streamed reply")
        index -= 1
    add_events(builder, kept[::-1])


def is_evalset(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict) and is_evalset(value[0])
    return (
        isinstance(get(value, "eval_cases"), list)
        or (
            get(value, "eval_id") is not None
            and isinstance(get(value, "conversation_scenario", "conversation"), list | dict)
        )
        or ("query" in value and isinstance(value.get("expected_tool_use"), list))
        or (isinstance(data := value.get("data"), list) and "name" in value and is_evalset(data))
    )


def read_evalset(value: Any, use: str | None) -> list[Case]:
    if use not in _USES:
        raise ValueError(
            "an ADK eval set usually records the expected behaviour, not a run. "
            f"Pass {option('adk_evalset', 'run')} to grade what it records, "
            f"or {option('adk_evalset', 'reference')} to use that as the reference"
        )
    cases = []
    for number, case in enumerate(_cases(value), 1):
        try:
            cases.append(_read_case(case, use == "reference"))
        except ValueError as error:
            raise ValueError(f"eval case {number}: {error}") from None
    if not cases:
        raise ValueError("the ADK eval set has no cases")
    return cases


def _cases(value: Any) -> list[JsonObject]:
    if isinstance(value, dict) and get(value, "eval_cases") is not None:
        return records_at(value, "eval_cases")
    items = [as_record(item, "an eval case") for item in (value if isinstance(value, list) else [value])]
    if items and "query" in items[0]:
        items = [{"data": items}]
    return [
        {"eval_id": item.get("name"), "conversation": [_from_old_layout(turn) for turn in records_at(item, "data")]}
        if "data" in item
        else item
        for item in items
    ]


def _from_old_layout(turn: JsonObject) -> JsonObject:
    calls = records_at(turn, "expected_tool_use")
    return {
        "user_content": turn.get("query"),
        "final_response": turn.get("reference"),
        "intermediate_data": {
            "tool_uses": [{"name": call.get("tool_name"), "args": call.get("tool_input")} for call in calls],
            "intermediate_responses": [
                [said.get("author"), said.get("text")]
                for said in records_at(turn, "expected_intermediate_agent_responses")
            ],
        },
    }


def _read_case(case: JsonObject, as_reference: bool) -> Case:
    builder = Builder()
    builder.note(*other_settings(case, "the eval case", *_CASE_KEYS))
    invocations = records_at(case, "conversation")
    if not invocations:
        builder.gap("the eval case has no transcript, only a scenario for a simulated user")
    reference = None
    for invocation in invocations:
        builder.note(*other_settings(invocation, "an invocation", *_INVOCATION_KEYS))
        add_agents(builder, record_at(record_at(invocation, "app_details"), "agent_details"))
        builder.add(as_message(get(invocation, "user_content"), "user"))
        if as_reference and invocation is invocations[-1]:
            reference = read_content(get(invocation, "final_response"))[0]
        else:
            _add_invocation(builder, invocation)
    if any(get(invocation, "rubrics") for invocation in invocations[:-1]):
        builder.note("rubrics on earlier invocations are not applied, since the last one is graded")
    groups: dict[str, list[Rubric]] = {}
    for rubric in (item for holder in (case, *invocations[-1:]) for item in records_at(holder, "rubrics")):
        text = text_at(record_at(rubric, "rubric_content"), "text_property") or text_at(rubric, "description")
        if not text:
            raise wrong("a rubric", "given a `rubric_content.text_property`", rubric)
        kind = text_at(rubric, "type")
        groups.setdefault(kind or "adk_rubrics", []).append(
            Rubric.of(text, rubric_id=text_at(rubric, "rubric_id"), type=kind)
        )
    return builder.case(
        id=text_at(case, "eval_id"),
        reference=reference,
        rubric_groups={name: tuple(rubrics) for name, rubrics in groups.items()},
        awaits_response=bool(invocations) and (as_reference or not builder.replied),
    )


def _add_invocation(builder: Builder, invocation: JsonObject) -> None:
    data = record_at(invocation, "intermediate_data")
    builder.note(*other_settings(data, "`intermediate_data`", *_DATA_KEYS))
    events = records_at(data, "invocation_events")
    add_events(builder, events)
    for pair in as_list(get(data, "intermediate_responses"), "`intermediate_responses`"):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise wrong("an intermediate response", "[author, parts]", pair)
        add_events(builder, [{"author": pair[0] or "model", "content": pair[1]}])
    # This layout does not say which calls ran together, so each is a step and their order is kept.
    for call in records_at(data, "tool_uses"):
        add_events(builder, [{"author": "model", "content": {"parts": [{"function_call": call}]}}])
    builder.add(as_message([{"function_response": result} for result in records_at(data, "tool_responses")], "tool"))
    if (content := get(invocation, "final_response")) is not None:
        final = as_message(content, "assistant")
        final.agent = text_at(events[-1], "author") if events else None
        if not builder.just_said(final):
            builder.add(final)
