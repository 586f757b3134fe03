import re
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest

from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import image_info, list_images, open_image, read_image
from napari_gabor_parts.labels import ImageRef
from napari_gabor_parts.samples.synthetic import draw_specimen

av = pytest.importorskip("av")
COUNT = 70


def write_counter(path, codec, options, steps=(1,), pixel_format="yuv420p"):
    """A video whose frame N has a bright bar at column 2 N."""
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream(codec, 25, options=options, width=160, height=32)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else pixel_format
        stamps = np.r_[0, np.cumsum(np.resize(steps, COUNT - 1))]
        for number, stamp in enumerate(stamps):
            pixels = np.zeros((32, 160), np.uint8)
            pixels[:, 2 * number : 2 * number + 2] = 255
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts = int(stamp)
            frame.time_base = Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return stamps / 25


def shown(pixels):
    return pixels.mean(axis=(0, 2)).argmax() // 2


REORDERED = {"x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0"}
OPEN_GROUPS = {"x264-params": REORDERED["x264-params"] + ":open-gop=1"}


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", REORDERED),
        ("a.mp4", "libx264", OPEN_GROUPS),
        ("a.mkv", "libx264", OPEN_GROUPS),
        ("a.mp4", "mpeg4", {"bf": "2"}),
        ("a.avi", "libx264", REORDERED),
        ("a.avi", "libx264", OPEN_GROUPS),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.AVI", "mjpeg", {}),
        ("a.avi", "rawvideo", {}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
        ("a.mpeg", "mpeg1video", {}),
        ("a.wmv", "wmv2", {}),
        ("a.flv", "libx264", REORDERED),
        ("a.mxf", "mpeg2video", {"bf": "2"}),
        ("a.MTS", "libx264", OPEN_GROUPS),
        ("a.m2ts", "libx264", {"x264-params": REORDERED["x264-params"] + ":interlaced=1"}),
        ("a.h264", "libx264", REORDERED),
        ("a.h264", "libx264", {"g": "12", "bf": "0"}),
        ("a.h265", "libx265", {"x265-params": "keyint=12:log-level=none:pools=none"}),
    ],
)
def test_frame_numbers_are_exact_in_any_order(tmp_path, name, codec, options):
    write_counter(tmp_path / name, codec, options)
    assert list_images(tmp_path) == [tmp_path / name]
    assert image_info(tmp_path / name).frames == COUNT
    order = [*range(COUNT), *np.random.default_rng(0).permutation(COUNT), 5, 5]
    with open_image(tmp_path / name) as file:
        assert [shown(file.frame(number).levels[0]) for number in order] == order
        np.testing.assert_allclose([file.frame(number).time for number in (0, 1, 50)], [0, 0.04, 2])
    assert shown(read_image(ImageRef(tmp_path / name, 37))) == 37


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("b_frames", [0, 3])
def test_seeking_in_a_stream_with_intra_refresh_gives_the_same_pixels(tmp_path, name, b_frames):
    scene = np.random.default_rng(0).integers(0, 255, (12, 40), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    with av.open(tmp_path / name, "w") as container:
        options = {"x264-params": f"intra-refresh=1:keyint=12:bframes={b_frames}"}
        stream = container.add_stream("libx264", 25, options=options, width=240, height=96)
        for left in range(COUNT):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, left : left + 240].copy(), format="gray")))
        container.mux(stream.encode())
    with av.open(tmp_path / name) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for number in range(12, COUNT, 5):
        np.testing.assert_array_equal(read_image(ImageRef(tmp_path / name, number)), expected[number])


def test_a_variable_frame_rate_gives_true_times(tmp_path):
    times = write_counter(tmp_path / "a.mp4", "libx264", REORDERED, steps=(1, 4, 2))
    with open_image(tmp_path / "a.mp4") as file:
        frames = [file.frame(number) for number in reversed(range(COUNT))][::-1]
    assert [shown(frame.levels[0]) for frame in frames] == list(range(COUNT))
    np.testing.assert_allclose([frame.time for frame in frames], times)


def test_a_damaged_frame_is_refused_and_the_others_keep_their_numbers(tmp_path):
    path = tmp_path / "a.mp4"
    write_counter(path, "libx264", {"g": "1"})
    with av.open(path) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][20]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * size)
    with open_image(path) as file:
        assert shown(file.frame(19).levels[0]) == 19
        with pytest.raises(ImageError, match="frame 20 is damaged"):
            file.frame(20)
        assert shown(file.frame(21).levels[0]) == 21


