"""Finding the supplied rubrics that belong to a row."""

import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from rubricate.core.case import request_of
from rubricate.core.errors import InputError
from rubricate.core.rubric import Rubric
from rubricate.core.score import unversioned
from rubricate.core.value import to_json
from rubricate.data.ids import RowIds, as_number
from rubricate.data.rubric_files.entry import RubricEntry, SavedEntry, metric_key
from rubricate.data.rubric_files.reading import read_entries
from rubricate.data.rubric_files.saved_run import SavedRun

__all__ = ["RubricBook", "RubricEntry", "Unused"]

_decode = msgspec.json.Decoder(tuple[Rubric, ...]).decode

# From a file, rubrics are held compressed. From Python they are held as they are, since a check may be a function.
_Stored = bytes | tuple[Rubric, ...]
_Address = tuple[str | None, str | None]  # prompt key and id


class Unused(NamedTuple):
    """A must-pass criterion that no row was given."""

    description: str
    metric: str | None
    prompt_key: str | None
    id: str | None
    metric_is_run: bool
    row_is_there: bool  # a row has its id or its prompt, and was given no rubrics of its own


class _MetricEntries:
    """The entries that name one metric, or none."""

    def __init__(self) -> None:
        self.entries: dict[_Address, _Stored] = {}
        self.id_of_key: dict[str, str | None] = {}  # the entry to use for a row whose id is not in the file
        self.unused_must_pass: dict[_Address, list[str]] = {}  # descriptions, for entries that no lookup has found
        self.saved_run: SavedRun | None = None
        self.asked = False


