"""A lizard whose limbs swing far, from training to what is found."""

import copy
from dataclasses import asdict

import numpy as np
import pytest
from specimens import error, errors, small_wing, train_on, variation_kept

import napari_gabor_parts as gp
from napari_gabor_parts.geometry import size_of
from napari_gabor_parts.samples.animals import LANDMARKS, draw_animal

NEW = list(map(draw_animal, range(100, 112)))
HAND = LANDMARKS.names.index("left_hand")
MOVING = "Learning how the landmarks move"


def train(count, first=60, **options):
    return train_on(lambda seed: draw_animal(first + seed), count, names=LANDMARKS.names, **options)


def misses(found, points):
    return np.linalg.norm(found.points - points, axis=1) / size_of(points)


@pytest.fixture(scope="module")
def cache():
    return gp.TrainingCache()


@pytest.fixture(scope="module")
def lizard(cache):
    return train(10, cache=cache)


@pytest.fixture(scope="module")
def rigid():
    return train(10, shape="rigid")


def test_a_lizard_is_learnt_as_articulated_and_a_wing_as_rigid(lizard, rigid, model):
    assert "articulated" in lizard.report.summary
    for each in rigid, model:
        assert "rigid" in each.report.summary
        assert each.components[0].fitter.articulation is None
    assert (lizard.report.suspects, lizard.report.warnings) == ((), ())


def test_articulation_can_be_asked_for():
    assert "articulated" in train_on(small_wing, 4, shape="articulated").report.summary


def test_its_postures_are_kept(lizard, rigid):
    found = [lizard.detect(image)[0].points for image, _ in NEW]
    assert variation_kept(found, [points for _, points in NEW]) > 0.9
    assert errors(lizard, NEW).mean() < min(5, errors(rigid, NEW).mean() / 1.5)


def test_it_is_found_at_the_angles_asked_for_and_not_on_bare_ground(lizard):
    turned = [draw_animal(seed, angle=1.5 + 0.4 * (seed % 5)) for seed in range(100, 106)]
    assert errors(lizard, turned, angles=(1.3, 3.3)).mean() < 5
    assert lizard.detect(draw_animal(100, centre=(-999, -999))[0]) == []


def test_a_hand_raised_further_than_in_any_example_is_found_and_not_called_hidden(lizard):
    for seed in range(100, 104):
        image, points = draw_animal(seed, swing=0.1, reach=1.1)
        (found,) = lizard.detect(image)
        assert misses(found, points)[HAND] < 0.1
        assert not found.inferred[HAND]


def test_points_that_slip_have_less_confidence_than_right_ones(lizard):
    slips = []
    confidences = []
    for image, points in NEW:
        # With the hand painted out, any place for it is a guess.
        hidden = np.linalg.norm(np.moveaxis(np.indices(image.shape), 0, -1) - points[HAND], axis=-1) < 18
        (found,) = lizard.detect(np.where(hidden, 150, image))
        slips.append(misses(found, points))
        confidences.append(found.confidence)
    slips = np.array(slips)
    confidences = np.array(confidences)
    assert (slips > 0.15).sum() >= 5
    assert confidences[slips > 0.15].mean() < np.quantile(confidences[slips < 0.04], 0.1)


@pytest.mark.parametrize("refine", ["map", "mcmc"])
def test_pinned_points_stay_and_the_rest_are_found(refine, lizard):
    image, points = NEW[0]
    pinned = np.isin(np.arange(len(points)), [0, 2, HAND])
    clicks = np.where(pinned[:, None], points + 0.7, np.nan)
    found = lizard.refine(image, clicks, pinned=pinned, refine=refine)
    np.testing.assert_array_equal(found.points[pinned], clicks[pinned])
    assert (found.confidence[pinned] == 1).all()
    assert error(found, points) < 5


def test_it_is_followed_through_a_stride_until_it_is_gone(lizard):
    poses = [draw_animal(100, phase=0.6 * step, angle=0.1 * step, centre=(150 - 5 * step, 128)) for step in range(9)]
    (found,) = lizard.detect(poses[0][0])
    followed = []
    for image, points in poses[1:]:
        found = lizard.follow(image, found)
        followed.append(error(found, points))
    assert np.mean(followed) < 1.2 * errors(lizard, poses[1:]).mean()
    assert lizard.follow(draw_animal(100, centre=(-999, -999))[0], found) is None


def test_its_likelihood_maps_peak_at_the_landmarks(lizard):
    image, points = draw_animal(101, angle=0.4, scale=1.2)
    maps = lizard.likelihood_maps(image, lizard.detect(image)[0].pose)
    assert np.median(np.linalg.norm(maps.candidates(1)[:, 0] - points, axis=1)) < 0.06 * size_of(points)
    assert 0 <= maps.parts.min() <= maps.parts.mean() < 0.01
    assert 0.5 < maps.parts.max() <= 1
    assert lizard.likelihood_maps(draw_animal(0, centre=(-999, -999))[0]).parts.mean() < 0.1


def test_it_survives_saving(lizard, tmp_path):
    lizard.save(tmp_path / "lizard.gparts")
    loaded = gp.load_model(tmp_path / "lizard.gparts")
    np.testing.assert_equal(asdict(loaded.detect(NEW[0][0])[0]), asdict(lizard.detect(NEW[0][0])[0]))


def retrained(cache, count, first=60):
    """The model, and how many steps its perceptron was trained for."""
    stages = []
    return train(count, first, cache=copy.copy(cache), progress=lambda stage, *_: stages.append(stage)), stages.count(
        MOVING
    )


def test_one_more_image_takes_a_few_steps_and_loses_nothing(lizard, cache, monkeypatch):
    monkeypatch.undo()
    updated, steps = retrained(cache, 11)
    assert 0 < steps < 200
    assert errors(updated, NEW).mean() < 1.2 * errors(lizard, NEW).mean()
    assert updated.report.errors_percent.mean() < 1.2 * lizard.report.errors_percent.mean()


def test_other_images_are_not_learnt_as_an_update(lizard, cache):
    assert retrained(cache, 6, first=30)[0].identity == train(6, first=30).identity


def test_cancelling_stops_the_folds_too(monkeypatch):
    def cancel(stage, done, total):
        if stage == MOVING and done == 3:
            raise KeyboardInterrupt

    # Were the other thread to run on, this test would not end.
    monkeypatch.setattr("napari_gabor_parts.training.articulation._STEPS", 10**9)
    with pytest.raises(KeyboardInterrupt):
        train(5, shape="articulated", progress=cancel)


def resting(seed, reach=0.0):
    return draw_animal(seed, swing=0.08, reach=reach * (seed == 4))


@pytest.mark.parametrize("reach", [0.9, -1.1])
def test_a_limb_that_one_example_raises_is_neither_suspected_nor_dropped(reach):
    model = train_on(lambda seed: resting(seed, reach), 8, names=LANDMARKS.names, shape="rigid")
    assert model.report.suspects == ()
    assert np.sqrt(np.trace(model.spread[HAND])) > 0.12 * model.size


@pytest.mark.parametrize("shift", [(-25, -20), (35, 0), (22, 36)], ids=["ahead", "behind", "on the body"])
def test_a_stray_click_is_suspected_and_dropped(shift):
    def slipping(seed):
        image, points = resting(seed)
        points[HAND] += shift if seed == 4 else 0
        return image, points

    model = train_on(slipping, 8, names=LANDMARKS.names, shape="rigid")
    assert [(each.image, each.landmarks) for each in model.report.suspects] == [("image 4", ("left_hand",))]
    assert np.sqrt(np.trace(model.spread[HAND])) < 0.08 * model.size
