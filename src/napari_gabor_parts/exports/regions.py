"""The pixels that belong to an object."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from ..arrays import Flags, Floats, Integers
from ..curves import length_of, traced_line
from ..errors import LabelsError, SettingsError
from ..labels import Instance, Landmarks

MAX_PIXELS = 200_000_000
"""In one crop, region or label image."""
_WIDTH_OF_LENGTH = 0.05
# A band this wide has no gaps at any angle.
_NARROWEST = 1.5

Window = tuple[slice, slice]


def label_image(
    landmarks: Landmarks, instances: Sequence[Instance], shape: tuple[int, ...], *, width: float | None = None
) -> Integers:
    """Paint the objects of one image, as for a Labels layer.

    An object is what its outlines enclose. Without one, it is a band along its midline if its skeleton is one
    chain or it is only open curves, and otherwise the convex hull of its points. A bare box is filled.

    Parameters
    ----------
    landmarks : Landmarks
    instances : sequence of Instance
    shape : (int, int)
        Rows and columns of the image.
    width : float, optional
        Of the band, in pixels; by default a twentieth of its length. It makes a band of any skeleton.

    Returns
    -------
    (rows, cols) array
        0 for the background, and from 1 up for the `instances` in order. Where two overlap, the smaller shows.
    """
    check_size("label image", shape)
    labelled = np.zeros(shape[:2], np.uint16 if len(instances) < 2**16 else np.uint32)
    regions = {number: region(instance, landmarks, shape, width) for number, instance in enumerate(instances, 1)}
    for number in sorted(regions, key=lambda number: -regions[number][1].sum()):
        window, mask = regions[number]
        labelled[window][mask] = number
    return labelled


def region(
    instance: Instance, landmarks: Landmarks, shape: tuple[int, ...], width: float | None = None
) -> tuple[Window, Flags]:
    """A window of the image, and which of its pixels are the object's, as in `label_image`."""
    check_width(width)
    polygons, lines = _figure(instance, landmarks, as_band=width is not None)
    if not polygons and not lines:
        return (slice(0), slice(0)), np.zeros((0, 0), bool)
    reach = max(width or _WIDTH_OF_LENGTH * sum(map(length_of, lines)), _NARROWEST) / 2
    window = _around(np.concatenate([*polygons, *lines]), reach, shape)
    mask = np.zeros([side.stop - side.start for side in window], bool)
    check_size("region", mask.shape)
    corner = np.array([side.start for side in window])
    for polygon in polygons:
        mask |= _filled(polygon - corner, mask.shape)
    for segment in (np.array(pair) - corner for line in lines for pair in pairwise(line)):
        part = _around(segment, reach, mask.shape)
        mask[part] |= _near(segment, reach, part)
    return window, mask


def check_width(width: float | None) -> None:
    """Raise unless `width` can be that of a band."""
    if width is not None and not 0 < width < math.inf:
        raise SettingsError(f"The width must be above 0, not {width}.")


def check_size(what: str, shape: tuple[int, ...]) -> None:
    """Raise if an image of this shape is too large to make."""
    if math.prod(shape[:2]) > MAX_PIXELS:
        raise LabelsError(f"A {what} of {shape[1]} x {shape[0]} is past the limit of {MAX_PIXELS:,} pixels.")


def _figure(instance: Instance, landmarks: Landmarks, *, as_band: bool) -> tuple[list[Floats], list[Floats]]:
    """The polygons to fill, and the lines to widen."""
    pairs = ((curve, traced_line(instance, curve, landmarks)) for curve in landmarks.curves)
    traced = [(curve, line) for curve, line in pairs if line is not None]
    if outlines := [line for curve, line in traced if curve.closed]:
        return outlines, []
    lines = [line for _, line in traced]
    placed = instance.placed
    if not placed and not lines:
        if instance.box is None:
            return [], []
        (top, left), (bottom, right) = instance.box.round() + np.array([[-0.5], [0.5]])
        return [np.array([(top, left), (top, right), (bottom, right), (bottom, left)])], []

    links = list(filter(set(placed).issuperset, landmarks.links))
    bones = [instance.points[link] for link in links]
    degrees = Counter(end for link in links for end in link)
    is_chain = not lines and len(links) == len(placed) - 1 == len(degrees) - 1 and max(degrees.values()) <= 2
    is_one_curve = len(lines) == 1 and {landmarks.names[at] for at in placed} <= {traced[0][0].start, traced[0][0].end}
    if is_chain or is_one_curve or (as_band and (lines or bones)):
        return [], [*lines, *bones]
    points = np.concatenate([instance.points[placed], *lines])
    with suppress(QhullError):
        return [points[ConvexHull(points).vertices]], []
    # The points lie on one line.
    return [], [points[np.lexsort(points.T)[[0, -1]]]]


def _filled(polygon: Floats, shape: tuple[int, ...]) -> Flags:
    """The pixels with an odd number of edges to their left. Libraries test each pixel against each edge instead."""
    ends = np.roll(polygon, -1, axis=0)
    levels = np.arange(shape[0])[:, None]
    rows, edges = np.nonzero((polygon[:, 0] <= levels) != (ends[:, 0] <= levels))
    rise, run = (ends - polygon)[edges].T
    cols = np.ceil(polygon[edges, 1] + (rows - polygon[edges, 0]) * run / rise).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, cols), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _near(segment: Floats, reach: float, window: Window) -> Flags:
    """The pixels of a window that lie within `reach` of a (2, 2) straight line."""
    rows, cols = (axis - start for axis, start in zip(np.ogrid[window], segment[0], strict=True))
    rise, run = segment[1] - segment[0]
    along = ((rows * rise + cols * run) / (rise**2 + run**2 or 1)).clip(0, 1)
    return (rows - along * rise) ** 2 + (cols - along * run) ** 2 <= reach**2


def _around(points: Floats, margin: float, shape: tuple[int, ...]) -> Window:
    top, left = np.clip(np.floor(points.min(axis=0) - margin), 0, shape[:2]).astype(int).tolist()
    bottom, right = np.clip(np.ceil(points.max(axis=0) + margin) + 1, 0, shape[:2]).astype(int).tolist()
    return slice(top, bottom), slice(left, right)
