"""Searching one frame, which may have its own pixel size, a pyramid, or several focal planes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar, Unpack

import numpy as np
import scipy

from ..arrays import Floats, Sliceable
from ..detection import Detection, Detections, Hypothesis
from ..errors import ImageError, Remedy, SettingsError
from ..io.images import Frame
from ..model import Model
from ..options import takes
from ..places import SAME_PLACE, diagonal_of, distances_between, outline_points
from ..progress import Progress, silent
from ..search.image import Detector
from ..settings import DetectOptions, DetectSettings
from ..tracking.linking import inner_points, window_around

Found = TypeVar("Found", Detection, Hypothesis)

# The blur that keeps noise out of the Laplacian: in pixels, and for a large object as a share of its diagonal.
_LEAST_BLUR = 1.0
_BLUR = 1 / 300
# The side of the patch around each point over which sharpness is averaged, as a share of the diagonal.
_PATCH = 0.08


@takes(DetectSettings)
def detect_levels(
    model: Model,
    levels: Sequence[Sliceable],
    *,
    pixel_size: float | None = None,
    progress: Progress = silent,
    **options: Unpack[DetectOptions],
) -> Detections:
    """`Model.detect` for an image that may have a pyramid, or another pixel size than in training.

    Parameters
    ----------
    model : Model
    levels : sequence of arrays
        The image at full resolution, then any smaller copies. They may be dask or zarr arrays.
    pixel_size : float, optional
        At full resolution, in micrometres. It sets `zoom`, unless that is given.
    progress : callable, optional
    **options

    Returns
    -------
    Detections
        In pixels of the full resolution.

    Examples
    --------
    >>> import napari_gabor_parts as gp
    >>> from napari_gabor_parts.samples.synthetic import draw_specimen
    >>> model = gp.train(*zip(*(draw_specimen(seed) for seed in range(5))))
    >>> image, truth = draw_specimen(100)
    >>> (wing,) = gp.detect_levels(model, [image, image[::2, ::2]])
    >>> bool(abs(wing.points - truth).max() < 2)
    True
    """
    if not len(levels):
        raise ImageError("There are no levels to search. Give at least the image at full resolution.")
    return Searcher(model, DetectSettings(**options), progress).search(Frame(levels, pixel_size))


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
    return searcher.search_planes(range(len(planes)), lambda plane: Frame([planes[plane]], pixel_size))


@dataclass(frozen=True)
class Searcher:
    """A model with its settings. Unless the `given` ones hold a zoom, each frame's pixel size sets it."""

    model: Model
    given: DetectSettings
    progress: Progress = silent

    def settings(self, frame: Frame) -> DetectSettings:
        return with_zoom(self.model, frame.pixel_size, self.given)

    def count_tiles(self, frame: Frame) -> int:
        level, detector = self._choose_level(frame)
        return len(detector.tiles(level.shape))

    def search(self, frame: Frame, tile: int | None = None) -> Detections:
        """The objects in the whole frame or in one tile, in pixels of the full resolution."""
        level, detector = self._choose_level(frame)
        if tile is None:
            found = detector.search(level, self.progress)
        else:
            found = detector.search_tile(level, detector.tiles(level.shape)[tile])
        if level is frame.levels[0]:
            return found
        steps = _steps(frame.levels[0], level)
        refined = []
        for detection in found:
            refined.append(self._refine(frame, _enlarged(detection, steps)))
            self.progress("Refining", len(refined), len(found))
        return Detections(refined, (_enlarged(hypothesis, steps) for hypothesis in found.hypotheses))

    def search_planes(self, planes: range, read: Callable[[int], Frame]) -> list[Detection]:
        """`detect_in_planes` for planes that are read when needed, so that only one is held at a time."""
        if not planes:
            return []
        found = {plane: self.search(read(plane)) for plane in planes}
        first = read(planes[0])
        objects = self.distinct(first, chain(*found.values()))
        if not objects:
            return []
        sharpness = [[_sharpness(frame.levels[0], detection) for detection in objects] for frame in map(read, planes)]
        plane_of: dict[Detection, int] = {}
        for detection, sharpest in zip(objects, np.argmax(sharpness, axis=0), strict=True):
            plane = planes[sharpest]
            apart = distances_between([detection], found[plane])[0]
            there = found[plane][apart.argmin()] if (apart < SAME_PLACE).any() else self.follow(read(plane), detection)
            plane_of[there or detection] = plane
        return [replace(detection, plane=plane_of[detection]) for detection in self.distinct(first, plane_of)]

    def follow(self, frame: Frame, near: Detection, **options: Any) -> Detection | None:
        """Search close to where an object is expected."""
        return self.model.follow(frame.levels[0], near, **vars(self.settings(frame)) | options)

    def distinct(self, frame: Frame, candidates: Iterable[Detection | None]) -> list[Detection]:
        """Each object once, best first, by the non-maximum suppression that the search itself uses."""
        return self.model.detector(self.settings(frame)).merge_tiles(list(filter(None, candidates)))

    def _choose_level(self, frame: Frame) -> tuple[Sliceable, Detector]:
        """The smallest level of the pyramid that has all the detail that the model uses, and a detector for it."""
        settings = self.settings(frame)
        detector = self.model.detector(settings)
        full, *smaller = frame.levels
        usable = [level for level in smaller if _steps(full, level).max() <= detector.largest_reduction]
        if not usable:
            return full, detector
        level = min(usable, key=lambda level: level.shape[0])
        steps = _steps(full, level)
        reduced: dict[str, Any] = {"zoom": settings.magnification / steps.mean()}
        if settings.region is not None:
            start, end = np.reshape(settings.region, (2, 2)) / steps
            reduced["region"] = tuple(int(side) for side in (*np.floor(start), *np.ceil(end)))
        return level, self.model.detector(replace(settings, **reduced))

    def _refine(self, frame: Frame, found: Detection) -> Detection:
        """Fit again at full resolution, since pyramids made by averaging and by skipping pixels shift differently."""
        if self.given.refine == "none" or not (found.traces or np.isfinite(found.points[:, 0]).sum() >= 2):
            return found
        options: dict[str, Any] = vars(self.settings(frame)) | {"traces": found.traces, "class_name": found.class_name}
        return replace(self.model.refine(frame.levels[0], found.points, **options), score=found.score)


