"""Files of every format open, whole, in every release. Never regenerate the fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts.io.provenance import Manifest
from napari_gabor_parts.plugin.state.predictions import read_predictions

FIXTURES = Path(__file__).parent / "fixtures"
WING = gp.ImageRef((FIXTURES / "wing.png").resolve())


@pytest.fixture(scope="module")
def stored():
    return gp.read_labels(FIXTURES / "format-1.labels.csv")


def test_labels_of_version_1_keep_everything(stored):
    drawn, found = stored.instances
    assert (len(stored.landmarks), stored.landmarks.names[:2]) == (12, ("humeral", "costal"))
    assert ("acv_L3", "acv_L4") in stored.landmarks.skeleton
    assert (drawn.image, drawn.name, found.name) == (WING, "drawn", "found")
    assert drawn.points[0].tolist() == [77.28, 74.25]
    assert np.isnan(drawn.points[3]).all()
    assert drawn.sources[-3:] == ("hand", "accepted", "corrected")
    assert set(found.sources) == {"predicted"}
    assert found.score == pytest.approx(0.9971, abs=1e-4)
    assert np.isfinite(found.covariances).all()
    assert (stored.scale_of(drawn).per_pixel, stored.scale_of(drawn).unit) == (0.004, "mm")


def test_a_model_of_version_1_finds_what_it_found_when_it_was_saved(stored):
    model = gp.load_model(FIXTURES / "format-1.gparts")
    then = stored.instances[1]
    (now,) = model.detect(gp.read_image(WING))
    assert model.landmarks.names == stored.landmarks.names
    np.testing.assert_allclose(now.points, then.points, atol=0.1)
    assert now.confidence.min() > 0.9


FOUND_THEN = json.loads((FIXTURES / "format-1" / "found.json").read_text())


@pytest.mark.parametrize("kind", FOUND_THEN)
def test_every_kind_of_version_1_model_finds_its_object_within_three_percent(kind):
    then = FOUND_THEN[kind]
    model = gp.load_model(FIXTURES / "format-1" / f"{kind}.gparts")
    (now,) = model.detect(gp.read_image(FIXTURES / "format-1" / then["image"]))
    misses = np.concatenate([now.points - np.reshape(then["points"], (-1, 2)), now.box - then["box"]])
    assert np.linalg.norm(misses, axis=1).max() < 0.03 * then["size"]


def test_a_model_of_version_2_opens_whole_and_finds_what_it_found():
    model = gp.load_model(FIXTURES / "format-2.gparts")
    then = json.loads((FIXTURES / "format-2" / "found.json").read_text())
    assert model.classes == ("leaf", "cell")
    assert model.landmarks.curves == (gp.Curve("midrib", 5, start="base", end="tip"),)
    assert "articulated" in model.report.summary
    assert len(model.training_images) == 5
    found = {found.class_name: found for found in model.detect(gp.read_image(FIXTURES / "format-2" / "leaf.png"))}
    assert found.keys() == {"leaf", "cell"}
    leaf = found["leaf"]
    for now, before in (
        (leaf.points, then["points"]),
        (leaf.traces["midrib"].points, then["midrib"]),
        (found["cell"].box, then["cell"]),
    ):
        assert np.linalg.norm(now - before, axis=1).max() < 0.03 * model.size


@pytest.mark.parametrize(("image", "then"), json.loads((FIXTURES / "format-3" / "found.json").read_text()).items())
def test_a_model_of_version_3_finds_what_it_found_in_colour_in_grey_and_as_a_chain(image, then):
    model = gp.load_model(FIXTURES / then["model"])
    (now,) = model.detect(gp.read_image(FIXTURES / "format-3" / image))
    assert np.linalg.norm(now.points - then["points"], axis=1).max() < 0.03 * model.size


def test_predictions_of_version_2_keep_their_errors_and_notice_a_changed_image(tmp_path):
    path = Path(shutil.copy(FIXTURES / "predicted-2.predicted.csv", tmp_path))
    shutil.copy(WING.path, tmp_path)
    predictions, outdated = read_predictions(path, gp.Landmarks(("a",)))
    (found,) = predictions[gp.ImageRef(tmp_path / "wing.png")].objects
    assert (found.points.tolist(), found.score, outdated) == ([[4, 3]], 0.8, 0)
    assert predictions[gp.ImageRef(tmp_path / "cut.tif", 2)].error == "cut.tif is cut short."
    shutil.copy(FIXTURES / "format-1/face.png", tmp_path / "wing.png")
    path.touch()  # so that only the stored stamp can tell
    assert read_predictions(path, gp.Landmarks(("a",)))[1] == 1


def test_a_manifest_of_version_1_says_which_command_wrote_a_file():
    results = FIXTURES / "manifest-1/found 1.csv"
    assert [Manifest(results.parent, writer).owns(results) for writer in ("detect", "export")] == [True, False]
