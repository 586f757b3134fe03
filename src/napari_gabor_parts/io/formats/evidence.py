"""What a file's numbers and a picture's header prove about how the two fit together."""

from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ..images import ImageInfo
from .axes import Size, shown_size
from .entry import Entry

MARGIN = 0.05
"""People guess a point just past the edge, by up to this share of the picture."""

_ORIGIN_CORNER = 0.05
_IMAGEJ_UNCALIBRATED_DPI = 72


def shows_upright(entry: Entry, info: ImageInfo) -> bool | None:
    """Whether the tool turned this picture by its tag, if the stated size or the points tell."""
    if shown_size(info) == info.shape or entry.axes.sure or entry.axes.unit != "pixel":
        return None
    if stated := entry.axes.size:
        fits = [_is_resized_copy(stated, size) for size in (shown_size(info), info.shape)]
    else:
        fits = [lies_within(entry, size) for size in (shown_size(info), info.shape)]
    return None if fits[0] == fits[1] else fits[0]


def lies_within(entry: Entry, size: Size) -> bool:
    """Whether an object's numbers reach no further than a picture of this size."""
    return bool((_extent(entry) <= np.multiply(size, 1 + MARGIN)).all())


def resizing(stated: Size, size: Size, path: Path) -> Floats:
    """(2,) the picture's size over the one that the labels were made on. Raises if it has another shape."""
    if not _is_resized_copy(stated, size):
        raise LabelsError(
            f"the labels were made on a picture of {in_words(stated)}, but {path.name} is {in_words(size)}. "
            "It has been cropped, turned or stretched since, or is another picture."
        )
    return np.divide(size, stated)


def in_words(size: Size) -> str:
    return f"{size[1]} x {size[0]}"


def pixels_in_unit(points: Floats, info: ImageInfo, path: Path) -> Floats | None:
    """(2,) the pixels in one unit of what ImageJ measured on this picture, or None if it measured in pixels."""
    if info.dpi and round(info.dpi[1]) != _IMAGEJ_UNCALIBRATED_DPI:
        fits = (np.abs(points) * info.dpi <= np.multiply(info.shape, 1 + MARGIN)).all()
        return np.array(info.dpi) if fits else None
    if info.pixel_size and not _are_clicks(points):
        raise LabelsError(
            f"{path.name} has a pixel size, so x and y may be real lengths and not pixels. "
            "Save the points as ImageJ ROIs, which are always in pixels."
        )
    return None


def crowds_origin(entry: Entry, size: Size) -> bool:
    """Whether an object looks like lengths or shares that were taken for pixels."""
    points = _extent(entry)
    return len(points) > 1 and not _are_clicks(points) and bool((np.abs(points) < _ORIGIN_CORNER * min(size)).all())


def _extent(entry: Entry) -> Floats:
    return entry.all_points if entry.placed or entry.traces or entry.box is None else entry.box


def _are_clicks(points: Floats) -> bool:
    """Measured without calibration, clicked points fall on whole or half pixels."""
    return not (points % 0.5).any()


def _is_resized_copy(one: Size, other: Size) -> bool:
    """Whether one factor takes the larger to the smaller, but for rounding."""
    small, large = sorted((one, other), key=max)
    return bool((np.abs(np.multiply(large, max(small) / max(large)) - small) <= 1).all())
