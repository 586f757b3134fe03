"""The interfaces that every kind of component implements, and the rough start of a fit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Flags, Floats, Sliceable
from ..curves import all_points
from ..detection import Detection, Detections
from ..errors import LabelsError
from ..labels import Landmarks, Trace
from ..settings import DetectSettings
from .subsets import Subset
from .tiles import Tile


class AnyComponent(Protocol):
    """The part of a model that finds one class of object."""

    @property
    def class_name(self) -> str: ...

    @property
    def channel_mix(self) -> Floats:
        """(K, C): each row weights an image's channels into one that is searched."""

    @property
    def scene(self) -> tuple[float, float]:
        """The rows and columns of a typical training image."""

    @property
    def landmarks(self) -> Landmarks:
        """Those of the model's landmarks and curves that this class has."""

    @property
    def size(self) -> float:
        """Of the median training object, in pixels."""

    @property
    def mean(self) -> Floats:
        """(P, 2) the mean shape of the landmarks and semilandmarks, in sizes."""

    @property
    def spread(self) -> Floats:
        """(P, 2, 2) the covariance of each about the mean, in squared sizes."""

    @property
    def spare_resolution(self) -> float:
        """How many times an image like those in training can be reduced before detail that is used is lost."""

    def longest_reach(self, settings: DetectSettings) -> float:
        """How many pixels from its centre the image is read around the largest object that is searched for."""


def reduction_for(component: AnyComponent, settings: DetectSettings) -> float:
    """How many times an image can be reduced without loss, for the smallest objects that are looked for."""
    smallest = 1 if settings.scales is None else min(settings.scales[0], 1)
    return component.spare_resolution * settings.magnification * smallest


class Start(NamedTuple):
    """A rough object: (L, 2) `points` that are NaN where unknown, which of them are `pinned`, and `traces` by name."""

    points: Floats
    pinned: Flags
    traces: Mapping[str, Trace]

    def within(self, subset: Subset) -> tuple[Floats, Flags] | None:
        """A class's own (P, 2) points and which are pinned. None if it lacks a given landmark, or is given too few."""
        columns = subset.columns
        given = all_points(self.points[columns], self.traces, subset.own)
        if np.isfinite(np.delete(self.points, columns, axis=0)).any() or not _fixes_a_pose(given):
            return None
        return given, np.pad(self.pinned[columns], (0, len(given) - len(columns)))


def checked_start(landmarks: Landmarks, points: Floats, pinned: Flags | None, traces: Mapping[str, Trace]) -> Start:
    """A user's points as a `Start`. Raises `LabelsError` if they cannot start a fit."""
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
    return Start(points, known & np.asarray(False if pinned is None else pinned, bool), traces)


def _fixes_a_pose(points: Floats) -> bool:
    return len(np.unique(points[np.isfinite(points).all(axis=1)], axis=0)) >= 2


class Finder(Protocol):
    """The search by all the components of one kind. Its detections have every landmark of the model."""

    @property
    def components(self) -> Sequence[AnyComponent]: ...

    def search(self, image: Sliceable, tile: Tile) -> Detections:
        """The wanted objects that are centred in a tile's share, best first."""

    def each_once(self, found: Sequence[Detection]) -> list[Detection]:
        """The best detection of each object, of some that came from different tiles."""

    def follow(self, image: Sliceable, last: Detection) -> Detection | None:
        """The object that was `last` seen in the frame before, or None if it is lost."""

    def fit_from(self, image: Sliceable, start: Start) -> Iterator[tuple[float, Detection]]:
        """Fits from a rough start, whatever their scores, each with the log odds by which they are compared."""
