"""Contrast-normalised Gabor features, and the descriptors of parts that are made of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..compiled import kernel
from ..geometry import Poses
from ..simd import LANES, load, splat, sqrt, store
from .gabor import GaborBank, Grid, filter_windows
from .pyramid import Pyramid

PLANES = 3
"""Each response gives its real part, its imaginary part and its magnitude."""


@dataclass(frozen=True)
class GaborFeatures:
    """A bank's responses, divided at each frequency by their joint norm (Kamarainen et al., Section 2.1)."""

    bank: GaborBank
    phase: bool = True  # if false, the real and imaginary planes are zero
    floor: float = 0.5  # responses under this share of their neighbourhood's are not amplified
    floor_reach: float = 12.0  # the radius of that neighbourhood, in pixels

    def at(self, pyramid: Pyramid, windows: Poses, grid: Grid) -> Floats:
        """(channels * m * PLANES * n, rows, cols, N) float32 features on `grid` in each window."""
        bank = self.bank
        count = len(windows)
        out = np.empty((len(pyramid.pixels), bank.m, PLANES, bank.n, grid.rows, grid.cols * count), np.float32)
        reach = round(self.floor_reach / grid.stride)
        # Indexing is several times quicker than iterating over an array, and this runs dozens of times an image.
        for index, channel in enumerate(pyramid.channels):
            filter_windows(bank, channel, windows, grid, out[index])
            for band in range(bank.m):
                _normalise(out[index, band], count, reach, channel.rounding**2, self.floor)
        if not self.phase:
            out[:, :, :2] = 0
        return out.reshape(-1, grid.rows, grid.cols, count)


@dataclass(frozen=True)
class Descriptor:
    """A part's descriptor: the `features` at each (row, col) offset of the `stencil`, in level pixels."""

    features: GaborFeatures
    stencil: tuple[tuple[int, int], ...] = ((0, 0),)

    @cached_property
    def reach(self) -> int:
        return max(max(abs(row), abs(col)) for row, col in self.stencil)

    @cached_property
    def taps(self) -> Integers:
        """(S, 2) the stencil, counted from the corner of the block that it covers."""
        return np.array(self.stencil) + self.reach

    def field(self, pyramid: Pyramid, windows: Poses, rows: int, cols: int) -> Floats:
        """The `features` needed to describe `rows` x `cols` points of each window."""
        border = 2 * self.reach
        return self.features.at(pyramid, windows, Grid(rows + border, cols + border))

    def vectors(self, field: Floats, points: Integers) -> Floats:
        """(N, Q, S * features) descriptors at (Q, 2) points of a field, counted from its first point."""
        rows, cols = np.moveaxis(points[:, None] + self.taps, -1, 0)
        by_window = np.ascontiguousarray(field.transpose(3, 1, 2, 0))
        flat = by_window.reshape(len(by_window), -1, len(field)).take(rows * field.shape[2] + cols, axis=1)
        return flat.reshape(len(by_window), len(points), -1)


@kernel
def _normalise(planes: Floats, count: int, reach: int, least: float, floor: float) -> None:
    """Fill in the magnitudes of (PLANES, n, rows, cols * count) responses, and scale all in place."""
    _, orientations, rows, width = planes.shape
    flat = planes.reshape(PLANES, orientations, -1)
    energy = np.empty(rows * width, np.float32)
    for at in range(0, len(energy), LANES):
        total = splat(0)
        for orientation in range(orientations):
            real = load(flat, (0, orientation, at))
            imaginary = load(flat, (1, orientation, at))
            total += real * real + imaginary * imaginary
        store(energy, at, total)
    around = _mean_down(_mean_across(energy.reshape(rows, width), count, reach), reach).ravel()
    for at in range(0, len(energy), LANES):
        gain = splat(1) / sqrt(load(energy, at) + load(around, at) * floor**2 + least)
        for orientation in range(orientations):
            real = load(flat, (0, orientation, at)) * gain
            imaginary = load(flat, (1, orientation, at)) * gain
            store(flat, (0, orientation, at), real)
            store(flat, (1, orientation, at), imaginary)
            store(flat, (2, orientation, at), sqrt(real * real + imaginary * imaginary))


@kernel
def _mean_down(values: Floats, reach: int) -> Floats:
    """The mean over the rows within `reach` of each row. The running sums need double precision."""
    rows, width = values.shape
    means = np.empty_like(values)
    totals = np.zeros(width)
    for row in range(-min(reach, rows), rows):
        entering = row + min(reach, rows)
        leaving = row - reach - 1
        if entering < rows:
            for index in range(width):
                totals[index] += values[entering, index]
        if leaving >= 0:
            for index in range(width):
                totals[index] -= values[leaving, index]
        if row >= 0:
            share = 1 / (min(row + reach, rows - 1) - max(leaving, -1))
            for index in range(width):
                means[row, index] = abs(totals[index]) * share
    return means


@kernel
def _mean_across(values: Floats, count: int, reach: int) -> Floats:
    """As `_mean_down`, along rows of cols * count values."""
    rows, width = values.shape
    cols = width // count
    shares = np.empty(width)
    for col in range(cols):
        shares[col * count : (col + 1) * count] = 1 / (min(col + reach + 1, cols) - max(col - reach, 0))
    means = np.empty_like(values)
    # Cumulative sums, padded with zeros before the row and with its total after it.
    sums = np.zeros((cols + 2 * reach + 1, count))
    before = sums.ravel()
    after = before[(2 * reach + 1) * count :]
    for row in range(rows):
        for window in range(count):
            total = 0.0
            for col in range(cols + reach):
                total += values[row, np.uint64(col * count + window)] if col < cols else 0.0
                sums[np.uint64(reach + 1 + col), window] = total
        for index in range(width):
            means[row, index] = (after[index] - before[index]) * shares[index]
    return means


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The (P, M, D) descriptors of points near each part: its negative samples."""

    vectors: Floats

    @cached_property
    def mean(self) -> Floats:
        """(P, D)"""
        return self.vectors.mean(axis=1)

    @cached_property
    def covariance(self) -> Floats:
        """(P, D, D)"""
        covariance = self.vectors.mT @ self.vectors
        covariance /= self.vectors.shape[1]
        covariance -= self.mean[:, :, None] * self.mean[:, None]
        return covariance


@dataclass(frozen=True, eq=False)
class PartSamples:
    """What a part model learns from: the descriptors of P parts in E examples."""

    parts: Floats  # (P, E, D) float32
    known: Flags  # (P, E), false where the part is unlabelled or outside its image
    around: Surroundings
