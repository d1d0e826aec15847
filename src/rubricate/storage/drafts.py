"""Files that appear whole or not at all."""

import glob
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rubricate.core.errors import RubricateError, UsageError
from rubricate.storage.places import Place, explained, filesystem, is_stream


class Draft:
    """A new file that can take the place of `destination`, with its permissions. For an address it is temporary.

    It stays locked while its process lives, which tells it from the drafts that a killed process left.
    """

    def __init__(self, destination: Place) -> None:
        try:
            if isinstance(destination, Path):
                _remove_dead_drafts(destination)
                self.path = destination.with_name(draft_name(destination.name))
                mode = destination.stat().st_mode & 0o777 | 0o600 if destination.exists() else 0o666
            else:
                _remove_dead_drafts(Path(tempfile.gettempdir(), "rubricate"))
                self.path, mode = Path(tempfile.gettempdir(), draft_name("rubricate")), 0o600
            self._handle: int | None = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        except OSError as error:
            raise UsageError(f"{destination}: it cannot be written: {error.strerror}") from None
        with suppress(OSError):  # some network file systems have no locks
            lock(self._handle)

    def publish(self, place: Place) -> None:
        if isinstance(place, Path):
            self._release()
            self.path.replace(place)
            return
        # Under another name first, since not every file system hides a file until it is complete.
        files, path = filesystem(place)
        with explained(place, "written", RubricateError):
            files.put_file(str(self.path), unfinished := draft_name(path))
            files.mv(unfinished, path)

    def discard(self) -> None:
        self._release()
        self.path.unlink(missing_ok=True)

    def _release(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
            self._handle = None


@contextmanager
def replacing(place: Place) -> Iterator[Path]:
    """A file to write, which takes the place of `place` only once it is whole. A pipe is written as it is."""
    if isinstance(place, Path) and is_stream(place):
        yield place
        return
    place = place.resolve() if isinstance(place, Path) else place
    draft = Draft(place)
    try:
        yield draft.path
        draft.publish(place)
    finally:
        draft.discard()


def draft_name(name: str) -> str:
    return f"{name}.{secrets.token_hex(4)}.draft"


def lock(handle: int) -> None:
    """Raises OSError if another holds the lock. Windows needs none, as it deletes no file that is open."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_dead_drafts(destination: Path) -> None:
    for path in destination.parent.glob(f"{glob.escape(destination.name)}.{'[0-9a-f]' * 8}.draft"):
        with suppress(OSError):
            with path.open("rb") as file:
                lock(file.fileno())
            path.unlink()
