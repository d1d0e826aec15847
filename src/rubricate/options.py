"""The loose arguments of the Python API, turned into a run's typed values."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rubricate.core.errors import InputError, UsageError
from rubricate.core.json import to_jsonable
from rubricate.core.score import UNDECLARED
from rubricate.data.cases import ReadOptions
from rubricate.data.tables import read_records
from rubricate.data.traces import TRACE_KEYS, is_message
from rubricate.google import types
from rubricate.google.convert import to_metric, with_votes
from rubricate.judges.settings import JudgeSettings
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.metric import METRIC_OPTIONS, Metric
from rubricate.run.job import name_candidates

DEFAULT_METRIC = "general_quality"
_OPTION_TYPES: tuple[tuple[Any, str, tuple[str, ...]], ...] = (
    (str, "text", ("guidelines", "rubric_group", "system", "base_url", "api_key_env", "encoding")),
    (int, "a whole number", ("criteria_per_call",)),
    (Real, "a number", ("timeout", "max_cost")),
    (str | os.PathLike, "a folder", ("batch",)),
    (str | os.PathLike | bool, "a folder, True or False", ("cache",)),
    (Mapping, "a dict such as {'response': 'Answer'}", ("columns",)),
)
_METRIC_FILES = (".yaml", ".yml", ".json")
_FILE_FIELDS = ("name", "version", "prompt_template", "judge_model_system_instruction", "scale", "rubric_group_name")


def metric(name: str | os.PathLike[str] | Metric | types.Metric, **options: Any) -> Metric:
    """A metric with options of its own, as in `metric("general_quality", guidelines="Be brief.")`."""
    _refuse_unknown(options, METRIC_OPTIONS)
    _check_types(options)
    return replace(_find(name), **options)


def _find(name: Any) -> Metric:
    if isinstance(name, Metric):
        return name
    if isinstance(name, types.Metric):
        return to_metric(name)
    if isinstance(name, str | os.PathLike) and Path(name).suffix.lower() in _METRIC_FILES:
        return _from_file(Path(name))
    if isinstance(name, str):
        return find_metric(name)
    raise UsageError(f"A metric is a name such as 'grounding', or one of types.RubricMetric; not {name!r}.")


def _from_file(path: Path) -> Metric:
    """A file is for runs that end in a decision, so nothing in it may be left open or go unused."""
    written = types.LLMMetric.load(path)
    try:
        found = to_metric(written)
    except UsageError as error:
        raise InputError(f"{path}: {error}") from None
    if found.scale == UNDECLARED:
        raise InputError(
            f"{path}: it declares no scale. Add one, such as `scale: [1, 5]`, or `[0, 1, 0]` if 0 is best."
        )
    if unused := written.model_dump(exclude_none=True).keys() - set(_FILE_FIELDS):
        raise InputError(f"{path}: {min(unused)} does not belong in a metric file. The run's options set the judge.")
    return found


def listed_metrics(metrics: Any) -> list[Any]:
    """As the user gave them, except that a dict is a types.Metric."""
    listed = [DEFAULT_METRIC] if metrics is None else metrics if isinstance(metrics, list | tuple) else [metrics]
    return [types.Metric.model_validate(one) if isinstance(one, Mapping) else one for one in listed]


def split_options(metrics: Any, options: Mapping[str, Any]) -> tuple[list[Metric], JudgeSettings, ReadOptions]:
    """An option for metrics applies to each one that has not set it itself."""
    _refuse_unknown(options, (*METRIC_OPTIONS, *JudgeSettings.__struct_fields__, *ReadOptions.__struct_fields__))
    _check_types(options)
    if isinstance(folder := options.get("allow_media"), str | os.PathLike):
        options = {**options, "allow_media": (folder,)}

    def among(names: Sequence[str]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if name in names and value is not None}

    listed = listed_metrics(metrics)
    chosen = [
        replace(one, **{name: value for name, value in among(METRIC_OPTIONS).items() if not getattr(one, name)})
        for one in map(metric, listed)
    ]
    settings = with_votes(JudgeSettings(**among(JudgeSettings.__struct_fields__)), listed)
    return chosen, settings, ReadOptions(**among(ReadOptions.__struct_fields__))


def as_candidates(dataset: Any, agent_info: Any = None) -> dict[str, Any]:
    """One dataset, a list of datasets, or a dict of them by name."""
    candidates: dict[str, Any] = {}
    by_user = isinstance(dataset, Mapping)
    for given, one in _datasets(dataset).items():
        wrapped = types.EvaluationDataset.of(one)
        name = given if by_user else wrapped.candidate_name or given
        sources = wrapped.sources() if one is not None else [one]
        for source in sources:
            unique = f"candidate_{len(candidates) + 1}" if len(sources) > 1 and name.startswith("candidate_") else name
            while unique in candidates:
                unique = f"{unique}_{len(candidates) + 1}"
            candidates[unique] = source if agent_info is None else _with_agent(source, agent_info)
    return candidates


def with_dataset_media(read: ReadOptions, dataset: Any) -> ReadOptions:
    """A dataset that came from a file may go on using the media beside that file."""
    given = (
        dataset.values()
        if isinstance(dataset, Mapping)
        else dataset
        if isinstance(dataset, list | tuple)
        else [dataset]
    )
    folders = [folder for one in given if isinstance(one, types.EvaluationDataset) for folder in one.allow_media]
    return replace(read, allow_media=(*read.allow_media, *folders)) if folders else read


def _with_agent(source: Any, agent_info: Any) -> list[Any]:
    if isinstance(source, str | os.PathLike):
        raise UsageError("agent_info goes with rows in memory. For a file, use system= and tools=.")
    info = to_jsonable(agent_info)
    rows = (record.value for record in read_records(source))
    listed = ({"messages": row} if isinstance(row, list) else row for row in rows)
    return [row | {"agent_info": row.get("agent_info") or info} if isinstance(row, dict) else row for row in listed]


def _datasets(dataset: Any) -> dict[str, Any]:
    if isinstance(dataset, Mapping):
        if _is_columns(dataset):
            return name_candidates([_rows_of(dataset)])
        is_row = not TRACE_KEYS.isdisjoint(dataset) or "prompt" in dataset or "response" in dataset
        if dataset and not is_row and all(map(_is_dataset, dataset.values())):
            return {str(name): source for name, source in dataset.items()}
        return name_candidates([[dataset]])
    several = isinstance(dataset, list | tuple) and dataset and all(map(_is_dataset, dataset))
    return name_candidates(dataset if several else [dataset])


def _is_columns(dataset: Mapping[Any, Any]) -> bool:
    """As in {"prompt": [...], "response": [...]}. In one row, a list of texts is only ever its context or rubrics."""
    if not all(isinstance(one, list | tuple) and one and not is_message(one[0]) for one in dataset.values()):
        return False
    return any(isinstance(one[0], str) for one in dataset.values())


def _rows_of(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if len(set(map(len, columns.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(cells)}" for name, cells in columns.items())
        raise InputError(f"dataset: its columns differ in length: {lengths}.")
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _is_dataset(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not value or not is_message(value[0])  # a list of messages is one row
    return (
        isinstance(value, str | os.PathLike)
        or hasattr(type(value), "columns")
        or type(value).__name__ == "EvaluationDataset"
    )


def _check_types(options: Mapping[str, Any]) -> None:
    for kind, wanted, names in _OPTION_TYPES:
        for name in names:
            if (value := options.get(name)) is not None and not isinstance(value, kind):
                raise UsageError(f"{name} must be {wanted}, not {type(value).__name__}.")


def _refuse_unknown(options: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in options:
        if name not in known:
            hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, n=1))
            raise UsageError(f"Unknown option {name!r}.{hint}")
