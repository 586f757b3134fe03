"""What the objects of each class in a project are like, which says what to ask of a new one."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain, islice

import numpy as np

from ...arrays import Floats
from ...labels import Instance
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
