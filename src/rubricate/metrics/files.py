"""Metric files: a custom metric's prompt and scale, as YAML or JSON."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rubricate.core.errors import InputError, UsageError
from rubricate.core.text import column_key, did_you_mean
from rubricate.metrics.custom import BUILDER_PARTS, as_lines, builder_template, template_metric
from rubricate.metrics.metric import Metric

METRIC_FILE_SUFFIXES = (".yaml", ".yml", ".json")
MAX_METRIC_FILE = 1_000_000  # bytes

_FIELDS = ("name", "version", "prompt_template", "judge_model_system_instruction", "scale", "rubric_group_name")


def read_metric_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's fields, in snake_case. It has a `name`, and a builder's parts have become its `prompt_template`."""
    try:
        fields = {"name": Path(path).stem} | _read_document(Path(path).expanduser())
        fields.pop("description", None)
        if parts := {name: fields.pop(name) for name in BUILDER_PARTS if name in fields}:
            if "prompt_template" in fields:
                raise ValueError(f"it has both prompt_template and {next(iter(parts))}. Keep one of them")
            fields["prompt_template"] = builder_template(**parts)
    except OSError as error:
        raise InputError(f"{path}: it cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from None
    return fields


def load_metric(path: str | os.PathLike[str]) -> Metric:
    """The metric in a file. Files are for runs that decide, so it needs a scale, and no field may go unused."""
    fields = read_metric_file(path)
    try:
        return _metric_of(fields)
    except UsageError as error:
        raise InputError(f"{path}: {error}") from None


def _metric_of(fields: dict[str, Any]) -> Metric:
    for name in fields:
        if name.startswith("judge_model") and name not in _FIELDS:
            raise UsageError(f"{name} does not belong in a metric file. The run's options set the judge.")
        if name not in _FIELDS:
            raise UsageError(f"{name} does not belong in a metric file.{did_you_mean(name, _FIELDS + BUILDER_PARTS)}")
    template, system = fields.get("prompt_template"), fields.get("judge_model_system_instruction")
    if isinstance(template, Mapping):
        template = template.get("text")
    if not template or not isinstance(template, str):
        raise UsageError("it needs a prompt_template that is text, or criteria and rating_scores.")
    group = fields.get("rubric_group_name")
    metric = template_metric(
        fields["name"],
        template,
        system=as_lines(system) if system else None,
        scale=fields.get("scale"),
        rubric_group=None if group is None else str(group),
    )
    if not metric.scale.declared:
        raise UsageError("it declares no scale. Add one, such as `scale: [1, 5]`, or `[0, 1, 0]` if 0 is best.")
    return metric


def _read_document(path: Path) -> dict[str, Any]:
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
    return {column_key(str(name)): value for name, value in document.items() if value is not None}
