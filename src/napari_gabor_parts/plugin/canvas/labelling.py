"""The Points layer that is clicked on."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from ... import tracing
from ...arrays import Floats
from ...curves import distances_to
from ..state import edits
from ..state.editor import Editor, prompt
from ..state.targets import Spot
from .display import ImageDisplay
from .label_drawing import POINTS, LabelDrawing, RulerLayer
from .layers import OwnLayers
from .plane import LayerPlane, carry_over
from .screen import Screen, dragged

_REACH = 9  # Screen pixels within which a press takes hold of a point or a curve.


class LabelLayer:
    """Turns clicks and drags into edits, and edits into points.

    In the layer's usual mode a click places the next landmark or continues a curve, a drag on a point or a curve
    moves it, and any other drag pans. Shift keeps a curve from snapping. napari's own tools for points work too.
    """

    refused = Signal(str)

    def __init__(self, viewer: ViewerModel, layers: OwnLayers, editor: Editor, display: ImageDisplay) -> None:
        self.ruler = RulerLayer(layers, editor, display)
        self._viewer = viewer
        self._layers = layers
        self._editor = editor
        self._display = display
        self._drawing = LabelDrawing(viewer, layers, editor)
        self._layer: Any = None
        self._drawn: object = None
        self._highlighted: str | None = None
        self._busy = False
        # While a point is held, nothing is redrawn, or the model's answer would move it from under the mouse.
        self._held = False
        display.shown.connect(self.restore)
        display.moved.connect(self._draw_afresh)
        editor.changed.connect(self._draw)
        viewer.scene.camera.events.center.connect(self._on_pan)

    @property
    def click_refusal(self) -> str:
        """Why a click in the image would not reach the labels, and the remedy. Empty if it would."""
        layer = self._layers.get(POINTS)
        layers = self._viewer.layers
        if self._display.plane is None:
            return ""
        if layer is None or self._display.plane.layer not in layers:
            return "A layer was deleted, but no labels are lost. Click an image in the list to go on."
        return "" if layers.selection.active is layer else f"Select the '{layer.name}' layer to place or move points."

    @property
    def accept_refusal(self) -> str:
        """Why the objects cannot be judged from what is on screen, and the remedy. Empty if they can."""
        plane = self._display.plane
        needed = (self._layers.get(POINTS), None if plane is None else plane.layer)
        if all(layer is not None and layer.visible and layer in self._viewer.layers for layer in needed):
            return ""
        return "The image or its points are not on view. Show their layers, or click the image in the list."

    @property
    def aim(self) -> str | None:
        """The name of what the mouse is about to place, which may be empty. None if it is placing nothing."""
        target = self._editor.target
        if self.click_refusal or self._display.plane is None:
            return None
        if self.ruler.measuring:
            return "ruler"
        if self._held:
            return ""
        if target is None:
            return None
        names = self._editor.project.landmarks.names
        return target.curve or (names[target.landmark] if target.landmark < len(names) else "box")

    def close(self) -> None:
        self._editor.changed.disconnect(self._draw)
        self._viewer.scene.camera.events.center.disconnect(self._on_pan)
        self._listen_to(None)
        self._drawing.close()
        self.ruler.close()

    def restore(self) -> None:
        """Draw the points, in a new layer if the old layer is gone, and select it so that it takes clicks."""
        if self._display.plane is None:
            with self._changing_layer():
                self._drawing.clear()
            return
        self._drawn = None
        self._held = False
        self._draw(create=True)
        self._viewer.layers.selection.active = self._layers.get(POINTS)

    @contextmanager
    def _changing_layer(self) -> Iterator[None]:
        """Within this, the layer's events are not taken for edits, and edits are not drawn."""
        self._busy = True
        try:
            yield
        finally:
            self._busy = False

    def _on_pan(self) -> None:
        if self._display.plane is not None and self._drawing.is_off_centre(self._display.plane):
            self._draw_afresh()

    def _draw_afresh(self) -> None:
        self._drawn = None
        self._draw()

    def _draw(self, *, create: bool = False) -> None:
        plane = self._display.plane
        editor = self._editor
        if self._busy or self._held or plane is None or (self._layers.get(POINTS) is None and not create):
            return
        content = (editor.objects, editor.project.landmarks, editor.project.document.conflicts)
        if content != self._drawn:
            with self._changing_layer():
                layer = self._drawing.draw(plane)
            self._drawn = content
            if all(instance.name != editor.selected for instance in editor.objects):
                editor.selected = None
            if layer is not self._layer:
                self._listen_to(layer)
        elif editor.selected != self._highlighted:
            self._drawing.draw_lines(self._drawing.objects, plane)
        self._highlighted = editor.selected
        self._drawing.draw_names(plane)

    def _listen_to(self, layer: Any) -> None:
        if (old := self._layer) is not None:
            old.mouse_drag_callbacks.remove(self._on_press)
            old.events.data.disconnect(self._on_data)
            old.events.features.disconnect(self._on_features)
            old.selected_data.events.items_changed.disconnect(self._on_selection)
        self._layer = layer
        if layer is not None:
            layer.cursor = "crosshair"
            layer.mouse_drag_callbacks.append(self._on_press)
            layer.events.data.connect(self._on_data)
            layer.events.features.connect(self._on_features)
            layer.selected_data.events.items_changed.connect(self._on_selection)

    def _on_press(self, layer: Any, event: Any) -> Generator[None, None, None]:
        plane = self._display.plane
        if layer.mode != "pan_zoom" or event.button != 1 or plane is None:
            return
        if any(key != "Shift" for key in event.modifiers):
            return
        image = self._editor.image
        start = plane.to_pixels(event.position)
        reach = _REACH / Screen(self._viewer, plane.layer).zoom
        row = self._row_near(start, reach, layer, plane)
        curve = None if row is not None or self._editor.tracing else self._curve_near(start, reach)
        spot = curve if row is None else self._drawing.spots[row]
        grip = 0 if row is None else self._pixels(layer, row, plane) - start

        def follow_mouse() -> None:
            point = plane.to_pixels(event.position) + grip
            if self._held and row is not None:
                layer.data[row] = plane.embed(point)
                layer.refresh(thumbnail=False, extent=False)
            elif self._held and curve is not None:
                self._preview(curve, start, point, plane)

        self._held = spot is not None
        try:
            # While a click is awaited, a slow one beside a point must not move that point.
            fine = row is not None and self._editor.target is None
            moved = yield from dragged(event, None if spot is None else follow_mouse, fine=fine)
        finally:
            self._held = False
        end = plane.to_pixels(event.position) + grip
        snap = not event.modifiers
        if image == self._editor.image:
            if not moved:
                self._click(start, snap, reach, row, curve)
            elif curve is not None:
                self._editor.drag_trace(curve, start, end, snap=snap)
            elif spot is not None:
                self._editor.drag(spot, end)
        self._draw()

    def _click(self, point: Floats, snap: bool, reach: float, row: int | None, curve: Spot | None) -> None:
        editor = self._editor
        if self.ruler.ends is not None:
            self.ruler.click(point)
        elif editor.target is None or self._means_to_select(row):
            self._layer.selected_data = set() if row is None else {row}
            if row is None:
                editor.selected = None if curve is None else curve.instance
            editor.aim(None)
        elif ((point >= -0.5) & (point < np.array(self._display.pixels().shape[:2]) - 0.5)).all():
            editor.click(point, snap=snap, reach=reach)

    def _preview(self, spot: Spot, grip: Floats, point: Floats, plane: LayerPlane) -> None:
        """Bend the curve with the mouse. It snaps only on release."""
        curve = self._editor.curve(spot.curve)
        objects = list(self._drawing.objects)
        for index, instance in enumerate(objects):
            if instance.name == spot.instance and (trace := instance.traces.get(curve.name)) is not None:
                bent = replace(trace, points=tracing.pulled(trace.points, curve, grip, point, None))
                objects[index] = edits.with_trace(instance, curve.name, bent)
        self._drawing.draw_lines(objects, plane)

    def _means_to_select(self, row: int | None) -> bool:
        """Once the model has completed an object, a click on another object's point selects that object."""
        target = self._editor.target
        if row is None or target is None:
            return False
        return target in self._drawing.spots and self._drawing.spots[row].instance != target.instance

    def _on_data(self, event: Any) -> None:
        """Take over what napari's own tools have done to the layer."""
        plane = self._display.plane
        layer = event.source
        if self._busy or plane is None:
            return
        self._held = event.action not in ("added", "changed", "removed")
        if self._held:
            return
        rows = list(event.data_indices)
        self._drawn = None
        spots = self._drawing.spots
        with self._changing_layer():
            if event.action == "removed":
                self._editor.move(dict.fromkeys([spots[row] for row in rows] or spots))
            elif len(layer.data) > len(spots):
                self._take_clicks(layer, range(len(spots), len(layer.data)), plane)
            elif len(layer.data) == len(spots):
                self._take_moves(layer, rows, plane)

    def _on_features(self) -> None:
        """This is the last event of each of napari's edits. napari would overwrite anything drawn before it."""
        if self._drawn is None:
            self._draw()

    def _take_clicks(self, layer: Any, rows: range, plane: LayerPlane) -> None:
        for row in rows:
            if self._editor.target is None:
                self.refused.emit(prompt(self._editor))
                return
            self._editor.click(self._pixels(layer, row, plane))

    def _take_moves(self, layer: Any, rows: list[int], plane: LayerPlane) -> None:
        points = {instance.name: edits.with_corners(instance).points for instance in self._drawing.objects}
        moves = {self._drawing.spots[row]: self._pixels(layer, row, plane) for row in rows}
        moves = {spot: to for spot, to in moves.items() if not np.allclose(to, points[spot.instance][spot.landmark])}
        if len(moves) == 1:
            self._editor.drag(*moves.popitem())
        elif moves:
            self._editor.move(moves)

    def _on_selection(self) -> None:
        if (layer := self._layers.get(POINTS)) is not None:
            names = {self._drawing.spots[row].instance for row in layer.selected_data if row < len(self._drawing.spots)}
            selected = names.pop() if len(names) == 1 else None
            if selected != self._editor.selected and not (self._busy or self._held):
                self._editor.selected = selected
                self._editor.changed.emit()

    def _row_near(self, point: Floats, reach: float, layer: Any, plane: LayerPlane) -> int | None:
        if not self._drawing.spots:
            return None
        # The layer lies exactly over the image, unless the user has moved it.
        place = carry_over(plane.embed(point), plane.layer, layer)
        distances = np.hypot(*(layer.data - place)[:, list(plane.axes)].T)
        return int(distances.argmin()) if distances.min() <= reach else None

    def _curve_near(self, point: Floats, reach: float) -> Spot | None:
        nearest = None
        for instance in self._drawing.objects:
            for name, trace in instance.traces.items():
                if (distance := distances_to(point[None], trace.points, self._editor.curve(name).closed)[0]) <= reach:
                    nearest = Spot(instance.name, curve=name)
                    reach = distance
        return nearest

    @staticmethod
    def _pixels(layer: Any, row: int, plane: LayerPlane) -> Floats:
        return carry_over(layer.data[row], layer, plane.layer)[list(plane.axes)]
