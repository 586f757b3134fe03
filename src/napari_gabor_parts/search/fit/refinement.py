"""From a rough shape to sub-pixel landmarks, level by level from coarse to fine: a constrained local model."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...appearance.level import Level
from ...appearance.pyramid import Pyramid
from ...arrays import Flags, Floats
from ...geometry import Frames, pull_back
from ...shape.constellation import Constellation
from ...shape.gaussian import ShapeGaussian
from .estimate import Estimate
from .propagation import LEAST_PRECISION, propagate

CARRIED = 0.5
"""Neighbouring levels see some of the same structure, so only this share of the evidence is handed on."""

_ROUNDS = 2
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


def usable_levels(levels: Sequence[Level], size: float) -> Sequence[Level]:
    """Those that have something to show of an object of `size` image pixels."""
    return [level for level in levels if level.size <= _MOST_ENLARGEMENT * size] or levels[:1]


def refine(
    constellation: Constellation,
    levels: Sequence[Level],
    pyramid: Pyramid,
    start: Floats,
    frame: Frames,
    pinned: Flags | None = None,
) -> Estimate:
    """The most probable landmarks near the (L, 2) points `start`, for an object posed about like `frame`."""
    size = float(frame.sizes[0])
    pose_of = partial(constellation.pose_of, mirrored=bool(frame.mirrored[0]), size=size)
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
    points = start
    sites = np.zeros((len(start), 5))
    sites[:, 0] = sites[:, 2] = (levels[0].size / np.where(free, _START_DEVIATION, _PINNED_DEVIATION)) ** 2
    scores = np.empty((len(levels), 3, len(start)))
    for index, level in enumerate(levels):
        shape, axes = pull_back(pose_of(points), points)
        maps = level.log_likelihoods(pyramid, Frames(points, axes / level.size))[0]
        maps[~pyramid.holds(points)] = 0
        update = partial(propagate, maps, level.size, level.absent, CARRIED if index else 0.0, free)
        moves, covariances, matches = update(_ROUNDS, prior.mean - shape, prior.basis, prior.noise, sites)
        points = _moved(points, axes, moves, free)
        scores[index] = matches, level.typical, level.deviation

    # The finer levels see a landmark itself; the coarser ones tell it from a look-alike nearby.
    fine = scores[len(levels) // 2 :].sum(axis=0)
    overall = scores.sum(axis=0)
    hidden = free & (_is_missing(*fine) | _is_missing(*overall) | ~pyramid.holds(points))
    if 0 < np.count_nonzero(hidden) <= len(hidden) - 2:
        sites[hidden] = LEAST_PRECISION, 0, LEAST_PRECISION, 0, 0
        moves, covariances, _ = update(0, prior.mean - shape - moves, prior.basis, prior.noise, sites)
        points = _moved(points, axes, moves, hidden)
    match = np.minimum(np.maximum(fine[0], 0), _BEST_MATCH * fine[1]).sum() / (fine[1].sum() + 1e-9)
    shortfalls = (overall[1] - overall[0]) / (overall[2] + 1e-9) * free
    frame = Frames.of(pose_of(points)[None])
    return Estimate(frame, points, axes @ covariances @ axes.mT, hidden, shortfalls, float(match))


def _moved(points: Floats, axes: Floats, moves: Floats, which: Flags) -> Floats:
    return points + (axes @ moves[..., None])[..., 0] * which[:, None]


def _is_missing(match: Floats, typical: Floats, deviation: Floats) -> Flags:
    return match < np.minimum(_HIDDEN_SHARE * typical, typical - _HIDDEN_DEVIATIONS * deviation)
