"""From labels or arrays to the images and objects that each class is learnt from, refusing what cannot be learnt."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..arrays import Flags, Floats, Pixels
from ..curves import all_points, point_names
from ..errors import ImageError, LabelsError, Remedy
from ..geometry import size_of
from ..labels import ImageRef, Instance, Labels, Landmarks, Source

MOST_CLASSES = 50
_NO_BOXES = np.empty((0, 2, 2))
_USE_PREDICTED = Remedy("use_predicted", "Check some, or train on them as they are with {}.")

MOST_LANDMARKS = 500
_SMALLEST_SIZE = 2.0
_OTHER_CHANNEL = Remedy("channel", "If the objects show in another channel, choose it with {}.")


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """One training image with the n objects, possibly none, that one component learns from it."""

    name: str  # for messages
    load: Callable[[], Pixels]
    instances: tuple[str, ...]  # the objects' names
    points: Floats  # (n, P, 2) landmarks and semilandmarks, NaN where missing; for boxes, two opposite corners
    manual: Flags  # (n, P) which points a person placed, and did not merely accept from a model
    source: ImageRef | None = None
    other_classes: Floats = field(default_factory=_NO_BOXES.copy)  # (m, 2, 2) boxes around objects of other classes
    other_views: Floats = field(default_factory=_NO_BOXES.copy)  # the same for this class's other components

    @property
    def is_empty(self) -> bool:
        """Whether it has no objects of this class or of another."""
        return not (self.instances or len(self.other_classes))

    def usable(self) -> Self:
        """Without the objects that have too few points to give a pose. A lone landmark is refused later."""
        known = np.isfinite(self.points.sum(axis=-1))
        whole_points = replace(self, points=np.where(known[..., None], self.points, np.nan))
        return whole_points.keeping(known.sum(axis=1) >= np.clip(known.shape[1], 1, 2))

    def keeping(self, kept: Flags) -> Self:
        """With only the `kept` objects. The others are used neither as positives nor as negatives."""
        names = tuple(name for name, keep in zip(self.instances, kept, strict=True) if keep)
        left = np.concatenate([self.other_views, boxes_around(self.points[~kept])])
        return replace(self, instances=names, points=self.points[kept], manual=self.manual[kept], other_views=left)


@dataclass(frozen=True, eq=False)
class Subject:
    """What one component learns: a class, the `landmarks` and curves that it uses, and the images.

    One that is `in_grey` is learnt from the mean of the channels, even if colour would help.
    """

    class_name: str
    landmarks: Landmarks
    images: list[TrainingImage]
    in_grey: bool = False

    @property
    def is_of_boxes(self) -> bool:
        return not (self.landmarks.names or self.landmarks.curves)

    @property
    def points(self) -> Floats:
        """(N, P, 2) of all its objects."""
        return np.concatenate([image.points for image in self.images])

    @property
    def manual(self) -> Flags:
        """(N, P) which of those a person placed."""
        return np.concatenate([image.manual for image in self.images])

    @property
    def objects(self) -> list[tuple[str, str]]:
        """The names of each object's image and of the object."""
        return [(image.name, instance) for image in self.images for instance in image.instances]

    def split(self, values: Any) -> list[Any]:
        """An array with a row for each object, image by image."""
        return np.split(values, np.cumsum([len(image.points) for image in self.images])[:-1])


def boxes_around(points: Floats) -> Floats:
    """(n, 2, 2) around (n, P, 2) points, ignoring NaN and objects that have no point."""
    marked = points[np.isfinite(points).any(axis=(1, 2))]
    return np.stack([np.nanmin(marked, axis=1), np.nanmax(marked, axis=1)], axis=1) if marked.size else _NO_BOXES


