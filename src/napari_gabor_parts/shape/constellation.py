"""Where the landmarks lie relative to each other: the prior on whole shapes in the aligned object space."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..geometry import Poses, fit_transform, mahalanobis_squared, small_motions
from ..settings import Transform
from .alignment import remove_pose
from .extent import spread_out
from .gaussian import ShapeGaussian

# Ten shapes span few of the ways in which a shape can vary. Two terms stand in for the rest, and fade as
# examples are added: each landmark moving alone, and neighbours moving together.
_ALONE_AT_TEN = 1.5
_SMOOTH_AT_TEN = 0.06
_SMOOTH_REACH = 0.7
_LEAST_DEVIATION = 0.004
_BEND_REACH = 0.4
_KINK = 0.1
# The pose is all but free.
_POSE_DEVIATION = 0.3


@dataclass(frozen=True, eq=False)
class Constellation:
    """The shape prior, in units of the object's size.

    Attributes
    ----------
    transform : {"isometry", "similarity", "affinity", "projective"}
        The changes that count as pose.
    weights : (L,) array
        Each landmark's say in a pose.
    shapes : ShapeGaussian
        Widened to allow for shapes not yet seen.
    spread : (L, 2, 2) array
        Each landmark's own covariance, as seen in the examples.
    """

    transform: Transform
    weights: Floats
    shapes: ShapeGaussian
    spread: Floats

    @classmethod
    def fit(
        cls, transform: Transform, mean: Floats, weights: Floats, shapes: Floats, examples: int, on_curves: int = 0
    ) -> Self:
        """Fit to (N, L, 2) shapes, roughly aligned to `mean`, from this many independent `examples`.

        The last `on_curves` points are semilandmarks.
        """
        offsets = np.moveaxis(remove_pose(transform, mean, weights, shapes) - mean, 0, -1)
        known = np.isfinite(offsets)
        counts = np.maximum(known.sum(axis=2, keepdims=True), 1)
        centre = np.nansum(offsets, axis=2, keepdims=True) / counts
        seen = np.where(known, offsets - centre, 0) * np.sqrt(examples / max(examples - 1, 1) / counts)

        scarcity = 10 / max(examples, 4)
        variances = (seen**2).sum(axis=2)
        alone = _ALONE_AT_TEN * min(scarcity, 1) * (0.8 * variances + 0.2 * variances.mean()) + _LEAST_DEVIATION**2
        smooth = _SMOOTH_AT_TEN * np.sqrt(scarcity) * _smooth_motions(mean, _SMOOTH_REACH)
        factors = [seen, smooth]
        if on_curves:
            # A curve has no kinks, so a semilandmark moves mostly with its neighbours, and hardly alone.
            own = slice(len(mean) - on_curves, None)
            bends = np.sqrt((1 - _KINK) * alone[own, :, None]) * _smooth_motions(mean[own], _BEND_REACH)
            factors.append(np.pad(bends, [(own.start, 0), (0, 0), (0, 0)]))
            alone[own] *= _KINK
        gaussian = ShapeGaussian(mean + centre[..., 0], np.dstack(factors), alone[..., None] * np.eye(2))
        return cls(transform, weights, gaussian.compressed(), seen @ seen.mT)

    def refitted(self, shapes: Floats, examples: int, on_curves: int = 0) -> Self:
        """The same kind of constellation, fitted to other shapes."""
        return self.fit(self.transform, self.mean, self.weights, shapes, examples, on_curves)

    @property
    def mean(self) -> Floats:
        return self.shapes.mean

    @cached_property
    def posed(self) -> ShapeGaussian:
        """`shapes` with the pose left free to change a little."""
        motions = _POSE_DEVIATION * small_motions(self.transform, self.mean)
        return replace(self.shapes, basis=np.ascontiguousarray(np.dstack([self.shapes.basis, motions])))

    def pose_of(self, points: Floats, mirrored: Any, size: Any) -> Floats:
        """(..., 3, 3) transforms from the mean shape to (..., L, 2) points. An isometry keeps the given `size`."""
        if self.transform != "isometry":
            return fit_transform(self.transform, self.mean, points, self.weights, mirrored)
        scale = np.asarray(size)[..., None, None]
        matrices = fit_transform("isometry", self.mean * scale, points, self.weights, mirrored)
        matrices[..., :2] *= scale
        return matrices

    def poses_of(self, points: Floats, mirrored: Any) -> Poses:
        """The similarities that lay the mean shape on (..., L, 2) points, passing over NaN."""
        return Poses.of(fit_transform("similarity", self.mean, points, self.weights, mirrored).reshape(-1, 3, 3))

    def complete(self, shape: Floats) -> Floats:
        """An aligned (L, 2) shape with each NaN replaced by its most probable value, given the rest."""
        return self.posed.given(shape, np.zeros((2, 2))).mean

    def worst_distance(self, shape: Floats) -> float:
        """The largest Mahalanobis distance of a landmark of an aligned shape from where the others put it."""
        return float(np.sqrt(mahalanobis_squared(*self.posed.residuals(shape)).max()))


def _smooth_motions(mean: Floats, reach: float) -> Floats:
    """(L, 2, R) factors of a Gaussian process over the landmarks, by Nystrom's method from a few of them."""
    knots = spread_out(mean, 24)
    nearness = np.exp(-((mean[:, None] - mean[knots]) ** 2).sum(axis=-1) / (2 * reach**2))
    values, vectors = np.linalg.eigh(nearness[knots])
    strong = values > 1e-3
    return np.kron((nearness @ vectors[:, strong] / np.sqrt(values[strong]))[:, None], np.eye(2))
