"""Putting the model to work on one plane of a layer."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.ndimage import grey_dilation

from ...arrays import Flags, Floats
from ...batch.levels import detect_levels, with_zoom
from ...detection import Detection, Detections, Hypothesis, Pose
from ...geometry import box_around
from ...model import Model
from ...progress import Progress, silent
from ...settings import DetectSettings
from ..state.predictions import LOWEST_SCORE
from .plane import LayerPlane

_GLOW_RADIUS = 0.13  # of the object's size
_MOST_SIZES = 40
"""Maps cover at most this many object sizes each way. On a slide, that is the area round the best object."""


@dataclass(frozen=True, eq=False)
class Maps:
    """The likelihood maps of part of an image. `origin` and `candidates` are in the whole image's pixels."""

    parts: Floats
    combined: Floats
    step: float
    origin: tuple[float, float]
    candidates: Floats


class PlaneSearch:
    """It takes hold of the pixels when it is made, so its methods may run on any thread."""

    def __init__(self, model: Model, plane: LayerPlane, settings: DetectSettings) -> None:
        self.model, self.plane = model, plane
        self.settings = DetectSettings(**with_zoom(model, plane.pixel_size, asdict(settings)))
        self._data, self._levels = plane.layer.data, plane.levels_for(model.settings)

    def is_current(self) -> bool:
        """Whether the layer still holds the pixels that are searched."""
        return self.plane.layer.data is self._data

    def run(self, progress: Progress = silent) -> Detections:
        """Find the objects, with the doubtful ones that a lower threshold would show."""
        options = asdict(self.settings) | {"min_score": min(self.settings.min_score, LOWEST_SCORE)}
        return detect_levels(self.model, self._levels, progress=progress, **options)

    def refine(self, points: Floats, pinned: Flags | None = None, class_name: str | None = None) -> Detection:
        return self.model.refine(self._levels[0], points, pinned=pinned, class_name=class_name, **asdict(self.settings))

    def settle(self, hypothesis: Hypothesis) -> Detection:
        """The object that a hypothesis becomes, whatever its score. A box has no landmarks to refine."""
        if len(points := hypothesis.points):
            return self.refine(points)
        box = box_around(hypothesis.outline)
        return Detection(
            points, np.empty(0), hypothesis.score, np.empty((0, 2, 2)), np.empty(0, bool), box, hypothesis.pose
        )

    def maps(self, found: Detections, *, confidence: bool = False) -> Maps:
        """The likelihood of each part in the pose of the best hypothesis, over as much as can be shown."""
        image, settings = self._levels[0], self.settings
        region = np.clip(np.reshape(settings.region or (0, 0, *image.shape[:2]), (2, 2)), 0, image.shape[:2])
        best = next(iter(found.hypotheses), None)
        pose, centre = (Pose(), region.mean(axis=0)) if best is None else (best.pose, best.outline.mean(axis=0))
        pose = Pose(pose.angle, pose.scale * settings.magnification, pose.mirrored)
        extent = np.minimum(region[1] - region[0], int(_MOST_SIZES * self.model.size * pose.scale))
        top, left = corner = np.clip(centre - extent / 2, region[0], region[1] - extent).astype(int)
        pixels = np.asarray(image[top : top + extent[0], left : left + extent[1]])
        maps = self.model.likelihood_maps(pixels, pose, confidence=confidence)
        origin = (maps.origin[0] + top, maps.origin[1] + left)
        parts = _widened(maps.parts, _GLOW_RADIUS * self.model.size * pose.scale / maps.step)
        return Maps(parts, parts.max(axis=0), maps.step, origin, maps.candidates(settings.candidates) + corner)


def _widened(maps: Floats, radius: float) -> Floats:
    """Give each peak a skirt, since a sharp one would hide under its point. Its place and height are kept."""
    skirt = -((np.arange(-int(radius), int(radius) + 1) / radius) ** 2)
    for shape in ((1, -1, 1), (1, 1, -1)):
        maps = grey_dilation(maps, structure=skirt.reshape(shape))
    return maps
