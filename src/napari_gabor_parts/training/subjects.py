"""From labels, or from arrays, to what each class has to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats, Pixels
from ..curves import all_points, point_names
from ..errors import LabelsError, Remedy
from ..labels import ImageRef, Instance, Labels, Landmarks, Source
from .pictures import Picture, Subject, boxes_around, no_boxes
from .refusals import check_all_used, check_names, checked

MOST_CLASSES = 50
_USE_PREDICTED = Remedy("use_predicted", "Check some, or train on them as they are with {}.")


def subjects_from_labels(
    labels: Labels, load: Callable[[ImageRef], Pixels], use_predicted: bool
) -> tuple[list[Subject], list[str]]:
    """A subject for each class that can be learnt, and a sentence on whatever cannot."""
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
                cause = f"Only {count} object(s) have checked labels, and training needs 2: the rest are predictions."
                raise LabelsError(cause, _USE_PREDICTED)
            subjects.append(checked(subject))
        else:
            kind = f"of the class {name!r}" if name else "without a class"
            warnings.append(f"Objects {kind} are left out: {count} is labelled, and training needs 2.")
    if len(classes) == 1:
        check_all_used(labels.landmarks, subjects[0].landmarks)
    return subjects, warnings


def subject_from_arrays(images: Sequence[Any], points: Sequence[Any], names: Sequence[str] | None) -> Subject:
    """Images in memory, each with (L, 2) or (n, L, 2) points."""
    if len(images) != len(points):
        raise LabelsError(f"There are {len(images)} images but {len(points)} sets of points.")
    pictures = []
    for index, (image, marked) in enumerate(zip(images, points, strict=True)):
        try:
            shapes = np.array(marked, dtype=float, ndmin=3)
        except ValueError as error:
            raise LabelsError(f"The points of image {index} are no array of numbers: {error}") from error
        names = [f"L{number + 1:02}" for number in range(shapes.shape[1])] if names is None else names
        if shapes.shape[1:] != (len(names), 2):
            raise LabelsError(f"The points of image {index} have shape {np.shape(marked)}, not ({len(names)}, 2).")
        instances = tuple(map(str, range(len(shapes))))
        pictures.append(_usable(Picture(f"image {index}", partial(np.asarray, image), instances, shapes)))
    landmarks = Landmarks(tuple(map(str, () if names is None else names)))
    check_names(landmarks)
    return checked(Subject("", landmarks, [picture for picture in pictures if picture.instances]))


def _subject(labels: Labels, name: str, load: Callable[[ImageRef], Pixels], use_predicted: bool) -> Subject:
    own = [instance for instance in labels.instances if instance.class_name == name]
    landmarks = _used_by(own, labels.landmarks)
    columns = [labels.landmarks.names.index(each) for each in landmarks.names]
    pictures = []
    for image, instances in labels.by_image().items():
        here = [each for each in instances if each.class_name == name]
        marks = [_marks(each, columns, landmarks, use_predicted) for each in here]
        points = np.reshape(marks, (len(here), len(point_names(landmarks)) or 2, 2))
        others = [
            _box_of(each) for each in instances if each.class_name != name and (use_predicted or _is_checked(each))
        ]
        names = tuple(each.name for each in here)
        picture = _usable(
            Picture(str(image), partial(load, image), names, points, image, np.concatenate([no_boxes(), *others]))
        )
        if picture.instances or len(picture.other_classes):
            pictures.append(picture)
    return Subject(name, landmarks, pictures)


def _used_by(instances: list[Instance], landmarks: Landmarks) -> Landmarks:
    placed = {index for instance in instances for index in instance.placed}
    names = tuple(name for index, name in enumerate(landmarks.names) if index in placed)
    skeleton, pairs = (
        tuple(pair for pair in links if set(pair) <= set(names)) for links in (landmarks.skeleton, landmarks.pairs)
    )
    curves = tuple(curve for curve in landmarks.curves if any(curve.name in each.traces for each in instances))
    return Landmarks(names, skeleton, pairs, curves)


def _marks(instance: Instance, columns: list[int], landmarks: Landmarks, use_predicted: bool) -> Floats:
    if not (landmarks.names or landmarks.curves):
        wanted = use_predicted or instance.score is None
        return instance.box if instance.box is not None and wanted else np.full((2, 2), np.nan)
    points = instance.seen_points + (0 if use_predicted else 0 * instance.checked_points)
    traces = {name: each for name, each in instance.traces.items() if use_predicted or each.source != Source.PREDICTED}
    return all_points(points[columns], traces, landmarks)


def _is_checked(instance: Instance) -> bool:
    return instance.score is None or any(source != Source.PREDICTED for source in instance.sources)


def _box_of(instance: Instance) -> Floats:
    corners = [] if instance.box is None else [instance.box]
    return boxes_around(
        np.concatenate([instance.points, *corners, *(one.points for one in instance.traces.values())])[None]
    )


def _usable(picture: Picture) -> Picture:
    """Without the objects that have too few points to give a pose. With only one landmark, the error comes later."""
    known = np.isfinite(picture.points.sum(axis=-1))
    whole_points = replace(picture, points=np.where(known[..., None], picture.points, np.nan))
    return whole_points.keeping(known.sum(axis=1) >= min(2, max(known.shape[1], 1)))
