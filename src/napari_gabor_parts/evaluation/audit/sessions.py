"""An audit's files: what was drawn in each session, and what was digitised for it."""

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic

from ...arrays import Floats
from ...errors import LabelsError
from ...io.atomic import replacing
from ...io.label_files import import_labels, write_labels
from ...io.stamps import Stamp
from ...labels import ImageRef, Instance, Labels, Landmarks
from ...places import outline_points, pair_by_place
from ...specimens import has_points
from ..matching import as_labelled, is_manual, landmark_order, shared_images
from .population import Population, Region
from .sample import Pair

_INDEX = "audit.json"


class _Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Entry(_Record):
    """One drawn specimen. It is not `asked` for if an earlier session has digitised it."""

    group: str
    asked: bool
    region: Region | None


class SessionRecord(_Record):
    """The `entries` are in the order of the session's kept specimens."""

    observer: str
    date: str
    package_version: str
    seed: int
    population: Population | None
    entries: tuple[Entry, ...]


class _Index(_Record):
    version: Literal[1]
    sessions: tuple[SessionRecord, ...]


@dataclass(frozen=True, eq=False)
class Session:
    """One draw, for one observer to digitise blind. Its `number` counts from 1."""

    folder: Path
    number: int
    record: SessionRecord

    @property
    def observer(self) -> str:
        return self.record.observer

    @property
    def population(self) -> Population | None:
        """The results that were drawn from. None for a session that repeats a person's own digitisations."""
        return self.record.population

    @property
    def path(self) -> Path:
        """The labels file of its blind digitisations."""
        return self.folder / f"blind-{self.number}.labels.csv"

    @property
    def kept_path(self) -> Path:
        return self.folder / f"kept-{self.number}.csv"

    @cached_property
    def kept(self) -> Labels:
        """The drawn specimens as they were then, which the observer must not see."""
        kept = _read(self.kept_path, Stamp.of(self.kept_path) if self.kept_path.exists() else None)
        if len(kept.instances) != len(self.record.entries):
            raise LabelsError(f"{self.kept_path} has changed since the draw. Restore it, or start another audit.")
        return kept

    @property
    def landmarks(self) -> Landmarks:
        return self.kept.landmarks

    @property
    def drawn(self) -> list[tuple[Instance, Entry]]:
        return list(zip(self.kept.instances, self.record.entries, strict=True))

    @cached_property
    def images(self) -> dict[ImageRef, list[Floats]]:
        """The images to digitise. Where one has several specimens, the (2, 2) corners of boxes tell which are meant."""
        images: dict[ImageRef, list[Floats]] = {}
        for specimen, entry in self.drawn:
            if entry.asked:
                images.setdefault(specimen.image, []).extend([np.array(entry.region)] if entry.region else [])
        return images

    def blind(self) -> Labels:
        """All that the observer has placed so far."""
        return _read(self.path, Stamp.of(self.path)) if self.path.exists() else Labels(self.landmarks)

    def digitised(self) -> dict[ImageRef, list[Instance]]:
        """The objects in each image that is done: it was marked as empty, or has an object with most of its parts."""
        blind = self.blind()
        order = landmark_order(blind.landmarks, self.landmarks)
        usual = {specimen.image: _count_parts(specimen) for specimen in self.kept.instances}
        done = {}
        for image, objects in blind.by_image().items():
            whole = (label for label in objects if 2 * _count_parts(label) > usual.get(image, np.inf))
            own = [as_labelled(label, order, self.landmarks) for label in whole if is_manual(label)]
            if own or not any(map(has_points, objects)):
                done[image] = own
        return done

    def remaining(self) -> list[ImageRef]:
        """The images that are not done yet."""
        done = self.digitised()
        return [image for image in self.images if image not in done]

    def add(self, labels: Labels) -> None:
        """Take digitisations of the remaining images that were made elsewhere, and ignore any others."""
        if not (remaining := self.remaining()):
            raise LabelsError(f"Session {self.number} is complete, and blind digitisations are never replaced.")
        order = landmark_order(labels.landmarks, self.landmarks)
        objects = labels.by_image()
        new = [
            replace(as_labelled(digitised, order, self.landmarks), image=own[0], scale=labels.scale_of(digitised))
            for own, other in shared_images(remaining, objects)
            for image in other
            for digitised in objects[image]
            # An object with no points marks an empty image, unless it is a specimen that the file only lists.
            if has_points(digitised) or not digitised.columns
        ]
        if not new:
            raise LabelsError(f"These labels have none of the images that session {self.number} still lacks.")
        if not all(map(is_manual, new)):
            raise LabelsError("These labels hold points that a model placed. An audit needs every point by hand.")
        finished = {digitised.image for digitised in new}
        old = (digitised for digitised in self.blind().instances if digitised.image not in finished)
        write_labels(Labels(self.landmarks, (*old, *new)), self.path, overwrite=True)

    def has_kept(self, specimens: Sequence[Instance]) -> bool:
        """Whether it drew just these specimens, with the same points."""
        return len(self.kept.instances) == len(specimens) and all(
            _resolved(old.image) == _resolved(new.image) and np.array_equal(outline_points(old), outline_points(new))
            for old, new in zip(self.kept.instances, specimens, strict=True)
        )


