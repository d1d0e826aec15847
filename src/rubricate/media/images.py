"""Still and animated images."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from rubricate.core.conversation import Media
from rubricate.media.attachment import MAX_IMAGE_BYTES, MAX_PIXELS, Attachment, spread

MAX_ANIMATION_PIXELS = 2_000_000_000  # of all frames together, as each has to be decoded to reach the next
_USUAL_FRAME_MS = 100  # what browsers show for a frame that states no time

# Pillow's decoders have no error type of their own.
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error)


def is_animated(attachment: Attachment) -> bool:
    with _opened(attachment) as image:
        # A camera's JPEG may hold a second picture, such as a depth map.
        return attachment.mime_type != "image/jpeg" and getattr(image, "is_animated", False)


def still(attachment: Attachment, max_side: int, max_bytes: int) -> Media:
    """The file's own bytes, unless it has to be turned or made smaller."""
    with _opened(attachment) as image:
        image.load()
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        if upright and image.mode != "CMYK" and max(image.size) <= max_side and attachment.size <= max_bytes:
            return attachment.inline()
        return encode(
            ImageOps.exif_transpose(image), max_side, max_bytes, lossless=attachment.mime_type != "image/jpeg"
        )


def thumbnail(attachment: Attachment, max_side: int) -> Media:
    with _opened(attachment) as image:
        image.draft(None, (max_side, max_side))
        return encode(ImageOps.exif_transpose(image), max_side, MAX_IMAGE_BYTES)


def frames(attachment: Attachment, count: int | None) -> Iterator[tuple[float, Image.Image]]:
    with _opened(attachment) as image:
        if getattr(image, "n_frames", 1) * image.width * image.height > MAX_ANIMATION_PIXELS:
            raise attachment.refusal(
                f"is past the limit of {MAX_ANIMATION_PIXELS // 10**6:,} megapixels in all its frames"
            )
        starts, milliseconds = [], 0.0
        for frame in ImageSequence.Iterator(image):
            frame.load()  # a WebP frame has no duration until then
            starts.append(milliseconds / 1000)
            milliseconds += frame.info.get("duration") or _USUAL_FRAME_MS
        for index in spread(starts, count):
            image.seek(index)
            yield starts[index], ImageOps.exif_transpose(image)


def decode(media: Media) -> Image.Image:
    """A prepared image as plain RGB."""
    return _as_rgb(Image.open(io.BytesIO(media.data or b"")))


def encode(image: Image.Image, max_side: int, max_bytes: int, *, lossless: bool = False) -> Media:
    """Gives up losslessness before size, and size only as far as it must."""
    image = _as_rgb(image)
    while True:
        if (scale := max_side / max(image.size)) < 1:
            image = image.resize([max(1, round(side * scale)) for side in image.size], reducing_gap=2)
        file, kind = io.BytesIO(), "png" if lossless else "jpeg"
        image.save(file, kind, quality=90, compress_level=3)
        if file.tell() <= max_bytes or max_side == 1:
            return Media(f"image/{kind}", data=file.getvalue())
        if not lossless:
            max_side = max(1, int(max(image.size) * 0.9 * (max_bytes / file.tell()) ** 0.5))
        lossless = False


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion turns white
        image = image.point(lambda value: value / 257)
    if image.has_transparency_data:  # otherwise whatever lies under the transparent pixels would show
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info.clear()
    return image


@contextmanager
def _opened(attachment: Attachment) -> Iterator[Image.Image]:
    try:
        with (
            attachment.open() as file,
            Image.open(file, formats=[attachment.mime_type.removeprefix("image/")]) as image,
        ):
            attachment.check_pixels(*image.size)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise attachment.refusal(f"is past the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise attachment.refusal("is corrupt (its header cannot be read)") from error
    except _DECODING_ERRORS as error:
        raise attachment.refusal(f"is corrupt ({error})") from error
