"""Independent readers agree with what we write, and we with what they write."""

import csv

import numpy as np
import pytest
import roifile
from label_examples import HEIGHT, WIDTH, assert_points, points_of, wings

from napari_gabor_parts import read_labels, write_labels


@pytest.fixture
def labels(tmp_path):
    return wings(tmp_path)


def test_ktch_reads_our_tps(labels, tmp_path):
    ktch = pytest.importorskip("ktch.io")
    write_labels(labels, tmp_path / "a.tps", format="tpsdig")
    table = ktch.read_tps(tmp_path / "a.tps", as_frame=True)
    rows, cols = np.moveaxis(points_of(labels), -1, 0)
    expected = np.nan_to_num(np.stack([cols, HEIGHT - rows], axis=-1), nan=-1)
    np.testing.assert_allclose(table.to_numpy().reshape(expected.shape), expected)


def test_pycocotools_reads_our_coco(labels, tmp_path):
    write_labels(labels, tmp_path / "a.json")
    coco = pytest.importorskip("pycocotools.coco").COCO(tmp_path / "a.json")
    assert coco.cats[1]["keypoints"] == list(labels.landmarks.names)
    assert coco.imgs[2] == {"id": 2, "file_name": "sub/b.png", "height": HEIGHT, "width": WIDTH}
    first, _ = coco.loadAnns(coco.getAnnIds(imgIds=1))
    keypoints = np.reshape(first["keypoints"], (-1, 3))
    np.testing.assert_array_equal(keypoints[:, 1::-1], np.nan_to_num(labels.instances[0].points))
    assert keypoints[:, 2].tolist() == [2, 0] + [2] * 11
    assert first["num_keypoints"] == 12


def test_dlib_keeps_the_order_of_our_landmarks_and_we_read_what_it_saves(labels, tmp_path):
    metadata = pytest.importorskip("dlib").image_dataset_metadata
    write_labels(labels, tmp_path / "a.xml")
    dataset = metadata.load_image_dataset_metadata(str(tmp_path / "a.xml"))
    box = dataset.images[1].boxes[0]
    points = labels.instances[2].points.round()
    assert [[point.y, point.x] for _, point in sorted(box.parts.items())] == points.tolist()
    assert [box.rect.bottom(), box.rect.right()] == points.max(axis=0).tolist()

    metadata.save_image_dataset_metadata(dataset, str(tmp_path / "saved.xml"))
    read = read_labels(tmp_path / "saved.xml")
    assert read.landmarks == labels.landmarks
    assert_points(read, points_of(labels).round())


def test_pandas_reads_our_deeplabcut_csv_as_deeplabcut_does(labels, tmp_path):
    write_labels(labels, tmp_path / "a.dlc.csv")
    table = pytest.importorskip("pandas").read_csv(tmp_path / "a.dlc.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert table.loc["a.png", ("gabor-parts", "1", "vein11", "x")] == labels.instances[1].points[10, 1]
    assert np.isnan(table.loc["sub/b.png", ("gabor-parts", "1", "vein11", "y")])


def test_roifile_reads_our_roi_set(labels, tmp_path):
    write_labels(labels, tmp_path / "RoiSet.zip")
    rois = roifile.roiread(tmp_path / "RoiSet.zip")
    assert [roi.roitype for roi in rois] == [roifile.ROI_TYPE.POINT] * 3
    np.testing.assert_allclose(rois[2].coordinates(), labels.instances[2].points[:, ::-1], atol=1e-4)


def test_our_wide_csv_is_a_name_and_then_numbers_with_y_up(labels, tmp_path):
    write_labels(labels, tmp_path / "a.wide.csv")
    header, first, *_ = csv.reader((tmp_path / "a.wide.csv").read_text().splitlines())
    row, col = labels.instances[0].points[0]
    assert header[:3] == ["id", "vein1_x", "vein1_y"]
    assert [first[0], *first[3:5]] == ["a.png", "NA", "NA"]
    assert [float(first[1]), float(first[2])] == pytest.approx([col, HEIGHT - row])
