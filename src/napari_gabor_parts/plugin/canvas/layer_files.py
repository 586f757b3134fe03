"""What the file behind a layer says about it: which sliders are its frames and channels, and which colour is alpha."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image

from ...errors import ImageError
from ...io.image_names import absolute
from ...io.images import ImageInfo, header_if_any, open_image
from ...labels import ImageRef

T = TypeVar("T")

IMAGES = "image_files"
"""The metadata that says which image a layer shows or, if there are several, which along its first axis."""

_PATCH = 256
_LEAST_OPAQUE = 0.25


class LayerFile(NamedTuple):
    """The file whose pixels a layer shows, and the layer's axes of its frames and channels, if it has several."""

    path: Path
    frame_axis: int | None
    channel_axis: int | None

    def image_at(self, index: Sequence[int]) -> ImageRef:
        return ImageRef(self.path, None if self.frame_axis is None else index[self.frame_axis])


def _cached_per_layer(function: Callable[[Image], T]) -> Callable[[Image], T]:
    """Cache the result until the layer's data is replaced."""
    known: WeakKeyDictionary[Image, tuple[Any, T]] = WeakKeyDictionary()

    @wraps(function)
    def cached(layer: Image) -> T:
        if layer not in known or known[layer][0] is not layer.data:
            known[layer] = (layer.data, function(layer))
        return known[layer][1]

    return cached


@_cached_per_layer
def file_of(layer: Image) -> LayerFile | None:
    """The layer's file, if the layer has its frames and channels, and a sample of their pixels agrees."""
    info = _header(layer)
    shape = layer.data.shape[: layer.ndim]
    if info is None or info.shape != tuple(shape[-2:]):
        return None
    path = absolute(layer.source.path)
    in_time = info.time_points > 1
    sizes = {"frame": info.frames, "plane": info.planes if in_time else 1, "channel": 1 if layer.rgb else info.channels}
    # The positions differ, so that two sliders of one length cannot be taken for each other.
    positions = {"frame": min(info.frames - 1, 2), "plane": sizes["plane"] // 2, "channel": 0}
    sliders = [axis for axis in range(layer.ndim - 2) if shape[axis] > 1]
    for roles in permutations(role for role, size in sizes.items() if size > 1):
        if [sizes[role] for role in roles] == [shape[axis] for axis in sliders]:
            axes = dict(zip(roles, sliders, strict=True))
            index = [0] * (layer.ndim - 2)
            for role, axis in axes.items():
                index[axis] = positions[role]
            if _shows(layer, index, ImageRef(path, positions["frame"])):
                return LayerFile(path, axes.get("frame"), axes.get("channel"))
    return None


@_cached_per_layer
def count_colours(layer: Image) -> int:
    """The channels of an RGB layer, without alpha. napari takes any four channels for RGBA, a microscope's too."""
    if layer.data.shape[-1] == 3:
        return 3
    if (info := _header(layer)) is not None:
        return 4 if info.channels == 4 else 3
    coarsest = layer.data[-1] if layer.multiscale else layer.data
    steps = (slice(None, None, max(side // _PATCH, 1)) for side in coarsest.shape[-3:-1])
    last = np.asarray(coarsest[(*[0] * (layer.ndim - 2), *steps, 3)])
    opaque = np.iinfo(last.dtype).max if last.dtype.kind in "iu" else 1
    return 3 if (last == opaque).mean() >= _LEAST_OPAQUE or (last == last.flat[0]).all() else 4


def layer_of_channel(layers: Sequence[Image], newest: Image, channel: int | str | None) -> Image:
    """The layer of a model's `channel`, where an image was opened as a layer for each channel. Otherwise `newest`."""
    path = newest.source.path
    alike = [layer for layer in layers if (layer.data.shape, layer.source.path) == (newest.data.shape, path)]
    if isinstance(channel, str):
        word = re.compile(rf"(?<!\w){re.escape(channel)}(?!\w)", re.IGNORECASE)
        if named := [layer for layer in alike if word.search(layer.name)]:
            return named[-1]
        info = _header(newest)
        channel = info.channel_names.index(channel) if info and channel in info.channel_names else None
    if not path:  # napari blends all but the first of an image's channels additively.
        starts = [index for index in range(alike.index(newest) + 1) if alike[index].blending != "additive"]
        alike = alike[max(starts, default=0) :]
    return alike[channel] if channel is not None and len(alike) > max(channel, 1) else newest


def _header(layer: Image) -> ImageInfo | None:
    return header_if_any(absolute(layer.source.path)) if layer.source.path else None


def _shows(layer: Image, index: list[int], image: ImageRef) -> bool:
    shape = layer.data.shape[layer.ndim - 2 : layer.ndim]
    rows, cols = (slice(max(side - _PATCH, 0) // 2, (side + _PATCH) // 2) for side in shape)
    finest = layer.data[0] if layer.multiscale else layer.data
    try:
        with open_image(image.path) as file:
            stored = np.atleast_3d(file.frame(image.frame or 0).levels[0][rows, cols])
    except ImageError:
        return False
    shown = np.atleast_3d(np.asarray(finest[(*index, rows, cols)]))
    return np.array_equal(shown[..., 0], stored[..., 0], equal_nan=True)
