"""The layers that the plugin has put into a viewer."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Points, Shapes
from psygnal import Signal

from .layer_data import LayerData
from .screen import Caption

_STYLE = ("face_color", "symbol", "size", "edge_color", "edge_width", "colormaps_dict", "color_by")
_FROM_DATA = ("metadata", "contrast_limits", "scale", "translate", "rotate", "shear", "affine", "units")


class OwnLayers:
    """Layers by the name that they were given here. The user may rename, restyle or delete any of them."""

    captioned = Signal()
    """The captions, or whether they are to be shown, have changed."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._captions: dict[str, Sequence[Caption]] = {}
        self._viewer = viewer
        self._styles: dict[str, dict[str, Any]] = {}
        self._layers: WeakValueDictionary[str, Layer] = WeakValueDictionary()

    def __contains__(self, layer: Layer) -> bool:
        return layer in self._layers.values()

    def get(self, name: str) -> Any:
        """The layer, or None if it is not in the viewer."""
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def put(self, name: str, content: LayerData, *, below: Layer | None = None, **initial: Any) -> Any:
        """Update the layer, or add it with the `initial` options too. The selected layer stays selected."""
        layer = self.get(name)
        old_style = self._styles.get(name, {})
        self._styles[name] = _style(content)
        if layer is not None and layer.ndim == len(content.options["units"]):
            _update(layer, content, old_style)
            return layer
        self.remove(name)
        layers = self._viewer.layers
        selected = list(layers.selection)
        camera = self._viewer.scene.camera
        centre = camera.center
        zoom = camera.zoom
        layer = Layer.create(content.data, {"name": name, **content.options, **initial}, content.kind)
        self._layers[name] = layer
        if isinstance(layer, Points | Shapes):
            layer.text.events.visible.connect(self._on_text_switched)
        layers.append(layer)
        if len(layers) > 1:  # napari resets the view when a layer brings a new axis.
            camera.center = centre
            camera.zoom = zoom
        if below in layers:  # Inserting it there makes napari's layer list print warnings.
            layers.move(len(layers) - 1, layers.index(below))
        if selected:
            layers.selection.select_only(selected[0])
            layers.selection.update(selected)
        return layer

    def put_unless_empty(self, name: str, content: LayerData, *, below: Layer | None = None) -> None:
        """As `put`, but add no layer that has nothing to show."""
        if len(content.data) or self.get(name) is not None:
            self.put(name, content, below=below)

    def caption(self, name: str, captions: Sequence[Caption]) -> None:
        """Give a layer the captions that go with its present data."""
        self._captions[name] = captions
        self.captioned.emit()

    def captions(self) -> list[tuple[Layer, Sequence[Caption]]]:
        """Each layer that has captions, with them, from the top down."""
        found = {self.get(name): captions for name, captions in self._captions.items() if captions}
        return [(layer, found[layer]) for layer in reversed(self._viewer.layers) if layer in found]

    def lift(self, names: Sequence[str], above: Layer) -> None:
        """Move to the top those of the layers that lie below `above`."""
        layers = self._viewer.layers
        ours = [self.get(name) for name in names]
        below = range(layers.index(above) if above in layers else 0)
        if covered := [index for index in below if layers[index] in ours]:
            layers.move_multiple(covered, len(layers))

    def clear(self, *names: str) -> None:
        """Empty the layers. Removing one makes napari collect garbage, which takes up to a second."""
        for name in names:
            layer = self.get(name)
            self.caption(name, ())
            if isinstance(layer, Image):
                _set_pixels(layer, np.zeros((1,) * layer.ndim + layer.data.shape[layer.ndim :], layer.dtype))
            elif layer is not None and len(layer.data):
                layer.data = layer.data[:0]

    def remove(self, *names: str) -> None:
        for name in names:
            if (layer := self.get(name)) is not None:
                self._viewer.layers.remove(layer)

    def _on_text_switched(self) -> None:
        self.captioned.emit()


def _set_pixels(layer: Image, data: Any) -> None:
    """The sliders follow a new shape only while the layer is visible."""
    visible = layer.visible
    layer.visible = True
    layer.data = data
    layer.visible = visible


def _style(content: LayerData) -> dict[str, Any]:
    """The style of the elements, for the kinds of layer that keep it when their elements only move."""
    if content.kind not in ("points", "vectors"):
        return {}
    return {name: content.options[name] for name in _STYLE if name in content.options} | {"count": len(content.data)}


def _update(layer: Any, content: LayerData, old_style: dict[str, Any]) -> None:
    """Each assignment redraws the layer, so what has not changed is left alone."""
    data, options, kind = content
    only_moves = bool(old_style) and old_style["count"] == len(layer.data) == len(data)
    if kind in ("points", "shapes"):
        layer.selected_data = set()
    if kind == "tracks":
        layer.color_by = "track_id"  # Setting the data drops all other features.
    if kind == "shapes":
        layer.data = []
        layer.add(data, shape_type=options["shape_type"])
    elif kind == "image":
        _set_pixels(layer, data)
    else:
        layer.data = data
    for name in _FROM_DATA:
        if name in options and not np.array_equal(getattr(layer, name), options[name]):
            setattr(layer, name, options[name])
    if "features" in options:
        layer.features = options["features"]
    for name in _STYLE if len(data) else ():
        if name in options and not (only_moves and np.array_equal(old_style.get(name, ()), options[name])):
            setattr(layer, name, options[name])
