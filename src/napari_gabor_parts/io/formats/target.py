"""What the writers share: the file being written, what each format can hold, and conversion to other tools' axes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import ImageError, LabelsError
from ...labels import ImageRef, Instance, Labels, Source
from ..image_names import name_in
from ..images import Headers
from .draft import YAxis, numbered_names

NEEDS_HEIGHT = "y runs up from the bottom of each image, so its height is needed."
_MOST_LIKELY = 0.9999
# A mirror image is at least this far off (squared Procrustes distance), and reflection cuts that to this fraction.
_REAL_MISFIT = 0.02
_LEFT_BY_REFLECTION = 0.25


class Holds(Flag):
    """What a format can store, beyond the coordinates of points. Notes to the user are made from these names."""

    NOTHING = 0
    LANDMARK_NAMES = auto()
    OBJECT_NAMES = auto()
    BOXES = auto()
    SCALES = auto()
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


@dataclass(frozen=True)
class Target:
    """A scratch `path` with the final file's folder and suffix, and the writer's `notes` for the user."""

    path: Path
    y_axis: YAxis | None = None
    notes: list[str] = field(default_factory=list)
    headers: Headers = field(default_factory=Headers)
    need_images: bool = True  # as in `read_labels`

    def name(self, image: ImageRef) -> str:
        """The image's name, for a format with no field for the frame: frame 7 is "clip.mp4#7"."""
        name = name_in(self.path.parent, image.path)
        return name if image.frame is None else f"{name}#{image.frame}"

    def any_rotated(self, labels: Labels) -> bool:
        """Whether any of the images has a tag that rotates it."""
        return any(info and info.orientation > 1 for info in map(self.headers.get, labels.by_image()))

    def converted(self, instance: Instance, *, upright: bool = False, y_up: bool = False) -> Instance:
        """An object in the axes of a tool that rotates images by their tags, or counts y upwards, or both."""
        if not (upright or y_up):
            return instance
        try:
            info = (self.headers.require if y_up and self.need_images else self.headers.get)(instance.image)
        except ImageError as error:
            raise LabelsError(f"{NEEDS_HEIGHT} {error}") from error
        height = (info.upright_shape if upright else info.shape)[0] if info else 0

        def move(points: Floats) -> Floats:
            points = info.to_upright(points) if info and upright else points
            return flip_y(points, height) if y_up else points

        box = None if instance.box is None else np.sort(move(instance.box), axis=0)
        traces = {name: replace(trace, points=move(trace.points)) for name, trace in instance.traces.items()}
        return replace(instance, points=move(instance.points), box=box, traces=traces)


def flip_y(points: Floats, height: int) -> Floats:
    """From y up to y down, or back: each is the image's height less the other, as in ml-morph."""
    return points * (-1, 1) + (height, 0)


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

    def is_empty(instance: Instance) -> bool:
        has_more = (Holds.BOXES in holds and instance.box is not None) or (Holds.CURVES in holds and instance.traces)
        return not (Holds.EMPTY_OBJECTS in holds or has_more or instance.placed)

    instances = labels.instances
    inferred = sum(int(instance.inferred.sum()) for instance in instances if instance.inferred is not None)
    if inferred and Holds.INFERRED_POINTS not in holds:
        # Unmarked, an inferred point would be taken for a measurement.
        notes.append(f"inferred points are written as missing ({inferred:,})")
        instances = tuple(replace(instance, points=instance.seen_points, inferred=None) for instance in instances)
    if empty := list(filter(is_empty, instances)):
        notes.append(f"objects with no points are left out, such as on {empty[0].image.path.name} ({len(empty):,})")
        instances = tuple(instance for instance in instances if not is_empty(instance))
    return replace(labels, instances=instances), notes


def carried(labels: Labels) -> Holds:
    """What these labels have that not every format can hold."""
    landmarks = labels.landmarks
    instances = labels.instances
    traces = [trace for instance in instances for trace in instance.traces.values()]
    sources = {source for instance in instances for source in instance.sources} | {trace.source for trace in traces}
    scales = [*labels.scales.values(), *(instance.scale for instance in instances if instance.scale)]
    numbered = (pair for objects in labels.by_image().values() for pair in enumerate(objects))
    present = {
        Holds.LANDMARK_NAMES: landmarks.names != numbered_names(len(landmarks)),
        Holds.OBJECT_NAMES: any(instance.name != str(index) for index, instance in numbered),
        Holds.BOXES: any(instance.box is not None for instance in instances),
        Holds.SCALES: scales,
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


def likelihoods(instance: Instance) -> Floats:
    """(L,) 1 for a checked point, the confidence for a predicted one, and 0 for one that is inferred or missing."""
    confidence = np.nan if instance.confidence is None else np.minimum(instance.confidence, _MOST_LIKELY)
    values = np.where(np.isnan(instance.checked_points[:, 0]), confidence, 1.0)
    return np.where(np.isnan(instance.seen_points[:, 0]), 0, values)


def box_of(instance: Instance) -> Floats:
    """The object's own box or else that of its points, for the formats that must have one."""
    if instance.box is not None:
        return instance.box
    points = np.concatenate([instance.points, *(trace.points for trace in instance.traces.values())])
    return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])


def mirror_notes(labels: Labels) -> Iterator[str]:
    """A note if some objects are clearly mirror images of the rest."""
    if not labels.instances or not labels.landmarks:
        return
    shapes = np.array([instance.points for instance in labels.instances]) @ (1, 1j)
    fullest = shapes[np.isfinite(shapes).sum(axis=1).argmax()]
    pairs = np.ma.masked_invalid([shapes + 0 * fullest, fullest + 0 * shapes])  # the landmarks that both have
    own, other = (pairs - pairs.mean(axis=2, keepdims=True)).filled(0)
    sizes = np.maximum((abs(own) ** 2).sum(axis=1) * (abs(other) ** 2).sum(axis=1), 1e-12)
    misfits = 1 - abs((own * np.array([other.conj(), other])).sum(axis=2)) ** 2 / sizes  # as it is, and reflected
    of_each_hand = ((misfits > _REAL_MISFIT) & (misfits[::-1] < _LEFT_BY_REFLECTION * misfits)).sum(axis=1)
    if fewer := of_each_hand.min():
        yield f"some objects are mirror images of the rest; reflect them before a Procrustes fit ({fewer:,})"
