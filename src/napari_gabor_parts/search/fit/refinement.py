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
"""Neighbouring levels see some of the same structure, so only this share of the evidence is carried over."""

# In pixels of the coarsest level.
_START_DEVIATION = 3.0
_PINNED_DEVIATION = 1e-3
# A landmark is hidden if its match is under this share of the usual, and this many standard deviations below it.
_HIDDEN_SHARE = 0.4
_HIDDEN_DEVIATIONS = 2.5


@dataclass(frozen=True, eq=False)
class Estimate:
    """The posterior of one object's L landmarks."""

    pose: Poses  # fitted to the points
    points: Floats  # (L, 2)
    covariances: Floats  # (L, 2, 2) in squared image pixels, before calibration
    hidden: Flags  # (L,)
    shortfalls: Floats  # (L,) how many standard deviations worse than usual each landmark matches
    match: float | None  # how well all landmarks match, as a share of the usual; None if they were not fitted
    support: Floats | None = None  # (L,) if articulated: the probability of each landmark's position on its heat map
    disagreement: Floats | None = None  # (L,) if articulated: the distance from the local fit, in object sizes
    samples: Floats | None = None  # (S, L, 2)

    @classmethod
    def unrefined(cls, pose: Poses, points: Floats, spread: Floats, hidden: Flags) -> Self:
        """Points that the pose alone places, with their (L, 2, 2) `spread` in the object space."""
        return cls(pose, points, pose.axes @ spread @ pose.axes.mT, hidden, np.zeros(len(points)), None)


def usable_levels(levels: Sequence[Level], size: float) -> Sequence[Level]:
    """The levels that enlarge an object of `size` image pixels at most three times. Finer ones show nothing new."""
    return [level for level in levels if level.size <= 3.0 * size] or levels[:1]


def refine(
    constellation: Constellation,
    levels: Sequence[Level],
    pyramid: Pyramid,
    start: Floats,
    pose: Poses,
    pinned: Flags | None = None,
) -> Estimate:
    """The most probable landmarks near the (L, 2) points `start` (Kamarainen et al., Eq. 4), given a rough `pose`."""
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
        # A later level starts from the sites of the one before, so one round is enough.
        rounds = 1 if index else 2
        moves, covariances, matches[index] = update(rounds, prior.mean - shape, prior.basis, prior.noise, sites)
        points = _moved(points, axes, moves, free)

    typical = np.array([level.typical for level in levels], float)
    deviations = np.array([level.deviation for level in levels], float)
    missing, shortfalls, match = _compare_matches(matches, typical, deviations)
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
def _compare_matches(matches: Floats, usual: Floats, deviations: Floats) -> tuple[Flags, Floats, float]:
    """The hidden landmarks, shortfalls and match of an `Estimate`. The arguments are all (levels, L)."""
    levels, count = matches.shape
    missing = np.zeros(count, np.bool_)
    shortfalls = np.empty(count)
    matched = expected = 0.0
    for point in range(count):
        match = typical = deviation = 0.0
        for level in range(levels - 1, -1, -1):
            match += matches[level, point]
            typical += usual[level, point]
            deviation += deviations[level, point]
            # The finer half of the levels judge the landmark itself. All together reject similar spots nearby.
            if level == levels // 2:
                matched += min(max(match, 0), 1.5 * typical)  # the cap keeps a single landmark from dominating
                expected += typical
            if level in (levels // 2, 0):
                missing[point] |= match < min(_HIDDEN_SHARE * typical, typical - _HIDDEN_DEVIATIONS * deviation)
        shortfalls[point] = (typical - match) / (deviation + 1e-9)
    return missing, shortfalls, matched / (expected + 1e-9)
