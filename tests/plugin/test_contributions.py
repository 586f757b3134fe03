"""The manifest, the readers, the writer and the sample data."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from npe2 import PluginManager
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.io.images import VENDOR_SUFFIXES, VIDEO_SUFFIXES, read_image
from napari_gabor_parts.labels import Source
from napari_gabor_parts.plugin import detect_in_viewer, train_in_viewer
from napari_gabor_parts.plugin.contributions import LABEL_SUFFIXES, get_labels_reader

NAME = "napari-gabor-parts"
MANIFEST = Path(__file__).parents[2] / "napari.yaml"


@pytest.fixture(autouse=True)
def discovered():
    PluginManager.instance().discover()


@pytest.fixture
def mixed(tmp_path):
    """Labels on a small grey image and a larger 16-bit one, with a skeleton and a scale."""
    Image.fromarray(np.eye(20, 30, dtype=np.uint8) * 255).save(tmp_path / "a.png")
    Image.fromarray(np.eye(50, 25, dtype=np.uint16) * 4000).save(tmp_path / "b.tif")
    (tmp_path / "x.labels.csv").write_text(
        "image,instance,landmark,x,y,source,units_per_pixel,unit,linked_to\n,,01,,,,,,NA\n"
        "a.png,0,01,1,2,hand,0.5,mm,\na.png,0,NA,3,4,hand,0.5,mm,\nb.tif,0,NA,5,40,predicted,,,\n"
    )
    return tmp_path / "x.labels.csv"


def test_the_installed_manifest_is_this_one_and_all_its_commands_exist():
    assert (files("napari_gabor_parts_manifest") / "napari.yaml").read_text() == MANIFEST.read_text()
    pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)
    PluginManager.instance().get_manifest(NAME).validate_imports()


def test_asking_the_reader_about_a_file_loads_nothing_heavy():
    code = "import sys, napari_gabor_parts.plugin.contributions; assert not {'numba', 'qtpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_readers_claim_the_files_that_napari_cannot_open_itself():
    readers = PluginManager.instance().get_manifest(NAME).contributions.readers
    claimed = {pattern.removeprefix("*") for reader in readers for pattern in reader.filename_patterns}
    assert claimed == {*LABEL_SUFFIXES, *VIDEO_SUFFIXES, *VENDOR_SUFFIXES}


def test_a_tps_file_opens_as_layers(viewer_model, blanks):
    (blanks / "a.tps").write_text("LM=2\n1 2\n3 4\nIMAGE=2.png\n")
    _, points = viewer_model.open(blanks / "a.tps", plugin=NAME)
    np.testing.assert_array_equal(points.data[:, 1:], gp.read_labels(blanks / "a.tps").instances[0].points)


def test_other_csv_files_are_left_alone(viewer_model, tmp_path):
    assert get_labels_reader("points.csv") is None
    viewer_model.add_points([[1, 2]]).save(str(tmp_path / "points.csv"))
    assert (tmp_path / "points.csv").read_text().startswith("index,axis-0")


def test_napari_still_saves_its_own_points_layers(viewer_model, tmp_path):
    points = viewer_model.add_points([[1, 2]], name="mine")
    points.save(str(tmp_path / "alone"))
    viewer_model.add_image(np.zeros((4, 4), np.uint8))
    viewer_model.layers.save(str(tmp_path / "all"))
    for name in ("alone.csv", "all/mine.csv"):
        assert (tmp_path / name).read_text().startswith("index,axis-0")


def test_images_of_mixed_size_and_type_open_under_their_points(viewer_model, mixed):
    """SLEAP 2085."""
    image, points = viewer_model.open(mixed, plugin=NAME)
    assert image.data.shape == (2, 50, 30)
    np.testing.assert_array_equal(image.data[1, :, :25], np.eye(50, 25) * 255)
    np.testing.assert_array_equal(points.data, [[0, 2, 1], [0, 4, 3], [1, 40, 5]])
    assert list(points.features["name"]) == ["01", "NA", "NA"]


def test_an_edited_layer_is_written_back_with_all_else_that_its_file_held(viewer_model, mixed):
    before = gp.read_labels(mixed)
    _, points = viewer_model.open(mixed, plugin=NAME)
    points.data[2, 1] = 41
    points.remove([0])
    points.save(str(mixed), plugin=NAME)
    after = gp.read_labels(mixed)
    assert (after.landmarks, after.scales) == (before.landmarks, before.scales)
    assert [each.placed for each in after.instances] == [[1], [1]]
    assert (after.instances[1].points[1, 0], after.instances[1].sources[1]) == (41, Source.CORRECTED)


def test_the_writer_replaces_no_other_labels(viewer_model, mixed):
    (other := mixed.with_name("other.labels.csv")).write_bytes(mixed.read_bytes())
    with pytest.raises(OSError, match="exists"):
        viewer_model.open(mixed, plugin=NAME)[1].save(str(other), plugin=NAME)


def test_found_landmarks_are_written_as_predictions(viewer_model, model, unseen_path, tmp_path):
    (image,) = viewer_model.open(path := unseen_path.with_name("synthetic_100.png"), scale=(2, 2))
    (found,) = detect_in_viewer(viewer_model, model, image).objects
    viewer_model.layers["landmarks"].save(str(tmp_path / "found.labels.csv"), plugin=NAME)
    (written,) = gp.read_labels(tmp_path / "found.labels.csv").instances
    assert (written.image.path, set(written.sources)) == (path, {Source.PREDICTED})
    np.testing.assert_allclose(written.points, found.points)


def test_the_synthetic_sample_trains(viewer_model, tmp_path, monkeypatch, unseen):
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path)
    image, points = viewer_model.open_sample(NAME, "synthetic")
    assert (len(image.data), len(points.data)) == (12, 144)
    found = train_in_viewer(viewer_model, points).detect(unseen[0][0])
    assert np.abs(found[0].points - unseen[0][1]).mean() < 1


def test_the_fly_wings_sample_shows_its_credit(viewer_model, mixed, monkeypatch, notices):
    def download(progress):
        progress("Downloading", 1, 2)
        return mixed

    monkeypatch.setattr("napari_gabor_parts.samples.fly_wings.download_fly_wings", download)
    assert len(viewer_model.open_sample(NAME, "fly_wings")) == 2
    assert "CC BY-NC-SA" in notices[0]


def test_a_video_has_the_frames_of_the_command_line(viewer_model, clip):
    """SLEAP 1092."""
    (layer,) = viewer_model.open(clip, plugin=NAME)
    assert len(layer.data) == 40
    for frame in (39, 2, 3, 13):
        np.testing.assert_array_equal(layer.data[frame], read_image(gp.ImageRef(clip, frame)))
    assert float(layer.data[13].mean()) == pytest.approx(6 * 13, abs=4)
