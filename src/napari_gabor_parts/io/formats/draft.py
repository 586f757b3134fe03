"""What the readers fill in: objects as a file states them, before their images are found."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Labels, Landmarks, Scale, Source, Trace
from ..image_names import folded
from .landmark_order import agreed_order
from .source import MAX_VALUE

YAxis = Literal["up", "down"]

MAX_LANDMARKS = 10_000
MAX_POINTS = 20_000_000
"""Objects times landmarks, for a missing point takes as much memory as a placed one."""

CURVE_POINTS = 20
"""How many points results give along a curve whose file does not say."""
_PLAUSIBLE_COUNTS = range(5, 101)

_SOURCES = tuple(Source)
_FRAME = re.compile(r"(.+\.\w+)#(\d{1,9})")
_POINT = np.dtype(
    [(name, float) for name in ("landmark", "source", "confidence", "inferred")]
    + [("position", float, 2), ("covariance", float, (2, 2))]
)


def numbered_name(number: int) -> str:
    """The name given to a landmark in a file that has none, counted from 1."""
    return f"L{number:02}"


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(map(numbered_name, range(1, count + 1)))


def frames_from_slices(slices: Sequence[int]) -> list[int | None]:
    """Frames for ImageJ's slices, which count from 1. If none is past the first, the image is no stack."""
    is_stack = max(slices, default=0) > 1
    return [max(position - 1, 0) if is_stack else None for position in slices]


def parse_source(word: str) -> Source:
    try:
        return Source(word.casefold())
    except ValueError:
        raise LabelsError(f"'{word}' is not one of the sources {', '.join(Source)}.") from None


def checked_scale(per_pixel: float, unit: str = "", aspect: float = 1.0) -> Scale:
    if not (per_pixel > 0 and aspect > 0):
        raise LabelsError(f"a scale must be above 0, not {min(per_pixel, aspect):g}.")
    return Scale(per_pixel, unit, aspect)


@dataclass(slots=True, eq=False)
class Entry:
    """One object. Its points are packed `_POINT` records, so that a million of them stay small."""

    image: str
    frame: int | None
    name: str | None
    box: Floats | None = None
    score: float | None = None
    scale: Scale | None = None
    unusual: bool = False
    class_name: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    traces: dict[str, Trace] = field(default_factory=dict)
    placed: int = 0
    """Bit i is set once landmark i has a point."""
    packed: "array[float]" = field(default_factory=lambda: array("d"))

    def set_box(self, x_min: float, y_min: float, x_max: float, y_max: float) -> None:
        """Give it a box, by its first and last pixel."""
        if not (-MAX_VALUE <= x_min <= x_max <= MAX_VALUE and -MAX_VALUE <= y_min <= y_max <= MAX_VALUE):
            raise LabelsError(f"({x_min:g}, {y_min:g}) to ({x_max:g}, {y_max:g}) is not a box.")
        self.box = np.array([[y_min, x_min], [y_max, x_max]], dtype=float)


