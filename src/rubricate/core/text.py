"""Text for messages, and the comparing of names."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from rubricate.core.patterns import lazy_pattern

# Terminal escapes, marks that reorder text, and what XML cannot hold.
_UNPRINTABLE = lazy_pattern("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CAMEL_HUMP = lazy_pattern(r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID$)")
_WORD_GAP = lazy_pattern(r"[\s_\-\u200b\ufeff]+")

options_are_flags = ContextVar("options_are_flags", default=False)  # set by the command line


def one_line(text: str) -> str:
    """The text on one line, with no character that a terminal would act on."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def shorten(text: str, length: int = 60) -> str:
    """At most `length` characters, ending in an ellipsis if some were cut."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def shorten_middle(text: str, length: int) -> str:
    """At most `length` characters: the start and the end, around a mark that says that the rest was cut."""
    mark = " […] "
    kept = (length - len(mark)) // 2
    return text if len(text) <= length else f"{text[:kept]}{mark}{text[-kept:]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_first(shown: Sequence[str], total: int, separator: str = ", ") -> str:
    """The first few of `total` items, and how many are left out: "a, b, and 3 more"."""
    rest = [f"and {total - len(shown):,} more"] if total > len(shown) else []
    return separator.join([*shown, *rest])


def closest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The one of `names` that `name` may be a misspelling of."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, list(names), n=1, cutoff=cutoff)), None)


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    meant = closest(name, names)
    return f" Did you mean {meant!r}?" if meant else ""


def later_format(what: object, version: object) -> str:
    """The message for a stored file that this release is too old to read."""
    return f"{what} has format {version}, from a later release of rubricate. Upgrade to read it."


def option(name: str, value: str | None = None) -> str:
    """An option as this user writes it: `--max-cost 5` on the command line, and `max_cost='5'` in Python."""
    if options_are_flags.get():
        flag = f"--{name.replace('_', '-')}"
        return flag if value is None else f"{flag} {value}"
    return f"{name}=" if value is None else f"{name}={value!r}"


@contextmanager
def options_as_keys() -> Iterator[None]:
    """Spells options as Python does, for messages about a file or a dict of settings."""
    spelling = options_are_flags.set(False)
    try:
        yield
    finally:
        options_are_flags.reset(spelling)


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The form in which names are compared: " Rubric Groups" and "rubricGroups" both give "rubric_groups"."""
    words = _CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", name))
    return _WORD_GAP.sub("_", words).strip("_").casefold()
