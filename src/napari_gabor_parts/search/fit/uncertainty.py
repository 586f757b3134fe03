"""From a posterior to error ellipses and confidences, calibrated on held-out training examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats
from ...geometry import ELLIPSE_90, Poses, mahalanobis_squared
from .refinement import Estimate

TOLERANCE = 0.06
"""A landmark counts as right within this share of the object's size."""

# How the logarithm of an error rises with each feature of a fit. Ten objects are too few to learn these slopes:
# they come from a regression over the benchmark sets, and each set did as well with those of the others.
_OWN_SHORTFALL = 0.2
_MEAN_SHORTFALL = 0.1
_OWN_AMBIGUITY = 0.28
_MEAN_AMBIGUITY = 0.5
_DISAGREEMENT = 0.2
_SHORTFALLS = -1, 3
_LEAST_SUPPORT = 0.02
# From very heavy tails to those of a Gaussian.
_TAIL_INDICES = 1.5, 3.7
# Each landmark's own few errors are pooled with this many typical ones.
_POOLED = 4
# The highest confidence of a hidden landmark, whose position the image cannot confirm.
_HIDDEN_CONFIDENCE = 0.3


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The calibration of L landmarks."""

    floors: Floats  # (L, 2, 2) in squared object sizes
    gain: float  # an error's covariance is `gain * (posterior + floors)`, and more where the fit is poor
    tail_index: float  # the shape parameter of the log-logistic distribution of an error's length
    usual_confidence: float  # the mean confidence of the visible landmarks of a typical held-out object

    @classmethod
    def fit(cls, estimates: Sequence[Estimate], truth: Floats) -> Self:
        """Fit to held-out estimates and their (N, L, 2) labels, NaN where there is none."""
        poses = Poses.join(each.pose for each in estimates)
        errors = poses.locate(np.array([each.points for each in estimates])) - poses.locate(truth)
        to_object = np.linalg.inv(poses.axes)[:, None]
        posteriors = to_object @ np.array([each.covariances for each in estimates]) @ to_object.mT
        inflation = np.array([_inflation(each) for each in estimates])
        floors, squared_distances = _fit_floors(errors / inflation[..., None], posteriors)
        median, ninth_decile = np.quantile(squared_distances, [0.5, 0.9], method="weibull") + 1e-3
        tail_index = np.clip(2 * np.log(9) / (np.log(ninth_decile / median) + 1e-9), *_TAIL_INDICES)
        draft = cls(floors, float(ninth_decile / ELLIPSE_90), float(tail_index), 0.0)
        return replace(draft, usual_confidence=float(np.median([draft._mean_confidence(each) for each in estimates])))

    def covariances(self, estimate: Estimate) -> Floats:
        """(L, 2, 2) of the errors, in image pixels."""
        axes = estimate.pose.axes[0]
        gains = self.gain * _inflation(estimate) ** 2
        return gains[:, None, None] * (estimate.covariances + axes @ self.floors @ axes.T)

    def chance_right(self, estimate: Estimate, covariances: Floats) -> Floats:
        """(L,) probability that each landmark is within the tolerance, if the object is there."""
        ninth_deciles = np.sqrt(ELLIPSE_90 / 2 * (covariances[:, 0, 0] + covariances[:, 1, 1]))
        odds_against = (ninth_deciles / (TOLERANCE * estimate.pose.sizes[0])) ** self.tail_index / 9
        chances = np.where(estimate.hidden, _HIDDEN_CONFIDENCE, 1) / (1 + odds_against)
        # Choosing the wrong mode of a heat map is a gross error, which the tails of an ellipse understate.
        return chances if estimate.support is None else chances * np.sqrt(estimate.support)

    def relative_confidence(self, estimate: Estimate) -> float:
        """The confidence of the visible landmarks as a share of the usual, up to 1."""
        confidence = self._mean_confidence(estimate)
        return confidence / self.usual_confidence if confidence < self.usual_confidence else 1.0

    def _mean_confidence(self, estimate: Estimate) -> float:
        chances = self.chance_right(estimate, self.covariances(estimate))
        seen = ~estimate.hidden
        return float(chances @ seen) / max(int(seen.sum()), 1)


def _inflation(estimate: Estimate) -> Floats:
    """(L,) how many times longer each error is expected to be than in a flawless fit."""
    shortfalls = estimate.shortfalls.clip(*_SHORTFALLS)
    logs = _OWN_SHORTFALL * shortfalls + _MEAN_SHORTFALL * shortfalls.sum() / len(shortfalls)
    if estimate.support is not None and estimate.disagreement is not None:
        ambiguity = -np.log(np.maximum(estimate.support, _LEAST_SUPPORT))
        logs += _OWN_AMBIGUITY * ambiguity + _MEAN_AMBIGUITY * ambiguity.mean()
        logs += _DISAGREEMENT * np.log1p(estimate.disagreement / TOLERANCE)
    return np.exp(logs)


def _fit_floors(errors: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
    """The floors of (N, L, 2) errors, and each error's squared Mahalanobis distance under those of the others."""
    known = np.isfinite(errors[..., 0])
    errors = np.nan_to_num(errors)
    lengths = np.linalg.norm(errors, axis=-1)
    # One gross error would otherwise set a landmark's ellipse.
    usual = np.ma.median(np.ma.masked_array(lengths, ~known), axis=0).filled(0) + np.median(lengths[known])
    capped = errors * np.minimum(1, 1.5 * usual / np.maximum(lengths, 1e-12))[..., None]
    squares = capped[..., :, None] * capped[..., None, :]
    pooled = _POOLED * np.eye(2) * (np.median(lengths[known]) ** 2 / (2 * np.log(2)) + 1e-10)
    total = squares.sum(axis=0) + pooled
    counts = known.sum(axis=0)[:, None, None] + _POOLED
    return total / counts, mahalanobis_squared(errors, posteriors + (total - squares) / (counts - 1))[known]
