"""Numbering every example's semilandmarks alike, whichever way and from wherever each curve was traced."""

import math

import numpy as np

from ..arrays import Flags, Floats
from ..curves import curve_slices, resample, signed_area, smoothed
from ..geometry import Poses, apply, fit_transform, size_of
from ..labels import Curve, Landmarks
from .alignment import align

# Starts that are tried on an outline.
_STARTS = 120
# In sizes of misfit. Of two readings that fit alike, the one that turns or flips the object less is taken.
_TURN_COST = 0.1
_FLIP_COST = 0.1


def correspond(points: Floats, landmarks: Landmarks) -> Floats:
    """(N, P, 2) points in which each curve has the direction and start that agree best with the other examples."""
    if not landmarks.curves:
        return points
    reference = _started_at_tips(points[np.isfinite(points[..., 0]).sum(axis=1).argmax()], landmarks)
    # The first round follows one example, and the second their mean.
    first = np.array([numbered_like(reference, shape, landmarks) for shape in points])
    reference = align(first).mean
    return np.array([numbered_like(reference, shape, landmarks) for shape in points])


def numbered_like(reference: Floats, shape: Floats, landmarks: Landmarks) -> Floats:
    """The (P, 2) `shape` with each curve in the direction, and from the start, that agree best with `reference`."""
    settled = np.arange(len(shape)) < len(landmarks)
    for curve, own in curve_slices(landmarks).items():
        settled[own] = True
        if np.isfinite(shape[own] + reference[own]).all():
            trials = _readings(shape, curve, landmarks)
            shape = trials[_misfits(reference, trials, settled & np.isfinite(reference[:, 0])).argmin()]
    return shape


def _started_at_tips(shape: Floats, landmarks: Landmarks) -> Floats:
    """With each free outline starting furthest from its centre, and not wherever its trace happened to."""
    for curve, own in curve_slices(landmarks).items():
        if curve.closed and np.isfinite(shape[own]).all():
            trials = _readings(shape, curve, landmarks)
            shape = trials[np.linalg.norm(trials[:, own.start] - shape[own].mean(axis=0), axis=1).argmax()]
    return shape


def _readings(shape: Floats, curve: Curve, landmarks: Landmarks) -> Floats:
    """(T, P, 2) the shape with each numbering of one curve that its placed landmarks leave open."""
    own = curve_slices(landmarks)[curve]
    placed = {name for name, point in zip(landmarks.names, shape, strict=False) if np.isfinite(point).all()}
    line = shape[own]
    if not curve.closed:
        lines = [line] if placed & {curve.start, curve.end} else [line, line[::-1]]
    else:
        between = math.ceil(_STARTS / curve.count)
        # Points on the chords would lie inside the outline, and teach the model to shrink it.
        dense = resample(smoothed(line, closed=True), between * curve.count, closed=True)
        directions = [dense, np.roll(dense[::-1], 1, axis=0)][:: 1 if signed_area(line) > 0 else -1]
        starts = range(1 if curve.start in placed else len(dense))
        lines = [np.roll(each, -start, axis=0)[::between] for each in directions for start in starts]
    return np.array([np.concatenate([shape[: own.start], each, shape[own.stop :]]) for each in lines])


def _misfits(reference: Floats, trials: Floats, counted: Flags) -> Floats:
    """(T,) of each trial, as it is or as a mirror image, over the `counted` points."""
    targets = trials[:, counted]
    costs = []
    for mirrored in (False, True):
        fits = fit_transform("similarity", reference[counted], targets, mirrored=mirrored)
        misses = np.sqrt(np.nanmean(((apply(fits, reference[counted]) - targets) ** 2).sum(axis=-1), axis=1))
        turns = abs(Poses.of(fits).angles) / np.pi
        costs.append(misses / size_of(targets) + _TURN_COST * turns + _FLIP_COST * mirrored)
    return np.minimum(*costs)
