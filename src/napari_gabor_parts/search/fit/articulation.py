"""Fitting landmarks that move far: heat maps give their rough positions, and the levels refine them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...appearance.context import ContextParts
from ...appearance.level import Level
from ...appearance.pyramid import Pyramid
from ...arrays import Flags, Floats
from ...geometry import mahalanobis_squared
from ...logistic import as_probability
from ...shape.constellation import Constellation, ShapeGaussian
from ...shape.tree import ShapeTree
from .refinement import Estimate, refine_under, usable_levels
from .uncertainty import TOLERANCE

_CANDIDATES = 80
# In object sizes: places further apart than this belong to different modes.
_MODE_RADIUS = 0.3
_LEAST_DEVIATION = 0.01
# A landmark is set free of the others once its squared Mahalanobis distance from them passes this.
_OUTLYING = 3.0
# A peak this far below the usual has an even chance of being the landmark.
_FAINT = 4.0


class Modes(NamedTuple):
    """Each landmark's best place in the object space, its covariance there, and the probability that it is near."""

    places: Floats
    covariances: Floats
    support: Floats


@dataclass(frozen=True, eq=False)
class Articulation:
    """Heat maps of the landmarks over the whole object, and the tree that makes them consistent."""

    parts: ContextParts
    tree: ShapeTree
    usual_peaks: Floats  # (L,) the highest score of each landmark's map in a typical training example
    mode_share: float = 0.15  # a refined point is moved this share of the way back to its mode
    local_share: float = 0.1  # and this share of the way to the local fit, if that is near

    def modes(self, scores: Floats, pinned: Floats | None = None) -> Modes:
        """Of the posterior, given the parts' (L, Q) maps. `pinned` are (L, 2) known places, and NaN elsewhere."""
        best = np.argpartition(-scores, _CANDIDATES, axis=1)[:, :_CANDIDATES]
        places = self.parts.crop.map_places[best]
        if pinned is not None:
            places = np.where(np.isnan(pinned[:, None]), places, pinned[:, None])
        heights = np.take_along_axis(scores, best, axis=1).astype(float)
        beliefs = self.tree.marginals(places, heights)
        modes = _modes(places, beliefs, float(self.parts.crop.frame.sizes[0]))
        # A map always has a best place, even if the landmark is in none of them.
        present = as_probability(heights.max(axis=1) - self.usual_peaks + _FAINT)
        return modes._replace(support=modes.support * present)

    def fit(
        self,
        constellation: Constellation,
        levels: Sequence[Level],
        pyramid: Pyramid,
        local: Estimate,
        pinned: Flags | None = None,
    ) -> Estimate:
        """Search the whole object for each landmark, in the pose that the `local` fit found, and refine the result."""
        pose = constellation.poses_of(local.points, local.pose.mirrored)
        free = np.ones((len(local.points), 1), bool) if pinned is None else ~pinned[:, None]
        maps = self.parts.log_probabilities(pyramid, pose)
        modes = self.modes(maps, np.where(free, np.nan, pose.locate(local.points)[0]))
        prior = _heavy_tailed(constellation.posed, modes).given(modes.places, modes.covariances)
        start = np.where(free, pose.place(prior.mean)[0], local.points)
        # The coarsest level would only repeat, less well, what the heat maps have given.
        finer = usable_levels(levels[1:] or levels, float(pose.sizes[0]))
        refined = refine_under(prior, lambda _: pose.matrices()[0], finer, pyramid, start, pinned)

        # The errors of the three estimates are partly independent, so their average is better than each.
        disagreement = np.linalg.norm(local.points - refined.points, axis=1) / pose.sizes[0]
        near = np.exp(-((disagreement[:, None] / _MODE_RADIUS) ** 2) / 2)
        to_mode = self.mode_share * (pose.place(modes.places)[0] - refined.points)
        to_local = self.local_share * near * (local.points - refined.points)
        points = refined.points + free * (to_mode + to_local)
        return replace(
            refined,
            pose=constellation.poses_of(points, pose.mirrored),
            points=points,
            hidden=(refined.hidden & (modes.support < 0.5)) | ~pyramid.holds(points),
            match=local.match,
            support=modes.support,
            disagreement=disagreement,
        )


def _modes(places: Floats, beliefs: Floats, pixel: float) -> Modes:
    """The position of least expected error: a geometric median, with the distance to far candidates capped."""
    points = places[..., 0] + 1j * places[..., 1]
    risks = np.minimum(np.abs(points[:, :, None] - points[:, None]), 2 * _MODE_RADIUS) @ beliefs[..., None]
    best = np.take_along_axis(points, risks.argmin(axis=1), axis=1)
    for _ in range(3):
        apart = np.abs(points - best)
        near = beliefs * np.exp(-((apart / _MODE_RADIUS) ** 2) / 2) + 1e-300
        weights = near / np.hypot(apart, 2 * pixel)
        best = (weights * points).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    offsets = places - best.view(float)[:, None]
    covariances = (offsets.mT * near[:, None]) @ offsets / near.sum(axis=1)[:, None, None]
    support = (beliefs * (np.abs(points - best) < TOLERANCE + pixel)).sum(axis=1)
    return Modes(best.view(float), covariances + _LEAST_DEVIATION**2 * np.eye(2), support)


def _heavy_tailed(prior: ShapeGaussian, modes: Modes) -> ShapeGaussian:
    """The prior with more noise for each landmark that is seen far from where the others put it.

    That is one way of writing Student's t. Such a landmark neither is pulled back nor drags the rest along.
    """
    extra = np.zeros_like(prior.noise)
    for _ in range(3):
        offsets, covariances = prior.widened(modes.covariances + extra).residuals(modes.places)
        excess = 1 - _OUTLYING / np.maximum(mahalanobis_squared(offsets, covariances - extra), _OUTLYING)
        extra = (excess * (offsets**2).sum(axis=1))[:, None, None] * np.eye(2)
    return prior.widened(extra)
