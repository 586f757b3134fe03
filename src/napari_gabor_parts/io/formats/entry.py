"""One object as a file states it."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import ImageRef, Instance, Scale, Source, Trace
from .axes import Axes
from .cells import MAX_VALUE

NO_COVARIANCE = (math.nan,) * 4

_SOURCES = tuple(Source)
_POINT = np.dtype(
    [(name, float) for name in ("landmark", "source", "confidence", "inferred")]
    + [("position", float, 2), ("covariance", float, (2, 2))]
)
_HALF_PIXEL_INWARDS = np.array([[0.5], [-0.5]])


@dataclass(slots=True, eq=False)
class Entry:
    """One object, in its file's `axes`. Its points are packed `_POINT` records, so that a million stay small."""

    image: str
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
    placed: int = 0
    """Bit i is set once landmark i has a point."""
    packed: "array[float]" = field(default_factory=lambda: array("d"))

    @property
    def is_empty(self) -> bool:
        return not (self.placed or self.traces) and self.box is None

    @property
    def has_predictions(self) -> bool:
        return _SOURCES.index(Source.PREDICTED) in np.frombuffer(self.packed, _POINT)["source"]

    @property
    def listed(self) -> tuple[int, ...]:
        """The indices of its landmarks, in the file's order."""
        return tuple(map(int, self.packed[:: _POINT.itemsize // self.packed.itemsize]))

    @property
    def points(self) -> Floats:
        """(n, 2) the row and column of its landmarks, in the file's order. Changing them changes the entry."""
        return np.frombuffer(self.packed, _POINT)["position"]

    @property
    def all_points(self) -> Floats:
        """(n, 2) its landmarks and the points of its traces."""
        return np.concatenate([self.points, *(trace.points for trace in self.traces.values())])

    def add_point(
        self,
        landmark: int,
        x: float,
        y: float,
        source: Source,
        confidence: float,
        inferred: bool,
        covariance: Sequence[float],
    ) -> None:
        self.placed |= 1 << landmark
        self.packed.extend((landmark, _SOURCES.index(source), confidence, inferred, y, x, *covariance))

    def remove_points(self, landmarks: Sequence[int]) -> None:
        points = np.frombuffer(self.packed, _POINT)
        self.packed = array("d", points[~np.isin(points["landmark"], landmarks)].tobytes())
        self.placed = sum(1 << index for index in self.listed)

    def set_box(self, x_min: float, y_min: float, x_max: float, y_max: float, degrees: float = 0) -> None:
        """Give it a box: by its first and last pixel or, if the axes count from a corner, by its edges.

        A box that is rotated about its centre by `degrees` becomes the upright one around it.
        """
        if not (-MAX_VALUE <= x_min <= x_max <= MAX_VALUE and -MAX_VALUE <= y_min <= y_max <= MAX_VALUE):
            raise LabelsError(f"({x_min:g}, {y_min:g}) to ({x_max:g}, {y_max:g}) is not a box.")
        self.box = np.array([[y_min, x_min], [y_max, x_max]], dtype=float)
        if abs(degrees) > 0:
            sides = self.box[1] - self.box[0] + (not self.axes.from_corner)
            angle = math.radians(degrees)
            growth = abs(math.cos(angle)) * sides + abs(math.sin(angle)) * sides[::-1] - sides
            self.box -= growth * _HALF_PIXEL_INWARDS

    def join(self, other: "Entry") -> None:
        """Take over another part of the same object."""
        self.placed |= other.placed
        self.packed += other.packed
        self.traces = other.traces | self.traces
        self.columns = other.columns | self.columns
        self.class_name = self.class_name or other.class_name

    def move(self, to_stored: Callable[[Floats], Floats]) -> None:
        """Move all that it has from its file's axes to the stored pixels."""
        self.points[:] = to_stored(self.points)
        self.traces = {name: replace(trace, points=to_stored(trace.points)) for name, trace in self.traces.items()}
        if self.box is not None:
            edges = self.box if self.axes.from_corner else self.box - _HALF_PIXEL_INWARDS
            self.box = np.sort(np.sort(to_stored(edges), axis=0) + _HALF_PIXEL_INWARDS, axis=0)

    def as_instance(self, image: ImageRef, landmarks: int, order: list[int]) -> Instance:
        """The finished object. `order` picks from the `landmarks` that the draft has met."""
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
            confidence=_if_any(table["confidence"]),
            inferred=inferred if inferred.any() else None,
            covariances=_if_any(table["covariance"]),
            scale=self.scale,
            unusual=self.unusual,
            class_name=self.class_name,
            traces=self.traces,
            columns=self.columns,
        )


def _if_any(values: Floats) -> Floats | None:
    return None if np.isnan(values).all() else values.copy()
