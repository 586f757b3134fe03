"""Identities in films: linking detections into tracks, naming the tracks from labels, and proofreading them."""

from .naming import name_tracks
from .proofreading import Suspect, find_suspects, join_tracks, rename_track, split_track, swap_tracks

__all__ = ["Suspect", "find_suspects", "join_tracks", "name_tracks", "rename_track", "split_track", "swap_tracks"]
