"""The 2-D planes of an Image layer: their pixels, their coordinates in the viewer, and their names as frames."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import Dims, ViewerModel
from napari.layers import Image, Layer
from numpy.typing import ArrayLike

from ...arrays import Floats, Pixels, Sliceable
from ...errors import ImageError
from ...io.image_names import absolute
from ...io.images import read_image
from ...labels import ImageRef, Scale
from ...settings import TrainSettings
from ..state.catalogue import Catalogue, Reader
from .layer_files import IMAGES, count_colours, file_of

PIXEL_SIZE = "pixel_size_um"
_CHANNEL_AXES = ("c", "channel", "channels")
_PLACEMENT = ("scale", "translate", "rotate", "shear", "units", "axis_labels")


@dataclass(frozen=True)
class LayerPlane:
    """A 2-D image in a layer of any kind: RGB, multiscale, lazy or with more than two axes.

    Attributes
    ----------
    axes : (int, int)
        The layer's axes of rows and of columns.
    index : tuple of int
        The position on each of the layer's axes; 0 on those two.
    channel : int, optional
        The one colour of an RGB layer to use.
    channel_axis : int, optional
        An axis of the layer whose planes are all used together, as channels.
    """

    layer: Image
    axes: tuple[int, int]
    index: tuple[int, ...]
    channel: int | None = None
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        if self.channel is not None and not (self.layer.rgb and 0 <= self.channel < count_colours(self.layer)):
            raise ImageError(f"channel must be a colour of an RGB layer, and {self.layer.name} has no {self.channel}.")
        if self.channel_axis is not None and (self.layer.rgb or self.channel_axis not in self.other_axes):
            raise ImageError(f"Axis {self.channel_axis} of {self.layer.name} cannot hold channels. Choose a slider's.")

    @classmethod
    def first(cls, layer: Image) -> "LayerPlane":
        """The first plane across the layer's last two axes."""
        return cls(layer, (layer.ndim - 2, layer.ndim - 1), (0,) * layer.ndim)

    @classmethod
    def on_view(
        cls, dims: Dims, layer: Image, channel: int | None = None, channel_axis: int | None = None
    ) -> "LayerPlane":
        """The plane that the sliders are at."""
        rows, cols = displayed_axes(dims, layer)
        position = np.clip(np.round(layer.world_to_data(dims.point)), 0, np.array(layer.data.shape[: layer.ndim]) - 1)
        index = tuple(0 if axis in (rows, cols) else int(at) for axis, at in enumerate(position))
        return cls(layer, (rows, cols), index, channel, channel_axis)

    @property
    def other_axes(self) -> list[int]:
        return [axis for axis in range(len(self.index)) if axis not in self.axes]

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns at full resolution."""
        return self.layer.data.shape[self.axes[0]], self.layer.data.shape[self.axes[1]]

    def at(self, positions: dict[int, Any]) -> "LayerPlane":
        """The plane at other positions on some axes."""
        return replace(self, index=tuple(int(positions.get(axis, at)) for axis, at in enumerate(self.index)))

    def in_colour(self, channel: int | str | None) -> "LayerPlane":
        """The plane of one channel, if the layer is RGB or has a slider of channels. Any other is unchanged."""
        if self.channel is not None or not isinstance(channel, int):
            return self
        if self.layer.rgb:
            return replace(self, channel=channel)
        axis = self._slider_of_channels if self.channel_axis is None else self.channel_axis
        if axis is None or channel >= self.layer.data.shape[axis]:
            return self
        return replace(self.at({axis: channel}), channel_axis=None)

    @property
    def channel_on_view(self) -> int | None:
        """Which of several colours or channels this plane is; None if it holds them all."""
        if self.channel is not None or self.channel_axis is not None:
            return self.channel
        return None if (axis := self._slider_of_channels) is None else self.index[axis]

    @property
    def _slider_of_channels(self) -> int | None:
        if (file := file_of(self.layer)) is not None:
            return file.channel_axis
        named = (axis for axis in self.other_axes if self.layer.axis_labels[axis].casefold() in _CHANNEL_AXES)
        return next(named, None)

    @property
    def image(self) -> ImageRef | None:
        """The image in a file that this plane shows, or is a channel or focal plane of; None if that is not known."""
        if images := self.layer.metadata.get(IMAGES):
            return images[self.index[0] if len(images) > 1 else 0]
        file = file_of(self.layer) if self.axes == (self.layer.ndim - 2, self.layer.ndim - 1) else None
        return None if file is None else file.image_at(self.index)

    def levels_for(self, trained: TrainSettings) -> list[Sliceable]:
        """`levels`, of the channel and focal plane that a model was trained on as far as the layer knows them."""
        if self.channel is not None or (trained.channel is None and trained.plane is None):
            return self.levels()
        if not self.layer.multiscale and (image := self.image) is not None:
            return [read_image(image, channel=trained.channel, plane=trained.plane)]
        return self.in_colour(trained.channel).levels()

    def levels(self) -> list[Sliceable]:
        """The image at each of the layer's resolutions, finest first. No pixel is read yet."""
        levels = list(self.layer.data) if self.layer.multiscale else [self.layer.data]
        # Levels that are also downsampled along a slider do not contain this plane.
        same = [level for level in levels if all(level.shape[a] == levels[0].shape[a] for a in self.other_axes)]
        lazy = [_LazyPlane(level, self) for level in same]
        return [plane[:, :] if isinstance(plane.data, np.ndarray) else plane for plane in lazy]

    def pixels(self) -> Pixels:
        """The whole image, in memory."""
        return np.asarray(self.levels()[0][:, :])

    @property
    def pixel_size(self) -> float | None:
        """In micrometres: from the layer's scale if its unit is a length, or else from its metadata."""
        unit = self.layer.units[self.axes[1]]
        if not unit.is_compatible_with("um"):
            return self.layer.metadata.get(PIXEL_SIZE)
        return float((abs(self.layer.scale[self.axes[1]]) * unit).to("um").magnitude)

    @property
    def scale(self) -> Scale | None:
        """The size of a pixel by the layer's own scale and unit; None if it has neither."""
        height, width = (abs(self.layer.scale[axis]) * self.layer.units[axis] for axis in self.axes)
        aspect = float((height / width).to("").magnitude) if height.is_compatible_with(width) else 1.0
        if width.is_compatible_with("um"):
            return Scale(float(width.to("um").magnitude), "um", aspect)
        return None if width.magnitude == aspect == 1 else Scale(float(width.magnitude), "", aspect)

    @property
    def metadata(self) -> dict[str, Any]:
        """For a layer drawn over this plane: the image files that it lies in, if they are known."""
        if IMAGES in self.layer.metadata:
            return {IMAGES: self.layer.metadata[IMAGES]}
        path = self.layer.source.path
        return {IMAGES: (ImageRef(absolute(path)),)} if path and self.layer.ndim == 2 else {}

    def embed(self, points: ArrayLike) -> Floats:
        """(..., 2) pixels of this plane as (..., ndim) coordinates of the layer."""
        points = np.asarray(points, dtype=float)
        embedded = np.tile(np.array(self.index, dtype=float), (*points.shape[:-1], 1))
        embedded[..., list(self.axes)] = points
        return embedded

    def to_pixels(self, world: ArrayLike) -> Floats:
        """A position in the viewer as (row, col)."""
        return np.asarray(self.layer.world_to_data(world))[list(self.axes)]

    def to_world(self) -> Floats:
        """The layer's whole transform, as one homogeneous matrix."""
        ndim = len(self.index)
        origin = self.layer.data_to_world(np.zeros(ndim))
        matrix = np.eye(ndim + 1)
        matrix[:-1, :-1] = np.transpose([np.subtract(self.layer.data_to_world(step), origin) for step in np.eye(ndim)])
        matrix[:-1, -1] = origin
        return matrix

    def middle_of_view(self, viewer: ViewerModel) -> Floats:
        """The (row, col) in the middle of the canvas."""
        return self.to_pixels([*viewer.dims.point[:-2], *viewer.scene.camera.center[-2:]])

    def placement(self) -> dict[str, Any]:
        """The options that lay another layer exactly over this layer."""
        options = {name: getattr(self.layer, name) for name in _PLACEMENT}
        return options | {"affine": self.layer.affine.affine_matrix.copy()}

    def field_of_view(self, viewer: ViewerModel) -> tuple[int, int, int, int]:
        """First row, first column, end row and end column of what the canvas shows."""
        height, width = viewer.canvas.size
        corners = [self.to_pixels(viewer.canvas_to_world((y, x))) for y in (0, height) for x in (0, width)]
        top, left = np.clip(np.floor(np.min(corners, axis=0)), 0, self.shape).astype(int).tolist()
        bottom, right = np.clip(np.ceil(np.max(corners, axis=0)), 0, self.shape).astype(int).tolist()
        if top == bottom or left == right:
            raise ImageError(f"None of {self.layer.name} is in view. Move to it, or search the whole image.")
        return top, left, bottom, right

    def show(self, dims: Dims) -> None:
        """Move the sliders to this plane."""
        world = self.layer.data_to_world(self.index)
        for axis in self.other_axes:
            dims.set_point(dims.ndim - self.layer.ndim + axis, world[axis])


