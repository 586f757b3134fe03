"""Metropolis sampling of the landmarks' posterior (Kamarainen et al., Section 4)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from ...appearance.level import WINDOW, Level
from ...appearance.pyramid import Pyramid
from ...arrays import Flags, Floats
from ...compiled import kernel
from ...geometry import Poses, pull_back
from ...shape.constellation import Constellation
from .refinement import CARRIED, Estimate, usable_levels

_BURN_IN = 50
_SAMPLES = 200
_THINNING = 3
# With many landmarks even the best sample is noisy, so the chain is finally annealed onto the mode.
_COOLING = np.geomspace(1, 0.005, 150)
_UPSAMPLING = 5


def sample_posterior(
    constellation: Constellation,
    levels: Sequence[Level],
    pyramid: Pyramid,
    start: Estimate,
    pinned: Flags | None,
) -> Estimate:
    """`start` moved to the posterior's mode, with samples. The likelihood is read from maps that are made once."""
    size = float(start.pose.sizes[0])
    shape, axes = pull_back(constellation.pose_of(start.points, start.pose.mirrored[0], size), start.points)
    finest = usable_levels(levels, size)[::-1][:3]
    half = WINDOW // 2
    reach = round(half * _UPSAMPLING * finest[0].size / finest[-1].size)
    fine = np.arange(-reach, reach + 1) / (_UPSAMPLING * finest[0].size)
    maps = np.zeros((len(shape), len(fine), len(fine)))
    interpolate = scipy.interpolate.CubicSpline(np.arange(WINDOW) - half, np.eye(WINDOW))
    for age, level in enumerate(finest):
        spline = interpolate(np.clip(fine * level.size, -half, half))
        coarse = level.log_likelihoods(pyramid, Poses(start.points, axes / level.size))[0]
        maps += CARRIED**age * (spline @ np.maximum(coarse, level.absent[:, None, None]) @ spline.T)
    # Keep a visible landmark inside its map.
    maps[:, [0, -1]] = maps[:, :, [0, -1]] = -1e6
    maps[start.hidden] = 0

    steps = 1.5 * np.sqrt(np.trace(start.covariances, axis1=1, axis2=2) / 2) / size
    steps = steps if pinned is None else steps * ~pinned
    temperatures = np.concatenate([np.ones(_BURN_IN + _SAMPLES * _THINNING), _COOLING])
    prior = constellation.posed
    if start.support is not None:
        # The articulated fit may have chosen unusual positions, and the constellation must not undo that.
        prior = prior.widened(((shape - prior.mean) ** 2).sum(axis=1)[:, None, None] * np.eye(2))
    chain = metropolis(maps, fine[1] - fine[0], (prior.mean - shape).ravel(), prior.precision, steps, temperatures)
    points = start.points + (axes @ chain[..., None])[..., 0]
    return replace(start, points=points[-1], samples=points[_BURN_IN : -len(_COOLING) : _THINNING])


def metropolis(
    maps: Floats, spacing: float, mean: Floats, precision: Floats, steps: Floats, temperatures: Floats
) -> Floats:
    """(sweeps, L, 2) states of a chain that starts at 0 and moves one landmark at a time.

    The target is a Gaussian prior times the (L, side, side) log likelihood `maps`, which are centred on 0,
    `spacing` apart, and are extended by their border values.
    """
    rng = np.random.default_rng(0)
    deviations = np.outer(np.sqrt(temperatures), steps)
    proposals = rng.normal(size=(*deviations.shape, 2)) * deviations[..., None]
    thresholds = -rng.exponential(size=proposals.shape[:2]) * temperatures[:, None]
    return _run_chain(maps, spacing, mean, precision, proposals, thresholds)


@kernel
def _run_chain(
    maps: Floats, spacing: float, mean: Floats, precision: Floats, proposals: Floats, thresholds: Floats
) -> Floats:
    chain = np.empty_like(proposals)
    state = np.zeros(len(mean))
    for sweep in range(len(proposals)):
        for point in range(len(maps)):
            at = 2 * point
            dy = proposals[sweep, point, 0]
            dx = proposals[sweep, point, 1]
            y = state[at]
            x = state[at + 1]
            gain = _read(maps[point], spacing, y + dy, x + dx) - _read(maps[point], spacing, y, x)
            own = precision[at : at + 2, at : at + 2]
            gain -= (own[0, 0] * dy**2 + 2 * own[0, 1] * dy * dx + own[1, 1] * dx**2) / 2
            for other in range(len(mean)):
                gain -= (dy * precision[at, other] + dx * precision[at + 1, other]) * (state[other] - mean[other])
            if gain > thresholds[sweep, point]:
                state[at] += dy
                state[at + 1] += dx
            chain[sweep, point, 0] = state[at]
            chain[sweep, point, 1] = state[at + 1]
    return chain


@kernel
def _read(values: Floats, spacing: float, y: float, x: float) -> float:
    last = len(values) - 1
    row = min(max(round(y / spacing + last / 2), 0), last)
    col = min(max(round(x / spacing + last / 2), 0), last)
    return values[row, col]
