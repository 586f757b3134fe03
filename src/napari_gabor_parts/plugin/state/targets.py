"""Which landmark or curve to ask for next."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice, takewhile
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...labels import Instance, Source
from ...specimens import holds_object, is_bare_box
from . import edits
from .project import Project

_EXAMPLES = 25

Part = int | str
"""A landmark by index, or a curve by name."""


def class_names(project: Project) -> tuple[str, ...]:
    """In order of first appearance."""
    return tuple(dict.fromkeys(one.class_name for one in _all_objects(project) if one.class_name))


def usual_box_size(project: Project, class_name: str) -> Floats | None:
    """The median height and width of a class's objects, if they are bare boxes."""
    if edits.has_parts(project.landmarks) and not class_name:
        return None
    known = _examples(project, class_name)
    if not (known or edits.has_parts(project.landmarks)):
        known = list(islice(_all_objects(project), _EXAMPLES))
    sizes = [one.box[1] - one.box[0] for one in known if one.box is not None and is_bare_box(one)]
    return np.median(sizes, axis=0) if sizes and 2 * len(sizes) > len(known) else None


class ClassParts:
    """Which parts the objects of each class have, going by its first few. One serves any number of objects."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._parts = cache(_parts)

    def foreign(self, instance: Instance) -> set[Part]:
        """Those that other classes have and that the object's own class does without."""
        if not instance.class_name:
            return set()
        own = tuple(one for one in self._examples.get(instance.class_name, ()) if one is not instance)
        others = (some for name, some in self._examples.items() if name != instance.class_name)
        return set().union(*map(self._parts, others)) - self._parts(own) if own else set()

    @cached_property
    def _examples(self) -> dict[str, tuple[Instance, ...]]:
        return {name: tuple(_examples(self._project, name)) for name in class_names(self._project)}


def _examples(project: Project, class_name: str) -> list[Instance]:
    """The first few objects of a class, labels before predictions."""
    members = (one for one in _all_objects(project) if one.class_name == class_name and holds_object(one))
    return list(islice(members, _EXAMPLES))


def _parts(objects: tuple[Instance, ...]) -> set[Part]:
    return {index for one in objects for index in one.placed} | {name for one in objects for name in one.traces}


def _all_objects(project: Project) -> Iterator[Instance]:
    found = (prediction.objects for prediction in project.predictions.values())
    return chain.from_iterable(chain(project.document.objects.values(), found))


class Spot(NamedTuple):
    """One part of one object, by name, in the image on view.

    It is a `curve` by name or else a `landmark` by index. A box's two corners count on from the last landmark.
    """

    instance: str
    landmark: int = 0
    curve: str = ""


class _Part(NamedTuple):
    spot: Spot
    missing: bool
    undecided: bool

    @property
    def is_open(self) -> bool:
        return self.missing and self.undecided


def first_gap(project: Project, objects: Sequence[Instance], besides: str | None = None) -> Spot | None:
    """The first open part of these objects. After an object's last one, that is the first of another."""
    classes = ClassParts(project)
    for instance in objects:
        if instance.name == besides or is_bare_box(instance) or edits.is_complete(instance, project.landmarks):
            continue
        if instance.class_name and instance.score is not None:
            continue  # The model gave it all that its class has.
        parts = _parts_of(project, instance, classes)
        gaps = [part for part in parts if part.is_open]
        # A file does not say which gaps are hidden landmarks, so an unfinished end is taken up again.
        if besides is None and not (gaps and not gaps[0].spot.curve):
            landmarks = [part for part in parts if not part.spot.curve]
            gaps = list(takewhile(lambda part: part.missing, reversed(landmarks)))[::-1] or gaps
        if gaps:
            return gaps[0].spot
    return None


def first_part(project: Project, instance: Instance) -> Spot:
    """What a new object begins with."""
    return next((part.spot for part in _parts_of(project, instance)), Spot(instance.name))


def part_after(project: Project, instance: Instance, decided: Spot) -> Spot | None:
    """The object's next part that is missing or unchecked, or else one left open earlier."""
    parts = _parts_of(project, instance)
    order = ["", *(curve.name for curve in project.landmarks.curves)]

    def place(spot: Spot) -> tuple[int, int]:
        return order.index(spot.curve), spot.landmark

    later = (part for part in parts if place(part.spot) > place(decided) and (part.missing or part.undecided))
    left_open = (part for part in parts if part.is_open and part.spot != decided)
    part = next(later, None) or next(left_open, None)
    return None if part is None else part.spot


def open_curves(project: Project, instance: Instance) -> list[str]:
    """Those that the object lacks and that nobody has skipped."""
    if is_bare_box(instance) or len(instance.traces) == len(project.landmarks.curves):
        return []
    return [part.spot.curve for part in _parts_of(project, instance) if part.spot.curve and part.is_open]


def _parts_of(project: Project, instance: Instance, classes: ClassParts | None = None) -> list[_Part]:
    """Its landmarks, then its curves, without those that its class does not have."""
    foreign = (classes or ClassParts(project)).foreign(instance)
    placed = set(instance.placed)
    parts = [
        _Part(Spot(instance.name, index), index not in placed, source is Source.PREDICTED)
        for index, source in enumerate(instance.sources)
        if index not in foreign
    ]
    hidden = project.document.record(instance.image).hidden_curves
    for name in (curve.name for curve in project.landmarks.curves if curve.name not in foreign):
        trace = instance.traces.get(name)
        undecided = (instance.name, name) not in hidden if trace is None else trace.source is Source.PREDICTED
        parts.append(_Part(Spot(instance.name, curve=name), trace is None, undecided))
    return parts
