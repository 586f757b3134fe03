"""From held-out searches to a chain's scores, confidences and error ellipses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Complexes, Flags, Floats
from ...geometry import ELLIPSE_90
from ...logistic import fit_logistic
from ...search.chain.calibration import Body, ChainCalibration, inflation
from ...search.fit.uncertainty import TOLERANCE
from ...shape.midline import Layout, headings_of, interpolated

# The mean and deviation of the prior on each weight. Ten labels may show no mistake at all.
_SCORE_PRIOR = (-4.8, 1), (3, 1.5), (1.5, 1), (1.5, 1), (5, 1.5), (-25, 10)
_POINT_PRIOR = (-2, 2), (0.5, 1), (1, 1), (0.5, 1), (0.5, 1), (-5, 3), (-2, 0.5), (1.5, 1), (-0.5, 1)
# In log odds, for evidence of the usual strength. A few held-out mistakes make it weak, but it still beats a guess.
_DIRECTION_DEVIATION = 4.0
_LEAST_DIRECTION = 0.2
# The z-score that held-out labels must reach for the ends of a curve without landmarks to be told apart.
_SIGNIFICANT = 2.3
# Each point's own few errors are pooled with this many typical ones.
_POOLED = 4


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the networks found in held-out images."""

    layout: Layout
    right: Sequence[Body]  # the bodies that match a label, in the label's direction
    truth: Complexes  # (N, P) the points of those labels, NaN where missing
    wrong: Sequence[Body]  # the other bodies

    def calibrated(self) -> ChainCalibration:
        typical = max(float(np.median([body.value for body in self.right] or [0])), 1.0)
        features = np.reshape([body.features(typical) for body in (*self.right, *self.wrong)], (-1, 6))
        score_weights = _fit(features, np.arange(len(features)) < len(self.right), 1, _SCORE_PRIOR)

        shares = self.layout.shares
        errors = self.layout.errors([body.line for body in self.right], self.truth)
        known = np.isfinite(errors)
        sizes = np.nanstd(self.truth, axis=1, keepdims=True)
        features = np.reshape([body.point_features(typical, shares) for body in self.right], (*errors.shape, 9))
        # The points of one body err together, so they count for less than as many bodies.
        point_weights = _fit(features[known], (abs(errors) < TOLERANCE * sizes)[known], 3 / len(shares), _POINT_PRIOR)
        calibration = ChainCalibration(
            typical, score_weights, point_weights, self._direction_weight(), np.ones((len(shares), 2))
        )
        return replace(calibration, variances=self._variances(calibration, errors)) if known.any() else calibration

    def errors(self, calibration: ChainCalibration, true_direction: bool) -> Floats:
        """(N, P) in sizes, in the true direction or in the one that would be given. Infinite for a missed body."""
        may_reverse = self.layout.named > 0 and not true_direction
        lines = [
            body.line[::-1] if may_reverse and calibration.direction_odds(body) < 0 else body.line
            for body in self.right
        ]
        errors = abs(self.layout.errors(lines, self.truth)) / np.nanstd(self.truth, axis=1, keepdims=True)
        errors[[calibration.score(body) < 0.5 for body in self.right]] = np.inf
        return errors

    def _direction_weight(self) -> float | None:
        evidence = np.array([body.direction for body in self.right])
        usual = np.sqrt((evidence**2).sum() / max(len(evidence), 1)) + 1e-9
        if not self.layout.named and evidence.sum() <= _SIGNIFICANT * usual * np.sqrt(len(evidence)):
            return None
        (weight,) = _fit(evidence[:, None] / usual, np.ones(len(evidence), bool), 1, [(0, _DIRECTION_DEVIATION)])
        return float(max(weight, _LEAST_DIRECTION) / usual)

    def _variances(self, calibration: ChainCalibration, errors: Complexes) -> Floats:
        """The variances along and across the body, scaled so that 90% of the errors lie in their ellipses."""
        shares = self.layout.shares
        headings = np.array([interpolated(headings_of(body.line), shares) for body in self.right])
        turned = errors * np.exp(-1j * np.angle(headings))
        inflations = np.array([inflation(calibration.chances(body, shares)) for body in self.right])
        squares = np.stack([turned.real**2, turned.imag**2], axis=-1) / inflations[..., None]
        # One gross error would otherwise set a point's ellipse.
        capped = np.minimum(squares, np.nanquantile(squares, 0.9, axis=(0, 1)))
        pooled = _POOLED * np.nanmean(capped, axis=(0, 1)) + 1e-6
        variances = (np.nansum(capped, axis=0) + pooled) / (np.isfinite(capped).sum(axis=0) + _POOLED)
        return variances * np.nanquantile((squares / variances).sum(axis=-1), 0.9, method="weibull") / ELLIPSE_90 + 1e-4


def _fit(features: Floats, truth: Flags, weight: float, prior: Sequence[tuple[float, float]]) -> Floats:
    return fit_logistic(features, truth, np.full(len(truth), min(weight, 1)), *np.array(prior, float).T)
