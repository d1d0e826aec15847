"""Rubric files, and finding the rubrics that belong to a row."""

import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import msgspec

from rubricate.core.case import request_of
from rubricate.core.errors import InputError
from rubricate.core.rubric import Rubric
from rubricate.core.score import unversioned
from rubricate.core.text import column_key
from rubricate.core.value import Value, to_json
from rubricate.data.rubric_files.criteria import (
    DESCRIPTION_NAMES,
    FIELD_NAMES,
    criteria_in,
    named_fields,
    read_rubric,
    read_rubric_groups,
    read_rubric_list,
    refuse_misspelt,
    rubric_from_fields,
)
from rubricate.data.tables import read_records, source_name
from rubricate.data.tables.delimited import unguard
from rubricate.data.tables.records import Record, cell_text, is_blank, parse_number, read_lines
from rubricate.storage.places import TABLE_SUFFIXES

__all__ = ["KEY_PREFIX", "RUBRICS_FORMAT", "RubricBook", "RubricEntry", "read_rubric", "read_rubric_groups"]

RUBRICS_FORMAT = 1
KEY_PREFIX = "key:"  # in a sheet, so that a hash such as 12e4567 is not taken for a number

_HEADER_NAMES = (*DESCRIPTION_NAMES, *FIELD_NAMES, "rubrics", "metric", "prompt_key")
_OPENS_JSON = re.compile(r'[\[{]+|\[?\s*\{\s*"[^"]*"\s*:.*[]}{\[,]|\[\s*".*[],]')
_SAVED_FIELDS = {"description", *Rubric.__struct_fields__}
_RUBRICS = tuple[Rubric, ...]
_decode = msgspec.json.Decoder(_RUBRICS).decode


class RubricEntry(Value, frozen=True):
    """The rubrics for one row and metric. None for `metric` means every metric."""

    id: str | None
    metric: str | None
    prompt_key: str | None
    prompt: str | None  # for whoever edits the file; never matched on
    rubrics: tuple[Rubric, ...]


# From a file, rubrics are held compressed. From Python they are held as they are, since a check may be a function.
_Stored = bytes | tuple[Rubric, ...]


class _Shelf:
    """The entries that name one metric, or none."""

    def __init__(self) -> None:
        self.entries: dict[tuple[str | None, str | None], _Stored] = {}  # by prompt key and id
        self.id_of_key: dict[str, str | None] = {}  # the entry to use for a row whose id is not in the file


