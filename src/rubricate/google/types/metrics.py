"""Metrics as a script for Google's SDK writes them. `convert` turns them into the run's own."""

import os
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, SkipValidation, model_validator

from rubricate.core.errors import InputError, UsageError
from rubricate.google.types.shape import Raw, Shape, dump_raw


class PromptTemplate(Shape):
    text: str | None = None

    def __str__(self) -> str:
        return self.text or ""


class MetricPromptBuilder(Shape):
    """Writes a template from criteria and ratings. Numeric ratings declare the scale, with the highest as the best."""

    criteria: dict[Any, Raw] | None = None
    rating_scores: dict[Any, Raw] | None = None
    instruction: str | None = None
    metric_definition: str | None = None
    evaluation_steps: dict[Any, Raw] | list[str] | str | None = None
    few_shot_examples: list[Raw] | str | None = None

    @property
    def text(self) -> str:
        from rubricate.metrics.custom import builder_template

        return builder_template(**dict(self))

    def __str__(self) -> str:
        return self.text

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        _ = self.text  # raises if a part is missing
        return self


class Metric(Shape):
    """A name alone is one of the built-in metrics. `custom_function` or `prompt_template` makes a new one."""

    name: str = ""
    version: str | None = None
    # Source code is refused only when it is used, with the reason.
    custom_function: Annotated[Callable[..., Any] | None, SkipValidation, PlainSerializer(dump_raw)] = None
    prompt_template: Raw = None
    judge_model_system_instruction: str | list[str] | None = None
    judge_model: str | None = None
    judge_model_sampling_count: int | None = Field(default=None, ge=1, le=32, strict=True)
    rubric_group_name: str | None = None
    metric_spec_parameters: dict[str, Raw] | None = None
    return_raw_output: bool | None = None  # the judge's replies are always kept
    # Not Google's, or given there only inside metric_spec_parameters.
    scale: Raw = None
    guidelines: str | list[str] | dict[str, str] | None = None
    evaluate_intermediate_nl_responses: bool | None = None
    criteria_per_call: int | None = None
    tool_name: str | None = None
    # Accepted, so that a run can say why it does not use them.
    judge_model_generation_config: Raw = None
    judge_model_step_configs: Raw = None
    aggregate_summary_fn: Raw = None
    parse_and_reduce_fn: Raw = None
    result_parsing_function: Raw = None
    remote_custom_function: Raw = None
    metric_resource_name: str | None = None
    preprocessor: Raw = None
    steps: Raw = None

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if not self.name.strip():
            raise UsageError("A metric needs a name.")
        metric, colon, tool = self.name.strip().partition(":")
        self.name = f"{metric.lower()}{colon}{tool}"
        return self


class LLMMetric(Metric):
    """A metric from a prompt of your own."""

    @classmethod
    def load(cls, config_path: str | os.PathLike[str], client: Any = None) -> Self:
        """From a YAML or JSON file. A builder's fields may stand in place of `prompt_template`."""
        from rubricate.metrics.files import read_metric_file

        fields = read_metric_file(config_path)
        try:
            return cls(**fields)
        except UsageError as error:
            raise InputError(f"{config_path}: {error}") from None

    @model_validator(mode="after")
    def _check_template(self) -> Self:
        if not self.prompt_template:
            raise UsageError(f"The metric {self.name!r} needs a prompt_template, or criteria and rating_scores.")
        return self


class CodeExecutionMetric(Metric):
    """Refused when used, unless its custom_function is a real function: source code is never run."""


class StepBasedLLMMetric(Metric):
    """Refused when used."""


class PrebuiltLoader(Metric):
    """Usable as it is, or called with options. A call gives a new metric."""

    def __call__(self, **options: Any) -> "PrebuiltLoader":
        return PrebuiltLoader(**dict(self) | options)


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
