"""What a search returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Flags, Floats
from .labels import ImageRef, Instance, Source, Trace


@dataclass(frozen=True)
class Pose:
    """An object's orientation and size, relative to the typical training object.

    Attributes
    ----------
    angle : float
        Radians, anticlockwise on the screen.
    scale : float
        Its size over the median size in training.
    mirrored : bool
        Whether it was flipped left to right before it was turned.
    """

    angle: float = 0.0
    scale: float = 1.0
    mirrored: bool = False


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A candidate object, before refinement.

    Attributes
    ----------
    points : (L, 2) array
        The mean shape in this pose: row and column in pixels.
    outline : (4, 2) array
        Corners of the object's own, turned box.
    pose : Pose
    score : float
        In 0..1, on the scale of `Detection.score`.
    """

    points: Floats
    outline: Floats
    pose: Pose
    score: float


@dataclass(frozen=True, eq=False)
class Detection:
    """One object found in an image.

    Attributes
    ----------
    points : (L, 2) array
        Row and column of each landmark in pixels. L is 0 for a model trained on boxes.
    confidence : (L,) array
        How far to trust each landmark, in 0..1.
    score : float
        How sure the model is that this is an object, in 0..1. The default threshold is 0.5.
    covariances : (L, 2, 2) array
        Of each landmark's error in (row, col), in pixels squared. The 90% ellipse is where the squared
        Mahalanobis distance equals 4.605.
    inferred : (L,) bool array
        Landmarks that are covered or outside the image, and were placed from the shape alone.
    box : (2, 2) array
        Top-left and bottom-right corner, row and column.
    pose : Pose
    unusual : bool
        Whether the shape lies well outside those seen in training.
    samples : (S, L, 2) array, optional
        Draws from the posterior, when refined by MCMC.
    class_name : str
        The kind of object, for a model of several classes.
    traces : mapping of str to Trace
        Evenly spaced points along each curve, by its name: as many as its `count`.
    dense_traces : mapping of str to Trace
        The same curves by up to 1,000 points, from which lengths and areas are measured. Files hold these.
    plane : int, optional
        In a focal stack, the plane in which it is sharpest.
    filled : bool
        In a film, whether it or one of its landmarks was found only with the help of the frames on both sides.
    appearance : (n,) array
        In a film, a descriptor of its size and colours, which distinguishes it from other animals.
    columns : mapping of str to str
        The user's own data about the specimen, from the label that it lies on.
    """

    points: Floats
    confidence: Floats
    score: float
    covariances: Floats
    inferred: Flags
    box: Floats
    pose: Pose
    unusual: bool = False
    samples: Floats | None = None
    class_name: str = ""
    traces: Mapping[str, Trace] = field(default_factory=dict)
    dense_traces: Mapping[str, Trace] = field(default_factory=dict)
    plane: int | None = None
    filled: bool = False
    appearance: Floats = field(default_factory=lambda: np.empty(0))
    columns: Mapping[str, str] = field(default_factory=dict)

    def as_instance(self, image: ImageRef, name: str) -> Instance:
        """The same object as a label, with every point marked as predicted. `plane` and `filled` become columns."""
        columns = dict(self.columns)
        if self.plane is not None:
            columns["plane"] = str(self.plane)
        if self.filled:
            columns["filled"] = "1"
        return Instance(
            image,
            name,
            self.points,
            (Source.PREDICTED,) * len(self.points),
            box=self.box,
            score=self.score,
            confidence=self.confidence,
            inferred=self.inferred,
            covariances=self.covariances,
            unusual=self.unusual,
            class_name=self.class_name,
            traces=self.dense_traces or self.traces,
            columns=columns,
        )


class Detections(list[Detection]):
    """The objects in one image, best first, with the ranked `hypotheses` that they were chosen from."""

    def __init__(self, found: Iterable[Detection] = (), hypotheses: Iterable[Hypothesis] = ()) -> None:
        super().__init__(found)
        self._unranked = hypotheses

    @cached_property
    def hypotheses(self) -> tuple[Hypothesis, ...]:
        """Best first."""
        return tuple(sorted(self._unranked, key=lambda hypothesis: -hypothesis.score))

    def __reduce__(self) -> tuple[Any, ...]:
        """Evaluate the lazy hypotheses first, or pickling them would send the whole model to the other process."""
        return type(self), (list(self), self.hypotheses)
