"""The planes of a layer that is already open, as images to label."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Pixels
from ...io.images import read_image
from ...labels import ImageRef
from ..state.catalogue import Catalogue, Reader
from .layer_files import file_of
from .plane import LayerPlane


class LayerStack:
    """The planes of an Image layer, named as the frames of a file.

    That is the layer's own file if it shows that file's pixels, so that the labels also serve the command line.
    Otherwise it is a name in `folder` that no file has, and every position of the sliders is a frame.

    Attributes
    ----------
    has_file : bool
    """

    def __init__(self, plane: LayerPlane, folder: Path) -> None:
        self.plane = plane
        file = file_of(plane.layer) if plane.image is not None else None
        self.has_file = file is not None
        if file is None:
            self.path = folder / (re.sub(r"[^\w.\- ]", "_", plane.layer.name) + ".layer")
            self._axes = [axis for axis in plane.other_axes if axis != plane.channel_axis]
        else:
            self.path = file.path
            self._axes = [] if file.frame_axis is None else [file.frame_axis]
        self._shape = [plane.layer.data.shape[axis] for axis in self._axes]
        self._count = math.prod(self._shape)

    @property
    def time_axis(self) -> int:
        return (self._axes or self.plane.other_axes)[0]

    def film_on_view(self, plane: LayerPlane) -> list[ImageRef]:
        """The frames along the first slider, with any others where they are in `plane`."""
        if self._count == 1:
            return [ImageRef(self.path)]
        return [self.image_of(plane.at({self.time_axis: frame})) for frame in range(self._shape[0])]

    def image_of(self, plane: LayerPlane) -> ImageRef:
        if self._count == 1:
            return ImageRef(self.path)
        return ImageRef(self.path, int(np.ravel_multi_index([plane.index[axis] for axis in self._axes], self._shape)))

    def plane_of(self, image: ImageRef, like: LayerPlane | None = None) -> LayerPlane | None:
        """None for an image that is not in this layer. Sliders that do not choose the frame are as in `like`."""
        if image.path != self.path or (image.frame or 0) >= self._count:
            return None
        positions = np.unravel_index(image.frame or 0, self._shape)
        return (like or self.plane).at(dict(zip(self._axes, positions, strict=True)))

    def read(self, image: ImageRef, **choices: Any) -> Pixels:
        """With the `channel` and `plane` of `read_image`."""
        plane = None if self.has_file else self.plane_of(image)
        return read_image(image, **choices) if plane is None else plane.in_colour(choices.get("channel")).pixels()

    @property
    def reader(self) -> Reader:
        return read_image if self.has_file else self.read

    def catalogue(self, folder: Path) -> Catalogue:
        frames = range(self._count) if self._count > 1 else [None]
        images = (ImageRef(self.path, frame) for frame in frames)
        return Catalogue(folder, images, self.reader)
