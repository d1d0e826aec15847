"""Puts the page together, streaming the rows through so that their text is never all in memory."""

import hashlib
import shutil
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from rubricate.analysis.scales import is_missing
from rubricate.analysis.sides import Sides
from rubricate.analysis.summary import RunSummary
from rubricate.core.score import Score
from rubricate.data.media_paths import MediaFolders
from rubricate.report.html.blocks import Blocks
from rubricate.report.html.details import Details
from rubricate.report.html.index import Index
from rubricate.report.html.overview import overview
from rubricate.report.html.pictures import Pictures

_SCRIPTS = ("dom", "text", "data", "state", "overview", "filters", "rows", "trace", "row", "main")


class Extension(NamedTuple):
    """What the viewer adds to a page. Its script runs before the last of the page's own, and may call its server."""

    script: str
    style: str
    data: object  # the block "extension"


class HtmlReport:
    """Takes each joined row, then the summary.

    `media` says where a saved side may name pictures. A side that it lacks was checked when it was read.
    """

    def __init__(self, sides: Sides, slices: Sequence[str], media: Mapping[str, MediaFolders | None]) -> None:
        self._media = media
        self._rows = TemporaryFile()  # noqa: SIM115
        blocks = Blocks(self._rows)
        self._details, self._pictures, self._index = Details(blocks), Pictures(blocks), Index(sides, slices)

    def add(self, row: list[Score]) -> None:
        lines = []
        for score in row:
            self._pictures.folders = self._media.get(score.candidate)
            lines.append(None if is_missing(score) else self._details.add(score, self._pictures))
        self._index.add(row, lines)

    def write(self, file: IO[bytes], summary: RunSummary, extension: Extension | None = None) -> None:
        head, script, tail = _shell(extension.script, extension.style) if extension else _shell()
        blocks, chunks = Blocks(file), self._details.finish()
        file.write(head)
        # This comes before the rows, so that the decision is on show while the rest of a large file loads.
        blocks.json("overview", overview(summary, self._index))
        if extension:
            blocks.json("extension", extension.data)
        file.write(script)
        self._rows.seek(0)
        shutil.copyfileobj(self._rows, file)
        blocks.json("index", self._index.finish(summary) | {"chunks": chunks})
        blocks.json("totals", {"rows": len(self._index.ids), "judges": list(self._index.judges)})
        file.write(tail)

    def close(self) -> None:
        self._rows.close()


@cache
def _shell(more_script: str = "", more_style: str = "") -> list[bytes]:
    """The page, split where its data goes."""
    assets = files(__package__) / "assets"
    style = (assets / "report.css").read_text("utf-8") + more_style
    *scripts, main = ((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script = "\n".join([*scripts, more_script, main])
    page = (assets / "page.html").read_text("utf-8").replace("@connect@", " connect-src 'self';" if more_script else "")
    for name, text in (("style", style), ("script", script)):
        page = page.replace(f"@{name}-hash@", b64encode(hashlib.sha256(text.encode()).digest()).decode())
        page = page.replace(f"@{name}@", text)
    return page.encode().split(b"@data@")
