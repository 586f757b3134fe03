"""Where a person is in a project, and what each click and key does there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal

from ...arrays import Floats
from ...detection import Detection
from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance
from . import edits, targets, traces
from .classes import class_names, usual_box_size
from .navigation import Route
from .project import Project, State
from .relocation import Move
from .targets import Spot
from .tracer import Tracer


class Editor:
    """Labels one image at a time. Points are (row, col) in pixels.

    Attributes
    ----------
    project : Project
    image : ImageRef
        The image on view.
    target : Spot or None
        The landmark that the next click places, or the curve that it continues.
    selected : str or None
        The object that `reject` and `set_class` are limited to.
    class_name : str
        That of the next new object.
    route : Route
        From `follow`: the order in which `step` goes.
    tracer : Tracer
    """

    moved = Signal()
    """Another image is on view."""
    changed = Signal()
    """The objects on view, or the target, have changed."""
    placed = Signal(Instance)
    """A person has placed a point of this object."""

    def __init__(self, project: Project) -> None:
        self.project = project
        catalogue = project.catalogue
        self.route = Route(catalogue)
        self.selected: str | None = None
        self.class_name = next(iter(class_names(project)), "")
        self.tracer = Tracer(lambda: catalogue.read(self.image))
        self._by_corners: Spot | None = None
        to_do = (image for image in catalogue.images if project.state(image) is not State.CHECKED)
        self.image = catalogue.first_frame(next(to_do, catalogue.images[0]))
        self.target = self._first_gap()
        self._known = self._outline(self.objects)
        project.changed.connect(self._on_project_changed)
        project.relocated.connect(self._on_relocated)

    @property
    def objects(self) -> tuple[Instance, ...]:
        """The objects in the image on view."""
        return self.project.objects(self.image)

    @property
    def in_hand(self) -> str | None:
        """The name of the object that is being worked on: the selected one, the targeted one or the only one."""
        if self.selected is not None:
            return self.selected
        if self.target is not None:
            return self.target.instance
        return self.objects[0].name if len(self.objects) == 1 else None

    @property
    def takes_objects(self) -> bool:
        """Whether there are landmarks or curves to click, or boxes to take a new one's size from."""
        return edits.has_parts(self.project.landmarks) or usual_box_size(self.project, self.class_name) is not None

    @property
    def tracing(self) -> bool:
        """Whether the targeted curve has been begun."""
        if self.target is None or not self.target.curve:
            return False
        return self.tracer.unfinished(self._object(self.target.instance)) == self.target.curve

    @property
    def new_box_size(self) -> Floats | None:
        """Its height and width, if the next click is to place a whole box."""
        if self.target is None or self.target is self._by_corners:
            return None
        return (
            usual_box_size(self.project, self.class_name)
            if edits.is_empty(self._object(self.target.instance))
            else None
        )

    def go(self, image: ImageRef) -> None:
        """Show an image."""
        self.finish_trace(amend=True)
        self.image = image
        self.project.follow_folder()
        self.image = self.project.catalogue.first_frame(self.image)
        self.project.drop_outdated([self.image])
        self.selected = None
        self._known = self._outline(self.objects)
        self.target = self._first_gap()
        self.moved.emit()
        self.changed.emit()

    def follow(self, queue: Sequence[ImageRef]) -> None:
        """Step through these images, in this order."""
        self.route = Route(self.project.catalogue, queue)

    def neighbour(self, steps: int) -> ImageRef | None:
        """The image that many places on, or None past either end."""
        return self.route.neighbour(self.image, steps)

    def step(self, steps: int) -> None:
        """Show the next image (1) or the previous one (-1)."""
        if image := self.neighbour(steps):
            self.go(image)

    def aim(self, target: Spot | None) -> None:
        """Choose what the next click places."""
        self.finish_trace(amend=True)
        self.target = target
        self.changed.emit()

    def aim_at(self, part: int | str) -> None:
        """Aim at a landmark, by index, or a curve, by name, of the object in hand or else the last."""
        name = self.in_hand or (self.objects[-1].name if self.objects else edits.unused_name(()))
        self.aim(Spot(name, curve=self._curve(part).name) if isinstance(part, str) else Spot(name, part))

    def click(self, point: ArrayLike, *, snap: bool = True, reach: float = 0.0) -> None:
        """Place the target, and aim at the next. A box of the usual size is centred there.

        A curve is continued to the point, along the edge or ridge if `snap`. Within `reach` of its end, it is finished.
        """
        if (target := self.target) is None:
            raise LabelsError("Nothing is waiting for a click. Start a new object, or name the landmarks first.")
        self.selected = None
        instance = self._object(target.instance)
        corner = target.landmark - len(instance.points)
        if (size := self.new_box_size) is not None:
            self._store(edits.box_at(instance, point, size), None)
        elif target.curve:
            curve = self._curve(target.curve)
            instance = self.tracer.continued(
                instance, curve, self.project.landmarks, np.array(point, float), snap, reach
            )
            self._store(instance, target if self.tracer.unfinished(instance) else self._after(instance, target))
        elif corner == 0:
            self._store(edits.box_at(instance, point, 0), target._replace(landmark=target.landmark + 1))
        elif corner == 1:
            self._store(edits.move(instance, {target.landmark: point}), None)
        else:
            self.drag(target, point)

    def drag(self, spot: Spot, point: ArrayLike) -> None:
        """Put one landmark at a point. It is then pinned: the model never moves it."""
        self.selected = None
        instance = self._moved(self._object(spot.instance), {spot.landmark: point})
        self._store(instance, self._after(instance, spot))
        # As it was stored, which may be with its image's columns or its track's name.
        self.placed.emit(next(one for one in self.objects if one.points is instance.points))

    def drag_trace(self, spot: Spot, grip: ArrayLike, point: ArrayLike, *, snap: bool = True) -> None:
        """Lead the stretch of a curve that is near `grip` through `point`, along the edge or ridge if `snap`."""
        instance = self._object(spot.instance)
        instance = self.tracer.pulled(
            instance, self._curve(spot.curve), np.asarray(grip), np.asarray(point, float), snap
        )
        self._store(instance, self._after(instance, spot))

    def finish_trace(self, *, snap: bool = True, amend: bool = False) -> None:
        """End the curve that is being traced, if there is one: close it, or lead it to its last landmark."""
        if self.target is None or not self.tracing:
            return
        instance = self._object(self.target.instance)
        instance = self.tracer.finished(instance, self._curve(self.target.curve), self.project.landmarks, snap)
        self._store(instance, self._after(instance, self.target), amend=amend)

    def skip(self) -> None:
        """Leave the target out as hidden, and aim at the next."""
        if (target := self.target) is None:
            return
        instance = self._object(target.instance)
        if target.curve:
            hidden = (*self.project.document.record(self.image).hidden_curves, (target.instance, target.curve))
            instance = edits.with_trace(instance, target.curve, None)
            self._store(instance, self._after(instance, target), hidden_curves=hidden)
        elif target.landmark < len(instance.points):
            instance = edits.hide(instance, target.landmark)
            self._store(instance, self._after(instance, target))

    def move(self, points: Mapping[Spot, ArrayLike | None]) -> None:
        """Move several landmarks in one edit, and delete those that map to None."""
        self.selected = None
        moves: defaultdict[str, dict[int, ArrayLike | None]] = defaultdict(dict)
        for spot, point in points.items():
            moves[spot.instance][spot.landmark] = point
        self._replace_all(self._moved(one, moves[one.name]) if one.name in moves else one for one in self.objects)
        gone = [spot for spot, point in points.items() if point is None and spot.landmark < len(self.project.landmarks)]
        if gone and self.target is None:
            self.aim(self._first_gap() if len(gone) > 1 else gone[0])

    def new_object(self) -> None:
        """Aim at the first part of another object, or at the middle of another box."""
        self.finish_trace(amend=True)
        self.selected = None
        new = self._object(edits.unused_name(self.objects))
        self.aim(targets.first_part(self.project, new) if self.takes_objects else None)

    def new_box(self) -> None:
        """Aim at the first corner of a bare box."""
        self.selected = None
        self._by_corners = Spot(edits.unused_name(self.objects), len(self.project.landmarks))
        self.aim(self._by_corners)

    def set_class(self, class_name: str) -> None:
        """Give a class to the object in hand, and to new objects from now on."""
        self.class_name = class_name.strip()
        instance = next((one for one in self.objects if one.name == self.in_hand), None)
        if instance is not None and instance.class_name != self.class_name:
            self._store(replace(instance, class_name=self.class_name), self.target)
        elif instance is None and self.target is not None and self.target is not self._by_corners:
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
            self._replace_all(edits.reject(one) if chosen in (None, one.name) else one for one in self.objects)
            self.aim(self._first_gap())

    def undo(self) -> None:
        self._return_to(self.project.undo())

    def redo(self) -> None:
        self._return_to(self.project.redo())

    def refit(self, instance: Instance, fit: Detection) -> None:
        """Move an object's undecided parts to the model's fit, unless it was edited in the meantime."""
        if instance.image == self.image and instance in self.objects:
            fitted = edits.fill(instance, fit, targets.open_curves(self.project, instance))
            self.project.set_objects(
                self.image, (fitted if one is instance else one for one in self.objects), amend=True
            )

    def add(self, found: Detection) -> None:
        """Add a predicted object to the image on view."""
        instance = edits.predicted(found, self.image, edits.unused_name(self.objects))
        self.project.set_objects(self.image, (*self.objects, instance))

    def _object(self, name: str) -> Instance:
        """The object of this name or, if there is none yet, a blank one."""
        if known := next((instance for instance in self.objects if instance.name == name), None):
            return known
        return replace(edits.blank(self.image, name, len(self.project.landmarks)), class_name=self.class_name)

    def _curve(self, name: str) -> Curve:
        if curve := next((one for one in self.project.landmarks.curves if one.name == name), None):
            return curve
        raise LabelsError(f"There is no curve named {name!r}.")

    def _moved(self, instance: Instance, points: Mapping[int, ArrayLike | None]) -> Instance:
        return traces.following_landmarks(edits.move(instance, points), instance, self.project.landmarks)

    def _store(self, instance: Instance, target: Spot | None, *, amend: bool = False, **record: object) -> None:
        self.target = target
        objects = {one.name: one for one in self.objects} | {instance.name: instance}
        self._known = self._outline(objects.values())
        self.project.set_objects(self.image, objects.values(), amend=amend, **record)
        # In a film, a new object takes the name of the track that it lies on.
        stored = next((one for one in self.objects if one.points is instance.points), instance)
        if stored.name != instance.name and self.target is not None and self.target.instance == instance.name:
            self.target = self.target._replace(instance=stored.name)
            self.changed.emit()

    def _replace_all(self, objects: Iterable[Instance]) -> None:
        kept = [one for one in objects if edits.is_worth_keeping(one)]
        self.project.set_objects(self.image, kept, vacant=bool(kept) and all(map(edits.is_empty, kept)))

    def _after(self, instance: Instance, decided: Spot) -> Spot | None:
        """The target once a part is decided. It moves on only if it was that part."""
        if decided != self.target:
            return self.target
        following = targets.part_after(self.project, instance, decided)
        return following or targets.first_gap(self.project, self.objects, besides=instance.name)

    def _first_gap(self) -> Spot | None:
        objects = self.objects
        if not objects and edits.has_parts(self.project.landmarks):
            return targets.first_part(self.project, self._object(edits.unused_name(())))
        begun = (Spot(one.name, curve=name) for one in objects if (name := self.tracer.unfinished(one)))
        return next(begun, None) or targets.first_gap(self.project, objects)

    def _outline(self, objects: Iterable[Instance]) -> object:
        """When this changes other than by a click, the target is chosen afresh."""
        document = self.project.document
        return document.keys, document.landmarks.curves, all(map(edits.is_empty, objects))

    def _return_to(self, image: ImageRef | None) -> None:
        self.target = None
        if image is not None and image != self.image:
            self.go(image)
        else:
            self.aim(self._first_gap())

    def _on_relocated(self, move: Move) -> None:
        self.image = move.image(self.image)
        self.follow([move.image(image) for image in self.route.queue])

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if self.image not in self.project.catalogue:  # a video has given way to its frames
            self.go(self.image)
        elif image in (None, self.image):
            if (now := self._outline(self.objects)) != self._known:
                self._known = now
                self.target = self._first_gap()
            self.changed.emit()
