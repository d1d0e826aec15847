"""Video files. One pass lists the frames without decoding; a second decodes only the way to those on show."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import av
from av.container import InputContainer
from av.video.stream import VideoStream
from PIL import Image

from rubricate.core.value import Value
from rubricate.media.attachment import MAX_PIXELS, Attachment, spread

MAX_CLIP_FRAMES = 250_000  # over two hours at 30 a second
_END_TOLERANCE_SECONDS = 0.5


class _Timeline(Value, frozen=True):
    """Presentation times, in order, in ticks of `tick` seconds."""

    frames: list[int]
    key_frames: list[int]
    end: int
    tick: float


def seconds(attachment: Attachment) -> float:
    with _opened(attachment) as (container, stream):
        timeline = _scan(attachment, container, stream)
    return (timeline.end - timeline.frames[0]) * timeline.tick


def frames(attachment: Attachment, count: int | None) -> Iterator[tuple[float, Image.Image]]:
    with _opened(attachment) as (container, stream):
        timeline = _scan(attachment, container, stream)
        times = [(ticks - timeline.frames[0]) * timeline.tick for ticks in timeline.frames]
        decoded: Iterator[av.VideoFrame] = iter(())
        reached = None
        for index in spread(times, count):
            target = timeline.frames[index]
            key_frames_before = bisect_right(timeline.key_frames, target)
            if reached is None or key_frames_before > bisect_right(timeline.key_frames, reached):
                container.seek(target, stream=stream)
                decoded = container.decode(stream)
            frame = next((one for one in decoded if one.pts is not None and one.pts >= target), None)
            if frame is None or frame.is_corrupt:
                raise attachment.refusal(f"is corrupt (the frame at {times[index]:.2f} s cannot be decoded)")
            reached = frame.pts
            yield times[index], _as_shown(frame, stream)


def _as_shown(frame: av.VideoFrame, stream: VideoStream) -> Image.Image:
    # Pixels need not be square. The longer side is kept, so that a wild ratio cannot blow the picture up.
    ratio = float(stream.sample_aspect_ratio or 1)
    width, height = frame.width * min(ratio, 1), frame.height / max(ratio, 1)
    image = frame.to_image(width=max(1, round(width)), height=max(1, round(height)))
    return image.rotate(frame.rotation, expand=True) if frame.rotation else image


def _scan(attachment: Attachment, container: InputContainer, stream: VideoStream) -> _Timeline:
    shown, key_frames, end, packets, last_second = [], [], 0, 0, 0.0
    for packet in container.demux():
        if packet.pts is None:
            continue
        packet_end = packet.pts + (packet.duration or 0)
        last_second = max(last_second, packet_end * float(packet.time_base or 0))
        if packet.stream_index != stream.index:
            continue
        if packet.is_corrupt:
            raise attachment.refusal("is corrupt or cut short")
        if (packets := packets + 1) > MAX_CLIP_FRAMES:
            raise attachment.refusal(f"is past the limit of {MAX_CLIP_FRAMES:,} frames")
        if packet.is_keyframe:
            key_frames.append(packet.pts)
        if not packet.is_discard:  # trimmed away by an edit list
            shown.append(packet.pts)
            end = max(end, packet_end)
    if not shown:
        raise attachment.refusal("has no frames")
    shown, tick = sorted(set(shown)), float(stream.time_base or 0)
    stated = (container.duration or 0) / av.time_base
    longest_frame = max((after - before for before, after in pairwise(shown)), default=0) * tick
    if stated - last_second > longest_frame + _END_TOLERANCE_SECONDS:  # the last frame may not say how long it stays
        raise attachment.refusal(f"is cut short: it ends at {last_second:.1f} s of {stated:.1f} s")
    return _Timeline(shown, sorted(key_frames), end, tick)


@contextmanager
def _opened(attachment: Attachment) -> Iterator[tuple[InputContainer, VideoStream]]:
    # Naming the demuxer rules out playlists, and with no protocol allowed nothing else can be opened either.
    demuxer = "mp4" if attachment.mime_type in ("video/mp4", "video/quicktime") else "matroska"
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
    try:
        with attachment.open() as file, av.open(file, "r", format=demuxer, options=options) as container:
            covers = av.stream.Disposition.attached_pic
            stream = next((one for one in container.streams.video if not one.disposition & covers), None)
            if stream is None:
                raise attachment.refusal("has no video track")
            if stream.codec_context is None:
                raise attachment.refusal("uses a codec that cannot be decoded")
            attachment.check_pixels(stream.codec_context.width, stream.codec_context.height)
            yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise attachment.refusal(f"is corrupt ({error.strerror})") from error
