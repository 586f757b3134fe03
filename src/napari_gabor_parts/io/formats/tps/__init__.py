"""TPS, of tpsDig and geomorph: records of unnamed points and curves, with y up from the bottom of the image."""

from .reading import matches, read
from .writing import write

__all__ = ["matches", "read", "write"]
