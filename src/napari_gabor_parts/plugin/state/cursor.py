"""Where a person is in a project: the image on view, the object in hand and the part that is aimed at."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakSet

import numpy as np
from psygnal import Signal

from ... import tracing
from ...arrays import Floats, Sliceable
from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Landmarks, Trace
from ...specimens import holds_object
from ...tracing import snapped_path
from . import edits, targets
from .catalogue import Catalogue
from .project import Project
from .results import State
from .targets import Spot, class_names


class Tracer:
    """Each method returns the object with its new trace.

    Attributes
    ----------
    pixels : callable
        Gives the picture to which lines snap.
    """

    def __init__(self, pixels: Callable[[], Sliceable]) -> None:
        self.pixels = pixels
        # By the trace and not by a flag, so that undo and redo take up the tracing again.
        self._unfinished: WeakSet[Trace] = WeakSet()

    def unfinished(self, instance: Instance) -> str | None:
        """The curve of an object that has been begun and not ended."""
        return next((name for name, trace in instance.traces.items() if trace in self._unfinished), None)

    def continued(
        self, instance: Instance, curve: Curve, landmarks: Landmarks, point: Floats, *, snap: bool, reach: float
    ) -> Instance:
        """Up to a click. One within `reach` of where the curve ends finishes it."""
        start = tracing.anchor(instance, curve.start, landmarks)
        if self.unfinished(instance) == curve.name:
            line = instance.traces[curve.name].points
        else:
            line = np.empty((0, 2)) if start is None else start[None]
        first = line[0] if len(line) > 1 else None
        goal = first if curve.closed else tracing.anchor(instance, curve.end, landmarks)
        if len(line) and goal is not None and math.dist(point, goal) <= reach:
            return self.finished(edits.with_trace(instance, curve.name, Trace(line)), curve, landmarks, snap=snap)
        if not len(line) or math.dist(point, line[-1]) > reach:
            line = tracing.extended(line, point, self._router(snap), starts_loose=start is None)
        trace = Trace(line)
        self._unfinished.add(trace)
        return edits.with_trace(instance, curve.name, trace)

    def finished(self, instance: Instance, curve: Curve, landmarks: Landmarks, *, snap: bool) -> Instance:
        """Closed, or led to its last landmark. A trace that is too short to be a line is taken away."""
        end = tracing.anchor(instance, curve.end, landmarks)
        line = tracing.finished(instance.traces[curve.name].points, curve, end, self._router(snap))
        return edits.with_trace(instance, curve.name, Trace(line) if len(line) > 1 + curve.closed else None)

    def pulled(self, instance: Instance, curve: Curve, grip: Floats, point: Floats, *, snap: bool) -> Instance:
        """With the stretch near `grip` led through `point`."""
        old = instance.traces[curve.name]
        line = tracing.pulled(old.points, curve, grip, point, self._router(snap) if snap else None)
        return edits.with_trace(instance, curve.name, Trace(line, edits.source_after_moving(old.source)))

    def _router(self, snap: bool) -> tracing.Router:
        return partial(snapped_path, self.pixels()) if snap else tracing.straight


class Route:
    """The order in which images are stepped through: a queue for those that are in it, and else the catalogue's."""

    def __init__(self, catalogue: Catalogue, queue: Sequence[ImageRef] = (), title: str = "") -> None:
        self.title = title
        self.queue = list(queue)
        self._catalogue = catalogue
        self._places = {image: place for place, image in enumerate(queue)}

    def __contains__(self, image: ImageRef) -> bool:
        return image in self._places

    def progress(self, image: ImageRef) -> str:
        """How far through a queue with a title the image is, as in "3 of 10 suggested"."""
        return (
            f"{self._places[image] + 1:,} of {len(self.queue):,} {self.title}" if self.title and image in self else ""
        )

    def neighbour(self, image: ImageRef, steps: int) -> ImageRef | None:
        """The image that many places on, or None past either end."""
        order = self.queue if image in self else self._catalogue.images
        position = steps + (self._places[image] if image in self else self._catalogue.position(image))
        return order[position] if 0 <= position < len(order) else None


