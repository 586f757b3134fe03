import numpy as np
from scipy import ndimage

from napari_gabor_parts.search.coarse_parts import find_candidates


def test_candidates_are_the_highest_local_maxima():
    maps = np.random.default_rng(0).normal(size=(4, 12, 15)).astype(np.float32)
    for values, positions, heights in zip(maps, *find_candidates(maps, 6), strict=True):
        peaks = np.argwhere(values == ndimage.maximum_filter(values, 3))
        best = peaks[np.argsort(-values[tuple(peaks.T)])[:6]]
        np.testing.assert_array_equal(np.round(positions), best)
        np.testing.assert_array_equal(heights, values[tuple(best.T)])


def test_a_parabolas_one_peak_is_placed_exactly():
    positions, heights = find_candidates(
        np.fromfunction(lambda y, x: -((y - 3.3) ** 2) - 2 * (x - 5.8) ** 2, (9, 9)), 2
    )
    np.testing.assert_allclose(positions[0], (3.3, 5.8), atol=1e-5)
    assert heights[1] == -np.inf
