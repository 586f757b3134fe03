"""Recognising the scene around an object, where it is always much the same, as in a scanner or a rig."""

from dataclasses import dataclass

import numpy as np

from ...appearance.pyramid import Pyramid
from ...arrays import Floats
from ...geometry import Poses


@dataclass(frozen=True, eq=False)
class SceneContext:
    """The (side, side) `mean` brightness out to `reach` sizes around an object, as a unit vector about its mean.

    Unrelated scenes seldom correlate with it by more than `chance`.
    """

    reach: float
    mean: Floats
    chance: float = 0.6

    def likeness(self, pyramid: Pyramid, poses: Poses) -> Floats:
        """(N,) towards 1 where the scene is that of training, and 0 where it tells nothing."""
        correlations = self.mean.ravel() @ plain_looks(pyramid, poses, self.reach, len(self.mean))
        return np.maximum(correlations - self.chance, 0) / (1 - self.chance)


def plain_looks(pyramid: Pyramid, poses: Poses, reach: float, side: int) -> Floats:
    """(side * side, N) unit vectors of the low-pass brightness around each pose, about its mean."""
    steps = (np.arange(side) - (side - 1) / 2) * (2 * reach / side)
    values = pyramid.patches(poses.centres, poses.axes, steps, steps).reshape(side * side, -1)
    values -= values.sum(axis=0) / len(values)
    return values / (np.sqrt(np.einsum("dn,dn->n", values, values)) + pyramid.rounding * side)