def read_sessions(folder: Path) -> list[Session]:
    """Oldest first; none if the folder holds no audit."""
    if not (path := folder / _INDEX).exists():
        return []
    try:
        index = _Index.model_validate_json(path.read_bytes())
    except pydantic.ValidationError as error:
        raise LabelsError(f"{path} is damaged, or was written by a newer version of this package.") from error
    return [Session(folder, number, record) for number, record in enumerate(index.sessions, 1)]


def add_session(
    folder: Path, kept: Labels, entries: Sequence[Entry], population: Population | None, observer: str, seed: int
) -> Session:
    """Write a new session's files."""
    record = SessionRecord(
        observer=observer,
        date=datetime.date.today().isoformat(),
        package_version=version("napari-gabor-parts"),
        seed=seed,
        population=population,
        entries=tuple(entries),
    )
    records = (*(session.record for session in read_sessions(folder)), record)
    session = Session(folder, len(records), record)
    if session.path.exists():
        raise LabelsError(f"{session.path} exists, but {_INDEX} does not list it. Start the audit in another folder.")
    write_labels(kept, session.kept_path, format="csv")
    with replacing(folder / _INDEX) as scratch:
        scratch.write_text(_Index(version=1, sessions=records).model_dump_json(indent=1), encoding="utf-8")
    return session


class Answers:
    """The blind digitisations of those of some `sessions` that have these `landmarks`."""

    def __init__(self, sessions: Iterable[Session], landmarks: Landmarks) -> None:
        self._landmarks = landmarks
        alike = (session for session in sessions if _part_names(session.landmarks) == _part_names(landmarks))
        self._done = {session: session.digitised() for session in alike}
        self._asked: dict[ImageRef, list[tuple[Session, Instance, Entry]]] = {}
        for session, done in self._done.items():
            for kept, entry in session.drawn:
                if entry.asked and kept.image in done:
                    self._asked.setdefault(_resolved(kept.image), []).append((session, kept, entry))

    def pair(self, specimen: Instance) -> Pair | None:
        """Pair it with the first digitisation of that specimen, which may have been drawn from an earlier model."""
        for session, kept, entry in self._asked.get(_resolved(specimen.image), ()):
            if entry.region is None or pair_by_place([specimen], [kept]):
                pair = Pair.of(self._landmarks, specimen, self._done[session][kept.image])
                return pair._replace(observer=session.observer, session=session.number)
        return None

    def pairs(self, session: Session) -> list[Pair]:
        """The pairs of those of a session's specimens that have been digitised."""
        return [pair._replace(group=entry.group) for kept, entry in session.drawn if (pair := self.pair(kept))]

    def digitisations(self) -> list[Instance]:
        """Each with its observer and session as columns."""
        return [
            replace(digitised, columns={"observer": session.observer, "session": str(session.number)})
            for session, done in self._done.items()
            for objects in done.values()
            for digitised in objects
        ]


@lru_cache(maxsize=8)
def _read(path: Path, _stamp: Stamp | None) -> Labels:
    """Dense curves are slow to read, and every step of an audit asks for the same few files."""
    return import_labels(path, search=False).labels


def _count_parts(specimen: Instance) -> int:
    return len(specimen.placed) + len(specimen.traces)


def _part_names(landmarks: Landmarks) -> tuple[tuple[str, ...], set[str]]:
    return landmarks.names, {curve.name for curve in landmarks.curves}


def _resolved(image: ImageRef) -> ImageRef:
    """One name for an image, however its path was reached."""
    return ImageRef(Path(os.path.realpath(image.path)), image.frame or 0)
