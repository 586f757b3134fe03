"""Small images of objects in one common pose, for a contact sheet."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Sliceable, finite_mean
from ..exports import Procrustes
from ..exports.crops import View
from ..labels import Labels
from ..places import bounds

_MARGIN = 0.1  # of the longer side
_SURROUNDINGS = 0.25  # of the longer side of the whole crop
_OVERSAMPLING = 3
_CONTRAST = (0.005, 0.995)


@dataclass(frozen=True, eq=False)
class Crop:
    """A turned rectangle in an image.

    Attributes
    ----------
    centre : (2,) array
        Row and column. NaN stands for the whole image.
    axes : (2, 2) array
        Its columns are the crop's unit steps down and to the right, in the image's pixels.
    sides : (2,) array
        Height and width, in those steps.
    """

    centre: Floats
    axes: Floats
    sides: Floats

    def around(self, point: Floats) -> "Crop":
        """The surroundings of one (row, col) of the object, in the same pose."""
        return Crop(point, self.axes, np.full(2, _SURROUNDINGS * self.sides.max()))

    def thumbnail(self, image: Sliceable, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """Cut it out, at the largest zoom at which it fits into `shape`. Only that part of the image is read.

        Returns
        -------
        levels : (rows, cols, 1 or 3) array
            Stretched to 0..1.
        to_thumbnail : (2, 3) array
            The affine map from (row, col, 1) in the image to the thumbnail's pixels.
        """
        extent = np.array(image.shape[:2], dtype=float)
        crop = self if np.isfinite(self.centre).all() else Crop((extent - 1) / 2, np.eye(2), extent)
        axes = crop.axes * max((crop.sides / shape).max(), 1e-9)
        fine_shape = np.multiply(shape, _OVERSAMPLING)
        fine_axes = axes / _OVERSAMPLING
        to_image = np.column_stack([fine_axes, crop.centre - fine_axes @ (fine_shape - 1) / 2])
        fine = np.atleast_3d(View(to_image, tuple(fine_shape.tolist())).cut_from(image)).astype(float)
        levels = np.nan_to_num(fine).reshape(shape[0], _OVERSAMPLING, shape[1], _OVERSAMPLING, -1).mean(axis=(1, 3))
        levels = levels if levels.shape[2] == 3 else levels.mean(axis=2, keepdims=True)
        dark, bright = np.quantile(levels[levels != 0], _CONTRAST) if levels.any() else (0, 1)  # 0 lies outside
        inverse = np.linalg.inv(axes)
        to_thumbnail = np.column_stack([inverse, np.subtract(shape, 1) / 2 - inverse @ crop.centre])
        return np.clip((levels - dark) / max(bright - dark, 1e-12), 0, 1), to_thumbnail


def align_crops(labels: Labels, aligned: Procrustes) -> list[Crop]:
    """The crop of each object, with the mean shape's long axis level. An object with no pose is cut out as it lies.

    All have the median shape's frame, which grows for an object only if one of its points would lie outside.
    """
    has_pose = np.isfinite(aligned.to_image[:, 0, 0])
    crops = {}
    if has_pose.any():
        turn = _levelling(finite_mean(aligned.points[has_pose], axis=0))
        shapes = aligned.points[has_pose] @ turn
        lows = np.nanmin(shapes, axis=1)
        highs = np.nanmax(shapes, axis=1)
        middle = np.median(lows + highs, axis=0) / 2
        usual = np.median(highs - lows, axis=0)
        margin = _MARGIN * usual.max()
        sides = np.maximum(usual + 2 * margin, 2 * np.maximum(highs - middle, middle - lows) + margin)
        maps = aligned.to_image[has_pose]
        centres = maps @ np.append(turn @ middle, 1)
        posed = map(Crop, centres, maps[..., :2] @ turn, sides)
        crops = dict(zip(np.flatnonzero(has_pose).tolist(), posed, strict=True))
    return [crops.get(index) or _upright(bounds(instance)) for index, instance in enumerate(labels.instances)]


def _upright(box: Floats) -> Crop:
    sides = box[1] - box[0]
    centre = box.mean(axis=0) if sides.max() > 0 else np.full(2, np.nan)
    return Crop(centre, np.eye(2), sides + 2 * _MARGIN * sides.max())


def _levelling(mean: Floats) -> Floats:
    """The smallest rotation that lays a shape's long axis level, as the directions down and to the right."""
    points = mean[np.isfinite(mean[:, 0])]
    down, across = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][0]
    return np.array([[across, down], [-down, across]]) * (1 if across >= 0 else -1)
