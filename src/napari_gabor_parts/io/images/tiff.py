"""TIFF in its many kinds: plain, BigTIFF, ImageJ, OME and pyramidal slides."""

import math
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ...arrays import Flags, Pixels
from ..stamps import Stamp
from .header import MICROMETRES, MICROMETRES_IN_INCH, SECONDS, PixelSize
from .stack import LAZY_PIXELS, Stack, check_size
from .tiff_colour import has_alpha, rgb_converter

_MOST_UNNAMED_CHANNELS = 8
# A coarser resolution in the plain tags is a print resolution, which says nothing of the specimen.
_COARSEST_MICROSCOPE_PIXEL = 20.0
_SCREEN_DPI = 97  # Up to this, a resolution in the plain tags is a screen's, and is not reported.
_RESOLUTION_UNITS = {tifffile.RESUNIT.INCH: MICROMETRES_IN_INCH, tifffile.RESUNIT.CENTIMETER: MICROMETRES["cm"]}


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Read the header. Each scene is a stack; a slide's thumbnail and label are left out."""
    file = resources.enter_context(tifffile.TiffFile(path, is_mmstack=False))
    if len(set(re.findall(r'FileName="([^"]*)"', file.ome_metadata or ""))) > 1:
        # Each file of a set describes the whole set, which a folder would then hold many times over.
        file = resources.enter_context(tifffile.TiffFile(path, is_mmstack=False, is_ome=False))
    if not file.pages:
        raise EOFError("the file is cut short")
    if not file.flags - {"uniform"} and file.pages.is_multipage:
        # tifffile judges from a few pages whether all are alike.
        file.is_uniform = _has_uniform_pages(path, Stamp.of(path))
    scenes = _scenes(file)
    is_cut_short = _check_length(file, scenes)
    described = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels") if file.ome_metadata else []
    stacks = [
        _stack(path, file, series, described[number] if number < len(described) else None)
        for number, series in enumerate(scenes)
    ]
    return [*stacks[:-1], replace(stacks[-1], is_cut_short=is_cut_short)]


@lru_cache(maxsize=8)
def _has_uniform_pages(path: Path, stamp: Stamp) -> bool:
    with tifffile.TiffFile(path) as file:
        return not file.pages.first.subifds and len({page.hash for page in file.pages}) == 1


def _scenes(file: Any) -> list[Any]:
    first, *others = file.series
    if first.kind not in ("ome", "shaped", "generic"):
        return [first]
    scenes = [first, *(series for series in others if not series.keyframe.is_reduced)]
    smaller = [level.keyframe for series in scenes for level in series.levels[1:]]
    is_pyramid = smaller and all(page.is_reduced or page.is_subifd or page.is_tiled for page in smaller)
    if first.kind != "generic" or is_pyramid or (len(scenes) == 1 and not smaller):
        return scenes
    # tifffile groups plain pages by size, and takes one of half the size for a level. Keep the file's order instead.
    pages = (page.aspage() for page in file.pages)
    runs = [list(run) for _, run in groupby((page for page in pages if not page.is_reduced), lambda page: page.hash)]
    return [tifffile.TiffPageSeries(run, (len(run), *run[0].shape), run[0].dtype, f"I{run[0].axes}") for run in runs]


def _check_length(file: Any, scenes: list[Any]) -> bool:
    """Whether a file of plain pages is cut short. A stack with axes is refused, as its pages cannot be placed."""
    first = scenes[0]
    for series in scenes:
        if series.dataoffset is None:
            is_whole = len(series) * series.keyframe.size >= series.size or series.is_truncated
        else:
            is_whole = series.dataoffset + series.nbytes <= file.filehandle.size
        if not is_whole:
            raise EOFError("the file is cut short")
    if file.is_imagej and first.kind == "generic" and len(file.pages) < file.imagej_metadata.get("images", 1):
        raise EOFError(f"the file is cut short, and does not hold its {file.imagej_metadata['images']} pages")
    # These keep no list of their pages, or need none.
    if (first.kind == "imagej" and first.dataoffset is not None) or file.is_scanimage:
        return False
    file.filehandle.seek(file.pages.next_page_offset)
    breaks_off = file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize)
    if breaks_off and (file.is_shaped or file.is_ome or file.is_imagej):
        raise EOFError("the file is cut short")
    return breaks_off


def _stack(path: Path, file: Any, series: Any, ome: ElementTree.Element | None) -> Stack:
    page = series.keyframe
    axes = series.axes
    if axes == "QYX" and series.shape[2] <= _MOST_UNNAMED_CHANNELS < series.shape[0]:
        axes = "YXC"  # a channels-last array, saved without axis names
    levels = [_Level(path, level) for level in series.levels]
    names = [] if ome is None else [channel.get("Name", "") for channel in ome.findall("{*}Channel")]
    return Stack(
        levels,
        axes,
        piecewise=series.dataoffset is not None or len(page.dataoffsets) > page.samplesperpixel,
        alpha=has_alpha(file, page, levels[-1], axes),
        to_rgb=rgb_converter(page),
        channel_names=names,
        pixel_size=_pixel_size(file, page, ome),
        times=_times(file, ome, dict(zip(axes, series.shape, strict=True)).get("T", 1)),
        orientation=page.tags.valueof("Orientation"),
        dpi=_dpi(page),
        doubtful_axes="" if any(names) else _doubtful_axes(file, series),
    )


