"""An image at every octave, from which patches are cut at any position, angle and size."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Flags, Floats, Integers
from ..compiled import kernel, plain
from ..geometry import Poses

# A patch is read from the octave where its step is 0.75 to 1.5 pixels: little aliasing, little blur.
_LONGEST_STEP = 1.5


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image, or a tile of it, at full resolution and repeatedly halved."""

    pixels: Floats  # (C, n) float32: all octaves of each channel, end to end
    octaves: Integers  # (K, 3) each octave's start in `pixels`, rows and columns
    corner: Floats  # (2,) the outer corner of the first pixel, in image coordinates
    step: float  # image pixels per pixel of the first octave

    @classmethod
    def build(cls, image: Floats, origin: ArrayLike = (0, 0), step: float = 1.0) -> Self:
        """From a (C, rows, cols) or (rows, cols) `image` that starts at pixel `origin`, reduced `step` times."""
        channels = image.reshape(-1, *image.shape[-2:])
        return cls.drawn(lambda planes: np.copyto(planes, channels), channels.shape, origin, step)

    @classmethod
    def drawn(cls, draw: Callable[[Floats], None], shape: tuple[int, ...], origin: ArrayLike, step: float) -> Self:
        """As `build`, without a copy: `draw` fills the first octave, a float32 array of `shape`, in place."""
        channels, rows, cols = shape
        octaves = [(0, rows, cols)]
        while max(rows, cols) > 4:
            start = octaves[-1][0] + rows * cols
            rows = (rows + 1) // 2
            cols = (cols + 1) // 2
            octaves.append((start, rows, cols))
        pixels = np.empty((channels, octaves[-1][0] + rows * cols), np.float32)
        draw(pixels[:, : shape[1] * shape[2]].reshape(shape))
        pyramid = cls(pixels, np.array(octaves), np.subtract(origin, 0.5), float(step))
        for channel in pixels:
            _fill_octaves(channel, pyramid.octaves)
        return pyramid

    @property
    def channels(self) -> tuple["Pyramid", ...]:
        """A pyramid for each channel alone."""
        return (self,) if len(self.pixels) == 1 else self._channels

    @cached_property
    def _channels(self) -> tuple["Pyramid", ...]:
        return tuple(Pyramid(channel[None], self.octaves, self.corner, self.step) for channel in self.pixels)

    @cached_property
    def bounds(self) -> Floats:
        """(2, 2) outer top-left and bottom-right corners, in image coordinates."""
        return np.array([self.corner, self.corner + self.octaves[0, 1:] * self.step])

    @cached_property
    def rounding(self) -> float:
        """The contrast, in this image's units, below which differences may be rounding errors."""
        # Not the maximum, which may be a hot pixel or a mark for no data.
        sample = np.abs(self.pixels[0, : self.octaves[0, 1:].prod() : self.pixels.shape[1] // 500 | 1])
        lit = np.sort(sample[sample > 0])
        return 1e-5 * float(lit[len(lit) * 3 // 4] if len(lit) else np.abs(self.pixels[0]).max()) + 1e-18

    def holds(self, points: Floats) -> Flags:
        """Which of the (..., 2) points lie on the image."""
        return _holds(self.bounds, plain(points).reshape(-1, 2)).reshape(points.shape[:-1])

    def covering(self, axes: Floats, margin: int = 0) -> tuple[Poses, tuple[int, int]]:
        """The window with these (2, 2) axes, and its rows and columns, that covers the image with `margin` to spare."""
        low, high = self.bounds
        rows, cols = np.maximum(np.ceil(np.abs(np.linalg.inv(axes)) @ (high - low)), 2).astype(int).tolist()
        return Poses((low + high)[None] / 2, axes[None]), (rows + margin, cols + margin)

    def part(self, box: Floats, step: float) -> Self:
        """A copy of the (2, 2) `box`, with no more detail than samples `step` image pixels apart can show."""
        octave = self.octave_for(step)
        pixel = self.step * 2**octave
        planes = self.planes(octave)
        low = np.clip((box[0] - self.corner) // pixel, 0, np.subtract(planes.shape[1:], 1)).astype(int)
        high = np.maximum((box[1] - self.corner) // pixel + 2, low + 1).astype(int)
        return self.build(planes[:, low[0] : high[0], low[1] : high[1]], self.corner + low * pixel + 0.5, pixel)

    def warped(self, mesh: Floats, spacing: int, step: float) -> Floats:
        """(C, rows, cols) float32 samples, about `step` image pixels apart.

        The (R, S, 2) `mesh` gives the image position of every `spacing`-th sample, the last ones included.
        """
        octave = self.octave_for(step)
        mesh = ((mesh - self.corner) / (self.step * 2**octave) - 0.5).astype(np.float32)
        out = np.empty((len(self.pixels), *((side - 1) * spacing + 1 for side in mesh.shape[:2])), np.float32)
        for source, target in zip(self.planes(octave), out, strict=True):
            _warp(source, mesh, spacing, target)
        return out

    def octave_for(self, step: float) -> int:
        return min(max(math.ceil(math.log2(step / self.step / _LONGEST_STEP)), 0), len(self.octaves) - 1)

    def planes(self, octave: int) -> Floats:
        """(C, rows, cols) pixels of one octave."""
        start, rows, cols = self.octaves[octave]
        return self.pixels[:, start : start + rows * cols].reshape(-1, rows, cols)

    def patches(self, centres: Floats, axes: Floats, first: Floats, second: Floats) -> Floats:
        """Sample the first channel at `centres[n] + axes[n] @ (first[i], second[j])` into an (i, j, n) float32 array.

        `first` and `second` are evenly spaced. Beyond the image, its border pixels repeat.
        """
        out = np.empty((len(first), len(second), len(centres)), np.float32)
        _sample(self.pixels[0], self.octaves, self.corner, self.step, plain(centres), plain(axes), first, second, out)
        return out


@kernel
def _fill_octaves(pixels: Floats, octaves: Integers) -> None:
    line = np.empty(octaves[0, 2] + 4, np.float32)
    finer = pixels[: octaves[0, 1] * octaves[0, 2]].reshape(octaves[0, 1], octaves[0, 2])
    for start, rows, cols in octaves[1:]:
        coarser = pixels[start : start + rows * cols].reshape(rows, cols)
        _halve(finer, line, coarser)
        finer = coarser


@kernel
def _halve(source: Floats, line: Floats, out: Floats) -> None:
    """Blur by (1, 3, 3, 1) / 8 and keep every other pixel, so that pixel corners stay in place."""
    rows, cols = source.shape
    three = np.float32(3)
    norm = np.float32(1 / 64)
    later = line[2:]
    for row in range(out.shape[0]):
        above = max(2 * row - 1, 0)
        lower = min(2 * row + 1, rows - 1)
        below = min(2 * row + 2, rows - 1)
        for col in range(cols):
            inner = source[2 * row, col] + source[lower, col]
            line[col + 1] = source[above, col] + source[below, col] + three * inner
        line[0] = line[1]
        line[cols + 1] = line[cols + 2] = line[cols]
        for col in range(out.shape[1]):
            out[row, col] = norm * (line[2 * col] + later[2 * col + 1] + three * (line[2 * col + 1] + later[2 * col]))


@kernel
def _sample(
    pixels: Floats,
    octaves: Integers,
    corner: Floats,
    pixel: float,
    centres: Floats,
    axes: Floats,
    first: Floats,
    second: Floats,
    out: Floats,
) -> None:
    """Bilinear samples. Addresses are computed first, in a separate loop that can be vectorised."""
    height, width, count = out.shape
    size = height * width
    steps = np.empty((2, size), np.float32)
    for down in range(height):
        for across in range(width):
            steps[0, down * width + across] = first[down]
            steps[1, down * width + across] = second[across]
    address = np.empty(size, np.uint32)
    shares = np.empty((2, size), np.float32)
    flat = out.reshape(size, count)
    zero = np.float32(0)
    for n in range(count):
        step = (first[1] - first[0]) * np.sqrt(abs(axes[n, 0, 0] * axes[n, 1, 1] - axes[n, 0, 1] * axes[n, 1, 0]))
        octave = 0
        shrink = 1 / pixel
        while step * shrink > _LONGEST_STEP and octave < len(octaves) - 1:
            octave += 1
            shrink /= 2
        start, rows, cols = octaves[octave]
        row0 = np.float32((centres[n, 0] - corner[0]) * shrink - 0.5)
        col0 = np.float32((centres[n, 1] - corner[1]) * shrink - 0.5)
        a, b = np.float32(axes[n, 0, 0] * shrink), np.float32(axes[n, 0, 1] * shrink)
        c, d = np.float32(axes[n, 1, 0] * shrink), np.float32(axes[n, 1, 1] * shrink)
        last_row, last_col = np.float32(rows - 1), np.float32(cols - 1)
        last_top, last_left = np.int32(max(rows - 2, 0)), np.int32(max(cols - 2, 0))
        for index in range(size):
            row = row0 + a * steps[0, index] + b * steps[1, index]
            col = col0 + c * steps[0, index] + d * steps[1, index]
            # Unlike min and max, these comparisons also clamp NaN.
            row, col = row if row > zero else zero, col if col > zero else zero
            row, col = row if row < last_row else last_row, col if col < last_col else last_col
            top, left = min(np.int32(row), last_top), min(np.int32(col), last_left)
            shares[0, index], shares[1, index] = row - np.float32(top), col - np.float32(left)
            address[index] = top * np.int32(cols) + left
        plane = pixels[start:]
        right = np.uint32(cols > 1)
        below = np.uint32(cols if rows > 1 else 0)
        for index in range(size):
            at = address[index]
            upper = plane[at] + shares[1, index] * (plane[at + right] - plane[at])
            lower = plane[at + below] + shares[1, index] * (plane[at + below + right] - plane[at + below])
            flat[index, n] = upper + shares[0, index] * (lower - upper)


@kernel
def _holds(bounds: Floats, points: Floats) -> Flags:
    inside = np.empty(len(points), np.bool_)
    for at in range(len(points)):
        inside[at] = bounds[0, 0] <= points[at, 0] <= bounds[1, 0] and bounds[0, 1] <= points[at, 1] <= bounds[1, 1]
    return inside


@kernel
def _warp(source: Floats, mesh: Floats, spacing: int, out: Floats) -> None:
    """Bilinear samples at places that are themselves bilinear in the mesh. Beyond the image, its border repeats."""
    rows, cols = source.shape
    pixels = source.ravel()
    zero = np.float32(0)
    share = np.float32(1 / spacing)
    right = np.uint32(cols > 1)
    below = np.uint32(cols if rows > 1 else 0)
    places = np.empty((2, out.shape[1] + spacing), np.float32)
    for row in range(len(out)):
        upper = min(row // spacing, len(mesh) - 2)
        down = np.float32(row - upper * spacing) * share
        for axis in range(2):
            last = np.float32(source.shape[axis] - 1)
            end = mesh[upper, 0, axis] + down * (mesh[upper + 1, 0, axis] - mesh[upper, 0, axis])
            for node in range(mesh.shape[1]):
                start = end
                later = min(node + 1, mesh.shape[1] - 1)
                end = mesh[upper, later, axis] + down * (mesh[upper + 1, later, axis] - mesh[upper, later, axis])
                for col in range(spacing):
                    place = start + (end - start) * share * np.float32(col)
                    places[axis, np.uint64(node * spacing + col)] = min(place, last) if place > zero else zero
        line = out[row]
        for col in range(len(line)):
            top = min(np.int32(places[0, col]), np.int32(max(rows - 2, 0)))
            left = min(np.int32(places[1, col]), np.int32(max(cols - 2, 0)))
            across = places[1, col] - np.float32(left)
            at = np.uint32(top * cols + left)
            first = pixels[at] + across * (pixels[at + right] - pixels[at])
            second = pixels[at + below] + across * (pixels[at + below + right] - pixels[at + below])
            line[col] = first + (places[0, col] - np.float32(top)) * (second - first)
