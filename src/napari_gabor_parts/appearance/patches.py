"""Small turned patches of an image, and the perceptrons that read them.

Places and headings are complex numbers, row + i column. Lengths are in the units of a `View`.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from ..arrays import Complexes, Floats
from ..compiled import kernel
from .perceptron import Perceptron
from .pyramid import Pyramid

Grids = tuple[tuple[int, float], ...]
"""The square grids of a patch: the number of samples along each one's side, and the step between them."""

# As shares of a body's contrast: the floor of the normalisation, and the least at which a place is searched.
_FLOOR = 0.6
_BARE = 0.15
# As a share of the brightest: the light that is added before taking logarithms, to limit the noise in black areas.
_GLARE = 0.06
# In floors: where the difference between two neighbouring samples starts to saturate. Then the value that it nears.
_SATURATION = np.float32(0.5)
_LARGEST_DIFFERENCE = np.float32(0.4)
_STRIDE = 2
_BATCH = 1024


@dataclass(frozen=True, eq=False)
class View:
    """An image with `unit` pixels to the unit of length."""

    pyramid: Pyramid
    unit: float
    places: Complexes  # (N,) the points of a coarse grid at which the image has some contrast
    contrasts: Floats  # (N,)
    floor: float  # patches with less contrast are not amplified when they are normalised

    @classmethod
    def of(cls, pyramid: Pyramid, unit: float, contrast: float) -> Self:
        """For bodies that usually have this `contrast`."""
        pyramid = _as_density(pyramid)
        low, high = pyramid.bounds / unit
        # The grid is fixed to the image's origin, so that all tiles agree.
        first = np.floor(low / _STRIDE) * _STRIDE
        rows, cols = (np.arange(start, stop + _STRIDE, _STRIDE) for start, stop in zip(first, high, strict=True))
        grey = pyramid.patches(np.zeros((1, 2)), unit * np.eye(2)[None], rows, cols)[..., 0]
        contrasts = scipy.ndimage.uniform_filter(abs(grey - scipy.ndimage.uniform_filter(grey, 7)), 3).ravel()
        busy = contrasts > _BARE * contrast
        return cls(pyramid, unit, (rows[:, None] + 1j * cols).ravel()[busy], contrasts[busy], _FLOOR * contrast)

    def near(self, line: Complexes, reach: float) -> Self:
        """With only the places within `reach` of a line's points."""
        kept = (abs(self.places[:, None] - line) < reach).any(axis=1)
        return replace(self, places=self.places[kept], contrasts=self.contrasts[kept])

    def cut(self, grids: Grids, places: Complexes, along: Complexes, across: Complexes, bends: Floats) -> list[Floats]:
        """(N, side * side) samples on each grid, less their mean and in units of the floor.

        Each patch has the axes `along` and `across`, and curves towards the second by its entry in `bends`.
        """
        pyramid = self.pyramid
        patches = []
        for side, step in grids:
            octave = pyramid.octave_for(step * self.unit)
            pixel = pyramid.step * 2**octave
            centres = (places * self.unit - complex(*pyramid.corner)) / pixel - (0.5 + 0.5j)
            stride = step * self.unit / pixel
            out = np.empty((len(places), side * side), np.float32)
            _cut(pyramid.planes(octave)[0], centres, along * stride, across * stride, bends * step, side, out)
            out /= self.floor
            patches.append(out)
        return patches


