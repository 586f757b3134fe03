"""What the training images teach besides the objects' appearance: mirror twins, colours, and what to doubt."""

import numpy as np
import pytest
from scipy import ndimage
from specimens import error, errors, small_wing, train_on

import napari_gabor_parts as gp

NEW = range(100, 106)


def with_twin(seed):
    """A labelled wing beside the mirror image of another."""
    image, points = small_wing(seed)
    return np.hstack([image, small_wing(seed + 50)[0][:, ::-1]]), points


@pytest.fixture(scope="module")
def one_handed():
    return train_on(with_twin)


def test_a_mirror_image_that_was_never_labelled_is_not_reported(one_handed):
    assert "Mirror images were left unlabelled" in one_handed.report.summary
    for image, points in map(with_twin, NEW):
        (found,) = one_handed.detect(image)
        assert error(found, points) < 3
    assert one_handed.detect(small_wing(100)[0][:, ::-1]) == []


def test_that_mirror_image_is_found_on_request(one_handed):
    found = one_handed.detect(with_twin(100)[0], mirror="always")
    assert sorted(each.pose.mirrored for each in found) == [False, True]


def test_an_unlabelled_specimen_of_the_same_hand_is_no_twin():
    def with_neighbour(seed):
        image, points = small_wing(seed)
        return np.hstack([image, small_wing(seed + 50)[0]]), points

    model = train_on(with_neighbour)
    assert len(model.detect(with_neighbour(100)[0])) == 2
    assert model.detect(small_wing(100)[0][:, ::-1])[0].pose.mirrored


def stained(seed):
    """A wing that is clearest in red, since the green and blue are blotched."""
    image, points = small_wing(seed)
    blotches = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 90, image.shape), 1.5)
    return image[..., None] * [1, 0.5, 0.5] + blotches[..., None] * [0, 1, 1], points


@pytest.fixture(scope="module")
def in_colour(tmp_path_factory):
    path = tmp_path_factory.mktemp("colour") / "colour.gparts"
    train_on(stained, shape="rigid").save(path)
    return gp.load_model(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.mean(axis=2),
        lambda image: np.dstack([image.mean(axis=2)] * 3),
        lambda image: image.mean(axis=2, keepdims=True) * [1, 0.8, 0.5],
        lambda image: image * [1.3, 1, 0.7],
        lambda image: image * [0.7, 1, 1.3],
        lambda image: image / 8,
    ],
    ids=["grey", "grey in three channels", "sepia", "warm", "cold", "dark"],
)
def test_a_model_in_colour_does_as_well_as_a_grey_one_under_other_colours(change, in_colour):
    assert not in_colour.is_grey
    changed = [(change(image), points) for image, points in map(stained, NEW)]
    assert errors(in_colour, changed).mean() < 2.5


def test_hot_pixels_change_nothing(model, unseen):
    image = unseen[0][0].astype(np.uint16)
    (clean,) = model.detect(image)
    image[*np.round(clean.points[:5].T + 3).astype(int)] = 65535
    (spoilt,) = model.detect(image)
    np.testing.assert_allclose(spoilt.points, clean.points, atol=0.3)
