"""A project's kept runs. Each is .rubricate/runs/ID.jsonl, its results, and ID.summary.json, which a list reads."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, NotRequired, TypedDict, TypeVar

import msgspec

from rubricate.analysis.means import Summary
from rubricate.analysis.yardstick import YardstickKey
from rubricate.core.errors import InputError, UsageError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.score import RunRecord, Scale, Score
from rubricate.core.text import did_you_mean, later_format, option
from rubricate.core.value import to_json
from rubricate.data.results_writer import EncodedRows, encode_row
from rubricate.storage.drafts import lock, replacing

PROJECT_FILE = Path("rubricate.toml")
HISTORY_FORMAT = 1
RUNS_FOLDER = Path(".rubricate", "runs")

_RUN_ID = lazy_pattern(r"^\d{8}-\d{6}-\d{3}$")
_FILE_OR_ID = lazy_pattern(rf"://|\.[a-zA-Z]+$|{_RUN_ID.pattern}")
_ID = "%Y%m%d-%H%M%S-%f"  # in UTC, cut to milliseconds, so that ids sort by time
_RESULTS = f"{'[0-9]' * 8}-{'[0-9]' * 6}-{'[0-9]' * 3}.jsonl"

T = TypeVar("T")


class KeptMean(msgspec.Struct, frozen=True):
    """One metric of one candidate."""

    metric_name: str
    candidate: str
    mean_score: float | None
    ci_low: float | None
    ci_high: float | None
    num_cases_total: int
    num_cases_valid: int
    num_cases_not_applicable: int
    scale: Scale


class KeptRun(msgspec.Struct, frozen=True, kw_only=True):
    """What a summary file holds. The record has the decisions, the gates and the usage."""

    format: int = HISTORY_FORMAT
    id: str
    record: RunRecord
    means: list[KeptMean] = []
    yardsticks: dict[str, str] = {}  # by metric; runs with the same key measured it the same way

    @property
    def results(self) -> Path:
        return RUNS_FOLDER / f"{self.id}.jsonl"

    @property
    def problem(self) -> str | None:
        """Why nothing is known of it but its id and time."""
        return later_format(f"Run {self.id}", self.format) if self.format > HISTORY_FORMAT else None


class ListedRun(TypedDict):
    """A kept run, as `rubricate runs --json` lists it."""

    id: str
    time: str
    commit: str | None
    tag: str | None
    complete: bool
    decisions: list[dict[str, Any]]
    problem: NotRequired[str]  # only if it cannot be read


class _Versioned(msgspec.Struct):
    format: int


class RunTally:
    """Makes a run's summary from its rows."""

    def __init__(self) -> None:
        self._yardsticks: defaultdict[str, YardstickKey] = defaultdict(YardstickKey)

    def add(self, scores: Sequence[Score]) -> None:
        for metric in {score.metric for score in scores}:
            self._yardsticks[metric].add([score for score in scores if score.metric == metric])

    def merge(self, other: "RunTally") -> None:
        for metric, key in other._yardsticks.items():
            self._yardsticks[metric].merge(key)

    def summary(self, run_id: str, record: RunRecord, means: Sequence[Summary] = ()) -> KeptRun:
        return KeptRun(
            id=run_id,
            record=record,
            means=msgspec.convert(means, list[KeptMean], from_attributes=True),
            yardsticks={metric: one.key for metric, one in sorted(self._yardsticks.items())},
        )


class RunKeeper:
    """Keeps one run as it goes, so that even a killed one is listed, as incomplete, with the rows that it finished.

    The latest row is held back, since the run's record is put on its last score when the run ends.
    """

    def __init__(self, record: RunRecord) -> None:
        self._file = _new_results_file()
        self._results = Path(self._file.name)
        self.id = self._results.stem
        self._held: Sequence[Score] = ()
        self._tally = RunTally()
        self._write_summary(self._tally.summary(self.id, record))

    def add(self, scores: Sequence[Score]) -> None:
        earlier, self._held = self._held, scores
        self._file.write(encode_row(earlier))
        self._file.flush()
        self._tally.add(scores)

    def add_encoded(self, rows: EncodedRows, tally: RunTally) -> None:
        """Rows that are neither the run's first nor its last."""
        self.add(())
        self._file.write(rows.lines)
        self._tally.merge(tally)

    def close(self, record: RunRecord, means: Sequence[Summary] = ()) -> None:
        with self._file:
            self.add(())
            self._write_summary(self._tally.summary(self.id, record, means))

    def abandon(self, record: RunRecord) -> None:
        with suppress(OSError, ValueError):  # the disk is full; the first summary says incomplete already
            self.close(record)

    def _write_summary(self, run: KeptRun) -> None:
        with replacing(_summary_path(self._results)) as draft:
            draft.chmod(0o600)
            draft.write_bytes(to_json(run) + b"\n")


