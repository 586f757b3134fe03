"""Objects of one class that look too different for one component."""

import numpy as np
import pytest
from specimens import (
    NO_LANDMARKS,
    draw_face,
    draw_fish,
    error,
    errors,
    labelled,
    overlap,
    small_wing,
    train_labelled,
    train_on,
)

from napari_gabor_parts.geometry import box_around

NEW = range(100, 106)


def two_species(seed):
    """Landmarks that are neighbours on the one lie far apart on the other."""
    if seed % 2:
        return draw_face(seed)
    image, points = draw_fish(seed)
    return image, points[[3, 0, 4, 1, 2]]


def two_lightings(seed):
    """The same shape, in bright field and in dark field."""
    image, points = small_wing(seed)
    return (255 - image if seed % 2 else image), points


@pytest.fixture(scope="module")
def both():
    return train_on(two_species, 10, shape="rigid")


def test_unlike_objects_get_a_component_each_and_are_found_once(both):
    assert len(both.components) == 2
    assert "in 2 components" in both.report.summary
    assert (both.classes, both.report.suspects) == ((), ())
    assert errors(both, map(two_species, NEW)).max() < 5


@pytest.mark.parametrize("seed", [100, 101])
def test_each_is_refined_followed_and_mapped_by_its_own_component(seed, both):
    image, points = two_species(seed)
    (found,) = both.detect(image)
    assert error(both.refine(image, points + 2), points) < 5
    assert error(both.follow(np.roll(image, 3, axis=1), found), points + np.array([0, 3])) < 5
    candidates = both.likelihood_maps(image, found.pose).candidates(2)
    assert np.median(np.linalg.norm(candidates - points[:, None], axis=-1).min(axis=1)) < 2
    assert both.detector().merge_tiles([found, both.refine(image, points)])[1:] == []


def test_appearances_that_one_component_can_serve_share_it():
    model = train_on(two_lightings, 10)
    assert len(model.components) == 1
    assert errors(model, map(two_lightings, NEW)).max() < 2


def test_boxes_of_unlike_objects_are_each_found_and_followed():
    def boxed(seed):
        image, points = two_lightings(seed)
        return image, box_around(points) + np.array([[-8], [8]])

    drawn = {seed: boxed(seed) for seed in range(10)}
    boxes = [labelled(seed, box=box) for seed, (_, box) in drawn.items()]
    model = train_labelled({seed: image for seed, (image, _) in drawn.items()}, NO_LANDMARKS, boxes)
    for image, box in map(boxed, NEW):
        (found,) = model.detect(image)
        assert min(overlap(found.box, box), overlap(model.follow(image, found).box, box)) > 0.7
