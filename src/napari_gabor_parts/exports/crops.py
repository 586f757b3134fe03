"""Each object cut from its image, in one common pose."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage

from ..arrays import Floats, Pixels, Sliceable
from ..errors import LabelsError, SettingsError
from ..io.images import MICROMETRES, Plane, open_image
from ..labels import Instance, Labels, Scale
from .superimposition import procrustes

MAX_CROP_PIXELS = 200_000_000
_MARGIN = 0.2


@dataclass(frozen=True, eq=False)
class Crop:
    """An object's picture. `step` is the length of one of its pixels, in those of the image."""

    instance: Instance
    pixels: Pixels
    step: float
    channel_names: Sequence[str]


def aligned_crops(labels: Labels, *, margin: float = _MARGIN, plane: Plane = None) -> Iterator[tuple[Instance, Pixels]]:
    """Yield each object and its picture: turned, mirrored and scaled onto the mean shape at median size.

    Parameters
    ----------
    labels : Labels
        Objects with fewer than two points are skipped. Bare boxes are cut out as they lie.
    margin : float
        Room on each side of the mean shape, as a fraction of its longer side.
    plane : int or "max", optional
        The focal plane, as in `open_image`.

    Yields
    ------
    instance : Instance
    crop : (rows, cols) or (rows, cols, channels) array
        Of one size for all objects with landmarks, with the image's type and channels; 0 outside the image.
    """
    return ((crop.instance, crop.pixels) for crop in cut_out(labels, plane, margin))


def cut_out(labels: Labels, plane: Plane, margin: float = _MARGIN) -> Iterator[Crop]:
    """`aligned_crops`, with what a file of each should say of it."""
    if not 0 <= margin <= 2:
        raise SettingsError(f"The margin must be from 0 to 2, not {margin}.")
    views = _aligned_views(labels, margin) if labels.landmarks else _box_views(labels)
    for path, of_file in groupby(views, lambda view: view[0].image.path):
        with open_image(path, plane=plane) as file:
            for frame, of_frame in groupby(of_file, lambda view: view[0].image.frame):
                image = file.frame(frame or 0).levels[0]
                for instance, to_image, shape in of_frame:
                    step = float(np.linalg.norm(to_image[0, :2]))
                    yield Crop(instance, _resample(image, to_image, shape), step, file.stacks[0].channel_names)


def write_crop(path: Path, crop: Crop, scale: Scale | None) -> None:
    """Write an OME-TIFF with the channels' names and, if `scale` has a known unit, the pixel size."""
    pixels, is_colour = crop.pixels, crop.pixels.shape[2:] == (3,) and crop.pixels.dtype == np.uint8
    # Three named channels of a microscope are no photograph.
    is_colour &= len(crop.channel_names) != 3
    metadata: dict[str, Any] = {"axes": "YXS" if is_colour else "CYX"}
    if not is_colour:
        pixels = np.moveaxis(np.atleast_3d(pixels), -1, 0)
        if len(crop.channel_names) == len(pixels) and all(crop.channel_names):
            metadata["Channel"] = {"Name": list(crop.channel_names)}
    if scale is not None and scale.unit in MICROMETRES:
        metadata |= dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), scale.per_pixel * MICROMETRES[scale.unit])
    tifffile.imwrite(path, pixels, ome=True, photometric="rgb" if is_colour else "minisblack", metadata=metadata)


_View = tuple[Instance, Floats, tuple[int, ...]]
"""An object, the (2, 3) affine map from its crop's pixels to its image's, and the crop's shape."""


def _aligned_views(labels: Labels, margin: float) -> Iterator[_View]:
    fitted = procrustes(labels)
    usable = np.flatnonzero(~np.isnan(fitted.to_image[:, 0, 0]))
    if not len(usable):
        return
    size = np.median(np.linalg.norm(fitted.to_image[usable, 0, :2], axis=1))
    mean = np.ma.masked_invalid(fitted.points).mean(axis=0)
    low, high = mean.min(axis=0).data, mean.max(axis=0).data
    room = margin * (high - low).max()
    shape = tuple(np.ceil((high - low + 2 * room) * size + 1).astype(int).tolist())
    to_mean = np.diag([1 / size, 1 / size, 1])
    to_mean[:2, 2] = low - room
    for index in usable:
        yield labels.instances[index], fitted.to_image[index] @ to_mean, shape


def _box_views(labels: Labels) -> Iterator[_View]:
    for instance in labels.instances:
        if instance.box is not None:
            first, last = instance.box.round()
            yield (instance, np.column_stack([np.eye(2), first]), tuple((last - first + 1).astype(int).tolist()))


def _resample(image: Sliceable, to_image: Floats, shape: tuple[int, ...]) -> Pixels:
    """Read only the part of the image that the crop covers, for the image may be a whole slide."""
    if math.prod(shape) > MAX_CROP_PIXELS:
        raise LabelsError(f"A crop of {shape[1]} x {shape[0]} is past the limit of {MAX_CROP_PIXELS:,} pixels.")
    corners = to_image @ [[0, 0, shape[0], shape[0]], [0, shape[1], 0, shape[1]], [1, 1, 1, 1]]
    start = np.clip(np.floor(corners.min(axis=1)), 0, np.subtract(image.shape[:2], 1)).astype(int)
    stop = np.maximum(np.ceil(corners.max(axis=1)).astype(int), start) + 1
    window = np.asarray(image[start[0] : stop[0], start[1] : stop[1]])
    working = window.astype(np.float32) if window.dtype == np.float16 else window  # SciPy has no float16
    channels = [
        ndimage.affine_transform(channel, to_image[:, :2], to_image[:, 2] - start, shape, order=1)
        for channel in np.moveaxis(np.atleast_3d(working), -1, 0)
    ]
    return np.stack(channels, axis=-1, dtype=window.dtype).reshape(shape + window.shape[2:])
