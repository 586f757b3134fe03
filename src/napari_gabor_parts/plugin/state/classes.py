"""What the objects of each class in a project are like, which says what to ask of a new one."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ...arrays import Floats
from ...labels import Instance
from . import edits
from .project import Project

_EXAMPLES = 25


def class_names(project: Project) -> tuple[str, ...]:
    """In order of first appearance."""
    return tuple(dict.fromkeys(one.class_name for one in _all_objects(project) if one.class_name))


def examples(project: Project, class_name: str) -> list[Instance]:
    """The first few objects of a class, labels before predictions."""
    members = (one for one in _all_objects(project) if one.class_name == class_name and not edits.is_empty(one))
    return list(islice(members, _EXAMPLES))


def usual_box_size(project: Project, class_name: str) -> Floats | None:
    """The median height and width of a class's objects, if they are bare boxes."""
    if edits.has_parts(project.landmarks) and not class_name:
        return None
    known = examples(project, class_name)
    if not (known or edits.has_parts(project.landmarks)):
        known = list(islice(_all_objects(project), _EXAMPLES))
    sizes = [one.box[1] - one.box[0] for one in known if one.box is not None and edits.is_box(one)]
    return np.median(sizes, axis=0) if sizes and 2 * len(sizes) > len(known) else None


def foreign_parts(project: Project, instance: Instance) -> set[int | str]:
    """The landmarks, by index, and curves that other classes have and that the object's own class does without."""
    if not instance.class_name:
        return set()
    own = [one for one in examples(project, instance.class_name) if one is not instance]
    others = (examples(project, name) for name in class_names(project) if name != instance.class_name)
    return _parts(list(chain.from_iterable(others))) - _parts(own) if own else set()


def _parts(objects: list[Instance]) -> set[int | str]:
    return {index for one in objects for index in one.placed} | {name for one in objects for name in one.traces}


def _all_objects(project: Project) -> Iterator[Instance]:
    found = (prediction.objects for prediction in project.predictions.values())
    return chain.from_iterable(chain(project.document.objects.values(), found))
