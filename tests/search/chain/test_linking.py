from itertools import product

import numpy as np
import pytest

from napari_gabor_parts.search.chain import linking
from napari_gabor_parts.search.chain.linking import LENGTH, STATIONS, Graph, Links, Nodes
from napari_gabor_parts.shape.midline import distances_between, headings_of

LINKS = Links(bend=0.3, length=0.1)
STRAIGHT = np.linspace(-LENGTH / 2, LENGTH / 2, STATIONS) + 0j


def nodes_on(*lines):
    """Ends gain as either end, and the other points as any other station."""
    is_end = np.isin(np.arange(STATIONS), [0, STATIONS - 1])
    gains = np.tile(np.where(is_end[:, None] == is_end, 2.0, -2.0), (2 * len(lines), 1))
    return Nodes(np.concatenate(lines), headings_of(np.array(lines)).ravel(), gains)


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    gains, costs = rng.normal(size=(4, 5)), rng.random((4, 4))
    starts, ends = np.indices(costs.shape).reshape(2, -1)
    totals, _ = linking._viterbi(gains, starts, ends, costs.ravel())
    values = [gains[path, range(5)].sum() - costs[path[:-1], path[1:]].sum() for path in product(range(4), repeat=5)]
    assert totals[:, -1].max() == pytest.approx(max(values))


def test_two_chains_are_preferred_to_a_better_one_that_overlaps_both():
    costs = np.array([[0, 9, 9], [9, 0, 0], [9, 0, 0.0]])
    choices, totals = linking._choices(np.array([10, 7, 7.0]), costs)
    assert choices[totals.argmax()].tolist() == [False, True, True]
    assert totals.max() == 14


@pytest.mark.parametrize("angle", [0.7, 1.5])
def test_bodies_that_cross_are_each_found_once(angle):
    lines = STRAIGHT, STRAIGHT * np.exp(1j * angle) + 7
    found = Graph(nodes_on(*lines), LINKS).explain().places
    assert len(found) == 2
    assert max(distances_between(found, line).min() for line in lines) < 1


def test_no_nodes_make_no_chains():
    nothing = Nodes(np.empty(0, complex), np.empty(0, complex), np.empty((0, STATIONS)))
    assert Graph(nothing, LINKS).explain().places.shape == (0, STATIONS)
