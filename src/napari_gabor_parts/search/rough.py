"""Fitting one object from a rough start: a few clicks, traces of its curves, or a hypothesis."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..appearance.channels import check_not_empty
from ..arrays import Flags, Floats, Sliceable
from ..curves import all_points
from ..detection import Detection
from ..errors import LabelsError
from ..labels import Landmarks, Trace
from ..shape.correspondence import numbered_like
from .cascade import Found
from .component import Component
from .fit.landmarks import LandmarkFitter
from .image import Detector

# In log odds, for each squared object size by which the points miss the mean shape.
_MISFIT_COST = 20


class Start(NamedTuple):
    """(L, 2) `points` that are NaN where unknown, which of them are `pinned`, and `traces` by name."""

    points: Floats
    pinned: Flags | None
    traces: Mapping[str, Trace]


class _Fit(NamedTuple):
    merit: float
    found: Found
    pinned: Flags | None


def checked_start(landmarks: Landmarks, points: Floats, pinned: Flags | None, traces: Mapping[str, Trace]) -> Start:
    """What a user gave, or an error that says why it cannot start a fit."""
    points = np.array(points, dtype=float)
    if points.shape != (len(landmarks), 2):
        raise LabelsError(f"Expected points of shape ({len(landmarks)}, 2), not {points.shape}.")
    known = np.isfinite(points).all(axis=1)
    points[~known] = np.nan
    if pinned is not None and np.shape(pinned) != known.shape:
        raise LabelsError(f"`pinned` needs a true or false for each of {len(points)} landmarks, not {pinned!r}.")
    if unknown := set(traces) - {curve.name for curve in landmarks.curves}:
        raise LabelsError(f"The model has no curve {min(unknown)!r}.")
    if not _fixes_a_pose(all_points(points, traces, landmarks)):
        or_curve = ", or the trace of a curve," if landmarks.curves else ","
        raise LabelsError(f"At least two landmarks, in different places{or_curve} are needed to place the rest.")
    return Start(points, None if pinned is None else np.asarray(pinned, bool) & known, traces)


def fit_from(detector: Detector, image: Sliceable, start: Start) -> Detection:
    """The best fit by any component that has all the start's landmarks, whatever its score."""
    check_not_empty(image)
    fits = [fit for component in detector.components for fit in _fits(component, detector, image, start)]
    if not fits:
        raise LabelsError("No class of the model has all of these landmarks, or any of these curves.")
    best = max(fits, key=lambda fit: fit.merit)
    return detector.finish(best.found, best.pinned)


def _fits(component: Component, detector: Detector, image: Sliceable, start: Start) -> Iterator[_Fit]:
    """One for each handedness that the object may have, and each numbering of its curves."""
    fitter = component.fitter
    columns = detector.subset(component).columns
    if not isinstance(fitter, LandmarkFitter) or np.isfinite(np.delete(start.points, columns, axis=0)).any():
        return
    given = all_points(start.points[columns], start.traces, fitter.landmarks)
    if not _fixes_a_pose(given):
        return
    pinned = None if start.pinned is None else np.pad(start.pinned[columns], (0, len(given) - len(columns)))
    handed = not component.pose_prior.symmetric and detector.settings.mirror != "never"
    constellation = fitter.constellation
    # A person traces a curve from wherever they like, but an earlier fit has numbered it already.
    for points in [given, numbered_like(fitter.mean, given, fitter.landmarks)] if start.traces else [given]:
        poses = constellation.poses_of(points, np.array([False, True] if handed else [False]))
        cascade = detector.around(component, image, poses)
        for at, evidence in enumerate(cascade.verify(poses).evidence):
            pose = poses[at]
            shape = pose.locate(points)[0]
            whole = np.where(np.isnan(points), pose.place(constellation.complete(shape))[0], points)
            found = cascade.score(fitter.fit(cascade.pyramid, pose, cascade.settings, whole, pinned), evidence)
            # The points themselves tell a mirror image, unless there are only two.
            misfit = float(np.nansum((shape - fitter.mean) ** 2 * constellation.weights[:, None]))
            yield _Fit(found.log_odds - _MISFIT_COST * misfit, found, pinned)


def _fixes_a_pose(points: Floats) -> bool:
    return len(np.unique(points[np.isfinite(points).all(axis=1)], axis=0)) >= 2
