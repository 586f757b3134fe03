"""What many formats state besides coordinates: who placed a point, a scale, the user's own columns."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ...errors import LabelsError
from ...labels import Scale, Source
from ..images import MICROMETRES
from ..input_file import InputFile
from ..tables import as_text, column_key, from_text
from .draft import Entry

OWN = "own:"  # starts the heading of a user's column that has the name of one of the format's


def parse_source(word: str) -> Source:
    try:
        return Source(word.casefold())
    except ValueError:
        raise LabelsError(f"'{word}' is not one of the sources {', '.join(Source)}.") from None


def checked_scale(per_pixel: float, unit: str = "", aspect: float = 1.0) -> Scale:
    if not (0 < per_pixel < math.inf and 0 < aspect < math.inf):
        raise LabelsError(f"a scale must be above 0, not {min(per_pixel, aspect):g}.")
    return Scale(per_pixel, parse_unit(unit), aspect)


def parse_unit(cell: str) -> str:
    """R and StereoMorph write NA for none, and "MM." is mm."""
    unit = "" if cell == "NA" else from_text(cell.strip())
    return metric if (metric := unit.lower().removesuffix(".")) in MICROMETRES else unit


def scale_in_row(row: Mapping[str, str], file: InputFile) -> Scale | None:
    """From the cells under units_per_pixel, unit and pixel_aspect."""
    if (per_pixel := file.optional_number(row.get("units_per_pixel"))) is None:
        return None
    aspect = file.optional_number(row.get("pixel_aspect"))
    return checked_scale(per_pixel, row.get("unit", ""), 1.0 if aspect is None else aspect)


@dataclass(kw_only=True)
class Details:
    """What a format has no field for, stored as JSON in a comment or property. Empty fields are not written."""

    class_name: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    scale: Scale | None = None

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    def as_json(self) -> str:
        """One line of ASCII; empty if all fields are."""
        return json.dumps(filled) if (filled := self.as_dict()) else ""

    def give_to(self, entry: Entry) -> None:
        entry.class_name = entry.class_name or self.class_name
        entry.columns |= self.columns
        if self.scale:
            entry.scale = checked_scale(self.scale.per_pixel, self.scale.unit, self.scale.aspect)


def own_headings(names: Iterable[str], is_reserved: Callable[[str], bool]) -> dict[str, str]:
    """The heading for each of the user's own columns. `is_reserved` takes a heading."""
    headings = {}
    taken = set()
    for name in names:
        heading = as_text(name)
        while column_key(heading) in taken or own_name(heading, is_reserved) is None:
            heading = OWN + heading
        taken.add(column_key(heading))
        headings[name] = heading
    return headings


def own_name(heading: str, is_reserved: Callable[[str], bool]) -> str | None:
    """The name of the user's own column under this heading. None for a reserved one, and for row numbers."""
    if heading.startswith(OWN):
        return from_text(heading.rpartition(OWN)[2])
    key = column_key(heading)
    return None if not key or key.startswith("unnamed:") or is_reserved(heading) else from_text(heading)
