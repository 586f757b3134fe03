"""A grey image that can be sampled along any direction, at any spacing.

In this package a position or a direction is a complex number, column + i row.
"""

import math

import numpy as np
import scipy

from ..arrays import Complexes, Flags, Floats, Pixels
from ..errors import ImageError

_SMALLEST_SIDE = 16


class Octaves:
    """An image in grey, and copies of it that are each half as large as the last."""

    def __init__(self, image: Pixels) -> None:
        pixels = np.asarray(image)
        if pixels.ndim not in (2, 3) or not pixels.size:
            raise ImageError(f"An image has rows, columns and perhaps channels, not the shape {pixels.shape}.")
        grey = np.atleast_3d(pixels).mean(axis=2, dtype=np.float32)
        self.levels = [np.nan_to_num(grey, copy=False, posinf=0, neginf=0)]
        while min(self.levels[-1].shape) >= 2 * _SMALLEST_SIDE:
            self.levels.append(_halved(self.levels[-1]))

    def contains(self, places: Complexes) -> Flags:
        """Which of the places lie on the image."""
        rows, cols = self.levels[0].shape
        return (abs(places.real - (cols - 1) / 2) <= cols / 2) & (abs(places.imag - (rows - 1) / 2) <= rows / 2)

    def sample(self, places: Complexes, spacing: float) -> Floats:
        """The brightness at places that lie `spacing` pixels apart, from the level that does not alias."""
        octave = min(max(round(math.log2(spacing)), 0), len(self.levels) - 1)
        reduced = (places + 0.5 + 0.5j) / 2**octave - (0.5 + 0.5j)
        # Straight-line interpolation would pull fine ticks towards the pixel grid.
        return scipy.ndimage.map_coordinates(
            self.levels[octave], [reduced.imag, reduced.real], order=2, prefilter=False, mode="nearest"
        )


def grid(centre: complex, direction: complex, along: Floats, across: Floats) -> Complexes:
    """(across, along) places about `centre`, at these multiples of `direction` and of its normal."""
    return centre + direction * (along + 1j * across[:, None])


def _halved(level: Floats) -> Floats:
    """Filtered by (1, 3, 3, 1), so that each new pixel lies in the middle of four old ones."""
    for _ in range(2):
        padded = np.pad(level, ((1, 1), (0, 0)), mode="edge")
        end = len(level) // 2 * 2
        level = ((padded[:end:2] + padded[3 : end + 2 : 2]) / 8 + (padded[1:end:2] + padded[2 : end + 1 : 2]) * 0.375).T
    return np.ascontiguousarray(level)
