"""Named landmarks on images: the one data model behind every file format, widget and command."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from .arrays import Flags, Floats


class Source(StrEnum):
    """Who placed a point. Training leaves out `PREDICTED` points unless told otherwise."""

    HAND = "hand"
    PREDICTED = "predicted"
    ACCEPTED = "accepted"
    """Predicted, then checked by a person and left where it was."""
    CORRECTED = "corrected"
    """Predicted, then moved by a person."""

    @property
    def is_manual(self) -> bool:
        """Whether a person chose the position. Only such points count as ground truth."""
        return self in (Source.HAND, Source.CORRECTED)


@dataclass(frozen=True)
class ImageRef:
    """One image.

    Attributes
    ----------
    path : Path
        Of its file, absolute.
    frame : int, optional
        In a video or stack, counted from 0.
    """

    path: Path
    frame: int | None = None

    def __str__(self) -> str:
        return str(self.path) if self.frame is None else f"{self.path} (frame {self.frame})"


@dataclass(frozen=True)
class Scale:
    """The real size of one pixel, such as 0.004 mm.

    Attributes
    ----------
    per_pixel : float
        Its width.
    unit : str
    aspect : float
        Its height over its width.
    """

    per_pixel: float
    unit: str = ""
    aspect: float = 1.0


@dataclass(frozen=True)
class Curve:
    """An edge or ridge that is measured by evenly spaced semilandmarks.

    Attributes
    ----------
    name : str
    count : int
        How many points results give along it, its ends included.
    closed : bool
        Whether it is an outline, whose last point is joined to its first.
    start, end : str, optional
        The landmarks on which it starts and ends.
    """

    name: str
    count: int
    closed: bool = False
    start: str | None = None
    end: str | None = None


@dataclass(frozen=True, eq=False)
class Trace:
    """One curve of one object.

    Attributes
    ----------
    points : (n, 2) array
        Row and column in pixels, in order along the curve. A person's trace may have any number of them.
    source : Source
    confidence : (n,) array, optional
        Of predicted points, in 0..1.
    """

    points: Floats
    source: Source = Source.HAND
    confidence: Floats | None = None


@dataclass(frozen=True)
class Landmarks:
    """The landmarks of one kind of object. Its length is their number, which is 0 for boxes.

    Attributes
    ----------
    names : tuple of str
        In the order of every array of points.
    skeleton : tuple of (str, str)
        The lines drawn between landmarks.
    pairs : tuple of (str, str)
        Landmarks that are each other's mirror image, such as the two ears.
    curves : tuple of Curve
    """

    names: tuple[str, ...]
    skeleton: tuple[tuple[str, str], ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    curves: tuple[Curve, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def links(self) -> list[list[int]]:
        """The skeleton as pairs of indices."""
        return [[self.names.index(name) for name in link] for link in self.skeleton]


@dataclass(frozen=True, eq=False)
class Instance:
    """One object in one image.

    Attributes
    ----------
    image : ImageRef
    name : str
        Unique within its image.
    points : (L, 2) array
        Row and column of each landmark in pixels, NaN where it is missing. L is 0 for a bare box.
    sources : tuple of Source
        Who placed each point.
    box : (2, 2) array, optional
        The top-left and bottom-right pixel, inclusive.
    score : float, optional
        Of a predicted object, in 0..1.
    confidence : (L,) array, optional
        Of predicted points, in 0..1; NaN for the others.
    inferred : (L,) bool array, optional
        Predicted points that were hidden, and placed from the shape alone.
    covariances : (L, 2, 2) array, optional
        Of each predicted point's error, in pixels squared; NaN for the others.
    scale : Scale, optional
        Its own, where that differs from its image's, as when the ruler is measured anew for each repeat.
    unusual : bool
        Whether the model found the shape well outside those seen in training.
    class_name : str
        The kind of object, where the labels hold several kinds.
    traces : mapping of str to Trace
        By the name of the curve.
    columns : mapping of str to str
        The user's own data about the specimen, such as its ID or sex, by the column's heading.
    """

    image: ImageRef
    name: str
    points: Floats
    sources: tuple[Source, ...]
    box: Floats | None = None
    score: float | None = None
    confidence: Floats | None = None
    inferred: Flags | None = None
    covariances: Floats | None = None
    scale: Scale | None = None
    unusual: bool = False
    class_name: str = ""
    traces: Mapping[str, Trace] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def placed(self) -> list[int]:
        """The indices of the landmarks that are not missing."""
        return np.flatnonzero(~np.isnan(self.points).any(axis=1)).tolist()

    @property
    def checked_points(self) -> Floats:
        """The points that a person placed or checked, NaN elsewhere."""
        predicted = np.array([source is Source.PREDICTED for source in self.sources], dtype=bool)
        return np.where(predicted[:, None], np.nan, self.points)

    @property
    def seen_points(self) -> Floats:
        """The points that were not inferred, NaN elsewhere."""
        return self.points if self.inferred is None else np.where(self.inferred[:, None], np.nan, self.points)


@dataclass(frozen=True, eq=False)
class Labels:
    """Objects in images, placed by people or predicted.

    Attributes
    ----------
    landmarks : Landmarks
        The same for all the objects.
    instances : tuple of Instance
    scales : mapping of ImageRef to Scale
        Of each image that has one.
    """

    landmarks: Landmarks
    instances: tuple[Instance, ...] = ()
    scales: Mapping[ImageRef, Scale] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the objects' classes, in order of first appearance; none if no object has one."""
        return tuple(dict.fromkeys(instance.class_name for instance in self.instances if instance.class_name))

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names of the user's own columns, in order of first appearance."""
        return tuple(dict.fromkeys(name for instance in self.instances for name in instance.columns))

    def scale_of(self, instance: Instance) -> Scale | None:
        """The scale that applies to an object: its own, or else its image's."""
        return instance.scale or self.scales.get(instance.image)

    def checked_only(self) -> "Labels":
        """The same labels without the points and objects that no person has placed or checked."""
        kept = []
        for instance in self.instances:
            points = instance.checked_points
            traces = {name: trace for name, trace in instance.traces.items() if trace.source is not Source.PREDICTED}
            hand_drawn_box = not instance.placed and not instance.traces and instance.score is None
            if not np.isnan(points).all() or traces or hand_drawn_box:
                kept.append(replace(instance, points=points, traces=traces))
        return replace(self, instances=tuple(kept))

    def by_image(self) -> dict[ImageRef, list[Instance]]:
        """Each image's objects, in order of first appearance."""
        grouped: dict[ImageRef, list[Instance]] = {}
        for instance in self.instances:
            grouped.setdefault(instance.image, []).append(instance)
        return grouped

    def __str__(self) -> str:
        """The counts, as an import reports them."""
        points = sum(len(instance.placed) for instance in self.instances)
        checked = sum(int((~np.isnan(instance.checked_points[:, 0])).sum()) for instance in self.instances)
        counts = {
            "images": len(self.by_image()),
            "objects": len(self.instances),
            "landmarks": len(self.landmarks),
            "points": points,
        }
        extras = {
            "missing": len(self.instances) * len(self.landmarks) - points,
            "predicted": points - checked,
            "curves": len(self.landmarks.curves),
            "traces": sum(len(instance.traces) for instance in self.instances),
            "classes": len(self.classes),
            "boxes": sum(instance.box is not None for instance in self.instances),
            "scales": len(self.scales),
        }
        counts |= {noun: count for noun, count in extras.items() if count}
        return ", ".join(f"{noun}: {count:,}" for noun, count in counts.items())
