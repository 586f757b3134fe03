"""Numbering every example's semilandmarks alike, whichever way and from wherever each curve was traced."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Flags, Floats
from ..curves import curve_slices, resample, signed_area
from ..geometry import Frames, apply, fit_transform, size_of
from ..labels import Curve, Landmarks
from ..shape.alignment import align

# Starts that are tried on an outline.
_STARTS = 120
# In sizes of misfit. Of two readings that fit alike, the one that turns or flips the object less is taken.
_TURN_COST = 0.1
_FLIP_COST = 0.1


def correspond(points: Floats, landmarks: Landmarks) -> Floats:
    """(N, P, 2) points in which each curve has the direction and start that agree best with the other examples."""
    points = points.copy()
    slices = curve_slices(landmarks)
    if not slices:
        return points
    reference = points[np.isfinite(points[..., 0]).sum(axis=1).argmax()].copy()
    # The first round follows one example, and the second their mean.
    for _ in range(2):
        for shape in points:
            settled = np.arange(len(shape)) < len(landmarks)
            for curve, own in slices.items():
                settled[own] = True
                if np.isfinite(shape[own] + reference[own]).all():
                    trials = np.array(list(_readings(shape, own, curve)))
                    shape[:] = trials[_misfits(reference, trials, settled & np.isfinite(reference[:, 0])).argmin()]
        reference = align(points).mean
    return points


def _readings(shape: Floats, own: slice, curve: Curve) -> Iterator[Floats]:
    """The shape with each numbering of one curve that its landmarks leave open."""
    line = shape[own]
    if not curve.closed:
        lines = [line] if curve.start or curve.end else [line, line[::-1]]
    else:
        between = -(-_STARTS // curve.count)
        dense = resample(line, between * curve.count, closed=True)
        directions = [dense, np.roll(dense[::-1], 1, axis=0)][:: 1 if signed_area(line) > 0 else -1]
        starts = range(1 if curve.start else len(dense))
        lines = [np.roll(each, -start, axis=0)[::between] for each in directions for start in starts]
    for each in lines:
        yield np.concatenate([shape[: own.start], each, shape[own.stop :]])


def _misfits(reference: Floats, trials: Floats, counted: Flags) -> Floats:
    """(T,) of each trial, as it is or as a mirror image, over the `counted` points."""
    targets = trials[:, counted]
    costs = []
    for mirrored in (False, True):
        fits = fit_transform("similarity", reference[counted], targets, mirrored=mirrored)
        misses = np.sqrt(np.nanmean(((apply(fits, reference[counted]) - targets) ** 2).sum(axis=-1), axis=1))
        costs.append(
            misses / size_of(targets) + _TURN_COST * abs(Frames.of(fits).angles) / np.pi + _FLIP_COST * mirrored
        )
    return np.minimum(*costs)
