"""Focal stacks, plates of them, and stacks of unrelated pages."""

import numpy as np
import pytest
import tifffile
import zarr
from ome_zarr_files import describe
from results import records
from scipy.ndimage import gaussian_filter

import napari_gabor_parts as gp
from napari_gabor_parts.io.images import is_film
from napari_gabor_parts.samples.synthetic import draw_specimen

SHAPE = (420, 520)
CENTRES = [(105, 250), (315, 270)]


def focal_stack(depths, shift=0):
    """Five planes with a wing at each of these depths, and the wings' points."""
    stack = np.full((5, *SHAPE), 255, np.uint8)
    wings = [
        draw_specimen(100 + at, angle=0, shape=SHAPE, centre=np.add(CENTRES[at], (0, shift)))
        for at in range(len(depths))
    ]
    for (image, _), depth in zip(wings, depths, strict=True):
        stack = np.minimum(stack, [gaussian_filter(image, 1.2 * abs(plane - depth)) for plane in range(5)])
    return stack, [points for _, points in wings]


def test_a_plate_of_focal_stacks_comes_out_exactly(cli, model_path, tmp_path):
    wells = {"A/1": [0, 3], "A/2": [], "B/1": [4]}
    plate = zarr.open_group(tmp_path / "screen.ome.zarr", mode="w")
    describe(plate, plate={"wells": [{"path": well} for well in wells]})
    for well, depths in wells.items():
        field = plate.require_group(f"{well}/0")
        field.create_array("0", data=focal_stack(depths)[0], chunks=(1, *SHAPE), compressors=None)
        describe(field, multiscales=[{"axes": list("zyx"), "datasets": [{"path": "0"}]}])
    for _ in ("searched", "recalled"):
        outcome = cli("detect", model_path, tmp_path / "screen.ome.zarr", "-o", tmp_path / "found.csv")
        assert "(images: 3, objects: 3, empty: 1)" in outcome.out
        assert "sharpest plane" in outcome.err
        rows = records(tmp_path / "found.objects.csv")
        assert {(row["plate"], row["field"]) for row in rows} == {("screen", "0")}
        assert [(row["well"], row["status"], row["plane"]) for row in rows] == [
            ("A1", "found", "0"),
            ("A1", "found", "3"),
            ("A2", "none", ""),
            ("B1", "found", "4"),
        ]
    found = gp.read_labels(tmp_path / "found.csv").instances
    assert [(prediction.image.frame, prediction.columns["plane"]) for prediction in found] == [
        (0, "0"),
        (3, "3"),
        (4, "4"),
    ]
    assert found[0].name != found[1].name


def test_a_time_lapse_of_stacks_follows_objects_through_the_depths(model, tmp_path):
    depths = [[0, 4], [1, 3]]
    stacks, truth = zip(*(focal_stack(each, shift=6 * time) for time, each in enumerate(depths)), strict=True)
    tifffile.imwrite(tmp_path / "a.tif", np.array(stacks), imagej=True, metadata={"axes": "TZYX"})
    names = []
    for result, expected, points in zip(gp.detect_files(model, tmp_path), depths, truth, strict=True):
        top_first = sorted(result.objects, key=lambda name: result.objects[name].box[0, 0])
        found = [result.objects[name] for name in top_first]
        assert [prediction.plane for prediction in found] == expected
        assert np.linalg.norm(np.subtract([prediction.points for prediction in found], points), axis=2).mean() < 2
        names.append(top_first)
    assert names[0] == names[1]


def test_planes_in_memory_give_each_object_once(model):
    assert sorted(detection.plane for detection in gp.detect_in_planes(model, focal_stack([1, 2])[0])) == [1, 2]


@pytest.mark.parametrize("metadata", [{"axes": "TYX"}, {}], ids=["frames", "plain"])
def test_unrelated_pages_give_what_single_images_give(model, tmp_path, metadata):
    def page(number):
        wings = range(1 + (number % 3 == 1))
        return np.min([draw_specimen(2 * number + at, angle=0, shape=SHAPE, centre=CENTRES[at])[0] for at in wings], 0)

    pages = np.array([page(number) for number in range(9)])
    tifffile.imwrite(tmp_path / "a.tif", pages, metadata=metadata)
    for result, pixels in zip(gp.detect_files(model, tmp_path), pages, strict=True):
        found, alone = (
            sorted(detection.points.tolist() for detection in each)
            for each in (result.objects.values(), model.detect(pixels))
        )
        np.testing.assert_allclose(found, alone, atol=1.5)


def test_a_stack_that_breaks_off_or_has_doubtful_channels_is_reported(cli, model_path, unseen, tmp_path):
    pages = np.array([image for image, _ in unseen])
    tifffile.imwrite(tmp_path / "marked.tif", pages, imagej=True)
    with tifffile.TiffWriter(cut := tmp_path / "cut.tif") as file:
        for page in pages:
            file.write(page, metadata=None)
    with tifffile.TiffFile(cut) as file:
        end = file.pages[3].offset
    cut.write_bytes(cut.read_bytes()[:end])
    outcome = cli("detect", model_path, tmp_path, "-o", tmp_path / "found.csv")
    assert outcome.code == 3
    assert "cut short: its frames from 3 on" in outcome.err
    assert "marked.tif are marked as channels" in outcome.err
    assert [row["status"] for row in records(tmp_path / "found.objects.csv")][:4] == ["found"] * 3 + ["failed"]


def test_what_a_folder_leaves_open_is_reported_with_the_option_that_settles_it(cli, model_path, tmp_path):
    film = np.array([draw_specimen(100, centre=(190, 230 + 6 * step))[0] for step in range(2)])
    tifffile.imwrite(tmp_path / "a.tif", film, photometric="minisblack", resolution=(300, 300), resolutionunit="inch")
    (tmp_path / "b.heic").touch()
    found = tmp_path / "found.csv"
    said = cli("detect", model_path, tmp_path, "-o", found).err
    assert all(words in " ".join(said.split()) for words in ("1 .heic", "--stack", "(300 dpi)", "--pixel-size"))
    assert not is_film(tmp_path / "a.tif", gp.read_labels(found).instances)

    said = cli("detect", model_path, tmp_path / "a.tif", "-o", found, "--stack", "film", "--pixel-size", "84.7").err
    assert not said.strip()
    assert is_film(tmp_path / "a.tif", gp.read_labels(found).instances)
