"""`run_inference`: a dataset, with the response of a model or an agent added to each row."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from msgspec.structs import replace

from rubricate.blocking import blocking
from rubricate.core.case import Case, row_number
from rubricate.core.errors import InputError, UsageError
from rubricate.core.json import decode_json, to_jsonable
from rubricate.core.question import Json
from rubricate.core.text import column_key
from rubricate.core.value import to_json, to_plain, to_text
from rubricate.data.cases import ReadOptions, missing_column, read_cases
from rubricate.data.cases.app_errors import APP_ERROR_COLUMN
from rubricate.data.cases.columns import trace_name
from rubricate.data.notes import ReadingNotes
from rubricate.data.tables.records import MAX_ROW
from rubricate.google import types
from rubricate.google.client import models
from rubricate.google.convert import judge_text, model_notes, template_text
from rubricate.google.notes import announce, failure_notes, unused_notes
from rubricate.google.rows import Original, read_original, without_columns
from rubricate.google.types.config import local_folder
from rubricate.judges.settings import JudgeSettings
from rubricate.metrics.instances import agent_data, as_request_row, intermediate_events
from rubricate.metrics.prompting.placeholders import substitute
from rubricate.run.answering import answer_cases
from rubricate.run.config import JudgeOptions, ReadingOptions, RunConfig, checked_options
from rubricate.run.grader import explain_gaps
from rubricate.storage.drafts import replacing
from rubricate.storage.outputs import Output, check_outputs
from rubricate.storage.places import Place
from rubricate.targets.base import Target
from rubricate.targets.questions import STOP_COLUMN, as_question, is_scenario
from rubricate.targets.settings import DEFAULT_MAX_TURNS, AnswerSettings

INFERENCE_FILE = "inference_results.jsonl"

_OPENING = "starting_prompt"
_USED = ("dest", "prompt_template", "generate_content_config", "user_simulator_config")


class InferenceOptions(JudgeOptions, ReadingOptions, total=False):
    """The options of run_inference. Those of a judge say how a model is reached, or who plays an agent's user."""

    model_name: str | None
    config: object  # a types.EvalRunInferenceConfig or a dict


class _Request(NamedTuple):
    row: Json  # as it is handed back, less the response
    case: Case  # as the target sees it


async def arun_inference(
    src: Any,
    model: str | Callable[..., Any] | None = None,
    *,
    agent: object = None,
    **options: Unpack[InferenceOptions],
) -> types.EvaluationDataset:
    """Adds the responses of `model` or `agent` to a dataset, as Google's SDK does.

    `model` is a function or a judge spec. A function's replies are kept between runs only under a `model_name`.
    `agent` is an ADK agent or a function. Its steps are kept too, and a simulated user plays scenarios against it.
    A row that fails has no response, and the reason in `inference_error`. Evaluation leaves it unjudged.
    """
    if not (callable(model) or isinstance(model, str) if agent is None else model is None):
        raise UsageError(
            "run_inference needs either a model (a function, or a name such as 'openai:gpt-6-luna') or an agent."
        )
    given = checked_options(options, InferenceOptions)
    model_name, config = given.pop("model_name", None), given.pop("config", {})
    config = types.EvalRunInferenceConfig.model_validate(config)
    run = RunConfig.of({}, [], given)
    system, generation = models.read_generation(config.generate_content_config)
    if model is None:
        target, judge = models.agent_target(agent), run.judge
        unsent, system = [*generation, *(["system_instruction"] if system else [])], None
    else:
        target, judge, unsent = _model(model, model_name, generation, run.judge)
    answering, notes = _simulation(config.user_simulator_config or types.UserSimulatorConfig(), run.judge)
    notes += unused_notes(config, used=_USED)
    if unsent:
        notes.append(f"These parts of generate_content_config are not sent: {', '.join(unsent)}.")

    original = await asyncio.to_thread(read_original, src, run.read)
    template = config.prompt_template and template_text(config.prompt_template)
    reading = ReadingNotes()
    requests = await asyncio.to_thread(_requests, original, template, system, reading)
    has_scenarios = any(request.case.plan for request in requests)
    if has_scenarios and model is not None:
        raise UsageError("A scenario is played against an agent. Pass the ADK agent or the function as agent=.")
    if config.user_simulator_config and not has_scenarios:
        raise UsageError("user_simulator_config needs rows with a starting_prompt and a conversation_plan.")
    out = local_folder(config.dest) / INFERENCE_FILE if config.dest else None
    if out:
        output = Output(out, "a file of responses", _holds_responses)
        await asyncio.to_thread(check_outputs, [output], [original.source])

    notes = [*announce(notes), *reading.sentences()]
    answers = await answer_cases((request.case for request in requests), target, judge, answering)
    author = answers.name if model is None else None
    rows = [_answered(*pair, author, judge.dry_run) for pair in zip(requests, answers.cases, strict=True)]

    name = model_name or (model if isinstance(model, str) else getattr(model or agent, "__name__", author))
    dataset = types.EvaluationDataset(eval_dataset_df=rows, candidate_name=None if name == "<lambda>" else name)
    dataset.errors = {index: row[APP_ERROR_COLUMN] for index, row in enumerate(rows) if APP_ERROR_COLUMN in row}
    dataset.usage, dataset.estimate, dataset.allow_media = answers.usage, answers.estimate, original.media_folders
    dataset.notes = [*notes, *announce([*answers.notes, *failure_notes("response", dataset.errors, len(rows))])]
    if isinstance(model, str) or has_scenarios:
        dataset.notes += answers.model_notes
    if out and not judge.dry_run:
        await asyncio.to_thread(_write, out, rows)
    return dataset


run_inference = blocking(arun_inference)


