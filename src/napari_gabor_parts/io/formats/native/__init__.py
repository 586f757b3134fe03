"""Our own CSV: a row for each point. It holds all that `Labels` does.

A point belongs to a landmark or, if it names only a curve, to that curve's trace. Two kinds of row have no point.
One with no landmark gives an object's box or an image's scale. One with no image declares a landmark, a line or
left-right pair between two, or a curve.
"""

from .columns import PREDICTION_COLUMNS
from .reading import matches, read
from .writing import ResultRows, Rewriter, instance_rows, write

__all__ = ["PREDICTION_COLUMNS", "ResultRows", "Rewriter", "instance_rows", "matches", "read", "write"]
