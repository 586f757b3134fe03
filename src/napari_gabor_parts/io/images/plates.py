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