def _as_density(pyramid: Pyramid) -> Pyramid:
    """The logarithm of the first channel, in which contrast does not depend on the light, and absorptions add up."""
    pixels = pyramid.pixels[:1]
    darkest, brightest = np.quantile(pixels[0, :: pixels.size // 5000 | 1], [0.002, 0.998]).tolist()
    black = min(darkest, 0)
    glare = _GLARE * (brightest - black) + pyramid.rounding
    return replace(pyramid, pixels=np.log1p(np.maximum(pixels - black, 0) / np.float32(glare)))


def describe(patches: list[Floats]) -> Floats:
    """(N, D) for each grid of each patch: its samples over their contrast, and the differences between neighbours.

    The differences saturate, so that a faint body still shows beside a strong edge.
    """
    sides = [math.isqrt(grid.shape[1]) for grid in patches]
    starts = np.cumsum([0] + [side * side + 2 * side * (side - 1) for side in sides])
    descriptors = np.empty((len(patches[0]), starts[-1]), np.float32)
    for grid, side, start in zip(patches, sides, starts, strict=False):
        _describe(grid, side, descriptors, start)
    return descriptors


@dataclass(frozen=True, eq=False)
class PatchNetwork:
    """A perceptron on the descriptors of patches that are cut on some `grids`."""

    grids: Grids
    perceptron: Perceptron

    def read(self, view: View, places: Complexes, headings: Complexes, mirrored: bool = False) -> Floats:
        """(..., outputs) for the patches at some places, each turned to its heading and perhaps mirrored about it."""
        outputs = np.empty((places.size, self.perceptron.output.shape[1]), np.float32)
        for first in range(0, places.size, _BATCH):
            batch = slice(first, first + _BATCH)
            along = headings.ravel()[batch]
            across = (-1j if mirrored else 1j) * along
            patches = view.cut(self.grids, places.ravel()[batch], along, across, np.zeros(len(along)))
            outputs[batch] = self.perceptron.activations(describe(patches)) @ self.perceptron.output
        return outputs.reshape(*places.shape, outputs.shape[1])


@kernel
def _cut(
    plane: Floats, centres: Complexes, along: Complexes, across: Complexes, bends: Floats, side: int, out: Floats
) -> None:
    """Bilinear samples. Addresses are computed first, in a separate loop that can be vectorised."""
    rows, cols = plane.shape
    pixels = plane.ravel()
    size = side * side
    ahead = (np.arange(size) // side - (side - 1) / 2).astype(np.float32)
    aside = (np.arange(size) % side - (side - 1) / 2).astype(np.float32)
    address = np.empty(size, np.uint32)
    shares = np.empty((2, size), np.float32)
    zero = np.float32(0)
    last_row, last_col = np.float32(rows - 1), np.float32(cols - 1)
    last_top, last_left = np.int32(max(rows - 2, 0)), np.int32(max(cols - 2, 0))
    right = np.uint32(cols > 1)
    below = np.uint32(cols if rows > 1 else 0)
    for n in range(len(out)):
        row0, col0 = np.float32(centres[n].real), np.float32(centres[n].imag)
        a, b = np.float32(along[n].real), np.float32(across[n].real)
        c, d = np.float32(along[n].imag), np.float32(across[n].imag)
        bend = np.float32(bends[n] / 2)
        for index in range(size):
            bent = aside[index] + bend * ahead[index] * ahead[index]
            row = row0 + a * ahead[index] + b * bent
            col = col0 + c * ahead[index] + d * bent
            # Unlike min and max, these comparisons also clamp NaN.
            row, col = row if row > zero else zero, col if col > zero else zero
            row, col = row if row < last_row else last_row, col if col < last_col else last_col
            top, left = min(np.int32(row), last_top), min(np.int32(col), last_left)
            shares[0, index], shares[1, index] = row - np.float32(top), col - np.float32(left)
            address[index] = top * np.int32(cols) + left
        patch = out[n]
        total = zero
        for index in range(size):
            at = address[index]
            upper = pixels[at] + shares[1, index] * (pixels[at + right] - pixels[at])
            lower = pixels[at + below] + shares[1, index] * (pixels[at + below + right] - pixels[at + below])
            patch[index] = upper + shares[0, index] * (lower - upper)
            total += patch[index]
        for index in range(size):
            patch[index] -= total / np.float32(size)


@kernel
def _describe(grids: Floats, side: int, out: Floats, start: int) -> None:
    size = side * side
    for n in range(len(grids)):
        grid = grids[n]
        samples = out[n, start : start + size]
        differences = out[n, start + size : start + 3 * size - 2 * side]
        energy = np.float32(0)
        for index in range(size):
            energy += grid[index] * grid[index]
        gain = np.float32(0.5 / np.sqrt(1 + energy / size))
        for index in range(size):
            samples[index] = gain * grid[index]
        below = grid[side:]
        for index in range(size - side):
            differences[index] = below[index] - grid[index]
        across = differences[size - side :]
        for row in range(side):
            for col in range(side - 1):
                across[row * (side - 1) + col] = grid[row * side + col + 1] - grid[row * side + col]
        for index in range(len(differences)):
            difference = differences[index]
            differences[index] = _LARGEST_DIFFERENCE * difference / np.sqrt(_SATURATION**2 + difference * difference)
