"""Images and clips, made fit to send to a judge or show in a report.

Pillow and PyAV are imported only when there is something to open.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rubricate.core.conversation import Media
from rubricate.core.errors import UsageError
from rubricate.core.installing import needs_extra
from rubricate.media.attachment import FRAME_SIDE, MOST_FRAMES, Attachment, identify

# The strictest of the providers' limits, so that every judge sees the same picture.
WHOLE_CLIP_BYTES = 14_000_000  # as base64, just under the 20 MB that Gemini takes inline
IMAGE_BYTES = 3_750_000  # 5 MB as base64
ALL_IMAGES_BYTES = 15_000_000
IMAGE_SIDE = 8000
MANY_IMAGES, SIDE_OF_MANY = 20, 2000


async def prepare_media(media: Sequence[Media], *, video: bool) -> list[Media | str]:
    """Inline, validated media, with a caption before each frame of a clip. `video`: the judge takes whole clips.

    Raises JudgeError, of kind "bad_input" or "unsupported".
    """
    import asyncio  # here, since a report needs no event loop

    return await asyncio.to_thread(_prepare, media, video) if media else []


def thumbnails(media: Media, *, max_side: int, frames: int) -> list[tuple[str, Media]]:
    """Small stills with no metadata: one with an empty label for an image, or timestamped frames of a clip."""
    with _media_extra():
        from rubricate.media import images

        attachment = identify(media)
        if not _moves(attachment):
            return [("", images.thumbnail(attachment, max_side))]
        return _frames(attachment, frames, max_side, IMAGE_BYTES)


def clip_seconds(media: Media) -> float:
    """The length of an MP4 or WebM clip, whatever its header says. Reads the file, but decodes nothing."""
    with _media_extra():
        from rubricate.media import clips

        return clips.seconds(identify(media))


def _prepare(media: Sequence[Media], video: bool) -> list[Media | str]:
    attachments = [identify(one) for one in media]
    with _media_extra():
        from rubricate.media import images

        whole = video and sum(attachment.size for attachment in attachments if attachment.is_clip) < WHOLE_CLIP_BYTES
        moves = [_moves(attachment) for attachment in attachments]
        count = sum(MOST_FRAMES if moving else 1 for moving in moves)
        max_side = SIDE_OF_MANY if count > MANY_IMAGES else IMAGE_SIDE
        max_bytes = min(IMAGE_BYTES, ALL_IMAGES_BYTES // count)

        parts: list[Media | str] = []
        for attachment, moving in zip(attachments, moves, strict=True):
            if not moving:
                parts.append(images.still(attachment, max_side, max_bytes))
            elif whole and attachment.mime_type in ("video/mp4", "video/webm"):
                _frames(attachment, 2, 16, max_bytes)  # so that a broken clip is found here, not paid for
                parts.append(attachment.inline())
            else:
                frames = _frames(attachment, None, FRAME_SIDE, max_bytes)
                for number, (label, frame) in enumerate(frames, 1):
                    parts += [f"Video frame {number} of {len(frames)}, at {label}:", frame]
        return parts


def _moves(attachment: Attachment) -> bool:
    from rubricate.media import images

    return attachment.is_clip or images.is_animated(attachment)


def _frames(attachment: Attachment, count: int | None, max_side: int, max_bytes: int) -> list[tuple[str, Media]]:
    from rubricate.media import images

    if attachment.is_clip:
        from rubricate.media import clips

        frames = clips.frames(attachment, count)
    else:
        frames = images.frames(attachment, count)
    return [(f"{time:.2f} s", images.encode(frame, max_side, max_bytes)) for time, frame in frames]


@contextmanager
def _media_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UsageError(needs_extra("An image or a video", "media", error)) from error
