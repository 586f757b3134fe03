"""Finding each object of a focal stack once, in the plane where it is sharpest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from ..arrays import Sliceable
from ..detection import Detection
from ..io.images import Frame
from ..model import Model
from ..options import takes
from ..places import SAME_PLACE, diagonal_of, distances_between, outline_points
from ..progress import Progress, silent
from ..settings import DetectOptions, DetectSettings
from ..tracking.linking import inner_points, window_around
from .searcher import Searcher

# The blur that keeps noise out of the Laplacian: in pixels, and for a large object as a share of its diagonal.
_LEAST_BLUR = 1.0
_BLUR = 1 / 300
# The side of the patch around each point over which sharpness is averaged, as a share of the diagonal.
_PATCH = 0.08


@takes(DetectSettings)
def detect_in_planes(
    model: Model,
    planes: Sequence[Sliceable],
    *,
    pixel_size: float | None = None,
    progress: Progress = silent,
    **options: Unpack[DetectOptions],
) -> list[Detection]:
    """Find each object of a focal stack once, in the plane where it is sharpest.

    Parameters
    ----------
    model : Model
    planes : sequence of arrays
    pixel_size : float, optional
        In micrometres. It sets `zoom`, unless that is given.
    progress : callable, optional
    **options

    Returns
    -------
    list of Detection
        Best first. Each also has its `plane`, counted from 0.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> from scipy.ndimage import gaussian_filter
    >>> planes = [gaussian_filter(draw_specimen(100)[0], blur) for blur in (2, 0, 1)]
    >>> [wing.plane for wing in gp.detect_in_planes(model, planes)]
    [1]
    """
    searcher = Searcher(model, DetectSettings(**options), progress)
    return search_planes(searcher, range(len(planes)), lambda plane: Frame([planes[plane]], pixel_size))


def search_planes(searcher: Searcher, planes: range, read: Callable[[int], Frame]) -> list[Detection]:
    """`detect_in_planes` for planes that are read when needed, so that only one is held at a time."""
    if not planes:
        return []
    found = {plane: searcher.search(read(plane)) for plane in planes}
    first = read(planes[0])
    objects = searcher.distinct(first, (detection for each in found.values() for detection in each))
    if not objects:
        return []
    sharpness = [[_sharpness(frame.levels[0], detection) for detection in objects] for frame in map(read, planes)]
    sharpest = [planes[at] for at in np.argmax(sharpness, axis=0)]

    planes_of: dict[Detection, int] = {}
    for detection, plane in zip(objects, sharpest, strict=True):
        apart = distances_between([detection], found[plane])[0]
        there = found[plane][apart.argmin()] if (apart < SAME_PLACE).any() else searcher.follow(read(plane), detection)
        planes_of[there or detection] = plane
    return [replace(detection, plane=planes_of[detection]) for detection in searcher.distinct(first, planes_of)]


def _sharpness(image: Sliceable, detection: Detection) -> float:
    """The energy of the Laplacian on the object itself, since its box may hold a neighbour at another depth."""
    from scipy.ndimage import gaussian_laplace, uniform_filter  # slow to import, and only stacks need it

    diagonal = float(diagonal_of(detection.box))
    patch = max(round(_PATCH * diagonal), 1)
    window, indices = window_around(
        image, np.concatenate([inner_points(detection), outline_points(detection)]), margin=patch
    )
    channels = np.moveaxis(np.nan_to_num(np.atleast_3d(window).astype(np.float32)), 2, 0)
    energy = np.sum([gaussian_laplace(each, max(_BLUR * diagonal, _LEAST_BLUR)) ** 2 for each in channels], axis=0)
    return float(uniform_filter(energy, patch)[indices].mean())
