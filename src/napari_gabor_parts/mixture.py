"""Gaussian mixtures of real or circular complex vectors, fitted by the algorithm of Figueiredo and Jain (2002)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its subpackages are slow to import, and load only on first use.
from numpy.typing import NDArray

from .arrays import Floats

Vectors = NDArray[np.inexact[Any]]
"""Real or complex, with the D dimensions last."""

_QUANTILE_DRAWS = 4096


@dataclass(frozen=True, eq=False)
class Mixture:
    """C Gaussians in D dimensions (Riabchenko and Kamarainen, Eq. 6-8). Complex if `means` is."""

    weights: Floats  # (C,), summing to 1
    means: Vectors  # (C, D)
    covariances: Vectors  # (C, D, D), Hermitian and positive definite

    @cached_property
    def whitening(self) -> Vectors:
        """(C, D, D) inverse Cholesky factors: `whitening[c] @ (x - means[c])` has unit covariance."""
        return np.linalg.inv(np.linalg.cholesky(self.covariances))

    @property
    def exponent(self) -> float:
        """The factor on the squared Mahalanobis distance. A complex dimension counts as two real ones."""
        return 1.0 if np.iscomplexobj(self.means) else 0.5

    @cached_property
    def log_peaks(self) -> Floats:
        """(C,) the log of each weighted component at its own mean."""
        log_roots = np.log(np.einsum("cdd->cd", self.whitening).real).sum(axis=1)
        log_volume = self.means.shape[1] * math.log(math.pi / self.exponent) - 2 * log_roots
        return np.log(self.weights) - self.exponent * log_volume

    def log_density(self, x: Vectors) -> Floats:
        """(...) log densities of (..., D) vectors (Eq. 7)."""
        return np.logaddexp.reduce(self.log_components(x), axis=-1)

    def log_components(self, x: Vectors) -> Floats:
        """(..., C) the log of each weighted component at (..., D) vectors."""
        return self.log_peaks - self._drops(x)

    def confidence(self, x: Vectors) -> Floats:
        """(...) the probability mass that lies where the density is no higher than at the (..., D) vectors.

        It is 1 at the highest mode and falls to 0 (Kamarainen et al., Section 2.1). It is exact for one
        component; for several it is read from a fixed sample, to about 0.01.
        """
        if len(self.weights) == 1:
            return scipy.special.gammaincc(self.exponent * self.means.shape[1], self._drops(x)[..., 0])
        return np.interp(self.log_density(x), *self._quantiles, left=0)

    def _drops(self, x: Vectors) -> Floats:
        """(..., C) how far each component's log density is below its peak."""
        white = (np.reshape(x, (-1, self.means.shape[1])) - self.means[:, None]) @ self.whitening.mT
        return self.exponent * np.vecdot(white, white).real.T.reshape(*np.shape(x)[:-1], len(self.weights))

    @cached_property
    def _quantiles(self) -> tuple[Floats, Floats]:
        """Rising log densities of draws from every component, and the mass at or below each."""
        count, dimensions = self.means.shape
        real, imaginary = np.random.default_rng(0).standard_normal((2, count, _QUANTILE_DRAWS, dimensions))
        white = (real + 1j * imaginary) / math.sqrt(2) if np.iscomplexobj(self.means) else real
        heights = self.log_density(self.means[:, None] + white @ np.linalg.cholesky(self.covariances).mT).ravel()
        order = heights.argsort()
        mass = self.weights[order // _QUANTILE_DRAWS].cumsum()
        return heights[order], mass / mass[-1]


class Prior(NamedTuple):
    """A positive definite (D, D) `covariance` to shrink towards, which is worth `weight` > 0 samples."""

    covariance: Vectors
    weight: float


def fit_gaussian(samples: Vectors, prior: Prior) -> Mixture:
    """The mixture of one component, for (N, D) samples."""
    mean, covariance = _estimate(samples, np.ones(len(samples)), prior)
    return Mixture(np.ones(1), mean[None], covariance[None])


def fit_mixture(samples: Vectors, prior: Prior, most_components: int, rng: np.random.Generator) -> Mixture:
    """The mixture of minimum message length for one or more finite (N, D) samples.

    As published, a component is removed unless it has half as many samples as parameters, which on a few examples
    leaves none. Here the last component is always kept, and every covariance is shrunk towards the prior.
    """
    count = min(most_components, int(len(samples) / _half_parameters(samples)))
    best = fit_gaussian(samples, prior)
    if count < 2:
        return best
    mixture = _start(samples, count, best.covariances[0].diagonal().real.max() / 10, rng)
    while len(mixture.weights) > 1:
        mixture = _converge(mixture, samples, prior)
        best = min(best, mixture, key=lambda fit: message_length(fit, samples))
        kept = mixture.weights.argsort()[1:]
        weights = mixture.weights[kept]
        mixture = Mixture(weights / weights.sum(), mixture.means[kept], mixture.covariances[kept])
    return best


def refit_mixture(mixture: Mixture, samples: Vectors, prior: Prior) -> Mixture:
    """One step of expectation-maximisation on other (N, D) samples."""
    shares = scipy.special.softmax(mixture.log_components(samples), axis=1).T
    shares = shares[shares.sum(axis=1) > 1e-6]
    means, covariances = zip(*(_estimate(samples, share, prior) for share in shares), strict=True)
    return Mixture(shares.sum(axis=1) / shares.sum(), np.array(means), np.array(covariances))


def message_length(mixture: Mixture, samples: Vectors) -> float:
    """Nats needed to encode the mixture and then the (N, D) samples: the cost that `fit_mixture` lowers."""
    half = _half_parameters(samples)
    components = len(mixture.weights)
    parameters = half * np.log(mixture.weights).sum() + (half + 0.5) * components * math.log(len(samples))
    return float(parameters - mixture.log_density(samples).sum())


def _half_parameters(samples: Vectors) -> float:
    """Half the real numbers in one mean and covariance (Eq. 9)."""
    dimensions = samples.shape[1]
    return dimensions * (dimensions + 2) / 2 if np.iscomplexobj(samples) else dimensions * (dimensions + 3) / 4


def _estimate(samples: Vectors, shares: Floats, prior: Prior) -> tuple[Vectors, Vectors]:
    """The mean and shrunk covariance of a component that has these (N,) shares of the samples."""
    mean = shares @ samples / shares.sum()
    centred = samples - mean
    scatter = (centred.T * shares) @ centred.conj() + prior.weight * prior.covariance
    return mean, (scatter + scatter.conj().T) / (2 * (shares.sum() + prior.weight))


def _start(samples: Vectors, count: int, variance: float, rng: np.random.Generator) -> Mixture:
    """Spherical components on samples drawn far from each other, as in k-means++."""
    chosen = [rng.choice(len(samples))]
    for _ in range(count - 1):
        gaps = (abs(samples - samples[chosen, None]) ** 2).sum(axis=2).min(axis=0) + 1e-9 * variance
        chosen.append(rng.choice(len(samples), p=gaps / gaps.sum()))
    covariance = variance * np.eye(samples.shape[1], dtype=samples.dtype)
    return Mixture(np.full(count, 1 / count), samples[chosen], np.tile(covariance, (count, 1, 1)))


def _converge(start: Mixture, samples: Vectors, prior: Prior) -> Mixture:
    """Component-wise expectation-maximisation, so that the samples of a removed component can support the next."""

    def log_density(component: int) -> Floats:
        return Mixture(np.ones(1), means[[component]], covariances[[component]]).log_density(samples)

    weights = start.weights.copy()
    means = start.means.copy()
    covariances = start.covariances.copy()
    logs = np.array([log_density(component) for component in range(len(weights))])
    previous = -math.inf
    for _ in range(100):
        active = np.flatnonzero(weights).tolist()
        for component in active:
            joint = weights[:, None] * np.exp(logs - logs.max(axis=0))
            shares = joint / joint.sum(axis=0)
            supports = np.maximum(shares.sum(axis=1) - _half_parameters(samples), 0)
            # The last component has every sample, which is always enough to keep it.
            if supports[component]:
                weights[component] = supports[component] / supports.sum()
                means[component], covariances[component] = _estimate(samples, shares[component], prior)
                logs[component] = log_density(component)
            else:
                weights[component] = 0
                logs[component] = -math.inf
            weights /= weights.sum()
        top = logs.max(axis=0)
        likelihood = (top + np.log(weights @ np.exp(logs - top))).mean()
        # The tolerance is absolute, in nats per sample, since a log likelihood has no natural zero.
        if weights[active].all() and abs(likelihood - previous) < 1e-4:
            break
        previous = likelihood
    return Mixture(weights[weights > 0], means[weights > 0], covariances[weights > 0])
