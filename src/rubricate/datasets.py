"""The Python API's `dataset` argument, as named candidates."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from rubricate.core.errors import InputError, UsageError
from rubricate.core.json import to_jsonable
from rubricate.data.tables import read_records
from rubricate.data.traces import TRACE_KEYS, is_message
from rubricate.run.config import name_candidates


class _Table(Protocol):
    @property
    def columns(self) -> object: ...


class _GoogleDataset(Protocol):
    @property
    def eval_dataset_df(self) -> object: ...


# A path, a DataFrame, rows, or Google's EvaluationDataset; or a list of those, or a dict of them by name.
Dataset = str | os.PathLike[str] | _Table | _GoogleDataset | Iterable[object]


def as_candidates(dataset: Dataset, agent_info: object = None) -> tuple[dict[str, Any], list[str]]:
    """Each candidate's data by name, and the folders whose media a dataset that came from a file may go on using."""
    candidates: dict[str, Any] = {}
    media_folders: list[str] = []
    for name, one in _datasets(dataset).items():
        sources = [[one] if isinstance(one, Mapping) else one]
        if _is_googles(one):
            from rubricate.google.convert import unwrap_dataset

            sources, own_name, folders = unwrap_dataset(one)
            name = name if isinstance(dataset, Mapping) else own_name or name
            media_folders += folders
        for source in sources:
            unique = f"candidate_{len(candidates) + 1}" if len(sources) > 1 and name.startswith("candidate_") else name
            while unique in candidates:
                unique = f"{unique}_{len(candidates) + 1}"
            candidates[unique] = source if agent_info is None else _with_agent(source, agent_info)
    return candidates, media_folders


def _is_googles(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(type(one).__name__ == "EvalCase" for one in value)
    return _is_evaluation_dataset(value)


def _is_evaluation_dataset(value: object) -> bool:
    """By name, since it may be the class of Google's own SDK."""
    return any(kind.__name__ == "EvaluationDataset" for kind in type(value).__mro__)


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
