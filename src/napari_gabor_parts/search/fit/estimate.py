"""What fitting gives for one hypothesis."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Flags, Floats
from ...geometry import Poses


@dataclass(frozen=True, eq=False)
class Estimate:
    """The posterior of one object's L landmarks.

    Attributes
    ----------
    pose : Poses
        The pose that they imply.
    points : (L, 2) array
    covariances : (L, 2, 2) array
        In image pixels squared, before calibration.
    hidden : (L,) bool array
    shortfalls : (L,) array
        How many standard deviations worse than usual each landmark matches.
    match : float or None
        How well the landmarks match, as a share of the usual. None if they were not looked at.
    support : (L,) array, optional
        Where landmarks are searched for widely: the probability of each one's place, against all its rivals.
    disagreement : (L,) array, optional
        Likewise: how many object sizes lie between each landmark and where the local fit put it.
    samples : (S, L, 2) array, optional
    """

    pose: Poses
    points: Floats
    covariances: Floats
    hidden: Flags
    shortfalls: Floats
    match: float | None
    support: Floats | None = None
    disagreement: Floats | None = None
    samples: Floats | None = None

    @classmethod
    def unrefined(cls, pose: Poses, points: Floats, spread: Floats, hidden: Flags) -> Self:
        """Points that the pose alone places, with their (L, 2, 2) `spread` in the object space."""
        return cls(pose, points, pose.axes @ spread @ pose.axes.mT, hidden, np.zeros(len(points)), None)