def displayed_axes(dims: Dims, layer: Layer) -> list[int]:
    """The layer's two axes that lie across the screen."""
    offset = dims.ndim - layer.ndim
    return sorted([axis - offset for axis in dims.order if axis >= offset][-2:])


def carry_over(coordinates: ArrayLike, source: Layer, image: Layer) -> Floats:
    """One point of a layer in the data coordinates of another, whatever their transforms and units."""
    world = np.array(source.data_to_world(coordinates), dtype=float)
    for axis in range(-min(source.ndim, image.ndim), 0):
        if source.units[axis].is_compatible_with(image.units[axis]):
            world[axis] *= (1 * source.units[axis]).to(image.units[axis]).magnitude
    return np.asarray(image.world_to_data(world))


class _LazyPlane:
    """Reads only the rows and columns that are asked for, with channels last and no alpha."""

    def __init__(self, data: Any, plane: LayerPlane) -> None:
        self.data = data
        self._plane = plane
        self._rgb = plane.layer.rgb
        channels = [] if plane.channel_axis is None else [data.shape[plane.channel_axis]]
        channels += [count_colours(plane.layer)] if self._rgb and plane.channel is None else []
        self.shape = (*(data.shape[axis] for axis in plane.axes), *channels)
        self.ndim = len(self.shape)
        self.dtype = data.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> Pixels:
        plane = self._plane
        where: list[int | slice] = list(plane.index)
        where[plane.axes[0]], where[plane.axes[1]] = key[:2]
        if self._rgb:
            where.append(slice(self.shape[-1]) if plane.channel is None else plane.channel)
        if plane.channel_axis is None:
            return np.asarray(self.data[tuple(where)])
        where[plane.channel_axis] = slice(None)
        position = sum(axis < plane.channel_axis for axis in plane.axes)
        return np.moveaxis(np.asarray(self.data[tuple(where)]), position, -1)


class LayerStack:
    """The planes of an Image layer, named as the frames of a file.

    That is the layer's own file if it shows that file's pixels, so that the labels also serve the command line.
    Otherwise it is a name in `folder` that no file has, and every position of the sliders is a frame.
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
        return Catalogue(folder, (ImageRef(self.path, frame) for frame in frames), self.reader)
