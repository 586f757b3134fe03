"""The columns of our own CSV."""

from ...tables import column_key

POINT = ("image", "instance", "landmark", "x", "y")
COVARIANCE = ("var_x", "var_y", "cov_xy")
BOX = ("x_min", "y_min", "x_max", "y_max")
SCALE = ("units_per_pixel", "unit")
CURVE_DECLARATION = ("curve_points", "curve_closed", "curve_start", "curve_end")
_VERDICT = ("confidence", "score", "source", "inferred")
PREDICTION_COLUMNS = (*POINT, *_VERDICT, *COVARIANCE, *BOX, "frame", *SCALE, "unusual")
"""The columns that every file of results has."""
_NUMBERS = ("x", "y", "confidence", "score", "frame", "units_per_pixel", "pixel_aspect", "curve_points")
NUMERIC = frozenset((*_NUMBERS, *COVARIANCE, *BOX, "inferred", "unusual", "curve_closed"))
"""The columns that hold numbers or flags."""

_RESERVED = {*PREDICTION_COLUMNS, *CURVE_DECLARATION, "class", "curve", "linked_to", "paired_with", "pixel_aspect", "z"}


def is_reserved(heading: str) -> bool:
    """Whether a column is one of ours, and not the user's own."""
    return column_key(heading) in _RESERVED
