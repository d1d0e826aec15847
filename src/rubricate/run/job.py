"""A job: data that has been read and checked, ready to be graded by any panel of judges."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from msgspec.structs import replace

from rubricate.core.case import Case
from rubricate.core.errors import InputError, JudgeError, RubricateError, UsageError
from rubricate.core.score import Score
from rubricate.data.cases import ReadOptions, read_cases
from rubricate.data.rubric_files.book import RubricBook, RubricEntry
from rubricate.judges.router import JudgeRouter
from rubricate.metrics.metric import Metric
from rubricate.metrics.procedures.asking import together
from rubricate.run.grader import Grader, explain_gaps
from rubricate.run.plan import Plan
from rubricate.run.rows import Row, Rows
from rubricate.run.streaming import stream
from rubricate.storage.places import short_name

# The rubrics for one row and metric, and why there are none if there are none.
Written = tuple[RubricEntry, JudgeError | None]


def name_candidates(sources: Sequence[Any]) -> dict[str, Any]:
    """A file is named by its stem, or by its path where two stems are the same. Other data is numbered."""
    stems = Counter(short_name(source) for source in sources if _is_path(source))
    named: dict[str, Any] = {}
    for number, source in enumerate(sources, 1):
        name = f"candidate_{number}"
        if _is_path(source):
            name = short_name(source) if stems[short_name(source)] == 1 else os.fspath(source)
        named[f"{name}_{number}" if name in named else name] = source
    return named


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


class Job:
    """Making one reads all the data once, so every input error is raised before the first call."""

    def __init__(
        self,
        candidates: Mapping[str, Any],
        metrics: Sequence[Metric],
        read: ReadOptions,
        rubrics: Any = None,
        *,
        grades: bool = True,
    ) -> None:
        book = None if rubrics is None else RubricBook.load(rubrics)
        self.plan = Plan(metrics, book, grades=grades)
        self.rows = Rows()
        self.columns: set[str] = set()
        self.notes: list[str] = []
        self._first_gap: str | None = None
        self._any_whole = False
        if any({"image", "video"}.intersection(metric.needs) for metric in metrics):
            read = replace(read, media_response=True)
        try:
            for name, source in candidates.items():
                self.rows.add(name, read_cases(source, read), self._admit, in_memory=not _is_path(source))
            self.rows.join()
            if not self._any_whole:
                raise InputError(self._first_gap or "The dataset has no rows.")
            self.notes += self.plan.finish()
        except BaseException as error:
            self.rows.close()
            if isinstance(error, sqlite3.OperationalError):
                raise RubricateError(
                    f"Cannot set the rows aside in the temporary folder ({error}). Free some space, or set TMPDIR."
                ) from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.rows.close()

    async def grade(self, panel: JudgeRouter, deliver: Callable[[list[Score]], None]) -> None:
        """Delivers each row's scores, in input order."""
        grader = self._grader(panel)
        await stream(self.rows, grader.grade, deliver, lambda: panel.rows_in_flight)

    async def write_rubrics(self, panel: JudgeRouter, deliver: Callable[[list[Written]], None]) -> None:
        """Delivers each row's rubrics, one entry a metric, in input order."""
        for metric in self.plan.metrics:
            if not metric.procedure.writes_rubrics:
                raise UsageError(f"{metric.full_name} does not write rubrics. Name an adaptive metric.")
        grader = self._grader(panel)

        async def write(row: Row, metric: Metric) -> Written:
            case = next(filter(None, row.cases.values()))
            entry = RubricEntry(row.id, metric.full_name, case.prompt_key, case.prompt, ())
            try:
                return replace(entry, rubrics=await grader.write_rubrics(row, metric)), None
            except JudgeError as error:
                return entry, error

        async def write_all(row: Row) -> list[Written]:
            return await together([write(row, metric) for metric in self.plan.metrics])

        await stream(self.rows, write_all, deliver, lambda: panel.rows_in_flight)

    def check_judges(self, panel: JudgeRouter) -> None:
        """Raises UsageError if the panel cannot serve a metric."""
        for name, kinds in self.plan.kinds.items():
            panel.require(name, kinds)

    def _grader(self, panel: JudgeRouter) -> Grader:
        self.check_judges(panel)
        return Grader(self.plan, panel, panel.fingerprint)

    def _admit(self, case: Case) -> None:
        self.plan.admit(case)
        self.columns.update(case.columns)
        if not case.conversation.gaps:
            self._any_whole = True
        elif self._first_gap is None:
            self._first_gap = f"{case.where}: {explain_gaps(case)}"
