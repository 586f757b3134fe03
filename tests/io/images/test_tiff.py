import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.color import rgb2lab

from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import image_info, open_image, read_image, stack, tiff
from napari_gabor_parts.labels import ImageRef
from napari_gabor_parts.samples.synthetic import draw_specimen

TCZYX = np.random.default_rng(0).integers(0, 4096, (2, 3, 5, 40, 50), dtype=np.uint16)
PLANE = TCZYX[0, 0, 0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def test_twelve_bit_pixels_are_unpacked(path):
    # Packed here, since only the newest tifffile and imagecodecs can write them.
    bits = (PLANE[..., None] >> np.arange(11, -1, -1)) & 1
    tifffile.imwrite(path, np.packbits(bits.reshape(len(PLANE), -1), axis=1), metadata=None)
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["ImageWidth"].overwrite(PLANE.shape[1])
        file.pages[0].tags["BitsPerSample"].overwrite(12)
    np.testing.assert_array_equal(read_image(path), PLANE, strict=True)


@pytest.mark.parametrize("options", [{"compression": "lzw"}, {"bigtiff": True}, {"byteorder": ">"}, {"tile": (16, 16)}])
def test_the_way_of_storing_changes_nothing(path, options):
    tifffile.imwrite(path, PLANE, **options)
    np.testing.assert_array_equal(read_image(path), PLANE, strict=True)


def test_floats_keep_their_nans(path):
    pixels = np.where(PLANE > 4000, np.nan, PLANE).astype(np.float32)
    tifffile.imwrite(path, pixels)
    np.testing.assert_array_equal(read_image(path), pixels, strict=True)


def test_white_as_zero_is_rotated_into_brightness(path):
    tifffile.imwrite(path, ~PLANE, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(path), PLANE, strict=True)


def test_cmyk_is_rotated_into_rgb(path):
    tifffile.imwrite(path, np.array([[[0, 255, 55, 0], [0, 255, 55, 204]]], np.uint8), photometric="separated")
    np.testing.assert_allclose(read_image(path), [[[255, 0, 200], [51, 0, 40]]], atol=1)


def test_complex_values_are_refused(path):
    tifffile.imwrite(path, PLANE.astype(np.complex64))
    with pytest.raises(ImageError, match="complex64"):
        read_image(path)


def test_channels_come_last_however_they_are_stored(path):
    first = TCZYX[0, 0]
    last = np.moveaxis(first, 0, -1)
    for pixels, count, options in [
        (first[:3], 3, {"photometric": "rgb", "planarconfig": "separate"}),
        (first[:4], 4, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (last[..., :4], 4, {"photometric": "minisblack", "planarconfig": "contig"}),
        (last, 5, {"photometric": "minisblack"}),
    ]:
        tifffile.imwrite(path, pixels, **options)
        np.testing.assert_array_equal(read_image(path), last[..., :count])


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_channel_plane_and_time_can_be_chosen(path, compression):
    metadata = {"axes": "TCZYX", "Channel": {"Name": ["DAPI", "GFP", "Brightfield"]}}
    tifffile.imwrite(path, TCZYX, ome=True, metadata=metadata, compression=compression)
    later = ImageRef(path, 1)
    assert image_info(path).frames == 2
    np.testing.assert_array_equal(read_image(later), np.moveaxis(TCZYX[1, :, 2], 0, -1))
    np.testing.assert_array_equal(read_image(later, channel="gfp", plane=4), TCZYX[1, 1, 4])
    np.testing.assert_array_equal(read_image(later, channel=2, plane="max"), TCZYX[1, 2].max(axis=0))
    with pytest.raises(ImageError, match=r"no channel 'RFP': it has 3 \(DAPI, GFP, Brightfield\)"):
        read_image(later, channel="RFP")
    with pytest.raises(ImageError, match="no plane 5: it has 5"):
        read_image(later, plane=5)


def test_without_time_planes_are_frames_unless_one_is_chosen(path):
    tifffile.imwrite(path, TCZYX[0, 0], imagej=True, metadata={"axes": "ZYX"})
    assert image_info(path).frames == 5
    np.testing.assert_array_equal(read_image(ImageRef(path, 3)), TCZYX[0, 0, 3])
    with open_image(path, plane=1) as file:
        assert file.info.frames == 1
        np.testing.assert_array_equal(file.frame(0).levels[0], TCZYX[0, 0, 1])


@pytest.mark.parametrize("ome", [False, True])
def test_every_scene_is_a_frame(path, ome):
    with tifffile.TiffWriter(path, ome=ome) as writer:
        writer.write(PLANE)
        writer.write(PLANE[:30, :20])
    assert image_info(path).frames == 2
    np.testing.assert_array_equal(read_image(ImageRef(path, 1)), PLANE[:30, :20])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.65}}, 0.65),
        ({"ome": True, "metadata": {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm"}}, 0.65),
        ({"ome": True}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 0.25),
        ({"imagej": True, "resolution": (4, 4)}, None),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, 0.5),
        ({"resolution": (118, 118), "resolutionunit": "centimeter"}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"description": "Aperio Image Library v12|AppMag = 20|MPP = 0.499", "metadata": None}, 0.499),
    ],
)
def test_pixel_size_comes_only_from_a_microscope(path, options, expected):
    tifffile.imwrite(path, PLANE, **options)
    assert image_info(path).pixel_size == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{}, {"tile": (16, 16), "compression": "zlib"}, {"rowsperstrip": 4, "compression": "lzw"}]
)
def test_a_slide_past_the_limit_is_read_piece_by_piece(path, options, monkeypatch):
    for module, name in [(stack, "MAX_PIXELS"), (stack, "LAZY_PIXELS"), (tiff, "LAZY_PIXELS")]:
        monkeypatch.setattr(module, name, 1000)
    tifffile.imwrite(path, PLANE, **options)
    with open_image(path) as file:
        (slide,) = file.frame(0).levels
        assert (slide.shape, slide.dtype) == (PLANE.shape, PLANE.dtype)
        for window in (np.s_[5:25, 30:70], np.s_[5:25, :9], np.s_[::3, ::4], np.s_[7:9], np.s_[50:, :]):
            np.testing.assert_array_equal(slide[window], PLANE[window])
    with pytest.raises(ImageError, match="too large"):
        read_image(path)


