"""Searching one plane of a layer, and the layers that show the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal
from scipy.ndimage import grey_dilation

from ...arrays import Flags, Floats
from ...batch.searcher import detect_levels, with_zoom
from ...curves import point_names
from ...detection import Detection, Detections, Hypothesis, Pose
from ...errors import SettingsError
from ...geometry import box_around
from ...labels import Trace
from ...model import Model
from ...places import pair_by_place
from ...progress import Progress, silent
from ...settings import DetectSettings
from ...specimens import is_bare_box
from ..state import edits
from ..state.edits import has_parts
from ..state.predictions import LOWEST_SCORE, Prediction, numbered, with_lowest_score
from . import layer_data, object_layers
from .layers import OwnLayers
from .plane import LayerPlane
from .screen import dragged

LANDMARKS = "landmarks"
HYPOTHESES = "hypotheses"
LIKELIHOOD = "likelihood"
PARTS = "part likelihood"
ELLIPSES = "error ellipses"
OUTLINES = "outlines"
BOXES = "boxes"
CANDIDATES = "part candidates"
SAMPLES = "posterior samples"
TRACKS = "tracks"
ALL = (LANDMARKS, HYPOTHESES, LIKELIHOOD, PARTS, ELLIPSES, OUTLINES, BOXES, CANDIDATES, SAMPLES)

_FEWEST_WITHOUT_OBJECT = 3
_SAME_OUTLINE = 0.015  # of its extent
_PEAK_RADIUS = 0.13  # of the object's size
_SAME_SPOT = 0.1  # of a hypothesis's extent
_MOST_SIZES = 40
"""Maps cover at most this many object sizes each way. On a slide, that is the area round the best object."""


@dataclass(frozen=True, eq=False)
class Maps:
    """The likelihood maps of part of an image. `origin` and `candidates` are in the whole image's pixels.

    There is one map for each of the `names`, and so for a whole curve. Each point of a curve has its own candidates.
    """

    names: tuple[str, ...]
    parts: Floats
    step: float
    origin: tuple[float, float]
    candidates: Floats
    candidate_names: tuple[str, ...]


class PlaneSearch:
    """A model's search of one plane. The pixels are taken from the layer at once, so any thread may run it."""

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
        """Find the objects, with the doubtful objects that a lower threshold would show."""
        return detect_levels(self.model, self._levels, progress=progress, **asdict(with_lowest_score(self.settings)))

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

    def refine_hypothesis(self, hypothesis: Hypothesis) -> Detection:
        """The object that a hypothesis becomes, whatever its score."""
        if np.isfinite(hypothesis.points[:, 0]).sum() >= 2:
            return self.refine(hypothesis.points)
        # A box or a bare curve has no landmarks to start from, so the search is run again on that spot.
        box = box_around(hypothesis.outline)
        reach = _SAME_SPOT * np.ptp(box, axis=0)
        region = (*(box.mean(axis=0) - reach), *(box.mean(axis=0) + reach))
        settings = replace(self.settings, region=region, min_score=0, max_objects=None)
        if found := detect_levels(self.model, self._levels, **asdict(settings)):
            return min(found, key=lambda detection: np.abs(detection.box - box).sum())
        count = len(hypothesis.points)
        unknown = np.full((count, 2, 2), np.nan)
        return Detection(
            hypothesis.points, unknown[:, 0, 0], hypothesis.score, unknown, np.zeros(count, bool), box, hypothesis.pose
        )

    def maps(self, found: Detections, *, confidence: bool = False) -> Maps:
        """The likelihood of each part in the class and pose of the best object, over as much as can be shown."""
        image = self._levels[0]
        settings = self.settings
        corners = np.reshape(settings.region or (0, 0, *image.shape[:2]), (2, 2))
        region = np.clip(corners, 0, image.shape[:2]).astype(int)
        pose = Pose()
        centre = region.mean(axis=0)
        if found or found.hypotheses:
            pose = (found or found.hypotheses)[0].pose
            centre = (found[0].box if found else found.hypotheses[0].outline).mean(axis=0)
        pose = replace(pose, scale=pose.scale * settings.magnification)
        wanted = found[0].class_name if found else None
        component = max(self.model.components, key=lambda kind: (kind.class_name == wanted, has_parts(kind.landmarks)))
        size = component.size * pose.scale
        extent = np.minimum(region[1] - region[0], int(_MOST_SIZES * size))
        corner = np.clip(centre - extent / 2, region[0], region[1] - extent).astype(int)
        top, left = corner
        pixels = np.asarray(image[top : top + extent[0], left : left + extent[1]])
        maps = self.model.likelihood_maps(pixels, pose, confidence=confidence, class_name=component.class_name)
        points = tuple(point_names(component.landmarks) or (f"part {n + 1}" for n in range(len(maps.parts))))
        names = tuple(dict.fromkeys(points))
        joined = np.array([maps.parts[np.array(points) == name].max(axis=0) for name in names])
        parts = _widened(joined, _PEAK_RADIUS * size / maps.step)
        origin = (maps.origin[0] + top, maps.origin[1] + left)
        candidates = maps.candidates(settings.candidates) + corner
        return Maps(names, parts, maps.step, origin, candidates, points)


