"""Priors on where the points lie in the object space: all together, or each part independently."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..geometry import Poses, determinant, fit_transform, mahalanobis_squared, small_motions
from ..mixture import Mixture, Prior, fit_mixture
from ..settings import Spatial, Transform
from .alignment import remove_pose
from .extent import spread_out

# Ten shapes span few of the ways in which a shape can vary. Two terms approximate the rest, and fade as
# examples are added: each landmark moving alone, and neighbours moving together.
_ALONE_AT_TEN = 1.5
_SMOOTH_AT_TEN = 0.06
_LEAST_DEVIATION = 0.004
_KINK = 0.1

# New objects vary more than a few examples do, and candidates have errors of their own.
_WIDENING = 1.5


@dataclass(frozen=True, eq=False)
class ShapeGaussian:
    """A factor model of whole shapes, whose cost grows only linearly with the number of landmarks.

    Landmark l lies at `mean[l] + basis[l] @ z`, for R standard normal factors z, plus independent noise.
    """

    mean: Floats  # (L, 2)
    basis: Floats  # (L, 2, R)
    noise: Floats  # (L, 2, 2) positive definite covariances

    def compressed(self) -> Self:
        """With only the strongest factors. What the others added to each landmark goes into its noise."""
        root = np.linalg.cholesky(self.noise)
        white = np.linalg.solve(root, self.basis).reshape(self.mean.size, -1)
        directions, lengths, _ = np.linalg.svd(white, full_matrices=False)
        basis = root @ (directions * lengths).reshape(*self.mean.shape, -1)
        # A factor with under half the variance of the noise says little, and costs as much time as any other.
        kept = min(int((lengths**2 > 0.5).sum()), 48)
        strong, weak = np.split(basis, [kept], axis=2)
        return type(self)(self.mean, np.ascontiguousarray(strong), self.noise + weak @ weak.mT)

    def widened(self, noise: Floats) -> Self:
        """With more (L, 2, 2) noise."""
        return replace(self, noise=self.noise + noise)

    @property
    def marginals(self) -> Floats:
        """(L, 2, 2) covariance of each landmark."""
        return self.basis @ self.basis.mT + self.noise

    def given(self, points: Floats, errors: Floats) -> Self:
        """The posterior, once (L, 2) `points` are observed with (L, 2, 2) error covariances. NaN is not observed."""
        known = np.isfinite(points[:, :1, None])
        offsets = np.nan_to_num(points - self.mean)[..., None]
        precisions = np.linalg.inv(self.noise + errors) * known
        root = _posterior_root(self.basis, precisions)
        basis = self.basis @ root
        explained = basis @ (basis.mT @ precisions @ offsets).sum(axis=0)
        gains = self.noise @ precisions
        mean = self.mean + (explained + gains @ (offsets - explained))[..., 0]
        return type(self)(mean, basis - gains @ basis, self.noise - gains @ self.noise)

    def residuals(self, shape: Floats) -> tuple[Floats, Floats]:
        """How far each landmark of an (L, 2) shape is from where the others put it, and the (L, 2, 2) covariances."""
        own, shared, covariances = self._precision
        offsets = shape - self.mean
        gradient = own @ offsets[..., None] - (shared @ (offsets.ravel() @ shared)).reshape(-1, 2, 1)
        return (covariances @ gradient)[..., 0], covariances

    @cached_property
    def precision(self) -> Floats:
        """The (2 L, 2 L) inverse covariance of the flattened shape."""
        own, shared, _ = self._precision
        return np.einsum("lm,lij->limj", np.eye(len(own)), own).reshape(len(shared), -1) - shared @ shared.T

    @cached_property
    def _precision(self) -> tuple[Floats, Floats, Floats]:
        """The precision as `own - shared @ shared.T`, by Woodbury's identity, and its inverted diagonal blocks."""
        own = np.linalg.inv(self.noise)
        shared = own @ self.basis @ _posterior_root(self.basis, own)
        return own, shared.reshape(self.mean.size, -1), np.linalg.inv(own - shared @ shared.mT)


