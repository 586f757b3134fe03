"""The objects of one film, by name and frame, and the operations that correct identities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..io.images import TRACKED
from ..io.tables import grouped
from ..labels import Instance, Labels
from ..specimens import is_checked

MARKS = ("plane", "filled", TRACKED)
"""The columns that a search adds to the user's own."""

Track = dict[int, Instance]
"""One identity's objects, by frame."""


class Film:
    """Tracks that can be rearranged. Each object keeps its old name until `rename_objects` applies `names`."""

    def __init__(self, instances: Iterable[Instance]) -> None:
        self.tracks: dict[str, Track] = {}
        for instance in instances:
            self.track(instance.name)[frame_of(instance)] = instance

    def track(self, name: str) -> Track:
        """The track of this name, which is empty if the name is new."""
        return self.tracks.setdefault(name, {})

    def unused_name(self) -> str:
        """The lowest number that no track has as its name."""
        return next(name for name in map(str, count()) if name not in self.tracks)

    def exchange(self, name: str, other: str, start: int, stop: float = float("inf")) -> None:
        """Give each of two tracks the other's objects in the frames from `start` up to `stop`."""
        taken = self._cut(name, start, stop)
        self.track(name).update(self._cut(other, start, stop))
        self.track(other).update(taken)

    def swap(self, name: str, other: str, start: int) -> None:
        """Exchange two tracks from `start` up to the next frame in which a person named either."""
        both = (*self.track(name).items(), *self.track(other).items())
        named_later = (frame for frame, instance in both if frame > start and is_named(instance))
        self.exchange(name, other, start, min(named_later, default=float("inf")))

    def join(self, name: str, into: str, start: int) -> None:
        """Move a track's objects into another from `start` on. From the first frame that has both, they exchange."""
        clashes = (frame for frame in self.track(name) if frame >= start and frame in self.track(into))
        first_clash = min(clashes, default=None)
        if first_clash is not None:
            self.exchange(name, into, first_clash)
        self.track(into).update(self._cut(name, start, float("inf") if first_clash is None else first_clash))

    @property
    def names(self) -> dict[Instance, str]:
        """The track that each object is now in."""
        return {instance: name for name, track in self.tracks.items() for instance in track.values()}

    def _cut(self, name: str, start: int, stop: float) -> Track:
        track = self.track(name)
        return {frame: track.pop(frame) for frame in list(track) if start <= frame < stop}


def frame_of(instance: Instance) -> int:
    return instance.image.frame or 0


def by_file(labels: Labels) -> dict[Path, list[Instance]]:
    """The objects of each file that has frames."""
    in_frames = (instance for instance in labels.instances if instance.image.frame is not None)
    return grouped(in_frames, lambda instance: instance.image.path)


def is_named(instance: Instance) -> bool:
    """Whether a person named it. A bare number only records the order of clicks."""
    return bool(instance.name) and not instance.name.isdecimal() and is_checked(instance)


def renamed(instance: Instance, name: str) -> Instance:
    """The object under this name. It is not copied if it has the name already."""
    return instance if instance.name == name else replace(instance, name=name)


def rename_objects(labels: Labels, names: Mapping[Instance, str]) -> Labels:
    """The same objects in the same order, under their new names."""
    instances = (renamed(instance, names.get(instance, instance.name)) for instance in labels.instances)
    return replace(labels, instances=tuple(instances))
