"""A row as it stands in a table, and what all formats share: names, numbers, limits and opening text."""

import codecs
import io
import math
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rubricate.core.errors import InputError, UsageError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import option
from rubricate.core.value import Value

MAX_ROW = 128_000_000  # characters
MAX_DOCUMENT = 1_000_000_000  # bytes, for the formats that are read whole

_NUMBER = lazy_pattern(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)")
_MAYBE_THOUSANDS = lazy_pattern(r"[+-]?[1-9]\d{0,2},\d{3}")


class Record(Value, frozen=True):
    where: str  # "data.csv, row 3"
    value: Any  # a dict of cells, or any JSON value


def parse_number(value: Any) -> float:
    """A finite number from 0.5, "0.5", "0,5" or "50%". Raises ValueError, with the cause, for anything else."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\N{MINUS SIGN}", "-")
    match = _NUMBER.fullmatch(text)
    if not match or not math.isfinite(number := float(match[1].replace(",", "."))):
        raise ValueError(f"{text[:40]!r} is not a number")
    if _MAYBE_THOUSANDS.fullmatch(match[1]):
        raise ValueError(f"{text!r} could mean {text.replace(',', '.')} or {text.replace(',', '')}; write one of those")
    return number / 100 if match[2] else number


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and (not value or value.isspace()))


def cell_text(value: Any) -> str:
    """A scalar as text. Spreadsheets and DataFrames turn 7 into 7.0, so this turns it back."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() and abs(value) < 1e16 else str(value)


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a text file, each with its own line end."""
    try:
        with path.open("rb") as raw:
            has_utf16_mark = raw.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            codec = encoding or ("utf-16" if has_utf16_mark else "utf-8")
            text = io.TextIOWrapper(raw, codec, newline="")
            line, number = text.readline(MAX_ROW + 1).removeprefix("\ufeff"), 1
            if "\0" in line:
                raise InputError(_not_text(path, codec, line[:30]))
            if line.startswith("version https://git-lfs.github.com/"):
                raise InputError(f"{path}: it is only a Git LFS pointer. Fetch its content with `git lfs pull`.")
            while line:
                if len(line) >= MAX_ROW:
                    raise InputError(f"{path}, line {number}: it is past the limit of {MAX_ROW:,} characters a row")
                yield line
                line, number = text.readline(MAX_ROW + 1), number + 1
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(0, start - 20) : start + 10]
        raise InputError(_not_text(path, codec, near.decode("utf-8", "replace"))) from None
    except LookupError:
        raise UsageError(f"{encoding!r} is not a text encoding. Examples: cp1252, shift_jis, utf-16.") from None


def _not_text(path: Path, codec: str, near: str) -> str:
    return (
        f"{path}: it is not {codec.upper()} text, near {near!r}. Save it as UTF-8 (in Excel, as 'CSV UTF-8' or as "
        f"xlsx), or name a data file's encoding, as in {option('encoding', 'cp1252')}."
    )
