"""What the readers fill in: objects as a file states them, before their images are found."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from ...errors import LabelsError, Remedy
from ...labels import Curve, Scale, Source, Trace
from ..image_names import folded
from .axes import Axes
from .cells import MAX_VALUE
from .entry import NO_COVARIANCE, Entry
from .labelled_images import LabelledImages
from .source import LabelFile, NotLabels
from .values import numbered_names

T = TypeVar("T")
YAxis = Literal["up", "down"]
Orientation = Literal["upright", "stored"]

MAX_LANDMARKS = 10_000
MAX_POINTS = 20_000_000
"""Objects times landmarks, for a missing point takes as much memory as a placed one."""

SKIP_BAD = Remedy("skip_bad", "{} leaves it out and reads the rest.")

_FRAME = re.compile(r"(.+\.\w+)#(\d{1,9})")
_MARKS_FOR_MISSING = (-1, -999, 9999, -9999)
"""What other tools write for both x and y of a point that is not there."""


@dataclass(eq=False)
class Draft:
    """Labels under construction, from one file or from a folder of them. The options are those of `read_labels`."""

    images: LabelledImages
    y_axis: YAxis | None
    orientation: Orientation | None
    image_column: str | None
    skip_bad: bool
    need_images: bool

    def __post_init__(self) -> None:
        self.axes = Axes()  # set by a reader, for the objects that it adds from then on
        self.is_ours = False  # our own CSV may be empty, and its every number is meant
        self.is_folder = False
        self.boxes_name_classes = False  # whether an object has a class only if it has a box
        self.entries: list[Entry] = []
        self.names: dict[str, int] = {}  # each landmark's index, in order of first appearance
        self.declared: dict[int, None] = {}  # the landmarks whose order the file states
        self.skeleton: list[tuple[str, str]] = []
        self.pairs: list[tuple[str, str]] = []
        self.curves: dict[str, Curve] = {}  # a count of 0 marks one that was not declared in full
        self.counted_curves: set[str] = set()  # whose traces have their number of points by design
        self.unnamed: dict[Entry, tuple[int, str]] = {}  # the number and place of points told apart by order alone
        self.scales: dict[tuple[str, int | None], Scale] = {}  # of images and frames with no object to carry theirs
        self.notes: Counter[str] = Counter()  # for the user, with a count of 0 where none makes sense
        self.skipped: list[str] = []  # what `skip_bad` left out, and why
        self._file: LabelFile | None = None
        self._named: dict[tuple[str, int | None, str, str], Entry] = {}
        self._spellings: dict[str, int] = {}
        self._remembered: dict[tuple[object, Path], Any] = {}

    @property
    def image_names(self) -> list[str]:
        """Every image, as the file names it."""
        return list(dict.fromkeys([entry.image for entry in self.entries] + [name for name, _ in self.scales]))

    def open(self, path: Path) -> LabelFile:
        """Turn to another file."""
        self.axes = Axes()
        self._named = {}
        self._file = LabelFile(path, self.reject)
        return self._file

    def close(self) -> None:
        """All files are read, so that a fault from now on is of no one line."""
        self._file = None

    def remembered(self, read: Callable[[Path], T], folder: Path) -> T:
        """What `read` learns of a folder, such as a project's settings. It is asked once for all the files there."""
        if (read, folder) not in self._remembered:
            self._remembered[read, folder] = read(folder)
        return self._remembered[read, folder]

    def reject(self, error: LabelsError) -> None:
        """Raise for a fault in one part of the labels or, with `skip_bad`, note it. The caller leaves that part out."""
        if not self.skip_bad:
            raise LabelsError(error.cause, error.remedy or SKIP_BAD) from error
        if self._file and not error.cause.startswith(str(self._file.path)):
            self.skipped.append(f"{self._file.place}: {error.cause}")
        else:
            self.skipped.append(error.cause)

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read a part that can be left out whole if it is faulty."""
        entries = len(self.entries)
        names = len(self.names)
        curves = len(self.curves)
        lines = len(self.skeleton)
        try:
            yield
        except LabelsError as error:
            del self.entries[entries:]
            del self.skeleton[lines:]
            for name in list(self.names)[names:]:
                self.declared.pop(self.names.pop(name), None)
            self._spellings = {key: index for key, index in self._spellings.items() if index < names}
            self.curves = dict(list(self.curves.items())[:curves])
            self._named = {}
            if isinstance(error, NotLabels):
                raise
            self.reject(error)

    def declare(self, names: Iterable[str]) -> None:
        """Add landmarks in this order, whether or not any object has them."""
        for name in names:
            self.declared[self._add_landmark(name)] = None

    def link(self, first: str, other: str, *, paired: bool = False) -> None:
        """Add a line of the skeleton or, if `paired`, a left-right pair."""
        self._add_landmark(first)
        self._add_landmark(other)
        links = self.pairs if paired else self.skeleton
        if (link := (first.strip(), other.strip())) not in links:
            links.append(link)

    def declare_curve(self, curve: Curve) -> None:
        """Add a curve, whether or not any object has it. A count of 0 is chosen later, from the traces."""
        if not curve.name:
            raise LabelsError("a curve has no name.")
        if curve.count == 1 or not 0 <= curve.count <= MAX_LANDMARKS:
            raise LabelsError(f"curve '{curve.name}' must have 2 to {MAX_LANDMARKS:,} points, not {curve.count}.")
        self.curves[curve.name] = curve

    def add(self, image: str, name: str | None = None, frame: int | None = None) -> Entry:
        """A new object. Those without a name are numbered within their image."""
        if not image or "\0" in image:
            raise LabelsError("an object does not name its image.")
        if frame is None and (framed := _FRAME.fullmatch(image)):
            image = framed[1]
            frame = int(framed[2])
        self.entries.append(Entry(image, frame, name, self.axes))
        self.check_size()
        return self.entries[-1]

    def get(self, image: str, name: str, frame: int | None = None, group: str = "") -> Entry:
        """The object of this name and `group`, which is added if this is its first mention in the file."""
        key = image, frame, name, group
        if key not in self._named:
            self._named[key] = self.add(image, name, frame)
        return self._named[key]

    def place(
        self,
        entry: Entry,
        landmark: str,
        x: float,
        y: float,
        source: Source = Source.HAND,
        confidence: float = math.nan,
        inferred: bool = False,
        covariance: Sequence[float] = NO_COVARIANCE,
    ) -> None:
        """Give an object a point, unless `x` and `y` mark it as missing. `covariance` is flat, in (row, col)."""
        index = self._index(landmark, entry)
        if self.is_missing(x, y):
            return
        if not (abs(x) <= MAX_VALUE and abs(y) <= MAX_VALUE):
            raise LabelsError(f"landmark '{landmark}' needs an x and a y, and has ({x:g}, {y:g}).")
        if entry.placed >> index & 1:
            raise LabelsError(
                f"landmark '{landmark}' comes twice in one object of {entry.image}. "
                "Give each object its own instance or group."
            )
        entry.add_point(index, x, y, source, confidence, inferred, covariance)

    def place_in_order(
        self,
        entry: Entry,
        points: Sequence[Sequence[float]],
        sources: Sequence[Source] = (),
        confidences: Sequence[float] = (),
    ) -> None:
        """Give an object all its (x, y) points, from a file that tells them apart by order alone."""
        if points and self._file:
            self.unnamed[entry] = len(points), self._file.place
        for index, (name, (x, y)) in enumerate(zip(numbered_names(len(points)), points, strict=True)):
            source = sources[index] if sources else Source.HAND
            self.place(entry, name, x, y, source, confidences[index] if confidences else math.nan)

    def trace(
        self,
        entry: Entry,
        curve: str,
        points: Sequence[Sequence[float]],
        source: Source = Source.HAND,
        confidence: Sequence[float] = (),
        *,
        closed: bool = False,
    ) -> None:
        """Give an object the (x, y) points of a curve, in order. `closed` describes a curve that is not declared."""
        if curve not in self.curves:
            self.declare_curve(Curve(curve, 0, closed))
        if curve in entry.traces:
            raise LabelsError(f"curve '{curve}' comes twice in one object of {entry.image}.")
        there = [not self.is_missing(x, y) for x, y in points]
        line = np.array(points, float).reshape(-1, 2)[there, ::-1]
        if not (np.abs(line) <= MAX_VALUE).all():
            raise LabelsError(f"each point of curve '{curve}' of {entry.image} needs an x and a y.")
        if len(line) and (self.is_ours or line.any()):
            sureness = None if np.isnan(confidence).all() else np.array(confidence)[there]
            entry.traces[curve] = Trace(line, source, sureness)

    def is_missing(self, x: float, y: float) -> bool:
        """Whether the numbers stand for a point that is not there."""
        if x == y:
            return x in _MARKS_FOR_MISSING and not self.is_ours
        return math.isnan(x) and math.isnan(y)

    def check_size(self) -> None:
        if len(self.entries) * max(len(self.names), 4) > MAX_POINTS:
            raise LabelsError(f"objects times landmarks exceed the limit of {MAX_POINTS:,}. Split the file.")

    def _add_landmark(self, name: str) -> int:
        name = name.strip()
        if not name:
            raise LabelsError("a landmark has no name.")
        self._spellings.setdefault(folded(name).rstrip("."), self.names.setdefault(name, len(self.names)))
        if len(self.names) > MAX_LANDMARKS:
            raise LabelsError(f"there are more landmarks than the limit of {MAX_LANDMARKS:,}.")
        return self.names[name]

    def _index(self, landmark: str, entry: Entry) -> int:
        if landmark in self.names:
            return self.names[landmark]
        twin = self._spellings.get(folded(landmark.strip()).rstrip("."))
        if twin is not None and not entry.placed >> twin & 1:
            self.notes[f"'{landmark}' is read as the landmark spelt so but for letter case, spaces or a stop"] = 0
            return twin
        return self._add_landmark(landmark)
