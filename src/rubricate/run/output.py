"""Writing a results file without ever putting an earlier one at risk."""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace

from rubricate.core.errors import InputError, RubricateError, UsageError
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.data.results_file import read_results
from rubricate.storage.drafts import Draft, replacing
from rubricate.storage.outputs import _check_address as check_address
from rubricate.storage.places import Place, exists, would_read


def encode_row(scores: Sequence[Score]) -> bytes:
    """One line a score. A case is written once, on the first line of its candidate."""
    lines: list[bytes] = []
    written = None
    for score in scores:
        key = (score.id, score.candidate)
        lines += (to_json(replace(score, case=None) if key == written else score), b"\n")
        written = key
    return b"".join(lines)


def check_destination(path: Place, inputs: Sequence[str | os.PathLike[str]] = ()) -> None:
    """Found before any spend: a place that cannot be written, or that would overwrite an input."""
    if isinstance(path, Path) and path.is_dir():
        raise UsageError(f"{path} is a folder; name a file.")
    if any(would_read(source, path) for source in inputs):
        fate = (
            "is an input of this run, and would be overwritten" if exists(path) else "would be read as data next time"
        )
        raise UsageError(f"{path} {fate}. Name another file.")
    if _is_parquet(path) and find_spec("pyarrow") is None:
        raise UsageError(f"{path}: Parquet needs one more package: pip install pyarrow")
    if isinstance(path, str):
        check_address(path)
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: permission denied.")


def check_results_name(path: Place) -> None:
    """A name must not promise a format that the file will not have."""
    if str(path) == "-":
        raise UsageError("To write results to stdout, name /dev/stdout.")
    if (suffix := os.path.splitext(path)[1].lower()) in (".csv", ".tsv", ".xlsx", ".xls", ".html", ".gz", ".zip"):
        raise UsageError(f"{path}: results are written as .jsonl or .parquet, not as {suffix}.")


def partial_beside(path: Place) -> Place:
    stem, suffix = os.path.splitext(path)
    return type(path)(f"{stem}.partial{suffix}")


def is_partial(path: Path) -> bool:
    return path.stem.endswith(".partial")


def _is_parquet(path: Place) -> bool:
    return str(path).lower().endswith(".parquet")


def _keep_whole_lines(path: Path) -> int:
    """A full disk cuts a line short. Returns the size that is left."""
    with path.open("r+b") as file:
        return file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


class ResultsFile:
    """Lines go to a draft beside the destination, which is replaced only when the run has earned it."""

    def __init__(self, path: Place) -> None:
        check_results_name(path)
        self._scored = 0
        self.path: Place
        self._draft: Path | None
        if (
            isinstance(path, Path) and path.exists() and not path.is_file()
        ):  # a pipe or a device, which must not be replaced
            self.path, self._draft, self._file = path, None, path.open("wb")
            return
        self.path = path.resolve() if isinstance(path, Path) and path.is_symlink() else path
        self._held = Draft(self.path)
        self._draft = self._held.path
        self._file = self._draft.open("wb")

    def add(self, scores: Sequence[Score]) -> None:
        try:
            self._file.write(encode_row(scores))
        except OSError as error:
            error.filename = str(self.path)
            raise
        self._scored += sum(score.status == "scored" and not score.no_response for score in scores)

    def finish(self, *, complete: bool) -> Place:
        """Returns where the results are. An incomplete run never replaces a file that holds more scores."""
        try:
            self._file.close()
        except OSError as error:
            error.filename = str(self.path)
            raise
        if self._draft is None:
            return self.path
        keeps_earlier = not complete and exists(self.path) and self._earlier_has_more()
        return self._publish(self._draft, partial_beside(self.path) if keeps_earlier else self.path)

    def notes(self, written: Place) -> list[str]:
        """What to tell the user, given where `finish` put the results."""
        if written == self.path:
            return []
        return [f"{self.path} has more scores than this run, so it was kept. This run is in {written}."]

    def abandon(self) -> Place | None:
        """After an interruption: rows are missing, so the file must never pass for a whole run."""
        try:
            with suppress(OSError):
                self._file.close()
            if self._draft and self._scored and _keep_whole_lines(self._draft):
                return self._publish(self._draft, partial_beside(self.path))
            return None
        except (OSError, RubricateError):
            return None  # the disk is full, or the store is out of reach; the cache still holds every reply
        finally:
            if self._draft:
                self._draft.unlink(missing_ok=True)

    def _publish(self, draft: Path, place: Place) -> Place:
        if not _is_parquet(place):
            if isinstance(place, Path):
                return draft.replace(place)
            self._held.publish(place)
        else:
            from rubricate.data.results_parquet import write_parquet

            with replacing(place) as converted:
                write_parquet(draft, converted)
        draft.unlink()
        return place

    def _earlier_has_more(self) -> bool:
        try:
            earlier = read_results(self.path, details=False)
            return sum(score.status == "scored" and not score.no_response for score in earlier) > self._scored
        except InputError:
            return isinstance(self.path, str) or self.path.stat().st_size > 0


def write_results(path: Place, scores: Sequence[Score], *, complete: bool) -> list[str]:
    """Writes scores that are all at hand. Returns notes for the user."""
    file = ResultsFile(path)
    try:
        file.add(scores)
        return file.notes(file.finish(complete=complete))
    except BaseException:
        file.abandon()
        raise
