"""From a posterior to error ellipses and confidences that held-out training examples bear out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats
from ...geometry import ELLIPSE_90, Poses, mahalanobis_squared
from ...logistic import as_log_odds, as_probability, fit_logistic
from .estimate import Estimate

TOLERANCE = 0.06
"""A landmark counts as right within this share of the object's size."""

UNCALIBRATED = np.array([0.0, 1.0, 0.0, -1.0])
"""The weights of a landmark's signs before any are learnt: its ellipse is believed, and a poor match doubted."""

# A wide search meets more kinds of rival than the few held-out examples show, so it starts from some doubt.
_WITH_RIVALS = np.array([-1.0, 0.3, 0.7, -0.5])
_WEIGHT_DEVIATION = 0.25
# No one sign counts for more log odds than this.
_SUREST = 4.0
# Each deviation of shortfall, within these bounds, multiplies an error's variance by about e.
_SHORTFALLS = -0.3, 1.7
# Each landmark's own few errors are pooled with this many typical ones.
_POOLED = 4
# A hidden landmark may be right, but nothing seen says so.
_HIDDEN_CONFIDENCE = 0.3


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The calibration of L landmarks.

    Attributes
    ----------
    floors : (L, 2, 2) array
        In squared object sizes.
    gain : float
        An error's covariance is `gain * (posterior + floors)`, and more where the landmark matches poorly.
    weights : (4,) array
        The log odds that a landmark is right are linear in 1, those by its ellipse, those against rival places,
        and how much worse than the other landmarks it matches.
    """

    floors: Floats
    gain: float
    weights: Floats

    @classmethod
    def fit(cls, estimates: Sequence[Estimate], truth: Floats) -> Self:
        """Fit to held-out estimates and their (N, L, 2) labels, NaN where there is none."""
        poses = Poses.join(each.pose for each in estimates)
        errors = poses.locate(np.array([each.points for each in estimates])) - poses.locate(truth)
        to_object = np.linalg.inv(poses.axes)[:, None]
        posteriors = to_object @ np.array([each.covariances for each in estimates]) @ to_object.mT
        inflation = np.array([_inflation(each) for each in estimates])
        floors, gain = _fit_ellipses(errors / np.sqrt(inflation[..., None]), posteriors)
        draft = cls(floors, gain, UNCALIBRATED if estimates[0].support is None else _WITH_RIVALS)

        lengths = np.linalg.norm(errors, axis=-1)
        judged = np.isfinite(lengths) & ~np.array([each.hidden for each in estimates])
        signs = np.array([_signs(each, draft.covariances(each)) for each in estimates])[judged]
        deviations = np.full(len(draft.weights), _WEIGHT_DEVIATION)
        weights = fit_logistic(signs, lengths[judged] < TOLERANCE, np.ones(len(signs)), draft.weights, deviations)
        return replace(draft, weights=weights)

    def covariances(self, estimate: Estimate) -> Floats:
        """(L, 2, 2) of the errors, in image pixels."""
        axes = estimate.pose.axes[0]
        return (self.gain * _inflation(estimate))[:, None, None] * (estimate.covariances + axes @ self.floors @ axes.T)

    def chance_right(self, estimate: Estimate, covariances: Floats) -> Floats:
        """(L,) probability that each landmark is within the tolerance, if the object is there."""
        chances = as_probability(_signs(estimate, covariances) @ self.weights)
        return np.where(estimate.hidden, _HIDDEN_CONFIDENCE * chances, chances)


def _inflation(estimate: Estimate) -> Floats:
    low, high = _SHORTFALLS
    return np.exp(np.minimum(np.maximum(estimate.shortfalls, low), high) - low)


def _signs(estimate: Estimate, covariances: Floats) -> Floats:
    signs = np.zeros((len(covariances), 4))
    signs[:, 0] = 1
    variances = covariances[:, 0, 0] + covariances[:, 1, 1]
    signs[:, 1] = as_log_odds(-np.expm1(-((TOLERANCE * estimate.pose.sizes[0]) ** 2) / variances))
    if estimate.support is not None:
        signs[:, 2] = as_log_odds(np.minimum(estimate.support, 1))
    # Noise or blur makes all landmarks match worse, and that is no sign that one of them has slipped.
    usual = np.sort(estimate.shortfalls)[len(signs) // 2]
    signs[:, 3] = np.maximum(estimate.shortfalls - max(usual, 0) - 1, 0)
    return np.maximum(np.minimum(signs, _SUREST), -_SUREST)


def _fit_ellipses(errors: Floats, posteriors: Floats) -> tuple[Floats, float]:
    """The floors and the gain, from (N, L, 2) errors and their covariances in the object space."""
    known = np.isfinite(errors[..., 0])
    errors = np.nan_to_num(errors)
    lengths = np.linalg.norm(errors, axis=-1)
    # One gross error would otherwise set a landmark's ellipse for good.
    usual = np.ma.median(np.ma.masked_array(lengths, ~known), axis=0).filled(0) + np.median(lengths[known])
    tamed = errors * np.minimum(1, 1.5 * usual / np.maximum(lengths, 1e-12))[..., None]
    squares = tamed[..., :, None] * tamed[..., None, :]
    pooled = _POOLED * np.eye(2) * (np.median(lengths[known]) ** 2 / (2 * np.log(2)) + 1e-10)
    total = squares.sum(axis=0) + pooled
    counts = known.sum(axis=0)[:, None, None] + _POOLED
    distances = mahalanobis_squared(errors, posteriors + (total - squares) / (counts - 1))[known]
    return total / counts, float(np.quantile(distances, 0.9, method="weibull") / ELLIPSE_90) + 1e-3
