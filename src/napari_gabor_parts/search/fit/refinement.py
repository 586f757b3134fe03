"""From a rough shape to sub-pixel landmarks, level by level from coarse to fine: a constrained local model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...appearance.level import Level
from ...appearance.pyramid import Pyramid
from ...arrays import Flags, Floats
from ...compiled import kernel, plain
from ...geometry import Poses, pull_back
from ...shape.constellation import Constellation, ShapeGaussian
from .propagation import LEAST_PRECISION, propagate

CARRIED = 0.5
"""Neighbouring levels see some of the same structure, so only this share of the evidence is handed on."""

# Levels that would enlarge the image more than this show nothing new.
_MOST_ENLARGEMENT = 3.0
# In pixels of the coarsest level.
_START_DEVIATION = 3.0
_PINNED_DEVIATION = 1e-3
# A landmark is hidden if it matches less than this share as well as usual, and that is no chance.
_HIDDEN_SHARE = 0.4
_HIDDEN_DEVIATIONS = 2.5
# No landmark, however well it matches, makes up for more than this.
_BEST_MATCH = 1.5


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


def usable_levels(levels: Sequence[Level], size: float) -> Sequence[Level]:
    """Those that have something to show of an object of `size` image pixels."""
    return [level for level in levels if level.size <= _MOST_ENLARGEMENT * size] or levels[:1]


def refine(
    constellation: Constellation,
    levels: Sequence[Level],
    pyramid: Pyramid,
    start: Floats,
    pose: Poses,
    pinned: Flags | None = None,
) -> Estimate:
    """The most probable landmarks near the (L, 2) points `start`, for an object posed about like `pose`."""
    size = float(pose.sizes[0])
    pose_of = partial(constellation.pose_of, mirrored=bool(pose.mirrored[0]), size=size)
    return refine_under(constellation.posed, pose_of, usable_levels(levels, size), pyramid, start, pinned)


def refine_under(
    prior: ShapeGaussian,
    pose_of: Callable[[Floats], Floats],
    levels: Sequence[Level],
    pyramid: Pyramid,
    start: Floats,
    pinned: Flags | None,
) -> Estimate:
    """As `refine`, under any prior. `pose_of` gives the (3, 3) transform that lays it on some image points."""
    free = np.ones(len(start), bool) if pinned is None else ~pinned
    points = plain(start)
    sites = np.zeros((len(start), 5))
    sites[:, 0] = sites[:, 2] = (levels[0].size / np.where(free, _START_DEVIATION, _PINNED_DEVIATION)) ** 2
    matches = np.empty((len(levels), len(start)))
    for index, level in enumerate(levels):
        shape, axes = pull_back(pose_of(points), points)
        maps = level.log_likelihoods(pyramid, Poses(points, axes / level.size))[0]
        maps[~pyramid.holds(points)] = 0
        update = partial(propagate, maps, level.size, level.absent, CARRIED if index else 0.0, free)
        # A later level starts from the sites of the one before, and a second round would change next to nothing.
        rounds = 1 if index else 2
        moves, covariances, matches[index] = update(rounds, prior.mean - shape, prior.basis, prior.noise, sites)
        points = _moved(points, axes, moves, free)

    usual = np.array([(level.typical, level.deviation) for level in levels], float)
    missing, shortfalls, match = _judge(matches, usual)
    hidden = free & (missing | ~pyramid.holds(points))
    if 0 < np.count_nonzero(hidden) <= len(hidden) - 2:
        sites[hidden] = LEAST_PRECISION, 0, LEAST_PRECISION, 0, 0
        moves, covariances, _ = update(0, prior.mean - shape - moves, prior.basis, prior.noise, sites)
        points = _moved(points, axes, moves, hidden)
    pose = Poses.of(pose_of(points)[None])
    return Estimate(pose, points, axes @ covariances @ axes.mT, hidden, shortfalls * free, match)


@kernel
def _moved(points: Floats, axes: Floats, moves: Floats, which: Flags) -> Floats:
    moved = points.copy()
    for point in range(len(points)):
        if which[point]:
            for axis in range(2):
                moved[point, axis] += axes[point, axis, 0] * moves[point, 0] + axes[point, axis, 1] * moves[point, 1]
    return moved


@kernel
def _judge(matches: Floats, usual: Floats) -> tuple[Flags, Floats, float]:
    """Which landmarks are missing, their shortfalls, and the whole object's match, as in an `Estimate`.

    `matches` are (levels, L), and `usual` (levels, 2, L) their typical values and deviations.
    """
    levels, count = matches.shape
    missing = np.zeros(count, np.bool_)
    shortfalls = np.empty(count)
    matched = expected = 0.0
    for point in range(count):
        match = typical = deviation = 0.0
        for level in range(levels - 1, -1, -1):
            match += matches[level, point]
            typical += usual[level, 0, point]
            deviation += usual[level, 1, point]
            # The finer half of the levels see a landmark itself. All of them tell it from a look-alike nearby.
            if level == levels // 2:
                matched += min(max(match, 0), _BEST_MATCH * typical)
                expected += typical
            if level in (levels // 2, 0):
                missing[point] |= match < min(_HIDDEN_SHARE * typical, typical - _HIDDEN_DEVIATIONS * deviation)
        shortfalls[point] = (typical - match) / (deviation + 1e-9)
    return missing, shortfalls, matched / (expected + 1e-9)
