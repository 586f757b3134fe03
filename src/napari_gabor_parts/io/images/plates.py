"""Where an image lies in a multi-well plate."""

import re
from pathlib import Path
from typing import NamedTuple

from ...errors import ImageError


class PlateField(NamedTuple):
    """The name of a plate's folder without its suffixes, a well such as B3, and the name of a field in it."""

    plate: str
    well: str
    field: str


def place_in_plate(path: Path) -> PlateField | None:
    """The plate, well and field of an image inside an OME-Zarr plate; None for any other."""
    if len(path.parents) < 3 or not path.is_dir():
        return None
    from .ome_zarr import is_plate  # slow to import, and plain files do without

    well, row, plate = path.parents[:3]
    try:
        if not is_plate(plate):
            return None
    except ImageError:
        return None
    return PlateField(re.sub(r"(\.ome)?\.zarr$", "", plate.name, flags=re.IGNORECASE), row.name + well.name, path.name)


def short_name(path: Path, *, with_suffix: bool = True) -> str:
    """What to call an image without its folders. A plate's field is such as screen_B3_0, for every well has a 0."""
    if place := place_in_plate(path):
        return "_".join(place)
    return path.name if with_suffix else path.stem