class RubricBook:
    """The rubrics that a user supplies for a run."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.for_every_row = False
        self.matched = False  # whether any lookup has found rubrics
        self._shelves: dict[str | None, _Shelf] = {}
        self._key_of_id: dict[str, str] = {}
        self._bare_ids: dict[str, bool] = {}  # ids given without a prompt key, and whether a row has had them
        self._names_rows = False
        self._for_all: dict[str, tuple[Rubric, ...] | None] = {}  # by metric, where no entry names a row

    @classmethod
    def load(cls, source: Any) -> Self:
        """From a rubric file, a saved results file, or a list of rubrics or entries. Raises InputError."""
        if isinstance(source, cls):
            return source
        from_file = isinstance(source, str | os.PathLike)
        if from_file and Path(source).is_fifo():  # what it holds decides how it is read, so it is read twice
            with TemporaryDirectory() as folder:
                copy = Path(folder, Path(source).name)
                copy.write_bytes(Path(source).read_bytes())
                try:
                    book = cls.load(copy)
                except InputError as error:
                    raise InputError(str(error).replace(str(copy), str(source))) from None
            book.name = str(source)
            return book
        book = cls(source_name(source) if from_file else "rubrics")
        if from_file and not _is_table(Path(source).expanduser()):
            lines = read_lines(Path(source).expanduser(), None)
            entries: Iterable[RubricEntry] = [RubricEntry(None, None, None, None, criteria_in(lines))]
        else:
            records = read_records(source, names=_HEADER_NAMES, verbatim=True, name=book.name)
            entries = _join_neighbours(
                _read_entries(records, guarded=from_file and Path(source).suffix.lower() in (".csv", ".tsv", ".txt"))
            )
        for (metric, key, row_id), group in groupby(entries, lambda one: (one.metric, one.prompt_key, one.id)):
            if rubrics := _merge(entry.rubrics for entry in group):
                book._add(metric, key, row_id, rubrics, compress=from_file and bool(key or row_id))
        if not book._shelves:
            raise InputError(f"{book.name}: it holds no rubrics.")
        book._settle_shared_prompts()
        return book

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that the entries name, as they name them."""
        return tuple(name for name in self._shelves if name)

    @property
    def unmatched_ids(self) -> list[str]:
        """Ids that someone typed and no lookup has asked for, whose rubrics would go unused."""
        return [row_id for row_id, asked in self._bare_ids.items() if not asked]

    def lookup(self, metric: str, row_id: str | None, prompt_key: str | None) -> tuple[Rubric, ...] | None:
        """The row's own rubrics, then those for every row; None if there are neither."""
        if self._names_rows:
            return self._find(metric, row_id, prompt_key)
        if metric not in self._for_all:
            self._for_all[metric] = self._find(metric, None, None)
        return self._for_all[metric]

    def explain_miss(self, metrics: Iterable[str]) -> str:
        """Why a lookup for these metrics found nothing."""
        if not any(map(self._shelves_for, metrics)):
            return f"It has rubrics for {', '.join(self.metrics)}. With no `metric`, a rubric serves every metric."
        if self._key_of_id:
            return "It has rubrics for other ids or prompts. To match on id alone, clear its `prompt_key`."
        return "It has rubrics for other ids or prompts."

    def _find(self, metric: str, row_id: str | None, prompt_key: str | None) -> tuple[Rubric, ...] | None:
        shelves = self._shelves_for(metric)
        if f"{row_id}.0" in self._bare_ids and row_id not in self._bare_ids:
            row_id = f"{row_id}.0"  # as pandas writes a column of ids that has blanks
        if prompt_key is None and row_id is not None:
            prompt_key = self._key_of_id.get(row_id)
        prompt_key = prompt_key and self._filed_key(row_id, prompt_key)
        places: list[tuple[_Shelf, tuple[str | None, str | None]]] = []
        # An id that the file ties to a prompt follows that prompt, whichever row has the id now.
        ids = [] if row_id is None or self._key_of_id.get(row_id, prompt_key) != prompt_key else [row_id]
        for shelf in shelves if prompt_key else ():
            filed_id = row_id if (prompt_key, row_id) in shelf.entries else shelf.id_of_key.get(prompt_key or "")
            places.append((shelf, (prompt_key, filed_id)))
            if filed_id is not None and filed_id not in ids:
                ids.append(filed_id)
        places += [(shelf, (None, one)) for one in (*ids, None) for shelf in shelves]
        found = _merge(shelf.entries[place] for shelf, place in places if place in shelf.entries)
        self._bare_ids.update((one, True) for one in ids if one in self._bare_ids)
        self.matched = self.matched or bool(found)
        return found or None

    def _filed_key(self, row_id: str | None, key: str) -> str:
        """Rubrics are written without the context, so they still serve a row whose context has changed."""
        if any(key in shelf.id_of_key or (key, row_id) in shelf.entries for shelf in self._shelves.values()):
            return key
        filed = self._key_of_id.get(row_id or "")
        return filed if filed and request_of(filed) == request_of(key) else request_of(key)

    def _shelves_for(self, metric: str) -> list[_Shelf]:
        base = unversioned(metric)
        if metric not in self._shelves:  # rubrics written under another version still serve
            metric = next((name for name in self.metrics if unversioned(name) == base), metric)
        return [self._shelves[name] for name in dict.fromkeys((metric, base, None)) if name in self._shelves]

    def _add(
        self, metric: str | None, key: str | None, row_id: str | None, rubrics: tuple[Rubric, ...], compress: bool
    ) -> None:
        if metric not in self._shelves:
            self._shelves[metric] = _Shelf()
        entries = self._shelves[metric].entries
        if (key, row_id) in entries:  # a sorted sheet, or another candidate in a results file
            rubrics = _merge([entries[key, row_id], rubrics])
        entries[key, row_id] = _compress(rubrics) if compress else rubrics
        if key and row_id is not None:
            self._key_of_id.setdefault(row_id, key)
        elif row_id is not None:
            self._bare_ids[row_id] = False
        self.for_every_row |= key is None and row_id is None
        self._names_rows |= key is not None or row_id is not None

    def _settle_shared_prompts(self) -> None:
        """Where rows with one prompt have different rubrics, only an id can choose among them."""
        for shelf in self._shelves.values():
            disputed = set()
            for (key, row_id), stored in shelf.entries.items():
                if key and shelf.entries[key, shelf.id_of_key.setdefault(key, row_id)] != stored:
                    disputed.add(key)
            for key in disputed:
                del shelf.id_of_key[key]


