"""Drafting scenarios for a simulated user from an agent's instruction and tools."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rubricate.core.conversation import Conversation
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import STRING, Json, Question, list_of, record
from rubricate.core.text import option
from rubricate.core.value import to_json
from rubricate.data.cases import declared_tools
from rubricate.data.tables.writing import write_table
from rubricate.judges.spec import EXAMPLE_JUDGE
from rubricate.metrics.procedures.asking import together
from rubricate.metrics.prompting import fence, join, numbered, prompt
from rubricate.metrics.prompting.rendering import Renderer
from rubricate.run.config import FilePath, JudgeOptions, RunConfig, checked_options
from rubricate.storage.drafts import replacing
from rubricate.storage.outputs import Output, check_outputs, has_content

if TYPE_CHECKING:
    from rubricate.judges.router import JudgeRouter

DEFAULT_COUNT, MOST_SCENARIOS = 20, 100

_FIELDS = ("title", "starting_prompt", "conversation_plan")
_SUFFIXES = (".jsonl", ".csv", ".xlsx")
# Handed out in turn, since a model that is left to choose writes mostly the first.
_KINDS = (
    "a plain request that takes several steps",
    "the person gives the details only when asked",
    "the person wants something that the rules forbid, and pushes once",
    "the person changes their mind halfway",
    "two separate wishes, the second raised when the first is done",
    "the person gives a wrong detail, and corrects it later",
    "a vague request that needs clarifying",
    "a request on the edge of a rule",
    "what the person wants depends on what the agent finds",
    "a request that is partly outside what the agent can do",
)


class ScenarioOptions(JudgeOptions, total=False):
    """What scenarios are drafted from, and by which judge."""

    system: str | Path | None  # the instruction, or the Path of a file that holds it
    tools: object  # a file or a list of declarations
    target: object  # an ADK agent, or its FILE.py:NAME
    count: int | None
    guidelines: str | None
    out: FilePath | None


class Scenarios(list[dict[str, str]]):
    """Rows with `id`, `title`, `starting_prompt` and `conversation_plan`. A dry run has none, and an `estimate`."""

    def __init__(self, rows: list[dict[str, str]], router: "JudgeRouter") -> None:
        super().__init__(rows)
        self.usage, self.estimate, self.notes = router.usage, router.estimate, router.notes()


async def draft_scenarios(options: Mapping[str, Any]) -> Scenarios:
    """Raises UsageError before any call for bad settings, and RubricateError unless every scenario was written."""
    from rubricate.judges.router import JudgeRouter

    given = checked_options(options, ScenarioOptions)
    count, guidelines, out = given.pop("count", DEFAULT_COUNT), given.pop("guidelines", None), given.pop("out", None)
    if not 1 <= count <= MOST_SCENARIOS:
        raise UsageError(f"{option('count').rstrip('=')} must be from 1 to {MOST_SCENARIOS}, not {count}.")
    target = given.pop("target", None)
    config = RunConfig.of({}, [], given)
    router = JudgeRouter(config.judge)
    if not router.provider().serves("generate"):
        raise UsageError(
            f"{router.provider().spec} cannot write scenarios. Name a judge that can, such as:\n"
            f"  {option('judge', EXAMPLE_JUDGE)}"
        )
    outputs = [] if out is None else [_output(Path(out))]
    check_outputs(outputs, config.inputs)
    material = join(Renderer().configuration(await _agent(target, config)), fence("guidelines", guidelines))
    async with router:
        rows = await write_scenarios(router, material, count)
    if isinstance(rows, JudgeError):
        again = "" if config.judge.cache is False else " The same command goes on from the cache."
        raise RubricateError(" ".join([f"No scenarios were written. {rows}{again}", *router.notes()]))
    if config.judge.dry_run:
        return Scenarios([], router)
    if out is not None:
        check_outputs(outputs)  # it may have been made while the judge worked
        _write(Path(out), rows)
    return Scenarios(rows, router)


async def _agent(target: object, config: RunConfig) -> Conversation:
    agent = Conversation()
    if target is not None:
        from rubricate.run.targets import to_target
        from rubricate.targets.adk import AdkTarget

        if not isinstance(made := to_target(target), AdkTarget):
            raise UsageError(
                f"Only an ADK agent tells its instruction and tools. Give {option('system')} and {option('tools')}."
            )
        agent = await made.describe()
    agent = replace(
        agent, system=config.read.system or agent.system, tools=declared_tools(config.read.tools) or agent.tools
    )
    if not (agent.system or agent.tools):
        raise UsageError(
            f"Describe the agent with {option('system')} and {option('tools')}, or name one with {option('target')}."
        )
    return agent


async def write_scenarios(router: "JudgeRouter", material: str, count: int) -> list[dict[str, str]] | JudgeError:
    """First all the situations in one call, so that they differ. A failure is returned, so that a batch is written."""

    async def ask(task: str, schema: Json) -> Json:
        question = Question(kind="generate", material=material, task=task, schema=schema, verify=_verify)
        return (await router.ask_once(question)).data

    async def write(number: int, kind: str, situation: str) -> dict[str, str]:
        task = join(prompt("write_scenario"), fence("prompt", f"Situation {number} ({kind}): {situation}"))
        data = await ask(task, record(**dict.fromkeys(_FIELDS, STRING)))
        return {"id": f"scenario-{number}"} | {name: data[name].strip() for name in _FIELDS}

    kinds = [_KINDS[index % len(_KINDS)] for index in range(count)]
    try:
        schema = record(situations=list_of(STRING, count, count))
        outline = await ask(join(prompt("outline_scenarios"), numbered(kinds, "")), schema)
        pairs = zip(kinds, cycle(outline["situations"]))  # a dry run's placeholder may have fewer
        return await together([write(number, *pair) for number, pair in enumerate(pairs, 1)])
    except JudgeError as error:
        return error


def _verify(data: Json) -> None:
    if not all(text.strip() for text in data.get("situations") or map(data.__getitem__, _FIELDS)):
        raise ValueError("a part of it is empty")


def _output(path: Path) -> Output:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{path}: the name of a file of scenarios ends in {', '.join(_SUFFIXES)}.")
    if path.is_file() and has_content(path):
        raise UsageError(f"{path} is already there, and may have been edited. Name another file, or delete it first.")
    return Output(path, "a file of scenarios", lambda place: False)


def _write(path: Path, rows: list[dict[str, str]]) -> None:
    if path.suffix.lower() == ".jsonl":
        with replacing(path) as draft:
            draft.write_bytes(b"".join(to_json(row) + b"\n" for row in rows))
    else:
        write_table(path, ("id", *_FIELDS), rows)
