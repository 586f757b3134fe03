import numpy as np
import pytest

from napari_gabor_parts.labels import Curve, Landmarks
from napari_gabor_parts.shape.midline import Layout, as_points

SHARES = np.linspace(0, 1, 9)


def bodies(seed, count=10):
    """Arcs of length 80 that bend either way, some into a ring."""
    rng = np.random.default_rng(seed)
    headings = rng.uniform(0, 6, (count, 1)) + rng.uniform(-6, 6, (count, 1)) * SHARES[1:]
    return np.pad(10 * np.exp(1j * headings).cumsum(axis=1), [(0, 0), (1, 0)])


def named(count):
    return Landmarks(tuple(map(str, range(count))))


@pytest.mark.parametrize("seed", range(10))
def test_landmarks_in_a_row_may_be_named_in_any_order(seed):
    order = np.random.default_rng(seed).permutation(9)
    shares = Layout.find(as_points(bodies(seed)[:, order]), named(9)).shares
    assert np.allclose(shares, SHARES[order]) or np.allclose(shares, 1 - SHARES[order])


@pytest.mark.parametrize("shape", [np.exp(2j * np.pi * np.arange(12) / 12), np.arange(6) + 1j * (np.arange(6) % 2)])
def test_an_outline_or_a_zigzag_is_no_row(shape):
    noise = np.random.default_rng(0).normal(0, 0.03, (10, len(shape), 2))
    assert Layout.find(as_points(shape) + noise, named(len(shape))) is None


def test_a_landmark_on_a_curve_gives_its_direction_and_one_beside_it_rules_a_chain_out():
    landmarks = Landmarks(("head",), curves=(Curve("midline", 9),))
    lines = bodies(0)
    places = np.array([np.append(line[0], line[:: (-1) ** number]) for number, line in enumerate(lines)])
    layout = Layout.find(as_points(places), landmarks)
    np.testing.assert_allclose([layout.oriented(each)[1:] for each in places], lines)
    places[:, 0] += 200
    assert Layout.find(as_points(places), landmarks) is None


def test_a_line_through_two_points_runs_on_to_both_ends():
    places = np.full(9, np.nan, complex)
    places[[2, 4]] = 20j, 40j
    np.testing.assert_allclose(Layout(SHARES, 9).line_through(places)[[0, -1]], [0, 80j], atol=1e-6)
