"""`generate_conversation_scenarios`: scenarios for a simulated user, as a dataset."""

from collections.abc import Mapping
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.value import to_plain
from rubricate.data.traces.builder import Builder
from rubricate.data.traces.chats.google import add_configuration
from rubricate.google import types
from rubricate.metrics.prompting import join
from rubricate.run.scenarios import draft_scenarios


async def generate_scenarios(
    agent_info: object, config: types.UserScenarioGenerationConfig, options: Mapping[str, Any]
) -> types.EvaluationDataset:
    """`options` are those of the judge, which writes them."""
    builder = Builder()
    add_configuration(builder, {"agent_info": to_jsonable(types.AgentInfo.model_validate(agent_info))})
    agent = builder.conversation()
    others = (
        f"The agent {one.name}: {one.instruction}"
        for one in agent.agents
        if one.instruction not in (None, agent.system)
    )
    if not (system := join(agent.system, *others)) and not agent.tools:
        raise UsageError("agent_info has no instruction and no tools to write scenarios from.")
    environment = config.environment_context or config.environment_data
    guidelines = join(
        config.generation_instruction or config.simulation_instruction,
        environment and f"What the agent's environment holds:\n{environment}",
    )
    given = {
        "system": system or None,
        "tools": to_plain(agent.tools),
        "count": config.user_scenario_count if config.count is None else config.count,
        "guidelines": guidelines or None,
    }
    drafted = await draft_scenarios({**options, **given})
    scenarios = [
        types.UserScenario(
            starting_prompt=row["starting_prompt"],
            conversation_plan=row["conversation_plan"],
            test_case_title=row["title"],
        )
        for row in drafted
    ]
    return types.EvaluationDataset(
        eval_dataset_df=[scenario.to_json_dict() for scenario in scenarios],
        eval_cases=[types.EvalCase(user_scenario=scenario) for scenario in scenarios],
        usage=drafted.usage,
        estimate=drafted.estimate,
        notes=drafted.notes,
    )
