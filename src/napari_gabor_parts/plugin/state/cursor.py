"""The user's position in a project: the image on view, the current object and the part that is placed next."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from weakref import WeakSet

import numpy as np
from psygnal import Signal

from ... import tracing
from ...arrays import Floats, Sliceable
from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Trace
from ...specimens import holds_object
from . import edits, targets
from .project import Project
from .results import State
from .targets import Spot

Queue = Sequence[ImageRef] | Mapping[ImageRef, str | None]
"""Images in order. As a mapping, it also names the object to select in each."""


class Route:
    """A queue of images to step through, in place of the catalogue's order."""

    def __init__(self, queue: Queue = (), title: str = "") -> None:
        self.title = title
        self.queue = list(queue)
        self.names = queue if isinstance(queue, Mapping) else {}
        self.positions = {image: position for position, image in enumerate(queue)}

    def __contains__(self, image: ImageRef) -> bool:
        return image in self.positions

    def progress(self, image: ImageRef) -> str:
        """How far through a queue with a title the image is, as in "3 of 10 suggested"."""
        if not (self.title and image in self):
            return ""
        return f"{self.positions[image] + 1:,} of {len(self.queue):,} {self.title}"


class Cursor:
    """Keeps its target up to date as the project changes. Moving on finishes a curve that is being traced.

    Attributes
    ----------
    target : Spot or None
        The landmark that the next click places, or the curve that it continues.
    selected : str or None
        The object that `reject` and `set_class` are limited to.
    class_name : str
        The class of the next new object.
    pixels : callable
        Gives the pixels to which curves snap.
    """

    moved = Signal()
    """Another image is on view."""
    changed = Signal()
    """The objects on view, or the target, have changed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        catalogue = project.catalogue
        self.route = Route()
        self.selected: str | None = None
        self.class_name = next(iter(targets.class_names(project)), "")
        self.pixels: Callable[[], Sliceable] = lambda: catalogue.read(self.image)
        # A set of traces, not a flag, so that undo and redo resume the tracing.
        self._unfinished: WeakSet[Trace] = WeakSet()
        to_do = (image for image in catalogue.images if project.state(image) is not State.CHECKED)
        self.image = catalogue.first_frame(next(to_do, catalogue.images[0]))
        self.target = self._first_gap()
        self._last_layout = self._layout(self.objects)
        project.changed.connect(self._on_project_changed)

    @property
    def objects(self) -> tuple[Instance, ...]:
        """The objects in the image on view."""
        return self.project.objects(self.image)

    @property
    def current_object(self) -> Instance | None:
        """The selected object, or else the targeted or the only object; None if it does not exist yet."""
        objects = self.objects
        if (name := self._current_name) is None:
            return objects[0] if len(objects) == 1 else None
        return next((instance for instance in objects if instance.name == name), None)

    @property
    def current_class(self) -> str:
        """The class of the current object, or else of the next new object."""
        return self.class_name if (instance := self.current_object) is None else instance.class_name

    @property
    def tracing(self) -> bool:
        """Whether the targeted curve has been begun."""
        if self.target is None or not self.target.curve:
            return False
        return self.unfinished_curve(self._object(self.target.instance)) == self.target.curve

    @property
    def has_half_a_box(self) -> bool:
        """Whether the first corner of a new box has been clicked, and the second has not."""
        if self.target is None or self.target.landmark <= len(self.project.landmarks):
            return False
        box = self._object(self.target.instance).box
        return box is not None and bool((box[0] == box[1]).all())

    def unfinished_curve(self, instance: Instance) -> str | None:
        """The curve of an object that has been begun and not ended."""
        return next((name for name, trace in instance.traces.items() if trace in self._unfinished), None)

    def go(self, image: ImageRef, selected: str | None = None) -> None:
        """Show an image, with the object of this name `selected`."""
        self.finish_trace(amend=True)
        self.image = self.project.catalogue.first_frame(image)
        self.project.drop_if_outdated(self.image)
        self.selected = selected
        self._last_layout = self._layout(self.objects)
        self.target = self._first_gap()
        self.moved.emit()
        self.changed.emit()

    def follow(self, queue: Queue, title: str = "") -> None:
        """Step through these images, in this order."""
        self.route = Route(queue, title)

    def neighbour(self, steps: int) -> ImageRef | None:
        """The image that many places on, in the route if the image on view is in it. None past either end."""
        if self.image in self.route:
            order = self.route.queue
            position = self.route.positions[self.image] + steps
        else:
            order = self.project.catalogue.images
            position = self.project.catalogue.position(self.image) + steps
        return order[position] if 0 <= position < len(order) else None

    def step(self, steps: int) -> None:
        """Show the next image (1) or the previous image (-1)."""
        if image := self.neighbour(steps):
            self.go(image, self.route.names.get(image) if self.image in self.route else None)

    def aim(self, target: Spot | None) -> None:
        """Choose what the next click places."""
        self.finish_trace(amend=True)
        self.target = target
        self.changed.emit()

    def aim_at(self, part: int | str) -> None:
        """Target a landmark, by index, or a curve, by name, of the current object or else the last."""
        name = self._current_name or (self.objects[-1].name if self.objects else "0")
        self.aim(Spot(name, curve=self.curve(part).name) if isinstance(part, str) else Spot(name, part))

    def curve(self, name: str) -> Curve:
        for curve in self.project.landmarks.curves:
            if curve.name == name:
                return curve
        raise LabelsError(f"There is no curve named {name!r}.")

    def finish_trace(self, *, snap: bool = True, amend: bool = False) -> None:
        """End the curve that is being traced: close it, or lead it to its last landmark. Drop a half-drawn box."""
        if self.target is not None and self.has_half_a_box:
            self._store(replace(self._object(self.target.instance), box=None), None, amend=amend)
        elif self.target is not None and self.tracing:
            line = self._object(self.target.instance).traces[self.target.curve].points
            self._end_trace(self.target, line, snap=snap, amend=amend)

    def _continue_trace(self, spot: Spot, point: Floats, *, snap: bool, reach: float) -> None:
        """Lead a curve to a click. A click within `reach` of where the curve ends finishes it."""
        instance = self._object(spot.instance)
        curve = self.curve(spot.curve)
        start, end = tracing.anchors(instance, curve, self.project.landmarks)
        line = np.empty((0, 2)) if start is None else start[None]
        if self.tracing:
            line = instance.traces[curve.name].points
        if curve.closed:
            end = line[0] if len(line) > 1 else None
        if not len(line):
            line = point[None]
        elif end is not None and math.dist(point, end) <= reach:
            self._end_trace(spot, line, snap=snap, amend=False)
            return
        elif math.dist(point, line[-1]) > reach:
            line = self._extended(line, point, snap, loose=(start is None and len(line) == 1, True))
        trace = Trace(line)
        self._unfinished.add(trace)
        self._store(edits.with_trace(instance, curve.name, trace), spot)

    def _end_trace(self, spot: Spot, line: Floats, *, snap: bool, amend: bool) -> None:
        """A trace that is too short to be a line is removed."""
        instance = self._object(spot.instance)
        curve = self.curve(spot.curve)
        _, end = tracing.anchors(instance, curve, self.project.landmarks)
        if curve.closed:
            line = self._extended(line, line[0], snap)[:-1]
        elif end is not None:
            line = self._extended(line, end, snap)
        instance = edits.with_trace(instance, curve.name, Trace(line) if len(line) > 1 + curve.closed else None)
        self._store(instance, self._after(instance, spot), amend=amend)

    def _extended(self, line: Floats, point: Floats, snap: bool, loose: tuple[bool, bool] = (False, False)) -> Floats:
        if not snap:
            return np.vstack([line, point])
        return np.vstack([line[:-1], tracing.snapped_path(self.pixels(), line[-1], point, loose=loose)])

    @property
    def _current_name(self) -> str | None:
        return self.target.instance if self.selected is None and self.target is not None else self.selected

    def _object(self, name: str) -> Instance:
        """The object of this name or, if there is none yet, a blank object."""
        if known := next((instance for instance in self.objects if instance.name == name), None):
            return known
        return replace(edits.blank(self.image, name, len(self.project.landmarks)), class_name=self.class_name)

    def _store(self, instance: Instance, target: Spot | None, *, amend: bool = False, **record: object) -> Instance:
        """Return the object as it was stored, which may be with its image's columns or its track's name."""
        self.target = target
        objects = {old.name: old for old in self.objects} | {instance.name: instance}
        self._last_layout = self._layout(objects.values())
        self.project.set_objects(self.image, objects.values(), amend=amend, **record)
        # In a film, a new object takes the name of the track that it lies on.
        stored = next((new for new in self.objects if new.points is instance.points), instance)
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
            return targets.first_part(self.project, self._object("0"))
        for instance in objects:
            if name := self.unfinished_curve(instance):
                return Spot(instance.name, curve=name)
        return targets.first_gap(self.project, objects)

    def _layout(self, objects: Iterable[Instance]) -> object:
        """What the target depends on. If anything but a click changes it, the target is chosen again."""
        return self.project.document.keys, self.project.landmarks.curves, not any(map(holds_object, objects))

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if self.image not in self.project.catalogue:  # A video has been replaced by its frames.
            self.go(self.image)
        elif image in (None, self.image):
            if (layout := self._layout(self.objects)) != self._last_layout:
                self._last_layout = layout
                self.target = self._first_gap()
            self.changed.emit()
