"""What many formats state besides coordinates: a landmark's number, who placed a point, and a scale."""

import math
from collections.abc import Mapping
from functools import lru_cache

from ...errors import LabelsError
from ...labels import Scale, Source
from ..images import MICROMETRES
from ..tables import from_text
from .source import LabelFile


def numbered_name(number: int) -> str:
    """The name given to a landmark in a file that has none, counted from 1."""
    return f"L{number:02}"


@lru_cache(maxsize=8)
def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(map(numbered_name, range(1, count + 1)))


def parse_source(word: str) -> Source:
    try:
        return Source(word.casefold())
    except ValueError:
        raise LabelsError(f"'{word}' is not one of the sources {', '.join(Source)}.") from None


def checked_scale(per_pixel: float, unit: str = "", aspect: float = 1.0) -> Scale:
    if not (0 < per_pixel < math.inf and 0 < aspect < math.inf):
        raise LabelsError(f"a scale must be above 0, not {min(per_pixel, aspect):g}.")
    return Scale(per_pixel, unit, aspect)


def parse_unit(cell: str) -> str:
    """R and StereoMorph write NA for none, and MM is mm."""
    unit = "" if cell == "NA" else from_text(cell.strip())
    return unit.lower() if unit.lower() in MICROMETRES else unit


def scale_in_row(row: Mapping[str, str], file: LabelFile) -> Scale | None:
    """From the cells under units_per_pixel, unit and pixel_aspect."""
    per_pixel = file.number(row.get("units_per_pixel"))
    if math.isnan(per_pixel):
        return None
    aspect = file.number(row.get("pixel_aspect"))
    return checked_scale(per_pixel, parse_unit(row.get("unit", "")), 1.0 if math.isnan(aspect) else aspect)
