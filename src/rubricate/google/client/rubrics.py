"""`generate_rubrics`: a dataset, with a group of rubrics added to each row."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from rubricate.analysis.rubric_quality import RubricQuality
from rubricate.blocking import blocking
from rubricate.core.case import Case
from rubricate.core.errors import InputError, UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.rubric import Rubric
from rubricate.google import types
from rubricate.google.convert import (
    as_google_metric,
    as_run_metric,
    metric_notes,
    model_notes,
    template_text,
    with_gemini_model,
    with_votes,
)
from rubricate.google.names import PROPERTY_RUBRICS
from rubricate.google.notes import announce, failure_notes, unused_notes
from rubricate.google.rows import Original, read_original, without_columns
from rubricate.judges.router import JudgeRouter
from rubricate.metrics.custom import rubric_template_metric
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.user_defined import TemplateChecklist
from rubricate.run.config import DEFAULT_METRIC, JudgeOptions, MetricOptions, ReadingOptions, RunConfig, checked_options
from rubricate.run.prepare import PreparedRun
from rubricate.run.rubric_writing import Written, write_rubrics_for


class _GoogleArguments(TypedDict, total=False):
    rubric_group_name: str | None
    predefined_spec_name: object  # a metric that writes rubrics
    metric: object  # the same, under its other name
    metric_spec_parameters: Mapping[str, object] | None
    prompt_template: object
    rubric_type_ontology: Sequence[str] | None
    rubric_content_type: str | None
    generator_model_config: object  # a types.AutoraterConfig or a dict
    config: object  # a types.RubricGenerationConfig or a dict


class RubricOptions(_GoogleArguments, JudgeOptions, ReadingOptions, MetricOptions):
    """The options of generate_rubrics."""


async def agenerate_rubrics(src: Any, **options: Unpack[RubricOptions]) -> types.EvaluationDataset:
    """Writes rubrics as a metric would (by default general quality), or as `prompt_template` says.

    The group is named after the metric unless `rubric_group_name` is given. A row that the judge fails on gets no
    such group, and is listed in the result's `errors`.
    """
    given = checked_options(options, RubricOptions)
    metric = _writing_metric(options)
    run_options = {name: value for name, value in given.items() if name not in _GoogleArguments.__annotations__}
    run = RunConfig.of({}, [as_run_metric(metric)], run_options)
    writer, settings = run.metrics[0], with_votes(run.judge, [metric])
    notes = list(unused_notes(types.RubricGenerationConfig.model_validate(given.get("config", {}))))
    generator = types.AutoraterConfig.model_validate(given.get("generator_model_config", {}))
    notes += unused_notes(generator, used=("autorater_model",))
    if generator.autorater_model:
        writer = with_gemini_model(writer, generator.autorater_model)
        notes += model_notes("The generator's model", generator.autorater_model, settings)
    notes = [*metric_notes([metric], settings), *announce(notes)]

    original = await asyncio.to_thread(read_original, src, run.read)
    written: list[Written] = []
    run = replace(run, candidates={"rubrics": original.source}, metrics=(writer,), read=original.read)
    with await asyncio.to_thread(PreparedRun, run, grades=False) as prepared:
        notes += prepared.reading.sentences()
        cases = await asyncio.to_thread(_checked_cases, prepared, original, writer)
        async with JudgeRouter(settings) as router:
            await write_rubrics_for(prepared, router, written.extend)

    group = given.get("rubric_group_name") or writer.name
    rows, errors = [], {}
    for index, (case, (entry, error)) in enumerate(zip(cases, written, strict=True)):
        groups = dict(case.rubric_groups)
        if error:
            errors[index] = str(error)
            groups.pop(group, None)  # an earlier group of that name would pass for the new one
        elif not settings.dry_run:
            groups[group] = entry.rubrics
        row = without_columns(original.row_of(case), "rubric_groups", "rubrics")
        rows.append(row | {"rubric_groups": {name: list(map(_editable, one)) for name, one in groups.items()}})

    dataset = types.EvaluationDataset(eval_dataset_df=rows, candidate_name=original.candidate_name)
    dataset.errors, dataset.usage, dataset.estimate = errors, router.usage, router.estimate
    quality = RubricQuality()
    quality.add(rubric for entry, _ in written for rubric in entry.rubrics)
    warnings = announce([*failure_notes("rubrics", errors, len(rows)), *quality.notes()])
    dataset.notes = [*notes, *warnings, *router.notes()]
    dataset.allow_media = original.media_folders
    return dataset


generate_rubrics = blocking(agenerate_rubrics)


def _writing_metric(given: _GoogleArguments) -> object:
    if (form := given.get("rubric_content_type")) not in PROPERTY_RUBRICS:
        raise UsageError(f"Rubrics are written as PROPERTY statements, not as {form}.")
    template, kinds = given.get("prompt_template"), given.get("rubric_type_ontology")
    named = [spec for spec in (given.get("predefined_spec_name"), given.get("metric")) if spec is not None]
    if len(named) + bool(template) > 1:
        raise UsageError("Give only one of predefined_spec_name, metric and prompt_template.")
    if kinds and not template:
        raise UsageError("rubric_type_ontology goes with a prompt_template. A built-in metric has its own types.")
    if template:
        spec: object = rubric_template_metric("custom", template_text(template), types=kinds or ())
    else:
        spec = named[0] if named else DEFAULT_METRIC
    if not (parameters := given.get("metric_spec_parameters")):
        return spec
    written = types.Metric(name=spec) if isinstance(spec, str) else as_google_metric(spec)
    if written is None:
        raise UsageError("metric_spec_parameters goes with a predefined_spec_name. Use guidelines= instead.")
    merged = {**(written.metric_spec_parameters or {}), **parameters}
    return written.model_copy(update={"metric_spec_parameters": merged})


def _checked_cases(prepared: PreparedRun, original: Original, writer: Metric) -> list[Case]:
    cases = [case for row in prepared for case in row.cases.values() if case]
    for case in cases:
        if not isinstance(original.row_of(case), dict):
            raise InputError(
                f"{case.where}: this is not a row with columns, so rubrics cannot be added to it. "
                "`rubricate rubrics` writes them to a file of their own."
            )
        if isinstance(writer.procedure, TemplateChecklist):
            try:
                writer.procedure.check_input(writer, case)
            except ValueError as error:
                raise InputError(f"{case.where}: {error}") from None
    return cases


def _editable(rubric: Rubric) -> types.Rubric:
    defaults = to_jsonable(Rubric.of(""))
    fields = to_jsonable(rubric) | {"quoted": None}
    return types.Rubric(**{name: value for name, value in fields.items() if value != defaults.get(name)})
