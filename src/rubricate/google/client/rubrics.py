"""`generate_rubrics`: a dataset, with a group of rubrics added to each row."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from rubricate.blocking import wait_for
from rubricate.core.case import Case
from rubricate.core.errors import InputError, UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.rubric import Rubric
from rubricate.google import types
from rubricate.google.convert import as_google_metric, metric_notes, model_notes, template_text, with_gemini_model
from rubricate.google.notes import announce, failure_notes, unused_notes
from rubricate.google.rows import Original, read_original, without
from rubricate.judges.router import JudgeRouter
from rubricate.metrics.custom import TemplateChecklist, rubric_template_metric
from rubricate.metrics.metric import Metric
from rubricate.options import DEFAULT_METRIC, split_options
from rubricate.run.job import Job, Written


async def agenerate_rubrics(
    src: Any,
    *,
    rubric_group_name: str | None = None,
    predefined_spec_name: Any = None,
    metric: Any = None,
    metric_spec_parameters: Mapping[str, Any] | None = None,
    prompt_template: Any = None,
    rubric_type_ontology: Sequence[str] | None = None,
    rubric_content_type: str | None = None,
    generator_model_config: Any = None,
    config: Any = None,
    **options: Any,
) -> types.EvaluationDataset:
    """Writes rubrics as a metric would (by default general quality), or as `prompt_template` says.

    The group is named after the metric unless `rubric_group_name` is given. A row that the judge fails on gets no
    such group, and is listed in the result's `errors`.
    """
    if rubric_content_type not in (None, "PROPERTY", "RUBRIC_CONTENT_TYPE_UNSPECIFIED"):
        raise UsageError(f"Rubrics are written as PROPERTY statements, not as {rubric_content_type}.")
    given = _writer([predefined_spec_name, metric], prompt_template, rubric_type_ontology, metric_spec_parameters)
    (writer,), settings, read = split_options([given], options)
    notes = [*unused_notes(types.RubricGenerationConfig.model_validate(config or {}))]
    generator = types.AutoraterConfig.model_validate(generator_model_config or {})
    notes += unused_notes(generator, used=("autorater_model",))
    if generator.autorater_model:
        writer = with_gemini_model(writer, generator.autorater_model)
        notes += model_notes("The generator's model", generator.autorater_model, settings)
    notes = [*metric_notes([given], settings), *announce(notes)]

    original = await asyncio.to_thread(read_original, src, read)
    written: list[Written] = []
    with await asyncio.to_thread(Job, {"rubrics": original.source}, [writer], original.read, grades=False) as job:
        cases = await asyncio.to_thread(_checked_cases, job, original, writer)
        async with JudgeRouter(settings) as router:
            await job.write_rubrics(router, written.extend)

    group = rubric_group_name or writer.name
    rows, errors = [], {}
    for index, (case, (entry, error)) in enumerate(zip(cases, written, strict=True)):
        groups = dict(case.rubric_groups)
        if error:
            errors[index] = str(error)
            groups.pop(group, None)  # an earlier group of that name would pass for the new one
        elif not settings.dry_run:
            groups[group] = entry.rubrics
        row = without(original.row_of(case), "rubric_groups", "rubrics")
        rows.append(row | {"rubric_groups": {name: list(map(_editable, one)) for name, one in groups.items()}})

    dataset = types.EvaluationDataset(eval_dataset_df=rows, candidate_name=original.candidate_name)
    dataset.errors, dataset.usage, dataset.estimate = errors, router.usage, router.estimate
    dataset.notes = [*notes, *announce(failure_notes("rubrics", errors, len(rows))), *router.notes()]
    dataset.allow_media = original.media_folders
    return dataset


def generate_rubrics(src: Any, **options: Any) -> types.EvaluationDataset:
    """`agenerate_rubrics` for ordinary code."""
    return wait_for(agenerate_rubrics(src, **options))


def _writer(specs: list[Any], template: Any, kinds: Sequence[str] | None, parameters: Mapping[str, Any] | None) -> Any:
    named = [spec for spec in specs if spec is not None]
    if len(named) + bool(template) > 1:
        raise UsageError("Give only one of predefined_spec_name, metric and prompt_template.")
    if kinds and not template:
        raise UsageError("rubric_type_ontology goes with a prompt_template. A built-in metric has its own types.")
    if template:
        spec: Any = rubric_template_metric("custom", template_text(template), types=kinds or ())
    else:
        spec = named[0] if named else DEFAULT_METRIC
    if not parameters:
        return spec
    written = types.Metric(name=spec) if isinstance(spec, str) else as_google_metric(spec)
    if written is None:
        raise UsageError("metric_spec_parameters goes with a predefined_spec_name. Use guidelines= instead.")
    merged = {**(written.metric_spec_parameters or {}), **parameters}
    return written.model_copy(update={"metric_spec_parameters": merged})


def _checked_cases(job: Job, original: Original, writer: Metric) -> list[Case]:
    cases = [case for row in job.rows for case in row.cases.values() if case]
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
    return types.Rubric(**{name: value for name, value in to_jsonable(rubric).items() if value != defaults.get(name)})
