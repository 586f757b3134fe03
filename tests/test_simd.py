import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from napari_gabor_parts.appearance.features import Descriptor, GaborFeatures
from napari_gabor_parts.appearance.gabor import GaborBank
from napari_gabor_parts.appearance.gaussian import GaussianParts
from napari_gabor_parts.appearance.pyramid import Pyramid
from napari_gabor_parts.geometry import Poses
from napari_gabor_parts.search.grids import PoseGrid, Turn
from napari_gabor_parts.search.propose import Template
from napari_gabor_parts.search.verify import GaborCells, WindowDescriptor
from napari_gabor_parts.simd import LANES, load, splat, sqrt, store


def arithmetic(first, second, out):
    for at in range(0, out.shape[1], LANES):
        total = splat(1)
        total += load(first, at) * load(second, at) - 2
        store(out, (1, at), sqrt(total + 4.5) / (load(second, at) + 1))


compiled_arithmetic = numba.njit(arithmetic)
both_ways = pytest.mark.parametrize("evaluate", [arithmetic, compiled_arithmetic], ids=["numpy", "compiled"])


@both_ways
@pytest.mark.parametrize("length", [1, LANES - 1, LANES, LANES + 1, 3 * LANES + 5])
def test_arithmetic_is_lane_by_lane_and_nothing_is_written_past_the_row(evaluate, length):
    first, second = np.random.default_rng(length).random((2, length), np.float32)
    out = np.full((3, length), -1, np.float32)
    evaluate(first, second, out)
    np.testing.assert_allclose(out[1], np.sqrt(first * second + 3.5) / (second + 1), rtol=1e-6)
    assert (out[[0, 2]] == -1).all()


@both_ways
def test_a_line_reads_as_zeros_past_its_end(evaluate):
    ones = np.ones(LANES, np.float32)
    out = np.empty((2, LANES), np.float32)
    evaluate(ones[:5], ones, out)
    np.testing.assert_allclose(out[1], np.sqrt((np.arange(LANES) < 5) + 3.5) / 2, rtol=1e-6)


@pytest.mark.parametrize(
    "line",
    [np.ones(40), np.ones(80, np.float32)[::2], np.ones((1, 40), np.float32)],
    ids=["float64", "strided", "too few indices"],
)
def test_only_contiguous_float32_arrays_compile(line):
    with pytest.raises(numba.TypingError):
        compiled_arithmetic(line, line, np.empty((2, 40), np.float32))


@pytest.mark.parametrize("index", [(2, 0), (-1, 0), (0, -1), (0, 20)])
def test_numpy_checks_the_bounds_that_compiled_code_does_not(index):
    array = np.ones((2, 20), np.float32)
    with pytest.raises(IndexError):
        load(array, index)
    with pytest.raises(IndexError):
        store(array, index, splat(0))


def run_vector_kernels():
    """Small results of every kernel that uses vectors, at sizes that leave partial vectors."""
    rng = np.random.default_rng(0)
    pyramid = Pyramid.build(rng.random((24, 30), np.float32))
    windows = Poses.posed(rng.uniform(0, 24, (3, 2)), rng.uniform(0, 6, 3), np.ones(3), np.zeros(3, bool))
    # An elongated envelope takes several terms, and a long one several blocks of taps.
    descriptor = Descriptor(GaborFeatures(GaborBank(m=1, n=2, gamma=0.8, eta=0.7)), ((0, 0), (-1, 1)))
    field = descriptor.field(pyramid, windows, 2, 5)
    parts = GaussianParts(rng.random((2 * len(field), 3), np.float32), np.ones(3, np.float32))
    features = GaborFeatures(GaborBank(m=1))
    whole = WindowDescriptor(np.zeros(2), features, 1.0, (GaborCells(1.0, 2, 2, 2.0, True, np.arange(4)),), None)
    positions = np.array([[2.0, -1.0], [-1.0, 2.0]])
    template = Template(features, 4.0, positions, np.zeros(2, int), rng.normal(size=(2, 18)), np.zeros(18), 0.5)
    grid = PoseGrid((Turn(0.0, False), Turn(np.pi, False)), (6.0,), 3)
    return {
        "features": field,
        "scores": parts.score(descriptor, field),
        "descriptors": whole.describe(pyramid, windows),
        "proposals": template.propose(pyramid, pyramid.bounds, grid).centres,
    }


def test_the_kernels_stay_in_bounds_and_give_the_same_results_without_the_compiler(tmp_path):
    path = tmp_path / "interpreted.npz"
    subprocess.run([sys.executable, __file__, path], check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    with np.load(path) as interpreted:
        for name, compiled in run_vector_kernels().items():
            assert compiled.size, name
            np.testing.assert_allclose(interpreted[name], compiled, atol=1e-4, err_msg=name)


if __name__ == "__main__":
    np.savez(sys.argv[1], **run_vector_kernels())
