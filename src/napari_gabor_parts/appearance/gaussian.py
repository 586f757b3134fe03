"""The default part model: a Gaussian for the part against a Gaussian for its surroundings.

The two share one covariance, so their log likelihood ratio is linear in the features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..arrays import Floats, Integers
from ..compiled import kernel
from ..simd import LANES, load, store
from .features import PLANES, Descriptor, PartSamples

# Ten examples cannot determine a covariance, so most of it comes from the part's surroundings.
_LEAST_OWN_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class GaussianParts:
    """Log likelihood ratios `weights[:, p] @ vector + offsets[p]`: (D, P) and (P,) float32 arrays."""

    kind: ClassVar[str] = "gaussian"
    weights: Floats
    offsets: Floats

    def score(self, descriptor: Descriptor, field: Floats) -> Floats:
        """(N, rows, cols) log ratios in a field of N windows, which take the P parts in turn."""
        border = 2 * descriptor.reach
        _, rows, cols, count = field.shape
        out = np.empty((rows - border, (cols - border) * count), np.float32)
        _correlate(field.reshape(-1, rows, cols * count), descriptor.taps, count, *self._in_lanes, out)
        return out.reshape(rows - border, -1, count).transpose(2, 0, 1)

    @cached_property
    def _in_lanes(self) -> tuple[Floats, Floats]:
        """The weights and offsets, with the parts repeated so that a vector can start at any of them."""
        parts = np.arange(len(self.offsets) + LANES) % len(self.offsets)
        return self.weights.take(parts, axis=1), self.offsets[parts]

    def only(self, part: int) -> Self:
        """The model of one part."""
        return type(self)(self.weights[:, [part]].copy(), self.offsets[[part]])


def fit_gaussian_parts(samples: PartSamples, folds: Sequence[Integers]) -> list[GaussianParts]:
    """The model of all the samples, then one for each fold with that fold left out."""
    known = samples.known[..., None]
    counts = known.sum(axis=1, keepdims=True, dtype=np.float32)
    mean = (samples.parts * known).sum(axis=1, keepdims=True) / np.maximum(counts, 1)
    residuals = (samples.parts - mean) * known
    _, examples, length = samples.parts.shape
    own = max(_LEAST_OWN_SHARE, examples / (examples + 4 * length))
    own_weight = own / np.maximum(counts, 1)

    around = samples.around
    scarcity = min(10 / examples, 2) ** 0.5
    pooled = 0.5 * scarcity  # the share of the surroundings of all parts
    covariance = around.covariance * ((1 - pooled) * (1 - own))
    covariance += around.covariance.mean(axis=0) * (pooled * (1 - own))
    covariance += own_weight * (residuals.mT @ residuals)
    diagonal = np.einsum("pdd->pd", covariance)
    diagonal += 0.15 * scarcity**1.5 * diagonal.mean(axis=1, keepdims=True) + 1e-6  # a ridge

    held = np.concatenate([np.empty(0, np.intp), *folds])
    wanted = np.concatenate([(mean - around.mean[:, None]) * (counts > 0), residuals[:, held]], axis=1)
    solved = np.linalg.solve(covariance, wanted.mT).mT
    weights = [solved[:, :1]]
    ends = np.cumsum([1, *map(len, folds)])
    for fold, start, end in zip(folds, ends[:-1], ends[1:], strict=True):
        left = counts - known[:, fold].sum(axis=1, keepdims=True, dtype=np.float32)
        weights.append(_without(wanted[:, start:end], solved[:, start:end], solved[:, :1], left, own_weight))
    return [GaussianParts(np.ascontiguousarray(fit[:, 0].T), -(fit[:, 0] * around.mean).sum(axis=1)) for fit in weights]


def _without(residuals: Floats, solved: Floats, weights: Floats, left: Floats, own_weight: Floats) -> Floats:
    """Remove samples from the mean and, by Woodbury's identity, from the covariance."""
    root = np.sqrt(np.maximum(left, 1))
    removed, solved = (np.concatenate([a, a.sum(axis=1, keepdims=True) / root], axis=1) for a in (residuals, solved))
    shifted = weights - solved[:, -1:] / root
    core = np.eye(removed.shape[1], dtype=np.float32) / own_weight - removed @ solved.mT
    return (shifted + np.linalg.solve(core, removed @ shifted.mT).mT @ solved) * (left > 0)


@kernel
def _correlate(field: Floats, taps: Integers, count: int, weights: Floats, offsets: Floats, out: Floats) -> None:
    """Sum the weighted features at each tap. Rows hold cols * `count` values, with the windows innermost."""
    rows, length = out.shape
    parts = len(offsets) - LANES
    for at in range(0, length, LANES):
        for row in range(rows):
            store(out, (row, at), load(offsets, at % parts))
    for feature in range(0, len(field), PLANES):
        for tap in range(len(taps)):
            down = taps[tap, 0]
            first = tap * len(field) + feature
            for at in range(0, length, LANES):
                col = at + taps[tap, 1] * count
                part = at % parts
                real = load(weights, (first, part))
                imaginary = load(weights, (first + 1, part))
                magnitude = load(weights, (first + 2, part))
                for row in range(rows):
                    total = load(out, (row, at))
                    total += load(field, (feature, down + row, col)) * real
                    total += load(field, (feature + 1, down + row, col)) * imaginary
                    total += load(field, (feature + 2, down + row, col)) * magnitude
                    store(out, (row, at), total)
