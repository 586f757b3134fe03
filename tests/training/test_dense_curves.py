"""Toothed outlines and wavy ridges, with more detail than their few semilandmarks can hold."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from specimens import labelled, train_labelled

import napari_gabor_parts as gp
from napari_gabor_parts.curves import distances_to, length_of, resample, signed_area, smoothed
from napari_gabor_parts.search.dense_curves import best_path
from napari_gabor_parts.tracing import pulled
from napari_gabor_parts.training.dense_curves import Traced, train_refiner

RIM = gp.Curve("rim", 16, closed=True)
VEIN = gp.Curve("vein", 6, start="base", end="tip")
GREY = np.ones((1, 1))
ROWS, COLS = np.indices((160, 180), dtype=float)


def toothed(seed, outside=0.0):
    """An image, and the line that runs so many pixels `outside` its object's edge."""
    rng = np.random.default_rng(seed)
    teeth = rng.integers(13, 18)
    phase = rng.uniform(0, 7)
    size = rng.uniform(45, 52)

    def radius(angles):
        return size * (
            1 + 0.15 * np.cos(2 * angles) + 0.08 * np.cos(3 * angles) + 0.04 * np.cos(teeth * angles + phase)
        )

    places = COLS - 90 + 1j * (ROWS - 80)
    image = 120 + 70 * np.tanh(radius(np.angle(places)) - abs(places)) + rng.normal(0, 5, ROWS.shape)
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    edge = (radius(angles) + outside) * np.exp(1j * angles)
    return image, np.column_stack([edge.imag + 80, edge.real + 90])


def wavy(seed):
    """A dark line with a lighter ground on one side, traced either way."""
    rng = np.random.default_rng(seed)
    phase = rng.uniform(0, 7)
    middle = 80 + 3 * np.sin(COLS / 6 + phase)
    image = 150 + 30 * np.tanh(ROWS - middle) - 80 * np.exp(-((ROWS - middle) ** 2) / 4) + rng.normal(0, 4, ROWS.shape)
    return image, np.column_stack([middle[0], COLS[0]])[20:160][:: (-1) ** seed]


@cache
def refiner_of(draw, curve, *options):
    drawn = (draw(seed, *options) for seed in range(4))
    return train_refiner([Traced(line, image.copy) for image, line in drawn], "", curve, GREY, error=1)


def roughly(line, curve):
    points = resample(line, curve.count, curve.closed)
    points[1:-1] += np.random.default_rng(0).normal(0, 1, (curve.count - 2, 2))
    return points


def assert_measures_true(found, truth):
    assert distances_to(found, truth, closed=True).mean() < 0.25
    assert abs(signed_area(found)) == pytest.approx(abs(signed_area(truth)), rel=0.01)
    assert length_of(found, closed=True) == pytest.approx(length_of(truth, closed=True), rel=0.02)


@pytest.mark.parametrize("outside", [0, 1.5])
def test_an_outline_runs_where_the_traces_did_in_any_direction_and_contrast(outside):
    image, truth = toothed(100, outside)
    rough = roughly(truth, RIM)
    assert length_of(rough, closed=True) < 0.95 * length_of(truth, closed=True)
    for pixels, points in ((image, rough), (0.01 * image + 3, rough[::-1])):
        assert_measures_true(refiner_of(toothed, RIM, outside).refine(pixels, points), truth)


@pytest.mark.parametrize("seed", [100, 101])
def test_a_ridge_is_followed_from_either_end_and_stays_on_its_landmarks(seed):
    image, truth = wavy(seed)
    found = refiner_of(wavy, VEIN).refine(image, roughly(truth, VEIN))
    assert distances_to(found, truth).mean() < 0.25
    np.testing.assert_allclose(found[[0, -1]], truth[[0, -1]])


def test_where_the_image_does_not_show_the_curve_it_is_only_smoothed():
    def unseen(seed):
        return np.random.default_rng(seed).normal(size=ROWS.shape), toothed(seed)[1]

    image, truth = unseen(100)
    rough = roughly(truth, RIM)
    found = refiner_of(unseen, RIM).refine(image, rough)
    assert len(found) == 8 * RIM.count
    assert distances_to(found, smoothed(rough, closed=True), closed=True).max() < 1e-9


@pytest.mark.parametrize(("shift", "size"), [(0, 1), (500, 1), (-40, 1), (50, 0)])
def test_a_blank_image_or_a_curve_that_is_off_it_or_collapsed_leaves_the_line_where_it_was(shift, size):
    rough = size * roughly(toothed(100)[1], RIM) + shift
    found = refiner_of(toothed, RIM, 0).refine(np.zeros(ROWS.shape), rough)
    assert distances_to(found, smoothed(rough, closed=True), closed=True).max() < 1


def test_a_stored_model_gives_its_count_of_points_to_scripts_and_the_dense_outline_to_files(tmp_path):
    drawn = {seed: toothed(seed) for seed in range(5)}
    landmarks = gp.Landmarks((), curves=(RIM,))
    objects = [labelled(seed, (), landmarks, traces={"rim": gp.Trace(line)}) for seed, (_, line) in drawn.items()]
    train_labelled({seed: image for seed, (image, _) in drawn.items()}, landmarks, objects).save(tmp_path / "m.gparts")
    model = gp.load_model(tmp_path / "m.gparts")
    image, truth = toothed(100)
    (first,) = model.detect(image)
    for found in (first, model.follow(image, first), model.refine(image, first.points, traces=first.traces)):
        assert found.traces["rim"].points.shape == (RIM.count, 2)
        assert distances_to(found.traces["rim"].points, truth, closed=True).mean() < 0.25
        trace = found.as_instance(objects[0].image, "0").traces["rim"]
        assert len(trace.confidence) == len(trace.points)
        assert_measures_true(trace.points, truth)


def test_a_dense_outline_can_be_dragged_again_and_again_without_growing():
    line = truth = toothed(100)[1]
    for _ in range(6):
        line = pulled(line, RIM, truth[0], truth[0], None)
    assert len(line) == 2000
    assert_measures_true(line, truth)


def test_the_best_path_is_the_best_of_all():
    scores = np.random.default_rng(0).normal(size=(5, 4))
    totals = {
        path: scores[range(5), path].sum() - 0.3 * (np.diff(path) ** 2).sum() for path in product(range(4), repeat=5)
    }
    total, path = best_path(scores, 0.3)
    assert totals[tuple(path)] == pytest.approx(total) == max(totals.values())
