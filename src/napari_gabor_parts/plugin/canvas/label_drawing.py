"""The layers that show the editor's objects and ruler. Deleting any of them loses nothing."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from ...arrays import Floats
from ...labels import Instance, Landmarks
from ...merging import Conflict
from ...places import bounds
from ...specimens import holds_object, is_bare_box
from ..state import edits
from ..state.editor import Editor
from ..state.targets import Spot
from . import layer_data, object_layers
from .display import ImageDisplay
from .layers import OwnLayers
from .plane import LayerPlane
from .screen import Caption

POINTS = "labels"
LINES = "lines"
THEIRS = "their points"
DISTANT = "distant objects"

_MOST_POINTS = 3000  # napari takes a tenth of a second to redraw many more.
_LINE_WIDTH = 1.6  # screen pixels
_MAGENTA = (1.0, 0.3, 1.0, 1.0)
RULER = "ruler"
_RED = (1.0, 0.3, 0.25, 1.0)


class LabelDrawing:
    """Draws the objects on view: their points, their lines and captions, and the other side of any conflict.

    Attributes
    ----------
    objects : list of Instance
        Those that are drawn in full. Among hundreds, they are the nearest to the middle of the view.
    spots : list of Spot
        What each row of the Points layer is.
    """

    def __init__(self, viewer: ViewerModel, layers: OwnLayers, editor: Editor) -> None:
        self.spots: list[Spot] = []
        self.objects: list[Instance] = []
        self._detailed: tuple[Floats, float] | None = None
        self._viewer = viewer
        self._layers = layers
        self._editor = editor
        viewer.scene.camera.events.zoom.connect(self._keep_lines_thin)

    def close(self) -> None:
        self._viewer.scene.camera.events.zoom.disconnect(self._keep_lines_thin)
        self.clear()

    def clear(self) -> None:
        self.spots = []
        self.objects = []
        self._detailed = None
        self._layers.clear(POINTS, LINES, THEIRS, DISTANT)

    def draw(self, plane: LayerPlane) -> Any:
        """Draw everything, and return the Points layer."""
        landmarks = self._editor.project.landmarks
        self.objects, distant = self._near_and_distant(plane)
        handles = self.objects
        if any(map(is_bare_box, handles)):
            landmarks = Landmarks(landmarks.names + edits.CORNERS)
            handles = list(map(edits.with_corners, handles))
        content = object_layers.landmark_points([(plane, instance) for instance in handles], landmarks, plane)
        if len(distant):
            content.options["metadata"] = {}  # It is not all of the image's labels, so it must not be saved as them.
        layer = self._layers.put(POINTS, content)
        self.spots = [Spot(instance.name, index) for instance in handles for index in instance.placed]
        dots = layer_data.dots(distant, "cyan", plane, size=max(plane.shape) / 200, canvas_size_limits=(3, 7))
        self._layers.put_unless_empty(DISTANT, dots, below=layer)
        self.draw_lines(self.objects, plane)
        self._draw_conflicts(plane)
        return layer

    def is_off_centre(self, plane: LayerPlane) -> bool:
        """Whether the view has moved towards objects that are drawn only as dots."""
        if self._detailed is None:
            return False
        middle, reach = self._detailed
        return math.dist(plane.middle_of_view(self._viewer), middle) > reach / 3

    def draw_lines(self, objects: Sequence[Instance], plane: LayerPlane) -> None:
        editor = self._editor
        unfinished = (editor.target.instance, editor.target.curve) if editor.target and editor.tracing else None
        # In a film, the colour tells the identity.
        highlighted = editor.selected if len(objects) > 1 and editor.image.frame is None else None
        content = object_layers.outlines(objects, editor.project.landmarks, plane, unfinished, highlighted)
        content.options["edge_width"] = self._line_width(plane.layer)
        captions = object_layers.object_captions(objects, plane)
        put = self._layers.put if captions else self._layers.put_unless_empty
        put(LINES, content, below=self._layers.get(POINTS))
        self._layers.caption(LINES, captions)

    def draw_names(self, plane: LayerPlane) -> None:
        """Show the names of the current object's parts, or else the last object's."""
        objects = list(filter(holds_object, self.objects))
        current = self._editor.current_object
        named = [instance for instance in objects if instance is current] or objects[-1:]
        landmarks = self._editor.project.landmarks
        captions = object_layers.name_captions(named[0], landmarks, plane) if named else []
        self._layers.caption(POINTS, captions)

    def _near_and_distant(self, plane: LayerPlane) -> tuple[list[Instance], Floats]:
        """The objects to draw in full, and the (n, 2) middles of the others."""
        objects = self._editor.objects
        count = max(_MOST_POINTS // max(len(self._editor.project.landmarks), 4), 1)
        self._detailed = None
        if len(objects) <= count:
            return list(objects), np.empty((0, 2))
        middle = plane.middle_of_view(self._viewer)
        centres = np.mean(list(map(bounds, objects)), axis=1)
        distances = np.nan_to_num(np.hypot(*(centres - middle).T))
        reach = float(np.partition(distances, count - 1)[count - 1])
        self._detailed = (middle, reach)
        is_near = distances <= reach
        return list(compress(objects, is_near)), centres[~is_near]

    def _draw_conflicts(self, plane: LayerPlane) -> None:
        project = self._editor.project
        points: list[Floats] = []
        captions = []
        for conflict in project.document.conflicts:
            if conflict.image == self._editor.image and (parts := _their_parts(conflict, project.landmarks)):
                points += [point for part in parts.values() for point in part]
                for name, part in parts.items():  # Without their names, two swapped landmarks would look like ours.
                    first = plane.embed(part[0])
                    captions.append(Caption(f"their {name}", first, first, _MAGENTA))
        style = {"size": max(plane.shape) / 45, "canvas_size_limits": (4, 13), "symbol": "ring"}
        self._layers.put_unless_empty(THEIRS, layer_data.dots(points, "magenta", plane, **style))
        self._layers.caption(THEIRS, captions)

    def _line_width(self, layer: Any) -> float:
        return _LINE_WIDTH / (self._viewer.scene.camera.zoom * abs(layer.scale[-1]))

    def _keep_lines_thin(self) -> None:
        """A line that grew with the zoom would hide the edge that it traces."""
        if (layer := self._layers.get(LINES)) is not None and len(layer.data):
            width = self._line_width(layer)
            if not 0.75 < width / layer.edge_width < 1.33:
                layer.edge_width = width


def _their_parts(conflict: Conflict, landmarks: Landmarks) -> dict[str, Floats]:
    """The (n, 2) points of their version of each landmark, curve or box that is in dispute."""
    if (theirs := conflict.theirs) is None:
        return {}
    parts = [(landmarks.names[index], theirs.points[[index]]) for index in theirs.placed]
    parts += [(name, trace.points) for name, trace in theirs.traces.items()]
    if theirs.box is not None:
        parts.append(("box", theirs.box))
    return {name: points for name, points in parts if conflict.ours is None or name in conflict.parts}


class RulerLayer:
    """The line that is being measured by two clicks, or else the line that gave the image its scale.

    Its `ends` are the points clicked so far, or None when nobody is measuring. A third click starts again.
    """

    changed = Signal()

    def __init__(self, layers: OwnLayers, editor: Editor, display: ImageDisplay) -> None:
        self.ends: list[Floats] | None = None
        self._layers = layers
        self._editor = editor
        self._display = display
        self._drawn: object = None
        display.shown.connect(self.stop)
        display.moved.connect(self._draw)
        editor.changed.connect(self._draw)

    @property
    def measuring(self) -> bool:
        return self.ends is not None and len(self.ends) < 2

    @property
    def measured(self) -> Floats | None:
        """(2, 2) the ends, once both are clicked."""
        return np.array(self.ends) if self.ends is not None and len(self.ends) == 2 else None

    def start(self) -> None:
        self._set([])

    def stop(self) -> None:
        self._set(None)

    def click(self, point: Floats) -> None:
        self._set([*self.ends, point] if self.ends and self.measuring else [point])

    def close(self) -> None:
        self._editor.changed.disconnect(self._draw)
        self._layers.clear(RULER)

    def _set(self, ends: list[Floats] | None) -> None:
        self.ends = ends
        self._drawn = None
        self._draw()
        self.changed.emit()

    def _draw(self) -> None:
        plane = self._display.plane
        document = self._editor.project.document
        scale = document.scale_of(self._editor.image)
        line = document.file_record(self._editor.image).ruler
        if self._drawn == (plane, line, scale):
            return
        self._drawn = (plane, line, scale)
        ends = np.array(self.ends if self.ends is not None else line or [])
        if plane is None or not len(ends):
            self._layers.clear(RULER)
            return
        ends = ends[[0, -1]]
        width = 1.5 * layer_data.line_width(plane, [ends])
        length = math.dist(*ends)
        along = (ends[1] - ends[0]) / length if length else np.array([0.0, 1.0])
        across = along[::-1] * (1, -1) * 5 * width
        segments = np.array([ends, *([end - across, end + across] for end in ends)])
        self._layers.put(RULER, layer_data.lines(segments, np.tile(_RED, (3, 1)), plane, width))
        text = f"{length:.1f} px"
        if self.ends is None and scale is not None:
            text = f"{length * scale.per_pixel:.4g} {scale.unit}"
        middle = ends.mean(axis=0)
        caption = Caption(text, plane.embed(middle), plane.embed(middle + across), _RED)
        self._layers.caption(RULER, [caption] if length else [])
