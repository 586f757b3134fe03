"""Correcting identities. In a film that has not been searched, only the frame on view changes."""

import math
from dataclasses import replace
from pathlib import Path

from ...errors import LabelsError
from ...labels import ImageRef, Instance
from ...places import bounds
from ...specimens import holds_object
from ...tracking.film import frame_of, renamed
from .document import Corners, Correction, Document, as_corners
from .editor import Editor

_FRAMES_SEARCHED = 5000


def swap_identities(editor: Editor) -> None:
    """Exchange the identities of the two objects on view, or of the selected object and its nearest neighbour."""
    objects = _objects(editor)
    if len(objects) < 2:
        raise LabelsError("There are not two objects here to swap.")
    instance = objects[0] if len(objects) == 2 else chosen(editor)
    other = _nearest(instance, [other for other in objects if other is not instance])
    if not _is_tracked(editor):
        _rename_here(editor, {instance.name: other.name, other.name: instance.name})
        return
    earlier = _last_seen(editor)
    if other.name not in earlier:
        instance, other = other, instance
    if other.name in earlier:
        _correct(editor, _continuing(instance, earlier[other.name]))
    else:
        _correct(editor, Correction(_place(instance), name=other.name))


def join_identity(editor: Editor) -> None:
    """Make the selected object, or the newest track, continue the nearest track that has ended."""
    objects = _objects(editor)
    earlier = _last_seen(editor)
    ended = [instance for name, instance in earlier.items() if all(now.name != name for now in objects)]
    new = [instance for instance in objects if instance.name not in earlier]
    instance = new[0] if len(new) == 1 and editor.selected is None else chosen(editor)
    if not (ended and _is_tracked(editor)):
        raise LabelsError("No track has ended before this frame, so there is none to join.")
    _correct(editor, _continuing(instance, _nearest(instance, ended)))


def split_identity(editor: Editor) -> None:
    """Start a new track with the selected object."""
    instance = chosen(editor)
    if not _is_tracked(editor) or (before := _last_seen(editor).get(instance.name)) is None:
        raise LabelsError(f"Track {instance.name} starts here already.")
    _correct(editor, _continuing(instance, before, apart=True))


def rename_identity(editor: Editor, instance: Instance, name: str, *, from_here: bool = False) -> None:
    """Name the whole track of an object on view, or only `from_here` on. If another has the name, the two swap."""
    if not (name := name.strip()):
        raise LabelsError("An object needs a name. Type one.")
    names = {instance.name: name, name: instance.name}
    document = editor.project.document
    if not from_here:  # Earlier corrections are renamed too, or they would restore the old name.
        document = _with_names(document, editor.image.path, names)
    _correct(editor, Correction(_place(instance), name=name, whole=not from_here), document)
    if not _is_tracked(editor):
        _rename_here(editor, names, amend=True)


def _with_names(document: Document, film: Path, names: dict[str, str]) -> Document:
    """With other names in a film's corrections."""
    changes = {
        image: {"corrections": tuple(replace(old, name=names.get(old.name, old.name)) for old in record.corrections)}
        for image, record in document.records.items()
        if image.path == film
    }
    return document.with_records(changes)


def _objects(editor: Editor) -> list[Instance]:
    return [instance for instance in editor.objects if holds_object(instance)]


def chosen(editor: Editor) -> Instance:
    """The only object on view, or else the current object."""
    objects = _objects(editor)
    if len(objects) == 1:
        return objects[0]
    if (instance := editor.current_object) is None or not holds_object(instance):
        raise LabelsError("Click a point of the object first.")
    return instance


def _place(instance: Instance) -> Corners:
    return as_corners(bounds(instance))


def _is_tracked(editor: Editor) -> bool:
    return editor.image.path in editor.project.films


def _nearest(instance: Instance, others: list[Instance]) -> Instance:
    return min(others, key=lambda other: math.dist(bounds(instance).mean(axis=0), bounds(other).mean(axis=0)))


def _last_seen(editor: Editor) -> dict[str, Instance]:
    """Each track's last object before the frame on view."""
    seen: dict[str, Instance] = {}
    frame = editor.image.frame or 0
    for earlier in range(max(frame - _FRAMES_SEARCHED, 0), frame):
        seen |= {instance.name: instance for instance in editor.project.objects(ImageRef(editor.image.path, earlier))}
    return {name: instance for name, instance in seen.items() if holds_object(instance)}


def _rename_here(editor: Editor, names: dict[str, str], *, amend: bool = False) -> None:
    editor.aim(None)
    objects = (renamed(instance, names.get(instance.name, instance.name)) for instance in editor.objects)
    editor.project.set_objects(editor.image, objects, amend=amend)


def _continuing(instance: Instance, before: Instance, *, apart: bool = False) -> Correction:
    return Correction(_place(instance), (frame_of(before), _place(before)), apart=apart)


def _correct(editor: Editor, correction: Correction, document: Document | None = None) -> None:
    project = editor.project
    document = document or project.document
    corrections = (*document.record(editor.image).corrections, correction)
    document = document.with_records({editor.image: {"corrections": corrections}})
    # The labels file takes the new names too, so that it does not contradict the tracks.
    trial = project.snapshot()
    trial.document = document
    trial.link()
    objects = dict(document.objects)
    for image, labelled in document.objects.items():
        if image.path == editor.image.path and all(map(holds_object, labelled)):
            objects[image] = trial.objects(image)[: len(labelled)]
    project.edit(replace(document, objects=objects), editor.image)
