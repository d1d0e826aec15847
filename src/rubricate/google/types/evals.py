"""Rubrics and agents, under the names that Google's SDK keeps in `types.evals`."""

import inspect
from enum import StrEnum
from typing import Any, Self

from pydantic import Field

from rubricate.core.errors import UsageError
from rubricate.google.types.content import Content
from rubricate.google.types.shape import OpenShape, Raw, Shape


class Importance(StrEnum):
    IMPORTANCE_UNSPECIFIED = "IMPORTANCE_UNSPECIFIED"
    HIGH = "HIGH"
    MEDIUM = "MEDIUM"
    LOW = "LOW"


class RubricContentProperty(Shape):
    description: str | None = None


class RubricContent(Shape):
    property: RubricContentProperty | None = None


class Rubric(Shape):
    """Unlike `rubricate.Rubric`, it can be edited in place. The fields after `importance` are not Google's."""

    rubric_id: str | None = None
    content: RubricContent | None = None
    type: str | None = None
    importance: str | None = None
    source: str | None = None
    weight: float | None = None
    must_pass: bool | None = None
    check: Raw = None
    choices: list[str] | None = None
    expected: str | None = None
    quoted: bool | None = None

    @property
    def description(self) -> str | None:
        return self.content.property.description if self.content and self.content.property else None

    @classmethod
    def _fields_from_text(cls, text: str) -> dict[str, Any]:
        return {"content": {"property": {"description": text}}}


class RubricVerdict(OpenShape):
    """The fields after `reasoning` are not Google's."""

    evaluated_rubric: Rubric | None = None
    verdict: bool | None = None  # None when the judge abstained
    reasoning: str | None = None
    close: bool = False
    steps: tuple[int, ...] = ()
    measured: str | None = None
    doubtful: bool = False


class RubricGroup(Shape):
    group_id: str | None = None
    display_name: str | None = None
    rubrics: list[Rubric] | None = None


class Message(Shape):
    turn_id: str | None = None
    author: str | None = None
    content: Content | None = None
    creation_timestamp: Raw = None


class Event(Shape):
    event_id: str | None = None
    author: str | None = None
    content: Content | None = None
    creation_timestamp: Raw = None


class AgentEvent(Shape):
    author: str | None = None
    content: Content | None = None
    event_time: Raw = None
    state_delta: dict[str, Raw] | None = None
    active_tools: list[Raw] | None = None


class ConversationTurn(Shape):
    turn_index: int | None = None
    turn_id: str | None = None
    events: list[AgentEvent] | None = None


class AgentConfig(Shape):
    agent_id: str | None = None
    agent_type: str | None = None
    description: str | None = None
    instruction: str | None = None
    tools: list[Raw] | None = None
    sub_agents: list[str] | None = None

    @classmethod
    def from_agent(cls, agent: Any) -> Self:
        """From an agent of Google's ADK."""
        instruction = getattr(agent, "instruction", None)
        if callable(instruction):
            raise UsageError(f"The instruction of {agent.name} is a function. Give its text in an AgentConfig.")
        declarations = [one for tool in getattr(agent, "tools", None) or () if (one := _declaration(tool))]
        return cls(
            agent_id=agent.name,
            agent_type=type(agent).__name__,
            description=getattr(agent, "description", None),
            instruction=instruction,
            tools=[{"function_declarations": declarations}] if declarations else [],
            sub_agents=[child.name for child in getattr(agent, "sub_agents", ())],
        )


class AgentData(Shape):
    agents: dict[str, AgentConfig] | None = None
    turns: list[ConversationTurn] | None = None

    @classmethod
    def get_agents_map(cls, agent: Any) -> dict[str, AgentConfig]:
        agents = {agent.name: AgentConfig.from_agent(agent)}
        for child in getattr(agent, "sub_agents", ()):
            agents |= cls.get_agents_map(child)
        return agents


class AgentInfo(Shape):
    name: str | None = None
    root_agent_id: str | None = None
    agents: dict[str, AgentConfig] | None = None
    # Earlier releases of the SDK described a single agent with these.
    description: str | None = None
    instruction: str | None = None
    tool_declarations: list[Raw] | None = None

    @classmethod
    def load_from_agent(cls, agent: Any) -> Self:
        return cls(name=agent.name, root_agent_id=agent.name, agents=AgentData.get_agents_map(agent))


class SessionInput(Shape):
    user_id: str | None = None
    state: dict[str, Raw] | None = None
    app_name: str | None = None


class UserScenario(Shape):
    starting_prompt: str | None = None
    conversation_plan: str | None = None
    test_case_title: str | None = None


class UserSimulatorConfig(Shape):
    model_name: str | None = None
    model_configuration: Raw = None
    max_turn: int | None = Field(default=None, ge=1)


class UserScenarioGenerationConfig(Shape):
    model_name: str | None = None
    count: int | None = None
    generation_instruction: str | None = None
    environment_context: str | None = None
    # The SDK's other names for the three above.
    user_scenario_count: int | None = None
    simulation_instruction: str | None = None
    environment_data: str | None = None


def _declaration(tool: Any) -> Any:
    if hasattr(tool, "_get_declaration"):
        return tool._get_declaration()
    if not callable(tool):
        raise UsageError(f"The tools of {type(tool).__name__} cannot be listed. Declare them in an AgentConfig.")
    parameters = {name: one for name, one in inspect.signature(tool).parameters.items() if name != "tool_context"}
    named = {name: one for name, one in parameters.items() if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)}
    kinds = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
    schema = {
        "type": "object",
        "properties": {
            name: {"type": kinds[one.annotation]} if one.annotation in kinds else {} for name, one in named.items()
        },
        "required": [name for name, one in named.items() if one.default is one.empty],
    }
    return {"name": tool.__name__, "description": inspect.getdoc(tool) or "", "parameters": schema}
