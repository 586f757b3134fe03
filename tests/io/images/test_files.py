import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import image_info, read_image
from napari_gabor_parts.labels import ImageRef

RGB = np.random.default_rng(0).integers(0, 256, (30, 41, 3), dtype=np.uint8)
GREY = RGB[..., 0].copy()
RGBA = np.dstack([RGB, GREY])


def assert_reads(path, expected):
    np.testing.assert_array_equal(read_image(path), expected, strict=True)
    assert image_info(path).shape == expected.shape[:2]


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
@pytest.mark.parametrize(("stored", "expected"), [(GREY, GREY), (RGB, RGB), (RGBA, RGB)])
def test_lossless_formats_give_the_pixels_without_alpha(tmp_path, suffix, stored, expected):
    path = tmp_path / f"křídlo{suffix}"
    Image.fromarray(stored).save(path)
    assert_reads(path, expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_with_alpha_is_grey(tmp_path, suffix):
    Image.fromarray(RGB[..., :2]).save(tmp_path / f"a{suffix}")
    assert_reads(tmp_path / f"a{suffix}", GREY)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
@pytest.mark.parametrize("colours", [4, 200])
def test_a_palette_gives_its_colours(tmp_path, suffix, colours):
    image = Image.fromarray(RGB).quantize(colours)
    image.save(tmp_path / f"a{suffix}", **({"transparency": 1} if suffix == ".png" else {}))
    pixels = read_image(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(pixels >> 8 * (pixels.itemsize - 1), image.convert("RGB"))


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
def test_one_bit_images_become_numbers(tmp_path, suffix):
    Image.fromarray(GREY > 99).save(tmp_path / f"a{suffix}")
    pixels = read_image(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(pixels > 0, GREY > 99)
    assert pixels.dtype == np.uint8


@pytest.mark.parametrize(("channels", "kept"), [(0, 0), (slice(2), 0), (slice(3), slice(3)), (slice(4), slice(3))])
def test_png_keeps_sixteen_bits(tmp_path, channels, kept):
    deep = RGBA.astype(np.uint16) * 16
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep[..., channels].copy()))
    assert_reads(tmp_path / "a.png", deep[..., kept])


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_agrees_with_pillow(tmp_path, mode, progressive):
    Image.fromarray(RGB).convert(mode).save(tmp_path / "a.jpg", progressive=progressive)
    with Image.open(tmp_path / "a.jpg") as image:
        assert_reads(tmp_path / "a.jpg", np.asarray(image.convert("L" if mode == "L" else "RGB")))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(9))
def test_exif_orientation_is_reported_and_never_applied(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(tmp_path / f"plain{suffix}")
    Image.fromarray(RGB).save(tmp_path / f"tagged{suffix}", exif=exif)
    assert_reads(tmp_path / f"tagged{suffix}", read_image(tmp_path / f"plain{suffix}"))
    assert image_info(tmp_path / f"tagged{suffix}").orientation == max(orientation, 1)


def test_broken_exif_does_not_spoil_the_image(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense here")
    assert_reads(tmp_path / "a.png", GREY)


def test_a_file_is_known_by_its_content(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.JPG", format="PNG")
    assert_reads(tmp_path / "a.JPG", RGB)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_colour_can_be_chosen(tmp_path, suffix):
    Image.fromarray(RGBA).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}", channel=1), RGB[..., 1])
    with pytest.raises(ImageError, match="no channel 3: it has 3"):
        read_image(tmp_path / f"a{suffix}", channel=3)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.02, 0.7])
def test_a_file_cut_short_is_refused_by_name(tmp_path, suffix, kept):
    path = tmp_path / f"wing{suffix}"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ImageError, match="wing"):
        read_image(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
def test_mutated_files_are_read_or_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    rng = np.random.default_rng(1)
    Image.fromarray(RGB).save(path)
    sound = np.fromfile(path, np.uint8)
    refused = 0
    for _ in range(60):
        data = sound.copy()
        data[rng.integers(0, 200, 3)] = rng.integers(0, 256, 3)
        data.tofile(path)
        try:
            assert read_image(path).ndim in (2, 3)
        except ImageError:
            refused += 1
    assert refused


def test_a_missing_file_or_frame_is_named(tmp_path):
    with pytest.raises(ImageError, match=r"gone\.png: No such file"):
        read_image(tmp_path / "gone.png")
    Image.fromarray(RGB).save(tmp_path / "a.png")
    with pytest.raises(ImageError, match="no frame 1: it has 1"):
        read_image(ImageRef(tmp_path / "a.png", 1))


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    data = bytearray(imagecodecs.png_encode(GREY))
    data[16:24] = struct.pack(">II", 30_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    tifffile.imwrite(tmp_path / "a.tif", shape=(20_000, 30_000), dtype=np.uint8)
    for name in ("a.png", "a.tif"):
        assert image_info(tmp_path / name).shape == (20_000, 30_000)
        with pytest.raises(ImageError, match="30000 x 20000 pixels, where the limit is 500 megapixels"):
            read_image(tmp_path / name)
