"""Moved to `places`."""

from ..places import bounds, pair_by_place

__all__ = ["bounds", "pair_by_place"]
