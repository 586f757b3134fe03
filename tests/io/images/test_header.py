import numpy as np
import pytest
import tifffile
import zarr
from ome_zarr_files import describe
from PIL import Image

from napari_gabor_parts.io.images import image_info, open_image, read_image
from napari_gabor_parts.labels import ImageRef

TZCYX = np.random.default_rng(0).integers(0, 256, (4, 3, 2, 10, 12), dtype=np.uint8)
PLANE = TZCYX[0, 0, 0]


def times_in(path):
    with open_image(path) as file:
        times = [file.time_of(number) for number in range(file.info.frames)]
        assert times == [file.frame(number).time for number in range(file.info.frames)]
        return times


@pytest.mark.parametrize(
    ("options", "set_aside"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 84.7}}, 84.7),
        ({"ome": True, "metadata": {"PhysicalSizeX": 80}}, None),
        ({"resolution": (1000, 1000), "resolutionunit": "inch"}, 25.4),
        ({"resolution": (200, 200), "resolutionunit": "centimeter"}, 50),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({}, None),
    ],
)
def test_a_pixel_size_that_is_set_aside_is_kept_to_be_reported(tmp_path, options, set_aside):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, **options)
    assert image_info(tmp_path / "a.tif").print_pixel_size == pytest.approx(set_aside)


def test_dpi_is_reported_and_is_no_pixel_size(tmp_path):
    Image.fromarray(PLANE).save(tmp_path / "a.tif", dpi=(1200, 600))
    info = image_info(tmp_path / "a.tif")
    assert (info.dpi, info.pixel_size, info.pixel_aspect) == ((600, 1200), None, 2)


@pytest.mark.parametrize(("axes", "pixels"), [("TZCYX", TZCYX), ("ZCYX", TZCYX[0]), ("TCYX", TZCYX[:, 0])])
def test_pages_and_frames_are_converted_both_ways(tmp_path, axes, pixels):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": axes})
    info = image_info(path)
    sizes = dict(zip(axes, pixels.shape, strict=True))
    assert (info.channels, info.planes, info.time_points) == tuple(sizes.get(axis, 1) for axis in "CZT")
    pages = pixels.reshape(-1, *PLANE.shape)
    for frame in range(info.frames):
        np.testing.assert_array_equal(pages[info.page_of_frame(frame)], read_image(ImageRef(path, frame), channel=0))
    expected = np.repeat(range(len(pixels)), len(pages) // len(pixels))
    assert [info.frame_of_page(page) for page in range(len(pages))] == expected.tolist()


@pytest.mark.parametrize(
    ("options", "width", "aspect"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 1000, "PhysicalSizeYUnit": "nm"}}, 0.5, 2),
        ({"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}}, 0.25, 2),
        ({"resolution": (20_000, 40_000), "resolutionunit": "centimeter"}, 0.5, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.7778, "PhysicalSizeY": 352.7778}}, None, 1),
        ({"imagej": True, "resolution": (118.11, 118.11), "metadata": {"unit": "cm"}}, None, 1),
    ],
)
def test_pixels_may_be_oblong_and_a_print_resolution_is_no_calibration(tmp_path, options, width, aspect):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, **options)
    info = image_info(tmp_path / "a.tif")
    assert (info.pixel_size, info.pixel_aspect) == pytest.approx((width, aspect))


@pytest.mark.parametrize(
    ("dialect", "metadata", "expected"),
    [
        ("ome", {"TimeIncrement": 2, "TimeIncrementUnit": "min"}, [0, 120, 240, 360]),
        ("ome", {"TimeIncrement": 2, "Plane": {"DeltaT": np.repeat([5.0, 7, 10, 11], 6).tolist()}}, [0, 2, 5, 6]),
        ("ome", {}, [None] * 4),
        ("imagej", {"finterval": 250, "tunit": "ms"}, [0, 0.25, 0.5, 0.75]),
    ],
)
def test_a_time_lapse_gives_each_frame_its_time(tmp_path, dialect, metadata, expected):
    tifffile.imwrite(tmp_path / "a.tif", TZCYX, **{dialect: True}, metadata={"axes": "TZCYX", **metadata})
    assert times_in(tmp_path / "a.tif") == expected


def test_ome_zarr_gives_times_and_oblong_pixels(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("0", data=TZCYX[:, 0, 0].copy())
    axes = [{"name": "t", "unit": "minute"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [0.5, 3, 2]}]}
    describe(group, multiscales=[{"axes": axes, "datasets": [level]}])
    info = image_info(tmp_path / "a.zarr")
    assert (info.pixel_size, info.pixel_aspect, info.interval) == (2, 1.5, 30)
    assert times_in(tmp_path / "a.zarr") == [0, 30, 60, 90]


@pytest.mark.parametrize(("anticlockwise", "orientation"), [(0, 1), (90, 8), (180, 3), (-90, 6)])
def test_a_videos_rotation_is_reported_as_an_orientation(tmp_path, anticlockwise, orientation):
    av = pytest.importorskip("av", minversion="18")
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=48, height=32)
        stream.set_display_rotation(anticlockwise)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 48), np.uint8), format="gray")))
        container.mux(stream.encode())
    info = image_info(tmp_path / "a.mp4")
    assert (info.orientation, info.shape) == (orientation, (32, 48))
