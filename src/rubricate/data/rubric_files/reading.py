"""Reads the entries of a rubric file, a run's results, or a list."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from rubricate.core.errors import InputError
from rubricate.core.json import decode_cell
from rubricate.core.patterns import lazy_pattern
from rubricate.core.rubric import Rubric
from rubricate.core.score import Score
from rubricate.core.text import column_key
from rubricate.data.rubric_files.columns import (
    DESCRIPTION_NAMES,
    FIELD_NAMES,
    WEIGHT_NAMES,
    refuse_unread_beside_list,
    refuse_unread_scope,
)
from rubricate.data.rubric_files.criteria import (
    criteria_in,
    named_fields,
    read_rubric,
    read_rubric_groups,
    read_rubric_list,
    rubric_from_fields,
)
from rubricate.data.rubric_files.entry import KEY_PREFIX, RUBRICS_FORMAT, RubricEntry, SavedEntry, metric_key
from rubricate.data.tables import read_records
from rubricate.data.tables.delimited import unguard
from rubricate.data.tables.records import Record, cell_text, is_blank, parse_number, read_lines
from rubricate.storage.places import TABLE_SUFFIXES

_HEADER_NAMES = (*DESCRIPTION_NAMES, *FIELD_NAMES, "rubrics", "metric", "prompt_key")
_OPENS_JSON = lazy_pattern(r'[\[{]+|\[?\s*\{\s*"[^"]*"\s*:.*[]}{\[,]|\[\s*".*[],]')
_SAVED_FIELDS = {"description", *Rubric.__struct_fields__}
_RUBRICS = tuple[Rubric, ...]


def read_entries(source: Any, name: str) -> Iterable[RubricEntry]:
    """Raises InputError. `name` stands in messages for a source that is not a file."""
    if not isinstance(source, str | os.PathLike):
        if hasattr(source, "scores") and not hasattr(source, "columns"):  # a DataFrame's columns are attributes too
            return map(_entry_of_score, source.scores)
        return _join_neighbours(_read_entries(read_records(source, name=name), guarded=False))
    path = Path(source).expanduser()
    if path.is_fifo():
        return _read_pipe(path)
    if not _is_table(path):
        return [RubricEntry(None, None, None, None, criteria_in(read_lines(path, None)))]
    records = read_records(source, names=_HEADER_NAMES, verbatim=True)
    return _join_neighbours(_read_entries(records, guarded=path.suffix.lower() in (".csv", ".tsv", ".txt")))


def _read_pipe(path: Path) -> Iterator[RubricEntry]:
    """What it holds decides how it is read, so it is read twice, from a copy."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(path.read_bytes())
        try:
            yield from read_entries(copy, str(path))
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


def _entry_of_score(score: Score) -> SavedEntry:
    rubrics = tuple(verdict.evaluated_rubric for verdict in score.rubric_verdicts) or score.rubrics
    fingerprint = score.fingerprint.rubrics if score.fingerprint else None
    return SavedEntry(score.id, metric_key(score.metric), score.prompt_key, None, rubrics, fingerprint)


def _is_table(path: Path) -> bool:
    if path.suffix.lower() in (".yaml", ".yml", ".toml"):
        raise InputError(f"{path}: a rubric file is plain text, JSON, JSON Lines, CSV or xlsx.")
    if path.suffix.lower() in TABLE_SUFFIXES or not path.is_file():
        return True
    # The name may say nothing: --out takes any, and Excel saves tab-separated text as .txt.
    first = next((line.strip() for line in read_lines(path, None) if line.strip()), "")
    if _OPENS_JSON.fullmatch(first):
        return True
    titles = [column_key(title.strip('"')) for title in re.split("\t" if "\t" in first else "[,;]", first)]
    is_header = "\t" in first or all(
        title in ("id", "prompt", *_HEADER_NAMES, *_SAVED_FIELDS, "rubrics_format", "checksum") for title in titles
    )
    return len(titles) > 1 and is_header and any(title in DESCRIPTION_NAMES for title in titles)


def _read_entries(records: Iterable[Record], guarded: bool) -> Iterator[RubricEntry]:
    for record in records:
        try:
            yield _read_entry(record.value, guarded)
        except ValueError as error:
            raise InputError(f"{record.where}: {error}.") from None


