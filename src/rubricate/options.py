"""The loose arguments of the Python API, turned into a run's typed values."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from rubricate.core.errors import UsageError
from rubricate.judges.settings import JudgeSettings
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.metric import METRIC_OPTIONS, Metric
from rubricate.readers.dataset import ReadOptions
from rubricate.readers.traces import TRACE_KEYS, is_message
from rubricate.run.job import name_candidates

DEFAULT_METRIC = "general_quality"


def metric(name: str | Metric, **options: Any) -> Metric:
    """A metric with options of its own, as in `metric("general_quality", guidelines="Be brief.")`."""
    _refuse_unknown(options, METRIC_OPTIONS)
    if not isinstance(name, str | Metric):
        raise UsageError(f"A metric is a name such as 'grounding', or one of types.RubricMetric; not {name!r}.")
    return replace(find_metric(name) if isinstance(name, str) else name, **options)


def split_options(metrics: Any, options: Mapping[str, Any]) -> tuple[list[Metric], JudgeSettings, ReadOptions]:
    """An option for metrics applies to each one that has not set it itself."""
    _refuse_unknown(options, (*METRIC_OPTIONS, *JudgeSettings.__struct_fields__, *ReadOptions.__struct_fields__))

    def among(names: Sequence[str]) -> dict[str, Any]:
        return {name: value for name, value in options.items() if name in names and value is not None}

    listed = [DEFAULT_METRIC] if metrics is None else metrics if isinstance(metrics, list | tuple) else [metrics]
    chosen = [
        replace(one, **{name: value for name, value in among(METRIC_OPTIONS).items() if not getattr(one, name)})
        for one in map(metric, listed)
    ]
    settings = JudgeSettings(**among(JudgeSettings.__struct_fields__))
    return chosen, settings, ReadOptions(**among(ReadOptions.__struct_fields__))


def as_candidates(dataset: Any) -> dict[str, Any]:
    """One dataset, a list of datasets, or a dict of them by name."""
    if isinstance(dataset, Mapping):
        is_row = not TRACE_KEYS.isdisjoint(dataset) or "prompt" in dataset or "response" in dataset
        if dataset and not is_row and all(map(_is_dataset, dataset.values())):
            return {str(name): source for name, source in dataset.items()}
        return name_candidates([[dataset]])
    several = isinstance(dataset, list | tuple) and dataset and all(map(_is_dataset, dataset))
    return name_candidates(dataset if several else [dataset])


def _is_dataset(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not value or not is_message(value[0])  # a list of messages is one row
    return isinstance(value, str | os.PathLike) or hasattr(type(value), "columns")


def _refuse_unknown(options: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in options:
        if name not in known:
            hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, n=1))
            raise UsageError(f"Unknown option {name!r}.{hint}")
