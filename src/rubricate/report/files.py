"""The report files of a run: HTML, JUnit XML and Markdown."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from zlib import crc32

from rubricate.analysis.sides import Sides
from rubricate.analysis.summary import RunSummary
from rubricate.core.score import Score
from rubricate.data.media_paths import MediaFolders
from rubricate.storage.drafts import replacing
from rubricate.storage.outputs import Output, first_bytes, has_content, is_damaged
from rubricate.storage.places import Place

_SIGNATURE = b"\n[//]: # (rubricate "
_MOST_MARKDOWN = 10_000_000  # bytes


def _is_job_summary(path: Place) -> bool:
    """GitHub's page for a job, which other commands of the step write to as well."""
    return os.fspath(path) == os.environ.get("GITHUB_STEP_SUMMARY")


def _signed(text: bytes) -> bytes:
    """With a checksum in a comment, which tells whether someone has added notes of their own."""
    return b"%b%b%08x)\n" % (text, _SIGNATURE, crc32(text))


def _is_our_markdown(path: Place) -> bool:
    text = first_bytes(path, _MOST_MARKDOWN).replace(b"\r\n", b"\n")
    if _SIGNATURE in text:
        return text == _signed(text.partition(_SIGNATURE)[0])
    # 0.1.0 signed nothing, and always ended on a table.
    return text.startswith(b"## Evaluation") and b"| Best score | Rows judged |" in text and text.endswith(b"|\n")


def _is_our_html(path: Place) -> bool:
    return b"<title>rubricate report</title>" in first_bytes(path)


def _is_our_junit(path: Place) -> bool:
    return b'<testsuites name="rubricate"' in first_bytes(path)


class _Kind(NamedTuple):
    name: str
    is_ours: Callable[[Place], bool]
    is_free: Callable[[Place], bool]  # it is not ours, and writing to it loses nothing


_KINDS = {
    "html": _Kind("an HTML report", _is_our_html, lambda path: is_damaged(path, ".html", b"<")),
    "junit": _Kind("a JUnit file", _is_our_junit, lambda path: is_damaged(path, ".xml", b"<")),
    "markdown": _Kind("a Markdown summary", _is_our_markdown, _is_job_summary),
}


def report_paths(options: Mapping[str, object]) -> dict[str, Path]:
    """The reports that a door's options ask for, by kind."""
    return {kind: Path(path) for kind in _KINDS if isinstance(path := options.get(kind), str | os.PathLike)}


def report_outputs(paths: Mapping[str, Path]) -> list[Output]:
    def output(path: Path, kind: _Kind) -> Output:
        return Output(path, kind.name, lambda place: kind.is_free(place) or kind.is_ours(place))

    return [output(path, _KINDS[kind]) for kind, path in paths.items()]


def remove_old_reports(paths: Mapping[str, Path]) -> None:
    """An earlier run's report would pass for this run's, if this one ended before writing its own."""
    for kind, path in paths.items():
        with suppress(OSError):
            if has_content(path) and _KINDS[kind].is_ours(path) and not _is_job_summary(path):
                path.resolve().unlink()


class Reports:
    """Takes each joined row, then writes the files. `media` says where each saved side may name pictures."""

    def __init__(
        self, paths: Mapping[str, Path], sides: Sides, slices: Sequence[str], media: Mapping[str, MediaFolders | None]
    ) -> None:
        self._paths = paths
        self._html = None
        if "html" in paths:
            from rubricate.report.html import HtmlReport

            self._html = HtmlReport(sides, slices, media)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._html:
            self._html.close()

    def add(self, row: list[Score]) -> None:
        if self._html:
            self._html.add(row)

    def write(self, summary: RunSummary) -> None:
        if path := self._paths.get("junit"):
            from rubricate.report.junit import junit_xml

            with replacing(path) as draft:
                draft.write_bytes(junit_xml(summary))
        if path := self._paths.get("markdown"):
            _write_markdown(path, summary)
        if self._html:
            with replacing(self._paths["html"]) as draft, draft.open("wb") as file:
                self._html.write(file, summary)


def _write_markdown(path: Path, summary: RunSummary) -> None:
    from rubricate.report.markdown import markdown_summary

    text = markdown_summary(summary).encode()
    if _is_job_summary(path):
        with path.open("ab") as file:
            file.write(b"\n" * has_content(path) + text)
        return
    with replacing(path) as draft:
        draft.write_bytes(_signed(text))
