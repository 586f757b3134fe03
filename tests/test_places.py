from itertools import product
from pathlib import Path

import numpy as np

import napari_gabor_parts as gp
from napari_gabor_parts import places
from napari_gabor_parts.labels import Source

ROD = np.array([[0.0, 0.0], [0.0, 50.0], [4.0, 100.0]])


def at(points, **fields):
    return gp.Instance(gp.ImageRef(Path("/a.png")), "0", np.array(points), (Source.HAND,) * len(points), **fields)


def test_neighbours_are_those_whose_grown_bounds_overlap():
    rng = np.random.default_rng(0)
    clouds = rng.uniform(0, 600, (2, 40, 1, 2)) + rng.normal(size=(2, 40, 3, 2)) * rng.uniform(1, 40, (2, 40, 1, 1))
    clouds[:, 0] = np.nan

    def overlap(first, second):
        reach = 5 + 0.3 * sum(np.hypot(*np.ptp(cloud, axis=0)) for cloud in (first, second))
        return (np.maximum(first.min(0) - second.max(0), second.min(0) - first.max(0)) <= reach).all()

    expected = [(row, col) for row, col in product(range(40), repeat=2) if overlap(clouds[0, row], clouds[1, col])]
    assert len(expected) > 20
    assert places.neighbours([*map(at, clouds[0])], [*map(at, clouds[1])], margin=5) == expected


def test_a_large_table_of_distances_equals_one_made_row_by_row():
    these, those = np.random.default_rng(0).uniform(0, 100, (2, 150, 5, 2))
    expected = [places.distance(place, those) for place in these]
    np.testing.assert_allclose(places.distances(list(these), list(those)), expected)


def test_the_median_distance_ignores_a_slip_and_counts_curves():
    slipped = ROD + np.array([[2, 0], [2, 0], [60, 0]])
    assert places.median_distance(at(ROD), at(slipped)) == 2
    lines = [at(np.empty((0, 2)), traces={"edge": gp.Trace(ROD[:2] + np.array([shift, 0]))}) for shift in (0, 3)]
    assert places.median_distance(*lines) == 3
    assert places.median_distance(at(ROD), lines[0]) == np.inf


def test_an_object_labelled_end_for_end_is_still_paired_and_its_neighbour_is_not():
    rod = at(ROD)
    turned = at(ROD[::-1])
    assert places.pair_by_place([rod], [at(ROD + np.array([40, 0])), turned]) == {rod: turned}


def test_the_two_assignments_differ_where_the_best_pair_leaves_a_bad_one():
    assert places.nearest_pairs(np.array([[1.0, 2.0], [2.0, 9.0]]), 10) == [(0, 1), (1, 0)]
    assert places.greedy_pairs([(0, 0), (0, 1), (1, 0), (1, 1)]) == {0: 0, 1: 1}
