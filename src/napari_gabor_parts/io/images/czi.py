"""Zeiss CZI, through czifile. Each scene is a stack, with its tiles put together.

Python 3.11 gets only czifile's release of 2019, which has no support for scenes or regions. So tiles are placed here.
"""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import czifile
import imagecodecs
import numpy as np

from ...arrays import Pixels
from ..tables import grouped
from .header import MICROMETRES, PixelSize
from .stack import PagedArray, Stack, check_size

_IS_OLD_LIBRARY = czifile.__version__.startswith("2019")
_ZSTD = 5
_ZSTD_WITH_HEADER = 6
_DIMENSIONS = ".//Information/Image/Dimensions"


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    file = resources.enter_context(czifile.CziFile(path))
    metadata = ElementTree.fromstring(file.metadata() or "<none/>")
    metres = (float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0) for axis in "XY")
    pixel_size = PixelSize.stated(*(length * MICROMETRES["m"] for length in metres))
    names = [channel.get("Name", "") for channel in metadata.findall(f"{_DIMENSIONS}/Channels/Channel")]

    # Where tiles overlap, the one with the higher index lies on top.
    tiles = [_Tile(entry) for entry in sorted(file.subblock_directory, key=lambda entry: entry.mosaic_index or 0)]
    scenes = grouped([tile for tile in tiles if not tile.is_reduced] or tiles, lambda tile: tile.scene)
    time_points = sorted({tile.plane.get("T", 0) for tile in tiles})
    times = dict(zip(time_points, _times(file, metadata, len(time_points)), strict=False))

    stacks = []
    lock = threading.Lock()
    for number in sorted(scenes):
        scene = _Scene(path, file, lock, scenes[number])
        own_times = [times[point] for point in scene.indices.get("T", ()) if times]
        stack = Stack(
            [PagedArray(scene.sizes, scene.dtype, 3, scene.read)],
            "".join(scene.sizes),
            piecewise=len({(tile.dtype, tile.samples) for tile in scenes[number]}) == 1,
            channel_names=[names[channel] for channel in scene.indices.get("C", [0]) if channel < len(names)],
            pixel_size=pixel_size,
            times=[time - own_times[0] for time in own_times] or None,
        )
        stacks.append(stack)
    return stacks


def _times(file: Any, metadata: ElementTree.Element, count: int) -> list[float]:
    """Seconds at each of `count` time points, or none. Recorded times come before the planned interval."""
    offsets = metadata.findtext(f"{_DIMENSIONS}/T/Positions/List/Offsets", "").split()
    attachments = file.attachments() if file.header.attachment_directory_position else ()
    stamps = (attached.data() for attached in attachments if attached.attachment_entry.name == "TimeStamps")
    for recorded in (offsets, *stamps):
        seconds = [float(time) for time in recorded[:count]]
        if len(seconds) == count and seconds[-1] > seconds[0]:
            return seconds
    interval = float(metadata.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment") or 0)
    return [point * interval for point in range(count)] if interval > 0 else []


class _Tile:
    """A sub-block: a rectangle of one plane."""

    def __init__(self, entry: Any) -> None:
        self._entry = entry
        axes = (entry.axes if _IS_OLD_LIBRARY else "".join(entry.dims))[:-1]  # The last holds the colour samples.
        self.plane = dict(zip(axes, entry.start, strict=False))
        self.scene = self.plane.pop("S", 0) if _IS_OLD_LIBRARY else entry.scene_index
        self.start = np.array([self.plane.pop(axis) for axis in "YX"])
        self.size = np.array([entry.shape[axes.index(axis)] for axis in "YX"])
        self.stored_size = [entry.stored_shape[axes.index(axis)] for axis in "YX"]
        self.is_reduced = self.stored_size[1] < self.size[1]
        self.samples = entry.shape[-1]
        self.dtype = np.dtype(entry.dtype).base

    def read(self, file: Any) -> Pixels:
        """(rows, cols, samples) as stored, red first."""
        shape = (*self.stored_size, self.samples)
        if not _IS_OLD_LIBRARY:
            return self._entry.read_segment_data(file).data().reshape(shape)
        segment = self._entry.data_segment()
        if self._entry.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
            return segment.data(resize=False).reshape(shape)
        data = segment.data(raw=True)
        header = data[: data[0]] if self._entry.compression == _ZSTD_WITH_HEADER else b""
        values = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
        if header[1:] == b"\x01\x01" and self.dtype.itemsize == 2:  # All low bytes come before all high ones.
            values = values.reshape(2, -1).T.ravel()
        return values.view(self.dtype).reshape(shape)[..., :3][..., ::-1]


class _Scene:
    """The planes of a scene, whose depth and duration may differ from those of the other scenes."""

    def __init__(self, path: Path, file: Any, lock: threading.Lock, tiles: list[_Tile]) -> None:
        self._path = path
        self._file = file
        self._lock = lock
        # Views, phases and the like come first, so that each is a run of frames with its own time and depth.
        axes = sorted(tiles[0].plane, key="TZC".find)
        self.indices = {axis: sorted({tile.plane.get(axis, 0) for tile in tiles}) for axis in axes}
        self._planes = grouped(tiles, lambda tile: tuple(tile.plane.get(axis, 0) for axis in axes))
        self._start = np.min([tile.start for tile in tiles], axis=0)
        rows, cols = (np.max([tile.start + tile.size for tile in tiles], axis=0) - self._start).tolist()
        self.sizes = {axis: len(indices) for axis, indices in self.indices.items() if len(indices) > 1}
        self.sizes |= {"Y": rows, "X": cols, "S": min(max(tile.samples for tile in tiles), 3)}
        self.dtype = np.result_type(*{tile.dtype for tile in tiles})

    def read(self, index: dict[str, int], key: tuple[Any, ...]) -> Pixels:
        """Part of a plane, of its own pixel type. It is black where a mosaic has no tile."""
        tiles = self._planes.get(tuple(indices[index.get(axis, 0)] for axis, indices in self.indices.items()))
        if not tiles:
            raise EOFError("this plane was never recorded")
        rows = self._start[0] + np.arange(self.sizes["Y"])[key[0]]
        cols = self._start[1] + np.arange(self.sizes["X"])[key[1]]
        pixels = np.zeros((len(rows), len(cols), min(tiles[0].samples, 3)), tiles[0].dtype)
        for tile in tiles:
            down, tile_rows = _overlap(rows - tile.start[0], tile.size[0], tile.stored_size[0])
            across, tile_cols = _overlap(cols - tile.start[1], tile.size[1], tile.stored_size[1])
            if len(tile_rows) and len(tile_cols):
                check_size(self._path, (*tile.stored_size, tile.samples), "YXS", tile.dtype.itemsize)
                with self._lock:
                    pixels[down, across] = tile.read(self._file)[tile_rows][:, tile_cols, :3]
        return pixels[:, :, key[2]]


def _overlap(places: Any, size: int, stored_size: int) -> tuple[slice, Any]:
    """Which of some ascending positions lie within a tile's side, and the stored pixel of each."""
    within = slice(*np.searchsorted(places, (0, size)))
    return within, places[within] * stored_size // size
