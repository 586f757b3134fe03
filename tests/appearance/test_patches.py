import numpy as np
import pytest

from napari_gabor_parts.appearance.patches import describe


def plain_descriptor(grid):
    differences = np.append(np.diff(grid, axis=0), np.diff(grid, axis=1))
    samples = grid.ravel() / (2 * np.sqrt(1 + np.mean(grid**2)))
    return np.append(samples, 0.4 * differences / np.hypot(0.5, differences))


@pytest.mark.parametrize("contrast", [0, 0.1, 1, 100])
def test_a_descriptor_is_each_grids_samples_and_their_saturated_differences(contrast):
    rng = np.random.default_rng(0)
    grids = [rng.normal(0, contrast, (4, side, side)).astype(np.float32) for side in (5, 2)]
    expected = [np.append(*map(plain_descriptor, patch)) for patch in zip(*grids, strict=True)]
    np.testing.assert_allclose(describe([grid.reshape(4, -1) for grid in grids]), expected, atol=1e-5)
