"""Media that a row names. A data file cannot reach a file outside its own folder, unless the user allows that."""

import base64
import mimetypes
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rubricate.core.conversation import Media
from rubricate.core.errors import UsageError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.text import option

_DATA_URL = lazy_pattern(r"data:((?:image|video)/[\w.+-]+)(?:;[\w=.-]+)*;base64,", re.IGNORECASE)
_REMOTE = lazy_pattern(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_UNKNOWN = "application/octet-stream"


def is_data_url(text: str) -> bool:
    return _DATA_URL.match(text) is not None


class MediaFolders:
    def __init__(self, home: Path, allowed: Iterable[str]) -> None:
        self._home = home.resolve()
        self._folders = [self._home]
        for folder in allowed:
            self._folders.append(Path(folder).expanduser().resolve())
            if not self._folders[-1].is_dir():
                raise UsageError(f"{option('allow_media', str(folder))}: there is no such folder.")

    def named(self, text: str) -> Media:
        """From a path, a data: URL, or another URL, which is kept but never fetched. Raises ValueError."""
        text = text.strip()
        if header := _DATA_URL.match(text):
            try:
                return Media(header[1].lower(), base64.b64decode("".join(text[header.end() :].split()), validate=True))
            except ValueError:
                raise ValueError("a data: URL is not valid base64") from None
        if _REMOTE.match(text):
            return Media(_mime_type(urlsplit(text).path), uri=text)
        path = self._locate(text)
        return Media(_mime_type(path), path=path)

    def localised(self, media: Media) -> Media:
        """A part whose URI names a local file, as that file."""
        if media.uri is None or _REMOTE.match(media.uri):
            return media
        path = self._locate(media.uri)
        return Media(media.mime_type if "*" not in media.mime_type else _mime_type(path), path=path)

    def _locate(self, text: str) -> str:
        if len(text) > 4096 or any(character in text for character in "\0\n"):
            raise ValueError(f"{text[:60]!r} is not the path of an image or video")
        name = unquote(urlsplit(text).path) if text.lower().startswith("file:") else text
        # A sheet made on Windows has backslashes.
        path = Path(os.path.realpath(self._home / name.replace("\\", "/")))
        if not any(path.is_relative_to(folder) for folder in self._folders):
            raise ValueError(
                f"{text!r} lies outside {self._home}, so it is not read. "
                f"To allow its folder, pass {option('allow_media', 'FOLDER')}"
            )
        if not os.path.isfile(path):
            raise ValueError(f"there is no image or video file {text[:200]!r} (paths start from {self._home})")
        return str(path)


def _mime_type(path: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    return "image/webp" if suffix == ".webp" else mimetypes.types_map.get(suffix, _UNKNOWN)