def test_frames_that_the_decoder_patched_up_fail_until_the_next_key_frame(tmp_path):
    path = tmp_path / "a.avi"
    write_counter(path, "mpeg4", {"g": "12", "sc_threshold": "1000000000"})
    with av.open(path) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][24]
    with path.open("r+b") as file:
        file.seek(start + size - 40)
        file.write(bytes(40))
    with open_image(path) as file:
        for number in (23, 24, 25, 36, 35, 37):
            if 24 <= number < 36:
                with pytest.raises(ImageError, match=f"frame {number} is damaged"):
                    file.frame(number)
            else:
                assert shown(file.frame(number).levels[0]) == number


def test_seeking_heeds_what_only_the_first_packet_says(tmp_path):
    """It names the encoder's version. An old one's 4:4:4 is decoded in another way, which here spoils the frames."""
    path = tmp_path / "a.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"g": "4", "qp": "35"}, width=256, height=192, pix_fmt="yuv444p")
        for seed in range(12):
            pixels = np.dstack([draw_specimen(seed + shift)[0][::2, ::2] for shift in range(3)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    sound = read_image(ImageRef(path, 8))
    path.write_bytes(re.sub(rb"x264 - core \d{3}", b"x264 - core 142", path.read_bytes()))
    with suppress(ImageError):
        assert not np.array_equal(read_image(ImageRef(path, 8)), sound)


def test_recordings_that_were_joined_follow_each_other(tmp_path):
    write_counter(path := tmp_path / "a.ts", "libx264", REORDERED)
    path.write_bytes(2 * path.read_bytes())
    with open_image(path) as file:
        assert file.info.frames == 2 * COUNT
        frames = [file.frame(number) for number in (COUNT + 30, 30, COUNT)]
    assert [(shown(frame.levels[0]), frame.time) for frame in frames] == [(30, 4), (30, 1.2), (0, 2.8)]


def test_text_under_the_name_of_a_video_is_refused(tmp_path):
    write_counter(tmp_path / "other.avi", "mjpeg", {})
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(ImageError, match=r"a\.mp4"):
        read_image(tmp_path / "a.mp4")


@pytest.mark.parametrize("options", [{"g": "1"}, {"g": "12", "bf": "0"}])
def test_repeated_timestamps_shift_no_frame(tmp_path, options):
    write_counter(tmp_path / "sound.mkv", "libx264", options)
    with av.open(tmp_path / "sound.mkv") as source, av.open(tmp_path / "a.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = 40 * (number - (number % 3 == 0 < number))
            packet.stream = stream
            copy.mux(packet)
    order = [*range(COUNT), *np.random.default_rng(0).permutation(COUNT)]
    with open_image(tmp_path / "a.mkv") as file:
        assert file.info.frames == COUNT
        assert [shown(file.frame(number).levels[0]) for number in order] == order


@pytest.mark.parametrize("kept", [0.75, 0.83, 0.9])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", REORDERED),
        ("a.mkv", "libx264", REORDERED),
        ("a.avi", "mjpeg", {}),
        ("a.avi", "rawvideo", {}),
    ],
)
def test_a_video_that_is_cut_short_gives_its_frames_and_then_says_so(tmp_path, name, codec, options, kept):
    path = tmp_path / name
    write_counter(path, codec, options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with open_image(path) as file:
        *sound, last = range(file.info.frames)
        assert 5 < last < COUNT
        assert [shown(file.frame(number).levels[0]) for number in sound] == sound
        with pytest.raises(ImageError, match=f"cut short: its frames from {last} on"):
            file.frame(last)


@pytest.mark.parametrize(("name", "container", "codec"), [("a.mj2", "mov", "jpeg2000"), ("a.mkv", None, "ffv1")])
def test_sixteen_bits_are_kept(tmp_path, name, container, codec):
    dim = np.tile(np.arange(100, 164, dtype=np.uint16), (32, 1))
    with av.open(tmp_path / name, "w", format=container) as file:
        stream = file.add_stream(codec, 25, {"pred": "dwt53"}, width=64, height=32, pix_fmt="gray16le")
        file.mux(stream.encode(av.VideoFrame.from_ndarray(dim, format="gray16le")))
        file.mux(stream.encode())
    assert list_images(tmp_path) == [tmp_path / name]
    np.testing.assert_array_equal(read_image(tmp_path / name, channel=0), dim, strict=True)


@pytest.mark.parametrize(
    ("name", "sound"), [("a.mp4", "aac"), ("a.mkv", "aac"), ("a.mkv", "pcm_s16le"), ("a.avi", "pcm_s16le")]
)
def test_a_longer_sound_track_is_no_sign_of_a_cut(tmp_path, name, sound):
    with av.open(tmp_path / name, "w") as file:
        video = file.add_stream("mpeg4", 200, width=32, height=32)
        audio = file.add_stream(sound, 8000, layout="mono")
        for _ in range(30):
            file.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32), np.uint8), format="gray")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 7777), np.int16), layout="mono")
        silence.sample_rate = 8000
        file.mux([*audio.encode(silence), *audio.encode(), *video.encode()])
    assert image_info(tmp_path / name).frames == 30
