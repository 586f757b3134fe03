"""What each click and key does to the objects on view."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal

from ... import tracing
from ...arrays import Floats
from ...detection import Detection
from ...errors import LabelsError
from ...io.image_names import folded
from ...labels import ImageRef, Instance, Trace
from ...specimens import holds_object
from . import edits, targets
from .cursor import Cursor
from .results import State
from .targets import Spot, class_names, usual_box_size

SUGGESTED = "suggested"
IN_SHEET = "in the sheet"
BLIND = "to digitise blind"


class Editor(Cursor):
    """Labels one image at a time, at a `Cursor`. Points are (row, col) in pixels."""

    placed = Signal(Instance)
    """A person has placed a point of this object."""

    _first_corner: Spot | None = None
    _has_dragged = False

    @property
    def is_clicking(self) -> bool:
        """Whether the user is placing landmarks in order, and has not turned to dragging those that are wrong."""
        return self.target is not None and not self._has_dragged

    @property
    def takes_objects(self) -> bool:
        """Whether there are landmarks or curves to click, or boxes that give a new box its size."""
        return edits.has_parts(self.project.landmarks) or usual_box_size(self.project, self.class_name) is not None

    @property
    def new_box_size(self) -> Floats | None:
        """Its height and width, if the next click is to place a whole box."""
        if self.target is None or self.target is self._first_corner:
            return None
        is_new = not holds_object(self._object(self.target.instance))
        return usual_box_size(self.project, self.class_name) if is_new else None

    def click(self, point: ArrayLike, *, snap: bool = True, reach: float = 0.0) -> None:
        """Place the target, and target the next part. A box of the usual size is centred there.

        A curve is continued to the point, along the edge or ridge if `snap`. Within `reach` of its end, it is finished.
        """
        if (target := self.target) is None:
            raise LabelsError("Nothing is waiting for a click. Start a new object, or name the landmarks first.")
        self.selected = None
        instance = self._object(target.instance)
        corner = target.landmark - len(instance.points)
        if (size := self.new_box_size) is not None:
            self._store(replace(instance, box=np.add(point, [-size / 2, size / 2]), score=None), None)
        elif target.curve:
            self._continue_trace(target, np.array(point, float), snap=snap, reach=reach)
        elif corner == 0:
            instance = replace(instance, box=np.array([point, point], float), score=None)
            self._store(instance, target._replace(landmark=target.landmark + 1))
        elif corner == 1:
            self._store(edits.move(instance, {target.landmark: point}), None)
        else:
            self._place(target, point, by_drag=False)

    def drag(self, spot: Spot, point: ArrayLike) -> None:
        """Put one landmark at a point. It is then pinned: the model never moves it."""
        self._place(spot, point, by_drag=True)

    def drag_trace(self, spot: Spot, grip: ArrayLike, point: ArrayLike, *, snap: bool = True) -> None:
        """Lead the stretch of a curve that is near `grip` through `point`, along the edge or ridge if `snap`."""
        instance = self._object(spot.instance)
        curve = self.curve(spot.curve)
        old = instance.traces[curve.name]
        pixels = self.pixels() if snap else None
        line = tracing.pulled(old.points, curve, np.asarray(grip), np.asarray(point, float), pixels)
        instance = edits.with_trace(instance, curve.name, Trace(line, edits.source_after_moving(old.source)))
        self._store(instance, self._after(instance, spot))

    def skip(self) -> None:
        """Leave the target out as hidden, and target the next part."""
        if (target := self.target) is None:
            return
        instance = self._object(target.instance)
        if target.curve:
            hidden = (*self.project.document.record(self.image).hidden_curves, (target.instance, target.curve))
            instance = edits.with_trace(instance, target.curve, None)
            self._store(instance, self._after(instance, target), hidden_curves=hidden)
        elif target.landmark < len(instance.points):
            instance = edits.move(instance, {target.landmark: None})
            self._store(instance, self._after(instance, target))

    def move(self, points: Mapping[Spot, ArrayLike | None]) -> None:
        """Move several landmarks in one edit, and delete those that map to None."""
        self.selected = None
        moves: defaultdict[str, dict[int, ArrayLike | None]] = defaultdict(dict)
        for spot, point in points.items():
            moves[spot.instance][spot.landmark] = point
        self._replace_all(self._moved(old, moves[old.name]) if old.name in moves else old for old in self.objects)
        gone = [spot for spot, point in points.items() if point is None and spot.landmark < len(self.project.landmarks)]
        if gone and self.target is None:
            self.aim(self._first_gap() if len(gone) > 1 else gone[0])

    def new_object(self) -> None:
        """Target the first part of another object, or the middle of another box."""
        self.finish_trace(amend=True)
        self.selected = None
        new = self._object(edits.unused_name(self.objects))
        self.aim(targets.first_part(self.project, new) if self.takes_objects else None)

    def new_box(self) -> None:
        """Target the first corner of a bare box."""
        self.selected = None
        self._first_corner = Spot(edits.unused_name(self.objects), len(self.project.landmarks))
        self.aim(self._first_corner)

    def set_class(self, class_name: str) -> None:
        """Give a class to the current object, and to new objects from now on."""
        known = {folded(name): name for name in class_names(self.project)}  # as when the file is read again
        self.class_name = known.get(folded(class_name.strip()), class_name.strip())
        instance = self.current_object
        if instance is not None and instance.class_name != self.class_name:
            self._store(replace(instance, class_name=self.class_name), self.target)
        elif instance is None and self.target is not None and self.target is not self._first_corner:
            self.target = targets.first_part(self.project, self._object(self.target.instance))
        self.changed.emit()

    def accept(self) -> None:
        """Mark everything on view as checked, and go on to the next image."""
        self.finish_trace(amend=True)
        if self.project.can_be_checked(self.image):
            self.target = None
            self._replace_all(map(edits.accept, self.objects))
        self.step(1)

    def reject(self) -> None:
        """Drop the unchecked predictions: those of the selected object, or else all on view."""
        if self.project.can_be_checked(self.image):
            chosen = self.selected
            self.selected = None
            self._replace_all(edits.reject(old) if chosen in (None, old.name) else old for old in self.objects)
            self.aim(self._first_gap())

    def undo(self) -> None:
        self._return_to(self.project.undo())

    def redo(self) -> None:
        self._return_to(self.project.redo())

    def refit(self, instance: Instance, fit: Detection, *, after_drag: bool = False) -> None:
        """Move an object's undecided parts to the model's fit, unless it was edited in the meantime."""
        if instance.image == self.image and instance in self.objects:
            fitted = edits.fill(instance, fit, targets.open_curves(self.project, instance), after_drag=after_drag)
            objects = (fitted if old is instance else old for old in self.objects)
            self.project.set_objects(self.image, objects, amend=True)

    def _place(self, spot: Spot, point: ArrayLike, *, by_drag: bool) -> None:
        self._has_dragged = by_drag
        if self.selected != spot.instance:
            self.selected = None
        instance = self._moved(self._object(spot.instance), {spot.landmark: point})
        self.placed.emit(self._store(instance, self._after(instance, spot)))

    def _moved(self, instance: Instance, points: Mapping[int, ArrayLike | None]) -> Instance:
        return tracing.following_landmarks(edits.move(instance, points), instance, self.project.landmarks)

    def _replace_all(self, objects: Iterable[Instance]) -> None:
        self.project.change_objects({self.image: objects})

    def _return_to(self, image: ImageRef | None) -> None:
        self.target = None
        if image is not None and image != self.image:
            self.go(image)
        else:
            self.aim(self._first_gap())


def prompt(editor: Editor) -> str:
    """What to do next in the image on view, in a sentence or two."""
    is_predicted = editor.project.state(editor.image) is State.PREDICTED
    is_lost = is_predicted and not any(map(holds_object, editor.objects))
    if editor.target is not None:
        request = _request(editor, editor.target)
        return f"Nothing was found. {request} If there is no object, accept." if is_lost else request
    if not editor.takes_objects:
        return "Name the landmarks, or add a curve."
    if is_lost:
        return "Nothing was found. Start a new object, or accept that there is none."
    if is_predicted:
        return "Drag whatever is wrong, then accept."
    if editor.route.title and editor.image in editor.route and editor.neighbour(1) is None:
        return f"That was the last.{_after_queue(editor)}"
    return "All placed. Go on, or start a new object."


def _after_queue(editor: Editor) -> str:
    if editor.route.title != SUGGESTED:
        return " Press 'Finish'." if editor.route.title == BLIND else ""
    if len(editor.project.predictions) > 1:  # The model's help proposes for one image at a time.
        return " Next, check the results in 'Review'."
    return f" Next, press '{'Search folder' if editor.image.frame is None else 'Track frames'}' in 'Detect'."


def _request(editor: Editor, target: Spot) -> str:
    landmarks = editor.project.landmarks
    several = any(instance.name != target.instance for instance in editor.objects)
    where = f" of object {target.instance}" if several else ""
    if editor.new_box_size is not None:
        return "Click the middle of the new box."
    if editor.tracing:
        return f"Keep clicking along {target.curve}; Enter ends it."
    if target.curve:
        start = editor.curve(target.curve).start
        return f"Click along curve {target.curve}{where}{f', from {start}' if start else ''}."
    if target.landmark >= len(landmarks):
        return f"Click the {edits.CORNERS[target.landmark - len(landmarks)]} corner of the box."
    return f"Click landmark {landmarks.names[target.landmark]}{where}."
