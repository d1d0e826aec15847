"""Metrics as a script for Google's SDK writes them. `conversion` turns them into the run's own."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from rubricate.core.errors import InputError, UsageError
from rubricate.google.types.shape import Shape

MAX_METRIC_FILE = 1_000_000  # bytes


class PromptTemplate(Shape):
    text: str | None = None

    def __str__(self) -> str:
        return self.text or ""


class MetricPromptBuilder(Shape):
    """Writes a template from criteria and ratings. Numeric ratings declare the scale, with the highest as the best."""

    criteria: dict[str, str] | None = None
    rating_scores: dict[Any, str] | None = None
    instruction: str | None = None
    metric_definition: str | None = None
    evaluation_steps: dict[str, str] | None = None
    few_shot_examples: list[str] | None = None

    def __init__(self, **given: Any) -> None:
        Shape.__init__(self, **given)
        if not all(part and isinstance(part, Mapping) for part in (self.criteria, self.rating_scores)):
            raise UsageError("`criteria` and `rating_scores` are both needed, each as a dict of names and meanings.")

    @property
    def text(self) -> str:
        sections = {
            "Metric Definition": self.metric_definition,
            "Criteria": self.criteria,
            "Rating Scores": self.rating_scores,
            "Evaluation Steps": self.evaluation_steps,
            "Evaluation Examples": self.few_shot_examples,
            "Prompt": "{prompt}",
            "Response": "{response}",
        }
        opening = self.instruction or "Hold the response against the criteria, and choose the rating that fits it best."
        return "\n\n".join([str(opening), *(f"## {title}\n{_lines(body)}" for title, body in sections.items() if body)])

    def __str__(self) -> str:
        return self.text


def _lines(body: Any) -> str:
    if isinstance(body, Mapping):
        return "\n".join(f"{name}: {' '.join(str(text).split())}" for name, text in body.items())
    return "\n".join(map(str, body)) if isinstance(body, list) else str(body)


class Metric(Shape):
    """A name alone is one of the built-in metrics. `custom_function` or `prompt_template` makes a new one."""

    name: str | None = None
    version: str | None = None
    custom_function: Callable[..., Any] | None = None
    prompt_template: Any = None
    judge_model_system_instruction: str | None = None
    judge_model: str | None = None
    judge_model_sampling_count: int | None = None
    rubric_group_name: str | None = None
    metric_spec_parameters: dict[str, Any] | None = None
    return_raw_output: bool | None = None  # the judge's replies are always kept
    # Not Google's, or given there only inside metric_spec_parameters.
    scale: Any = None
    guidelines: str | None = None
    evaluate_intermediate_nl_responses: bool | None = None
    criteria_per_call: int | None = None
    tool_name: str | None = None
    # Accepted, so that a run can say why it does not use them.
    judge_model_generation_config: Any = None
    judge_model_step_configs: Any = None
    aggregate_summary_fn: Any = None
    parse_and_reduce_fn: Any = None
    result_parsing_function: Any = None
    remote_custom_function: Any = None
    metric_resource_name: str | None = None
    preprocessor: Any = None
    steps: Any = None

    def __init__(self, **given: Any) -> None:
        Shape.__init__(self, **given)
        if not isinstance(self.name, str) or not self.name.strip():
            raise UsageError("A metric needs a name.")
        self.name = self.name.strip().lower()
        count = self.judge_model_sampling_count
        if count is not None and (type(count) is not int or not 1 <= count <= 32):
            raise UsageError(f"judge_model_sampling_count is a whole number from 1 to 32, not {count!r}.")


class LLMMetric(Metric):
    def __init__(self, **given: Any) -> None:
        Metric.__init__(self, **given)
        if not self.prompt_template:
            raise UsageError(f"The metric {self.name!r} needs a prompt_template, or criteria and rating_scores.")

    @classmethod
    def load(cls, config_path: str | os.PathLike[str], client: Any = None) -> Self:
        """From a YAML or JSON file. A builder's fields may stand in place of `prompt_template`."""
        try:
            fields = _read_document(Path(config_path).expanduser())
            fields.pop("description", None)
            if parts := {name: fields.pop(name) for name in MetricPromptBuilder.__annotations__ if name in fields}:
                if "prompt_template" in fields:
                    raise ValueError(f"it has both prompt_template and {next(iter(parts))}. Keep one of them")
                fields["prompt_template"] = MetricPromptBuilder(**parts)
            return cls(**{"name": Path(config_path).stem} | fields)
        except OSError as error:
            raise InputError(f"{config_path}: it cannot be read: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{config_path}: {str(error).rstrip('.')}.") from None


def _read_document(path: Path) -> dict[str, Any]:
    import json

    import yaml

    with path.open("rb") as file:
        content = file.read(MAX_METRIC_FILE + 1)
    if len(content) > MAX_METRIC_FILE:
        raise ValueError(f"it is past the limit of {MAX_METRIC_FILE:,} bytes for a metric")
    try:
        document = json.loads(content) if path.suffix.lower() == ".json" else yaml.safe_load(content)
    except (UnicodeError, yaml.reader.ReaderError):
        raise ValueError("it is not UTF-8 text. Save it as UTF-8") from None
    except (yaml.YAMLError, json.JSONDecodeError) as error:
        raise ValueError(f"it is not valid {path.suffix[1:].upper()}: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise ValueError("a metric file holds named fields, such as name, prompt_template and scale")
    return {str(name): value for name, value in document.items()}


class CodeExecutionMetric(Metric):
    """Refused when used, unless its custom_function is a real function: source code is never run."""


class StepBasedLLMMetric(Metric):
    """Refused when used."""


class PrebuiltLoader(Metric):
    """Usable as it is, or called with options. A call gives a new metric."""

    def __call__(self, **options: Any) -> "PrebuiltLoader":
        return PrebuiltLoader(**self._set() | options)


class _Prebuilt:
    def __getattr__(self, name: str) -> PrebuiltLoader:
        if not name.isupper():
            raise AttributeError(name)
        from rubricate.metrics.catalog import find_metric

        try:
            find_metric(name)
        except UsageError as error:
            raise AttributeError(str(error)) from None
        return PrebuiltLoader(name=name)

    def __dir__(self) -> list[str]:
        from rubricate.metrics.catalog import LATEST

        return [name.upper() for name in LATEST]


RubricMetric = PrebuiltMetric = _Prebuilt()
