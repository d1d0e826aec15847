"""Files that appear whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rubricate.core.errors import UsageError


def draft_beside(path: Path) -> Path:
    """A new, empty file that can take the place of `path`, with its permissions."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.draft")
    try:
        draft.touch(path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise UsageError(f"{path}: it cannot be written: {error.strerror}") from None
    return draft


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path = path.resolve()
    draft = draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
