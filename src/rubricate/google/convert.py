"""From a metric as Google's SDK writes it to the run's own, with a word on each option that is not followed."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.google.types import EvaluationDataset
from rubricate.google.types import metrics as google
from rubricate.google.types.shape import snake_case
from rubricate.judges.settings import JudgeSettings
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.computed import SingleToolUse
from rubricate.metrics.custom import function_metric, template_metric
from rubricate.metrics.metric import Metric
from rubricate.metrics.prompting.placeholders import placeholders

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


def _is_google_metric(given: object) -> bool:
    kinds = {kind.__name__ for kind in type(given).__mro__}
    return isinstance(given, Mapping) or ("Metric" in kinds and hasattr(given, "model_dump"))


def _google_metrics(given: Sequence[object]) -> list[google.Metric]:
    return [google.Metric.model_validate(one) for one in given if _is_google_metric(one)]


def to_metric(given: object) -> Metric:
    """From a types.Metric, the object of that name in Google's SDK, or a dict."""
    if not _is_google_metric(given):
        raise UsageError(f"A metric is a name such as 'grounding', or one of types.RubricMetric; not {given!r}.")
    given = google.Metric.model_validate(given)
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
        guidelines=_text(guidelines) if guidelines else None,
        rubric_group=parameters.get("rubric_group_key"),
        evaluate_intermediate_nl_responses=str(parameters.get("evaluate_intermediate_nl_responses")).lower() == "true",
        criteria_per_call=parameters.get("criteria_per_call"),
    )


def with_gemini_model(metric: Metric, name: str) -> Metric:
    return replace(metric, judge_model=model_id(name))


def model_id(name: str) -> str:
    """Without the path of a resource name such as projects/P/locations/L/publishers/google/models/M."""
    return name.rpartition("models/")[2]


def template_text(template: Any) -> str:
    text = template.get("text") if isinstance(template, Mapping) else getattr(template, "text", template)
    if not isinstance(text, str):
        raise UsageError(f"A prompt_template is a text or a MetricPromptBuilder, not {type(template).__name__}.")
    return text


def _definition(given: google.Metric) -> Metric:
    name = given.name or ""
    if given.custom_function and given.prompt_template:
        raise UsageError(f"The metric {name!r} has both a custom_function and a prompt_template. Keep one.")
    if given.custom_function is not None:
        return function_metric(name, given.custom_function, scale=given.scale)
    if given.prompt_template:
        text, system = template_text(given.prompt_template), given.judge_model_system_instruction
        return template_metric(name, text, system=system and _text(system), scale=given.scale)
    if given.scale is not None:
        raise UsageError(f"Only a custom metric takes a scale, and {name!r} has no prompt_template or custom_function.")
    return find_metric(name if given.version in (None, "latest") else f"{name}_{given.version}")


def _parameters(given: google.Metric) -> dict[str, Any]:
    parameters = {snake_case(name): value for name, value in (given.metric_spec_parameters or {}).items()}
    for name in _PARAMETERS:
        value = getattr(given, "rubric_group_name" if name == "rubric_group_key" else name)
        if value is not None and parameters.setdefault(name, value) != value:
            raise UsageError(f"The metric {given.name!r} has two values for {name}. Keep one.")
    return parameters


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "\n".join(f"{name}: {item}" for name, item in value.items())
    return "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def judge_spec(settings: JudgeSettings) -> str:
    """The main judge's name; empty for a function."""
    judge = settings.judge or os.environ.get("RUBRICATE_JUDGE") or "builtin"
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
        metric, parameters = to_metric(given), _parameters(given)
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
    judge = judge_spec(settings)
    if judge.lower() not in GOOGLE_KINDS and model != judge and model_id(model) != judge.partition(":")[2]:
        yield f"{option}, {model}, is not used: data goes only to the judge that you named, {judge or 'a function'}."


def announce(notes: Iterable[str]) -> list[str]:
    """Warns of each as well, since a script written for Google's SDK never reads `notes`."""
    listed = list(dict.fromkeys(notes))
    for note in listed:
        warnings.warn(f"rubricate: {note}", stacklevel=2)
    return listed
