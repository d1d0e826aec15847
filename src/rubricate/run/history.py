"""A project's kept runs. Each is .rubricate/runs/ID.jsonl, its results, and ID.summary.json, which a list reads."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, TypedDict, TypeVar

import msgspec

from rubricate.analysis.means import Summary
from rubricate.analysis.yardstick import YardstickKey
from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import RunRecord, Scale, Score
from rubricate.core.text import did_you_mean, option
from rubricate.core.value import to_json
from rubricate.data.results_writer import encode_row
from rubricate.storage.drafts import lock, replacing

PROJECT_FILE = Path("rubricate.toml")
HISTORY_FORMAT = 1
RUNS_FOLDER = Path(".rubricate", "runs")

_FILE_OR_ID = re.compile(r"://|\.[a-zA-Z]+$|^\d{8}-\d{6}-\d{3}$")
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


class ListedRun(TypedDict):
    """A kept run, as `rubricate runs --json` lists it."""

    id: str
    time: str
    commit: str | None
    tag: str | None
    complete: bool
    decisions: list[dict[str, Any]]


class _Versioned(msgspec.Struct):
    format: int


class RunKeeper:
    """Keeps one run as it goes, so that even a killed one is listed, as incomplete, with the rows that it finished.

    The latest row is held back, since the run's record is put on its last score when the run ends.
    """

    def __init__(self, record: RunRecord) -> None:
        self._file = _new_results_file()
        self._results = Path(self._file.name)
        self.id = self._results.stem
        self._held: Sequence[Score] = ()
        self._yardsticks: defaultdict[str, YardstickKey] = defaultdict(YardstickKey)
        self._write_summary(KeptRun(id=self.id, record=record))

    def add(self, scores: Sequence[Score]) -> None:
        earlier, self._held = self._held, scores
        self._file.write(encode_row(earlier))
        self._file.flush()
        for metric in {score.metric for score in scores}:
            self._yardsticks[metric].add([score for score in scores if score.metric == metric])

    def close(self, record: RunRecord, means: Sequence[Summary] = ()) -> None:
        with self._file:
            self.add(())
            kept = msgspec.convert(means, list[KeptMean], from_attributes=True)
            keys = {metric: one.key for metric, one in sorted(self._yardsticks.items())}
            self._write_summary(KeptRun(id=self.id, record=record, means=kept, yardsticks=keys))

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


def runs() -> list[ListedRun]:
    """The runs that the project in the working directory has kept, the newest first."""
    return list(map(_listed, kept_runs()))


def prune_runs(keep: int, *, tagged: bool = False) -> list[ListedRun]:
    """Deletes all but the newest `keep` runs, and returns those deleted. A run that is still going stays.

    Unless `tagged`, the newest run of each tag stays too, and so does the newest complete one, which the tag names.
    """
    if not isinstance(keep, int) or keep < 0:
        raise UsageError(f"The number of runs to keep must be a whole number, 0 or more, not {keep!r}.")
    found = list(kept_runs())
    newest = {run.record.tag: run.id for run in reversed(found) if run.record.tag}
    named = {run.record.tag: run.id for run in reversed(found) if run.record.tag and run.record.complete}
    spared = set() if tagged else {*newest.values(), *named.values()}
    return [_listed(run) for run in found[keep:] if run.id not in spared and _delete(run.results)]


def is_awaited(baseline: str, out: object) -> bool:
    """Whether a project's baseline is yet to be made: a tag that no complete run has, or the file to be written."""
    is_tag = not _FILE_OR_ID.search(baseline)
    if not is_tag and not (isinstance(out, str | os.PathLike) and Path(out) == Path(baseline)):
        return False
    return not os.path.isfile(baseline) and not any(_is_named(run, baseline) for run in kept_runs())


def _is_named(run: KeptRun, name: str) -> bool:
    return run.id == name or (run.record.tag == name and run.record.complete)


def find_results(results: T) -> T | Path:
    """In a project, an id or a tag gives a kept run's results. A file of that name comes first."""
    if not isinstance(results, str | os.PathLike) or not PROJECT_FILE.exists():
        return results
    name = str(results)
    if "://" in name or (os.path.exists(name) and not os.path.isdir(name)):
        return results
    tags = set()
    for run in kept_runs():
        if _is_named(run, name):
            return run.results
        tags.add(run.record.tag or "")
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
    path = _summary_path(results)
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=_Versioned).format) > HISTORY_FORMAT:
            raise InputError(f"{path} has format {version}, from a later release of rubricate. Upgrade to read it.")
        return msgspec.structs.replace(msgspec.json.decode(text, type=KeptRun), id=results.stem)
    except (FileNotFoundError, UnicodeError, msgspec.DecodeError):
        time = datetime.strptime(results.stem, _ID).replace(tzinfo=UTC)
        return KeptRun(id=results.stem, record=RunRecord(time=time.isoformat(timespec="seconds")))


def _listed(run: KeptRun) -> ListedRun:
    one = run.record
    return ListedRun(
        id=run.id, time=one.time, commit=one.commit, tag=one.tag, complete=one.complete, decisions=one.decisions
    )


def _delete(results: Path) -> bool:
    try:
        with results.open("rb") as file:
            lock(file.fileno())
    except (BlockingIOError, FileNotFoundError):  # still running, or pruned by another process
        return False
    results.unlink(missing_ok=True)
    _summary_path(results).unlink(missing_ok=True)
    return True
