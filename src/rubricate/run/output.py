"""Writing a results file without ever putting an earlier one at risk."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from rubricate.core.errors import InputError, UsageError
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.readers.results import read_results
from rubricate.run.drafts import draft_beside


def encode_row(scores: Sequence[Score]) -> bytes:
    """One line a score. A case is written once, on the first line of its candidate."""
    lines: list[bytes] = []
    written = None
    for score in scores:
        key = (score.id, score.candidate)
        lines += (to_json(replace(score, case=None) if key == written else score), b"\n")
        written = key
    return b"".join(lines)


def check_destination(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Found before any spend: a place that cannot be written, or that would overwrite an input."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise UsageError(f"{path} is an input of this run, and would be overwritten. Name another file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: permission denied.")


def partial_beside(path: Path) -> Path:
    return path.with_name(f"{path.stem}.partial{path.suffix}")


class ResultsFile:
    """Lines go to a draft beside the destination, which is replaced only when the run has earned it."""

    def __init__(self, path: Path) -> None:
        self._scored = 0
        self._draft: Path | None
        if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
            self.path, self._draft, self._file = path, None, path.open("wb")
            return
        self.path = path.resolve() if path.is_symlink() else path
        self._draft = draft_beside(self.path)
        self._file = self._draft.open("wb")

    def add(self, scores: Sequence[Score]) -> None:
        self._file.write(encode_row(scores))
        self._scored += sum(score.status == "scored" and not score.no_response for score in scores)

    def finish(self, *, complete: bool) -> Path:
        """Returns where the results are. An incomplete run never replaces a file that holds more scores."""
        self._file.close()
        if self._draft is None:
            return self.path
        keeps_earlier = not complete and self.path.exists() and self._earlier_has_more()
        return self._draft.replace(partial_beside(self.path) if keeps_earlier else self.path)

    def abandon(self) -> Path | None:
        """After an interruption: rows are missing, so the file must never pass for a whole run."""
        try:
            self._file.close()
            return self._draft.replace(partial_beside(self.path)) if self._draft and self._scored else None
        except OSError:
            return None  # the disk is full; the cache still holds every reply
        finally:
            if self._draft:
                self._draft.unlink(missing_ok=True)

    def _earlier_has_more(self) -> bool:
        try:
            earlier = read_results(self.path, details=False)
            return sum(score.status == "scored" and not score.no_response for score in earlier) > self._scored
        except InputError:
            return self.path.stat().st_size > 0
