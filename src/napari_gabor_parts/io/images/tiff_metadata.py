"""Pixel sizes, times and axes, as TIFF's dialects state them: OME, ImageJ, Aperio and the plain resolution tags."""

import math
import re
from typing import Any
from xml.etree.ElementTree import Element

import tifffile

from .header import MICROMETRES, MICROMETRES_IN_INCH, SECONDS, PixelSize

# A coarser resolution in the plain tags is a print resolution, which says nothing of the specimen.
_COARSEST_MICROSCOPE_PIXEL = 20.0
# Up to this, a resolution in the plain tags is a screen's, and not even worth reporting.
_SCREEN_DPI = 97
_RESOLUTION_UNITS = {tifffile.RESUNIT.INCH: MICROMETRES_IN_INCH, tifffile.RESUNIT.CENTIMETER: MICROMETRES["cm"]}


def pixel_size_of(file: Any, page: Any, ome: Element | None) -> PixelSize:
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


def dpi_of(page: Any) -> tuple[float, float] | None:
    """Dots per inch, down and across, if the resolution is given in inches."""
    across, down = page.resolution
    in_inches = "XResolution" in page.tags and page.resolutionunit == tifffile.RESUNIT.INCH
    return (down, across) if in_inches and across > 0 and down > 0 else None


def doubtful_axes(file: Any, series: Any) -> str:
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


def times_of(file: Any, ome: Element | None, count: int) -> list[float] | None:
    """Seconds from the first of `count` time points to each. Times that were recorded outrank the planned interval."""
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


def _quantity(element: Element, name: str, units: dict[str, float], usual_unit: str) -> float:
    return float(element.get(name, 0)) * units.get(element.get(f"{name}Unit", usual_unit), 0)
