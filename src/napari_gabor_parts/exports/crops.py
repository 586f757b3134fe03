"""Each object cut from its image, in one common pose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage

from ..arrays import Floats, Pixels, Sliceable, finite_mean
from ..errors import SettingsError
from ..io.images import MICROMETRES, Plane
from ..labels import Instance, Labels, Scale
from ..specimens import is_bare_box
from .configurations import aspects, comparable, indices_of, with_semilandmarks
from .options import TableOptions
from .regions import PixelReader, check_size
from .shapes import procrustes

_MARGIN = 0.2


@dataclass(frozen=True, eq=False)
class View:
    """Where a crop lies: its shape, and the (2, 3) affine map from its pixels to its image's."""

    to_image: Floats
    shape: tuple[int, ...]

    def step(self, aspect: float) -> float:
        """The width of one of its pixels, in widths of the image's, whose pixels have this aspect."""
        return float(np.linalg.norm(self.to_image[:, 1] * (aspect, 1)))

    def cut_from(self, image: Sliceable) -> Pixels:
        """Read only the part of the image that the crop covers, since the image may be a whole slide."""
        check_size("crop", self.shape)
        rows, cols = self.shape
        corners = self.to_image @ [[0, 0, rows, rows], [0, cols, 0, cols], [1, 1, 1, 1]]
        start = np.clip(np.floor(corners.min(axis=1)), 0, np.subtract(image.shape[:2], 1)).astype(int)
        stop = np.maximum(np.ceil(corners.max(axis=1)).astype(int), start) + 1
        window = np.asarray(image[start[0] : stop[0], start[1] : stop[1]])
        working = window.astype(np.float32) if window.dtype == np.float16 else window  # SciPy has no float16
        channels = [
            ndimage.affine_transform(channel, self.to_image[:, :2], self.to_image[:, 2] - start, self.shape, order=1)
            for channel in np.moveaxis(np.atleast_3d(working), -1, 0)
        ]
        return np.stack(channels, axis=-1, dtype=window.dtype).reshape(self.shape + window.shape[2:])


def aligned_crops(
    labels: Labels, *, margin: float = _MARGIN, plane: Plane = None, horizontal: bool | tuple[str, str] = False
) -> Iterator[tuple[Instance, Pixels]]:
    """Yield each object and its image: turned, mirrored and scaled onto the mean shape at median size.

    Parameters
    ----------
    labels : Labels
        Objects with fewer than two points are skipped. Bare boxes are cut out as they lie.
    margin : float
        Room on each side of the mean shape, as a fraction of its longer side.
    plane : int or "max", optional
        The focal plane, as in `open_image`.
    horizontal : bool or (str, str)
        Lay the mean shape's long axis level, or the line between two landmarks, pointing right.

    Yields
    ------
    instance : Instance
    crop : (rows, cols) or (rows, cols, channels) array
        Of one size for all objects with the same landmarks, with the image's type and channels; 0 outside the image.
    """
    with PixelReader(TableOptions(plane=plane)) as reader:
        for at, view in sorted(views(labels, margin, horizontal).items()):
            yield labels.instances[at], view.cut_from(reader.read(labels.instances[at]))


def views(labels: Labels, margin: float = _MARGIN, horizontal: bool | tuple[str, str] = False) -> dict[int, View]:
    """The view of each object that has one, by its index. Options as in `aligned_crops`."""
    if not 0 <= margin <= 2:
        raise SettingsError(f"The margin must be from 0 to 2, not {margin}.")
    if not isinstance(horizontal, bool):
        indices_of(labels.landmarks, *horizontal)
    found = {}
    for at, (instance, aspect) in enumerate(zip(labels.instances, aspects(labels), strict=True)):
        if instance.box is not None and is_bare_box(instance):
            first, last = instance.box.round()
            shape = np.maximum(((last - first + 1) * (aspect, 1)).round(), 1).astype(int)
            found[at] = View(np.column_stack([np.diag([1 / aspect, 1]), first]), tuple(shape.tolist()))
    flat = with_semilandmarks(labels)
    fitted = procrustes(flat)
    sizes = np.linalg.norm(fitted.to_image[:, 1, :2], axis=1)
    for rows, _ in comparable(flat):
        rows = rows[np.isfinite(sizes[rows])]
        if not len(rows):
            continue
        mean = finite_mean(fitted.points[rows], axis=0)
        turn = _crop_axes(mean, labels.landmarks.names, horizontal)
        low = np.nanmin(mean @ turn, axis=0)
        sides = np.nanmax(mean @ turn, axis=0) - low
        room = margin * sides.max()
        size = np.median(sizes[rows])
        to_mean = np.vstack([np.column_stack([turn / size, turn @ (low - room)]), (0, 0, 1)])
        shape = np.ceil((sides + 2 * room) * size + 1).astype(int)
        found |= {at: View(fitted.to_image[at] @ to_mean, tuple(shape.tolist())) for at in rows.tolist()}
    return found


def write_crop(path: Path, pixels: Pixels, channel_names: Sequence[str], scale: Scale | None) -> None:
    """Write an OME-TIFF with the channels' names and, if `scale` has a known unit, the pixel size."""
    # Three named channels are a microscope's, and not red, green and blue.
    is_colour = pixels.shape[2:] == (3,) and pixels.dtype == np.uint8 and len(channel_names) != 3
    metadata: dict[str, Any] = {"axes": "YXS" if is_colour else "CYX"}
    if not is_colour:
        pixels = np.moveaxis(np.atleast_3d(pixels), -1, 0)
        if len(channel_names) == len(pixels) and all(channel_names):
            metadata["Channel"] = {"Name": list(channel_names)}
    if scale is not None and scale.unit in MICROMETRES:
        metadata |= dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), scale.per_pixel * MICROMETRES[scale.unit])
    tifffile.imwrite(path, pixels, ome=True, photometric="rgb" if is_colour else "minisblack", metadata=metadata)


def _crop_axes(mean: Floats, names: Sequence[str], horizontal: bool | tuple[str, str]) -> Floats:
    """The (2, 2) rotation whose columns are the directions, on the mean shape, of a crop's rows and columns."""
    if horizontal is False:
        return np.eye(2)
    right = np.zeros(2) if horizontal is True else mean[names.index(horizontal[1])] - mean[names.index(horizontal[0])]
    if not np.linalg.norm(right) > 0:
        points = mean[np.isfinite(mean[:, 0])]
        points = points - points.mean(axis=0)
        right = np.linalg.svd(points, full_matrices=False)[2][0]
        # The first landmark goes to the left, so that every export of these objects lies the same way.
        right = -right if points[0] @ right > 0 else right
    down, across = right / np.linalg.norm(right)
    return np.array([[across, down], [-down, across]])