def _widened(maps: Floats, radius: float) -> Floats:
    """Dilate by a parabola, since a sharp peak would hide under its point. Each peak keeps its place and height."""
    parabola = -((np.arange(-int(radius), int(radius) + 1) / radius) ** 2)
    for shape in ((1, -1, 1), (1, 1, -1)):
        maps = grey_dilation(maps, structure=parabola.reshape(shape))
    return maps


class Findings:
    """A search's objects, hypotheses and maps, as layers. Changing the threshold needs no new search.

    Attributes
    ----------
    hypotheses : tuple of Hypothesis
        Best first, as on the Shapes layer. Those that score below 0.1 are left out, unless nothing was found.
    is_picking : bool
        Whether a picked object is being stored. Unlike other edits, that leaves the layers valid.
    """

    changed = Signal()
    picked = Signal(Detection)

    def __init__(self, viewer: ViewerModel, layers: OwnLayers, search: PlaneSearch, found: Detections) -> None:
        self.hypotheses = _worth_showing(found, search.settings.min_score)
        self.search = search
        self.is_picking = False
        self.on_click: Callable[[int], Any] = self.pick
        self._viewer = viewer
        self._layers = layers
        self._found = found
        self._picked: list[Detection] = []
        self.min_score = search.settings.min_score
        self._maps: Maps | None = None
        layers.clear(CANDIDATES)
        layers.lift(ALL, above=search.plane.layer)
        self.show_likelihood(visible=False)  # The maps are of the last search until `show_maps`.
        shapes = layers.put(HYPOTHESES, layer_data.hypothesis_shapes(self.hypotheses, self.min_score, search.plane))
        callbacks = shapes.mouse_drag_callbacks
        callbacks[:] = [old for old in callbacks if not isinstance(getattr(old, "__self__", None), Findings)]
        callbacks.append(self._on_press)
        self._draw()

    @property
    def objects(self) -> list[Detection]:
        """The objects on show: those that pass the threshold, and those picked. Points are in pixels."""
        passed = [found for found in self._found if found.score >= self.min_score]
        return _with_picked(passed, self._picked) if self._picked else passed

    @property
    def best_score(self) -> float | None:
        """The best score of the objects that the lowest threshold would show; None if there are none."""
        return max((found.score for found in self._found), default=None)

    def set_threshold(self, min_score: float) -> None:
        """Show the objects that score at least this. Those below 0.1 are kept only if the search asked for them."""
        self.min_score = DetectSettings(min_score=min_score).min_score
        if (shapes := self._layers.get(HYPOTHESES)) is not None and len(shapes.data) == len(self.hypotheses) > 0:
            style = layer_data.hypothesis_shapes(self.hypotheses, min_score, self.search.plane).options
            shapes.edge_color = style["edge_color"]
        self._draw()

    def pick(self, rank: int) -> Detection:
        """Refine the hypothesis of this rank, counted from 1, and show it whatever its score."""
        if not 1 <= rank <= len(self.hypotheses):
            raise SettingsError(f"rank must be between 1 and {len(self.hypotheses)}, not {rank}.")
        found = self.search.refine_hypothesis(self.hypotheses[rank - 1])
        self.show_picked(found)
        return found

    def show_picked(self, found: Detection) -> None:
        self._picked = _with_picked(self._picked, [found])
        self._draw()
        self.is_picking = True
        try:
            self.picked.emit(found)
        finally:
            self.is_picking = False

    def compute_maps(self, *, confidence: bool = False) -> Maps:
        return self.search.maps(self._found, confidence=confidence)

    def show_maps(self, maps: Maps) -> None:
        self._maps = maps
        plane = self.search.plane
        for name, values in ((LIKELIHOOD, maps.parts.max(axis=0)), (PARTS, maps.parts)):
            content = layer_data.likelihood_image(values, maps.step, maps.origin, plane)
            self._layers.put(name, content, below=self._layers.get(HYPOTHESES), visible=name == LIKELIHOOD)
        self.show_likelihood()

    @property
    def part_names(self) -> tuple[str, ...]:
        """The landmarks and curves of the class that is mapped, or numbers for the parts of a box."""
        return self.search.model.landmarks.names if self._maps is None else self._maps.names

    def show_likelihood(self, part: str | None = None, *, visible: bool = True) -> None:
        """Show the likelihood of one part, or of all combined."""
        if part is not None and part not in self.part_names:
            raise SettingsError(f"part must be one of {', '.join(self.part_names)}, not {part!r}.")
        for name, wanted in ((LIKELIHOOD, part is None), (PARTS, part is not None)):
            if (layer := self._layers.get(name)) is not None:
                layer.visible = visible and wanted and self._maps is not None
        if part is not None and (parts := self._layers.get(PARTS)) is not None:
            self._viewer.dims.set_point(self._viewer.dims.ndim - parts.ndim, self.part_names.index(part))

    def show_candidates(self, visible: bool = True) -> None:
        """Show the best places of each part by itself, as a Points layer."""
        if visible and self._maps is not None:
            content = layer_data.candidate_points(self._maps.candidates, self._maps.candidate_names, self.search.plane)
            self._layers.put(CANDIDATES, content, below=self._layers.get(LANDMARKS))
        else:
            self._layers.clear(CANDIDATES)

    def _draw(self) -> None:
        plane = self.search.plane
        landmarks = self.search.model.landmarks
        layers = self._layers
        found = self.objects
        objects = Prediction.of(edits.NO_IMAGE, numbered(found)).objects
        placed = [(plane, instance) for instance in objects]
        points = layers.put(LANDMARKS, object_layers.landmark_points(placed, landmarks, plane))
        shaped = [instance for instance in objects if not is_bare_box(instance)]
        boxes = [(plane, instance) for instance in objects if is_bare_box(instance)]
        layers.put_unless_empty(OUTLINES, object_layers.outlines(objects, landmarks, plane), below=points)
        layers.put_unless_empty(BOXES, object_layers.box_shapes(boxes, plane), below=points)
        layers.put_unless_empty(ELLIPSES, layer_data.error_ellipses(found, plane), below=points)
        layers.put_unless_empty(SAMPLES, layer_data.sample_points(found, landmarks.names, plane), below=points)
        names = object_layers.name_captions(shaped[0], landmarks, plane) if shaped else []
        layers.caption(LANDMARKS, [*object_layers.object_captions(objects, plane), *names])
        layers.caption(HYPOTHESES, layer_data.hypothesis_captions(self.hypotheses, self.min_score, plane))
        self.changed.emit()

    def _on_press(self, layer: Any, event: Any) -> Any:
        position = self.search.plane.to_pixels(event.position)
        clicked = not (yield from dragged(event))
        if clicked and self.hypotheses and len(layer.data) and layer.mode in ("pan_zoom", "select"):
            self.on_click(_nearest_outline(self.hypotheses, position) + 1)


