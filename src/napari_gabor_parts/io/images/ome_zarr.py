"""OME-Zarr images (versions 0.1 to 0.5), and bare Zarr arrays."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zarr

from .header import MICROMETRES, SECONDS, PixelSize
from .stack import Stack, check_size, reading


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        colour = node.ndim == 3 and node.shape[2] <= 4
        axes = "YXC" if colour else "IYX" if node.ndim == 3 else "TCZYX"[-node.ndim :]
        return [Stack([_checked(path, node, axes)], axes, piecewise=True)]
    metadata = _metadata(node)
    if "multiscales" not in metadata:
        raise ValueError("it is not one image; name the folder of a field inside it")
    image = metadata["multiscales"][0]
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", "tczyx")]
    axes = "".join("C" if axis.get("type") == "channel" else axis["name"][0].upper() for axis in described)
    units = {letter: axis.get("unit", "") for letter, axis in zip(axes, described, strict=True)}
    steps = dict.fromkeys(axes, 1.0)
    for holder in (image, image["datasets"][0]):
        for transformation in holder.get("coordinateTransformations", ()):
            for axis, factor in zip(axes, transformation.get("scale", ()), strict=False):
                steps[axis] *= factor
    pixel_size = PixelSize.stated(*(steps[axis] * MICROMETRES.get(units[axis], 0) for axis in "XY")).unless_printed()
    interval = steps["T"] * SECONDS.get(units["T"], 0) if "T" in axes else 0
    levels = [_checked(path, node[level["path"]], axes) for level in image["datasets"]]
    names = [channel.get("label", "") for channel in metadata.get("omero", {}).get("channels", ())]
    times = [point * interval for point in range(levels[0].shape[axes.index("T")])] if interval > 0 else None
    return [Stack(levels, axes, piecewise=True, channel_names=names, pixel_size=pixel_size, times=times)]


def kind_of(folder: Path) -> str:
    """Whether a Zarr folder is an "image", a "plate", or another "group" such as a well."""
    with reading(folder):
        node = zarr.open(folder, mode="r")
        if isinstance(node, zarr.Array) or "multiscales" in _metadata(node):
            return "image"
        return "plate" if "plate" in _metadata(node) else "group"


def _metadata(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _checked(path: Path, array: Any, axes: str) -> Any:
    check_size(path, array.chunks, axes, array.dtype.itemsize)
    return array
