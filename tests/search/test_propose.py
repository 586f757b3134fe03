import numpy as np
import pytest
from scipy import ndimage

from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.samples.synthetic import draw_specimen
from napari_gabor_parts.search.grids import PoseGrid, Turn
from napari_gabor_parts.search.propose import find_peaks, slide

# The real and imaginary parts and the magnitudes of six orientations.
LENGTH = 18
CONJUGATE = np.repeat([1, -1, 1], 6)


def test_sliding_gives_the_slow_sum_for_the_template_and_for_its_half_turn():
    rng = np.random.default_rng(0)
    rows = 23
    cols = 41
    reach = 4
    seen = rng.normal(size=(2 * LENGTH, rows, cols)).astype(np.float32)
    background = rng.normal(0, 0.1, len(seen)).astype(np.float32)
    bands = np.array([0, 1, 1])
    positions = rng.integers(-3, 4, (3, 2))
    weights = rng.normal(size=(3, LENGTH)).astype(np.float32)
    centred = (seen - background[:, None, None]).reshape(2, LENGTH, rows, cols)
    expected = np.zeros((2, rows, cols))
    for turned, part, row, col in np.ndindex(2, 3, rows, cols):
        y, x = (row, col) + positions[part] * (-1) ** turned
        if 0 <= y < rows and 0 <= x < cols:
            expected[turned, row, col] += weights[part] * CONJUGATE**turned @ centred[bands[part], :, y, x]

    responses = np.empty((2, rows + 2 * reach, cols + 2 * reach), np.float32)
    shaped = seen.reshape(2, 3, 6, rows, cols), background.reshape(2, 3, 6), np.ones(cols, np.float32)
    slide(*shaped, bands, positions, weights.reshape(3, 3, 6), reach, responses)
    np.testing.assert_allclose(responses[:, reach:-reach, reach:-reach], expected, atol=1e-4)


def test_peaks_are_the_local_maxima_of_the_area_alone():
    response = np.random.default_rng(0).normal(size=(20, 31)).astype(np.float32)
    area = response[3:17, 2:29].copy()
    is_peak = (area == ndimage.maximum_filter(area, 3)) & (area > 0.3)
    np.testing.assert_array_equal(find_peaks(response, 0.3, 3, 2, 17, 29), np.argwhere(is_peak) + np.array([3, 2]))


@pytest.mark.parametrize("truth", [Turn(0.0, False), Turn(np.pi / 4, False), Turn(-np.pi / 2, True), Turn(np.pi, True)])
def test_the_best_proposal_of_a_turned_or_mirrored_wing_has_its_pose(truth, model):
    image, points = draw_specimen(100, angle=truth.angle, mirrored=truth.mirrored, scale=1)
    turns = tuple(Turn(step * np.pi / 4, side) for step in range(-3, 5) for side in (False, True))
    pyramid = Pyramid.build(image)
    best = model.components[0].template.propose(pyramid, pyramid.bounds, PoseGrid(turns, (model.size,), 3))[0]
    assert np.linalg.norm(best.place(model.mean_shape / model.size)[0] - points, axis=1).mean() < 0.25 * model.size
