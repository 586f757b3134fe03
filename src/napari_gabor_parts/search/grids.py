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
_PROPOSALS_AT_FIRST = 3
_PRUNING_AT_FIRST = 0.3
_PROPOSALS_A_HYPOTHESIS = 3


class Turn(NamedTuple):
    angle: float
    mirrored: bool


class PoseGrid(NamedTuple):
    """Every turn at every size in image pixels, and the `fewest` proposals to take from them."""

    turns: tuple[Turn, ...]
    sizes: tuple[float, ...]
    fewest: int
    pruning: float = 1.0
    """The share of the pruning margin that applies. What a first grid drops, the next one meets again."""
    clusters: Floats | None = None
    """The (K, 2, 2) axes of a few poses that the unguided search tries in place of the whole grid."""


class PoseGrids(NamedTuple):
    """Ever wider grids. Each is for wherever the one before finds nothing convincing."""

    seen: PoseGrid
    likely: PoseGrid
    possible: PoseGrid


@lru_cache(maxsize=32)
def pose_grids(prior: PosePrior, settings: DetectSettings) -> PoseGrids:
    """The grids for one kind of object, within what `settings` allow."""
    fewest = _PROPOSALS_A_HYPOTHESIS * settings.hypotheses
    low = min(prior.scales[0], math.exp(-_LIKELY * prior.deviation))
    high = max(prior.scales[1], math.exp(_LIKELY * prior.deviation))
    widest = min(low, _WIDEST_SCALES[0]), max(high, _WIDEST_SCALES[1])

    def grid(plain: Floats, mirrored: Floats, scales: Range, fewest: int) -> PoseGrid:
        return PoseGrid(_turns(prior, settings, plain, mirrored), _sizes(prior, settings, scales), fewest)

    seen = grid(prior.angles, prior.mirrored_angles, prior.scales, _PROPOSALS_AT_FIRST)
    seen = seen._replace(pruning=_PRUNING_AT_FIRST)
    if (settings.angles, settings.scales, settings.mirror) == (None, None, "auto"):
        seen = seen._replace(clusters=prior.clusters * settings.magnification)
    likely = grid(angles_near(prior.angles, 1.5), angles_near(prior.mirrored_angles, 1.5), (low, high), fewest)
    # Among several objects, one that convinces says nothing of the others, so the search starts wide.
    return PoseGrids(likely if prior.crowded else seen, likely, grid(CIRCLE, CIRCLE, widest, fewest))


def _turns(prior: PosePrior, settings: DetectSettings, plain: Floats, mirrored: Floats) -> tuple[Turn, ...]:
    if prior.isotropic:
        return (Turn(0.0, False),)
    if settings.mirror == "always":
        mirrored = np.concatenate([mirrored, plain, -plain])
    # A long object is easily taken end for end, and would then convince before its true angle is searched.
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
