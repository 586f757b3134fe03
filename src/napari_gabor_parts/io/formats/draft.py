"""What the readers fill in: objects as a file states them, before their images are found."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError, Remedy
from ...labels import Curve, ImageRef, Instance, Scale, Source, Trace
from ..image_names import folded
from ..input_file import MAX_VALUE, InputFile
from .labelled_images import LabelledImages

YAxis = Literal["up", "down"]
Orientation = Literal["upright", "stored"]
Size = tuple[int, int]  # rows and columns

MAX_LANDMARKS = 10_000
MAX_POINTS = 20_000_000  # objects times landmarks, since a missing point takes as much memory as a placed one

_SKIP_BAD = Remedy("skip_bad", "{} leaves it out and reads the rest.")
_FRAME = re.compile(r"(.+\.\w+)#(\d{1,9})")
_MISSING_MARKS = (-1, -999, 9999, -9999)  # what other tools write for both x and y of a missing point
_SOURCES = tuple(Source)
_POINT = np.dtype(
    [(name, float) for name in ("landmark", "source", "confidence", "inferred")]
    + [("position", float, 2), ("covariance", float, (2, 2))]
)
_HALF_PIXEL_INWARDS = np.array([[0.5], [-0.5]])


class NotLabels(LabelsError):
    """A file that only resembles labels. In a folder it is skipped like any other file."""


@dataclass(frozen=True)
class Axes:
    """What the numbers in a file mean. "calibrated" ones are real lengths if the image states a pixel size."""

    y_up: bool = False
    from_corner: bool = False  # 0 is the first pixel's edge and not its centre, and boxes are given by their edges
    unit: Literal["pixel", "calibrated", "fraction"] = "pixel"
    upright: bool | None = False  # whether the format's tools rotate an image by its tag; None if they differ
    sure: bool = False  # if True, neither a stated size nor the user can override `upright`
    on_images: bool = True  # False if the user takes the numbers as they stand
    size: Size | None = None  # that the file states for the image

    def with_size(self, height: float | None, width: float | None) -> "Axes":
        """Tools write 0, or nothing, for a size that they do not know."""
        is_known = height and width and 1 <= height <= MAX_VALUE and 1 <= width <= MAX_VALUE
        return replace(self, size=(round(height or 0), round(width or 0)) if is_known else None)


STORED = Axes(sure=True)  # the package's own


@dataclass(slots=True, eq=False)
class Entry:
    """One object, in its file's `axes`. The fields without a comment are as in `Instance`."""

    image: str  # as the file names it
    frame: int | None
    name: str | None
    axes: Axes
    box: Floats | None = None
    score: float | None = None
    scale: Scale | None = None
    unusual: bool = False
    class_name: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    traces: dict[str, Trace] = field(default_factory=dict)
    mentioned: int = 0  # a bit for each landmark that the file lists, even as missing
    placed: int = 0  # a bit for each landmark that has a point
    packed: "array[float]" = field(default_factory=lambda: array("d"))  # `_POINT` records, so a million stay small
    unnamed_at: str = ""  # the file and line, if only their order identifies its points

    @property
    def is_empty(self) -> bool:
        return not (self.placed or self.traces) and self.box is None

    @property
    def has_predictions(self) -> bool:
        return _SOURCES.index(Source.PREDICTED) in np.frombuffer(self.packed, _POINT)["source"]

    @property
    def listed(self) -> tuple[int, ...]:
        """The indices of its placed landmarks, in the file's order."""
        return tuple(map(int, self.packed[:: _POINT.itemsize // self.packed.itemsize]))

    @property
    def points(self) -> Floats:
        """(n, 2) a writable view of their rows and columns."""
        return np.frombuffer(self.packed, _POINT)["position"]

    @property
    def all_points(self) -> Floats:
        """(n, 2) its landmarks and the points of its traces, or else its box."""
        points = np.concatenate([self.points, *(trace.points for trace in self.traces.values())])
        return points if len(points) or self.box is None else self.box

    def remove_points(self, landmarks: Sequence[int]) -> None:
        points = np.frombuffer(self.packed, _POINT)
        self.packed = array("d", points[~np.isin(points["landmark"], landmarks)].tobytes())
        self.placed = sum(1 << index for index in self.listed)

    def set_box(self, x_min: float, y_min: float, x_max: float, y_max: float, degrees: float = 0) -> None:
        """A box that is rotated about its centre by `degrees` becomes the upright box around it."""
        if not (-MAX_VALUE <= x_min <= x_max <= MAX_VALUE and -MAX_VALUE <= y_min <= y_max <= MAX_VALUE):
            raise LabelsError(f"({x_min:g}, {y_min:g}) to ({x_max:g}, {y_max:g}) is not a box.")
        self.box = np.array([[y_min, x_min], [y_max, x_max]], dtype=float)
        if 0 < abs(degrees) < math.inf:
            sides = self.box[1] - self.box[0] + (not self.axes.from_corner)
            angle = math.radians(degrees)
            growth = abs(math.cos(angle)) * sides + abs(math.sin(angle)) * sides[::-1] - sides
            self.box -= growth * _HALF_PIXEL_INWARDS

    def join(self, other: "Entry") -> None:
        """Take in another part of the same object."""
        self.placed |= other.placed
        self.packed += other.packed
        self.traces = other.traces | self.traces
        self.columns = other.columns | self.columns
        self.class_name = self.class_name or other.class_name

    def move(self, to_stored: Callable[[Floats], Floats]) -> None:
        self.points[:] = to_stored(self.points)
        self.traces = {name: replace(trace, points=to_stored(trace.points)) for name, trace in self.traces.items()}
        if self.box is not None:
            edges = self.box if self.axes.from_corner else self.box - _HALF_PIXEL_INWARDS
            self.box = np.sort(np.sort(to_stored(edges), axis=0) + _HALF_PIXEL_INWARDS, axis=0)

    def as_instance(self, image: ImageRef, landmarks: int, order: list[int]) -> Instance:
        """The finished object. `order` picks from the draft's `landmarks`."""
        placed = np.frombuffer(self.packed, _POINT)
        table = np.full(landmarks, np.nan, _POINT)
        table["source"] = placed["source"][0] if len(placed) else 0
        table[placed["landmark"].astype(int)] = placed
        table = table[order]
        inferred = table["inferred"] == 1
        return Instance(
            image,
            self.name or "",
            table["position"].copy(),
            tuple(_SOURCES[index] for index in table["source"].astype(int).tolist()),
            box=self.box,
            score=self.score,
            confidence=None if np.isnan(table["confidence"]).all() else table["confidence"].copy(),
            inferred=inferred if inferred.any() else None,
            covariances=None if np.isnan(table["covariance"]).all() else table["covariance"].copy(),
            scale=self.scale,
            unusual=self.unusual,
            class_name=self.class_name,
            traces=self.traces,
            columns=self.columns,
        )


@dataclass(eq=False)
class Draft:
    """Labels under construction, from one file or a folder of them. The options are those of `read_labels`."""

    images: LabelledImages
    y_axis: YAxis | None = None
    orientation: Orientation | None = None
    image_column: str | None = None
    skip_bad: bool = False
    need_images: bool = True

    def __post_init__(self) -> None:
        self.is_ours = False  # Our own CSV may be empty, and has no marks for missing points.
        self.is_folder = False
        self.boxes_name_classes = False  # whether an object has a class only if it has a box
        self.entries: list[Entry] = []
        self.names: dict[str, int] = {}  # each landmark's index, in order of first appearance
        self.counted_curves: set[str] = set()  # those whose format stores semilandmarks, and not free traces
        self.scales: dict[tuple[str, int | None], Scale] = {}  # of images and frames that have no object
        self.notes: Counter[str] = Counter()  # for the user; a count of 0 is not shown
        self.skipped: list[str] = []  # what `skip_bad` left out, and why
        self.once = cache(lambda read, folder: read(folder))  # reads a folder's settings once for all its files
        self._spellings: dict[str, int] = {}
        # These are replaced and never changed in place, so that `record` can restore them.
        self.declared: tuple[int, ...] = ()  # the landmarks whose order the file states
        self.links: tuple[tuple[str, str, bool], ...] = ()  # True for a left-right pair, False for a skeleton line
        self.curves: dict[str, Curve] = {}  # with a count of 0 where the file states none

    def open(self, path: Path) -> InputFile:
        """Start on another file. Its reader sets `axes` for the objects that it adds."""
        self.axes = Axes()
        self._named: dict[tuple[str, int | None, str, str], Entry] = {}
        self._file = InputFile(path, self.reject)
        return self._file

    def reject(self, error: LabelsError) -> None:
        """Raise for a fault in part of the labels or, with `skip_bad`, note it. The caller leaves that part out."""
        if not self.skip_bad:
            raise LabelsError(error.cause, error.remedy or _SKIP_BAD) from error
        self.skipped.append(self._file.located(error.cause))

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read a part that can be left out whole if it is faulty."""
        count = len(self.entries)
        before = self.declared, self.links, self.curves
        try:
            yield
        except LabelsError as error:
            del self.entries[count:]
            self.declared, self.links, self.curves = before
            if isinstance(error, NotLabels):
                raise
            self.reject(error)

    def declare(self, names: Iterable[str]) -> None:
        """Add landmarks in this order, whether or not any object has them."""
        self.declared = tuple(dict.fromkeys([*self.declared, *map(self._add_landmark, names)]))

    def link(self, first: str, other: str, *, paired: bool = False) -> None:
        """Add a line of the skeleton, or a left-right pair."""
        self._add_landmark(first)
        self._add_landmark(other)
        if (link := (first.strip(), other.strip(), paired)) not in self.links:
            self.links += (link,)

    def declare_curve(self, curve: Curve) -> None:
        """Add a curve, whether or not any object has it."""
        if not curve.name:
            raise LabelsError("a curve has no name.")
        if curve.count == 1 or not 0 <= curve.count <= MAX_LANDMARKS:
            raise LabelsError(f"curve '{curve.name}' must have 2 to {MAX_LANDMARKS:,} points, not {curve.count}.")
        self.curves = self.curves | {curve.name: curve}

    def add(self, image: str, name: str | None = None, frame: int | None = None) -> Entry:
        """A new object. Those without a name are numbered later."""
        if not image or "\0" in image:
            raise LabelsError("an object does not name its image.")
        if frame is None and (framed := _FRAME.fullmatch(image)):
            image = framed[1]
            frame = int(framed[2])
        self.entries.append(Entry(image, frame, name, self.axes))
        self.check_size()
        return self.entries[-1]

    def get(self, image: str, name: str, frame: int | None = None, group: str = "") -> Entry:
        """The object of this name and `group`, which is added at its first mention in the file."""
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
        covariance: Sequence[float] = (math.nan,) * 4,
    ) -> None:
        """Give an object a point, unless `x` and `y` mark it as missing. `covariance` is flat, in (row, col)."""
        index = self.names[landmark] if landmark in self.names else self._new_index(landmark, entry)
        entry.mentioned |= 1 << index
        if self.is_missing(x, y):
            return
        if not (abs(x) <= MAX_VALUE and abs(y) <= MAX_VALUE):
            raise LabelsError(f"landmark '{landmark}' needs an x and a y, and has ({x:g}, {y:g}).")
        if entry.placed >> index & 1:
            advice = "Give each object its own instance or group."
            raise LabelsError(f"landmark '{landmark}' comes twice in one object of {entry.image}. {advice}")
        entry.placed |= 1 << index
        entry.packed.extend((index, _SOURCES.index(source), confidence, inferred, y, x, *covariance))

    def place_in_order(self, entry: Entry, points: Iterable[Sequence[float]], sources: Sequence[Source] = ()) -> None:
        """Give an object all its (x, y) points, from a file that does not name them."""
        entry.unnamed_at = self._file.place
        for index, (x, y) in enumerate(points):
            self.place(entry, numbered_name(index + 1), x, y, sources[index] if sources else Source.HAND)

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
        present = [not self.is_missing(x, y) for x, y in points]
        line = np.array(points, float).reshape(-1, 2)[present, ::-1]
        if not (np.abs(line) <= MAX_VALUE).all():
            raise LabelsError(f"each point of curve '{curve}' of {entry.image} needs an x and a y.")
        if len(line) and (self.is_ours or line.any()):
            confidences = None if np.isnan(confidence).all() else np.array(confidence)[present]
            entry.traces[curve] = Trace(line, source, confidences)

    def is_missing(self, x: float, y: float) -> bool:
        return (x == y and x in _MISSING_MARKS and not self.is_ours) or (math.isnan(x) and math.isnan(y))

    def check_size(self) -> None:
        if len(self.entries) * max(len(self.names), 4) > MAX_POINTS:
            raise LabelsError(f"objects times landmarks exceed the limit of {MAX_POINTS:,}. Split the file.")

    def _add_landmark(self, name: str) -> int:
        name = name.strip()
        if not name:
            raise LabelsError("a landmark has no name.")
        if name not in self.names:
            if len(self.names) >= MAX_LANDMARKS:
                raise LabelsError(f"there are more landmarks than the limit of {MAX_LANDMARKS:,}.")
            self._spellings.setdefault(folded(name).rstrip("."), self.names.setdefault(name, len(self.names)))
        return self.names[name]

    def _new_index(self, landmark: str, entry: Entry) -> int:
        index = self._spellings.get(folded(landmark.strip()).rstrip("."))
        if index is None or entry.placed >> index & 1:
            return self._add_landmark(landmark)
        self.notes[f"'{landmark}' is read as the landmark that differs only in letter case, spaces or a full stop"] = 0
        return index


def numbered_name(number: int) -> str:
    """The name given to a landmark in a file that has none, counted from 1."""
    return f"L{number:02}"


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(map(numbered_name, range(1, count + 1)))
