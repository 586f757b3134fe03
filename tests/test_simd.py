import numba
import numpy as np
import pytest

from napari_gabor_parts.simd import LANES, load, splat, sqrt, store


@numba.njit
def evaluate(first, second, out):
    for at in range(0, len(out), LANES):
        total = splat(1)
        total += load(first, at) * load(second, at) - 2
        store(out, at, sqrt(total + 4.5) / (load(second, at) + 1))


@pytest.mark.parametrize("length", [1, LANES - 1, LANES, LANES + 1, 3 * LANES + 5])
def test_arithmetic_is_lane_by_lane_and_nothing_is_written_past_the_end(length):
    first, second = np.random.default_rng(length).random((2, length), np.float32)
    out = np.full(length + LANES, -1, np.float32)
    evaluate(first, second, out[:length])
    np.testing.assert_allclose(out[:length], np.sqrt(first * second + 3.5) / (second + 1), rtol=1e-6)
    assert (out[length:] == -1).all()


def test_a_line_reads_as_zeros_past_its_end():
    ones = np.ones(3 * LANES, np.float32)
    out = np.empty_like(ones)
    evaluate(ones[:5], ones, out)
    np.testing.assert_allclose(out, np.sqrt((np.arange(len(out)) < 5) + 3.5) / 2, rtol=1e-6)


@pytest.mark.parametrize("line", [np.ones(40), np.ones(80, np.float32)[::2]], ids=["float64", "strided"])
def test_other_lines_than_contiguous_float32_ones_are_refused(line):
    with pytest.raises(numba.TypingError):
        evaluate(line, line, np.empty(40, np.float32))
