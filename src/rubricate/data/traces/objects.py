"""Agent frameworks' result objects, as the rows that their dumps would be. No framework is imported."""

from collections.abc import Iterator
from typing import Any

from rubricate.core.json import to_jsonable
from rubricate.core.value import to_text
from rubricate.data.traces.shapes import JsonObject

_JSON = (str, dict, list, int, float, bool, type(None))


def open_results(value: Any) -> Any:
    """A result as a row, also where it is a row's `response`. Any other value is unchanged."""
    if type(value) is not dict:
        return _as_row(value) or value
    if type(response := value.get("response")) in _JSON or (row := _as_row(response)) is None:
        return value
    return {name: cell for name, cell in value.items() if name != "response"} | row


def as_json(value: Any) -> Any:
    """A result, or a row or list that holds objects, as JSON values. One that is JSON already is not copied."""
    value = open_results(value)
    cells = value.values() if type(value) is dict else [value]
    items = (item for cell in cells for item in (cell if type(cell) is list else [cell]))
    return value if all(type(item) in _JSON for item in items) else to_jsonable(value)


def _as_row(result: Any) -> JsonObject | None:
    if type(result) in _JSON:
        return None
    if hasattr(type(result), "to_input_list"):
        row = _openai_agents(result)
    elif hasattr(type(result), "all_messages"):
        row = {"messages": result.all_messages()} | _response(getattr(result, "output", None))
    elif type(result).__name__ == "AgentResult" and hasattr(result, "stop_reason"):
        row = {"messages": _strands_messages(result)} | _response(getattr(result, "structured_output", None))
    elif type(result).__name__ == "RunResult" and hasattr(result, "steps"):
        row = {"steps": result.steps}
    else:
        return None
    return dict(to_jsonable(row))


def _response(output: Any) -> JsonObject:
    """What the caller got, which a tool or a validator may have made, so that it is in no message."""
    if output is None or type(output).__name__ == "DeferredToolRequests":
        return {}
    value = output.model_dump(mode="json") if hasattr(output, "model_dump") else output
    return {"response": to_text(to_jsonable(value))}


def _openai_agents(result: Any) -> JsonObject:
    items, agent = result.to_input_list(), result.last_agent
    row = {"messages": items} | _response(result.final_output)
    if isinstance(agent.instructions, str):
        row["instructions"] = agent.instructions
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
        for tool in agent.tools
        if hasattr(tool, "params_json_schema")
    ]
    # Hand-offs, MCP servers and earlier agents add tools that are not listed here. Part of a list would fail them.
    called = {item.get("name") for item in to_jsonable(items) if item.get("type") == "function_call"}
    if called <= {tool["name"] for tool in tools}:
        row["tools"] = tools
    return row


def _strands_messages(result: Any) -> list[Any]:
    """The steps that led to a result are only in its metrics, which hold those of the agent's other turns too."""
    earlier: list[Any] = []
    for message in _traced(result.metrics.traces):
        if message is result.message:
            break
        is_answer = message["role"] == "assistant" and not any("toolUse" in block for block in message["content"])
        if is_answer:
            earlier.clear()
        else:
            earlier.append(message)
    return [*earlier, result.message]


def _traced(traces: Any) -> Iterator[Any]:
    for trace in traces:
        if trace.message:
            yield trace.message
        yield from _traced(trace.children)
