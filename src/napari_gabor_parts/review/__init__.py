"""Reviewing results: what to look at first, aligned crops and plots to look at, and spreading a correction."""

from .crops import Crop
from .episodes import Episode, Timeline, find_episodes, track_timelines
from .figures import plot_shape_space, plot_timelines
from .ranking import ReviewRow, rank_objects
from .spreading import spread_correction

__all__ = [
    "Crop",
    "Episode",
    "ReviewRow",
    "Timeline",
    "find_episodes",
    "plot_shape_space",
    "plot_timelines",
    "rank_objects",
    "spread_correction",
    "track_timelines",
]
