"""DeepLabCut's CSV: a row for each image or frame, under three header rows, or four with several animals."""

from .reading import TRAINING_PREFIX, matches, read
from .writing import frame_table, write

__all__ = ["TRAINING_PREFIX", "frame_table", "matches", "read", "write"]
