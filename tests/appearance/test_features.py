import numpy as np
import pytest

from napari_gabor_parts.appearance.features import PLANES, Descriptor, GaborFeatures
from napari_gabor_parts.appearance.gabor import GaborBank, Grid, response_matrices
from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses

BANK = GaborBank(m=2)
FEATURES = GaborFeatures(BANK)
IMAGE = np.random.default_rng(0).random((90, 90))
WINDOWS = Poses.posed(np.array([[40.0, 45], [50, 42]]), np.array([0, 1.0]), 1.0)


@pytest.mark.parametrize("grid", [Grid(3, 4), Grid(9, 12, 4.0)], ids=str)
def test_each_frequency_is_divided_by_its_norm_and_a_share_of_its_neighbours(grid):
    pyramid = Pyramid.build(IMAGE)
    responses = response_matrices(BANK, pyramid, WINDOWS, grid)
    energy = (np.abs(responses) ** 2).sum(axis=-1)
    near = np.abs(grid.offsets()[:, None] - grid.offsets()).max(axis=-1) <= FEATURES.floor_reach
    scaled = responses / np.sqrt(energy + FEATURES.floor**2 * (near / near.sum(axis=1)[:, None]) @ energy)[..., None]
    expected = np.array([scaled.real, scaled.imag, np.abs(scaled)]).transpose(3, 0, 4, 2, 1)
    np.testing.assert_allclose(FEATURES.at(pyramid, WINDOWS, grid).reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (60_000, 0), (50, 200)])
def test_features_do_not_depend_on_the_light(gain, offset):
    plain, lit = (FEATURES.at(Pyramid.build(each), WINDOWS, Grid(5, 5)) for each in (IMAGE, gain * IMAGE + offset))
    np.testing.assert_allclose(lit, plain, atol=2e-3)


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_image_has_no_features(level):
    assert np.abs(FEATURES.at(Pyramid.build(np.full((90, 90), level)), WINDOWS, Grid(5, 5))).max() < 0.02


def test_magnitudes_alone_are_the_same_in_a_negative():
    plain, negative = (
        GaborFeatures(BANK, phase=False).at(Pyramid.build(each), WINDOWS, Grid(5, 5)) for each in (IMAGE, -IMAGE)
    )
    np.testing.assert_allclose(negative, plain)
    assert plain.reshape(BANK.m, PLANES, -1)[:, -1].min() > 0


def test_a_description_is_the_features_at_each_offset_of_the_stencil():
    descriptor = Descriptor(FEATURES, ((0, 0), (-2, 1)))
    field = descriptor.field(Pyramid.build(IMAGE), WINDOWS, 3, 4)
    vectors = descriptor.vectors(field, np.array([[1, 3]]))
    np.testing.assert_array_equal(vectors[1, 0], np.concatenate([field[:, 3, 5, 1], field[:, 1, 6, 1]]))
