"""Detection at scale: folders, slides, videos and clusters."""

from .films import track
from .output import detect_to_file
from .result import Result, Summary
from .run import detect_files
from .searcher import detect_in_planes, detect_levels

__all__ = ["Result", "Summary", "detect_files", "detect_in_planes", "detect_levels", "detect_to_file", "track"]
