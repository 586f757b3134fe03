import copy

import numpy as np
import pytest
from specimens import errors, small_wing

import napari_gabor_parts as gp
from napari_gabor_parts.training import TrainingCache

WINGS = list(map(small_wing, range(9)))


def train(wings, **options):
    return gp.train(*zip(*wings, strict=True), **options)


@pytest.fixture(scope="module")
def trained():
    cache = TrainingCache()
    return train(WINGS[:6], cache=cache), cache


@pytest.fixture
def retrain(trained):
    return lambda wings, **options: train(wings, cache=copy.copy(trained[1]), **options)


def test_the_first_training_is_the_same_as_without_a_cache(trained):
    assert trained[0].identity == train(WINGS[:6]).identity


def test_one_more_image_updates_the_landmarks_nearly_as_a_full_training_would(trained, retrain):
    updated = retrain(WINGS[:7])
    full = train(WINGS[:7])
    new = list(map(small_wing, range(100, 105)))
    assert updated.components[0].verifier is trained[0].components[0].verifier
    assert np.abs(updated.spread - full.spread).sum() < np.abs(trained[0].spread - full.spread).sum() / 2
    assert errors(updated, new).mean() < 1.15 * errors(full, new).mean()


@pytest.mark.parametrize(
    ("wings", "options"),
    [
        (WINGS, {}),
        (WINGS[:6], {"transform": "affinity"}),
        ([(255 - image, points) for image, points in WINGS[:6]], {}),
        ([*WINGS[:5], (WINGS[5][0][::-1, ::-1], WINGS[5][1])], {}),
        ([*WINGS[:6], (WINGS[6][0], WINGS[6][1][[1, 0, *range(2, 12)]])], {}),
    ],
    ids=["many new images", "other settings", "another channel", "one image changed", "a slip in the new labels"],
)
def test_a_larger_change_trains_afresh(wings, options, retrain):
    assert retrain(wings, **options).identity == train(wings, **options).identity


def test_a_moved_point_is_noticed(retrain):
    image, points = WINGS[5]
    assert retrain([*WINGS[:5], (image, points + 0.3)]).identity != retrain(WINGS[:6]).identity
