import numpy as np
import pytest
from scipy import ndimage

from napari_gabor_parts.appearance.context import MAP_STRIDE, ContextDescriptor, ContextParts, Crop
from napari_gabor_parts.appearance.gabor import GaborBank
from napari_gabor_parts.appearance.perceptron import Perceptron
from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses

POSE = Poses.turned(0.0)
CROP = Crop(Poses.posed(np.array([[10.0, 10.0]]), 0.0, 1.0), 49, 65)
DESCRIPTOR = ContextDescriptor(GaborBank(m=1, n=4))


def every_point(perceptron, pixels):
    vectors = np.empty((len(CROP.map_points), DESCRIPTOR.length(1)), np.float32)
    DESCRIPTOR.describe(DESCRIPTOR.fields(pixels), CROP.map_points, vectors)
    scores = np.maximum(vectors @ perceptron.hidden + perceptron.bias, 0) @ perceptron.output
    return scores.T.reshape(-1, *CROP.points(MAP_STRIDE).shape[:2])


@pytest.mark.parametrize("partners", [None, np.array([0, 2, 1])], ids=["plain", "symmetric"])
def test_maps_are_exact_on_the_coarse_grid_and_around_its_best_points_and_interpolated_between(partners):
    rng = np.random.default_rng(0)
    pyramid = Pyramid.build(ndimage.gaussian_filter(rng.random((70, 90)), 2))
    weights = (rng.standard_normal(shape, np.float32) for shape in [(DESCRIPTOR.length(1), 8), 8, (8, 3)])
    perceptron = Perceptron(*weights)
    pixels = CROP.cut(pyramid, POSE)
    exact = every_point(perceptron, pixels)
    if partners is not None:
        exact = (exact + every_point(perceptron, pixels[..., ::-1])[partners, :, ::-1]) / 2

    maps = ContextParts(CROP, DESCRIPTOR, perceptron, partners).log_probabilities(pyramid, POSE).reshape(exact.shape)
    is_exact = np.isclose(maps, exact, atol=1e-3)
    assert is_exact[:, ::2, ::2].all()
    for found, own, right in zip(maps, exact, is_exact, strict=True):
        coarse = own[::2, ::2]
        row, col = 2 * np.array(np.unravel_index(coarse.argmax(), coarse.shape))
        assert right[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2].all()
        between = ndimage.map_coordinates(coarse, np.indices(own.shape) / 2, order=1)
        np.testing.assert_allclose(found[~right], between[~right], atol=1e-3)
