"""Everything that a person has decided about a set of images, as one value that undo can go back to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Labels, Landmarks, Scale, Source
from ...merging import Conflict
from ...merging.landmarks import rearranged
from ...places import pair_by_place
from ...specimens import holds_object
from ...tracking.film import Film, frame_of
from . import edits, naming

Objects = tuple[Instance, ...]
Corners = tuple[tuple[float, float], tuple[float, float]]
ScaleOrigin = Literal["own", "selected", "folder", "ruler", "unread"]


@dataclass(frozen=True)
class Correction:
    """The user's correction of the identity of the object in a `place` of one frame.

    The object gets a `name`, or continues the object in an `earlier` frame and place, or is split from it (`apart`).
    This holds from that frame on, or for the `whole` track. Places, unlike track numbers, outlast a new search.
    """

    place: Corners
    earlier: tuple[int, Corners] | None = None
    name: str = ""
    apart: bool = False
    whole: bool = False

    def apply(self, film: Film, frame: int) -> None:
        """Rearrange the tracks, unless the correction holds already, as it may after a better search."""
        name = _track_at(film, frame, self.place)
        wanted = self.name or (self.earlier and _track_at(film, *self.earlier))
        if name is None or not wanted or (name == wanted) != self.apart:
            return
        if self.apart:
            film.join(name, film.unused_name(), frame)
        elif self.whole:
            film.join(name, wanted, 0)
        elif frame in film.track(wanted):
            film.swap(name, wanted, frame)
        else:
            film.join(name, wanted, frame)


def _track_at(film: Film, frame: int, place: Corners) -> str | None:
    names = {track[frame]: name for name, track in film.tracks.items() if frame in track}
    found = pair_by_place([as_box(place)], list(names))
    return next((names[instance] for instance in found.values()), None)


@dataclass(frozen=True, kw_only=True)
class ImageRecord:
    """What a labels file has no place for, of one image or of a file and all its frames.

    Attributes
    ----------
    rejected : tuple of corners
        The bounds of each prediction that a person removed, so that no later search proposes it again.
    vacant : bool
        Whether a person found no object here, though the image keeps its specimen's ID or columns.
    hidden_curves : tuple of (str, str)
        The object and the curve of each that was skipped.
    columns : dict of str to str
        From the user's table of specimens. Every object in the image gets them, even one found later.
    scale_origin : str
        "own" if a person gave this image its scale, "selected" if it was one of several that they chose, "folder"
        if it has its folder's, "ruler" if that was read from the image, and "unread" if it could not be.
    ruler : two points, optional
        The (row, col) ends of the length that was measured or read.
    """

    rejected: tuple[Corners, ...] = ()
    vacant: bool = False
    hidden_curves: tuple[tuple[str, str], ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    scale_origin: ScaleOrigin = "own"
    ruler: Corners | None = None
    corrections: tuple[Correction, ...] = ()


NO_RECORD = ImageRecord()


def as_corners(points: Floats) -> Corners:
    """A (2, 2) array as plain numbers."""
    (top, left), (bottom, right) = points.tolist()
    return (top, left), (bottom, right)


def as_box(corners: Corners) -> Instance:
    """A place as an object, so that it can be paired with the objects that lie there."""
    return Instance(edits.NO_IMAGE, "", np.empty((0, 2)), (), box=np.array(corners))


@dataclass(frozen=True, eq=False)
class Document:
    """Labels, keyed by image.

    Attributes
    ----------
    keys : tuple of object
        A token for each landmark, which stays with it when it is renamed or moved.
    objects : mapping
        The objects of each image that a person has worked on. An empty tuple says "checked: nothing here".
    scales : mapping
        The scale of each image. That of a file holds for all its frames.
    conflicts : tuple of Conflict
        What merges have left in dispute.
    """

    landmarks: Landmarks
    keys: tuple[object, ...]
    objects: Mapping[ImageRef, Objects]
    scales: Mapping[ImageRef, Scale]
    records: Mapping[ImageRef, ImageRecord] = field(default_factory=dict)
    conflicts: tuple[Conflict, ...] = ()

    @classmethod
    def of(cls, labels: Labels) -> "Document":
        # A file does not tell open landmarks from hidden ones. Those of an undigitised specimen are all open.
        all_open = (Source.PREDICTED,) * len(labels.landmarks)
        objects = {}
        for image, instances in labels.by_image().items():
            kept = list(filter(edits.is_worth_keeping, instances))
            # An empty object with a score only says that a search found nothing.
            if kept or any(instance.score is None for instance in instances):
                objects[image] = tuple(old if holds_object(old) else replace(old, sources=all_open) for old in kept)
        return cls(labels.landmarks, tuple(object() for _ in labels.landmarks.names), objects, labels.scales)

    def labels(self) -> Labels:
        """The same as `Labels`, in which "nothing here" is an object with no points."""
        instances: list[Instance] = []
        for image, objects in self.objects.items():
            kept = list(filter(edits.is_worth_keeping, objects))
            instances += kept or [edits.blank(image, "0", len(self.landmarks))]
        frames = (image for image in self.objects if image.frame is not None) if self.scales else ()
        inherited = {image: scale for image in frames if (scale := self.scale_of(image))}
        return Labels(self.landmarks, tuple(instances), {**self.scales, **inherited})

    def scale_of(self, image: ImageRef) -> Scale | None:
        return self.scales.get(image) or self.scales.get(ImageRef(image.path))

    def record(self, image: ImageRef) -> ImageRecord:
        return self.records.get(image, NO_RECORD)

    def file_record(self, image: ImageRef) -> ImageRecord:
        """The record of the image's whole file, which holds its columns and the origin of its scale."""
        return self.record(image if image.frame is None else ImageRef(image.path))

    def origins_in(self, other: "Document") -> list[int | None]:
        """Where each landmark is among the other document's, None if it is not."""
        positions = {key: position for position, key in enumerate(other.keys)}
        return [positions.get(key) for key in self.keys]

    def described(self, instance: Instance) -> Instance:
        """The object with those of its image's columns that it lacks."""
        columns = self.file_record(instance.image).columns
        if columns.keys() <= instance.columns.keys():
            return instance
        return replace(instance, columns={**columns, **instance.columns})

    def corrected_names(self, path: Path, names: dict[Instance, str]) -> dict[Instance, str]:
        """The name of each object of a film, once the user's corrections have been applied in order of time."""
        frames = [image for image, record in self.records.items() if record.corrections and image.path == path]
        if not frames:
            return names
        film = Film(())
        for instance, name in names.items():
            film.track(name)[frame_of(instance)] = instance
        for image in sorted(frames, key=lambda image: image.frame or 0):
            for correction in self.records[image].corrections:
                correction.apply(film, image.frame or 0)
        return film.names

    def with_objects(self, image: ImageRef, objects: Iterable[Instance]) -> "Document":
        return replace(self, objects={**self.objects, image: tuple(objects)})

    def with_labels(self, labels: Labels, conflicts: Sequence[Conflict]) -> "Document":
        """With the result of a merge, whose first landmarks are this document's. Conflicts in other images stay."""
        added = [None] * (len(labels.landmarks) - len(self.keys))
        widened = self.with_landmarks(labels.landmarks, [*range(len(self.keys)), *added])
        disputed = {conflict.image for conflict in conflicts}
        earlier = (conflict for conflict in widened.conflicts if conflict.image not in disputed)
        return replace(Document.of(labels), keys=widened.keys, records=self.records, conflicts=(*earlier, *conflicts))

    def with_records(self, changes: Mapping[ImageRef, Mapping[str, Any]]) -> "Document":
        """With some fields of some images' records changed."""
        new = {image: replace(self.record(image), **fields) for image, fields in changes.items()}
        if all(record == self.record(image) for image, record in new.items()):
            return self
        kept = {image: record for image, record in self.records.items() if image not in new}
        return replace(self, records=kept | {image: record for image, record in new.items() if record != NO_RECORD})

    def with_landmarks(self, landmarks: Landmarks, origins: Sequence[int | None]) -> "Document":
        """With other landmarks, each taking the points of the old landmark at that index, or none for None."""
        keys = tuple(object() if origin is None else self.keys[origin] for origin in origins)
        moved = partial(rearranged, origins=origins)
        objects = {image: tuple(map(moved, old)) for image, old in self.objects.items()}
        conflicts = tuple(
            replace(old, ours=old.ours and moved(old.ours), theirs=old.theirs and moved(old.theirs))
            for old in self.conflicts
        )
        return replace(self, landmarks=landmarks, keys=keys, objects=objects, conflicts=conflicts)

    def with_added(self, names: Sequence[str]) -> "Document":
        """With new landmarks after the others."""
        old = self.landmarks.names
        origins = [*range(len(old)), *[None] * len(names)]
        return self.with_landmarks(naming.with_names(self.landmarks, [*old, *names]), origins)

    def with_renamed(self, old: str, new: str) -> "Document":
        names = [new if name == old else name for name in self.landmarks.names]
        conflicts = tuple(
            replace(conflict, parts=tuple(new if part == old else part for part in conflict.parts))
            for conflict in self.conflicts
        )
        return replace(self, landmarks=naming.with_names(self.landmarks, names, {old: new}), conflicts=conflicts)

    def with_order(self, names: Sequence[str]) -> "Document":
        """With only these of the landmarks, in this order."""
        naming.check_known(self.landmarks, names)
        origins = [self.landmarks.names.index(name) for name in names]
        return self.with_landmarks(naming.with_names(self.landmarks, names), origins)

    def with_curve(self, curve: Curve) -> "Document":
        """With a new curve, or with another definition for the one of that name, whose traces are kept."""
        return replace(self, landmarks=naming.with_curve(self.landmarks, curve))

    def without_curve(self, name: str) -> "Document":
        """Without a curve and its traces."""
        curves = tuple(curve for curve in self.landmarks.curves if curve.name != name)
        untraced = partial(edits.with_trace, curve=name, trace=None)
        objects = {image: tuple(map(untraced, old)) for image, old in self.objects.items()}
        return replace(self, landmarks=replace(self.landmarks, curves=curves), objects=objects)

    def with_scale(
        self, files: Iterable[Path], scale: Scale, *, origin: ScaleOrigin = "own", ruler: Corners | None = None
    ) -> "Document":
        """With one scale for these files. The `ruler` is where it was measured."""
        if not 0 < scale.per_pixel < math.inf:
            raise LabelsError("A scale needs a length above zero, between two different points.")
        scales = dict.fromkeys(files, scale)
        marks = {ImageRef(path): {"scale_origin": origin, "ruler": ruler} for path in scales}
        return self.with_scales(scales).with_records(marks)

    def with_scales(self, scales: Mapping[Path, Scale | None]) -> "Document":
        """With a scale, or none, for each of these files, in place of any that its frames or objects had."""
        kept = {image: old for image, old in self.scales.items() if image.path not in scales}
        objects = {
            image: tuple(replace(instance, scale=None) for instance in instances)
            for image, instances in self.objects.items()
            if image.path in scales and any(instance.scale for instance in instances)
        }
        new = {ImageRef(path): scale for path, scale in scales.items() if scale is not None}
        conflicts = tuple(old for old in self.conflicts if old.scale is None or old.image.path not in scales)
        return replace(self, objects={**self.objects, **objects}, scales=kept | new, conflicts=conflicts)
