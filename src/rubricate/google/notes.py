"""Notes on what a call was given and did not follow, and on rows that failed."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping

from rubricate.core.text import plural
from rubricate.google.types.shape import Shape


def announce(notes: Iterable[str]) -> list[str]:
    """Warns of each as well, since a script written for Google's SDK never reads `notes`."""
    listed = list(dict.fromkeys(notes))
    for note in listed:
        warnings.warn(f"rubricate: {note}", stacklevel=2)
    return listed


def unused_notes(config: Shape, used: Collection[str] = ()) -> Iterator[str]:
    if unused := [name for name, value in config if value is not None and name not in used]:
        yield f"These parts of config are not used: {', '.join(unused)}."


def failure_notes(what: str, errors: Mapping[int, str], total: int) -> Iterator[str]:
    if errors:
        index, first = next(iter(errors.items()))
        yield f"{len(errors):,} of {plural(total, 'row')} got no {what}; `errors` says why. Row {index}: {first}"
