"""Finding labelling errors by their shape alone, so that training can leave them out."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import Poses, fit_transform
from ..shape.alignment import align

_FEWEST_EXAMPLES = 4
_FEWEST_LANDMARKS = 5
# A swap must explain an offset this many times the landmark's usual one; a stray point must lie further still.
_SWAPPED = 3.0
_STRAY_OFFSETS = 10.0
_STRAY_SIZES = 0.3

STRAY = "lies far from where the other examples have it"


class Slip(NamedTuple):
    """The landmarks of one example that seem misplaced, and why."""

    example: int
    landmarks: tuple[int, ...]
    reason: str


def find_slips(points: Floats) -> list[Slip]:
    """Swapped pairs and stray points among (N, L, 2) examples."""
    known = np.isfinite(points[..., 0])
    if len(points) < _FEWEST_EXAMPLES or points.shape[1] < _FEWEST_LANDMARKS or known.sum(axis=1).min() < 2:
        return []
    poses = align(points).poses
    # Medians and reweighting keep an error from being absorbed into the fitted pose.
    for _ in range(6):
        shapes = poses.locate(points)
        mean = np.nanmedian(shapes, axis=0)
        offsets = np.linalg.norm(shapes - mean, axis=-1)
        usual = np.nanmedian(offsets, axis=0) + np.nanmedian(offsets) / 2 + 0.002
        weights = 1 / (np.nan_to_num(offsets) ** 2 + usual**2)
        poses = Poses.of(fit_transform("similarity", mean, points, weights, poses.mirrored))
        if not (poses.sizes > 0).all():
            return []
    slips = []
    for example in np.flatnonzero(np.isfinite(offsets).sum(axis=1) >= _FEWEST_LANDMARKS):
        off = [int(index) for index in np.flatnonzero(offsets[example] > _SWAPPED * usual)]
        if len(off) > max(2, points.shape[1] // 3):
            continue
        fits = np.linalg.norm(shapes[example, off, None] - mean[off], axis=-1) < offsets[example, off, None] / 3
        swaps = [(off[first], off[second]) for first, second in np.argwhere(np.triu(fits & fits.T))]
        slips += [Slip(int(example), pair, "seem to be swapped") for pair in swaps]
        for index in sorted(set(off).difference(*swaps)):
            if offsets[example, index] > max(_STRAY_OFFSETS * usual[index], _STRAY_SIZES):
                slips.append(Slip(int(example), (index,), STRAY))
    return slips


def find_misnamed(points: Floats, mean: Floats) -> list[Slip]:
    """Landmarks that only one of the (N, L, 2) examples has, where the `mean` shape puts one that it lacks."""
    if len(points) < _FEWEST_EXAMPLES:
        return []
    known = np.isfinite(points[..., 0])
    slips = []
    for example, landmark in np.argwhere(known & (known.sum(axis=0) == 1)).tolist():
        apart = np.where(known[example], np.inf, np.linalg.norm(mean - mean[landmark], axis=1))
        if apart.min() < 0.2:  # object sizes
            slips.append(Slip(example, (landmark, int(apart.argmin())), "seem to be one landmark under two names"))
    return slips
