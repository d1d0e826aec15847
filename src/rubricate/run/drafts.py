"""Files that appear whole or not at all."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rubricate.core.errors import RubricateError, UsageError
from rubricate.readers.places import Place, explained, filesystem


def draft_beside(path: Place) -> Path:
    """A new, empty file that can take the place of `path`, with its permissions. For an address it is temporary."""
    if isinstance(path, str):
        handle, name = tempfile.mkstemp(".draft", "rubricate-")
        os.close(handle)
        return Path(name)
    draft = path.with_name(_draft_name(path.name))
    try:
        draft.touch(path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise UsageError(f"{path}: it cannot be written: {error.strerror}") from None
    return draft


@contextmanager
def replacing(path: Place) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path = path.resolve() if isinstance(path, Path) else path
    draft = draft_beside(path)
    try:
        yield draft
        if isinstance(path, Path):
            draft.replace(path)
        else:
            upload(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def upload(whole: Path, address: str) -> None:
    """Under another name first, since not every filesystem hides a file until it is complete."""
    files, path = filesystem(address)
    draft = _draft_name(path)
    with explained(address, "written", RubricateError):
        files.put_file(str(whole), draft)
        files.mv(draft, path)


def check_address(address: str) -> None:
    """Raises UsageError unless a file can be written there. Only trying tells."""
    if "::" in address:
        raise UsageError(f"{address}: results cannot be written through a chained address. Name a plain one.")
    files, path = filesystem(address)
    draft = _draft_name(path)
    with explained(address, "written", UsageError):
        if address.endswith("/") or files.isdir(path):
            raise UsageError(f"{address} is a folder; name a file.")
        if not files.isdir(folder := path.rpartition("/")[0]):
            files.makedirs(folder, exist_ok=True)
        files.pipe_file(draft, b"\n")
        files.rm_file(draft)


def exists(place: Place) -> bool:
    if isinstance(place, Path):
        return place.exists()
    files, path = filesystem(place)
    with explained(place, "reached", RubricateError):
        return bool(files.exists(path))


def _draft_name(name: str) -> str:
    return f"{name}.{secrets.token_hex(4)}.draft"
