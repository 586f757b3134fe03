"""Gabor responses made independent of the light, and gathered into the vectors that describe parts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Integers
from ..compiled import kernel
from ..geometry import Frames
from .gabor import GaborBank, Grid, filter_windows
from .pyramid import Pyramid

PLANES = 3
"""Each response gives its real part, its imaginary part and its magnitude."""


@dataclass(frozen=True)
class GaborFeatures:
    """A bank's responses, each frequency's divided by their joint norm.

    Attributes
    ----------
    bank : GaborBank
    phase : bool
        Without it, the real and imaginary planes are zero.
    floor, floor_reach : float
        Responses weaker than this share of those within so many pixels stay weak: the rim of an edge is no edge.
    """

    bank: GaborBank
    phase: bool = True
    floor: float = 0.5
    floor_reach: float = 12.0

    def at(self, pyramid: Pyramid, windows: Frames, grid: Grid) -> Floats:
        """(channels * m * PLANES * n, rows, cols, N) float32 features on `grid` in each window."""
        bank = self.bank
        out = np.empty((len(pyramid.pixels), bank.m, PLANES, bank.n, grid.rows * grid.cols, len(windows)), np.float32)
        reach = round(self.floor_reach / grid.stride)
        for channel, bands in zip(pyramid.channels, out, strict=True):
            filter_windows(bank, channel, windows, grid, bands)
            for planes in bands.reshape(bank.m, PLANES, bank.n, -1):
                _normalise(planes, grid.rows, len(windows), reach, channel.rounding**2, self.floor)
        if not self.phase:
            out[:, :, :2] = 0
        return out.reshape(-1, grid.rows, grid.cols, len(windows))


@dataclass(frozen=True)
class Descriptor:
    """What describes a part: the `features` at each (row, col) offset of `stencil`, in level pixels."""

    features: GaborFeatures
    stencil: tuple[tuple[int, int], ...] = ((0, 0),)

    @cached_property
    def reach(self) -> int:
        return max(max(abs(row), abs(col)) for row, col in self.stencil)

    @cached_property
    def taps(self) -> Integers:
        """(S, 2) the stencil, counted from the corner of the block that it covers."""
        return np.array(self.stencil) + self.reach

    def field(self, pyramid: Pyramid, windows: Frames, rows: int, cols: int) -> Floats:
        """The `features` needed to describe `rows` x `cols` points of each window."""
        border = 2 * self.reach
        return self.features.at(pyramid, windows, Grid(rows + border, cols + border))

    def vectors(self, field: Floats, points: Integers) -> Floats:
        """(N, Q, S * features) descriptions of the (Q, 2) points of a field, counted from its first point."""
        rows, cols = np.moveaxis(points[:, None] + self.taps, -1, 0)
        by_window = np.ascontiguousarray(field.transpose(3, 1, 2, 0))
        flat = by_window.reshape(len(by_window), -1, len(field)).take(rows * field.shape[2] + cols, axis=1)
        return flat.reshape(len(by_window), len(points), -1)


@kernel
def _normalise(planes: Floats, rows: int, count: int, reach: int, least: float, floor: float) -> None:
    """Fill in the magnitudes of (PLANES, n, rows * cols * count) responses, and scale all in place."""
    _, orientations, size = planes.shape
    energy = np.zeros(size, np.float32)
    for orientation in range(orientations):
        real, imaginary, magnitude = planes[0, orientation], planes[1, orientation], planes[2, orientation]
        for index in range(size):
            square = real[index] * real[index] + imaginary[index] * imaginary[index]
            energy[index] += square
            magnitude[index] = np.sqrt(square)
    down = np.empty((rows, size // rows), np.float32)
    around = np.empty(size, np.float32)
    _running_mean(energy.reshape(rows, -1), reach, down)
    _running_mean_across(down, count, reach, around.reshape(rows, -1))
    share = np.float32(floor * floor)
    tiny = np.float32(least)
    for index in range(size):
        energy[index] = np.float32(1) / np.sqrt(energy[index] + share * abs(around[index]) + tiny)
    for plane in range(PLANES):
        for orientation in range(orientations):
            values = planes[plane, orientation]
            for index in range(size):
                values[index] *= energy[index]


@kernel
def _running_mean(values: Floats, reach: int, out: Floats) -> None:
    """The mean over the rows within `reach` of each row."""
    length, width = values.shape
    total = np.zeros(width)
    for row in range(-min(reach, length), length):
        entering = row + min(reach, length)
        leaving = row - reach - 1
        if entering < length:
            for index in range(width):
                total[index] += values[entering, index]
        if leaving >= 0:
            for index in range(width):
                total[index] -= values[leaving, index]
        if row >= 0:
            share = 1 / (min(row + reach, length - 1) - max(leaving, -1))
            for index in range(width):
                out[row, index] = total[index] * share


@kernel
def _running_mean_across(values: Floats, count: int, reach: int, out: Floats) -> None:
    """The same along rows of cols * count values. A lone window has nothing to vectorise over, so this sums up."""
    cols = values.shape[1] // count
    sums = np.zeros((cols + 1) * count)
    for row in range(len(values)):
        for index in range(values.shape[1]):
            sums[np.uint64(index + count)] = sums[index] + values[row, index]
        for col in range(cols):
            first = max(col - reach, 0)
            end = min(col + reach + 1, cols)
            share = 1 / (end - first)
            for n in range(count):
                total = sums[np.uint64(end * count + n)] - sums[np.uint64(first * count + n)]
                out[row, np.uint64(col * count + n)] = total * share
