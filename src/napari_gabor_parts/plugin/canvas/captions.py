"""The names beside points and objects, and where on the screen each can go without covering another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Floats

MOST_CAPTIONS = 120
"""With more than this in view, the picture could not be seen for them."""

# In screen pixels.
_DISTANCES = (8, 20, 36)
_POINT_RADIUS = 5
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180])


class Caption(NamedTuple):
    """A `text` for the `point` of an object whose middle is `centre`, both in a layer's data coordinates.

    One with a `colour` is of a whole object: its class, its identity or a ruler's length.
    """

    text: str
    point: Floats
    centre: Floats
    colour: Sequence[float] | None = None


def place_captions(points: Floats, centres: Floats, sizes: Floats, room: Floats) -> Floats:
    """The (n, 2) top-left corners of captions of these `sizes`, on a screen of size `room`. NaN where none fits.

    Each goes as near to its point as it can, and away from its centre, so that it lies off the object.
    """
    corners = np.full((len(points), 2), np.nan)
    lows = points - _POINT_RADIUS
    highs = points + _POINT_RADIUS
    for index, (point, size) in enumerate(zip(points, sizes, strict=True)):
        angles = math.atan2(*(point - centres[index])) + _TURNS
        directions = np.column_stack([np.sin(angles), np.cos(angles)])
        # The side or corner of the caption that faces the point is at the distance.
        sides = np.clip(2 * directions, -1, 1)
        starts = np.concatenate([point + far * directions + (sides - 1) * size / 2 for far in _DISTANCES])
        ends = starts + size
        covers = ((starts[:, None] < highs) & (ends[:, None] > lows)).all(axis=2).any(axis=1)
        free = np.flatnonzero(~covers & (starts >= 0).all(axis=1) & (ends <= room).all(axis=1))
        if len(free):
            costs = np.add.outer(np.arange(len(_DISTANCES)), abs(_TURNS)).ravel()
            corners[index] = starts[free[costs[free].argmin()]]
            lows = np.vstack([lows, corners[index] - 1])
            highs = np.vstack([highs, corners[index] + size + 1])
    return corners
