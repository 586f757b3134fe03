"""A pictorial structure: a tree that links each landmark to the one that is most informative about its position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Integers
from ..compiled import kernel
from ..geometry import determinant

# Offsets follow Student's t with these degrees of freedom, so that a clear match can outweigh an unusual position.
_FREEDOM = 4.0
# The weight, in examples, of the prior that two landmarks move independently.
_PRIOR_EXAMPLES = 0.3


@dataclass(frozen=True, eq=False)
class ShapeTree:
    """A Chow-Liu tree over L landmarks, in the object space.

    The part models already include each landmark's own position prior. An edge therefore adds only the density of an
    offset divided by its density under independence, so a limb that moves by itself does not drag the body.
    """

    edges: Integers  # (L - 1, 2) parent and child, in order from the root
    offsets: Floats  # (L - 1, 2) the mean from parent to child
    together: Floats  # (L - 1, 2, 2) the offset's scale matrix in the examples
    independent: Floats  # (L - 1, 2, 2) the same if the two moved independently

    @classmethod
    def fit(cls, shapes: Floats, mean: Floats, skeleton: Sequence[Sequence[int]] = ()) -> Self:
        """Fit to (N, L, 2) aligned shapes, NaN where missing, by Prim's algorithm on the mutual information."""
        moves = shapes - mean
        own = _scatter(moves, np.zeros((2, 2)))
        sums = own[:, None] + own
        scatters = [_scatter(moves - moves[:, [parent]], prior) for parent, prior in enumerate(sums)]
        together = _widened(np.array(scatters))
        independent = _widened(sums)
        information = np.log(determinant(independent) / determinant(together)) / 2
        for first, second in skeleton:
            information[[first, second], [second, first]] += 0.5  # nats in favour of the lines of the skeleton

        joined = np.arange(len(mean)) == 0
        parents = np.zeros(len(mean), np.intp)
        order = []
        while not joined.all():
            gains = information[parents, np.arange(len(mean))]
            child = int(np.where(joined, -np.inf, gains).argmax())
            order.append(child)
            joined[child] = True
            parents[~joined & (information[child] > gains)] = child
        edge = parents[order], np.array(order)
        return cls(np.column_stack(edge), mean[order] - mean[edge[0]], together[edge], independent[edge])

    def marginals(self, places: Floats, log_probabilities: Floats) -> Floats:
        """(L, K) posterior probabilities of each landmark's (L, K, 2) candidate places, by belief propagation."""
        beliefs = np.exp(log_probabilities - log_probabilities.max(axis=1, keepdims=True))
        potentials = _potentials(places, self.edges, self.offsets, *np.linalg.inv([self.together, self.independent]))
        upwards = np.empty((len(self.edges), places.shape[1]))
        for edge, (parent, child) in reversed(list(enumerate(self.edges))):
            upwards[edge] = potentials[edge] @ beliefs[child]
            beliefs[parent] *= upwards[edge]
            beliefs[parent] /= beliefs[parent].sum()
        for edge, (parent, child) in enumerate(self.edges):
            beliefs[child] *= beliefs[parent] / upwards[edge] @ potentials[edge]
            beliefs[child] /= beliefs[child].sum()
        return beliefs


def _scatter(moves: Floats, prior: Floats) -> Floats:
    """(L, 2, 2) covariances of (N, L, 2) moves from the mean, shrunk towards `prior`."""
    counts = np.isfinite(moves[..., :1]).sum(axis=0)[..., None]
    known = np.nan_to_num(moves).swapaxes(0, 1)
    scatter = (known.mT @ known + _PRIOR_EXAMPLES * prior) / (np.maximum(counts, 2) - 1 + _PRIOR_EXAMPLES)
    return np.where(counts > 2, scatter, np.maximum(scatter, 0) * np.eye(2) + prior)


def _widened(covariances: Floats) -> Floats:
    variances = np.trace(covariances, axis1=-2, axis2=-1)[..., None, None] / 2
    blend = 0.9 * covariances + 0.1 * variances * np.eye(2)
    # New objects vary more than a few examples do, and in other directions.
    return 1.5 * blend + 0.04**2 * np.eye(2)


@kernel
def _potentials(places: Floats, edges: Integers, offsets: Floats, together: Floats, independent: Floats) -> Floats:
    """(L - 1, K, K) ratios of the two densities, given their inverse scale matrices, up to a constant."""
    count = places.shape[1]
    out = np.empty((len(edges), count, count))
    for edge in range(len(edges)):
        parent = places[edges[edge, 0]]
        child = places[edges[edge, 1]]
        for first in range(count):
            for second in range(count):
                row = child[second, 0] - parent[first, 0] - offsets[edge, 0]
                col = child[second, 1] - parent[first, 1] - offsets[edge, 1]
                ratio = _spread(independent, edge, row, col) / _spread(together, edge, row, col)
                out[edge, first, second] = ratio ** int(_FREEDOM / 2 + 1)
    return out


@kernel
def _spread(forms: Floats, edge: int, row: float, col: float) -> float:
    return _FREEDOM + forms[edge, 0, 0] * row**2 + 2 * forms[edge, 0, 1] * row * col + forms[edge, 1, 1] * col**2
