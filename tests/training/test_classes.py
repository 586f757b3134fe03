"""One model of three classes: wings, faces that use other landmarks, and boxed cells a tenth of a wing's size."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from specimens import FACE, draw_face, labelled, overlap, paint_cell, train_labelled

import napari_gabor_parts as gp
from napari_gabor_parts.errors import LabelsError, SettingsError
from napari_gabor_parts.labels import Source
from napari_gabor_parts.samples.synthetic import LANDMARKS as WING
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.search import tiles

FACE_NAMES = tuple(f"face_{number}" for number in range(len(FACE)))
LANDMARKS = gp.Landmarks(FACE_NAMES + WING.names)
OF_FACE = np.arange(len(LANDMARKS)) < len(FACE)


def scene(seed):
    """An image, and a wing, a face and three cells on it. The last cell lies on the wing."""
    rng = np.random.default_rng(seed)
    image, wing = draw_specimen(seed, shape=(300, 600), centre=(110, 200))
    image = image.astype(float)
    patch, face = draw_face(seed)
    image[100:292, 400:592] += (60 - patch) * 0.8
    centres = np.array([(250, 70), (250, 250), wing[[4, 5, 10]].mean(axis=0)]) + rng.uniform(-4, 4, (3, 2))
    objects = [
        labelled(seed, zip(WING.names, wing, strict=True), LANDMARKS, class_name="wing"),
        labelled(seed, zip(FACE_NAMES, face + np.array([100, 400]), strict=True), LANDMARKS, class_name="face"),
        *(labelled(seed, (), LANDMARKS, box=paint_cell(image, centre, 10), class_name="cell") for centre in centres),
    ]
    return image, [replace(each, name=str(number)) for number, each in enumerate(objects)]


SCENES = {seed: scene(seed) for seed in range(6)}
IMAGES = {seed: image for seed, (image, _) in SCENES.items()}
OBJECTS = [each for _, objects in SCENES.values() for each in objects]
IMAGE, TRUTH = scene(100)


@pytest.fixture(scope="module")
def mixed():
    return train_labelled(IMAGES, LANDMARKS, OBJECTS)


def matches(found, truth, shift=0):
    if found.class_name != truth.class_name:
        return False
    if truth.box is not None:
        return np.isnan(found.points).all() and overlap(found.box, truth.box + shift) > 0.6
    return np.allclose(found.points, truth.points + shift, atol=3, equal_nan=True)


def assert_all_found(found, objects):
    assert sorted(each.class_name for each in found) == sorted(each.class_name for each in objects)
    assert all(any(matches(each, truth) for each in found) for truth in objects)


def test_the_model_and_its_report_tell_of_every_class(mixed):
    assert mixed.classes == ("wing", "face", "cell")
    wing, _, cell = mixed.components
    assert wing.pose_prior.size > 10 * cell.pose_prior.size
    assert mixed.objects_per_image == 5
    assert all(
        f"{name}: learnt as a {kind}" in mixed.report.summary for name, kind in [("wing", "rigid"), ("cell", "box")]
    )
    assert (mixed.report.errors_px < 2).all()
    assert (np.isnan(mixed.mean_shape[:, 0]) == OF_FACE).all()


@pytest.mark.parametrize("options", [{}, {"refine": "mcmc"}], ids=str)
def test_each_object_is_found_once_with_its_class_and_only_its_own_landmarks(options, mixed):
    for image, objects in map(scene, range(100, 103)):
        found = mixed.detect(image, **options)
        assert_all_found(found, objects)
        for each in found:
            absent = np.isnan(each.points[:, 0])
            assert (np.isnan(each.confidence) == absent).all()
            assert not each.inferred[absent].any()
            assert each.samples is None or (np.isnan(each.samples[..., 0]) == absent).all()


def test_tiles_give_the_same_objects(mixed, monkeypatch):
    monkeypatch.setattr(tiles, "_LONGEST_SIDE", 128)
    assert len(mixed.detector().tiles(IMAGE.shape)) > 4
    assert_all_found(mixed.detect(IMAGE), TRUTH)


def test_every_class_is_followed(mixed):
    moved = np.roll(IMAGE, 3, axis=1)
    for found in mixed.detect(IMAGE):
        assert any(matches(mixed.follow(moved, found), truth, np.array([0, 3])) for truth in TRUTH)


@pytest.mark.parametrize(("which", "clicked"), [(0, [5, 8]), (1, [0, 4])])
def test_two_clicks_say_which_class_is_meant(which, clicked, mixed):
    pinned = np.isin(np.arange(len(LANDMARKS)), clicked)
    found = mixed.refine(IMAGE, np.where(pinned[:, None], TRUTH[which].points, np.nan), pinned=pinned)
    assert matches(found, TRUTH[which])
    np.testing.assert_array_equal(found.points[pinned], TRUTH[which].points[pinned])


def test_points_of_two_classes_and_unknown_classes_are_refused(mixed):
    with pytest.raises(LabelsError, match="No class"):
        mixed.refine(IMAGE, np.fmax(TRUTH[0].points, TRUTH[1].points))
    with pytest.raises(LabelsError, match="No class"):
        mixed.refine(IMAGE, TRUTH[0].points, class_name="cell")
    with pytest.raises(SettingsError, match="wing, face, cell"):
        mixed.likelihood_maps(IMAGE, class_name="egg")


@pytest.mark.parametrize(("name", "which"), [(None, 0), ("face", 1)])
def test_likelihood_maps_are_those_of_one_class(name, which, mixed):
    points = TRUTH[which].points[TRUTH[which].placed]
    candidates = mixed.likelihood_maps(IMAGE, class_name=name).candidates(3)
    assert np.median(np.linalg.norm(candidates - points[:, None], axis=-1).min(axis=1)) < 2


def test_it_survives_saving(mixed, tmp_path):
    mixed.save(tmp_path / "mixed.gparts")
    loaded = gp.load_model(tmp_path / "mixed.gparts")
    np.testing.assert_equal(*(list(map(asdict, each.detect(IMAGE))) for each in (loaded, mixed)))


def test_a_class_with_one_example_or_only_predictions_is_left_out_with_a_warning():
    faces = [each for each in OBJECTS if each.class_name == "face"]
    predicted = [replace(each, score=0.9) for each in OBJECTS if each.class_name == "cell"]
    model = train_labelled(IMAGES, LANDMARKS, [OBJECTS[0], *faces, *predicted])
    assert model.classes == ("face",)
    assert ["'wing'" in model.report.warnings[0], "'cell'" in model.report.warnings[1]] == [True, True]


def test_a_landmark_that_a_class_has_only_as_a_prediction_is_not_its_own():
    first, *others = (each for each in OBJECTS if each.class_name == "face")
    sources = tuple(Source.HAND if own else Source.PREDICTED for own in OF_FACE)
    guessed = replace(first, points=np.nan_to_num(first.points, nan=50), sources=sources)
    model = train_labelled(IMAGES, LANDMARKS, [guessed, *others, OBJECTS[0]])
    assert model.components[0].fitter.landmarks.names == FACE_NAMES