def _model(
    model: str | Callable[..., Any], name: str | None, generation: Json, given: JudgeSettings
) -> tuple[Target, JudgeSettings, list[str]]:
    """The target, the settings that reach it, and the fields of `generation` that it is not sent."""
    alone = replace(given, judge_name=name and f"model {name}", rubric_judge=None, second_judge=None, votes=1)
    if callable(model):
        function = models.FunctionModel(model)
        return function, replace(alone, judge=function.as_judge()), list(generation)
    spec = models.model_spec(model, judge_text(given))
    target, unsent = models.model_target(spec, generation, given)
    return target, replace(alone, judge=spec), unsent


def _simulation(config: types.UserSimulatorConfig, judge: JudgeSettings) -> tuple[AnswerSettings, list[str]]:
    notes = list(unused_notes(config, used=("model_name", "max_turn")))
    user = models.served_model(config.model_name or "", judge_text(judge))
    if config.model_name and not user:
        notes += model_notes("The model_name of user_simulator_config", config.model_name, judge)
    return AnswerSettings(user=user, max_turns=config.max_turn or DEFAULT_MAX_TURNS), notes


def _answered(request: _Request, case: Case, author: str | None, dry_run: bool) -> Json:
    """`author` is the name of an agent, whose steps are kept; None for a model."""
    row = request.row | {STOP_COLUMN: case.stop_reason} if case.stop_reason and not dry_run else request.row
    if failure := case.app_error or (case.conversation.gaps and explain_gaps(case)):
        return row | {"response": None, APP_ERROR_COLUMN: failure}
    if dry_run:
        return row
    if author is None:
        return row | {"response": case.response}
    # The row's own instruction and tools outrank those in agent_data, so they give way to what the agent said.
    asked, answered = request.case.conversation, case.conversation
    if asked.system and answered.system != asked.system:
        row = without_columns(row, "system", "system_instruction") | {"system_instruction": answered.system}
    if asked.tools is not None and answered.tools != asked.tools:
        row = without_columns(row, "tools") | {"tools": to_plain(answered.tools)}
    if case.context != request.case.context:
        row = without_columns(row, "context") | {"context": list(case.context or ())}
    events = [{"event_id": str(n)} | event for n, event in enumerate(intermediate_events(case, author))]
    return row | {"response": case.response, "intermediate_events": events, "agent_data": agent_data(answered, author)}


def _holds_responses(place: Place) -> bool:
    with open(place, encoding="utf-8", errors="replace") as file:
        line = file.readline(MAX_ROW)
    try:
        row = decode_json(line)
    except ValueError:
        return False
    return isinstance(row, dict) and "response" in row


def _write(path: Path, rows: list[dict[str, Any]]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(to_json(to_jsonable(row)) + b"\n" for row in rows)


def _requests(original: Original, template: str | None, system: str | None, notes: ReadingNotes) -> list[_Request]:
    read = original.read
    as_written = replace(read, allow_media=(), encoding=None) == ReadOptions()
    requests = []
    for number, case in enumerate(read_cases(original.source, read, notes), 1):
        row = original.row_of(case)
        if is_scenario(case):
            case = as_question(case)
        if not as_written or not isinstance(row, dict) or _is_trace(row):
            # A trace may hold an earlier answer, which would be graded together with the new one.
            case = _with_request_reference(case, row)
            row = as_request_row(case)
        row = without_columns(row, "response", "responses", APP_ERROR_COLUMN, STOP_COLUMN)
        if case.plan:
            if template:
                raise UsageError("A scenario opens with its starting_prompt, so it takes no prompt_template.")
            requests.append(_Request(_with_opening(row, case), case))
            continue
        asked = _fill(template, row, case) if template else case.prompt or row.get("request") or row.get(_OPENING)
        if not (isinstance(asked, str) and asked.strip()) and not case.turn.media and not case.conversation.gaps:
            raise InputError(missing_column(case, "prompt"))
        if template:
            row["request"] = asked
        if case.prompt is None and asked:
            # With ids, candidates whose templates differ can still be joined.
            row = {"id": row_number(number)} | row | {"prompt": asked} if case.id is None else row | {"prompt": asked}
        turns = (*case.history, replace(case.turn, user=asked, steps=()))
        instruction = "\n\n".join(filter(None, (system, case.conversation.system))) or None
        conversation = replace(case.conversation, turns=turns, system=instruction)
        context = None if template else case.context  # a template says where, if anywhere, the context goes
        requests.append(_Request(row, replace(case, conversation=conversation, context=context, awaits_response=True)))
    return requests


def _with_opening(row: Json, scenario: Case) -> Json:
    """The scenario's row, with its opening message in the column by which evaluation finds it, and in no other."""
    return without_columns(row, _OPENING, *([] if scenario.turn.media else ["prompt"])) | {_OPENING: scenario.prompt}


def _is_trace(row: dict[str, Any]) -> bool:
    return any(trace_name(name) and not (name == "request" and _is_plain_text(cell)) for name, cell in row.items())


def _is_plain_text(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.lstrip().startswith(("{", "["))


def _with_request_reference(case: Case, row: Any) -> Case:
    """In Google's batch formats, a model message that ends the request is the reference."""
    ends_with_reference = isinstance(row, dict) and "request" in row and not row.get("response") and case.response
    return replace(case, reference=case.response) if ends_with_reference and case.reference is None else case


def _fill(template: str, row: dict[str, Any], case: Case) -> str:
    cells = {column_key(name): cell for name, cell in row.items()}

    def value_of(name: str) -> str:
        cell = case.prompt if name == "prompt" else cells.get(column_key(name))
        if cell is None:
            raise InputError(f"{case.where}: the prompt_template has {{{name}}}, and the row has no value for it.")
        return to_text(cell)

    return substitute(template, value_of)
