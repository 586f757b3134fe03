"""Leica LIF, through liffile. Each image in the project is a stack."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from .header import MICROMETRES, PixelSize
from .stack import PagedArray, Stack


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Read the header. Line scans and raw lifetime data are not images, and are left out."""
    file = resources.enter_context(liffile.LifFile(path))
    return [_stack(image) for image in file.images if not image.is_flim and {"Y", "X"} <= image.sizes.keys()]


def _stack(image: Any) -> Stack:
    page = image.frames.frame_sizes
    # The tiles of a mosaic come first, so that each is a run of frames with its own time and depth.
    leading = sorted((axis for axis in image.sizes if axis not in page), key="TZC".find)
    sizes = {axis: image.sizes[axis] for axis in leading} | page
    array = PagedArray(sizes, image.dtype, len(page), lambda index, key: image.frame(**index)[key])
    # Coordinates are in metres and seconds.
    steps = (abs(float(np.diff(image.coords.get(axis, (0, 0)))[0])) * MICROMETRES["m"] for axis in "XY")
    times = (image.coords["T"] - image.coords["T"][0]).tolist() if "T" in image.coords else None
    axes = "".join(axis if len(axis) == 1 else "I" for axis in sizes)
    return Stack([array], axes, pixel_size=PixelSize.stated(*steps), times=times)
