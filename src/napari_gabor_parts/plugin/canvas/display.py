"""Keeping the image that is being labelled on screen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image
from psygnal import Signal

from ...arrays import Pixels, Sliceable
from ...errors import ImageError
from ...io.images import open_image
from ...labels import ImageRef
from ..state.editor import Editor
from .frames import FrameReader
from .framing import Framing
from .layer_data import LayerData
from .layer_files import IMAGES
from .layers import OwnLayers
from .plane import PIXEL_SIZE, LayerPlane, LayerStack

IMAGE = "image"
_MOST_PIXELS_HELD = 4096**2
_CONTRAST_QUANTILES = (0.001, 0.999)  # Hot pixels would set the extremes, and leave the image black.
_SAMPLE_SIDE = 256


class ImageDisplay:
    """Shows the editor's image: a file in a layer of our own, or a frame of the user's `stack` by moving its slider.

    Attributes
    ----------
    plane : LayerPlane or None
        Where the image is. None if it cannot be read, and `error` then says why.
    caution : str
        What the user should know about how it was read.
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
        self.frames = FrameReader() if stack is None else FrameReader.of(stack.path)
        self._viewer = viewer
        self._layers = layers
        self._editor = editor
        self._framing = Framing(viewer)
        self._is_changing = False
        self._image = editor.image
        self._pixels: tuple[LayerPlane, Sliceable] | None = None
        self._user_limits: dict[int, list[float]] = {}
        self._fitted_limits: tuple[int, list[float]] | None = None
        editor.pixels = self.pixels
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
        """The pixels that the user sees: of several channels, only the channel on view."""
        if self.plane is None:
            raise ImageError(self.error)
        if self._pixels is None or self._pixels[0] is not self.plane:
            finest = replace(self.plane, channel_axis=None).levels()[0]
            self._pixels = (self.plane, finest if math.prod(self.plane.shape) > _MOST_PIXELS_HELD else finest[:, :])
        return self._pixels[1]

    def show(self) -> None:
        editor = self._editor
        last = self._image
        in_same_film = self.plane is not None and last.path == editor.image.path and last != editor.image
        self._image = editor.image
        self.error = ""
        self._is_changing = True
        try:
            self.plane = self._show_frame(editor.image) or self._show_file(editor.image, last)
            if in_same_film:
                self._framing.follow_animal(self.plane, editor.project.objects(last), editor.objects)
            if editor.selected is not None and editor.current_object is not None:
                self._framing.reveal(self.plane, [editor.current_object])
        except ImageError as error:
            self._layers.clear(IMAGE)
            self.plane = None
            self.error = str(error)
            self.caution = ""
        finally:
            self._is_changing = False
        self.shown.emit()

    def reveal_objects(self) -> None:
        if self.plane is not None and self.plane.layer in self._viewer.layers:
            self._framing.reveal(self.plane, self._editor.objects)

    def _show_frame(self, image: ImageRef) -> LayerPlane | None:
        if self.stack is None or (plane := self.stack.plane_of(image)) is None:
            return None
        self._layers.remove(IMAGE)
        self.caution = ""
        if plane.layer in self._viewer.layers:
            plane = self.stack.plane_of(image, self._at_sliders(plane)) or plane
        else:
            self._viewer.layers.insert(0, plane.layer)
        plane.show(self._viewer.dims)
        return plane

    def _show_file(self, image: ImageRef, last: ImageRef) -> LayerPlane:
        pixels = self.frames.read(image)
        old = self.plane if self.plane is not None and self.plane.layer is self._layers.get(IMAGE) else None
        if old is not None and last.path == image.path:  # The frames of one film keep the view as it is.
            pixel_size = old.layer.metadata.get(PIXEL_SIZE)
            keeps_view = old.shape == pixels.shape[:2]
        else:
            with open_image(image.path) as file:
                pixel_size = file.info.pixel_size
                self.caution = file.remark or ""
            keeps_view = False
            if old is not None:
                self._framing.leave(old, self._editor.project.objects(last))
        layer = self._put(pixels)
        layer.metadata = {IMAGES: (image,), PIXEL_SIZE: pixel_size}
        plane = LayerPlane.on_view(self._viewer.dims, layer, channel_axis=0 if layer.ndim == 3 else None)
        self._fit_contrast(layer, plane.index[0])
        if not keeps_view:
            self._framing.arrive(plane, self._editor.objects)
        return plane

    def _put(self, pixels: Pixels) -> Image:
        rgb = pixels.shape[2:] == (3,) and pixels.dtype == np.uint8
        # Other channels get a slider, which is the only way that one layer can show them.
        data = np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 and not rgb else pixels
        layer = self._layers.get(IMAGE)
        if layer is not None and (layer.rgb, layer.data.ndim, layer.dtype) == (rgb, data.ndim, data.dtype):
            layer.data = data
            return layer
        self._layers.remove(IMAGE)
        self._user_limits = {}
        self._fitted_limits = None
        lowest = next((other for other in self._viewer.layers if other in self._layers), None)
        slider = {"axis_labels": ("channel", "-2", "-1")} if data.ndim == 3 and not rgb else {}
        return self._layers.put(IMAGE, LayerData(data, {"rgb": rgb, **slider}, "image"), below=lowest)

    def _fit_contrast(self, layer: Image, channel: int) -> None:
        """Stretch an image of more than 8 bits, unless the user has set the limits of this channel."""
        if layer.dtype == np.uint8:
            return
        if self._fitted_limits is not None and self._fitted_limits[1] != layer.contrast_limits:
            self._user_limits[self._fitted_limits[0]] = layer.contrast_limits
        pixels = layer.data[channel] if layer.ndim == 3 else layer.data
        step = max(min(pixels.shape) // _SAMPLE_SIDE, 1)
        sample = pixels[::step, ::step].astype(float)
        if (values := sample[np.isfinite(sample)]).size and (least := values.min()) < (most := values.max()):
            low, high = self._user_limits.get(channel) or np.quantile(values, _CONTRAST_QUANTILES)
            layer.contrast_limits_range = min(least, low), max(most, high)
            layer.contrast_limits = (low, high) if low < high else (least, most)
        self._fitted_limits = channel, layer.contrast_limits

    def _on_objects(self) -> None:
        is_still = self._image == self._editor.image and self._image.frame is None
        if is_still and self.plane is not None and self.plane.layer in self._layers:
            self._framing.on_objects(self.plane, self._editor.objects)

    def _at_sliders(self, plane: LayerPlane) -> LayerPlane:
        return plane.at(dict(enumerate(LayerPlane.on_view(self._viewer.dims, plane.layer).index)))

    def _on_layer_event(self, event: Any) -> None:
        moved = event.type in ("scale", "translate", "rotate", "shear", "affine", "units")
        if moved and self.plane is not None and event.sources[0] is self.plane.layer:
            self.moved.emit()

    def _on_slider(self) -> None:
        if self._is_changing or self.plane is None or self.plane.layer not in self._viewer.layers:
            return
        if self._viewer.dims.ndim < self.plane.layer.ndim or (plane := self._at_sliders(self.plane)) == self.plane:
            return
        stack = self.stack_in(plane.layer)
        if stack is not None and stack.image_of(plane) != self._editor.image:
            self._editor.go(stack.image_of(plane))
            return
        self.plane = plane
        if stack is None:
            self._fit_contrast(plane.layer, plane.index[0])
        self.moved.emit()