def subjects_from_labels(
    labels: Labels, load: Callable[[ImageRef], Pixels], use_predicted: bool
) -> tuple[list[Subject], list[str]]:
    """A subject for each class that can be learnt, and a warning for each that cannot."""
    check_names(labels.landmarks)
    classes = list(dict.fromkeys(instance.class_name for instance in labels.instances)) or [""]
    if len(classes) > MOST_CLASSES:
        raise LabelsError(f"There are {len(classes)} classes, and a model holds at most {MOST_CLASSES}.")
    subjects: list[Subject] = []
    warnings = []
    for name in classes:
        subject = _subject(labels, name, load, use_predicted)
        count = len(subject.objects)
        if count >= 2 or (name == classes[-1] and not subjects):
            if count < 2 and any(each.score is not None for each in labels.instances) and not use_predicted:
                cause = f"Training needs 2 objects with checked labels, and has {count}: the rest are predictions."
                raise LabelsError(cause, _USE_PREDICTED)
            subjects.append(checked(subject))
        else:
            kind = f"of the class {name!r}" if name else "without a class"
            warnings.append(f"Objects {kind} are left out: {count} is labelled, and training needs 2.")
    if len(classes) == 1:
        check_all_used(labels.landmarks, subjects[0].landmarks)
    return subjects, warnings


def _subject(labels: Labels, name: str, load: Callable[[ImageRef], Pixels], use_predicted: bool) -> Subject:
    trusted = partial(_trusted, use_predicted=use_predicted)
    landmarks = _used_by([trusted(each) for each in labels.instances if each.class_name == name], labels.landmarks)
    columns = [labels.landmarks.names.index(each) for each in landmarks.names]
    images = []
    for source, instances in labels.by_image().items():
        own = [trusted(each) for each in instances if each.class_name == name]
        others = [trusted(each) for each in instances if each.class_name != name]
        marks = [_marks(each, columns, landmarks) for each in own]
        shape = len(own), len(point_names(landmarks)) or 2
        image = TrainingImage(
            name=str(source),
            load=partial(load, source),
            instances=tuple(each.name for each in own),
            points=np.reshape(marks, (*shape, 2)),
            manual=np.array([_manual(each, columns, landmarks) for each in own], bool).reshape(shape),
            source=source,
            other_classes=np.concatenate([_NO_BOXES, *map(_box_of, others)]),
        )
        images.append(image.usable())
    return Subject(name, landmarks, [image for image in images if not image.is_empty])


def _trusted(instance: Instance, use_predicted: bool) -> Instance:
    """With only the points, traces and box that may be learnt from."""
    seen = replace(instance, points=instance.seen_points)
    if use_predicted:
        return seen
    traces = {name: trace for name, trace in instance.traces.items() if trace.source != Source.PREDICTED}
    return replace(
        seen, points=seen.checked_points, traces=traces, box=instance.box if instance.score is None else None
    )


def _used_by(instances: list[Instance], landmarks: Landmarks) -> Landmarks:
    placed = {index for instance in instances for index in instance.placed}
    names = tuple(name for index, name in enumerate(landmarks.names) if index in placed)
    skeleton, pairs = (
        tuple(pair for pair in links if set(pair) <= set(names)) for links in (landmarks.skeleton, landmarks.pairs)
    )
    curves = tuple(curve for curve in landmarks.curves if any(curve.name in each.traces for each in instances))
    return Landmarks(names, skeleton, pairs, curves)


def _marks(instance: Instance, columns: list[int], landmarks: Landmarks) -> Floats:
    """(P, 2) its landmarks and semilandmarks or, in a class that has none, the corners of its box."""
    if landmarks.names or landmarks.curves:
        return all_points(instance.points[columns], instance.traces, landmarks)
    return np.full((2, 2), np.nan) if instance.box is None else instance.box


def _manual(instance: Instance, columns: list[int], landmarks: Landmarks) -> list[bool]:
    """Which of its `_marks` a person placed."""
    manual = [instance.sources[column].is_manual for column in columns]
    for curve in landmarks.curves:
        manual += [curve.name in instance.traces and instance.traces[curve.name].source.is_manual] * curve.count
    return manual or [True, True]


def _box_of(instance: Instance) -> Floats:
    """(1, 2, 2) around all its marks, or (0, 2, 2) if it has none."""
    corners = [] if instance.box is None else [instance.box]
    traces = [trace.points for trace in instance.traces.values()]
    return boxes_around(np.concatenate([instance.points, *corners, *traces])[None])