def _read_entry(row: Any, guarded: bool) -> RubricEntry:
    if not isinstance(row, dict):
        return RubricEntry(None, None, None, None, read_rubric_list(row) if type(row) is list else (read_rubric(row),))
    fields = named_fields(row)
    fields.pop("checksum", None)
    if version := fields.pop("rubrics_format", None):
        if parse_number(version) > RUBRICS_FORMAT:
            raise ValueError(f"it is in rubric format {version}, which needs a newer rubricate")
        if guarded:  # one of our own CSV files
            fields = {name: unguard(cell) if isinstance(cell, str) else cell for name, cell in fields.items()}
    row_id, metric, key = (
        sys.intern(cell_text(fields.pop(name)).strip()) if name in fields else None
        for name in ("id", "metric", "prompt_key")
    )
    metric, key = metric and metric_key(metric), key and key.removeprefix(KEY_PREFIX)
    if "rubric_verdicts" in fields or (metric and "score" in row and fields.keys().isdisjoint(DESCRIPTION_NAMES)):
        rubrics = _judged_rubrics(fields.get("rubric_verdicts", [])) or read_rubric_list(fields.get("rubrics"))
        fingerprint = decode_cell(fields.get("fingerprint"))
        digest = fingerprint.get("rubrics") if isinstance(fingerprint, dict) else None
        return SavedEntry(row_id, metric, key, None, rubrics, digest)
    refuse_unread_scope(fields, names_row=bool(row_id or key), names_metric=bool(metric))
    if "rubric_groups" in fields:
        refuse_unread_beside_list(fields)
        groups = read_rubric_groups(fields["rubric_groups"])
        if len(groups) > 1:
            raise ValueError(f"it has several rubric groups ({', '.join(groups)}). Keep them in the data file")
        rubrics = next(iter(groups.values()), ())
    elif "rubrics" in fields:
        if not fields.keys().isdisjoint((*WEIGHT_NAMES, "must_pass", "check")):  # a column of criteria headed "Rubrics"
            rubrics = (rubric_from_fields({**fields, "description": fields["rubrics"]}),)
        else:
            refuse_unread_beside_list(fields)
            rubrics = _as_saved(fields["rubrics"]) or read_rubric_list(fields["rubrics"])
    elif isinstance(fields.get("criteria"), list):
        refuse_unread_beside_list(fields)
        rubrics = read_rubric_list(fields["criteria"])
    else:
        rubrics = (rubric_from_fields(fields),)
        if column_key(rubrics[0].description).rstrip(":") in ("total", "totals", "sum", "grand_total"):
            raise ValueError("it is a total, not a criterion. Delete the row")
    return RubricEntry(row_id, metric, key, None, rubrics)


def _judged_rubrics(verdicts: Any) -> tuple[Rubric, ...]:
    if isinstance(verdicts, str):  # as Parquet holds it
        verdicts = msgspec.json.decode(verdicts)
    if not isinstance(verdicts, list) or not all(isinstance(v, dict) and "evaluated_rubric" in v for v in verdicts):
        raise ValueError("rubric_verdicts is not a list of objects with an evaluated_rubric")
    values = [verdict["evaluated_rubric"] for verdict in verdicts]
    return _as_saved(values) or tuple(map(read_rubric, values))


def _as_saved(values: Any) -> tuple[Rubric, ...] | None:
    """A quick way for large files: sound rubrics, as a rubric file or a results file saves them. Else None."""
    if type(values) is not list:
        return None
    for value in values:
        if type(value) is not dict or not value.keys() <= _SAVED_FIELDS or any(map(is_blank, value.values())):
            return None
    try:
        rubrics = msgspec.convert([{"content": {"property": value}} | value for value in values], _RUBRICS)
    except msgspec.ValidationError:
        return None
    sound = (r.description.strip() and (r.check is None or type(r.check) is dict) for r in rubrics)
    return rubrics if all(sound) else None


def _join_neighbours(entries: Iterable[RubricEntry]) -> Iterator[RubricEntry]:
    """A row added to a sheet with just an id takes the metric and prompt of the row above it, else the one below."""
    for row_id, group in groupby(entries, lambda entry: entry.id):
        if row_id is None:
            yield from group
            continue
        run = list(group)
        neighbour = next((entry for entry in run if entry.prompt_key), None)
        for entry in run:
            if entry.prompt_key:
                neighbour = entry
            elif neighbour and not isinstance(entry, SavedEntry):
                entry = RubricEntry(row_id, entry.metric or neighbour.metric, neighbour.prompt_key, None, entry.rubrics)
            yield entry
