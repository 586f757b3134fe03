"""The poses to search: first those seen in training, then their neighbours, then all."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..settings import DetectSettings, Range
from ..shape.poses import ANGLE_STEP, CIRCLE, PosePrior, angles_near

SIZE_STEP = 1.2
_WIDEST_SCALES = 0.48, 2.1
# In standard deviations of the size.
_LIKELY = 2.2


class Turn(NamedTuple):
    angle: float
    mirrored: bool


class PoseGrid(NamedTuple):
    """Every turn at every size in image pixels, and the `fewest` proposals to take from them."""

    turns: tuple[Turn, ...]
    sizes: tuple[float, ...]
    fewest: int
    pruning: float = 1.0  # the share of the pruning margin that applies
    clusters: Floats | None = None  # (K, 2, 2) axes that the unguided search tries in place of the whole grid


class PoseGrids(NamedTuple):
    """Ever wider grids. Each is searched only where the one before found no convincing object."""

    seen: PoseGrid
    likely: PoseGrid
    possible: PoseGrid


@lru_cache(maxsize=32)
def pose_grids(prior: PosePrior, settings: DetectSettings) -> PoseGrids:
    """The grids for one kind of object, within what `settings` allow."""
    fewest = 3 * settings.hypotheses
    low = min(prior.scales[0], math.exp(-_LIKELY * prior.deviation))
    high = max(prior.scales[1], math.exp(_LIKELY * prior.deviation))
    widest = min(low, _WIDEST_SCALES[0]), max(high, _WIDEST_SCALES[1])

    def grid(plain: Floats, mirrored: Floats, scales: Range, fewest: int) -> PoseGrid:
        return PoseGrid(_turns(prior, settings, plain, mirrored), _sizes(prior, settings, scales), fewest)

    # The first grid can prune hard, because the next one includes it.
    seen = grid(prior.angles, prior.mirrored_angles, prior.scales, fewest=3)._replace(pruning=0.3)
    if (settings.angles, settings.scales, settings.mirror) == (None, None, "auto"):
        seen = seen._replace(clusters=prior.clusters * settings.magnification)
    likely = grid(angles_near(prior.angles, 1.5), angles_near(prior.mirrored_angles, 1.5), (low, high), fewest)
    # With several objects in an image, finding one says nothing about the others, so the search starts wide.
    return PoseGrids(likely if prior.crowded else seen, likely, grid(CIRCLE, CIRCLE, widest, fewest))


def _turns(prior: PosePrior, settings: DetectSettings, plain: Floats, mirrored: Floats) -> tuple[Turn, ...]:
    if prior.isotropic:
        return (Turn(0.0, False),)
    if settings.mirror == "always":
        mirrored = np.concatenate([mirrored, plain, -plain])
    # A long object also matches end for end, which could end the search before its true angle is tried.
    plain, mirrored = (angles_near(np.append(angles, angles + np.pi), 0.5) for angles in (plain, mirrored))
    if settings.angles is not None:
        first, last = settings.angles
        plain = _cover(first, min(last, first + math.tau), ANGLE_STEP)
        mirrored = plain if len(mirrored) else mirrored
    if prior.symmetric or settings.mirror == "never" or (prior.has_twin and settings.mirror == "auto"):
        mirrored = mirrored[:0]
    return (*(Turn(angle, False) for angle in plain.tolist()), *(Turn(angle, True) for angle in mirrored.tolist()))


def _sizes(prior: PosePrior, settings: DetectSettings, scales: Range) -> tuple[float, ...]:
    step = math.log(SIZE_STEP)
    low, high = np.log(settings.scales or scales)
    logs = _cover(low, high, step) if settings.scales else np.arange(round(low / step), round(high / step) + 1) * step
    return tuple((prior.size * settings.magnification * np.exp(logs)).tolist())


def _cover(low: float, high: float, step: float) -> Floats:
    """The fewest values that leave nothing in the range more than half a step from one."""
    count = max(math.ceil((high - low) / step - 1e-9), 1)
    return low + (np.arange(count) + 0.5) * (high - low) / count
