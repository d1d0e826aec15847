"""Writes rubric files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rubricate.core.errors import UsageError
from rubricate.core.rubric import Rubric
from rubricate.core.value import to_json, to_plain
from rubricate.data.rubric_files.columns import FIELD_NAMES
from rubricate.data.rubric_files.entry import KEY_PREFIX, RUBRICS_FORMAT, RubricEntry
from rubricate.data.tables.writing import write_table
from rubricate.storage.drafts import replacing

RUBRIC_SUFFIXES = (".jsonl", ".csv", ".xlsx")

_PROMPT_SHOWN = 1000
_RUBRIC_COLUMNS = ("id", "metric", "prompt", "description", *FIELD_NAMES, "prompt_key", "rubrics_format")


def write_rubrics(path: str | os.PathLike[str], entries: Iterable[RubricEntry]) -> None:
    """Write a .jsonl file with one entry a line, or a .csv or .xlsx file with one criterion a row."""
    path = Path(path)
    if path.suffix.lower() not in RUBRIC_SUFFIXES:
        raise UsageError(f"{path}: a rubric file's name must end in .jsonl, .csv or .xlsx.")
    if path.suffix.lower() != ".jsonl":
        write_table(path, _RUBRIC_COLUMNS, (row for entry in entries for row in _rubric_rows(entry)))
        return
    with replacing(path) as draft, draft.open("wb") as file:
        for entry in entries:
            rubrics = [_flat(rubric) for rubric in entry.rubrics]
            file.write(to_json({**_heading(entry), "rubrics": rubrics, "rubrics_format": RUBRICS_FORMAT}) + b"\n")


def _heading(entry: RubricEntry) -> dict[str, str | None]:
    prompt = entry.prompt if entry.id or entry.prompt_key else None
    if prompt and len(prompt) > _PROMPT_SHOWN:
        prompt = f"{prompt[:_PROMPT_SHOWN]}… [{len(prompt) - _PROMPT_SHOWN:,} more characters]"
    return {"id": entry.id, "metric": entry.metric, "prompt": prompt, "prompt_key": entry.prompt_key}


def _flat(rubric: Rubric) -> dict[str, Any]:
    fields = to_plain(rubric)
    del fields["content"]
    return {"description": rubric.description, **fields}


def _rubric_rows(entry: RubricEntry) -> Iterator[dict[str, Any]]:
    key = entry.prompt_key and KEY_PREFIX + entry.prompt_key
    shared = {**_heading(entry), "prompt_key": key, "rubrics_format": RUBRICS_FORMAT, "weight": 1}
    for rubric in entry.rubrics:
        yield {**shared, **_flat(rubric), "must_pass": "yes" if rubric.must_pass else "no"}
