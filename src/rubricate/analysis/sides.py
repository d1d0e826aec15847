"""The candidates and baselines of a summary, and saved results read into the join."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from rubricate.analysis.join import DuplicateItemError, Join, attempt_of
from rubricate.analysis.scales import is_missing, scale_of
from rubricate.analysis.tries import cluster_of
from rubricate.core.errors import InputError
from rubricate.core.score import RunRecord, Scale, Score, unversioned
from rubricate.data.results_file import Results, has_partial_name, scores_in

_BASELINE_MARK = " (baseline)"  # the two runs often share a name
_ROW_AND_CANDIDATE = attrgetter("candidate", "id", "attempt")


class Sides(msgspec.Struct, kw_only=True):
    """Who is compared with whom. A side is a run's own candidate, or one of a saved baseline."""

    own: list[str]
    saved: list[str] = []
    baselines: dict[str, str] = {}  # the baseline of each side that has one
    retires: bool = False  # the run chose its questions, so rows that only a saved baseline has are not missing
    unfinished: set[str] = set()  # sides whose run was stopped, so that rows may be absent
    by_question: set[str] = set()  # sides whose clusters hold different questions, which are not tries of each other

    @classmethod
    def of(
        cls, own: Iterable[str], baseline: "SavedRun | None" = None, *, finished: bool = True, retires: bool = False
    ) -> "Sides":
        """Without a saved baseline, the first candidate is the baseline of the others."""
        names = list(own)
        unfinished = set() if finished else set(names)
        if baseline is None:
            return cls(own=names, baselines=dict.fromkeys(names[1:], names[0]), unfinished=unfinished)
        baselines = {name: baseline.baseline_for(name) for name in names}
        saved = list(dict.fromkeys(baselines.values()))
        if clash := set(saved).intersection(names):
            raise InputError(f"A candidate is called {min(clash)!r}, as the baseline is. Give it another name.")
        return cls(
            own=names,
            saved=saved,
            baselines=baselines,
            retires=retires,
            unfinished=unfinished.union([] if baseline.finished else saved),
        )

    @property
    def all(self) -> list[str]:
        return [*self.saved, *self.own]

    @property
    def candidates(self) -> list[str]:
        """The sides to decide on: all but the baselines."""
        return list(self.baselines) or self.own

    def given_name(self, side: str) -> str:
        """The name that a side had in its own run."""
        return f" {side}".removesuffix(_BASELINE_MARK)[1:] if side in self.saved else side


