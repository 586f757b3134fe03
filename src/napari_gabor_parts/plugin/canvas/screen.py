"""Geometry in screen pixels: where a layer's points are, where their captions go, and whether a press is a drag."""

import math
from collections.abc import Callable, Generator, Sequence
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from ...arrays import Flags, Floats
from .plane import displayed_axes

MOST_CAPTIONS = 120
"""With more than this in view, the captions would hide the image."""

# In screen pixels.
_DISTANCES = (8, 20, 36)
_POINT_RADIUS = 5
_SLACK = 3  # that the mouse may slip during a click
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180])

_LONGEST_CLICK = 0.3  # seconds


class Caption(NamedTuple):
    """A `text` for the `point` of an object whose middle is `centre`, both in a layer's data coordinates.

    A caption with a `colour` describes a whole object: its class, its identity or a ruler's length.
    """

    text: str
    point: Floats
    centre: Floats
    colour: Sequence[float] | None = None


def place_captions(points: Floats, centres: Floats, sizes: Floats, room: Floats, dots: Floats) -> Floats:
    """The (n, 2) top-left corners of captions of these `sizes`, on a screen of size `room`. NaN where none fits.

    Each goes as near to its point as it can, and away from its centre, so that it lies off the object.
    None covers another, a point or any of the other `dots`.
    """
    corners = np.full((len(points), 2), np.nan)
    lows = np.concatenate([points, dots]) - _POINT_RADIUS
    highs = lows + 2 * _POINT_RADIUS
    for index, (point, size) in enumerate(zip(points, sizes, strict=True)):
        angles = math.atan2(*(point - centres[index])) + _TURNS
        directions = np.column_stack([np.sin(angles), np.cos(angles)])
        # The distance is measured to the side or corner of the caption that faces the point.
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


class Screen:
    """The camera as it is now, for one layer. Places on the screen are (y, x)."""

    def __init__(self, viewer: ViewerModel, layer: Layer) -> None:
        self.axes = displayed_axes(viewer.dims, layer)
        corners = np.array([layer.world_to_data(viewer.canvas_to_world(at)) for at in ((0, 0), (1, 0), (0, 1))])
        self._origin = corners[0, self.axes]
        self._plane = np.delete(np.round(layer.world_to_data(viewer.dims.point)), self.axes)
        self.to_pixels_matrix = corners[1:, self.axes] - self._origin

    @property
    def zoom(self) -> float:
        """Screen pixels per pixel of the layer."""
        return float(abs(np.linalg.det(self.to_pixels_matrix)) ** -0.5)

    def of_data(self, points: Floats) -> Floats:
        """(..., 2) places of (..., ndim) points."""
        return (points[..., self.axes] - self._origin) @ np.linalg.pinv(self.to_pixels_matrix)

    def to_pixels(self, place: Floats) -> Floats:
        """The (row, col) under a place."""
        return self._origin + place @ self.to_pixels_matrix

    def is_on_plane(self, points: Floats) -> Flags:
        """Which of (n, ndim) points are where the sliders are."""
        return (np.delete(np.round(points), self.axes, axis=1) == self._plane).all(axis=1)


def dragged(
    event: Any, on_move: Callable[[], None] | None = None, *, fine: bool = False
) -> Generator[None, None, bool]:
    """Follow a press to its release, in a napari mouse callback, and return whether it was a drag.

    With `on_move`, which is called at each step of a drag, the canvas does not pan.
    If `fine`, the least movement counts once the button has been down for longer than a click takes.
    """
    start = np.array(event.pos)
    pressed = monotonic()
    moved = False
    yield
    while event.type == "mouse_move":
        slack = 0 if fine and monotonic() - pressed > _LONGEST_CLICK else _SLACK
        moved = moved or bool(np.linalg.norm(event.pos - start) > slack)
        event.handled = on_move is not None or not moved
        if moved and on_move is not None:
            on_move()
        yield
    return moved or bool(np.linalg.norm(event.pos - start) > _SLACK)
