"""`run_inference`: a dataset, with a model's response added to each row."""

import asyncio
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from msgspec.structs import replace
from pydantic.alias_generators import to_snake

from rubricate.blocking import blocking
from rubricate.core.case import Case, row_number
from rubricate.core.errors import InputError, JudgeError, UsageError
from rubricate.core.json import decode_json, to_jsonable
from rubricate.core.text import column_key
from rubricate.core.value import digest, to_json, to_text
from rubricate.data.cases import ReadOptions, missing_column, read_cases
from rubricate.data.cases.app_errors import APP_ERROR_COLUMN
from rubricate.data.cases.cells import read_text
from rubricate.data.cases.columns import trace_name
from rubricate.data.notes import ReadingNotes
from rubricate.data.tables.records import MAX_ROW
from rubricate.google import types
from rubricate.google.client.models import FunctionModel, chat_question, model_spec
from rubricate.google.convert import judge_text, template_text
from rubricate.google.notes import announce, failure_notes, unused_notes
from rubricate.google.rows import Original, read_original, without
from rubricate.google.types.config import local_folder
from rubricate.judges.router import JudgeRouter
from rubricate.metrics.instances import as_request_row
from rubricate.metrics.prompting.placeholders import substitute
from rubricate.run.config import JudgeOptions, ReadingOptions, RunConfig, checked_options
from rubricate.run.grader import explain_gaps
from rubricate.run.streaming import stream
from rubricate.storage.drafts import replacing
from rubricate.storage.outputs import Output, check_outputs
from rubricate.storage.places import Place

INFERENCE_FILE = "inference_results.jsonl"


class InferenceOptions(JudgeOptions, ReadingOptions, total=False):
    """The options of run_inference. Those of a judge here say how the model is reached."""

    model_name: str | None
    config: object  # a types.EvalRunInferenceConfig or a dict


class _Request(NamedTuple):
    row: dict[str, Any]  # as it is handed back, less the response
    case: Case  # as the model sees it
    repeat: int  # how many earlier rows ask just the same


async def arun_inference(
    src: Any, model: str | Callable[..., Any], **options: Unpack[InferenceOptions]
) -> types.EvaluationDataset:
    """`model` is a function or a judge spec. A function's replies are kept between runs only under a `model_name`.

    A row that fails has no response, and the reason in `inference_error`. Evaluation leaves it unjudged.
    """
    if not (callable(model) or isinstance(model, str)):
        raise UsageError("run_inference needs a model: a function, or a name such as 'openai:gpt-6-luna'.")
    given = checked_options(options, InferenceOptions)
    model_name, config = given.pop("model_name", None), given.pop("config", {})
    config = types.EvalRunInferenceConfig.model_validate(config)
    run = RunConfig.of({}, [], given)
    if config.user_simulator_config:
        raise UsageError("There is no user simulator. Record the conversations, and grade their traces.")
    generation = {to_snake(name): value for name, value in to_jsonable(config.generate_content_config or {}).items()}
    system = read_text(generation.pop("system_instruction", None))
    notes = list(unused_notes(config, used=("dest", "prompt_template", "generate_content_config")))
    if generation:
        notes.append(f"These parts of generate_content_config are not sent: {', '.join(generation)}.")

    original = await asyncio.to_thread(read_original, src, run.read)
    template = config.prompt_template and template_text(config.prompt_template)
    reading = ReadingNotes()
    requests = await asyncio.to_thread(_requests, original, template, system, reading)
    out = local_folder(config.dest) / INFERENCE_FILE if config.dest else None
    if out:
        output = Output(out, "a file of responses", _holds_responses)
        await asyncio.to_thread(check_outputs, [output], [original.source])

    function = FunctionModel(model) if callable(model) else None
    if function and not function.takes_messages and any(r.case.history or r.case.conversation.system for r in requests):
        notes.append("The model gets only each prompt. Give it a messages= parameter for the history and instruction.")
    notes = [*announce(notes), *reading.sentences()]
    judge = function.as_judge() if function else model_spec(str(model), judge_text(run.judge))
    cache_name = model_name and f"model {model_name}"
    settings = replace(run.judge, judge=judge, judge_name=cache_name, rubric_judge=None, second_judge=None, votes=1)

    async def answer(request: _Request) -> dict[str, Any]:
        try:
            if request.case.conversation.gaps:
                raise JudgeError("bad_input", explain_gaps(request.case))
            question = (function.question if function else chat_question)(request.case, request.repeat)
            text = (await router.ask(question)).data["text"]
        except JudgeError as error:
            return request.row | {"response": None, APP_ERROR_COLUMN: str(error)}
        return request.row if settings.dry_run else request.row | {"response": text}

    rows: list[dict[str, Any]] = []
    async with JudgeRouter(settings) as router:
        await stream(requests, answer, rows.append, lambda: router.rows_in_flight)

    name = model_name or (model if isinstance(model, str) else getattr(model, "__name__", None))
    dataset = types.EvaluationDataset(eval_dataset_df=rows, candidate_name=None if name == "<lambda>" else name)
    dataset.errors = {index: row[APP_ERROR_COLUMN] for index, row in enumerate(rows) if APP_ERROR_COLUMN in row}
    dataset.usage, dataset.estimate, dataset.allow_media = router.usage, router.estimate, original.media_folders
    dataset.notes = [*notes, *announce(failure_notes("response", dataset.errors, len(rows)))]
    dataset.notes += () if function else router.notes()
    if out and not settings.dry_run:
        await asyncio.to_thread(_write, out, rows)
    return dataset


run_inference = blocking(arun_inference)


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
    seen: Counter[str] = Counter()
    for number, case in enumerate(read_cases(original.source, read, notes), 1):
        row = original.row_of(case)
        if not as_written or not isinstance(row, dict) or _is_trace(row):
            # A trace may hold an earlier answer, which would be graded together with the new one.
            case = _with_request_reference(case, row)
            row = as_request_row(case)
        row = without(row, "response", "responses", APP_ERROR_COLUMN)
        asked = _fill(template, row, case) if template else case.prompt or row.get("request")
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
        case = replace(case, conversation=conversation, awaits_response=True)
        key = digest(case.request_key, instruction)
        requests.append(_Request(row, case, seen[key]))
        seen[key] += 1
    return requests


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
