"""Stage 5: a logistic model turns the evidence for a hypothesis into the log odds that it is an object."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Integers
from ..geometry import NO_POSES, Poses
from .fit.refinement import Estimate

# A share of a typical object's log odds. An object in a wrong pose may score above 0, but not above this.
_CONVINCING_SHARE = 0.4
_LEAST_CONVINCING = 3.0


class Evidence(IntEnum):
    """The columns of a table of evidence. The first two are about 1 for a typical object, and the next four 0."""

    MARGIN = 0
    """The verifier's margin."""
    MATCH = 1
    """How well the landmarks match."""
    HIDDEN = 2
    """The share of the landmarks that are not seen."""
    OUTSIDE = 3
    """The square of the share of the object that lies outside the image."""
    SIZE_NOVELTY = 4
    UNSEEN_POSE = 5
    SCENE = 6
    """The similarity of the surroundings to those in training. It can only raise the score."""


TYPICAL = np.array([float(column <= Evidence.MATCH) for column in Evidence])


@dataclass(frozen=True, eq=False)
class Scorer:
    """Log odds that are linear in the `Evidence`. The last two fields are typical values of fits to clutter."""

    weights: Floats
    offset: float
    clutter_match: float
    clutter_hidden: float

    @cached_property
    def convincing(self) -> float:
        """The log odds above which an object ends the search around it, and no overlapping hypothesis is fitted."""
        return max(_LEAST_CONVINCING, _CONVINCING_SHARE * float(self.log_odds(TYPICAL)))

    @property
    def slope(self) -> float:
        """How the log odds before fitting rise with the margin."""
        none, full = self.log_odds(self.before_fitting(np.outer([0, 1], TYPICAL)))
        return float(full - none)

    def before_fitting(self, evidence: Floats) -> Floats:
        """(N, E) evidence with the landmarks' columns interpolated between clutter and an object, by the margin."""
        shortfall = 1 - np.minimum(evidence[:, Evidence.MARGIN], 1)
        guessed = evidence.copy()
        guessed[:, Evidence.MATCH] = 1 - shortfall * (1 - self.clutter_match)
        guessed[:, Evidence.HIDDEN] = shortfall * self.clutter_hidden
        return guessed

    def log_odds(self, evidence: Floats) -> Floats:
        return evidence @ self.weights + self.offset


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """N poses with their (N, E) evidence and (N,) log odds."""

    poses: Poses
    evidence: Floats
    log_odds: Floats

    @classmethod
    def join(cls, *several: "Hypotheses") -> Self:
        """All of them, best first."""
        log_odds = np.concatenate([each.log_odds for each in several])
        evidence = np.concatenate([each.evidence for each in several])
        return cls(Poses.join(each.poses for each in several), evidence, log_odds).ranked()

    def ranked(self) -> Self:
        return self[(-self.log_odds).argsort(kind="stable")]

    def without(self, indices: Integers) -> Self:
        kept = np.ones(len(self), bool)
        kept[indices] = False
        return self[kept]

    def __len__(self) -> int:
        return len(self.log_odds)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(self.poses[which], self.evidence[which], self.log_odds[which])


NO_HYPOTHESES = Hypotheses(NO_POSES, np.empty((0, len(Evidence))), np.empty(0))


def with_landmarks(evidence: Floats, estimate: Estimate) -> Floats:
    """(..., E) evidence, with the landmarks' columns taken from a fit."""
    if estimate.match is None:
        return evidence
    completed = evidence.copy()
    completed[..., Evidence.MATCH] = estimate.match
    completed[..., Evidence.HIDDEN] = np.count_nonzero(estimate.hidden) / len(estimate.hidden)
    return completed