class Draft:
    """Labels under construction, from one file or from a folder of them.

    Attributes
    ----------
    y_axis : "up", "down" or None
        What the user said of a file that cannot say.
    is_ours : bool
        Set by the reader of our own CSV, which may be empty and is known to lie on the stored pixels.
    y_up : bool
        Set by a reader whose y counts up from the bottom of the image.
    maybe_calibrated : bool
        Set by a reader whose numbers are pixels only if the image states no pixel size.
    exif_turned : bool
        Set by a reader whose points were placed on the picture as its EXIF tag turns it.
    guessed_image : bool
        Whether the file does not name its image, so that the name is taken from its own.
    classes : set of str
        The kinds of object met. Labels hold only one.
    scales : dict
        Of the images, by name and frame, that have no object to carry theirs.
    notes : Counter
        What the user should know about the import, and of how many things; 0 where a count makes no sense.
    """

    def __init__(self, y_axis: YAxis | None = None) -> None:
        self.y_axis = y_axis
        self.is_ours = False
        self.y_up = False
        self.maybe_calibrated = False
        self.exif_turned = False
        self.guessed_image = False
        self.classes: set[str] = set()
        self.notes: Counter[str] = Counter()
        self.entries: list[Entry] = []
        self.names: dict[str, int] = {}
        self.skeleton: list[tuple[str, str]] = []
        self.pairs: list[tuple[str, str]] = []
        self.curves: dict[str, Curve] = {}
        self._declared: dict[int, None] = {}
        self.scales: dict[tuple[str, int | None], Scale] = {}
        self._named: dict[tuple[str, int | None, str, str], Entry] = {}
        self._spellings: dict[str, int] = {}

    def declare(self, names: Iterable[str]) -> None:
        """Add landmarks in this order, whether or not any object has them."""
        for name in names:
            self._declared[self._add_landmark(name)] = None

    def _add_landmark(self, name: str) -> int:
        if not name:
            raise LabelsError("a landmark has no name.")
        self._spellings.setdefault(folded(name), self.names.setdefault(name, len(self.names)))
        if len(self.names) > MAX_LANDMARKS:
            raise LabelsError(f"there are more landmarks than the limit of {MAX_LANDMARKS:,}.")
        return self.names[name]

    def declare_curve(self, curve: Curve) -> None:
        """Add a curve, whether or not any object has it. A count of 0 is chosen later, from the traces."""
        if curve.count == 1 or curve.count > MAX_LANDMARKS:
            raise LabelsError(f"curve '{curve.name}' must have 2 to {MAX_LANDMARKS:,} points, not {curve.count}.")
        self.curves[curve.name] = curve

    def trace(
        self,
        entry: Entry,
        curve: str,
        points: Sequence[Sequence[float]],
        source: Source = Source.HAND,
        confidence: Sequence[float] = (),
    ) -> None:
        """Give an object the (x, y) points of a curve, in order. Those that are NaN are left out."""
        self.curves.setdefault(curve, Curve(curve, 0))
        line = np.array(points, float).reshape(-1, 2)[:, ::-1]
        there = ~np.isnan(line).all(axis=1)
        if not (np.abs(line[there]) <= MAX_VALUE).all():
            raise LabelsError(f"each point of curve '{curve}' of {entry.image} needs an x and a y.")
        if there.any():
            sureness = None if np.isnan(confidence).all() else np.array(confidence)[there]
            entry.traces[curve] = Trace(line[there], source, sureness)

    def image_of(self, file: Path) -> str:
        """The image for a file that names none: wing.pts, wing_RoiSet.zip and wingDLC_x.csv label "wing"."""
        self.guessed_image = True
        return re.sub(r"(?<=.)(DLC.*|[-_. ](?i:dlc|roiset|results))$", "", file.stem)

    def add(self, image: str, name: str | None = None, frame: int | None = None) -> Entry:
        """A new object. Those without a name are numbered within their image."""
        if not image or "\0" in image:
            raise LabelsError("an object does not name its image.")
        if frame is None and (framed := _FRAME.fullmatch(image)):
            image, frame = framed[1], int(framed[2])
        self.entries.append(Entry(image, frame, name))
        self._check_size()
        return self.entries[-1]

    def get(self, image: str, name: str, frame: int | None = None, group: str = "") -> Entry:
        """The object of this name and `group`, which is added if this is its first mention."""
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
        """Give an object a point, or none if `x` and `y` are NaN. `covariance` is flat, in (row, col)."""
        index = self._index(landmark, entry)
        if not (abs(x) <= MAX_VALUE and abs(y) <= MAX_VALUE):
            if math.isnan(x) and math.isnan(y):
                return
            raise LabelsError(f"landmark '{landmark}' needs an x and a y, and has ({x:g}, {y:g}).")
        if entry.placed >> index & 1:
            raise LabelsError(
                f"landmark '{landmark}' comes twice in one object of {entry.image}. "
                "Give each object its own instance or group."
            )
        entry.placed |= 1 << index
        entry.packed.extend((index, _SOURCES.index(source), confidence, inferred, y, x, *covariance))

    def place_in_order(self, entry: Entry, points: Sequence[Sequence[float]], sources: Sequence[Source] = ()) -> None:
        """Give an object all its (x, y) points, from a file that tells them apart by order alone."""
        if self.names and len(points) != len(self.names):
            raise LabelsError(
                f"{entry.image} has {len(points)} landmarks where earlier objects have {len(self.names)}, "
                "so there is no telling which is which."
            )
        for index, (name, (x, y)) in enumerate(zip(numbered_names(len(points)), points, strict=True)):
            self.place(entry, name, x, y, sources[index] if sources else Source.HAND)

    @property
    def images(self) -> list[str]:
        """Every image, as the file names it."""
        return list(dict.fromkeys([entry.image for entry in self.entries] + [name for name, _ in self.scales]))

    def finish(self, paths: Mapping[str, Path]) -> Labels:
        """The labels, in the axes of the file, given where each image is."""
        self._check_size()
        instances = []
        order = self._order()
        scales = {ImageRef(paths[image], frame): scale for (image, frame), scale in self.scales.items()}
        for image, entries in self._by_image(paths).items():
            taken = {entry.name for entry in entries}
            numbers = (name for name in map(str, range(len(entries))) if name not in taken)
            for entry in entries:
                if entry.scale and scales.setdefault(image, entry.scale) == entry.scale:
                    entry.scale = None
                instances.append(self._instance(entry, image, entry.name or next(numbers), order))
        met = list(self.names)
        curves = tuple(map(self._counted, self.curves.values()))
        landmarks = Landmarks(tuple(met[index] for index in order), tuple(self.skeleton), tuple(self.pairs), curves)
        return Labels(landmarks, tuple(instances), scales)

    def _order(self) -> list[int]:
        width = _POINT.itemsize // 8
        listed = (tuple(map(int, entry.packed[::width])) for entry in self.entries)
        return agreed_order(list(self.names), list(self._declared), listed)

    def _counted(self, curve: Curve) -> Curve:
        """Traces that all have the same, moderate number of points were resampled to it on purpose."""
        if lacking := [name for name in (curve.start, curve.end) if name and name not in self.names]:
            raise LabelsError(f"curve '{curve.name}' starts or ends on '{lacking[0]}', which is not a landmark.")
        counts = {len(entry.traces[curve.name].points) for entry in self.entries if curve.name in entry.traces}
        shared = counts.pop() if len(counts) == 1 else 0
        return replace(curve, count=curve.count or (shared if shared in _PLAUSIBLE_COUNTS else CURVE_POINTS))

    def _check_size(self) -> None:
        if len(self.entries) * max(len(self.names), 4) > MAX_POINTS:
            raise LabelsError(f"objects times landmarks exceed the limit of {MAX_POINTS:,}. Split the file.")

    def _index(self, landmark: str, entry: Entry) -> int:
        if landmark not in self.names:
            twin = self._spellings.get(folded(landmark))
            if twin is not None and not entry.placed >> twin & 1:
                self.notes[f"'{landmark}' is read as the landmark that it differs from only in letter case"] = 0
                return twin
            self._add_landmark(landmark)
        return self.names[landmark]

    def _by_image(self, paths: Mapping[str, Path]) -> dict[ImageRef, list[Entry]]:
        """Group the objects, joining the parts of one whose image is spelt in two ways."""
        grouped: dict[ImageRef, list[Entry]] = {}
        named: dict[tuple[ImageRef, str], Entry] = {}
        repeats: Counter[Entry] = Counter()
        for entry in self.entries:
            image = ImageRef(paths[entry.image], entry.frame)
            first = named.setdefault((image, entry.name), entry) if entry.name else entry
            if first is not entry and entry.placed and not first.placed & entry.placed:
                first.placed |= entry.placed
                first.packed += entry.packed
                first.traces |= entry.traces
                first.columns |= entry.columns
                continue
            if first is not entry:
                self.notes["objects with the name of another in their image get _2, _3... after it"] += 1
                while (image, name := f"{first.name}_{repeats[first] + 2}") in named:
                    repeats[first] += 1
                entry.name, named[image, name] = name, entry
            grouped.setdefault(image, []).append(entry)
        return grouped

    def _instance(self, entry: Entry, image: ImageRef, name: str, order: list[int]) -> Instance:
        placed = np.frombuffer(entry.packed, _POINT)
        table = np.full(len(self.names), np.nan, _POINT)
        table["source"] = placed["source"][0] if len(placed) else 0
        table[placed["landmark"].astype(int)] = placed
        table = table[order]
        confidence, inferred, covariances = table["confidence"], table["inferred"] == 1, table["covariance"]
        return Instance(
            image,
            name,
            table["position"].copy(),
            tuple(_SOURCES[index] for index in table["source"].astype(int).tolist()),
            box=entry.box,
            score=entry.score,
            scale=entry.scale,
            unusual=entry.unusual,
            class_name=entry.class_name,
            traces=entry.traces,
            columns=entry.columns,
            confidence=None if np.isnan(confidence).all() else confidence.copy(),
            inferred=inferred if inferred.any() else None,
            covariances=None if np.isnan(covariances).all() else covariances.copy(),
        )
