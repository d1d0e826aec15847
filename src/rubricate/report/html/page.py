"""Puts the page together, streaming the rows through so that their text is never all in memory."""

import hashlib
import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import IO, Self

from rubricate.analysis.causes import Causes
from rubricate.analysis.summary import Tally
from rubricate.core.score import Score
from rubricate.data.cases.media_paths import MediaFolders
from rubricate.data.results_file import read_results
from rubricate.report.html.blocks import Blocks
from rubricate.report.html.details import Details
from rubricate.report.html.index import Index, as_baseline
from rubricate.report.html.overview import overview
from rubricate.report.html.pictures import Pictures
from rubricate.run.review import RunSummary
from rubricate.storage.drafts import replacing

_SCRIPTS = ("dom", "data", "state", "overview", "rows", "trace", "row", "main")


@dataclass(frozen=True)
class Source:
    """Scores that can be read more than once."""

    scores: Path | Sequence[Score]
    folders: MediaFolders | None = None  # None for this process's own run, whose media paths are already checked

    @classmethod
    def saved(cls, path: Path, allow_media: Sequence[str] = ()) -> Self:
        """A file that may come from someone else, and so may not name just any picture on this machine."""
        return cls(path, MediaFolders(path.parent, [os.curdir, *allow_media]))

    def __iter__(self) -> Iterator[Score]:
        return read_results(self.scores) if isinstance(self.scores, Path) else iter(self.scores)


@dataclass(frozen=True)
class Report:
    findings: RunSummary
    run: Source
    baseline: Source | None = None
    partial: bool = False  # the run was stopped, so rows may be missing altogether

    def save(self, path: Path) -> None:
        """An earlier report is replaced only by a whole one."""
        is_device = path.exists() and not path.is_file()
        with nullcontext(path) if is_device else replacing(path) as draft, draft.open("wb") as file:
            self.write(file)

    @property
    def _has_baseline(self) -> bool:
        """A saved one, whose rows need not be at hand. Only against that is the first candidate compared."""
        first = self.findings.summary_metrics[0].candidate
        return bool(self.baseline) or any(one.candidate == first for one in self.findings.comparisons)

    def write(self, file: IO[bytes]) -> None:
        head, script, tail = _shell()
        file.write(head)
        blocks = Blocks(file)
        summaries, causes = self.findings.summary_metrics, self.findings.causes
        if self.baseline:
            # A run's findings hold only its own means and causes.
            tally, grouped = Tally(), Causes()
            for score in self.baseline:
                score = as_baseline(score)
                tally.add(score)
                grouped.add(score)
            for score in self.run:
                grouped.add(score)
            summaries, causes = [*tally.summaries(), *summaries], grouped.causes()

        # These come before the rows, so that the decision is on show while the rest of a large file loads.
        blocks.json(
            "overview",
            overview(self.findings, summaries, causes, has_baseline=self._has_baseline, partial=self.partial),
        )
        file.write(script)

        index, details = Index(self.findings.comparisons, causes, self._has_baseline), Details(blocks)
        pictures = Pictures(blocks)
        for source in filter(None, (self.run, self.baseline)):
            pictures.folders = source.folders
            for score in source:
                index.add(score, details.add(score, pictures), in_baseline=source is self.baseline)
        blocks.json("index", index.finish() | {"chunks": details.finish()})
        blocks.json("totals", {"rows": index.rows, "judges": list(index.judges)})
        file.write(tail)


@cache
def _shell() -> list[bytes]:
    """The page, split where its data goes."""
    assets = files(__package__) / "assets"
    style = (assets / "report.css").read_text("utf-8")
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    page = (assets / "page.html").read_text("utf-8")
    for name, text in (("style", style), ("script", script)):
        page = page.replace(f"@{name}-hash@", b64encode(hashlib.sha256(text.encode()).digest()).decode())
        page = page.replace(f"@{name}@", text)
    return page.encode().split(b"@data@")