def implied_zoom(model: Model, pixel_size: float | None, settings: DetectSettings) -> float | None:
    """The zoom that the two pixel sizes imply, if both are known and the settings hold none."""
    if not (model.pixel_size and pixel_size) or settings.zoom is not None:
        return None
    zoom = model.pixel_size / pixel_size
    try:
        DetectSettings(zoom=zoom)
    except SettingsError:
        raise ImageError(
            f"Pixels of {pixel_size:g} micrometres are too unlike the model's, of {model.pixel_size:g}.",
            Remedy("pixel_size", "If the file is wrong, give {}."),
        ) from None
    # Programs round a pixel size differently.
    return 1.0 if math.isclose(zoom, 1, rel_tol=1e-3) else zoom


def with_zoom(model: Model, pixel_size: float | None, settings: DetectSettings) -> DetectSettings:
    """The settings, with the zoom that the pixel sizes imply unless they have one."""
    zoom = implied_zoom(model, pixel_size, settings)
    return settings if zoom is None else replace(settings, zoom=zoom)


def _steps(full: Sliceable, level: Sliceable) -> Floats:
    """Full-resolution pixels in one of this level's, down and across. Odd sides were rounded in halving."""
    sides = np.array(full.shape[:2])
    reduced = np.array(level.shape[:2])
    whole = np.maximum(np.round(sides / reduced), 1)
    return np.where(abs(sides / whole - reduced) < 1, whole, sides / reduced)


def _enlarged(found: Found, steps: Floats) -> Found:
    def enlarge(points: Floats) -> Floats:
        return (points + 0.5) * steps - 0.5

    arrays = {name: getattr(found, name, None) for name in ("points", "box", "outline", "samples")}
    changes: dict[str, Any] = {name: enlarge(points) for name, points in arrays.items() if points is not None}
    if isinstance(found, Detection):
        changes["covariances"] = found.covariances * np.outer(steps, steps)
        changes["traces"] = {name: replace(trace, points=enlarge(trace.points)) for name, trace in found.traces.items()}
    return replace(found, **changes)


def _sharpness(image: Sliceable, found: Detection) -> float:
    """The energy of the Laplacian on the object itself, since its box may hold a neighbour at another depth."""
    diagonal = float(diagonal_of(found.box))
    patch = max(round(_PATCH * diagonal), 1)
    blur = max(_BLUR * diagonal, _LEAST_BLUR)
    window, indices = window_around(image, np.concatenate([inner_points(found), outline_points(found)]), margin=patch)
    channels = np.moveaxis(np.nan_to_num(np.atleast_3d(window).astype(np.float32)), 2, 0)
    energy = sum(scipy.ndimage.gaussian_laplace(channel, blur) ** 2 for channel in channels)
    return float(scipy.ndimage.uniform_filter(energy, patch)[indices].mean())
