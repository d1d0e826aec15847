"""A run's data, read, checked and joined before the first call."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from rubricate.analysis.join import DuplicateItemError, Join, attempt_of
from rubricate.analysis.sides import SavedRun, Sides
from rubricate.analysis.summary import SummaryBuilder
from rubricate.analysis.tries import cluster_of
from rubricate.core.case import Case, row_number
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Score
from rubricate.core.text import column_key, option
from rubricate.data.cases import read_cases
from rubricate.data.labelled_response import has_changed_file
from rubricate.data.notes import ReadingNotes
from rubricate.judges.router import JudgeRouter
from rubricate.run.config import RunConfig
from rubricate.run.grader import explain_gaps
from rubricate.run.plan import Plan
from rubricate.run.row import Row
from rubricate.run.saved import baseline_media
from rubricate.targets.questions import Questions, as_played, as_question, is_scenario


class PreparedRun:
    """Making one reads all the data once and sets it aside on disk, so input errors cost no call and memory is flat.

    With `grades` false only rubrics are written, so a case needs no response.
    """

    def __init__(self, config: RunConfig, *, grades: bool = True) -> None:
        self._config = config
        self._join = Join(alone=len(config.candidates) == 1 and config.baseline is None)
        self._first_gap: str | None = None
        self._any_whole = False
        self.columns: set[str] = set()
        self.reading = ReadingNotes()
        self.questions = Questions(config.targets)
        self._grades = grades
        book = None
        if config.rubrics is not None:
            from rubricate.data.rubric_files.book import RubricBook

            book = RubricBook.load(config.rubrics)
        self.plan = Plan(config.metrics, book, grades=grades, standard=config.standard)
        if config.targets:
            self._add_cases(list(config.targets), config.questions)
        else:
            for name, source in config.candidates.items():
                self._add_cases([name], [source])
        if not self._any_whole:
            raise InputError(self._first_gap or "The dataset has no rows.")
        self.baseline = (
            None
            if config.baseline is None
            else SavedRun(config.baseline, self._join, is_baseline=True, cluster=config.cluster)
        )
        self.sides = Sides.of(config.candidates, self.baseline, retires=bool(config.targets))
        self._join.match(self.sides.all, self.sides.baselines)
        self.sides.by_question = self._join.by_question
        if config.awaited_baseline:  # the first candidate does not take its place
            self.sides.baselines = {}
        sampled = self._draw_sample(config.sample) if config.sample else []
        self.notes = self.reading.sentences() + self.plan.finish() + self._join.notes + sampled + self.questions.notes
        self.notes += [_no_baseline_yet(config)] if config.awaited_baseline else []
        self.count, self.own_count = self._join.count(), self._join.count(*self.sides.own)
        self.baseline_media = baseline_media(config) if self.baseline else None
        if self.baseline:
            self.columns |= self.baseline.columns
            self.notes += self.baseline.notes(self.plan.scales, self.sides)
            if not self.baseline.has_cases:  # so it cannot be graded again
                self.baseline.check_metrics(self.plan.scales)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._join.close()

    def __iter__(self) -> Iterator[Row]:
        grounds: dict[str, Case] | None = None
        last_id, sides = None, self.sides
        for row_id, items in self._join:
            if self._config.targets and row_id != last_id:
                grounds, last_id = {}, row_id
            cases: dict[str, Case | None] = {}
            saved = {}
            for side in sides.saved:
                scores = items.get(side, [])
                cases[side] = self._saved_case(scores, row_id)
                saved[side] = {score.metric: score for score in scores}
            for side in sides.own:
                case = items[side][0] if side in items else None
                cases[side] = case if case is None or case.id == row_id else replace(case, id=row_id)
            yield Row(row_id, cases, saved, attempt_of(items), grounds)

    def summary_builder(self, *, for_merging: bool = False) -> SummaryBuilder:
        gates, slices = self._config.gates, self._config.slices
        builder = SummaryBuilder(self.sides, self.plan.scales, self.columns, gates, slices, for_merging=for_merging)
        builder.leave_out_notes(self.reading.on_cases)
        return builder

    def check_judges(self, router: JudgeRouter) -> None:
        """Raises UsageError if the judges cannot serve a metric, or the run could not be compared in the end."""
        theirs = self.baseline.judges_without_cases if self.baseline else {}
        for metric, kinds in self.plan.kinds.items():
            router.require(metric, kinds, standard=metric in self.plan.standards)
            if kinds and theirs.get(metric, router.fingerprint) != router.fingerprint:
                raise UsageError(
                    f"Cannot compare {metric}: the baseline's judge was {theirs[metric]}, and this run's is "
                    f"{router.fingerprint}. The baseline holds no answers to grade again, so use its judge."
                )

    def _draw_sample(self, size: int) -> list[str]:
        """Returns a note that says so."""
        rows = self._join.count(*self.sides.own)
        self._join.keep_sample(size, self.sides.own, self._config.seed)
        kept = self._join.count(*self.sides.own)
        return [f"This is a sample of {kept:,} of {rows:,} rows, drawn with seed {self._config.seed}."] * (kept < rows)

    def _add_cases(self, sides: list[str], sources: Sequence[Any]) -> None:
        """A candidate's answers, or the questions for every target and try."""
        read = self._config.read
        if any({"image", "video"}.intersection(metric.needs) for metric in self.plan.metrics):
            read = replace(read, media_response=True)
        column, tries = self._config.cluster, Counter[str | None]()
        attempts = range(1, self._config.answering.tries + 1)
        for number, case in enumerate(chain.from_iterable(read_cases(one, read, self.reading) for one in sources), 1):
            if case.id is None:
                case = replace(case, id=row_number(number), numbered=True)
            if column:
                case = replace(case, cluster=cluster_of(case, column))
                if column_key(column) == "id":  # then rows with one id are its tries
                    tries[case.id] += 1
                    case = replace(case, attempt=tries[case.id])
            if self._config.targets or (not self._grades and case.awaits_response and is_scenario(case)):
                case = as_question(case)
                self.questions.add(case)
            elif case.awaits_response and case.prompt is None and is_scenario(case):
                raise InputError(
                    f"{case.where}: it is a scenario, which needs an agent. Name one with {option('target')}."
                )
            elif case.columns:
                case = as_played(case)
            self.plan.admit(self.questions.stand_in(case) if self._config.targets else case)
            self.columns.update(case.columns)
            if not case.conversation.gaps:
                self._any_whole = True
            elif self._first_gap is None:
                self._first_gap = f"{case.where}: {explain_gaps(case)}"
            for one in [replace(case, attempt=attempt) for attempt in attempts] if len(attempts) > 1 else (case,):
                for side in sides:
                    self._join.add(side, [one])
        try:
            self._join.check()
        except DuplicateItemError as error:
            case = error.second
            raise InputError(f"{case.where}: duplicate id {case.id!r}, first used in {error.first.where}.") from None

    def _saved_case(self, scores: list[Score], row_id: str) -> Case | None:
        """The answer that a baseline saved, if it can be graded again."""
        for score in scores:
            if case := score.case:
                break
        else:
            return None
        try:
            for media in case.conversation.all_media():
                if media.path and self.baseline_media:
                    self.baseline_media.named(media.path)
        except ValueError:
            return None
        return None if has_changed_file(case) else replace(case, id=row_id, cluster=scores[0].cluster)


def _no_baseline_yet(config: RunConfig) -> str:
    name = config.awaited_baseline or ""
    makes_it = config.tag == name or config.out in (Path(name), Path(name).absolute())
    step = "This run will be it, if it is complete." if makes_it else f"Make it with {option('tag', name)}."
    return f"There is no baseline {name!r} yet, so nothing is compared. {step}"
