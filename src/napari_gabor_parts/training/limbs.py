"""Telling a raised limb from a stray click. Both lie far from where the other examples have that landmark."""

import numpy as np

from ..appearance.features import GaborFeatures
from ..appearance.gabor import GaborBank, Grid
from ..arrays import Floats
from ..geometry import Poses
from .examples import Examples, evenly
from .gallery import Gallery
from .screening import STRAY, Slip

_FEATURES = GaborFeatures(GaborBank(m=2))
_GRID = Grid(5, 5, 2.0)
_LEVEL = 20.0
_TURNS = Poses.turned(np.linspace(0, 2 * np.pi, 24, endpoint=False))
_COMPARED = 12
# At its best angle, a limb's similarity to the others is at least this share of theirs to each other.
_LEAST_SIMILARITY = 0.8


def find_limbs(slips: list[Slip], points: Floats, mean: Floats, examples: Examples, gallery: Gallery) -> list[Slip]:
    """The stray points that the image confirms, and those of the same example that moved in the same direction."""
    strays = [slip for slip in slips if slip.reason == STRAY]
    moves = examples.poses.locate(points) - mean
    shown = [slip for slip in strays if _is_shown(slip, points, examples, gallery)]

    def is_carried(slip: Slip, limb: Slip) -> bool:
        own, other = moves[slip.example, [*slip.landmarks, *limb.landmarks]]
        return slip.example == limb.example and bool(own @ other > 0)

    return [slip for slip in strays if any(is_carried(slip, limb) for limb in shown)]


def _is_shown(slip: Slip, points: Floats, examples: Examples, gallery: Gallery) -> bool:
    """Whether the image shows the landmark where the slip has it, at some angle. `examples` lack that point."""
    (landmark,) = slip.landmarks
    others = evenly(np.flatnonzero(np.isfinite(examples.points[:, landmark, 0])), _COMPARED)
    if len(others) < 2:
        return False

    def describe(example: int, turns: Poses) -> Floats:
        axes = examples.poses.axes[example] @ turns.axes / _LEVEL
        windows = Poses(np.tile(points[example, landmark], (len(turns), 1)), axes)
        seen = _FEATURES.at(gallery[examples.images[example]], windows, _GRID)
        return (seen - seen.mean()).reshape(-1, len(turns)).T

    usual = np.concatenate([describe(example, _TURNS[0]) for example in others])
    total = usual.sum(axis=0)
    typical = np.median(_cosines(usual, total - usual))
    return bool(_cosines(describe(slip.example, _TURNS), total).max() > _LEAST_SIMILARITY * typical)


def _cosines(first: Floats, second: Floats) -> Floats:
    return np.vecdot(first, second) / (np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1) + 1e-12)
