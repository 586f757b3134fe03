"""Our own CSV: a row for each point. It holds all that `Labels` does.

A point belongs to a landmark or, if it names only a curve, to that curve's trace. Two kinds of row have no point.
One with no landmark gives an object's box or an image's scale. One with no image declares a landmark, a line or
left-right pair between two, or a curve.
"""

from .reading import matches, read
from .writing import ResultRows, Rewriter, write

__all__ = ["ResultRows", "Rewriter", "matches", "read", "write"]
