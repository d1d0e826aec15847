"""Agents' configurations, as Google's `agents` map and ADK's `agent_details` give them."""

from rubricate.core.conversation import Agent
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats.messages import read_content
from rubricate.data.traces.shapes import JsonObject, as_list, as_record, get, text_at
from rubricate.data.traces.tools import read_tools


def add_agents(builder: Builder, configs: JsonObject, root: str | None = None) -> None:
    """The root agent's instruction becomes the system instruction, unless there is one already."""
    for name, value in configs.items():
        config = as_record(value, f"agent {name!r}")
        declared = get(config, "tools", "tool_declarations")
        tools = read_tools(declared)
        if declared is not None:
            builder.declare(tools)
        builder.agents[name] = Agent(
            name,
            read_content(get(config, "instruction", "instructions"))[0] or None,
            text_at(config, "description"),
            tuple(tool.name for tool in tools),
            tuple(map(str, as_list(get(config, "sub_agents"), "`sub_agents`"))),
        )
    if configs and not builder.system:
        children = {child for name in configs for child in builder.agents[name].sub_agents}
        tops = [name for name in configs if name not in children] or list(configs)
        builder.instruct(builder.agents[root if root and root in configs else tops[0]].instruction)
