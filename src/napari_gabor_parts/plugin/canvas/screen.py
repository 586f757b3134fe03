"""Between a layer's data and the pixels of the canvas."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from ...arrays import Flags, Floats
from .plane import displayed_axes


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
        """Screen pixels in one of the layer's."""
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
