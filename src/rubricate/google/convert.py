"""From a metric as Google's SDK writes it to the run's own, with a word on each option that is not followed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from rubricate.core.errors import UsageError
from rubricate.core.text import shorten
from rubricate.google.names import model_id
from rubricate.google.notes import announce
from rubricate.google.types import EvaluationDataset
from rubricate.google.types import metrics as google
from rubricate.judges.settings import JudgeSettings
from rubricate.judges.spec import main_judge
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.computed import SingleToolUse
from rubricate.metrics.custom import as_lines, function_metric, template_metric
from rubricate.metrics.metric import Metric
from rubricate.metrics.prompting.placeholders import placeholders
from rubricate.run import config

GOOGLE_KINDS = ("gemini", "vertex")

_NO_SOURCE = "source code is never run. Pass a Python function as custom_function"
_ONE_PROMPT = "a custom metric is one prompt or one function"
_REFUSED = {
    "remote_custom_function": _NO_SOURCE,
    "result_parsing_function": _NO_SOURCE,
    "parse_and_reduce_fn": "the judge is made to answer with an explanation and a score, so there is nothing to parse",
    "metric_resource_name": "that definition is stored at Google",
    "steps": _ONE_PROMPT,
    "preprocessor": _ONE_PROMPT,
}
_UNUSED = ("judge_model_generation_config", "judge_model_step_configs", "aggregate_summary_fn")
_PARAMETERS = ("guidelines", "rubric_group_key", "evaluate_intermediate_nl_responses", "criteria_per_call", "tool_name")


def unwrap_dataset(dataset: object) -> tuple[list[Any], str | None, tuple[str, ...]]:
    """The sources, candidate name and media folders of an EvaluationDataset or a list of EvalCase."""
    wrapped = EvaluationDataset.of(dataset)
    return wrapped.sources(), wrapped.candidate_name, wrapped.allow_media


def as_google_metric(given: object) -> google.Metric | None:
    """None unless it is a types.Metric, a metric of Google's SDK, or a dict."""
    if type(given).__name__ == "LazyLoadedPrebuiltMetric":  # an attribute of Google's RubricMetric
        fields = vars(given)
        return google.Metric(name=fields["name"], version=fields["version"], **fields["metric_kwargs"])
    is_metric = isinstance(given, BaseModel) and any(kind.__name__ == "Metric" for kind in type(given).__mro__)
    return google.Metric.model_validate(given) if is_metric or isinstance(given, Mapping) else None


def _google_metrics(given: Sequence[object]) -> list[google.Metric]:
    return list(filter(None, map(as_google_metric, given)))


def to_metric(given: object) -> Metric:
    """From a types.Metric, a metric of Google's SDK, or a dict."""
    if (written := as_google_metric(given)) is None:
        raise UsageError(
            f"A metric is a name such as 'grounding', or one of types.RubricMetric; not {shorten(repr(given))}."
        )
    return _converted(written)


def as_run_metric(given: object) -> Metric:
    """From anything that a call takes as a metric."""
    return config.to_metric(given) if isinstance(given, str | os.PathLike | Metric) else to_metric(given)


def _converted(given: google.Metric) -> Metric:
    for field, reason in _REFUSED.items():
        if getattr(given, field):
            raise UsageError(f"The {field} of {given.name!r} cannot be used: {reason}.")
    metric, parameters = _definition(given), _parameters(given)
    if (tool := parameters.get("tool_name")) and isinstance(metric.procedure, SingleToolUse):
        metric = replace(metric, procedure=SingleToolUse(tool))
    if given.judge_model:
        # Only a Gemini judge that the user named without a model reads these.
        metric = with_gemini_model(metric, given.judge_model)
    guidelines = parameters.get("guidelines")
    return replace(
        metric,
        guidelines=as_lines(guidelines) if guidelines else None,
        rubric_group=parameters.get("rubric_group_key"),
        evaluate_intermediate_nl_responses=str(parameters.get("evaluate_intermediate_nl_responses")).lower() == "true",
        criteria_per_call=parameters.get("criteria_per_call"),
    )


