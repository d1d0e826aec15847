"""What the calls' `config` arguments have in common."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from rubricate.core.errors import UsageError
from rubricate.google.types.shape import Shape


def unused_notes(config: Shape, used: Collection[str] = ()) -> Iterator[str]:
    if unused := [name for name in config.model_dump(exclude_none=True) if name not in used]:
        yield f"These parts of config are not used: {', '.join(unused)}."


def local_folder(dest: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(dest):
        raise UsageError(f"{dest}: results are written only on this machine. Name a local folder as dest.")
    return Path(dest).expanduser()
