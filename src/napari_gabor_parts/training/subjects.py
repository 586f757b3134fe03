"""From labels to what each class has to learn from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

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
    pictures = []
    for image, instances in labels.by_image().items():
        own = [trusted(each) for each in instances if each.class_name == name]
        others = [trusted(each) for each in instances if each.class_name != name]
        marks = [_marks(each, columns, landmarks) for each in own]
        shape = len(own), len(point_names(landmarks)) or 2
        picture = Picture(
            name=str(image),
            load=partial(load, image),
            instances=tuple(each.name for each in own),
            points=np.reshape(marks, (*shape, 2)),
            manual=np.array([_manual(each, columns, landmarks) for each in own], bool).reshape(shape),
            source=image,
            other_classes=np.concatenate([no_boxes(), *map(_box_of, others)]),
        )
        pictures.append(picture.usable())
    return Subject(name, landmarks, [picture for picture in pictures if not picture.is_empty])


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