def _pixel_size(file: Any, page: Any, ome: ElementTree.Element | None) -> PixelSize:
    """The size of a page's pixels. `ome` is the Pixels element that describes it."""
    if ome is not None:
        sides = (_quantity(ome, f"PhysicalSize{axis}", MICROMETRES, "um") for axis in "XY")
        return PixelSize.stated(*sides).unless_printed()
    if aperio := re.search(r"\|MPP = (\d*\.?\d+)", page.description):
        return PixelSize(float(aperio[1]) or None)
    across, down = page.resolution
    if not (across > 0 and down > 0):
        return PixelSize()
    if file.is_imagej:
        unit = str(file.imagej_metadata.get("unit")).lower()
        unit_down = str(file.imagej_metadata.get("yunit", unit)).lower()
        if unit in MICROMETRES:
            return PixelSize.stated(MICROMETRES[unit] / across, MICROMETRES.get(unit_down, 0) / down).unless_printed()
    width = _RESOLUTION_UNITS.get(page.resolutionunit, math.inf) / across
    aspect = across / down if "YResolution" in page.tags else 1.0
    if width > MICROMETRES_IN_INCH / _SCREEN_DPI:
        return PixelSize(aspect=aspect)
    size = PixelSize.stated(width, width * aspect)
    is_microscope = page.resolutionunit == tifffile.RESUNIT.CENTIMETER and width <= _COARSEST_MICROSCOPE_PIXEL
    return size if is_microscope else size.set_aside()


def _dpi(page: Any) -> tuple[float, float] | None:
    """Dots per inch, down and across, if the resolution is given in inches."""
    across, down = page.resolution
    in_inches = "XResolution" in page.tags and page.resolutionunit == tifffile.RESUNIT.INCH
    return (down, across) if in_inches and across > 0 and down > 0 else None


def _doubtful_axes(file: Any, series: Any) -> str:
    """The letter of a stack's only axis, if writers give that letter to any run of pages unless told otherwise."""
    imagej = file.imagej_metadata or {}
    if series.axes in ("CYX", "CYXS") and series.kind in ("imagej", "ome"):
        return "" if "LUTs" in imagej or "Ranges" in imagej else "C"
    if series.axes == "SYX" and series.kind == "shaped":
        return "S"
    if series.kind == "imagej" and "T" not in series.axes and not imagej.get("hyperstack"):
        # ImageJ calls the pages of any plain stack slices, and setting its scale spaces them by a pixel's width.
        pixels_apart = float(imagej.get("spacing", 0)) * series.keyframe.resolution[0]
        return "" if pixels_apart and not math.isclose(pixels_apart, 1, rel_tol=1e-3) else "Z"
    return ""


def _times(file: Any, ome: ElementTree.Element | None, count: int) -> list[float] | None:
    """Seconds from the first of `count` time points to each. Recorded times come before the planned interval."""
    interval = 0.0
    if ome is not None:
        recorded: dict[int, list[float]] = {}
        for plane in ome.findall("{*}Plane[@DeltaT]"):
            recorded.setdefault(int(plane.get("TheT", 0)), []).append(_quantity(plane, "DeltaT", SECONDS, "s"))
        starts = [min(recorded[point]) for point in range(count) if point in recorded]
        if len(starts) == count and starts[-1] > starts[0]:
            return [start - starts[0] for start in starts]
        interval = _quantity(ome, "TimeIncrement", SECONDS, "s")
    elif file.is_imagej:
        unit = str(file.imagej_metadata.get("tunit", "sec")).lower()
        interval = float(file.imagej_metadata.get("finterval", 0)) * SECONDS.get(unit, 0)
    return [point * interval for point in range(count)] if interval > 0 else None


def _quantity(element: ElementTree.Element, name: str, units: dict[str, float], usual_unit: str) -> float:
    return float(element.get(name, 0)) * units.get(element.get(f"{name}Unit", usual_unit), 0)


def _runs_past_end(page: Any) -> bool:
    ends = (offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False))
    return max(ends, default=0) > page.parent.filehandle.size


class _Level:
    """One resolution of a series, of which only what is sliced is read."""

    def __init__(self, path: Path, series: Any) -> None:
        self._path = path
        self._series = series
        self.shape = series.shape
        self.dtype = series.dtype

    def __getitem__(self, key: Any) -> Pixels:
        series = self._series
        if series.dataoffset is not None and series.transform is None:
            # Mapped afresh each time, so that what has been read does not stay in memory.
            stored = self.dtype.newbyteorder(series.parent.byteorder)
            return np.array(np.memmap(self._path, stored, "r", series.dataoffset, self.shape)[key])
        if self._absent is not None and self._absent[key[: self._absent.ndim]].any():
            raise EOFError("the file is cut short, and lacks some of the pages that it describes")
        if len(series) == 1 and series.keyframe.imagelength * series.keyframe.imagewidth <= LAZY_PIXELS:
            return self._whole[key]
        return self._chunks[key]

    @cached_property
    def _absent(self) -> Flags | None:
        """Along the axes that pages run on, those not written in full. tifffile would fill them up with black."""
        absent = np.array([page is None or _runs_past_end(page) for page in self._series])
        if not absent.any():
            return None
        leading = next(count for count in range(len(self.shape)) if math.prod(self.shape[:count]) == len(absent))
        return absent.reshape(self.shape[:leading])

    @cached_property
    def _whole(self) -> Pixels:
        self._check_chunks()
        check_size(self._path, self.shape, self._series.axes, self.dtype.itemsize)
        return self._series.asarray(maxworkers=1).reshape(self.shape)

    @cached_property
    def _chunks(self) -> Any:
        import zarr  # slow to import, and most TIFFs do without

        self._check_chunks()
        return zarr.open_array(self._series.aszarr(level=0), mode="r")

    def _check_chunks(self) -> None:
        page = self._series.keyframe
        chunk = (page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth, page.samplesperpixel)
        check_size(self._path, chunk, "YXS", self.dtype.itemsize)
