"""The columns of our own CSV, and how the user's own are told from them."""

from collections.abc import Iterable

from ...tables import as_text, from_text
from ..source import column_key

POINT = ("image", "instance", "landmark", "x", "y")
COVARIANCE = ("var_x", "var_y", "cov_xy")
BOX = ("x_min", "y_min", "x_max", "y_max")
SCALE = ("units_per_pixel", "unit")
CURVE_DECLARATION = ("curve_points", "curve_closed", "curve_start", "curve_end")
_VERDICT = ("confidence", "score", "source", "inferred")
PREDICTION_COLUMNS = (*POINT, *_VERDICT, *COVARIANCE, *BOX, "frame", *SCALE, "unusual")
"""The columns that every file of results has."""

_RESERVED = {*PREDICTION_COLUMNS, *CURVE_DECLARATION, "class", "curve", "linked_to", "paired_with", "pixel_aspect", "z"}
_OWN = "own:"


def own_headings(names: Iterable[str]) -> dict[str, str]:
    """The heading for each of the user's own columns. One that would pass for another column gets a prefix."""
    headings = {}
    taken = set(_RESERVED)
    for name in names:
        heading = as_text(name)
        while column_key(heading) in taken or own_name(heading) is None:
            heading = _OWN + heading
        taken.add(column_key(heading))
        headings[name] = heading
    return headings


def own_name(heading: str) -> str | None:
    """The name of the user's own column under this heading. None for one of ours, and for row numbers."""
    key = column_key(heading)
    if not key or key in _RESERVED or key.startswith("unnamed:"):
        return None
    return from_text(heading.rpartition(_OWN)[2] if heading.startswith(_OWN) else heading)
