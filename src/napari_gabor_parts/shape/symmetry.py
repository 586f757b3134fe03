"""Whether a shape is its own mirror image, and which landmarks then change places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Integers
from ..curves import curve_slices
from ..geometry import Poses, fit_transform
from ..labels import Curve, Landmarks

_SIDE = re.compile("left|Left|LEFT|L|l")
_OTHER_SIDE = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "L": "R", "l": "r"}


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A `reflection` (one pose) of the object space that takes landmark i to landmark `partners[i]`.

    The `misfit` is how far it misses them, in units of the object's size.
    """

    reflection: Poses
    partners: Integers
    misfit: float


def symmetry_of(mean: Floats, weights: Floats, partners: Integers) -> Symmetry:
    """The reflection that best swaps these partners. Landmarks that move a lot, with low `weights`, count less."""
    weights = np.minimum(weights, weights[partners])
    reflection = Poses.of(fit_transform("isometry", mean, mean[partners], weights, mirrored=True)[None])
    misses = ((reflection.place(mean)[0] - mean[partners]) ** 2).sum(axis=1)
    return Symmetry(reflection, partners, float(np.sqrt(np.average(misses, weights=weights))))


def pairings_by_shape(mean: Floats, landmarks: Landmarks) -> Integers:
    """(K, P) partners under each reflection under which every point has a mutual partner."""
    partners = partners_under(Poses.turned(np.linspace(0, 2 * np.pi, 90, endpoint=False), 1.0, True), mean, landmarks)
    mutual = (np.take_along_axis(partners, partners, axis=1) == np.arange(len(mean))).all(axis=1)
    return np.unique(partners[mutual], axis=0)


def partners_under(reflections: Poses, mean: Floats, landmarks: Landmarks) -> Integers:
    """(T, P) the landmark that each one is laid nearest to, and the curve that each whole curve is laid on."""
    named = np.arange(len(landmarks))
    slices = curve_slices(landmarks)
    choices = [(slice(at, at + 1), named[:, None]) for at in named.tolist()]
    for curve, own in slices.items():
        alike = [where for other, where in slices.items() if (other.count, other.closed) == (curve.count, curve.closed)]
        choices.append((own, np.concatenate([where.start + _numberings(curve) for where in alike])))
    flipped = reflections.place(mean)
    partners = np.empty(flipped.shape[:2], np.intp)
    for own, options in choices:
        targets = mean[options].reshape(len(options), -1)
        closeness = flipped[:, own].reshape(len(flipped), -1) @ targets.T - (targets**2).sum(axis=1) / 2
        partners[:, own] = options[closeness.argmax(axis=1)]
    return partners


def _numberings(curve: Curve) -> Integers:
    """(K, count) the orders in which a mirror image may run through a curve's points."""
    steps = np.arange(curve.count)
    return (steps[:, None] - steps) % curve.count if curve.closed else np.array([steps, steps[::-1]])


def pairs_by_name(names: Sequence[str]) -> list[tuple[str, str]]:
    """Names that differ only in their side, such as wingL and wingR, or left_eye and right_eye."""
    others = (
        (name, name[: side.start()] + _OTHER_SIDE[side[0]] + name[side.end() :])
        for name in names
        for side in _SIDE.finditer(name)
    )
    return [(left, right) for left, right in others if right in names]