def test_a_pyramid_gives_its_levels(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(PLANE, subifds=1, tile=(16, 16))
        writer.write(PLANE[::2, ::2], subfiletype=1, tile=(16, 16))
    with open_image(path) as file:
        assert file.info.frames == 1
        full, half = file.frame(0).levels
        np.testing.assert_array_equal(full, PLANE)
        np.testing.assert_array_equal(half, PLANE[::2, ::2])


def test_an_image_that_leaves_no_choice_is_read_as_it_is(tmp_path):
    pages = TCZYX[0, 0]
    tifffile.imwrite(tmp_path / "plain.tif", pages[0])
    np.testing.assert_array_equal(read_image(tmp_path / "plain.tif", channel="GFP", plane=2), pages[0])
    tifffile.imwrite(tmp_path / "named.tif", pages[0], ome=True, metadata={"Channel": {"Name": ["DAPI"]}})
    with pytest.raises(ImageError, match="no channel 'GFP'"):
        read_image(tmp_path / "named.tif", channel="GFP", plane=2)
    tifffile.imwrite(tmp_path / "pages.tif", pages, photometric="minisblack")
    for choice in ("channel", "plane"):
        with pytest.raises(ImageError, match=f"no {choice} 2: it has 1"):
            read_image(tmp_path / "pages.tif", **{choice: 2})


PAGES = np.random.default_rng(1).integers(0, 256, (20, 40, 50), dtype=np.uint8)


def save_with_pillow(path, pages, **options):
    first, *others = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others, **options)


def read_all(path):
    with open_image(path) as file:
        return [file.frame(number).levels[0] for number in range(file.info.frames)]


@pytest.mark.parametrize("kept", [0.07, 0.33, 0.5, 0.8])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dialect", ["imagej", "ome", "shaped", "plain", "pillow"])
def test_a_stack_that_is_cut_short_never_reads_as_whole(path, dialect, compression, kept):
    if dialect == "pillow":
        save_with_pillow(path, PAGES, compression=compression and "tiff_lzw")
    else:
        metadata = None if dialect == "plain" else {"axes": "TYX"}
        flags = {"imagej": dialect == "imagej", "ome": dialect == "ome"}
        tifffile.imwrite(path, PAGES, compression=compression, metadata=metadata, **flags)
    np.testing.assert_array_equal(read_all(path), PAGES)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ImageError, match=r"a\.tif"):
        read_all(path)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("options", [{"compression": "lzw"}, {"compression": "jpeg"}, {"tile": (16, 16)}])
