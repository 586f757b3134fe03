"""DeepLabCut's CSV: a row for each image or frame, under three header rows, or four with several animals."""

from .reading import matches, read
from .writing import frame_table, write

__all__ = ["frame_table", "matches", "read", "write"]
