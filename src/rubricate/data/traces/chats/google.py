"""The columns of Google's evaluation data sets that describe an agent and its run."""

from typing import Any

from rubricate.data.traces.agents import add_agents
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats.adk import add_events
from rubricate.data.traces.chats.messages import as_message, read_content, read_items
from rubricate.data.traces.shapes import JsonObject, as_record, camel, get, record_at, records_at, structure, text_at
from rubricate.data.traces.tools import read_tools

AGENT_DATA = ("agent_data", "agent_eval_data")
COLUMNS = ("developer_instruction", "tool_declarations", "intermediate_events", "agent_info", *AGENT_DATA)
_SPELLINGS = frozenset((*COLUMNS, *map(camel, COLUMNS)))


def has_columns(row: JsonObject) -> bool:
    return any(get(row, name) not in (None, "") for name in COLUMNS)


def _column(row: JsonObject, *names: str) -> Any:
    return structure(get(row, *names), f"`{names[0]}`")


def add_configuration(builder: Builder, row: JsonObject) -> None:
    """These columns also supply what a trace of another format lacks."""
    if _SPELLINGS.isdisjoint(row):
        return
    builder.instruct(read_content(get(row, "developer_instruction"))[0])
    if (tools := _column(row, "tool_declarations")) is not None:
        builder.declare(read_tools(tools))
    if info := as_record(_column(row, "agent_info"), "`agent_info`"):
        agents = record_at(info, "agents") or {text_at(info, "name") or "agent": info}
        add_agents(builder, agents, text_at(info, "root_agent_id"))


def add_run(builder: Builder, row: JsonObject) -> None:
    """Everything up to the row's `response`."""
    data = as_record(_column(row, *AGENT_DATA), "`agent_data`")
    add_agents(builder, record_at(data, "agents"))
    turns = records_at(data, "turns")
    if all(isinstance(get(turn, "turn_index"), int) for turn in turns):
        turns.sort(key=lambda turn: get(turn, "turn_index"))
    if len(turns) < 2:  # a longer trace is its own history
        builder.extend(read_items(_column(row, "conversation_history", "history")))
    events = [event for turn in turns for event in records_at(turn, "events")]
    prompt = get(row, "prompt", "source")
    if prompt is not None and not any(event.get("author") == "user" for event in events):
        builder.add(as_message(prompt, "user"))
    for event in events:
        if tools := get(event, "active_tools"):
            builder.declare(read_tools(tools))
    add_events(builder, events or _column(row, "intermediate_events"))