def test_a_page_that_is_cut_short_is_not_filled_with_black(path, options, count):
    tifffile.imwrite(path, PAGES[:count], photometric="minisblack", metadata=None, **options)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ImageError, match="cut short"):
        read_image(ImageRef(path, count - 1))


def test_pages_that_a_recording_never_reached_are_not_black_frames(path):
    tifffile.imwrite(path, PAGES[:6], ome=True, compression="zlib", metadata={"axes": "TYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeT="6"', 'SizeT="8"'))
    np.testing.assert_array_equal(read_image(ImageRef(path, 5)), PAGES[5])
    with pytest.raises(ImageError, match="lacks some of the pages"):
        read_image(ImageRef(path, 6))


@pytest.mark.parametrize("heights", [(40, 30, 40, 30), (40, 20, 10), (40, 40, 40, 38, *[40] * 8)])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_pages_of_mixed_sizes_keep_their_order_and_sizes(path, heights, compression):
    pages = [
        page[:height, : 48 * height // 40 if height < 38 else 48] for page, height in zip(PAGES, heights, strict=False)
    ]
    save_with_pillow(path, pages, compression=compression)
    np.testing.assert_equal(read_all(path), pages)
    assert tuple(image_info(ImageRef(path, number)).shape[0] for number in range(len(pages))) == heights


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("count", [2, 4])
def test_a_last_channel_is_alpha_only_if_it_looks_like_opacity(path, count, dtype):
    pixels = np.moveaxis(PAGES[:count], 0, -1).astype(dtype)
    options = {"photometric": "rgb" if count == 4 else "minisblack", "extrasamples": ["unassalpha"]}
    tifffile.imwrite(path, pixels, **options)
    np.testing.assert_array_equal(read_image(path), pixels)
    np.testing.assert_array_equal(read_image(path, channel=count - 1), pixels[..., -1])
    pixels[..., -1] = np.iinfo(dtype).max
    tifffile.imwrite(path, pixels, **options)
    np.testing.assert_array_equal(read_image(path), pixels[..., :-1].squeeze())


def test_ycbcr_and_lab_are_rotated_into_rgb(path):
    rgb = np.moveaxis(PAGES[:3], 0, -1) // 2 + 64
    Image.fromarray(rgb).convert("YCbCr").save(path)
    np.testing.assert_allclose(read_image(path), rgb, atol=3)
    np.testing.assert_allclose(read_image(path, channel=2), rgb[..., 2], atol=3)
    lab = rgb2lab(rgb) * (2.55, 1, 1)
    for photometric, offset in (("cielab", 0), ("icclab", 128)):
        stored = (lab + np.array([0, offset, offset])).round().astype(int).astype(np.uint8)
        tifffile.imwrite(path, stored, photometric=photometric)
        np.testing.assert_allclose(read_image(path), rgb, atol=4)
    flat = np.full((16, 16, 3), (200, 90, 30), np.uint8)
    tifffile.imwrite(path, flat, compression="jpeg")
    np.testing.assert_allclose(read_image(path), flat, atol=3)


@pytest.mark.parametrize("count", [2, 20])
def test_pages_that_are_marked_as_channels_are_channels_whatever_they_show(path, count):
    film = np.stack([np.roll(draw_specimen(0)[0][::4, ::4], 6 * step, axis=1) for step in range(count)])
    luts = {"LUTs": [np.zeros((3, 256), np.uint8)] * count}
    for metadata, channel, is_doubtful in [({}, None, True), ({}, 1, False), (luts, None, False)]:
        tifffile.imwrite(path, film, imagej=True, metadata=metadata)
        np.testing.assert_array_equal(read_image(path), np.moveaxis(film, 0, -1))
        with open_image(path, channel=channel) as file:
            assert (f"{count} pages of a.tif are marked as channels" in (file.remark or "")) == is_doubtful