class RubricBook:
    """The rubrics that a user supplies for a run."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.for_every_row = False
        self.matched = False  # whether any lookup has found rubrics
        self._by_metric: dict[str | None, _MetricEntries] = {}
        self._key_of_id: dict[str, str] = {}
        self._bare_ids: dict[str, bool] = {}  # ids given without a prompt key, and whether a row has had them
        self._numeric_ids = RowIds()  # the book's ids that spell a number
        self._row_ids = RowIds()  # the data's ids that spell one of those numbers
        self._must_pass_rows: dict[str, bool] = {}  # ids and requests, and whether a row with one has found no entry
        self.names_rows = False
        self._for_all: dict[str, tuple[Rubric, ...] | None] = {}  # by metric, where no entry names a row

    @classmethod
    def load(cls, source: Any) -> Self:
        """From a rubric file, a run's result or results file, or a list of rubrics or entries. Raises InputError."""
        if isinstance(source, cls):
            return source
        from_file = isinstance(source, str | os.PathLike)
        book = cls(str(source) if from_file else "rubrics")
        by_fingerprint: dict[str, _Stored] = {}
        entries = read_entries(source, book.name)
        for (metric, key, row_id), grouped in groupby(entries, lambda one: (one.metric, one.prompt_key, one.id)):
            group = list(grouped)
            stored: _Stored = ()
            if rubrics := _merge(entry.rubrics for entry in group):
                stored = book._add(metric, key, row_id, rubrics, compress=from_file and bool(key or row_id))
            for entry in group:
                if isinstance(entry, SavedEntry) and (entry.rubrics or entry.fingerprint):
                    book._add_saved(entry)
                    if entry.rubrics and entry.fingerprint:
                        by_fingerprint[entry.fingerprint] = stored
        if not any(one.entries for one in book._by_metric.values()):
            raise InputError(f"{book.name}: it holds no rubrics.")
        book._recover_lost(by_fingerprint)
        book._settle_shared_prompts()
        return book

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that the entries name, as they name them."""
        return tuple(name for name in self._by_metric if name)

    @property
    def unasked_metrics(self) -> list[str]:
        """The metrics that someone typed and no lookup has asked for."""
        return [name for name, one in self._by_metric.items() if name and not one.asked and not one.saved_run]

    @property
    def unmatched_ids(self) -> list[str]:
        """Ids that someone typed and no row has, whose rubrics would go unused."""
        return [row_id for row_id, asked in self._bare_ids.items() if not asked]

    def unused_must_pass(self, applied_otherwise: set[str]) -> Iterator[Unused]:
        """One criterion from each entry that has must-pass criteria and was given to no row."""
        for metric, one in self._by_metric.items():
            # What every row of a saved run had is not lost with one row, since new rows are given it too.
            shared = one.saved_run.shared() if one.saved_run and one.asked else ()
            applied = applied_otherwise | {rubric.description for rubric in shared}
            for (key, row_id), descriptions in one.unused_must_pass.items():
                if description := next((text for text in descriptions if text not in applied), None):
                    there = any(self._must_pass_rows.get(name) for name in _row_names(key, row_id))
                    yield Unused(description, metric, key, row_id, one.asked, there)

    def lookup(self, metric: str, row_id: str | None, prompt_key: str | None) -> tuple[Rubric, ...] | None:
        """The row's own rubrics, then those for every row; None if there are neither."""
        if self.names_rows:
            found = [self._find(metric, one, prompt_key) for one in self.ids_for(row_id)]
            return found[0] if len(found) == 1 else _merge(filter(None, found)) or None
        if metric not in self._for_all:
            self._for_all[metric] = self._find(metric, None, None)
        return self._for_all[metric]

    def ids_for(self, row_id: str | None) -> list[str | None]:
        """How the book spells this row's id, as far as the rows seen so far tell."""
        if row_id is None or not (alike := self._numeric_ids.alike(row_id)):
            return [row_id]
        self._row_ids.add(row_id)
        if alike == (row_id,):
            return [row_id]
        return [one for one in alike if self._row_ids.named_by(one) == row_id] or [row_id]

    def saved_run(self, metric: str) -> SavedRun | None:
        """What else is known of this metric's rubrics, if the book is a run's results."""
        return next((one.saved_run for one in self._entries_for(metric) if one.saved_run), None)

    def ambiguous_ids(self) -> list[str]:
        """Typed ids that are the same number as several rows' ids, and equal to none."""
        return [row_id for row_id, asked in self._bare_ids.items() if asked and self._is_ambiguous(row_id)]

    def explain_miss(self, metrics: Iterable[str]) -> str:
        """Why a lookup for these metrics found nothing."""
        if not any(map(self._entries_for, metrics)):
            return f"It has rubrics for {', '.join(self.metrics)}. With no `metric`, a rubric serves every metric."
        if self._key_of_id:
            return "It has rubrics for other ids or prompts. To match on id alone, clear its `prompt_key`."
        return "It has rubrics for other ids or prompts."

    def _is_ambiguous(self, row_id: str) -> bool:
        return bool(self._numeric_ids.alike(row_id)) and self._row_ids.named_by(row_id) is None

    def _find(self, metric: str, row_id: str | None, prompt_key: str | None) -> tuple[Rubric, ...] | None:
        sections = self._entries_for(metric)
        if prompt_key is None and row_id is not None:
            prompt_key = self._key_of_id.get(row_id)
        prompt_key = prompt_key and self._filed_key(row_id, prompt_key)
        places: list[tuple[_MetricEntries, _Address]] = []
        # An id that the file ties to a prompt follows that prompt, whichever row has the id now.
        ids = [] if row_id is None or self._key_of_id.get(row_id, prompt_key) != prompt_key else [row_id]
        for section in sections if prompt_key else ():
            filed_id = row_id if (prompt_key, row_id) in section.entries else section.id_of_key.get(prompt_key or "")
            places.append((section, (prompt_key, filed_id)))
            if filed_id is not None and filed_id not in ids:
                ids.append(filed_id)
        places += [(section, (None, one)) for one in (*ids, None) for section in sections]
        places = [(section, address) for section, address in places if address in section.entries]
        found = _merge(section.entries[address] for section, address in places)

        for section in sections:
            section.asked = True
        for section, address in places:
            section.unused_must_pass.pop(address, None)
        if sections and self._must_pass_rows and not any(key for _, (key, _) in places):
            self._must_pass_rows |= {one: True for one in _row_names(prompt_key, row_id) if one in self._must_pass_rows}
        self._bare_ids.update((one, True) for one in ids if one in self._bare_ids)
        self.matched = self.matched or bool(found)
        return found or None

    def _filed_key(self, row_id: str | None, key: str) -> str:
        """Rubrics are written without the context, so they still serve a row whose context has changed."""
        if any(key in one.id_of_key or (key, row_id) in one.entries for one in self._by_metric.values()):
            return key
        filed = self._key_of_id.get(row_id or "")
        return filed if filed and request_of(filed) == request_of(key) else request_of(key)

    def _entries_for(self, metric: str) -> list[_MetricEntries]:
        metric = metric_key(metric)
        base = unversioned(metric)
        if metric not in self._by_metric:  # rubrics written under another version still serve
            metric = next((name for name in self.metrics if name != base and unversioned(name) == base), metric)
        return [self._by_metric[name] for name in dict.fromkeys((metric, base, None)) if name in self._by_metric]

    def _section(self, metric: str | None) -> _MetricEntries:
        if metric not in self._by_metric:
            self._by_metric[metric] = _MetricEntries()
        return self._by_metric[metric]

    def _add(
        self, metric: str | None, key: str | None, row_id: str | None, rubrics: tuple[Rubric, ...], compress: bool
    ) -> _Stored:
        section = self._section(metric)
        if (key, row_id) in section.entries:  # a sorted sheet, or another candidate in a results file
            rubrics = _merge([section.entries[key, row_id], rubrics])
        stored = section.entries[key, row_id] = _compress(rubrics) if compress else rubrics
        if must_pass := [sys.intern(rubric.description) for rubric in rubrics if rubric.must_pass]:
            section.unused_must_pass[key, row_id] = must_pass
            self._must_pass_rows |= dict.fromkeys(_row_names(key, row_id), False)
        if row_id is not None:
            if key:
                self._key_of_id.setdefault(row_id, key)
            else:
                self._bare_ids[row_id] = False
            if as_number(row_id).isdecimal():
                self._numeric_ids.add(row_id)
        self.for_every_row |= key is None and row_id is None
        self.names_rows |= key is not None or row_id is not None
        return stored

    def _add_saved(self, entry: SavedEntry) -> None:
        section = self._section(entry.metric)
        section.saved_run = section.saved_run or SavedRun()
        section.saved_run.add(entry)

    def _recover_lost(self, by_fingerprint: dict[str, _Stored]) -> None:
        """A failed line had the same rubrics as a judged line with the same fingerprint."""
        for section in self._by_metric.values():
            if not (run := section.saved_run):
                continue
            for entry in list(run.lost.values()):
                if stored := by_fingerprint.get(entry.fingerprint or ""):
                    rubrics = _merge([stored])
                    del run.lost[entry.id]
                    if (entry.prompt_key, entry.id) not in section.entries:
                        self._add(entry.metric, entry.prompt_key, entry.id, rubrics, compress=isinstance(stored, bytes))
                        run.add(replace(entry, rubrics=rubrics))

    def _settle_shared_prompts(self) -> None:
        """Where rows with one prompt have different rubrics, only an id can choose among them."""
        for section in self._by_metric.values():
            disputed = set()
            for (key, row_id), stored in section.entries.items():
                if key and section.entries[key, section.id_of_key.setdefault(key, row_id)] != stored:
                    disputed.add(key)
            for key in disputed:
                del section.id_of_key[key]


def _row_names(prompt_key: str | None, row_id: str | None) -> list[str]:
    return [name for name in (prompt_key and request_of(prompt_key), row_id) if name]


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
