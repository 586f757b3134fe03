import numpy as np
import pytest
from scipy import stats

from napari_gabor_parts.shape import tree as module
from napari_gabor_parts.shape.tree import ShapeTree

MEAN = np.random.default_rng(1).normal(size=(5, 2))
PARENTS = {3: 0, 1: 3, 2: 0, 4: 3}


@pytest.fixture
def shapes():
    """Each landmark moves with its parent, and a little by itself."""
    moves = np.random.default_rng(0).normal(0, 0.15, (300, 5, 2))
    for child, parent in PARENTS.items():
        moves[:, child] += moves[:, parent]
    return MEAN + moves


def links(tree):
    return set(map(frozenset, tree.edges.tolist()))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_tree_that_made_the_shapes_is_recovered(missing, shapes):
    shapes[np.random.default_rng(0).random(shapes.shape[:2]) < missing] = np.nan
    assert links(ShapeTree.fit(shapes, MEAN)) == set(map(frozenset, PARENTS.items()))


def test_the_skeleton_decides_where_the_shapes_do_not():
    skeleton = [(0, 4), (4, 2), (2, 1), (1, 3)]
    shapes = np.random.default_rng(0).normal(MEAN, 0.2, (100, 5, 2))
    assert links(ShapeTree.fit(shapes, MEAN, skeleton)) == set(map(frozenset, skeleton))


def test_marginals_are_the_sums_over_every_choice_of_places(shapes):
    rng = np.random.default_rng(0)
    tree = ShapeTree.fit(shapes, MEAN)
    places = rng.normal(MEAN[:, None], 0.3, (5, 3, 2))
    logs = rng.normal(size=(5, 3))
    choices = np.array(list(np.ndindex((3,) * 5)))
    chosen = places[np.arange(5), choices]
    joint = np.exp(logs[np.arange(5), choices].sum(axis=1))
    for (parent, child), offset, *scales in zip(tree.edges, tree.offsets, tree.together, tree.independent, strict=True):
        together, independent = (stats.multivariate_t(offset, scale, module._FREEDOM) for scale in scales)
        steps = chosen[:, child] - chosen[:, parent]
        joint *= together.pdf(steps) / independent.pdf(steps)
    expected = [np.bincount(column, joint / joint.sum()) for column in choices.T]
    np.testing.assert_allclose(tree.marginals(places, logs), expected)
