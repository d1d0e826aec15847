"""The `config` arguments of Google's SDK. A dict with the same keys does as well."""

from enum import StrEnum
from typing import Any

from rubricate.google.types.shape import Shape


class RubricContentType(StrEnum):
    RUBRIC_CONTENT_TYPE_UNSPECIFIED = "RUBRIC_CONTENT_TYPE_UNSPECIFIED"
    PROPERTY = "PROPERTY"
    NL_QUESTION_ANSWER = "NL_QUESTION_ANSWER"
    PYTHON_CODE_ASSERTION = "PYTHON_CODE_ASSERTION"


class EvaluateMethodConfig(Shape):
    http_options: Any = None
    dataset_schema: str | None = None
    dest: Any = None
    evaluation_service_qps: float | None = None
    allow_cross_region_model: bool | None = None


class EvalRunInferenceConfig(Shape):
    dest: Any = None
    prompt_template: Any = None
    generate_content_config: Any = None
    user_simulator_config: Any = None
    allow_cross_region_model: bool | None = None


class RubricGenerationConfig(Shape):
    http_options: Any = None


class EvaluateDatasetConfig(Shape):
    http_options: Any = None


class AutoraterConfig(Shape):
    autorater_model: str | None = None
    sampling_count: int | None = None
    flip_enabled: bool | None = None
    generation_config: Any = None
