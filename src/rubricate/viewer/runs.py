"""The runs that a viewer shows: a project's kept runs, or the results that were named."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from rubricate.analysis.scales import is_missing
from rubricate.analysis.sides import join_results
from rubricate.analysis.summary import summarise
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import RunRecord, Score
from rubricate.core.value import digest
from rubricate.data.results_file import read_results
from rubricate.report import wording
from rubricate.report.html.index import cell_of
from rubricate.run.history import PROJECT_FILE, RUNS_FOLDER, KeptRun, RunTally, find_results, kept_runs


class Run(NamedTuple):
    id: str  # a kept run's id, or a file's name as it was given
    results: Path

    @property
    def version(self) -> str:
        """Changes when the file is written again."""
        try:
            stat = self.results.stat()
        except OSError as error:
            raise InputError(f"Cannot read {self.id}: {error.strerror}.") from None
        return digest(str(stat.st_mtime_ns), stat.st_size)


class Runs:
    """A request names a run by its id in this list, and never by a path."""

    def __init__(self, results: Sequence[str | os.PathLike[str]]) -> None:
        if not results and not PROJECT_FILE.exists():
            raise UsageError(
                f"Name a results file to view. Only a folder with {PROJECT_FILE} keeps its runs; see `rubricate init`."
            )
        self._folder = RUNS_FOLDER.absolute()
        self._named = {str(name): Run(str(name), Path(find_results(name)).absolute()) for name in results}
        self._summaries: dict[str, tuple[str, KeptRun]] = {}  # by id, with the version that was summed up
        for run in self._named.values():
            self._summary(run)  # so that a bad file is refused at the start

    @property
    def only(self) -> str | None:
        """The id of the one file, if just one was named."""
        return next(iter(self._named)) if len(self._named) == 1 else None

    def find(self, run_id: str) -> Run:
        if run_id in self._named:
            return self._named[run_id]
        if not self._named and any(run.id == run_id for run in kept_runs(self._folder)):
            return self._kept(run_id)
        raise InputError(f"There is no run {run_id!r} here. It may have been pruned.")

    def history(self) -> list[dict[str, Any]]:
        """The newest first."""
        return [_listed(run) | {"problem": problem} for run, problem in self._all()]

    def case(self, row_name: str) -> list[dict[str, Any]]:
        """What each run made of one row, the newest first. A run without the row has no results."""
        found = self._case(row_name)
        row_id, _, attempt = row_name.rpartition("#")
        if row_id and attempt.isdecimal() and not any(run["results"] for run in found):  # it names one try
            return self._case(row_id)
        return found

    def _case(self, row_id: str) -> list[dict[str, Any]]:
        found = []
        for run, problem in self._all():
            results = []
            try:
                path = (self._named.get(run.id) or self._kept(run.id)).results
                results = [_result(one) for one in read_results(path, row_id=row_id) if not is_missing(one)]
            except InputError as error:
                problem = str(error)
            found.append(_listed(run) | {"means": [], "results": results, "problem": problem})
        return found

    def _kept(self, run_id: str) -> Run:
        return Run(run_id, self._folder / f"{run_id}.jsonl")

    def _all(self) -> list[tuple[KeptRun, str | None]]:
        """Each with the reason that it cannot be read, if there is one. A file may be gone while it is run again."""
        if not self._named:
            return [(run, run.problem) for run in kept_runs(self._folder)]
        found: list[tuple[KeptRun, str | None]] = []
        for run in reversed(self._named.values()):
            try:
                found.append((self._summary(run), None))
            except UsageError as error:
                found.append((self._summaries[run.id][1], str(error)))
        return sorted(found, key=lambda one: one[0].record.time, reverse=True)

    def _summary(self, run: Run) -> KeptRun:
        version = run.version
        if run.id not in self._summaries or self._summaries[run.id][0] != version:
            self._summaries[run.id] = version, _summarise(run)
        return self._summaries[run.id][1]


def _summarise(run: Run) -> KeptRun:
    """What a project would have kept of this file."""
    tally = RunTally()
    summary = summarise(join_results(run.results), on_row=tally.add)
    written = datetime.fromtimestamp(run.results.stat().st_mtime, UTC).isoformat(timespec="seconds")
    record = msgspec.structs.replace(
        summary.record or RunRecord(time=written),
        complete=summary.complete,
        decisions=msgspec.to_builtins(summary.decisions),
    )
    return tally.summary(run.id, record, summary.summary_metrics)


def _listed(run: KeptRun) -> dict[str, Any]:
    record = run.record
    cost = record.usage.cost if record.usage else None
    return {
        "id": run.id,
        "time": record.time,
        "commit": record.commit,
        "tag": record.tag,
        "cost": None if cost is None else wording.dollars(cost),
        "complete": record.complete,
        "decisions": record.decisions,
        "yardsticks": run.yardsticks,
        "means": [
            {
                "metric": one.metric_name,
                "candidate": one.candidate,
                "plot": (one.mean_score, one.ci_low, one.ci_high),
                "mean": wording.number(one.mean_score),
                "interval": wording.interval(one.ci_low, one.ci_high),
                "rows": wording.judged_briefly(one),
                "direction": wording.direction(one.scale),
            }
            for one in run.means
        ],
    }


def _result(score: Score) -> dict[str, Any]:
    cell = cell_of(score, 0)
    return {
        "id": score.row_name,
        "attempt": score.attempt,
        "metric": score.metric,
        "candidate": score.candidate,
        "value": cell.value,
        "state": cell.state,
        "prompt": score.case and score.case.prompt,
        "response": score.case and score.case.response,
    }
