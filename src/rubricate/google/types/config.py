"""The `config` arguments of Google's SDK. A dict with the same keys does as well."""

import os
from enum import StrEnum
from pathlib import Path

from rubricate.core.errors import UsageError
from rubricate.google.types.evals import UserSimulatorConfig
from rubricate.google.types.shape import Raw, Shape


class RubricContentType(StrEnum):
    RUBRIC_CONTENT_TYPE_UNSPECIFIED = "RUBRIC_CONTENT_TYPE_UNSPECIFIED"
    PROPERTY = "PROPERTY"
    NL_QUESTION_ANSWER = "NL_QUESTION_ANSWER"
    PYTHON_CODE_ASSERTION = "PYTHON_CODE_ASSERTION"


class EvaluateMethodConfig(Shape):
    http_options: Raw = None
    dataset_schema: str | None = None
    dest: str | Path | None = None
    evaluation_service_qps: float | None = None
    allow_cross_region_model: bool | None = None


class EvalRunInferenceConfig(Shape):
    dest: str | Path | None = None
    prompt_template: Raw = None
    generate_content_config: Raw = None
    user_simulator_config: UserSimulatorConfig | None = None
    allow_cross_region_model: bool | None = None


class RubricGenerationConfig(Shape):
    http_options: Raw = None


class EvaluateDatasetConfig(Shape):
    http_options: Raw = None


class AutoraterConfig(Shape):
    autorater_model: str | None = None
    sampling_count: int | None = None
    flip_enabled: bool | None = None
    generation_config: Raw = None


def local_folder(dest: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(dest):
        raise UsageError(f"{dest}: results are written only on this machine. Name a local folder as dest.")
    return Path(dest).expanduser()