def _nearest_outline(hypotheses: Sequence[Hypothesis], point: Floats) -> int:
    """The index of the nearest or, where outlines run together, of the best."""
    corners = np.array([hypothesis.outline for hypothesis in hypotheses])
    along = np.linspace(corners, np.roll(corners, -1, axis=1), 50, axis=1).reshape(len(corners), -1, 2)
    distances = np.linalg.norm(along - point, axis=2).min(axis=1)
    extent = np.ptp(corners[distances.argmin()], axis=0).max()
    return int(np.argmax(distances <= distances.min() + _SAME_OUTLINE * extent))


def _worth_showing(found: Detections, min_score: float) -> tuple[Hypothesis, ...]:
    fewest = 1 if any(detection.score >= min_score for detection in found) else _FEWEST_WITHOUT_OBJECT
    floor = min(min_score, LOWEST_SCORE)
    return (*found.hypotheses[:fewest], *(other for other in found.hypotheses[fewest:] if other.score >= floor))


def _with_picked(found: list[Detection], picked: list[Detection]) -> list[Detection]:
    """The objects, with the picked objects replacing any in the same place."""
    instances = {edits.predicted(detection): detection for detection in found}
    replaced = pair_by_place(list(instances), list(map(edits.predicted, picked)))
    return [detection for instance, detection in instances.items() if instance not in replaced] + picked
