"""Zeiss CZI, through pylibCZIrw. Each scene is a stack, with its tiles put together."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from ....arrays import Pixels
from ..header import MICROMETRES, PixelSize
from ..stack import Stack
from .pages import PagedArray

_DTYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Read the header."""
    file = resources.enter_context(czi.open_czi(str(path)))
    metadata = ElementTree.fromstring(file.raw_metadata)
    metres = (float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0) for axis in "XY")
    pixel_size = PixelSize.stated(*(length * MICROMETRES["m"] for length in metres))
    dimensions = ".//Information/Image/Dimensions"
    names = [channel.get("Name", "") for channel in metadata.findall(f"{dimensions}/Channels/Channel")]
    interval = float(metadata.findtext(f"{dimensions}/T/Positions/Interval/Increment") or 0)

    bounds = {axis: range(*ends) for axis, ends in file.total_bounding_box.items() if axis not in "XY"}
    # Views, phases and the like come first, so that each is a run of frames with its own time and depth.
    order = sorted(bounds, key="TZC".find)
    sizes = {axis: len(bounds[axis]) for axis in order if len(bounds[axis]) > 1}
    pixel_type = max(file.pixel_types.values(), key=list(_DTYPES).index)
    times = [point * interval for point in range(sizes.get("T", 1))] if interval > 0 else None
    stacks = []
    for scene, area in (file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle}).items():
        page = {"Y": area.h, "X": area.w, "S": 3 if pixel_type.startswith("Bgr") else 1}
        read = partial(_read, file, scene, area, bounds, pixel_type)
        array = PagedArray(sizes | page, np.dtype(_DTYPES[pixel_type]), len(page), read)
        axes = "".join(array.sizes)
        stacks.append(Stack([array], axes, piecewise=True, channel_names=names, pixel_size=pixel_size, times=times))
    return stacks


def _read(
    file: Any,
    scene: int | None,
    area: Any,
    bounds: dict[str, range],
    pixel_type: str,
    index: dict[str, int],
    key: tuple[Any, ...],
) -> Pixels:
    rows = range(area.y, area.y + area.h)[key[0]]
    cols = range(area.x, area.x + area.w)[key[1]]
    window = (cols[0], rows[0], cols[-1] - cols[0] + 1, rows[-1] - rows[0] + 1)
    plane = {axis: bounds[axis][at] for axis, at in index.items()}
    blue_first = file.read(roi=window, plane=plane, scene=scene, pixel_type=pixel_type)
    return blue_first[:: rows.step, :: cols.step, ::-1][:, :, key[2]]
