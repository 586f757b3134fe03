"""How other tools count pixels, and moving points between their axes and the stored pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...errors import ImageError, LabelsError
from ...labels import Instance, Labels
from ..images import ImageInfo
from .cells import MAX_VALUE
from .labelled_images import Headers

Size = tuple[int, int]
"""Rows and columns."""


@dataclass(frozen=True)
class Axes:
    """What the numbers in a file mean.

    "calibrated" numbers are real lengths if the image states a pixel size, and a "share" is of the image's size.
    """

    y_up: bool = False
    from_corner: bool = False  # whether 0 is the first pixel's edge and not its centre, and boxes are given by edges
    unit: Literal["pixel", "calibrated", "share"] = "pixel"
    upright: bool | None = False  # whether the format's tools turn an image by its tag; None if they differ
    sure: bool = False  # whether `upright` holds whatever a stated size or the user says
    on_images: bool = True  # False if the user takes the numbers as they stand
    size: Size | None = None  # that the file states for the image

    def stating(self, height: float | None, width: float | None) -> "Axes":
        """The same axes on an image of this size. Tools write 0, or nothing, where they do not know it."""
        known = height and width and 1 <= height <= MAX_VALUE and 1 <= width <= MAX_VALUE
        return replace(self, size=(round(height or 0), round(width or 0)) if known else None)


STORED = Axes(sure=True)
"""Our own."""


def shown_size(info: ImageInfo) -> Size:
    """The size of the image as its tag turns it."""
    return info.shape[::-1] if info.orientation >= 5 else info.shape


def as_shown(points: Floats, info: ImageInfo) -> Floats:
    """From (row, col) in the stored pixels to the image as its tag turns it."""
    flipped = _flip(points, info)
    return flipped[:, ::-1] if info.orientation >= 5 else flipped


def as_stored(points: Floats, info: ImageInfo) -> Floats:
    """The inverse of `as_shown`."""
    return _flip(points[:, ::-1] if info.orientation >= 5 else points, info)


def flip_y(points: Floats, height: int) -> Floats:
    """From y up to y down, or back: each is the image's height less the other, as in ml-morph."""
    return points * (-1, 1) + (height, 0)


def is_any_turned(labels: Labels, headers: Headers) -> bool:
    """Whether a tag turns any of the images. A missing one counts as upright."""
    return any(info and info.orientation > 1 for info in map(headers.if_any, labels.by_image()))


def for_other_tool(
    labels: Labels, headers: Headers, *, upright: bool = False, y_up: bool = False, need_images: bool = True
) -> Labels:
    """The labels in the axes of a tool that turns images by their tags, or counts y upwards, or both."""

    def converted(instance: Instance) -> Instance:
        info = headers.of(instance.image) if y_up and need_images else headers.if_any(instance.image)
        if info and upright and info.orientation > 1:
            instance = _moved(instance, lambda points: as_shown(points, info))
        if y_up:
            height = (shown_size(info) if upright else info.shape)[0] if info else 0
            instance = _moved(instance, lambda points: flip_y(points, height))
        return instance

    try:
        return replace(labels, instances=tuple(map(converted, labels.instances))) if upright or y_up else labels
    except ImageError as error:
        raise LabelsError(f"y runs up from the bottom of each image, so its height is needed. {error}") from error


def _flip(points: Floats, info: ImageInfo) -> Floats:
    flipped = info.orientation in (3, 4, 6, 7), info.orientation in (2, 3, 7, 8)
    return np.where(flipped, np.subtract(info.shape, 1) - points, points)


def _moved(instance: Instance, move: Callable[[Floats], Floats]) -> Instance:
    box = None if instance.box is None else np.sort(move(instance.box), axis=0)
    traces = {name: replace(trace, points=move(trace.points)) for name, trace in instance.traces.items()}
    return replace(instance, points=move(instance.points), box=box, traces=traces)