def subject_from_arrays(images: Sequence[Any], points: Sequence[Any], names: Sequence[str] | None) -> Subject:
    """Images in memory, each with (L, 2) or (n, L, 2) points."""
    if len(images) != len(points):
        raise LabelsError(f"There are {len(images)} images but {len(points)} sets of points.")
    labelled = []
    for index, (image, marked) in enumerate(zip(images, points, strict=True)):
        try:
            shapes = np.array(marked, dtype=float, ndmin=3)
        except ValueError as error:
            raise LabelsError(f"The points of image {index} are no array of numbers: {error}") from error
        names = [f"L{number + 1:02}" for number in range(shapes.shape[1])] if names is None else names
        if shapes.shape[1:] != (len(names), 2):
            raise LabelsError(f"The points of image {index} have shape {np.shape(marked)}, not ({len(names)}, 2).")
        instances = tuple(map(str, range(len(shapes))))
        manual = np.ones(shapes.shape[:2], bool)
        labelled.append(TrainingImage(f"image {index}", partial(np.asarray, image), instances, shapes, manual).usable())
    landmarks = Landmarks(tuple(map(str, () if names is None else names)))
    check_names(landmarks)
    return checked(Subject("", landmarks, [image for image in labelled if image.instances]))


def check_names(landmarks: Landmarks) -> None:
    if (count := len(point_names(landmarks))) > MOST_LANDMARKS:
        raise LabelsError(f"There are {count} landmarks and curve points, and a model holds at most {MOST_LANDMARKS}.")
    if repeated := [name for name in landmarks.names if landmarks.names.count(name) > 1]:
        raise LabelsError(f"Two landmarks are named {repeated[0]!r}. Give each its own name.")


def check_all_used(declared: Landmarks, used: Landmarks) -> None:
    """With one class, refuse a landmark that no object has. A curve may be left untraced."""
    if unused := [name for name in declared.names if name not in used.names]:
        raise _unlabelled(unused)


def check_not_blank(images: Iterable[Pixels]) -> None:
    if all((image == image[0, 0]).all() for image in images):
        raise ImageError("The labelled images are blank, so there is nothing to learn.", _OTHER_CHANNEL)


def _unlabelled(names: Sequence[str]) -> LabelsError:
    listed = ", ".join(map(repr, dict.fromkeys(names)))
    return LabelsError(f"No object with 2 or more points has {listed}. Label it at least once, or remove the name.")


def checked(subject: Subject) -> Subject:
    names = point_names(subject.landmarks)
    objects = subject.objects
    if len(names) == 1:
        raise LabelsError(
            f"Training needs at least 2 landmarks to tell size and angle, and there is only {names[0]!r}."
        )
    if len(objects) < 2:
        found = f"only {objects[0][0]} has" if objects else "no image has"
        raise LabelsError(f"Training needs at least 2 labelled objects, and {found} one with 2 or more points.")
    known = np.isfinite(subject.points[..., 0])
    if not known.any(axis=0).all():
        raise _unlabelled([names[index] for index in np.flatnonzero(~known.any(axis=0))])
    _check_linked(known, names)
    sizes = size_of(subject.points)
    if sizes.min() < 1e-6:
        image, instance = objects[sizes.argmin()]
        raise LabelsError(f"All points of object {instance} in {image} lie on one spot. Move or delete them.")
    if np.median(sizes) < _SMALLEST_SIZE:
        raise LabelsError(
            f"The points of a typical object lie only {np.median(sizes):.2g} pixels from their centre, as in "
            f"{objects[0][0]}. Coordinates must be in pixels."
        )
    return subject


def _check_linked(known: Flags, names: list[str]) -> None:
    """Partly labelled objects make one shape only if each shares two landmarks with the others."""
    linked = known[known.sum(axis=1).argmax()]
    while not linked.all():
        before = linked
        linked = known[(known & linked).sum(axis=1) >= 2].any(axis=0)
        if (linked == before).all():
            raise LabelsError(
                f"Nothing says where {names[linked.argmin()]!r} lies among the other landmarks. "
                "Label all of them on at least one object."
            )
