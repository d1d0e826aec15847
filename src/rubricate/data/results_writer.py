"""Writes a results file without ever putting an earlier one at risk."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from rubricate.core.errors import InputError, RubricateError, UsageError
from rubricate.core.installing import needs_package
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.data.results_file import read_results
from rubricate.storage.drafts import Draft, replacing
from rubricate.storage.outputs import Output, has_content, is_damaged
from rubricate.storage.places import Place, is_stream, marked, would_read

_BUFFER = 2**16  # many lines; the default holds about one


def encode_row(scores: Sequence[Score]) -> bytes:
    """One line a score. A case is written once, on the first line of its candidate."""
    lines: list[bytes] = []
    written = None
    for score in scores:
        key = (score.row_name, score.candidate)
        lines += (to_json(replace(score, case=None) if key == written else score), b"\n")
        written = key
    return b"".join(lines)


class EncodedRows(NamedTuple):
    lines: bytes
    scored: int


def encode_rows(rows: Sequence[Sequence[Score]]) -> EncodedRows:
    return EncodedRows(b"".join(map(encode_row, rows)), sum(_is_scored(score) for row in rows for score in row))


def results_output(place: Place) -> Output:
    """Raises UsageError for a name that promises a format which the file cannot have."""
    if str(place) == "-":
        raise UsageError("To write results to stdout, name /dev/stdout.")
    if (suffix := os.path.splitext(place)[1].lower()) in (".csv", ".tsv", ".xlsx", ".xls", ".html", ".gz", ".zip"):
        raise UsageError(f"{place}: results are written as .jsonl or .parquet, not as {suffix}.")
    if _is_parquet(place) and find_spec("pyarrow") is None:
        raise UsageError(needs_package(f"{place}: Parquet", "pyarrow"))
    return Output(place, "a results file", _holds_results)


class ResultsWriter:
    """Lines go to a draft beside the destination, which is replaced only when the run has earned it.

    The latest row is held back, since the run's record is put on its last score when the run ends.
    """

    def __init__(self, place: Place, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
        self._inputs = inputs
        self._scored = 0
        self._held: Sequence[Score] = ()
        self._place = (
            place.resolve() if isinstance(place, Path) and place.is_symlink() and not is_stream(place) else place
        )
        self._draft = None if is_stream(place) else Draft(self._place)
        self._file = self._draft.path.open("wb", _BUFFER) if self._draft else Path(place).open("wb")  # noqa: SIM115

    def add(self, scores: Sequence[Score]) -> None:
        earlier, self._held = self._held, scores
        self._scored += sum(map(_is_scored, scores))
        with self._errors_named():
            self._file.write(encode_row(earlier))

    def add_encoded(self, rows: EncodedRows) -> None:
        """Rows that are neither the run's first nor its last."""
        self.add(())
        self._scored += rows.scored
        with self._errors_named():
            self._file.write(rows.lines)

    def finish(self, *, complete: bool) -> list[str]:
        """Returns notes for the user. An incomplete run never replaces a file that holds more scores."""
        with self._errors_named():
            self.add(())
            self._file.close()
        if self._draft is None:
            return []
        if complete or not self._earlier_has_more():
            self._publish(self._draft, self._place)
            return []
        partial = self._publish(self._draft, self._partial_place())
        return [f"{self._place} has more scores than this run, so it was kept. This run is in {partial}."]

    def abandon(self) -> Place | None:
        """After an interruption, keeps the rows so far beside the destination. Returns where, if anywhere."""
        try:
            with suppress(OSError, ValueError), self._file:
                self.add(())
            if self._draft and self._scored and _keep_whole_lines(self._draft.path):
                return self._publish(self._draft, self._partial_place())
            return None
        except (OSError, RubricateError):
            return None  # the disk is full, or the store is out of reach; the cache still holds every reply
        finally:
            if self._draft:
                self._draft.discard()

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = str(self._place)
            raise

    def _partial_place(self) -> Place:
        place = marked(self._place, "partial")
        while any(would_read(one, place) for one in self._inputs if Path(one).is_file()) or (
            has_content(place) and not _holds_results(place)
        ):
            place = marked(place, "partial")
        return place

    def _publish(self, draft: Draft, place: Place) -> Place:
        if _is_parquet(place):
            from rubricate.data.results_parquet import write_parquet

            with replacing(place) as converted:
                write_parquet(draft.path, converted)
        else:
            draft.publish(place)
        draft.discard()
        return place

    def _earlier_has_more(self) -> bool:
        if not has_content(self._place):
            return False
        try:
            return sum(map(_is_scored, read_results(self._place, details=False))) > self._scored
        except InputError:
            return True


def _is_scored(score: Score) -> bool:
    return score.status == "scored" and not score.no_response


def _holds_results(place: Place) -> bool:
    try:
        return next(read_results(place, details=False)).scale is not None  # other programs' lines have none
    except InputError:
        return is_damaged(place, ".jsonl", b"{[")


def _is_parquet(place: Place) -> bool:
    return str(place).lower().endswith(".parquet")


def _keep_whole_lines(path: Path) -> int:
    """A full disk cuts a line short. Returns the size that is left."""
    with path.open("r+b") as file:
        return file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
