"""The checks on every file that rubricate writes, made before any call is paid for."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rubricate.core.errors import UsageError
from rubricate.storage.drafts import draft_name
from rubricate.storage.places import Place, exists, explained, filesystem, is_stream, would_read


class Output(NamedTuple):
    """A file to write. It may replace only an empty file, or one for which `may_replace` is true."""

    place: Place
    kind: str  # for messages, such as "a results file"
    may_replace: Callable[[Place], bool]


def check_outputs(outputs: Sequence[Output], inputs: Iterable[object] = ()) -> None:
    """Raises UsageError for a place that cannot be written, is one of the paths among `inputs`, or holds other work."""
    paths = [source for source in inputs if isinstance(source, str | os.PathLike)]
    seen = set()
    for output in outputs:
        place = output.place
        if (real := os.path.realpath(place)) in seen:
            raise UsageError(f"{place} is named twice, and outputs each need a file of their own.")
        seen.add(real)
        if isinstance(place, Path) and place.is_dir():
            raise UsageError(f"{place} is a folder; name a file.")
        if any(would_read(source, place) for source in paths):
            if exists(place):
                raise UsageError(f"{place} is an input of this run, and would be overwritten. Name another file.")
            raise UsageError(f"{place} would be read as data next time. Name another file.")
        if isinstance(place, Path):
            _check_path(place)
        else:
            _check_address(place)
        if has_content(place) and not output.may_replace(place):
            raise UsageError(
                f"{place} is not {output.kind} that rubricate wrote, and would be overwritten. "
                "Name another file, or delete it first."
            )


def has_content(place: Place) -> bool:
    if isinstance(place, Path):
        return place.exists() and not is_stream(place) and place.stat().st_size > 0
    return exists(place)


def is_damaged(place: Place, suffix: str, marks: bytes) -> bool:
    """Whether a file has this suffix and none of the `marks` of its format, so that nothing could read it."""
    return isinstance(place, Path) and place.suffix == suffix and set(marks).isdisjoint(first_bytes(place))


def first_bytes(place: Place, length: int = 4096) -> bytes:
    """The first bytes of a local file, which tell what wrote it."""
    with open(place, "rb") as file:
        return file.read(length)


def _check_path(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: permission denied.")


def _check_address(address: str) -> None:
    """Only trying tells whether a file can be written there."""
    if "::" in address:
        raise UsageError(f"{address}: results cannot be written through a chained address. Name a plain one.")
    files, path = filesystem(address)
    draft = draft_name(path)
    with explained(address, "written", UsageError):
        if address.endswith("/") or files.isdir(path):
            raise UsageError(f"{address} is a folder; name a file.")
        if not files.isdir(folder := path.rpartition("/")[0]):
            files.makedirs(folder, exist_ok=True)
        files.pipe_file(draft, b"\n")
        files.rm_file(draft)