def kept_runs(folder: Path = RUNS_FOLDER) -> Iterator[KeptRun]:
    """The runs kept in the working directory, the newest first. No results are read."""
    return map(_read_summary, sorted(folder.glob(_RESULTS), reverse=True))


def newest_run(wanted: Callable[[KeptRun], bool]) -> KeptRun | None:
    """Raises InputError if a newer run cannot be read, since that may be the one."""
    for run in kept_runs():
        if run.problem:
            raise InputError(run.problem)
        if wanted(run):
            return run
    return None


def runs() -> list[ListedRun]:
    """The runs that the project in the working directory has kept, the newest first."""
    return list(map(_listed, kept_runs()))


def prune_runs(keep: int, *, tagged: bool = False) -> list[ListedRun]:
    """Deletes all but the newest `keep` runs, and returns those deleted. A run that is still going stays.

    Unless `tagged`, the newest run of each tag stays too, and so does the newest complete one, which the tag names,
    and a run of a later release, whose tag cannot be read.
    """
    if not isinstance(keep, int) or keep < 0:
        raise UsageError(f"The number of runs to keep must be a whole number, 0 or more, not {keep!r}.")
    found = list(kept_runs())
    newest = {run.record.tag: run.id for run in reversed(found) if run.record.tag}
    named = {run.record.tag: run.id for run in reversed(found) if run.record.tag and run.record.complete}
    spared = set() if tagged else {*newest.values(), *named.values(), *(run.id for run in found if run.problem)}
    return [_listed(run) for run in found[keep:] if run.id not in spared and _delete(run.results)]


def is_awaited(baseline: str, out: object) -> bool:
    """Whether a project's baseline is yet to be made: a tag that no complete run has, or the file to be written."""
    is_tag = not _FILE_OR_ID.search(baseline)
    if not is_tag and not (isinstance(out, str | os.PathLike) and Path(out) == Path(baseline)):
        return False
    return not os.path.isfile(baseline) and _find(baseline) is None


def _find(name: str) -> KeptRun | None:
    if _RUN_ID.search(name):
        return next((run for run in kept_runs() if run.id == name), None)
    return newest_run(lambda run: run.record.tag == name and run.record.complete)


def find_results(results: T) -> T | Path:
    """In a project, an id or a tag gives a kept run's results. A file of that name comes first."""
    if not isinstance(results, str | os.PathLike) or not PROJECT_FILE.exists():
        return results
    name = str(results)
    if "://" in name or (os.path.exists(name) and not os.path.isdir(name)):
        return results
    if run := _find(name):
        return run.results
    tags = {run.record.tag or "" for run in kept_runs()}
    if name in tags:
        raise InputError(f"No run with the tag {name!r} is complete. Run it again, or name one by its id.")
    hint = did_you_mean(name, tags) or f" A run gets a tag from {option('tag')}."
    raise InputError(f"There is no file {name}, and no kept run has that id or tag.{hint}")


def _new_results_file() -> BinaryIO:
    """Creating it claims the id. It stays locked while the run lives, which keeps it from being pruned."""
    RUNS_FOLDER.parent.mkdir(mode=0o700, exist_ok=True)
    RUNS_FOLDER.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError), open(RUNS_FOLDER.parent / ".gitignore", "x") as ignore:
        ignore.write("*\n")
    folder = RUNS_FOLDER.absolute()  # an app under test may change the working directory
    while True:
        path = folder / f"{datetime.now(UTC).strftime(_ID)[:-3]}.jsonl"
        with suppress(FileExistsError):
            file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
            with suppress(OSError):  # some network file systems have no locks
                lock(file.fileno())
            return file


def _summary_path(results: Path) -> Path:
    return results.with_suffix(".summary.json")


def _read_summary(results: Path) -> KeptRun:
    """A run whose summary is lost or damaged is not known to be complete, and can still be named by its id."""
    version = HISTORY_FORMAT
    with suppress(FileNotFoundError, UnicodeError, msgspec.DecodeError):
        text = _summary_path(results).read_bytes()
        if (version := msgspec.json.decode(text, type=_Versioned).format) <= HISTORY_FORMAT:
            return msgspec.structs.replace(msgspec.json.decode(text, type=KeptRun), id=results.stem)
    time = datetime.strptime(results.stem, _ID).replace(tzinfo=UTC)
    return KeptRun(format=version, id=results.stem, record=RunRecord(time=time.isoformat(timespec="seconds")))


def _listed(run: KeptRun) -> ListedRun:
    one = run.record
    listed = ListedRun(
        id=run.id, time=one.time, commit=one.commit, tag=one.tag, complete=one.complete, decisions=one.decisions
    )
    if run.problem:
        listed["problem"] = run.problem
    return listed


def _delete(results: Path) -> bool:
    try:
        with results.open("rb") as file:
            lock(file.fileno())
    except (BlockingIOError, FileNotFoundError):  # still running, or pruned by another process
        return False
    results.unlink(missing_ok=True)
    _summary_path(results).unlink(missing_ok=True)
    return True
