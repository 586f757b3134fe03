"""Where each part lies on its own, in the object space: the papers' constellation of independent parts.

It serves the align stage. Fitting has the joint `Constellation`, and the wide search a `ShapeTree`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats
from ..geometry import determinant, mahalanobis_squared
from ..mixture import Mixture, fit_mixture
from ..settings import Spatial

# New objects stray further than a few examples do, and a candidate is itself placed only so well.
_WIDENING = 1.5
_LEAST_DEVIATION = 0.05
_EXAMPLES_A_COMPONENT = 8
_MOST_COMPONENTS = 4


@dataclass(frozen=True, eq=False)
class PartPositions:
    """The density of each of P parts: a Gaussian with (P, 2) `means` and (P, 2, 2) `spread`, or else `mixtures`."""

    means: Floats
    spread: Floats
    mixtures: tuple[Mixture, ...]

    @classmethod
    def fit(cls, kind: Spatial, means: Floats, seen: Floats) -> Self:
        """Fit to the (E, P, 2) positions `seen` in the examples."""
        offsets = seen - means
        least = _LEAST_DEVIATION**2 * np.eye(2)
        spread = _WIDENING * np.einsum("epi,epj->pij", offsets, offsets) / len(seen) + least
        if kind == "gaussian":
            return cls(means, spread, ())
        most = int(np.clip(len(seen) // _EXAMPLES_A_COMPONENT, 1, _MOST_COMPONENTS))
        rng = np.random.default_rng(0)
        fits = [
            fit_mixture(part, prior=least, prior_count=1, most_components=most, rng=rng) for part in seen.swapaxes(0, 1)
        ]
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