class SavedRun:
    """A results file or an evaluation's result. Making one reads its scores into `join`."""

    def __init__(self, results: Results, join: Join, *, is_baseline: bool = False, cluster: str | None = None) -> None:
        from_file = isinstance(results, str | os.PathLike)
        self.name = str(results) if from_file else "The baseline" if is_baseline else "The result"
        self.sides: dict[str, None] = {}
        self.scales: dict[str, Scale] = {}
        self.columns: set[str] = set()
        self.record: RunRecord | None = None
        self.has_cases = False
        self.judges_without_cases: dict[str, str] = {}  # by metric
        self._lines: defaultdict[tuple[str, str], int] = defaultdict(int)  # by candidate and metric
        try:
            for (candidate, _, _), scores in groupby(scores_in(results), _ROW_AND_CANDIDATE):
                side = f"{candidate}{_BASELINE_MARK}".lstrip() if is_baseline else candidate
                self.sides[side] = None
                if present := self._admit(scores, cluster):
                    join.add(side, present, from_json=from_file)
            join.check()
        except DuplicateItemError as error:
            score = error.second
            raise InputError(
                f"{self.name}: The id {score.row_name!r} has a duplicate {score.metric} result for "
                f"{score.candidate!r}. Results are joined on id, so each row needs its own."
            ) from None
        if not self.sides:
            raise InputError(f"{self.name} holds no results.")
        self.finished: bool
        if self.record:
            # Rows deleted from a finished baseline are only left out. Deleted from a candidate, they could be failures.
            self.finished = min(self._lines.values()) >= self.record.rows or (is_baseline and self.record.finished)
        else:  # format 1 told a stopped run by its file's name alone
            self.finished = not (from_file and has_partial_name(self.name))

    def baseline_for(self, candidate: str) -> str:
        """Which of this run's sides is the baseline of a candidate in another run."""
        if len(self.sides) == 1:
            return next(iter(self.sides))
        if (side := f"{candidate}{_BASELINE_MARK}") in self.sides:
            return side
        names = ", ".join(side.removesuffix(_BASELINE_MARK) for side in self.sides)
        raise InputError(
            f"The baseline holds several candidates ({names}), and none is called {candidate!r}. "
            "Save the baseline from a run of one candidate."
        )

    def notes(self, metrics: Collection[str], sides: Sides) -> list[str]:
        """What of this baseline goes unused."""
        notes = []
        if unshared := [name for name in self.scales if name not in metrics]:
            notes.append(f"Not compared, being in the baseline only: {', '.join(unshared)}.")
        if unused := [side.removesuffix(_BASELINE_MARK) for side in self.sides if side not in sides.saved]:
            notes.append(
                f"Each candidate is compared with its namesake in the baseline, and none with {', '.join(unused)}."
            )
        return notes

    def check_metrics(self, scales: Mapping[str, Scale]) -> None:
        """Raises InputError unless its saved scores can be compared with scores of these metrics."""
        for metric, scale in scales.items():
            if self.scales.get(metric, scale) != scale:
                raise InputError(f"Cannot compare {metric}: the two runs have it on different scales.")
            versions = [other for other in self.scales if unversioned(other) == unversioned(metric)]
            if versions and metric not in versions:
                raise InputError(
                    f"Cannot compare {metric} with the baseline's {versions[0]}: versions of a metric score "
                    f"differently. Run both with the same version, such as {versions[0]}."
                )
        if self.scales.keys().isdisjoint(scales):
            raise InputError(
                f"The runs have no metric in common: the baseline has {', '.join(self.scales)}, "
                f"and the candidate {', '.join(scales)}."
            )

    def _admit(self, scores: Iterable[Score], cluster: str | None) -> list[Score]:
        """Checks and notes the scores of one row and candidate. Returns all but those that stand for a missing row."""
        present = []
        for score in scores:
            self._lines[score.candidate, score.metric] += 1
            self.record = score.run or self.record
            try:
                if cluster and score.case:
                    score = replace(score, cluster=cluster_of(score.case, cluster))
                scale = scale_of(score)
                if self.scales.setdefault(score.metric, scale) != scale:
                    raise InputError(f"Row {score.id!r} has {score.metric} on another scale than the rows before it.")
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
            if is_missing(score):
                continue
            present.append(score)
            if score.case:
                self.has_cases = True
                self.columns.update(score.case.columns)
            elif score.fingerprint and score.fingerprint.judge:
                self.judges_without_cases[score.metric] = score.fingerprint.judge
        return present


class JoinedScores(msgspec.Struct, kw_only=True):
    """Scores ready to be summed up. Those of one row have one id, and each has its side as its candidate."""

    sides: Sides
    scales: dict[str, Scale]
    columns: set[str]
    rows: Iterable[list[Score]]
    record: RunRecord | None = None
    notes: list[str] = []


def join_results(results: Results, baseline: Results | None = None, cluster: str | None = None) -> JoinedScores:
    """A saved run, joined with a saved baseline if there is one. Its rows can be read once."""
    join = Join()
    run = SavedRun(results, join, cluster=cluster)
    before = None if baseline is None else SavedRun(baseline, join, is_baseline=True, cluster=cluster)
    sides = Sides.of(run.sides, before, finished=run.finished, retires=bool(run.record and run.record.chose_questions))
    notes = before.notes(run.scales, sides) if before else []
    if before:
        before.check_metrics(run.scales)
    # One run's candidates were joined when it ran.
    join.match(sides.all, sides.baselines, by_id=before is None)
    sides.by_question = join.by_question

    def rows() -> Iterator[list[Score]]:
        names = sides.all
        for row_id, items in join:
            attempt, row = attempt_of(items), []
            for side in names:
                for score in items.get(side, ()):
                    if score.metric in run.scales:  # each is a copy, and so may be changed
                        score.id, score.attempt, score.candidate = row_id, attempt, side
                        row.append(score)
            yield row

    columns = run.columns | (before.columns if before else set())
    return JoinedScores(
        sides=sides, scales=run.scales, columns=columns, rows=rows(), record=run.record, notes=notes + join.notes
    )


def as_side(score: Score, row_id: str, attempt: int | None, side: str) -> Score:
    """A saved score under the id, the try and the name that the join gave it."""
    if (score.id, score.attempt, score.candidate) == (row_id, attempt, side):
        return score
    return replace(score, id=row_id, attempt=attempt, candidate=side)
