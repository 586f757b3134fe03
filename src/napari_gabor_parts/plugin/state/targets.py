"""Which landmark or curve to ask for next, given the parts that each class of object has."""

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

_EXAMPLES = 25  # objects of a class, from which its parts and its size are taken


class Spot(NamedTuple):
    """One part of the named object in the image on view: a `curve` by name, or else a `landmark` by index.

    A box's two corners count on from the last landmark.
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


class _Parts:
    """Lists the parts of objects. It caches each class's examples, so that many objects cost little more."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._used_by = cache(_used_by)

    def of(self, instance: Instance) -> list[_Part]:
        """Its landmarks, then its curves, without those that only other classes have."""
        foreign = self._foreign(instance) if instance.class_name else set()
        missing = ~edits.present(instance)
        parts = [
            _Part(Spot(instance.name, index), missing[index], source is Source.PREDICTED)
            for index, source in enumerate(instance.sources)
            if index not in foreign
        ]
        hidden = self._project.document.record(instance.image).hidden_curves
        for name in (curve.name for curve in self._project.landmarks.curves if curve.name not in foreign):
            trace = instance.traces.get(name)
            undecided = (instance.name, name) not in hidden if trace is None else trace.source is Source.PREDICTED
            parts.append(_Part(Spot(instance.name, curve=name), trace is None, undecided))
        return parts

    def _foreign(self, instance: Instance) -> set[int | str]:
        own = tuple(example for example in self._by_class.get(instance.class_name, ()) if example is not instance)
        others = (examples for name, examples in self._by_class.items() if name != instance.class_name)
        return set().union(*map(self._used_by, others)) - self._used_by(own) if own else set()

    @cached_property
    def _by_class(self) -> dict[str, tuple[Instance, ...]]:
        return {name: _examples(self._project, name) for name in class_names(self._project)}


def class_names(project: Project) -> tuple[str, ...]:
    """The classes of all objects, in order of first appearance."""
    return tuple(dict.fromkeys(instance.class_name for instance in _all_objects(project) if instance.class_name))


def usual_box_size(project: Project, class_name: str) -> Floats | None:
    """The median height and width of a class's objects, if most are bare boxes."""
    if edits.has_parts(project.landmarks) and not class_name:
        return None
    known = _examples(project, class_name)
    if not (known or edits.has_parts(project.landmarks)):
        known = tuple(islice(_all_objects(project), _EXAMPLES))
    sizes = [np.ptp(example.box, axis=0) for example in known if example.box is not None and is_bare_box(example)]
    return np.median(sizes, axis=0) if 2 * len(sizes) > len(known) else None


def first_gap(project: Project, objects: Sequence[Instance], besides: str | None = None) -> Spot | None:
    """The first open part of these objects, `besides` the object that has just been finished."""
    lister = _Parts(project)
    for instance in objects:
        if instance.name == besides or is_bare_box(instance) or edits.is_complete(instance, project.landmarks):
            continue
        if instance.class_name and instance.score is not None:
            continue  # The model gave it all the parts of its class.
        parts = lister.of(instance)
        gaps = [part for part in parts if part.is_open]
        # A file does not say which missing landmarks are hidden, so those at the end are asked for again.
        if besides is None and (not gaps or gaps[0].spot.curve):
            landmarks = [part for part in parts if not part.spot.curve]
            gaps = list(takewhile(lambda part: part.missing, reversed(landmarks)))[::-1] or gaps
        if gaps:
            return gaps[0].spot
    return None


def first_part(project: Project, instance: Instance) -> Spot:
    """The part that a new object begins with."""
    return next((part.spot for part in _Parts(project).of(instance)), Spot(instance.name))


def part_after(project: Project, instance: Instance, decided: Spot) -> Spot | None:
    """The object's next part that is missing or unchecked, or else a part that was left open earlier."""
    parts = _Parts(project).of(instance)
    order = ["", *(curve.name for curve in project.landmarks.curves)]

    def position(spot: Spot) -> tuple[int, int]:
        return order.index(spot.curve), spot.landmark

    later = (part for part in parts if position(part.spot) > position(decided) and (part.missing or part.undecided))
    left_open = (part for part in parts if part.is_open and part.spot != decided)
    return next((part.spot for part in chain(later, left_open)), None)


def open_curves(project: Project, instance: Instance) -> list[str]:
    """The curves that the object lacks and that nobody has skipped."""
    if is_bare_box(instance) or len(instance.traces) == len(project.landmarks.curves):
        return []
    return [part.spot.curve for part in _Parts(project).of(instance) if part.spot.curve and part.is_open]


def _examples(project: Project, class_name: str) -> tuple[Instance, ...]:
    """The first few objects of a class, labels before predictions."""
    members = (instance for instance in _all_objects(project) if instance.class_name == class_name)
    return tuple(islice(filter(holds_object, members), _EXAMPLES))


def _used_by(objects: tuple[Instance, ...]) -> set[int | str]:
    """The landmarks, by index, and the curves, by name, that any of the objects has."""
    return set().union(*(instance.placed for instance in objects), *(instance.traces for instance in objects))


def _all_objects(project: Project) -> Iterator[Instance]:
    found = (prediction.objects for prediction in project.predictions.values())
    return chain.from_iterable(chain(project.document.objects.values(), found))
