import asyncio
import io
import os
import random
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError
from rubricate.media import clip_seconds, prepare_media, thumbnails
from rubricate.media.attachment import spread


def prepare(*media, video=False):
    return asyncio.run(prepare_media(media, video=video))


def refusal(*media, video=False):
    with pytest.raises(JudgeError) as caught:
        prepare(*media, video=video)
    return caught.value


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return Media(f"image/{kind.lower()}", file.getvalue())


def opened(media):
    return Image.open(io.BytesIO(media.data)).convert("RGB")


def red_left():
    image = Image.new("RGB", (64, 32), "blue")
    image.paste("red", (0, 0, 32, 32))
    return image


def clip(frames, container="mp4", *, rate=10, rotation=0, aspect=None, start=0, muxer=None):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=muxer or {}) as output:
        codec = "libvpx" if container == "webm" else "libx264"
        width, height = frames[0].size
        stream = output.add_stream(codec, rate, {"g": "12", "threads": "1"}, width=width, height=height)
        if rotation:
            stream.set_display_rotation(rotation)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for number, image in enumerate(frames, start):
            frame = av.VideoFrame.from_image(image)
            frame.pts = number
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return Media(f"video/{container}", file.getvalue())


def brightening(count=100):
    return [Image.new("RGB", (32, 32), (2 * n + 20,) * 3) for n in range(count)]


def timed(parts):
    return [(float(text.split()[-2]), opened(frame)) for text, frame in zip(parts[::2], parts[1::2], strict=True)]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_an_image_keeps_its_bytes_and_is_typed_by_them(kind, tmp_path):
    media = saved(red_left(), kind)
    (path := tmp_path / "wrongly named.bin").write_bytes(media.data)
    assert prepare(Media("application/octet-stream", path=str(path))) == [media]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_exif_rotation_is_applied_once(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    media = saved(red_left(), kind, exif=exif)
    for result in (prepare(media)[0], thumbnails(media, max_side=100, frames=4)[0][1]):
        assert opened(result).size == (32, 64)
        assert opened(result).getpixel((16, 8))[0] > 200
        assert not Image.open(io.BytesIO(result.data)).getexif()


def test_a_camera_jpeg_with_two_pictures_is_one_still():
    assert len(prepare(saved(red_left(), "MPO", save_all=True, append_images=[red_left()]))) == 1


@pytest.mark.parametrize(
    ("image", "grey"), [(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), 255), (Image.new("I;16", (8, 8), 128 * 257), 128)]
)
def test_transparent_and_16_bit_images_keep_their_look(image, grey):
    ((label, small),) = thumbnails(saved(image), max_side=4, frames=1)
    assert (label, opened(small).size) == ("", (4, 4))
    assert opened(small).getpixel((0, 0)) == pytest.approx((grey,) * 3, abs=2)


def test_images_shrink_only_past_the_providers_limits():
    wide = saved(Image.new("RGB", (4000, 10)))
    assert prepare(*[wide] * 20) == [wide] * 20
    assert {opened(one).width for one in prepare(*[wide] * 21)} == {2000}
    assert opened(prepare(saved(Image.new("RGB", (20_000, 1))))[0]).size == (8000, 1)
    noise = saved(Image.frombytes("RGB", (1200, 1200), random.Random(0).randbytes(1200 * 1200 * 3)))
    (lighter,) = prepare(noise)
    assert len(lighter.data) <= 3_750_000 < len(noise.data)
    assert opened(lighter).size == (1200, 1200)


@pytest.mark.parametrize(
    "options",
    [
        {"container": "mp4"},
        {"container": "mp4", "start": 50},
        {"container": "mp4", "muxer": {"movflags": "frag_keyframe+empty_moov"}},
        {"container": "mov"},
        {"container": "matroska"},
        {"container": "webm"},
        {"container": "webm", "start": 50},
        {"container": "webm", "muxer": {"live": "1"}},  # as browsers record it: no duration and no index
    ],
    ids=str,
)
def test_frames_run_evenly_from_first_to_last_and_match_their_times(options):
    media = clip(brightening(), **options)
    frames = timed(prepare(media))
    assert [time for time, _ in frames] == pytest.approx([9.9 * n / 15 for n in range(16)], abs=0.1)
    assert [image.getpixel((5, 5))[0] for _, image in frames] == pytest.approx([20 + 20 * t for t, _ in frames], abs=5)
    assert clip_seconds(media) == pytest.approx(10, abs=0.11)


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_becomes_frames_even_for_a_judge_that_takes_video(kind):
    first, *rest = (Image.new("RGB", (8, 8), colour) for colour in ("red", "lime", "blue"))
    media = saved(first, kind, save_all=True, append_images=rest, duration=[500, 1000, 200], lossless=True)
    frames = timed(prepare(media, video=True))
    assert [time for time, _ in frames] == [0, 0.5, 1.5]
    assert all(image.getpixel((4, 4))[channel] > 240 for channel, (_, image) in enumerate(frames))


def test_a_clip_goes_whole_while_it_is_small():
    media = clip(brightening(10))
    assert prepare(Media("video/webm", media.data), video=True) == [media]
    padding = struct.pack(">I4s", 20_000_008, b"free") + bytes(20_000_000)
    assert len(timed(prepare(Media("video/mp4", media.data + padding), video=True))) == 8


