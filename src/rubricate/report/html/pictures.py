"""Thumbnails for the page. Only pixels get in: every picture is decoded and encoded anew, so SVG and HTML never do."""

from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.value import digest
from rubricate.data.labelled_response import is_changed_file
from rubricate.data.media_paths import MediaFolders
from rubricate.media import thumbnails
from rubricate.report.html.blocks import Blocks

MAX_PICTURE_BYTES = 200_000_000  # of all thumbnails together; a browser slows down beyond that
_SIDE, _FRAME_SIDE, _FRAMES = 512, 320, 8


class Pictures:
    def __init__(self, blocks: Blocks) -> None:
        self.folders: MediaFolders | None = None  # where the scores being read may name files; None for anywhere
        self._blocks = blocks
        self._shown: dict[str, list[dict[str, str]]] = {}
        self._count = self._bytes = 0

    def describe(self, media: Media) -> dict[str, Any]:
        """Its name, with either its stills or the reason there are none."""
        name = PurePath(media.path).name if media.path else media.mime_type
        try:
            return {"name": name, "stills": self._stills(media)}
        except JudgeError as error:
            unknown = error.kind == "unsupported"
            return {"name": name, "why": "It is not a PNG, JPEG, WebP, GIF, MP4 or WebM." if unknown else str(error)}
        except (ValueError, UsageError) as error:
            return {"name": name, "why": str(error)}

    def _stills(self, media: Media) -> list[dict[str, str]]:
        if media.path is not None and self.folders:
            media = replace(self.folders.named(media.path), sha256=media.sha256)
        if media.path is None and media.data is None:
            # The address is left out, as a signed one is a secret.
            raise ValueError("It is only an address, which is never fetched.")
        key = f"{media.path} {media.sha256}" if media.path else digest(media.data)
        if key not in self._shown:
            if is_changed_file(media):
                raise ValueError("The file has changed since it was graded.")
            if self._bytes > MAX_PICTURE_BYTES:
                raise ValueError(f"The report already holds its limit of {MAX_PICTURE_BYTES // 10**6} MB of pictures.")
            side = _FRAME_SIDE if media.mime_type.startswith("video/") else _SIDE
            self._shown[key] = [self._embed(*still) for still in thumbnails(media, max_side=side, frames=_FRAMES)]
        return self._shown[key]

    def _embed(self, label: str, still: Media) -> dict[str, str]:
        self._count += 1
        self._bytes += len(still.data or b"")
        block = f"picture-{self._count}"
        self._blocks.raw(block, still.data or b"")
        return {"label": label, "block": block, "type": still.mime_type}
