"""TPS, of tpsDig and geomorph: records of unnamed points and curves, with y up from the bottom of the image."""

from .reading import matches, read
from .writing import identifiers_of, write

__all__ = ["identifiers_of", "matches", "read", "write"]
