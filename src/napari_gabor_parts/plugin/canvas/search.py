"""Putting the model to work on one plane of a layer."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.ndimage import grey_dilation

from ...arrays import Flags, Floats
from ...batch.levels import detect_levels, with_zoom
from ...curves import point_names
from ...detection import Detection, Detections, Hypothesis, Pose
from ...geometry import box_around
from ...labels import Trace
from ...model import Model
from ...progress import Progress, silent
from ...search.finder import AnyComponent
from ...settings import DetectSettings
from ..state.edits import has_parts
from ..state.predictions import with_doubtful
from .plane import LayerPlane

_GLOW_RADIUS = 0.13  # of the object's size
_SAME_SPOT = 0.1  # of a hypothesis's extent
_MOST_SIZES = 40
"""Maps cover at most this many object sizes each way. On a slide, that is the area round the best object."""


@dataclass(frozen=True, eq=False)
class Maps:
    """The likelihood maps of part of an image. `origin` and `candidates` are in the whole image's pixels.

    There is one map for each of the `names`, so one for a whole curve. Each point of a curve has its own candidates.
    """

    names: tuple[str, ...]
    parts: Floats
    combined: Floats
    step: float
    origin: tuple[float, float]
    candidates: Floats
    candidate_names: tuple[str, ...]


class PlaneSearch:
    """It takes hold of the pixels when it is made, so its methods may run on any thread."""

    def __init__(self, model: Model, plane: LayerPlane, settings: DetectSettings) -> None:
        self.model = model
        self.plane = plane
        self.settings = with_zoom(model, plane.pixel_size, settings)
        self._data = plane.layer.data
        self._levels = plane.levels_for(model.settings)

    def is_current(self) -> bool:
        """Whether the layer still holds the pixels that are searched."""
        return self.plane.layer.data is self._data

    def run(self, progress: Progress = silent) -> Detections:
        """Find the objects, with the doubtful ones that a lower threshold would show."""
        return detect_levels(self.model, self._levels, progress=progress, **asdict(with_doubtful(self.settings)))

    def refine(
        self,
        points: Floats,
        pinned: Flags | None = None,
        class_name: str | None = None,
        traces: Mapping[str, Trace] | None = None,
    ) -> Detection:
        return self.model.refine(
            self._levels[0], points, pinned=pinned, traces=traces or {}, class_name=class_name, **asdict(self.settings)
        )

    def settle(self, hypothesis: Hypothesis) -> Detection:
        """The object that a hypothesis becomes, whatever its score."""
        if np.isfinite(hypothesis.points[:, 0]).sum() >= 2:
            return self.refine(hypothesis.points)
        # A box or a bare curve has no landmarks to start from, so the search is run again on that spot.
        box = box_around(hypothesis.outline)
        reach = _SAME_SPOT * np.ptp(box, axis=0)
        region = (*(box.mean(axis=0) - reach), *(box.mean(axis=0) + reach))
        settings = replace(self.settings, region=region, min_score=0, max_objects=None)
        if found := detect_levels(self.model, self._levels, **asdict(settings)):
            return min(found, key=lambda one: np.abs(one.box - box).sum())
        count = len(hypothesis.points)
        unknown = np.full((count, 2, 2), np.nan)
        return Detection(
            hypothesis.points, unknown[:, 0, 0], hypothesis.score, unknown, np.zeros(count, bool), box, hypothesis.pose
        )

    def maps(self, found: Detections, *, confidence: bool = False) -> Maps:
        """The likelihood of each part in the class and pose of the best find, over as much as can be shown."""
        image = self._levels[0]
        settings = self.settings
        corners = np.reshape(settings.region or (0, 0, *image.shape[:2]), (2, 2))
        region = np.clip(corners, 0, image.shape[:2]).astype(int)
        if found:
            pose = found[0].pose
            centre = found[0].box.mean(axis=0)
        elif found.hypotheses:
            pose = found.hypotheses[0].pose
            centre = found.hypotheses[0].outline.mean(axis=0)
        else:
            pose = Pose()
            centre = region.mean(axis=0)
        pose = replace(pose, scale=pose.scale * settings.magnification)
        component = self._component(found[0].class_name if found else None)
        size = component.size * pose.scale
        extent = np.minimum(region[1] - region[0], int(_MOST_SIZES * size))
        corner = np.clip(centre - extent / 2, region[0], region[1] - extent).astype(int)
        top, left = corner
        pixels = np.asarray(image[top : top + extent[0], left : left + extent[1]])
        maps = self.model.likelihood_maps(pixels, pose, confidence=confidence, class_name=component.class_name)
        points = tuple(point_names(component.landmarks) or (f"part {n + 1}" for n in range(len(maps.parts))))
        names = tuple(dict.fromkeys(points))
        joined = np.array([maps.parts[np.array(points) == name].max(axis=0) for name in names])
        parts = _widened(joined, _GLOW_RADIUS * size / maps.step)
        origin = (maps.origin[0] + top, maps.origin[1] + left)
        candidates = maps.candidates(settings.candidates) + corner
        return Maps(names, parts, parts.max(axis=0), maps.step, origin, candidates, points)

    def _component(self, class_name: str | None) -> AnyComponent:
        """The first of this class or, failing that, the first that has landmarks or curves."""
        components = self.model.components
        return max(components, key=lambda one: (one.class_name == class_name, has_parts(one.landmarks)))


def _widened(maps: Floats, radius: float) -> Floats:
    """Give each peak a skirt, since a sharp one would hide under its point. Its place and height are kept."""
    skirt = -((np.arange(-int(radius), int(radius) + 1) / radius) ** 2)
    for shape in ((1, -1, 1), (1, 1, -1)):
        maps = grey_dilation(maps, structure=skirt.reshape(shape))
    return maps
