"""Detection at scale: folders, slides, videos and clusters."""

from .files import detect_files
from .focus import detect_in_planes
from .following import track
from .levels import detect_levels
from .output import detect_to_file
from .result import Result, Summary

__all__ = ["Result", "Summary", "detect_files", "detect_in_planes", "detect_levels", "detect_to_file", "track"]
