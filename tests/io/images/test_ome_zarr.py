import numpy as np
import pytest
import zarr
from ome_zarr_files import describe, write_plate

from napari_gabor_parts.errors import ImageError
from napari_gabor_parts.io.images import ImageInfo, image_info, list_images, open_image, place_in_plate, read_image

CYX = np.random.default_rng(0).integers(0, 4096, (2, 20, 30), dtype=np.uint16)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_every_field_of_a_plate_is_an_image(tmp_path, zarr_format):
    fields = {name: CYX + number for number, name in enumerate(["A/2/0", "A/2/1", "A/10/0", "B/1/0"])}
    write_plate(tmp_path / "plate.zarr", fields, zarr_format)
    paths = list_images(tmp_path)
    assert paths == [tmp_path / "plate.zarr" / name for name in fields]
    for path, pixels in zip(paths, fields.values(), strict=True):
        assert image_info(path) == ImageInfo(
            (20, 30), pixel_size=0.5, channels=2, channel_names=("DAPI", "Brightfield")
        )
        np.testing.assert_array_equal(read_image(path, channel="Brightfield"), pixels[1])
    with open_image(paths[0]) as file:
        assert [level.shape for level in file.frame(0).levels] == [(20, 30, 2), (10, 15, 2)]
    with pytest.raises(ImageError, match="not one image"):
        read_image(tmp_path / "plate.zarr")


def test_a_bare_array_is_an_image(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=CYX[0])
    assert list_images(tmp_path / "a.zarr") == [tmp_path / "a.zarr"]
    np.testing.assert_array_equal(read_image(tmp_path / "a.zarr"), CYX[0])


def test_damaged_metadata_is_listed_and_then_refused(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "a.zarr/zarr.json").write_text("{")
    (path,) = list_images(tmp_path)
    with pytest.raises(ImageError, match=r"a\.zarr"):
        read_image(path)


def test_a_slide_past_the_limit_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**6, 10**6), chunks=(512, 512), dtype="u1")
    with pytest.raises(ImageError, match="limit for a slide"):
        read_image(tmp_path / "a.zarr")


def test_a_field_knows_its_plate_and_well(tmp_path):
    write_plate(tmp_path / "day 1.ome.zarr", {"B/10/2": CYX})
    assert place_in_plate(tmp_path / "day 1.ome.zarr/B/10/2") == ("day 1", "B10", "2")
    assert place_in_plate(tmp_path / "day 1.ome.zarr") is place_in_plate(tmp_path / "a.png") is None


def test_levels_that_are_also_reduced_in_depth_are_not_used(tmp_path):
    volume = np.random.default_rng(0).integers(0, 256, (6, 16, 16), dtype=np.uint8)
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    for level, data in enumerate([volume, volume[:, ::2, ::2], volume[::2, ::4, ::4]]):
        group.create_array(str(level), data=data.copy())
    describe(group, multiscales=[{"axes": list("zyx"), "datasets": [{"path": name} for name in "012"]}])
    with open_image(tmp_path / "a.zarr") as file:
        for plane in (1, 5):
            full, half = file.frame(plane).levels
            np.testing.assert_array_equal(half, np.asarray(full)[::2, ::2])
