"""Attachments: inline data becomes bytes, and anything held elsewhere stays a URI."""

import base64
import mimetypes
from typing import Any
from urllib.parse import unquote_to_bytes

from rubricate.core.conversation import Media
from rubricate.data.traces.builder import REDACTED
from rubricate.data.traces.shapes import JsonObject, as_text, camel, get, text_at, wrong

_UNKNOWN = "application/octet-stream"
_DATA = ("data", "base64", "file_data", "content", "bytes")
_URIS = ("url", "uri", "file_uri", "image_url", "file_url", "file_id")
MEDIA_KEYS = tuple(spelling for name in (*_DATA, *_URIS, "format", "filename") for spelling in (name, camel(name)))


def read_media(source: JsonObject, kind: str) -> Media | None:
    """Any format's description of a file; None if it names no content. `kind` is image, audio, video or file."""
    mime_type = text_at(source, "mime_type", "media_type")
    if not mime_type and (extension := text_at(source, "format")):
        named = mimetypes.types_map.get(f".{extension}") if kind == "file" else f"{kind}/{extension}"
        mime_type = named or _UNKNOWN
    data = get(source, *_DATA)
    uri = text_at(source, *_URIS)
    if isinstance(data, str) and data.startswith(("data:", "https://", "http://")):
        data, uri = None, data
    if uri and uri.startswith("data:"):
        header, _, body = uri[5:].partition(",")
        mime_type = header.partition(";")[0] or mime_type
        data = body if header.endswith(";base64") else unquote_to_bytes(body)
    name = text_at(source, "filename") or ("" if data else uri) or ""
    extension = "." + name.partition("?")[0].rpartition(".")[2].lower()
    mime_type = mime_type or mimetypes.types_map.get(extension) or (_UNKNOWN if kind == "file" else f"{kind}/*")
    if REDACTED in (data, uri):
        return None
    if data:
        return Media(mime_type, data=_bytes(data))
    return Media(mime_type, uri=uri) if uri else None


def _bytes(data: Any) -> bytes:
    if isinstance(data, bytes):
        return data
    text = "".join((as_text(data, "inline data") or "").split()).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise wrong("inline data", "base64", data) from None