def _compress(rubrics: tuple[Rubric, ...]) -> bytes:
    # With zlib's usual buffers, setting up takes several times as long as compressing.
    packer = zlib.compressobj(1, wbits=12, memLevel=4)
    return packer.compress(to_json(rubrics)) + packer.flush()


def _merge(parts: Iterable[_Stored]) -> tuple[Rubric, ...]:
    """Each rubric once: a results file repeats them for every candidate."""
    merged: list[Rubric] = []
    seen: dict[str, list[Rubric]] = {}
    for part in parts:
        rubrics = _decode(zlib.decompress(part)) if isinstance(part, bytes) else part
        for rubric in [rubric for rubric in rubrics if rubric not in seen.get(rubric.description, ())]:
            seen.setdefault(rubric.description, []).append(rubric)
            merged.append(rubric)
    return tuple(merged)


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
        title in ("id", "prompt", *_HEADER_NAMES, *_SAVED_FIELDS, "rubrics_format") for title in titles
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
    if version := fields.pop("rubrics_format", None):
        if parse_number(version) > RUBRICS_FORMAT:
            raise ValueError(f"it is in rubric format {version}, which needs a newer rubricate")
        if guarded:  # one of our own CSV files
            fields = {name: unguard(cell) if isinstance(cell, str) else cell for name, cell in fields.items()}
    row_id, metric, key = (
        sys.intern(cell_text(fields.pop(name)).strip()) if name in fields else None
        for name in ("id", "metric", "prompt_key")
    )
    refuse_misspelt([*fields, "metric"] if metric else fields, ("metric",))
    if "prompt" in fields and row_id is None and key is None:
        raise ValueError(
            "it has a prompt but no id. Give it its row's id, or clear the prompt to apply it to every row"
        )
    if "rubric_verdicts" in fields or (metric and "score" in row and fields.keys().isdisjoint(DESCRIPTION_NAMES)):
        rubrics = _judged_rubrics(fields.get("rubric_verdicts", []))
    elif "rubric_groups" in fields:
        groups = read_rubric_groups(fields["rubric_groups"])
        if len(groups) > 1:
            raise ValueError(f"it has several rubric groups ({', '.join(groups)}). Keep them in the data file")
        rubrics = next(iter(groups.values()), ())
    elif "rubrics" in fields:
        if not fields.keys().isdisjoint(
            ("weight", "must_pass", "check")
        ):  # a sheet whose column of criteria is headed "Rubrics"
            rubrics = (rubric_from_fields({**fields, "description": fields["rubrics"]}),)
        else:
            rubrics = _as_saved(fields["rubrics"]) or read_rubric_list(fields["rubrics"])
    elif isinstance(fields.get("criteria"), list):
        rubrics = read_rubric_list(fields["criteria"])
    else:
        rubrics = (rubric_from_fields(fields),)
        if column_key(rubrics[0].description).rstrip(":") in ("total", "totals", "sum", "grand_total"):
            raise ValueError("it is a total, not a criterion. Delete the row")
    return RubricEntry(row_id, metric and _metric_name(metric), key and key.removeprefix(KEY_PREFIX), None, rubrics)


def _metric_name(text: str) -> str:
    return re.sub(r"\s+", "_", text.lower())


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
    sound = (r.description.strip() and r.weight >= 0 and (r.check is None or type(r.check) is dict) for r in rubrics)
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
            elif neighbour:
                entry = RubricEntry(row_id, entry.metric or neighbour.metric, neighbour.prompt_key, None, entry.rubrics)
            yield entry
