"""Joins two candidates' scores by row id, and refuses those that do not mean the same thing."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Protocol, runtime_checkable

import msgspec

from rubricate.analysis.scales import scale_of, value_of
from rubricate.core.case import is_row_number, request_of
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Fingerprint, Scale, Score, unversioned
from rubricate.core.value import to_text
from rubricate.data.results_file import read_results

NO_VALUE = "(none)"


@runtime_checkable
class HasScores(Protocol):
    @property
    def scores(self) -> Iterable[Score]: ...


Scores = str | os.PathLike[str] | HasScores | Iterable[Score]


def scores_in(source: Scores, *, details: bool = False) -> Iterable[Score]:
    """The scores of a results file, of an evaluation's result, or as given."""
    if isinstance(source, str | os.PathLike):
        return read_results(source, details=details)
    return source.scores if isinstance(source, HasScores) else source


class Row(msgspec.Struct, frozen=True, gc=False):
    """The little of a Score that a comparison needs."""

    value: float | None  # None when unjudged
    weighted: float | None = None
    grade: float | None = None
    answered: bool = True
    prompt_key: str | None = None
    fingerprint: Fingerprint | None = None

    @property
    def request(self) -> str | None:
        return self.prompt_key and request_of(self.prompt_key)


class Table:
    """One run's rows, by metric, candidate and id."""

    def __init__(self, scores: Iterable[Score] = (), slices: Sequence[str] = ()) -> None:
        self.rows: dict[str, dict[str, dict[str, Row]]] = {}
        self.scales: dict[str, Scale] = {}
        self.candidates: list[str] = []
        self.slices: dict[str, dict[str, str]] = {column: {} for column in slices}  # column, then id
        self.columns: set[str] = set()
        for score in scores:
            self.add(score)

    def add(self, score: Score) -> None:
        scale = scale_of(score)
        if self.scales.setdefault(score.metric, scale) != scale:
            raise InputError(f"Row {score.id!r} has {score.metric} on another scale than the rows before it.")
        if score.candidate not in self.candidates:
            self.candidates.append(score.candidate)
        rows = self.rows.setdefault(score.metric, {}).setdefault(score.candidate, {})
        if score.id in rows:
            raise InputError(
                f"The id {score.id!r} has a duplicate {score.metric} result for the candidate {score.candidate!r}. "
                "Results are joined on id, so each row needs its own."
            )
        value = value_of(score, scale)
        weighted = value if value is None or score.weighted_score is None else score.weighted_score
        rows[score.id] = Row(value, weighted, score.grade, not score.no_response, score.prompt_key, score.fingerprint)
        if self.slices and score.case:
            self.columns.update(score.case.columns)
            cells = {_fold(name): cell for name, cell in score.case.columns.items()}
            for column, values in self.slices.items():
                if (cell := cells.get(_fold(column))) not in (None, ""):
                    values.setdefault(score.id, to_text(cell).strip())

    def baseline_for(self, candidate: str) -> str:
        """Which of this run's candidates is the baseline of one in another run."""
        if len(self.candidates) == 1:
            return self.candidates[0]
        if candidate in self.candidates:
            return candidate
        raise InputError(
            f"The baseline holds several candidates ({', '.join(self.candidates)}), and none is called {candidate!r}. "
            "Save the baseline from a run of one candidate."
        )


def _fold(column: str) -> str:
    return column.strip().casefold()


def check_slices(slices: Iterable[str], columns: Iterable[str]) -> None:
    """Raises UsageError unless each slice names one of `columns`."""
    names = sorted(columns)
    known = {_fold(name) for name in names}
    for column in slices:
        if _fold(column) not in known:
            close = get_close_matches(column, names, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            found = ", ".join(names) or "none"
            raise UsageError(f"Cannot slice by {column!r}: no row has that column.{hint} Columns to slice by: {found}.")


def check_metric(metric: str, scale: Scale, baseline: Table) -> bool:
    """Whether the baseline has this metric. Raises InputError if it has it with another meaning."""
    if metric in baseline.scales:
        if baseline.scales[metric] != scale:
            raise InputError(f"Cannot compare {metric}: the two runs have it on different scales.")
        return True
    for other in baseline.scales:
        if unversioned(other) == unversioned(metric):
            raise InputError(
                f"Cannot compare {metric} with the baseline's {other}: versions of a metric score differently. "
                f"Run both with the same version, such as -m {other}."
            )
    return False


def align(baseline: dict[str, Row], candidate: dict[str, Row]) -> dict[str, Row]:
    """The candidate's rows under the baseline's ids. Rows that were merely numbered are matched by prompt."""
    runs = (baseline, candidate)
    if not all(row.prompt_key and is_row_number(row_id) for rows in runs for row_id, row in rows.items()):
        return candidate
    repeated = {request for rows in runs for request, n in Counter(r.request for r in rows.values()).items() if n > 1}

    def places(rows: dict[str, Row]) -> Iterator[tuple[str | None, int]]:
        seen: Counter[str | None] = Counter()
        for row in rows.values():
            key = row.prompt_key if row.request in repeated else row.request
            seen[key] += 1
            yield key, seen[key]

    ids = dict(zip(places(baseline), baseline, strict=True))
    return {
        ids.get(place, f"new {row_id}"): row
        for place, (row_id, row) in zip(places(candidate), candidate.items(), strict=True)
    }


Pair = tuple[str, Row, Row]  # id, baseline, candidate


def join(metric: str, scale: Scale, baseline: dict[str, Row], candidate: dict[str, Row]) -> list[Pair]:
    """A pair for each of the baseline's rows. A row that the candidate lacks has the worst score."""
    if baseline.keys().isdisjoint(candidate):
        raise InputError(
            f"Cannot compare {metric}: the two runs have no row in common. The baseline's ids begin "
            f"{list(baseline)[:3]}, and the candidate's {list(candidate)[:3]}."
        )
    absent = Row(scale.worst, scale.worst, answered=False)
    pairs = []
    for row_id, before in baseline.items():
        after = candidate.get(row_id, absent)
        if before.fingerprint != after.fingerprint and (reason := _mismatch(before, after)):
            raise InputError(f"Cannot compare {metric}: on row {row_id!r}, {reason}")
        pairs.append((row_id, before, after))
    return pairs


def count_reworded(pairs: Iterable[Pair]) -> int:
    return sum(old.prompt_key != new.prompt_key and _differ(old.request, new.request) for _, old, new in pairs)


def _mismatch(before: Row, after: Row) -> str | None:
    old, new = before.fingerprint or Fingerprint(), after.fingerprint or Fingerprint()
    if _differ(old.judge, new.judge):
        return f"the baseline's judge was {old.judge} and the candidate's {new.judge}. Grade both with one judge."
    if _differ(old.prompts, new.prompts):
        return (
            "the judge's prompts differ: another release of rubricate, or other options for the metric. "
            "Grade the baseline again."
        )
    if _differ(old.rubrics, new.rubrics):
        if _differ(before.request, after.request):
            return (
                "the prompts differ, and so do the rubrics written for them. If that is the change under test, "
                "grade both with one --rubrics file that goes by id, or holds for every row."
            )
        return "the rubrics differ. Grade the candidate on the baseline's rubrics, with --rubrics BASELINE.jsonl."
    return None


def _differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other
