"""Keeping the image that is being labelled on screen."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image
from psygnal import Signal

from ...arrays import Pixels, Sliceable
from ...errors import ImageError
from ...io.images import open_image
from ...labels import ImageRef, Instance
from ...specimens import holds_object
from ..state.editor import Editor
from .frames import FrameReader
from .framing import Framing
from .layer_data import LayerData
from .layer_files import IMAGES
from .layers import OwnLayers
from .plane import PIXEL_SIZE, LayerPlane, LayerStack

_QUANTILES = (0.001, 0.999)  # Hot pixels would set the extremes, and leave the picture black.
_SAMPLE_SIDE = 256


class Contrast:
    """Fits each picture to the screen, but keeps the limits of any channel that the user has set."""

    def __init__(self, layer: Image) -> None:
        self.layer = layer
        self._chosen: dict[int, list[float]] = {}
        self._last: tuple[int, list[float]] | None = None

    def fit(self, channel: int) -> None:
        """Call this when the pixels or the channel on view have changed. 8-bit pictures are left as they are."""
        layer = self.layer
        if layer.dtype == np.uint8:
            return
        if self._last is not None and self._last[1] != layer.contrast_limits:
            self._chosen[self._last[0]] = layer.contrast_limits
        pixels = layer.data[channel] if layer.ndim == 3 else layer.data
        step = max(min(pixels.shape) // _SAMPLE_SIDE, 1)
        sample = pixels[::step, ::step].astype(float)
        if (values := sample[np.isfinite(sample)]).size and (least := values.min()) < (most := values.max()):
            low, high = self._chosen.get(channel) or np.quantile(values, _QUANTILES)
            layer.contrast_limits_range = min(least, low), max(most, high)
            layer.contrast_limits = (low, high) if low < high else (least, most)
        self._last = channel, layer.contrast_limits


IMAGE = "image"
_MOST_PIXELS_HELD = 4096**2


class ImageDisplay:
    """Shows the editor's image: a file in a layer of our own, or a frame of a stack by moving its slider.

    Attributes
    ----------
    plane : LayerPlane or None
        Where the image is; None if it cannot be read.
    error : str
        Why it cannot.
    caution : str
        What to know about how it is read.
    stack : LayerStack or None
        The user's layer that is being labelled, if it is not a folder.
    frames : FrameReader
    """

    shown = Signal()
    """Another image is on screen."""
    moved = Signal()
    """The same image lies elsewhere in the viewer."""

    def __init__(self, viewer: ViewerModel, layers: OwnLayers, editor: Editor, stack: LayerStack | None) -> None:
        self.plane: LayerPlane | None = None
        self.error = ""
        self.caution = ""
        self.stack = stack
        self._viewer = viewer
        self._layers = layers
        self._editor = editor
        self._steering = False
        self._contrast: Contrast | None = None
        self._framing = Framing(viewer)
        self._file_shown: Path | None = None
        self._objects_shown: tuple[Instance, ...] = ()
        self._last_image: ImageRef | None = None
        self._shape = (0, 0)
        self._pixel_size: float | None = None
        self.frames = FrameReader() if stack is None else FrameReader.of(stack.path)
        self._picture: tuple[LayerPlane, Sliceable] | None = None
        editor.tracer.pixels = self.pixels
        editor.moved.connect(self.show)
        editor.changed.connect(self._on_objects)
        viewer.dims.events.point.connect(self._on_slider)
        viewer.layers.events.connect(self._on_layer_event)

    def close(self) -> None:
        self.frames.close()
        self._editor.moved.disconnect(self.show)
        self._editor.changed.disconnect(self._on_objects)
        self._viewer.dims.events.point.disconnect(self._on_slider)
        self._viewer.layers.events.disconnect(self._on_layer_event)

    def stack_in(self, layer: Image) -> LayerStack | None:
        """The `stack`, if this is its layer."""
        return self.stack if self.stack is not None and layer is self.stack.plane.layer else None

    def pixels(self) -> Sliceable:
        """The pixels that the person sees: of several channels, only the one on view."""
        if self.plane is None:
            raise ImageError(self.error)
        if self._picture is None or self._picture[0] is not self.plane:
            finest = replace(self.plane, channel_axis=None).levels()[0]
            self._picture = (self.plane, finest if math.prod(self.plane.shape) > _MOST_PIXELS_HELD else finest[:, :])
        return self._picture[1]

    def show(self) -> None:
        image = self._editor.image
        self.error = ""
        self._steering = True
        try:
            self.plane = self._show_frame(image) or self._show_file(image)
        except ImageError as error:
            self._layers.clear(IMAGE)
            self.plane = None
            self.error = str(error)
            self.caution = ""
            self._file_shown = None
        finally:
            self._steering = False
        self._steer_camera()
        self.shown.emit()

    def _steer_camera(self) -> None:
        editor = self._editor
        objects = tuple(filter(holds_object, editor.objects))
        last = self._last_image
        self._last_image = editor.image
        if self.plane is None:
            return
        if last is not None and last.path == editor.image.path and last != editor.image:
            self._framing.keep_up(self.plane, tuple(filter(holds_object, editor.project.objects(last))), objects)
        if selected := next((instance for instance in objects if instance.name == editor.selected), None):
            self._framing.reveal(self.plane, selected)

    def _show_frame(self, image: ImageRef) -> LayerPlane | None:
        if self.stack is None or (plane := self.stack.plane_of(image)) is None:
            return None
        self._layers.remove(IMAGE)
        self._file_shown = None
        self.caution = ""
        if plane.layer in self._viewer.layers:
            plane = self.stack.plane_of(image, self._at_sliders(plane)) or plane
        else:
            self._viewer.layers.insert(0, plane.layer)
        plane.show(self._viewer.dims)
        return plane

    def _show_file(self, image: ImageRef) -> LayerPlane:
        pixels = self.frames.read(image)
        last_file = None if self._layers.get(IMAGE) is None else self._file_shown
        is_new = last_file != image.path  # The frames of one film keep the view as it is.
        if is_new:
            with open_image(image.path) as file:
                self._pixel_size = file.info.pixel_size
                self.caution = file.remark or ""
            if last_file is not None and self.plane is not None:
                self._framing.leave(self.plane, self._objects_shown)
        layer = self._put(pixels)
        if self._contrast is None or self._contrast.layer is not layer:
            self._contrast = Contrast(layer)
        layer.metadata = {IMAGES: (image,), PIXEL_SIZE: self._pixel_size}
        plane = LayerPlane.on_view(self._viewer.dims, layer, channel_axis=0 if layer.ndim == 3 else None)
        self._contrast.fit(plane.index[0])
        self._file_shown = image.path
        self._objects_shown = self._editor.objects
        if is_new or self._shape != plane.shape:
            self._framing.arrive(plane, self._editor.objects)
        self._shape = plane.shape
        return plane

    def _put(self, pixels: Pixels) -> Image:
        rgb = pixels.ndim == 3 and pixels.shape[2] == 3 and pixels.dtype == np.uint8
        # Other channels get a slider, which is the only way that one layer can show them.
        data = np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 and not rgb else pixels
        layer = self._layers.get(IMAGE)
        if layer is not None and (layer.rgb, layer.data.ndim, layer.dtype) == (rgb, data.ndim, data.dtype):
            layer.data = data
            return layer
        self._layers.remove(IMAGE)
        lowest = next((other for other in self._viewer.layers if other in self._layers), None)
        slider = {"axis_labels": ("channel", "-2", "-1")} if data.ndim == 3 and not rgb else {}
        return self._layers.put(IMAGE, LayerData(data, {"rgb": rgb, **slider}, "image"), below=lowest)

    def _on_objects(self) -> None:
        if self.plane is not None and self._file_shown == self._editor.image.path:
            self._objects_shown = self._editor.objects
            if self._editor.image.frame is None:
                self._framing.notice(self.plane, self._editor.objects)

    def _at_sliders(self, plane: LayerPlane) -> LayerPlane:
        return plane.at(dict(enumerate(LayerPlane.on_view(self._viewer.dims, plane.layer).index)))

    def _on_layer_event(self, event: Any) -> None:
        moved = event.type in ("scale", "translate", "rotate", "shear", "affine", "units")
        if moved and self.plane is not None and event.sources[0] is self.plane.layer:
            self.moved.emit()

    def _on_slider(self, event: Any) -> None:
        if self._steering or self.plane is None or self.plane.layer not in self._viewer.layers:
            return
        if self._viewer.dims.ndim < self.plane.layer.ndim:
            return
        plane = self._at_sliders(self.plane)
        if plane.index == self.plane.index:
            return
        stack = self.stack_in(plane.layer)
        if stack is not None and stack.image_of(plane) != self._editor.image:
            self._editor.go(stack.image_of(plane))
        else:
            self.plane = plane
            if stack is None and self._contrast is not None:
                self._contrast.fit(plane.index[0])
            self.moved.emit()
