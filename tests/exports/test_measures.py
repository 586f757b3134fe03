"""Lengths, Procrustes coordinates and crops."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.spatial
import tifffile
from label_examples import NAN, instance, labels_of

from napari_gabor_parts import exports
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.exports.options import TableOptions
from napari_gabor_parts.exports.scales import with_scales
from napari_gabor_parts.io.images import image_info, read_image
from napari_gabor_parts.labels import ImageRef, Scale

IMAGE = Path("a.png").absolute()
SHAPE = np.array([[10.0, 8], [12, 40], [25, 35], [30, 12], [18, 20]])


def posed(points, angle=0.0, scale=1.0, mirrored=False):
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return scale * (points * (1, -1 if mirrored else 1)) @ turn + (100, 200)


def of_shapes(*shapes):
    return labels_of("abcde", *(instance(IMAGE, shape, str(number)) for number, shape in enumerate(shapes)))


def test_sizes_and_distances_leave_out_what_nobody_saw():
    whole = instance(IMAGE, [[0, 0], [0, 4], [3, 4], [3, 0]])
    labels = labels_of("abcd", whole, replace(whole, inferred=np.array([False, False, True, False])))
    np.testing.assert_allclose(exports.centroid_sizes(labels), [5, NAN])
    np.testing.assert_allclose(exports.distances(labels, "a", "c"), [5, NAN])
    np.testing.assert_allclose(exports.distances(labels, "a", "b"), [4, 4])
    with pytest.raises(LabelsError, match="no landmark 'z'"):
        exports.distances(labels, "a", "z")


def object_scales(labels, **options):
    scaled = with_scales(labels, TableOptions(read_rulers=False, **options), [])
    return [specimen.scale for specimen in scaled.instances]


def test_a_pixel_size_that_may_be_a_print_resolution_is_reported_unless_a_scale_is_given(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((9, 9), np.uint8), resolution=(300, 300), resolutionunit="inch")
    labels = labels_of("a", instance(tmp_path / "a.tif", [1, 2]))
    assert any("print resolution" in note and "84.667 um" in note for note in exports.tabulate(labels)[1])
    assert not any("print resolution" in note for note in exports.tabulate(labels, scale=84.667, unit="um")[1])
    partly_scaled = labels_of("a", *labels.instances, replace(instance(IMAGE, [1, 2]), scale=Scale(2, "um")))
    assert any("print resolution" in note for note in exports.tabulate(partly_scaled, read_rulers=False)[1])


def test_scales_come_from_the_caller_then_the_labels_then_the_image(tmp_path):
    path = tmp_path / "a.tif"
    pixels = np.zeros((9, 9), np.uint8)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    labels = labels_of("a", instance(path, [1, 2]), instance(IMAGE, [1, 2]))
    assert object_scales(labels) == [Scale(0.25, "um"), None]
    labels = replace(labels, scales={ImageRef(IMAGE): Scale(2)})
    assert object_scales(labels, unit="mm") == [None, Scale(2, "mm")]
    assert object_scales(labels, scale=3, unit="cm") == [Scale(3, "cm")] * 2


def test_procrustes_takes_out_the_pose_and_keeps_the_majoritys():
    torn = posed(SHAPE, 0.0, 3)
    torn[1] = NAN
    shapes = [posed(SHAPE, 2, mirrored=True), posed(SHAPE, 0.3, 2), posed(SHAPE, -0.3, 0.5), torn]
    fitted = exports.procrustes(of_shapes(*shapes, np.full((5, 2), NAN)))

    centred = SHAPE - SHAPE.mean(axis=0)
    expected = np.tile(centred / np.linalg.norm(centred), (5, 1, 1))
    expected[3, 1] = expected[4] = NAN
    np.testing.assert_allclose(fitted.points, expected, atol=1e-4)
    assert fitted.mirrored.tolist() == [True, False, False, False, False]
    for points, to_image, shape in zip(fitted.points, fitted.to_image, shapes, strict=False):
        np.testing.assert_allclose(points @ to_image[:, :2].T + to_image[:, 2], shape)


def test_the_procrustes_distance_agrees_with_scipy():
    other = posed(SHAPE + np.random.default_rng(0).normal(0, 1, SHAPE.shape), 1, 2)
    specimen, two = exports.procrustes(of_shapes(SHAPE, other)).points
    assert [np.linalg.norm(specimen), np.linalg.norm(two)] == pytest.approx([1, 1])
    assert 1 - np.sum(specimen * two) ** 2 == pytest.approx(scipy.spatial.procrustes(SHAPE, other)[2], rel=1e-3)


def test_crops_of_turned_and_mirrored_copies_are_alike(tmp_path):
    rows, cols = np.mgrid[:60, :70]
    gradient = np.stack([1000 + 100 * rows, 1000 + 100 * cols], axis=-1).astype(np.uint16)
    points = SHAPE + 10
    copies = [
        (gradient, points),
        (np.rot90(gradient), np.column_stack([69 - points[:, 1], points[:, 0]])),
        (np.rot90(gradient, -1), np.column_stack([points[:, 1], 59 - points[:, 0]])),
        (gradient[:, ::-1], points * (1, -1) + (0, 69)),
    ]
    instances = []
    for number, (pixels, at) in enumerate(copies):
        tifffile.imwrite(tmp_path / f"{number}.tif", np.moveaxis(pixels, -1, 0), ome=True, metadata={"axes": "CYX"})
        instances.append(instance(tmp_path / f"{number}.tif", at))
    crops = [crop for _, crop in exports.aligned_crops(labels_of("abcde", *instances), margin=0.1)]

    # The image's values are its coordinates, so each crop says where its pixels came from.
    corner = points.min(axis=0) - 0.1 * np.ptp(points, axis=0).max()
    expected = 1000 + 100 * (np.moveaxis(np.mgrid[:28, :40], 0, -1) + corner)
    assert {crop.dtype for crop in crops} == {np.dtype(np.uint16)}
    np.testing.assert_allclose(crops, [expected] * 4, atol=1)


def test_a_box_is_cut_as_it_lies_with_nothing_outside_the_image(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.arange(1, 26, dtype=np.uint8).reshape(5, 5))
    boxed = instance(tmp_path / "a.tif", [], box=np.array([[-1.0, 3], [1, 5]]))
    ((_, crop),) = exports.aligned_crops(labels_of((), boxed))
    assert crop.tolist() == [[0, 0, 0], [4, 5, 0], [9, 10, 0]]


def test_a_slender_object_bent_the_other_way_is_no_mirror_image():
    arched = np.array([[0, 0], [1, 10], [1.5, 20], [1, 30], [0, 40]])
    assert not exports.procrustes(of_shapes(arched, arched, arched, arched * (-0.5, 1))).mirrored.any()


def test_a_new_export_leaves_no_crop_of_the_last(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((50, 50), np.uint8))
    objects = [instance(tmp_path / "a.tif", SHAPE, name) for name in "012"]
    exports.export(labels_of("abcde", *objects), tmp_path / "out", crops=True)
    (tmp_path / "out/crops/mine.tif").touch()
    exports.export(labels_of("abcde", objects[0]), tmp_path / "out", crops=True, overwrite=True)
    assert sorted(path.name for path in (tmp_path / "out/crops").iterdir()) == ["000001_a.tif", "mine.tif"]


def test_each_crop_keeps_its_channels_names_and_states_its_own_pixel_size(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP", "RFP"]}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    pixels = np.arange(3, dtype=np.uint8)[:, None, None] * np.ones((200, 200), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, ome=True, photometric="minisblack", metadata=metadata)
    objects = [instance(tmp_path / "a.tif", SHAPE * size, str(size)) for size in (1, 2, 4)]
    exports.export(labels_of("abcde", *objects), tmp_path / "out", crops=True)
    crops = sorted((tmp_path / "out/crops").iterdir())
    assert [image_info(crop).pixel_size for crop in crops] == pytest.approx([0.25, 0.5, 1])
    assert np.median(read_image(crops[1], channel="RFP")) == 2
