"""TIFF in its many kinds: plain, BigTIFF, ImageJ, OME and pyramidal slides."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ...arrays import Pixels
from .stack import LAZY_PIXELS, Stack, check_size
from .tiff_metadata import dpi_of, pixel_size_of, times_of

_MOST_UNNAMED_CHANNELS = 8


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Read the header. Each scene is a stack; a slide's thumbnail and label are left out."""
    file = resources.enter_context(tifffile.TiffFile(path, is_mmstack=False))
    if len(set(re.findall(r'FileName="([^"]*)"', file.ome_metadata or ""))) > 1:
        # Each file of a set describes the whole set, which a folder would then hold many times over.
        file = resources.enter_context(tifffile.TiffFile(path, is_mmstack=False, is_ome=False))
    if not file.pages:
        raise EOFError("the file is cut short")
    scenes = file.series if file.series[0].kind in ("ome", "shaped", "generic") else file.series[:1]
    described = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels") if file.ome_metadata else []
    return [
        _stack(path, file, series, described[number] if number < len(described) else None)
        for number, series in enumerate(scenes)
        if number == 0 or not series.keyframe.is_reduced
    ]


def _stack(path: Path, file: Any, series: Any, ome: ElementTree.Element | None) -> Stack:
    page, axes = series.keyframe, series.axes
    if axes == "QYX" and series.shape[2] <= _MOST_UNNAMED_CHANNELS < series.shape[0]:
        axes = "YXC"  # a channels-last array, saved with no word of its axes
    return Stack(
        [_Level(path, level) for level in series.levels],
        axes,
        piecewise=series.dataoffset is not None or len(page.dataoffsets) > page.samplesperpixel,
        alpha=any(page.extrasamples[-1:]) and page.samplesperpixel in (2, 4),
        develop=_developer(page),
        channel_names=[] if ome is None else [each.get("Name", "") for each in ome.findall("{*}Channel")],
        pixel_size=pixel_size_of(file, page, ome),
        times=times_of(file, ome, series.sizes.get("time", 1)),
        dpi=dpi_of(page),
        orientation=page.tags.valueof("Orientation"),
    )


def _developer(page: Any) -> Callable[[Pixels], Pixels] | None:
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        return lambda indices: page.colormap.T[indices]
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        white = 2**page.bitspersample - 1 if page.dtype.kind in "bu" else 0
        return lambda darkness: white - darkness
    if page.photometric == tifffile.PHOTOMETRIC.SEPARATED and page.dtype.kind == "u":
        return _light_through
    return None


def _light_through(inks: Pixels) -> Pixels:
    """RGB from CMYK. One ink alone is just inverted."""
    if inks.ndim == 2 or inks.shape[2] < 4:
        return ~inks
    return (~inks[..., :3] * (~inks[..., 3:4] / np.iinfo(inks.dtype).max)).astype(inks.dtype)


class _Level:
    """One resolution of a series, of which only what is sliced is read."""

    def __init__(self, path: Path, series: Any) -> None:
        self._path, self._series = path, series
        self.shape, self.dtype = series.shape, series.dtype

    def __getitem__(self, key: Any) -> Pixels:
        series = self._series
        if series.dataoffset is not None and series.transform is None:
            # Mapped afresh each time, so that what has been read does not stay in memory.
            stored = self.dtype.newbyteorder(series.parent.byteorder)
            return np.array(np.memmap(self._path, stored, "r", series.dataoffset, self.shape)[key])
        if len(series) == 1 and series.keyframe.imagelength * series.keyframe.imagewidth <= LAZY_PIXELS:
            return self._whole[key]
        return self._chunks[key]

    @cached_property
    def _whole(self) -> Pixels:
        self._check_chunks()
        check_size(self._path, self.shape, self._series.axes, self.dtype.itemsize)
        return self._series.asarray(maxworkers=1)

    @cached_property
    def _chunks(self) -> Any:
        import zarr  # slow to import, and most TIFFs do without

        self._check_chunks()
        return zarr.open_array(self._series.aszarr(level=0), mode="r")

    def _check_chunks(self) -> None:
        page = self._series.keyframe
        chunk = (page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth, page.samplesperpixel)
        check_size(self._path, chunk, "YXS", self.dtype.itemsize)
