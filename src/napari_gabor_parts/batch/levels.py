"""Searching an image at its own pixel size, from the smallest level of its pyramid that loses nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar, Unpack

import numpy as np

from ..arrays import Floats, Sliceable
from ..detection import Detection, Detections, Hypothesis
from ..errors import ImageError, Remedy, SettingsError
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..search.tiles import Tile
from ..settings import DetectOptions, DetectSettings

Found = TypeVar("Found", Detection, Hypothesis)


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
    return PyramidLevel.choose(model, levels, pixel_size, DetectSettings(**options)).search(progress)


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """The level of an image that is searched, and the `settings` for it. The rest is of the `full` resolution."""

    model: Model
    pixels: Sliceable
    settings: DetectSettings
    full: Sliceable
    full_settings: DetectSettings

    @classmethod
    def choose(cls, model: Model, levels: Sequence[Sliceable], pixel_size: float | None, given: DetectSettings) -> Self:
        """The smallest that loses nothing."""
        if not len(levels):
            raise ImageError("There are no levels to search. Give at least the image at full resolution.")
        full_settings = with_zoom(model, pixel_size, given)
        settings = full_settings
        full, *smaller = levels
        usable = (level for level in smaller if _steps(full, level).max() <= model.detector(settings).largest_reduction)
        pixels = min(usable, key=lambda level: level.shape[0], default=full)
        if pixels is not full:
            steps = _steps(full, pixels)
            reduced: dict[str, Any] = {"zoom": settings.magnification / steps.mean()}
            if settings.region is not None:
                start, end = np.reshape(settings.region, (2, 2)) / steps
                reduced["region"] = tuple(int(side) for side in (*np.floor(start), *np.ceil(end)))
            settings = replace(settings, **reduced)
        return cls(model, pixels, settings, full, full_settings)

    @property
    def tiles(self) -> list[Tile]:
        return self.model.detector(self.settings).tiles(self.pixels.shape)

    def search(self, progress: Progress) -> Detections:
        """What the image holds, in pixels of the full resolution."""
        return self._in_full(self.model.detect(self.pixels, progress=progress, **vars(self.settings)), progress)

    def search_tile(self, tile: int) -> Detections:
        """What one tile holds, in pixels of the full resolution."""
        return self._in_full(self.model.detector(self.settings).search_tile(self.pixels, self.tiles[tile]), silent)

    def _in_full(self, coarse: Detections, progress: Progress) -> Detections:
        """What was found in this level, refined at the full resolution."""
        if self.pixels is self.full:
            return coarse
        steps = _steps(self.full, self.pixels)
        found = [_enlarged(item, steps) for item in coarse]
        if self.settings.refine != "none":
            # Pyramids are made by averaging or by skipping pixels, which shift the image differently.
            for index, item in enumerate(found):
                if item.traces or np.isfinite(item.points[:, 0]).sum() >= 2:
                    options = vars(self.full_settings)
                    refined = self.model.refine(
                        self.full, item.points, traces=item.traces, class_name=item.class_name, **options
                    )
                    found[index] = replace(refined, score=item.score)
                progress("Refining", index + 1, len(found))
        return Detections(found, (_enlarged(item, steps) for item in coarse.hypotheses))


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


def _enlarged(item: Found, steps: Floats) -> Found:
    changes: dict[str, Any] = {
        name: (places + 0.5) * steps - 0.5
        for name in ("points", "box", "outline", "samples")
        if (places := getattr(item, name, None)) is not None
    }
    if isinstance(item, Detection):
        changes["covariances"] = item.covariances * np.outer(steps, steps)
        changes["traces"] = {
            name: replace(trace, points=(trace.points + 0.5) * steps - 0.5) for name, trace in item.traces.items()
        }
    return replace(item, **changes)