class Cursor:
    """Keeps its aim as objects are stored and the project changes. Moving on finishes a curve that is being traced.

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

    def __init__(self, project: Project) -> None:
        self.project = project
        catalogue = project.catalogue
        self.route = Route(catalogue)
        self.selected: str | None = None
        self.class_name = next(iter(class_names(project)), "")
        self.tracer = Tracer(lambda: catalogue.read(self.image))
        to_do = (image for image in catalogue.images if project.state(image) is not State.CHECKED)
        self.image = catalogue.first_frame(next(to_do, catalogue.images[0]))
        self.target = self._first_gap()
        self._last_outline = self._outline(self.objects)
        project.changed.connect(self._on_project_changed)

    @property
    def objects(self) -> tuple[Instance, ...]:
        """The objects in the image on view."""
        return self.project.objects(self.image)

    @property
    def current_object(self) -> Instance | None:
        """The object that is being worked on, if it exists yet: the selected one, the targeted one or the only one."""
        objects = self.objects
        if (name := self._name_in_hand) is None:
            return objects[0] if len(objects) == 1 else None
        return next((one for one in objects if one.name == name), None)

    @property
    def current_class(self) -> str:
        """That of the object in hand, or else of the next new one."""
        return self.class_name if (instance := self.current_object) is None else instance.class_name

    @property
    def tracing(self) -> bool:
        """Whether the targeted curve has been begun."""
        if self.target is None or not self.target.curve:
            return False
        return self.tracer.unfinished(self._object(self.target.instance)) == self.target.curve

    @property
    def has_half_a_box(self) -> bool:
        """Whether the first corner of a new box has been clicked, and the second has not."""
        if self.target is None or self.target.landmark <= len(self.project.landmarks):
            return False
        box = self._object(self.target.instance).box
        return box is not None and bool((box[0] == box[1]).all())

    def go(self, image: ImageRef, selected: str | None = None) -> None:
        """Show an image, with the object of this name `selected`."""
        self.finish_trace(amend=True)
        self.image = self.project.catalogue.first_frame(image)
        self.project.drop_if_outdated(self.image)
        self.selected = selected
        self._last_outline = self._outline(self.objects)
        self.target = self._first_gap()
        self.moved.emit()
        self.changed.emit()

    def follow(self, queue: Sequence[ImageRef], title: str = "") -> None:
        """Step through these images, in this order."""
        self.route = Route(self.project.catalogue, queue, title)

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
        name = self._name_in_hand or (self.objects[-1].name if self.objects else edits.unused_name(()))
        self.aim(Spot(name, curve=self._curve(part).name) if isinstance(part, str) else Spot(name, part))

    def finish_trace(self, *, snap: bool = True, amend: bool = False) -> None:
        """End the curve that is being traced: close it, or lead it to its last landmark. Drop a half-drawn box."""
        if self.has_half_a_box:
            assert self.target is not None
            self._store(replace(self._object(self.target.instance), box=None), None, amend=amend)
        if self.target is None or not self.tracing:
            return
        instance = self._object(self.target.instance)
        instance = self.tracer.finished(instance, self._curve(self.target.curve), self.project.landmarks, snap=snap)
        self._store(instance, self._after(instance, self.target), amend=amend)

    @property
    def _name_in_hand(self) -> str | None:
        return self.target.instance if self.selected is None and self.target is not None else self.selected

    def _object(self, name: str) -> Instance:
        """The object of this name or, if there is none yet, a blank one."""
        if known := next((instance for instance in self.objects if instance.name == name), None):
            return known
        return replace(edits.blank(self.image, name, len(self.project.landmarks)), class_name=self.class_name)

    def _curve(self, name: str) -> Curve:
        if curve := next((one for one in self.project.landmarks.curves if one.name == name), None):
            return curve
        raise LabelsError(f"There is no curve named {name!r}.")

    def _store(self, instance: Instance, target: Spot | None, *, amend: bool = False, **record: object) -> Instance:
        """Returns the object as it was stored, which may be with its image's columns or its track's name."""
        self.target = target
        objects = {one.name: one for one in self.objects} | {instance.name: instance}
        self._last_outline = self._outline(objects.values())
        self.project.set_objects(self.image, objects.values(), amend=amend, **record)
        # In a film, a new object takes the name of the track that it lies on.
        stored = next((one for one in self.objects if one.points is instance.points), instance)
        if stored.name != instance.name and self.target is not None and self.target.instance == instance.name:
            self.target = self.target._replace(instance=stored.name)
            self.changed.emit()
        return stored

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
        return document.keys, document.landmarks.curves, not any(map(holds_object, objects))

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if self.image not in self.project.catalogue:  # a video has given way to its frames
            self.go(self.image)
        elif image in (None, self.image):
            if (now := self._outline(self.objects)) != self._last_outline:
                self._last_outline = now
                self.target = self._first_gap()
            self.changed.emit()
