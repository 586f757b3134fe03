"""The score of a chain and the confidence of its points, calibrated on held-out labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Complexes, Floats
from ...logistic import as_probability
from ...shape.midline import as_points, headings_of, interpolated
from .linking import STEP

# Real bodies seldom have a lower likeness.
_ALIKE = 0.8


class Body(NamedTuple):
    """A chain that has been placed."""

    line: Complexes  # (LINE_POINTS,) in the units of its view
    value: float  # as in `Chains`
    lead: float  # as in `Chains`
    likeness: float  # to the `BodyProfile`
    support: Floats  # (LINE_POINTS,) the probability that each point shows its own part of a body
    direction: float  # the evidence that the line starts at the body's first end

    def reversed(self) -> "Body":
        return self._replace(line=self.line[::-1], support=self.support[::-1], direction=-self.direction)

    def features(self, typical: float) -> Floats:
        """A constant, the value and lead over a `typical` value, the weaker end's and mean support, and unlikeness."""
        return np.array(
            [
                1,
                self.value / typical,
                np.tanh(3 * self.lead / typical),
                self.support[[0, -1]].min(),
                self.support.mean(),
                max(_ALIKE - self.likeness, 0),
            ]
        )

    def point_features(self, typical: float, shares: Floats) -> Floats:
        """(P, 9) at some shares of the length: the `features`, `contact`, the support there, and whether at an end."""
        own = np.column_stack([interpolated(self.support, shares), (shares == 0) | (shares == 1)])
        return np.hstack([np.tile([*self.features(typical), self.contact], (len(shares), 1)), own])

    @property
    def contact(self) -> float:
        """From 0 to 1: how nearly a tip touches the body's other half, where it could be hidden or mistaken."""
        half = len(self.line) // 2
        gap = min(abs(self.line[half:] - self.line[0]).min(), abs(self.line[:-half] - self.line[-1]).min())
        return float(np.exp(-((gap / STEP) ** 2) / 2))


@dataclass(frozen=True, eq=False)
class ChainCalibration:
    """The calibration of a chain with P points."""

    typical: float  # the median value of a labelled body
    score_weights: Floats  # (6,) from `Body.features` to the log odds that a chain is a body
    point_weights: Floats  # (9,) from `Body.point_features` to the log odds that a point is right
    direction_weight: float | None  # log odds per unit of `Body.direction`; None if the ends cannot be told apart
    variances: Floats  # (P, 2) of the error along and across the body, for a point with a confidence of 0.5

    def score(self, body: Body) -> float:
        return float(as_probability(body.features(self.typical) @ self.score_weights))

    def direction_odds(self, body: Body) -> float:
        """The log odds that the body's line starts at its first end."""
        return 0.0 if self.direction_weight is None else self.direction_weight * body.direction

    def chances(self, body: Body, shares: Floats) -> Floats:
        """(P,) the probability that each point is right, given that the chain and its direction are."""
        return as_probability(body.point_features(self.typical, shares) @ self.point_weights)

    def covariances(self, body: Body, shares: Floats) -> Floats:
        """(P, 2, 2) covariances of the points' errors, in the units of the view."""
        headings = interpolated(headings_of(body.line), shares)
        axes = as_points(np.exp(1j * np.angle(headings))[:, None] * [1, 1j])
        variances = self.variances * inflation(self.chances(body, shares))[:, None]
        return axes.mT @ (variances[..., None] * axes)


def inflation(chances: Floats) -> Floats:
    """The variance of a round Gaussian error with these chances to be small, relative to that at a chance of 0.5."""
    return np.log(0.5) / np.log1p(-chances.clip(0.02, 0.98))
