"""What an attachment really is, going by its bytes, and which moments of a clip to show."""

import io
import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import BinaryIO

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError
from rubricate.core.value import Value

MAX_IMAGE_BYTES = 100_000_000
MAX_CLIP_BYTES = 2_000_000_000
MAX_PIXELS = 80_000_000

FEWEST_FRAMES, MOST_FRAMES, FRAMES_A_SECOND = 8, 16, 2
FRAME_SIDE = 1024

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
    "video/quicktime": rb"....(?:ftypqt|moov|mdat|wide)",
    "video/mp4": rb"....ftyp(?!hei|hev|mif|msf|avi|M4A)",  # HEIC, AVIF and M4A share the container
    "video/webm": rb"\x1a\x45\xdf\xa3.*webm",
    "video/x-matroska": rb"\x1a\x45\xdf\xa3",
}
_ACCEPTED = "PNG, JPEG, WebP, GIF, MP4 or WebM"


class Attachment(Value, frozen=True):
    """An image or clip whose real type and size are known."""

    media: Media
    mime_type: str
    size: int

    @property
    def is_clip(self) -> bool:
        return self.mime_type.startswith("video/")

    def open(self) -> BinaryIO:
        return _open(self.media)

    def inline(self) -> Media:
        with self.open() as file:
            return Media(self.mime_type, data=file.read())

    def refusal(self, cause: str) -> JudgeError:
        return _refusal(self.media, cause)

    def check_pixels(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise self.refusal(f"is {width} x {height}, past the limit of {MAX_PIXELS // 10**6} megapixels")


def identify(media: Media) -> Attachment:
    if media.data is None and media.path is None:
        # The address is left out of the message, as a signed one is a secret.
        raise JudgeError("unsupported", "An attachment is only an address, which is never fetched. Give a local file.")
    with _open(media) as file:
        head = file.read(64)
        size = file.seek(0, os.SEEK_END)
    mime_type = next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
    stated = media.mime_type.lower()
    # Sound comes in the same containers as video, so there the stated type decides.
    if stated.startswith("audio/") or (mime_type is None and not stated.startswith(("image/", "video/"))):
        raise JudgeError("unsupported", f"{_name(media)} cannot be shown to a judge, which takes {_ACCEPTED}.")
    if mime_type is None:
        raise _refusal(media, f"is not a {_ACCEPTED} file" if size else "is empty")
    attachment = Attachment(media, mime_type, size)
    limit = MAX_CLIP_BYTES if attachment.is_clip else MAX_IMAGE_BYTES
    if size > limit:
        raise _refusal(media, f"is past the limit of {limit // 10**6:,} MB")
    return attachment


def spread(times: Sequence[float], count: int | None) -> list[int]:
    """Indexes into the sorted `times` of the frames on show at even moments, from the first frame to the last."""
    span = times[-1] - times[0]
    count = count or min(max(round(span * FRAMES_A_SECOND) + 1, FEWEST_FRAMES), MOST_FRAMES)
    if len(times) <= count:
        return list(range(len(times)))
    if count == 1:
        return [0]
    between = (bisect_right(times, times[0] + span * step / (count - 1)) - 1 for step in range(1, count - 1))
    return sorted({0, *between, len(times) - 1})


def _open(media: Media) -> BinaryIO:
    if media.path is None:
        return io.BytesIO(media.data or b"")
    if not os.path.isfile(media.path):  # opening a pipe would wait for ever
        raise _refusal(media, "is missing, or is not a file")
    try:
        return open(media.path, "rb")
    except OSError as error:
        raise _refusal(media, f"cannot be read ({error.strerror})") from error


def _name(media: Media) -> str:
    return media.path or f"The inline {media.mime_type}"


def _refusal(media: Media, cause: str) -> JudgeError:
    return JudgeError("bad_input", f"{_name(media)} {cause}.")
