"""Correcting identities from the frame on view on. In a film that has not been searched, only that frame changes."""

import math
from dataclasses import replace
from typing import Any

from ...errors import LabelsError
from ...labels import ImageRef, Instance
from ...places import bounds
from ...specimens import holds_object
from ...tracking.film import frame_of
from .editor import Editor
from .films import renamed
from .records import Corners, Correction, as_corners

_FRAMES_SEARCHED = 5000


def swap_identities(editor: Editor) -> None:
    """Exchange the identities of the two objects on view, or of the selected one and its nearest neighbour."""
    objects = _objects(editor)
    if len(objects) < 2:
        raise LabelsError("There are not two objects here to swap.")
    one = objects[0] if len(objects) == 2 else chosen(editor)
    other = min((each for each in objects if each is not one), key=lambda each: _distance(one, each))
    if not _is_tracked(editor):
        _rename_here(editor, {one.name: other.name, other.name: one.name})
        return
    earlier = _last_seen(editor)
    if other.name not in earlier:
        one, other = other, one
    if other.name in earlier:
        _correct(editor, one, earlier[other.name])
    else:
        _correct(editor, one, None, name=other.name)


def join_identity(editor: Editor) -> None:
    """Make the selected object, or the newest track, continue the nearest track that has ended."""
    objects = _objects(editor)
    earlier = _last_seen(editor)
    ended = [one for name, one in earlier.items() if all(each.name != name for each in objects)]
    new = [one for one in objects if one.name not in earlier]
    one = new[0] if len(new) == 1 and editor.selected is None else chosen(editor)
    if not (ended and _is_tracked(editor)):
        raise LabelsError("No track has ended before this frame, so there is none to join.")
    _correct(editor, one, min(ended, key=lambda each: _distance(one, each)))


def split_identity(editor: Editor) -> None:
    """Start a new track with the selected object."""
    one = chosen(editor)
    if not _is_tracked(editor) or (before := _last_seen(editor).get(one.name)) is None:
        raise LabelsError(f"Track {one.name} starts here already.")
    _correct(editor, one, before, apart=True)


def rename_identity(editor: Editor, instance: Instance, name: str) -> None:
    """Give an object on view a name. If another has it, the two are swapped."""
    if not (name := name.strip()):
        raise LabelsError("An object needs a name. Type one.")
    if _is_tracked(editor):
        _correct(editor, instance, None, name=name)
        return
    # Also as a correction, or a search of the film would give an unchecked object its track's number.
    corrections = (*editor.project.document.record(editor.image).corrections, Correction(_place(instance), name=name))
    _rename_here(editor, {instance.name: name, name: instance.name}, corrections=corrections)


def _objects(editor: Editor) -> list[Instance]:
    return [one for one in editor.objects if holds_object(one)]


def chosen(editor: Editor) -> Instance:
    """The only object on view, or else the one in hand."""
    objects = _objects(editor)
    if len(objects) == 1:
        return objects[0]
    if (instance := editor.in_hand) is None or not holds_object(instance):
        raise LabelsError("Click a point of the object first.")
    return instance


def _place(instance: Instance) -> Corners:
    return as_corners(bounds(instance))


def _is_tracked(editor: Editor) -> bool:
    return editor.image.path in editor.project.view.films


def _distance(one: Instance, other: Instance) -> float:
    return math.dist(bounds(one).mean(axis=0), bounds(other).mean(axis=0))


def _last_seen(editor: Editor) -> dict[str, Instance]:
    """Each track's last object before the frame on view."""
    seen: dict[str, Instance] = {}
    frame = editor.image.frame or 0
    for earlier in range(max(frame - _FRAMES_SEARCHED, 0), frame):
        seen |= {one.name: one for one in editor.project.objects(ImageRef(editor.image.path, earlier))}
    return {name: one for name, one in seen.items() if holds_object(one)}


def _rename_here(editor: Editor, names: dict[str, str], **record: Any) -> None:
    editor.aim(None)
    objects = (renamed(instance, names.get(instance.name, instance.name)) for instance in editor.objects)
    editor.project.set_objects(editor.image, objects, **record)


def _correct(editor: Editor, one: Instance, before: Instance | None, *, name: str = "", apart: bool = False) -> None:
    project = editor.project
    earlier = None if before is None else (frame_of(before), _place(before))
    correction = Correction(_place(one), earlier, name, apart)
    corrections = (*project.document.record(editor.image).corrections, correction)
    document = project.document.with_records({editor.image: {"corrections": corrections}})
    # The labels file takes the new names too, so that it does not contradict the tracks.
    project.view.link(document, project.predictions)
    objects = {**document.objects, **project.view.labels_as_named(editor.image.path, document)}
    project.edit(replace(document, objects=objects), editor.image)
