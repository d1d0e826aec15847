"""Where data lies: a file, a folder or a pattern of shards, on this machine or behind an fsspec address."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path, PurePath, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rubricate.core.errors import InputError, RubricateError
from rubricate.core.installing import needs_package
from rubricate.core.patterns import lazy_pattern

Place = Path | str  # a local path, or an address such as s3://bucket/file

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
DELIMITED_SUFFIXES = {".csv", ".tsv"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TABLE_SUFFIXES = JSON_SUFFIXES | DELIMITED_SUFFIXES | WORKBOOK_SUFFIXES | {".parquet"}

_ADDRESS = lazy_pattern(r"[a-z][a-z0-9+.-]+(::|://)", re.IGNORECASE)
_PATTERN = lazy_pattern(r"[*?\[]")


def as_place(source: str | os.PathLike[str]) -> Place:
    text = os.fspath(source).removeprefix("file://")
    return text if _ADDRESS.match(text) and "://" in text else Path(text)


def exists(place: Place) -> bool:
    if isinstance(place, Path):
        return place.exists()
    files, path = filesystem(place)
    with explained(place, "reached", RubricateError):
        return bool(files.exists(path))


def is_stream(place: Place) -> bool:
    """Whether it is a pipe or a device, which must be written and never replaced."""
    return isinstance(place, Path) and place.exists() and not place.is_file() and not place.is_dir()


def marked(place: Place, mark: str) -> Place:
    """The place beside it whose name has `mark` before the suffix, as in results.partial.jsonl."""
    stem, suffix = os.path.splitext(place)
    return type(place)(f"{stem}.{mark}{suffix}")


def short_name(source: str | os.PathLike[str]) -> str:
    """A file's stem, or the name of the folder that holds the shards."""
    path = Path(os.fspath(source).removeprefix("file://").partition("::")[0])
    if path.is_dir():
        return path.resolve().name
    if path.exists() or not _PATTERN.search(str(path)):
        return path.stem
    return next((folder.name for folder in path.parents if not _PATTERN.search(str(folder))), "") or path.stem


def filesystem(address: str) -> tuple[Any, str]:
    """The fsspec filesystem, and the path on it."""
    if re.search("(^|::)https?://", address, re.IGNORECASE):
        raise InputError(f"{address}: web addresses are not read. Download the file first.")
    try:
        import fsspec
    except ImportError:
        raise InputError(needs_package(f"{address}: an address", "fsspec")) from None
    with explained(address):
        files, path = fsspec.url_to_fs(address)
    return files, path


@contextmanager
def explained(name: str, action: str = "read", kind: type[RubricateError] = InputError) -> Iterator[None]:
    """Each filesystem raises errors of its own."""
    try:
        yield
    except RubricateError:
        raise
    except Exception as error:
        cause = "No such file or directory" if isinstance(error, FileNotFoundError) else error
        raise kind(f"{name}: it cannot be {action}: {cause}") from None


class Shard(NamedTuple):
    """One file of a dataset. `name` is for messages, and `files` is its filesystem, unless that is the local one."""

    name: str
    path: str
    files: Any = None

    @contextmanager
    def local(self) -> Iterator[Path]:
        """The file itself, or a download that lasts while it is read. Errors name the file, not the download."""
        if self.files is None:
            yield Path(self.path)
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, f"download{PurePosixPath(self.path).suffix}")
            with explained(self.name):
                self.files.get_file(self.path, str(copy))
            try:
                yield copy
            except InputError as error:
                raise InputError(str(error).replace(str(copy), self.name)) from None


def one_file(source: str | os.PathLike[str]) -> Shard:
    if isinstance(place := as_place(source), Path):
        return Shard(str(place), str(place))
    files, path = filesystem(place)
    return Shard(place, path, files)


def shards(source: str | os.PathLike[str]) -> list[Shard]:
    """The files that make up one dataset, in the order of their names."""
    whole = one_file(source)
    files, root = whole.files, whole.path if whole.files else os.path.expanduser(whole.path)
    with explained(whole.name):
        if files.isdir(root) if files else os.path.isdir(root):
            found = files.find(root) if files else [str(one) for one in Path(root).rglob("*") if one.is_file()]
            inside = {PurePath(path).relative_to(root): path for path in found}
            paths = [inside[path] for path in _tables_among(whole.name, inside)]
        elif not _PATTERN.search(root) or (files.exists(root) if files else os.path.exists(root)):
            return [whole]
        elif files:
            paths = sorted(path for path, info in files.glob(root, detail=True).items() if info["type"] == "file")
        else:
            paths = sorted(filter(os.path.isfile, glob.glob(root, recursive=True)))
    if not paths:
        raise InputError(f"{whole.name}: no file matches this pattern.")
    return [Shard(files.unstrip_protocol(path) if files else path, path, files) for path in paths]


def would_read(source: str | os.PathLike[str], place: Place) -> bool:
    """Whether a file at `place` is, or once written would be, part of this dataset."""
    held = as_place(source)
    if isinstance(held, Path) and isinstance(place, Path):
        if held.exists() and place.exists() and held.samefile(place):
            return True
        held, place = held.expanduser().resolve(), place.resolve()
    outer, inner = PurePath(held), PurePath(place)
    if inner.is_relative_to(outer):
        return inner == outer or inner.suffix.lower() in TABLE_SUFFIXES
    return inner.match(str(outer)) or ("**" in outer.parts and fnmatch(str(inner), str(outer).replace("**/", "*")))


def _tables_among(folder: str, found: Iterable[PurePath]) -> list[PurePath]:
    """Passes over media, and what jobs leave beside their shards, such as _SUCCESS and .crc files."""
    paths = [path for path in sorted(found) if not any(p[0] in "._" for p in path.parts)]
    tables = [path for path in paths if TABLE_SUFFIXES.intersection(map(str.lower, path.suffixes))]
    if not tables:
        raise InputError(f"{folder}: it is a folder with no data files, such as .jsonl or .parquet.")
    if other := next((path for path in tables if path.suffix.lower() != tables[0].suffix.lower()), None):
        raise InputError(
            f"{folder}: it holds files of several kinds, such as {tables[0]} and {other}. "
            f"Name the shards with a pattern in quotes, such as '{folder.rstrip('/')}/*{tables[0].suffix}'."
        )
    return tables
