"""Resolving the conflicts of a merge. Each function returns a new document, so each choice can be undone."""

from collections.abc import Sequence
from dataclasses import replace

from ...labels import ImageRef, Instance, Landmarks
from ...merging import Conflict
from ...merging.objects import is_unchanged, parts_in_dispute, take_parts
from ...places import pair_by_place
from . import edits
from .document import Document


def keep_ours(document: Document, conflict: Conflict) -> Document:
    return replace(document, conflicts=tuple(other for other in document.conflicts if other is not conflict))


def take_theirs(document: Document, conflict: Conflict) -> Document:
    """Take their version of the parts in dispute. All else stays as it is now."""
    document = keep_ours(document, conflict)
    if conflict.scale is not None:
        return document.with_scale([conflict.image.path], conflict.scale)
    objects = list(document.objects.get(conflict.image, ()))
    ours = _our_object(conflict, objects)
    theirs = conflict.theirs
    if ours is not None and theirs is not None:
        objects[objects.index(ours)] = take_parts(ours, theirs, conflict.parts, document.landmarks)
    elif ours is not None:
        objects.remove(ours)
    elif theirs is not None:
        is_taken = any(instance.name == theirs.name for instance in objects)
        objects.append(replace(theirs, name=edits.unused_name(objects)) if is_taken else theirs)
    return document.with_objects(conflict.image, objects)


def without_corrected(document: Document, image: ImageRef) -> Document:
    """Drop the parts of conflicts that have been corrected by hand since the merge."""
    if not any(conflict.image == image for conflict in document.conflicts):
        return document
    objects = document.objects.get(image, ())
    narrowed = (
        _narrowed(conflict, objects, document.landmarks) if conflict.image == image else conflict
        for conflict in document.conflicts
    )
    return replace(document, conflicts=tuple(filter(None, narrowed)))


def _narrowed(conflict: Conflict, objects: Sequence[Instance], landmarks: Landmarks) -> Conflict | None:
    if conflict.ours is None:
        return conflict
    if (now := _our_object(conflict, objects)) is None:
        return None
    if conflict.theirs is None:
        return conflict if is_unchanged(now, conflict.ours, landmarks) else None
    parts = parts_in_dispute(now, conflict.ours, conflict.parts, landmarks)
    return replace(conflict, ours=now, parts=parts) if parts else None


def _our_object(conflict: Conflict, objects: Sequence[Instance]) -> Instance | None:
    """The object as it is now. It is matched by place first, because a track may have been renamed."""
    if (ours := conflict.ours) is None:
        return None
    same_name = next((instance for instance in objects if instance.name == ours.name), None)
    return pair_by_place([ours], objects).get(ours, same_name)
