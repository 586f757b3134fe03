"""DeepLabCut's CSV: a row for each image or frame, under three header rows, or four with several animals."""

from .reading import TRAINING_PREFIX, matches, read
from .writing import TooManyIdentities, frame_table, write

__all__ = ["TRAINING_PREFIX", "TooManyIdentities", "frame_table", "matches", "read", "write"]
