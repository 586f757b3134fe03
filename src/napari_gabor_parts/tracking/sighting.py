"""A detection in a film or stack, with what the frames around it add."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Pixels, Sliceable
from ..detection import Detection
from ..io.images import TRACKED
from ..labels import ImageRef, Instance
from ..places import outline_points

MARKS = ("plane", "filled", TRACKED)
"""The columns that a sighting adds to the user's own."""

# From the centre to each outer point; the outer points themselves often lie on the background.
_DEPTHS = np.array([0.2, 0.4, 0.6, 0.8])
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_CHANNELS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting(Detection):
    """A `Detection` that belongs to a track, a focal stack or a labelled specimen.

    Attributes
    ----------
    appearance : (n,) array
        From `describe_appearance`; empty where there is no track to tell it from others.
    plane : int, optional
        The focal plane in which it is sharpest.
    filled : bool
        Whether it, or one of its landmarks, was found only with the help of the frames on both sides.
    columns : mapping of str to str
        The user's own data about the specimen.
    """

    appearance: Floats = field(default_factory=lambda: np.empty(0))
    plane: int | None = None
    filled: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, one: Detection, **additions: Any) -> Self:
        """The detection, with more that is known of it."""
        return cls(**{each.name: getattr(one, each.name) for each in fields(one)} | additions)

    def as_instance(self, image: ImageRef, name: str) -> Instance:
        """The same object as a label, with its `MARKS` among its columns."""
        columns = dict(self.columns)
        if self.plane is not None:
            columns["plane"] = str(self.plane)
        if self.filled:
            columns["filled"] = "1"
        return replace(super().as_instance(image, name), columns=columns)


def inner_points(one: Detection) -> Floats:
    """(n, 2) points spread over the inside of an object."""
    points = outline_points(one)
    centre = points.mean(axis=0)
    return (centre + _DEPTHS[:, None, None] * (points - centre)).reshape(-1, 2)


def window_around(image: Sliceable, points: Floats, margin: int = 0) -> tuple[Pixels, tuple[Any, Any]]:
    """The part of an image that holds the points, and their indices in it. Points outside go to the border."""
    indices = np.clip(np.round(points), 0, np.subtract(image.shape[:2], 1)).astype(int)
    top, left = np.maximum(indices.min(axis=0) - margin, 0).tolist()
    bottom, right = (indices.max(axis=0) + margin + 1).tolist()
    return np.asarray(image[top:bottom, left:right]), (indices[:, 0] - top, indices[:, 1] - left)


def describe_appearance(image: Sliceable, one: Detection) -> Floats:
    """An object's size and the quantiles of its colour, which tell individuals apart whichever way they face."""
    points = inner_points(one)
    window, indices = window_around(image, points)
    colours = np.nan_to_num(window[indices].reshape(len(points), -1).astype(float))
    if colours.shape[1] > _MOST_CHANNELS:
        colours = colours.mean(axis=1)
    size = np.sqrt(points.var(axis=0).sum())
    return np.append(np.quantile(colours, _QUANTILES, axis=0), size)
