"""A run's report as the viewer serves it, with the scores that the page shows."""

import io
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from importlib.resources import files
from tempfile import TemporaryFile
from typing import IO

import msgspec
from msgspec.structs import replace

from rubricate.analysis.scales import is_missing
from rubricate.analysis.sides import Sides, join_results
from rubricate.analysis.summary import RunSummary, slices_for, summarise
from rubricate.core.score import Score
from rubricate.core.value import to_json
from rubricate.report.html.page import Extension, HtmlReport
from rubricate.run.saved import saved_media
from rubricate.viewer.runs import Run

_SCRIPTS = ("requests", "trend", "history", "case", "labels", "labelling", "start")
_PIECE = 2**20  # bytes

_decode_scores = msgspec.json.Decoder(list[Score]).decode


def version_of(run: Run, baseline: Run | None) -> str:
    return run.version + (baseline.version if baseline else "")


class Page:
    """It has its own copy of the scores, so a label goes to the response on show even after a rerun.

    The copy and the page lie in nameless temporary files, which go when the last request is done with them.
    """

    def __init__(self, run: Run, baseline: Run | None, allow_media: Sequence[str]) -> None:
        self.run, self.baseline, self.version = run, baseline, version_of(run, baseline)
        self._html, self._scores = self._temporary_file(), self._temporary_file()
        self._spans: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # by row, in `_scores`
        self._reading = threading.Lock()
        before = baseline.results if baseline else None
        joined = join_results(run.results, before)
        self.sides = joined.sides
        media = saved_media(self.sides, run.results, before, allow_media)
        with closing(HtmlReport(self.sides, slices_for(joined, ()), media)) as report:

            def add(row: list[Score]) -> None:
                report.add(row)
                self._keep(row)

            summary = summarise(joined, on_row=add)
            shown = {"run": run.id, "baseline": baseline and baseline.id, "version": self.version}
            report.write(self._html, summary, _extension({"shown": shown}))
        self.size = self._html.tell()

    def html(self) -> Iterator[bytes]:
        return (self._read(self._html, start, _PIECE) for start in range(0, self.size, _PIECE))

    def row(self, name: str) -> list[Score]:
        spans = self._spans.get(name, ())
        return [score for span in spans for score in _decode_scores(self._read(self._scores, *span))]

    def own_scores(self) -> Iterator[Score]:
        """All but those of a run that it is compared with."""
        return (score for name in self._spans for score in self.row(name) if score.candidate in self.sides.own)

    def _keep(self, row: list[Score]) -> None:
        if kept := [replace(score, exchanges=(), run=None) for score in row if not is_missing(score)]:
            self._spans[kept[0].row_name].append((self._scores.tell(), self._scores.write(to_json(kept))))

    def _read(self, file: IO[bytes], start: int, size: int) -> bytes:
        with self._reading:
            file.seek(start)
            return file.read(size)

    def _temporary_file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


def empty_page(problem: str | None = None) -> bytes:
    """A report of no run. It opens on the history, under the reason that a run could not be shown."""
    sides, page = Sides(own=[]), io.BytesIO()
    with closing(HtmlReport(sides, (), {})) as report:
        report.write(page, RunSummary(sides=sides), _extension({"problem": problem}))
    return page.getvalue()


def _extension(data: object) -> Extension:
    return Extension(*_assets(), data)


@cache
def _assets() -> tuple[str, str]:
    assets = files(__package__) / "assets"
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return script, (assets / "viewer.css").read_text("utf-8")
