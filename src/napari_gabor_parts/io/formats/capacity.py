"""What labels may carry, and what becomes of it in a format that has no place for it."""

from dataclasses import replace
from enum import Flag, auto

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Instance, Labels, Source
from .values import numbered_names

_MOST_LIKELY = 0.9999


class Holds(Flag):
    """What a format has a place for, beyond the coordinates of points."""

    NOTHING = 0
    LANDMARK_NAMES = auto()
    OBJECT_NAMES = auto()
    BOXES = auto()
    SCALES = auto()
    SCALE_UNITS = auto()
    OBLONG_PIXELS = auto()
    WHO_PLACED_EACH_POINT = auto()
    SCORES = auto()
    CONFIDENCES = auto()
    COVARIANCES = auto()
    UNUSUAL_SHAPE_FLAGS = auto()
    SKELETON = auto()
    LEFT_RIGHT_PAIRS = auto()
    INFERRED_POINTS = auto()
    EMPTY_OBJECTS = auto()
    CLASSES = auto()
    CURVES = auto()
    OWN_COLUMNS = auto()


def fit_to_format(labels: Labels, holds: Holds) -> tuple[Labels, list[str]]:
    """The labels that a format can be given, and notes on all that it will lose."""
    names = labels.landmarks.names
    if len({name.strip() for name in names} - {""}) < len(names):
        raise LabelsError(f"each landmark needs a name of its own, and they are {list(names)}.")
    if not (names or Holds.BOXES in holds or (labels.landmarks.curves and Holds.CURVES in holds)):
        raise LabelsError("it holds landmarks, and these labels have none.")
    notes = []
    if lost := carried(labels) & ~holds:
        what = ", ".join(str(kind.name).lower().replace("_", " ") for kind in lost)
        notes.append(f"the format has no place for: {what}")

    instances = labels.instances
    inferred = sum(int(instance.inferred.sum()) for instance in instances if instance.inferred is not None)
    if inferred and Holds.INFERRED_POINTS not in holds:
        # Unmarked, a point that nobody saw would pass for a measurement.
        notes.append(f"inferred points are written as missing ({inferred:,})")
        instances = tuple(replace(instance, points=instance.seen_points, inferred=None) for instance in instances)
    if empty := {instance: None for instance in instances if not _has_content(instance, holds)}:
        example = next(iter(empty)).image.path.name
        notes.append(f"objects with no points are left out, such as on {example} ({len(empty):,})")
        instances = tuple(instance for instance in instances if instance not in empty)
    return replace(labels, instances=instances), notes


def likelihoods(instance: Instance) -> Floats:
    """(L,) one number for all that is known of each point: 1 only if it is checked, and 0 if it was not seen."""
    confidence = np.nan if instance.confidence is None else np.minimum(instance.confidence, _MOST_LIKELY)
    values = np.where(np.isnan(instance.checked_points[:, 0]), confidence, 1.0)
    return np.where(np.isnan(instance.seen_points[:, 0]), 0, values)


def _has_content(instance: Instance, holds: Holds) -> bool:
    has_box = Holds.BOXES in holds and instance.box is not None
    has_traces = Holds.CURVES in holds and bool(instance.traces)
    return Holds.EMPTY_OBJECTS in holds or has_box or has_traces or not np.isnan(instance.points).all()


def carried(labels: Labels) -> Holds:
    """What these labels have that not every format can hold."""
    landmarks = labels.landmarks
    instances = labels.instances
    traces = [trace for instance in instances for trace in instance.traces.values()]
    sources = {source for instance in instances for source in instance.sources} | {trace.source for trace in traces}
    scales = [*labels.scales.values(), *(instance.scale for instance in instances if instance.scale)]
    present = {
        Holds.LANDMARK_NAMES: landmarks.names != numbered_names(len(landmarks)),
        Holds.OBJECT_NAMES: any(
            instance.name != str(index) for group in labels.by_image().values() for index, instance in enumerate(group)
        ),
        Holds.BOXES: any(instance.box is not None for instance in instances),
        Holds.SCALES: scales,
        Holds.SCALE_UNITS: any(scale.unit for scale in scales),
        Holds.OBLONG_PIXELS: any(scale.aspect != 1 for scale in scales),
        Holds.WHO_PLACED_EACH_POINT: sources - {Source.HAND},
        Holds.SCORES: any(instance.score is not None for instance in instances),
        Holds.CONFIDENCES: (landmarks.names and any(instance.confidence is not None for instance in instances))
        or any(trace.confidence is not None for trace in traces),
        Holds.COVARIANCES: landmarks.names and any(instance.covariances is not None for instance in instances),
        Holds.UNUSUAL_SHAPE_FLAGS: any(instance.unusual for instance in instances),
        Holds.SKELETON: landmarks.skeleton,
        Holds.LEFT_RIGHT_PAIRS: landmarks.pairs,
        Holds.CLASSES: labels.classes,
        Holds.CURVES: landmarks.curves or traces,
        Holds.OWN_COLUMNS: labels.column_names,
    }
    return Holds(sum(kind.value for kind, used in present.items() if used))
