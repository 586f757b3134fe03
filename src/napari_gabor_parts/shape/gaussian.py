"""A Gaussian over whole shapes, as in factor analysis, so that its cost grows only linearly with the landmarks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats

_MOST_FACTORS = 48
# A factor with less than this share of the variance of the noise tells next to nothing, and costs as much as any.
_WEAK = 0.5


@dataclass(frozen=True, eq=False)
class ShapeGaussian:
    """Landmark l lies at `mean[l] + basis[l] @ z`, for R standard normal factors z, plus noise of its own.

    Attributes
    ----------
    mean : (L, 2) array
    basis : (L, 2, R) array
    noise : (L, 2, 2) array
        Positive definite covariances.
    """

    mean: Floats
    basis: Floats
    noise: Floats

    def compressed(self) -> Self:
        """With only the strongest factors. What the others added to each landmark goes into its noise."""
        root = np.linalg.cholesky(self.noise)
        white = np.linalg.solve(root, self.basis).reshape(self.mean.size, -1)
        directions, lengths, _ = np.linalg.svd(white, full_matrices=False)
        basis = root @ (directions * lengths).reshape(*self.mean.shape, -1)
        kept = min(int((lengths**2 > _WEAK).sum()), _MOST_FACTORS)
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
        pulls = own @ offsets[..., None] - (shared @ (offsets.ravel() @ shared)).reshape(-1, 2, 1)
        return (covariances @ pulls)[..., 0], covariances

    @cached_property
    def precision(self) -> Floats:
        """The (2 L, 2 L) inverse covariance of the flattened shape."""
        own, shared, _ = self._precision
        return np.einsum("lm,lij->limj", np.eye(len(own)), own).reshape(len(shared), -1) - shared @ shared.T

    @cached_property
    def _precision(self) -> tuple[Floats, Floats, Floats]:
        """By Woodbury's identity it is `own - shared @ shared.T`. Last come the inverses of its diagonal blocks."""
        own = np.linalg.inv(self.noise)
        shared = own @ self.basis @ _posterior_root(self.basis, own)
        return own, shared.reshape(self.mean.size, -1), np.linalg.inv(own - shared @ shared.mT)


def _posterior_root(basis: Floats, precisions: Floats) -> Floats:
    """A square root of the factors' covariance, once the landmarks are seen with these (L, 2, 2) precisions."""
    count = basis.shape[2]
    information = np.eye(count) + basis.reshape(-1, count).T @ (precisions @ basis).reshape(-1, count)
    return np.linalg.inv(np.linalg.cholesky(information)).T
