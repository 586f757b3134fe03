"""Nikon ND2, through the nd2 package. Each stage position is a stack."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from ...arrays import Pixels
from .header import SECONDS, PixelSize
from .stack import PagedArray, Stack


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    file: Any = resources.enter_context(nd2.ND2File(path))
    page = {axis: size for axis, size in file.sizes.items() if axis in "CYXS"}
    loops = {axis: size for axis, size in file.sizes.items() if axis not in page}
    channels = getattr(file.metadata, "channels", None) or []
    names = [channel.channel.name for channel in channels]
    # An image that was never calibrated states pixels of 1 micrometre.
    is_calibrated = channels and channels[0].volume.axesCalibrated[0]
    pixel_size = PixelSize.stated(*file.voxel_size()[:2]) if is_calibrated else PixelSize()
    sizes = {axis: size for axis, size in loops.items() if axis != "P"} | page
    is_mapped = not file.is_legacy and file.attributes.compressionType is None
    stacks = []
    for position in range(loops.get("P", 1)):
        array = PagedArray(sizes, file.dtype, len(page), partial(_read, file, loops, position))
        stack = Stack([array], "".join(sizes), piecewise=is_mapped, channel_names=names, pixel_size=pixel_size)
        stacks.append(replace(stack, times=_times(file, loops, position)))
    return stacks


def _serial(loops: dict[str, int], index: dict[str, int]) -> int:
    return int(np.ravel_multi_index([index.get(axis, 0) for axis in loops], list(loops.values()))) if loops else 0


def _read(file: Any, loops: dict[str, int], position: int, index: dict[str, int], key: tuple[Any, ...]) -> Pixels:
    serial = _serial(loops, index | {"P": position})
    if serial >= file.attributes.sequenceCount:  # the library would give black
        raise EOFError("the recording stopped before this frame")
    page = file.read_frame(serial)
    # A copy, since the library's array is invalid once the file is closed. Colours are stored blue first.
    return np.array((page[..., ::-1] if file.is_rgb else page)[key])


def _times(file: Any, loops: dict[str, int], position: int) -> list[float] | None:
    serials = [_serial(loops, {"T": point, "P": position}) for point in range(loops.get("T", 0))]
    if not serials or file.is_legacy or serials[-1] >= file.attributes.sequenceCount:
        return None
    stamps = [file.frame_metadata(serial).channels[0].time.relativeTimeMs for serial in serials]
    return [(stamp - stamps[0]) * SECONDS["ms"] for stamp in stamps] if stamps[-1] > stamps[0] else None
