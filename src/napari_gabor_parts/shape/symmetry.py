"""Whether a shape is its own mirror image, and which landmarks then change places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers
from ..geometry import Frames, fit_transform

_SIDE = re.compile("left|Left|LEFT|L|l")
_OTHER_SIDE = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "L": "R", "l": "r"}


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A `reflection` (one frame) of the object space that takes landmark i to landmark `partners[i]`.

    The `misfit` is how far it misses them, in units of the object's size.
    """

    reflection: Frames
    partners: Integers
    misfit: float


def symmetry_of(mean: Floats, weights: Floats, partners: Integers) -> Symmetry:
    """The reflection that best swaps these partners. Landmarks that move a lot, with low `weights`, count less."""
    weights = np.minimum(weights, weights[partners])
    reflection = Frames.of(fit_transform("isometry", mean, mean[partners], weights, mirrored=True)[None])
    misses = ((reflection.place(mean)[0] - mean[partners]) ** 2).sum(axis=1)
    return Symmetry(reflection, partners, float(np.sqrt(np.average(misses, weights=weights))))


def pairings_by_shape(mean: Floats) -> Integers:
    """(K, L) partners under each reflection that lays every landmark nearest to one that is laid nearest to it."""
    trials = Frames.turned(np.linspace(0, 2 * np.pi, 90, endpoint=False), 1.0, True)
    half_squares = (mean**2).sum(axis=1) / 2
    nearest = np.array([(flipped @ mean.T - half_squares).argmax(axis=1) for flipped in trials.place(mean)])
    mutual = (np.take_along_axis(nearest, nearest, axis=1) == np.arange(len(mean))).all(axis=1)
    return np.unique(nearest[mutual], axis=0)


def pairs_by_name(names: Sequence[str]) -> list[tuple[str, str]]:
    """Names that differ only in their side, such as wingL and wingR, or left_eye and right_eye."""
    others = (
        (name, name[: side.start()] + _OTHER_SIDE[side[0]] + name[side.end() :])
        for name in names
        for side in _SIDE.finditer(name)
    )
    return [(left, right) for left, right in others if right in names]
