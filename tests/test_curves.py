from pathlib import Path

import numpy as np
import pytest

import napari_gabor_parts as gp
from napari_gabor_parts import curves

CORNER = np.array([[0.0, 0], [0, 3], [4, 3]])


def test_lengths_and_areas_of_a_right_triangle():
    assert (curves.length_of(CORNER), curves.length_of(CORNER, closed=True)) == (7, 12)
    assert (curves.signed_area(CORNER), curves.signed_area(CORNER[::-1])) == (-6, 6)


def test_resampling_steps_evenly_round_corners():
    np.testing.assert_allclose(curves.resample(CORNER, 8)[[0, 2, 3, 4, 7]], [[0, 0], [0, 2], [0, 3], [1, 3], [4, 3]])
    np.testing.assert_allclose(curves.resample(CORNER, 12, closed=True)[-1], [0.8, 0.6])


@pytest.mark.parametrize("closed", [False, True])
def test_distances_are_those_to_the_nearest_of_many_points_on_the_line(closed):
    points, line = np.random.default_rng(0).normal(size=(2, 9, 2))
    slow = np.linalg.norm(points[:, None] - curves.resample(line, 20_000, closed), axis=-1).min(axis=1)
    np.testing.assert_allclose(curves.distances_to(points, line, closed), slow, atol=1e-3)


@pytest.mark.parametrize("degrees", [5, 22.5, 45, 80])
def test_a_line_of_pixels_is_as_long_as_its_ends_are_apart(degrees):
    end = np.round(300 * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))]))
    stairs = np.linspace((0, 0), end, int(end.max()) + 1).round()
    line = curves.without_staircase(stairs, closed=False)
    assert curves.length_of(line) == pytest.approx(np.linalg.norm(end), rel=0.007)
    np.testing.assert_allclose(line[[0, -1]], [(0, 0), end], atol=1e-6)


def test_clicked_corners_and_smooth_traces_are_no_staircase():
    for line in (np.tile(CORNER * 9, (4, 1)), curves.resample(CORNER, 30)):
        assert curves.without_staircase(line, closed=False) is line


def test_a_trace_drawn_backwards_still_runs_from_its_start_landmark():
    curve = gp.Curve("edge", 8, start="a", end="b")
    traced = gp.Instance(gp.ImageRef(Path("a")), "0", CORNER[::2], (), traces={"edge": gp.Trace(CORNER[:0:-1])})
    np.testing.assert_allclose(
        curves.semilandmarks(traced, curve, gp.Landmarks(("a", "b"))), curves.resample(CORNER, 8)
    )