def with_gemini_model(metric: Metric, name: str) -> Metric:
    return replace(metric, judge_model=model_id(name))


def template_text(template: Any) -> str:
    text = template.get("text") if isinstance(template, Mapping) else getattr(template, "text", template)
    if not isinstance(text, str):
        raise UsageError(f"A prompt_template is a text or a MetricPromptBuilder, not {type(template).__name__}.")
    return text


def _definition(given: google.Metric) -> Metric:
    name = given.name
    if given.custom_function and given.prompt_template:
        raise UsageError(f"The metric {name!r} has both a custom_function and a prompt_template. Keep one.")
    if given.custom_function is not None:
        return function_metric(name, given.custom_function, scale=given.scale)
    if given.prompt_template:
        text, system = template_text(given.prompt_template), given.judge_model_system_instruction
        system, group = as_lines(system) if system else None, _parameters(given).get("rubric_group_key")
        return template_metric(name, text, system=system, scale=given.scale, rubric_group=group)
    if given.scale is not None:
        raise UsageError(f"Only a custom metric takes a scale, and {name!r} has no prompt_template or custom_function.")
    return find_metric(name if given.version in (None, "latest") else f"{name}_{given.version}")


def _parameters(given: google.Metric) -> dict[str, Any]:
    parameters = {to_snake(name): value for name, value in (given.metric_spec_parameters or {}).items()}
    for name in _PARAMETERS:
        value = getattr(given, "rubric_group_name" if name == "rubric_group_key" else name)
        if value is not None and parameters.setdefault(name, value) != value:
            raise UsageError(f"The metric {given.name!r} has two values for {name}. Keep one.")
    return parameters


def judge_text(settings: JudgeSettings) -> str:
    """The main judge as KIND:MODEL; empty for a function."""
    judge = main_judge(settings.judge)
    return judge.strip() if isinstance(judge, str) else ""


def votes_wanted(given: Sequence[object]) -> int:
    return max((one.judge_model_sampling_count or 1 for one in _google_metrics(given)), default=1)


def with_votes(settings: JudgeSettings, metrics: Sequence[Any]) -> JudgeSettings:
    wanted = votes_wanted(metrics)
    return replace(settings, votes=wanted) if wanted > 1 and wanted > settings.votes else settings


def metric_notes(given: Sequence[object], settings: JudgeSettings) -> list[str]:
    """A note on each option that is not followed. They have been announced as warnings."""
    return announce(_metric_notes(_google_metrics(given), settings))


def _metric_notes(metrics: Sequence[google.Metric], settings: JudgeSettings) -> Iterator[str]:
    for given in metrics:
        metric, parameters = _converted(given), _parameters(given)
        procedure, template = metric.procedure, template_text(given.prompt_template or "")
        applies = {
            "guidelines": procedure.writes_rubrics,
            "rubric_group_key": procedure.uses_rubrics or "rubrics" in placeholders(template),
            "evaluate_intermediate_nl_responses": metric.name == "hallucination",
            "criteria_per_call": procedure.uses_rubrics,
            "tool_name": isinstance(procedure, SingleToolUse),
        }
        unused = [name for name in parameters if not applies.get(name)]
        unused += [field for field in _UNUSED if getattr(given, field)]
        if given.judge_model_system_instruction and not template:
            unused.append("judge_model_system_instruction")
        if unused:
            yield f"{metric.full_name} does not use {', '.join(unused)}."
        if given.judge_model:
            yield from model_notes(f"The judge_model of {metric.full_name}", given.judge_model, settings)
        if given.judge_model_sampling_count not in (None, settings.votes):
            yield f"A run has one number of votes, so {metric.full_name} has {settings.votes}, the most asked for."


def model_notes(option: str, model: str, settings: JudgeSettings) -> Iterator[str]:
    judge = judge_text(settings)
    if judge.lower() not in GOOGLE_KINDS and model != judge and model_id(model) != judge.partition(":")[2]:
        yield f"{option}, {model}, is not used: data goes only to the judge that you named, {judge or 'a function'}."
