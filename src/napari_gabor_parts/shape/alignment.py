"""Bringing examples into the aligned object space, where the mean shape has its centre at 0 and size 1."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Flags, Floats
from ..geometry import IDENTITY, Poses, apply, fit_transform, pull_back, size_of
from ..settings import Transform

# An example counts as a mirror image only if flipping it explains most of a real misfit.
_MIRROR_GAIN = 0.6
_MIRROR_MISFIT = 0.1


@dataclass(frozen=True, eq=False)
class Alignment:
    """N examples of L landmarks and their mean shape."""

    mean: Floats  # (L, 2), at the angle of the typical example
    weights: Floats  # (L,) of each landmark in fitting a pose: lower for one that moves a lot, such as a paw
    poses: Poses  # the similarity from the mean shape to each example


def align(points: Floats, *, weighted: bool = True) -> Alignment:
    """The iterative mean shape (Riabchenko and Kamarainen, Alg. 1) of (N, L, 2) points, NaN where missing.

    Each example needs two distinct points. A landmark that no example has lies at the centre.
    """
    known = np.isfinite(points[..., 0])
    seed = points[known.sum(axis=1).argmax()]
    mean = (seed - np.nanmean(seed, axis=0)) / size_of(seed)
    weights = np.isfinite(mean[:, 0]).astype(float)
    mean = np.nan_to_num(mean)
    usable = np.any(known, axis=0)
    for _ in range(50):
        before = mean
        mirrored = find_mirrored(mean, points, weights)
        fits = fit_transform("similarity", mean, points, weights + 1e-9, mirrored)
        fits[Poses.of(fits).sizes == 0] = IDENTITY
        aligned = Poses.of(fits).locate(points)
        # A size fitted to two or three points is a poor guide to where the others lie.
        reliability = known * known.mean(axis=1, keepdims=True) ** 2
        total = reliability.sum(axis=0) + 1e-12
        mean = np.nansum(aligned * reliability[..., None], axis=0) / total[:, None]
        variances = np.nansum(((aligned - mean) ** 2).sum(axis=-1) * reliability, axis=0) / total
        weights = usable / (variances + variances.mean() + 1e-9) if weighted else usable.astype(float)
        weights /= weights.mean()
        mean = (mean - mean[usable].mean(axis=0)) * usable[:, None] / size_of(mean[usable])
        if np.abs(mean - before).max() < 1e-4:
            break
    if mirrored.mean() > 0.5:
        mean = mean * (1, -1)
        mirrored = ~mirrored
    angles = Poses.of(fit_transform("similarity", mean, points, weights, mirrored)).angles[~mirrored]
    mean = Poses.turned(_typical_angle(angles), 1.0).place(mean)[0]
    return Alignment(mean, weights, Poses.of(fit_transform("similarity", mean, points, weights, mirrored)))


def align_shapes(points: Floats) -> Floats:
    """Procrustes coordinates of (N, L, 2) points: centred, of size 1, turned and flipped onto their mean."""
    poses = align(points, weighted=False).poses
    aligned = poses.locate(points)
    return aligned / size_of(aligned)[:, None, None]


def remove_pose(kind: Transform, mean: Floats, weights: Floats, shapes: Floats) -> Floats:
    """(N, L, 2) shapes near the mean, with what `kind` of transform can explain taken out."""
    return pull_back(fit_transform(kind, mean, shapes, weights), shapes)[0]


def find_mirrored(mean: Floats, points: Floats, weights: Floats) -> Flags:
    """Which of the (N, L, 2) examples are clearly mirror images of the mean."""
    misfits = []
    for mirrored in (False, True):
        offsets = apply(fit_transform("similarity", mean, points, weights, mirrored), mean) - points
        misfits.append(np.sqrt(np.nanmean((offsets**2).sum(axis=-1), axis=1)) / size_of(points))
    return (misfits[1] < _MIRROR_GAIN * misfits[0]) & (misfits[0] > _MIRROR_MISFIT)


def _typical_angle(angles: Floats) -> float:
    """The circular median, among at most a few hundred of the angles."""
    turns = np.exp(1j * angles[:: len(angles) // 256 + 1])
    middle = turns[np.abs(turns[:, None] - turns).sum(axis=1).argmin()]
    return float(np.angle(middle) + np.median(np.angle(turns / middle)))
