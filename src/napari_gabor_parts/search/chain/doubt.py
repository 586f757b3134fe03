"""How far to believe a chain and each of its points, as calibrated on held-out labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Complexes, Floats
from ...logistic import as_probability
from ...shape.midline import as_points, headings_of, interpolated


class Body(NamedTuple):
    """A chain that has been placed.

    Attributes
    ----------
    line : (LINE_POINTS,) complex array
        In the units of its view.
    value, lead : float
        As in `Chains`.
    support : (LINE_POINTS,) array
        The probability that each point of the line shows its own part of a body.
    direction : float
        The evidence that the line starts at the body's first end.
    """

    line: Complexes
    value: float
    lead: float
    support: Floats
    direction: float

    def reversed(self) -> "Body":
        return Body(self.line[::-1], self.value, self.lead, self.support[::-1], -self.direction)

    def features(self, typical: float) -> Floats:
        """Of the whole: 1, its value and its lead against a `typical` value, its weaker end's support, and the mean."""
        return np.array(
            [
                1,
                self.value / typical,
                np.tanh(3 * self.lead / typical),
                self.support[[0, -1]].min(),
                self.support.mean(),
            ]
        )

    def point_features(self, typical: float, shares: Floats) -> Floats:
        """(P, 7) of the points at some shares of its length: those of the whole, their support, and being an end."""
        own = np.column_stack([interpolated(self.support, shares), (shares == 0) | (shares == 1)])
        return np.hstack([np.tile(self.features(typical), (len(shares), 1)), own])


@dataclass(frozen=True, eq=False)
class Doubt:
    """The calibration of a chain with P points.

    Attributes
    ----------
    typical : float
        The median value of a labelled body.
    score_weights : (5,) array
        The log odds that a chain is a body are linear in its `Body.features`.
    point_weights : (7,) array
        Those that a point is right, if the chain and its direction are, are linear in its `Body.point_features`.
    direction_weight : float or None
        The log odds for each unit of `Body.direction`. None for a bare curve whose ends look alike.
    variances : (P, 2) array
        Of each point's error along and across the body, for a point that is as likely to be right as wrong.
    """

    typical: float
    score_weights: Floats
    point_weights: Floats
    direction_weight: float | None
    variances: Floats

    def score(self, body: Body) -> float:
        return float(as_probability(body.features(self.typical) @ self.score_weights))

    def direction_odds(self, body: Body) -> float:
        """The log odds that the body's line starts at its first end."""
        return 0.0 if self.direction_weight is None else self.direction_weight * body.direction

    def chances(self, body: Body, shares: Floats) -> Floats:
        """(P,) that each point is right, if the chain and its direction are."""
        return as_probability(body.point_features(self.typical, shares) @ self.point_weights)

    def covariances(self, body: Body, shares: Floats) -> Floats:
        """(P, 2, 2) of the same points, in the units of the view."""
        headings = interpolated(headings_of(body.line), shares)
        axes = as_points(np.exp(1j * np.angle(headings))[:, None] * [1, 1j])
        variances = self.variances * inflation(self.chances(body, shares))[:, None]
        return axes.mT @ (variances[..., None] * axes)


def inflation(chances: Floats) -> Floats:
    """The variance at which a round Gaussian error has these chances to be small, over that for an even chance."""
    return np.log(0.5) / np.log1p(-chances.clip(0.02, 0.98))