def test_a_clip_is_shown_as_a_player_would():
    ((_, turned),) = timed(prepare(clip([red_left()], rotation=-90)))
    assert turned.size == (32, 64)
    assert turned.getpixel((16, 8))[0] > 200
    assert timed(prepare(clip([red_left()], aspect=Fraction(2))))[0][1].size == (64, 16)


def test_thumbnails_of_a_clip():
    small = thumbnails(clip(brightening()), max_side=16, frames=3)
    assert [(label, opened(one).size) for label, one in small] == [
        (label, (16, 16)) for label in ("0.00 s", "4.90 s", "9.90 s")
    ]


@pytest.mark.parametrize("video", [False, True])
@pytest.mark.parametrize("keep", [0, 0.05, 0.7])
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "mp4", "webm", "streamable mp4"])
def test_a_file_cut_short_is_bad_input(kind, keep, video, tmp_path):
    noise = [Image.frombytes("RGB", (32, 32), random.Random(n).randbytes(3072)) for n in range(30)]
    if kind == "streamable mp4":
        with av.open(tmp_path / "whole.mp4", "w", options={"movflags": "faststart"}) as output:
            stream = output.add_stream("libx264", 10, width=32, height=32)
            for frame in [*map(av.VideoFrame.from_image, noise), None]:
                output.mux(stream.encode(frame))
        media = Media("video/mp4", (tmp_path / "whole.mp4").read_bytes())
    else:
        media = saved(noise[0], kind) if kind.isupper() else clip(noise, kind)
    (path := tmp_path / "cut").write_bytes(media.data[: int(len(media.data) * keep)])
    error = refusal(Media(media.mime_type, path=str(path)), video=video)
    assert error.kind == "bad_input"
    assert str(path) in str(error)


SAMPLES = [
    *(saved(red_left(), kind, save_all=True, append_images=brightening(1)) for kind in ("GIF", "MPO")),
    *(saved(red_left(), kind, save_all=True, append_images=[red_left().rotate(180)]) for kind in ("PNG", "WEBP")),
    *(clip(brightening(14), container) for container in ("mp4", "webm")),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(SAMPLES), st.randoms(use_true_random=False))
def test_damage_gives_pictures_or_a_clear_error(media, rng):
    data = bytearray(media.data)
    for _ in range(4):
        data[rng.randrange(len(data))] = rng.randrange(256)
    try:
        assert all(
            opened(one).width for _, one in thumbnails(Media(media.mime_type, bytes(data)), max_side=8, frames=3)
        )
    except JudgeError as error:
        assert error.kind == "bad_input"


@pytest.mark.parametrize("side", [9000, 50_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(saved(red_left()).data)
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert "limit of 80 megapixels" in str(refusal(Media("image/png", bytes(data))))


def test_too_many_bytes_are_refused(tmp_path):
    (path := tmp_path / "huge.png").write_bytes(saved(red_left()).data)
    os.truncate(path, 100_000_001)
    assert "limit of 100 MB" in str(refusal(Media("image/png", path=str(path))))


def test_a_playlist_named_as_a_clip_opens_nothing(tmp_path):
    (tmp_path / "other.mp4").write_bytes(clip(brightening(3)).data)
    for text in ("ffconcat version 1.0\nfile other.mp4\n", "#EXTM3U\n#EXTINF:1,\nother.mp4\n#EXT-X-ENDLIST\n"):
        for data in (text.encode(), b"\0\0\0\x08ftypisom\n" + text.encode()):
            (path := tmp_path / "list.mp4").write_bytes(data)
            assert refusal(Media("video/mp4", path=str(path))).kind == "bad_input"


def test_what_cannot_be_shown(tmp_path):
    assert refusal(Media("image/png", path=str(tmp_path / "gone.png"))).kind == "bad_input"
    assert refusal(Media("image/png", path=str(tmp_path))).kind == "bad_input"
    assert refusal(Media("image/png", uri="gs://bucket/cat.png")).kind == "unsupported"
    assert refusal(Media("application/pdf", b"%PDF-1.7")).kind == "unsupported"
    assert refusal(Media("audio/wav", b"RIFF\0\0\0\0WAVE")).kind == "unsupported"
    assert refusal(Media("audio/webm", clip(brightening(1), "webm").data[:40])).kind == "unsupported"


def test_without_the_extra_the_error_says_how_to_get_it():
    script = """
import asyncio, sys
sys.modules["PIL"] = None
from rubricate.core.conversation import Media
from rubricate.media import prepare_media
asyncio.run(prepare_media([Media("image/gif", b"GIF89a")], video=False))
"""
    last_line = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "UsageError" in last_line
    assert 'pip install "av>=' in last_line


@given(st.lists(st.integers(0, 10**6), min_size=1, unique=True).map(sorted), st.none() | st.integers(2, 20))
def test_a_spread_holds_both_ends_and_no_frame_twice(times, count):
    chosen = spread(times, count)
    assert (chosen[0], chosen[-1]) == (0, len(times) - 1)
    assert chosen == sorted(set(chosen))
    assert len(chosen) <= (count or 16)