def _posterior_root(basis: Floats, precisions: Floats) -> Floats:
    """A square root of the factors' covariance, once the landmarks are seen with these (L, 2, 2) precisions."""
    count = basis.shape[2]
    information = np.eye(count) + basis.reshape(-1, count).T @ (precisions @ basis).reshape(-1, count)
    return np.linalg.inv(np.linalg.cholesky(information)).T


@dataclass(frozen=True, eq=False)
class Constellation:
    """The joint prior on shape that fitting uses, in units of the object's size."""

    transform: Transform  # the changes that count as pose
    weights: Floats  # (L,) of each landmark in fitting a pose
    shapes: ShapeGaussian  # widened to allow for shapes not yet seen
    spread: Floats  # (L, 2, 2) each landmark's covariance in the examples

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
        smooth = _SMOOTH_AT_TEN * np.sqrt(scarcity) * _smooth_motions(mean, reach=0.7)
        factors = [seen, smooth]
        if on_curves:
            # A curve has no kinks, so a semilandmark moves mostly with its neighbours, and hardly alone.
            own = slice(len(mean) - on_curves, None)
            bends = np.sqrt((1 - _KINK) * alone[own, :, None]) * _smooth_motions(mean[own], reach=0.4)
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
        """`shapes` with a weak prior on the pose, so that it is almost free to change."""
        motions = 0.3 * small_motions(self.transform, self.mean)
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
        """The similarities that lay the mean shape on (..., L, 2) points, ignoring NaN."""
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


@dataclass(frozen=True, eq=False)
class PartPositions:
    """The papers' constellation of P independent parts, which serves stage 2 (Kamarainen et al., Eq. 2).

    Each part has a Gaussian with (P, 2) `means` and (P, 2, 2) `spread`, or else one of the `mixtures`.
    """

    means: Floats
    spread: Floats
    mixtures: tuple[Mixture, ...]

    @classmethod
    def fit(cls, kind: Spatial, means: Floats, seen: Floats) -> Self:
        """Fit to the (E, P, 2) positions `seen` in the examples."""
        offsets = seen - means
        least = 0.05**2 * np.eye(2)
        spread = _WIDENING * np.einsum("epi,epj->pij", offsets, offsets) / len(seen) + least
        if kind == "gaussian":
            return cls(means, spread, ())
        most = int(np.clip(len(seen) // 8, 1, 4))  # a component for every eight examples
        rng = np.random.default_rng(0)
        fits = [fit_mixture(part, Prior(least, 1), most, rng) for part in seen.swapaxes(0, 1)]
        return cls(means, spread, tuple(Mixture(m.weights, m.means, _WIDENING * m.covariances + least) for m in fits))

    @cached_property
    def variances(self) -> Floats:
        """(P,) along one axis."""
        return np.trace(self.spread, axis1=1, axis2=2) / 2

    def log_density(self, points: Floats) -> Floats:
        """Of (..., P, C, 2) candidates, each under its own part (Riabchenko and Kamarainen, Eq. 10)."""
        if self.mixtures:
            return np.stack([m.log_density(points[..., part, :, :]) for part, m in enumerate(self.mixtures)], axis=-2)
        return -self._distances(points) / 2 - np.log(2 * np.pi * np.sqrt(determinant(self.spread)))[:, None]

    def confidence(self, points: Floats) -> Floats:
        """The probability mass that is less dense than each of the (..., P, C, 2) candidates."""
        if self.mixtures:
            return np.stack([m.confidence(points[..., part, :, :]) for part, m in enumerate(self.mixtures)], axis=-2)
        return np.exp(-self._distances(points) / 2)

    def _distances(self, points: Floats) -> Floats:
        return mahalanobis_squared(points - self.means[:, None], self.spread[:, None])
