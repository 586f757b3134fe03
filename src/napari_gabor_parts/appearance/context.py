"""Heat maps of landmarks that move far, from descriptors that include their context.

The object is cut out as an aligned crop. Each point of it is described by Gabor responses and plain brightness
at several octaves around it, and by where it lies. A perceptron scores that descriptor for every landmark.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..compiled import kernel
from ..geometry import Poses
from .features import PLANES
from .gabor import GaborBank, Grid, filter_windows
from .perceptron import Perceptron
from .pyramid import Pyramid

MESH_SPACING = 8
"""Crop pixels between the nodes of the mesh by which a crop is cut out."""

MAP_STRIDE = 2
"""Crop pixels between the points of a map."""

# A map is exact around this many of each landmark's best coarse points.
_REFINED = 9
# The descriptors of so many points stay in the cache.
_BLOCK = 256
# The centre, a near cross and a far square. Responses this far apart repeat each other little.
_STENCIL = (0, 0), (-2.5, 0), (2.5, 0), (0, -2.5), (0, 2.5), (-5, -5), (-5, 5), (5, -5), (5, 5)


@dataclass(frozen=True, eq=False)
class Crop:
    """A grid of `rows` x `cols` pixels, which `frame` lays on the object space. Its mesh fits it exactly."""

    frame: Poses
    rows: int
    cols: int

    def points(self, stride: int) -> Integers:
        """(R, S, 2) every `stride`-th pixel."""
        return np.moveaxis(np.mgrid[: self.rows : stride, : self.cols : stride], 0, -1)

    @cached_property
    def mesh(self) -> Floats:
        return self.points(MESH_SPACING).astype(float)

    @cached_property
    def map_points(self) -> Integers:
        """(Q, 2) the pixels on which landmarks are scored."""
        return self.points(MAP_STRIDE).reshape(-1, 2)

    @cached_property
    def map_places(self) -> Floats:
        """(Q, 2) where those lie in the object space."""
        return self.frame.place(self.map_points.astype(float))[0]

    def cut(self, pyramid: Pyramid, pose: Poses, mesh: Floats | None = None) -> Floats:
        """(C, rows, cols) pixels of the object in `pose`. Another `mesh` than the crop's own distorts them."""
        frame = pose.then(self.frame)
        nodes = (self.mesh if mesh is None else mesh) @ frame.axes[0].T + frame.centres[0]
        return pyramid.warped(nodes, MESH_SPACING, float(frame.sizes[0]))


@dataclass(frozen=True)
class ContextDescriptor:
    """The descriptor of a point of a crop."""

    bank: GaborBank  # of one frequency, which is applied at each of the `octaves`
    phase: bool = True
    octaves: int = 3
    stencil: tuple[tuple[float, float], ...] = _STENCIL  # offsets of the responses, in each octave's pixels
    floor: float = 0.15  # responses under this share of the crop's contrast are not amplified
    mean_magnitude: float = 0.2  # subtracted from the magnitudes, since centred inputs train faster
    brightness_weight: float = 0.3  # of each channel's low-pass value, in units of the crop's contrast
    bumps: int = 7  # the position is encoded by bumps x bumps Gaussians
    bump_width: float = 0.7  # in units of their spacing

    def length(self, channels: int) -> int:
        return self.octaves * len(self.stencil) * (PLANES * self.bank.n + channels) + self.bumps**2

    def fields(self, pixels: Floats) -> list[Floats]:
        """For each octave of (C, rows, cols) crop pixels, its (rows, cols, features) float32 field."""
        centred = pixels - pixels.mean(axis=(1, 2), keepdims=True)
        centred /= np.sqrt(np.vdot(centred[0], centred[0]) / centred[0].size) + np.float32(1e-18)
        pyramid = Pyramid.build(centred)
        return [self._field(pyramid, pixels.shape[1:], 2**octave) for octave in range(self.octaves)]

    def describe(self, fields: list[Floats], points: Integers, out: Floats) -> None:
        """Write the descriptors of (Q, 2) pixels into the (Q, length) float32 array `out`."""
        width = len(self.stencil) * fields[0].shape[2]
        for octave, field in enumerate(fields):
            _gather(field, points, 1 / 2**octave, self._taps, octave * width, out)
        rows, cols = (_bumps(self.bumps, self.bump_width, side) for side in fields[0].shape[:2])
        _encode_positions(rows, cols, points, len(fields) * width, out)

    @cached_property
    def _taps(self) -> Floats:
        return np.array(self.stencil, np.float32)

    def _field(self, pyramid: Pyramid, shape: tuple[int, ...], stride: int) -> Floats:
        rows, cols = ((side - 1) // stride + 1 for side in shape)
        window = Poses((np.array([shape]) - 1) / 2, stride * np.eye(2)[None])
        responses = np.empty((1, 2, self.bank.n, rows, cols), np.float32)
        filter_windows(self.bank, pyramid.channels[0], window, Grid(rows, cols), responses)
        steps = [np.arange(side) - (side - 1) / 2 for side in (rows, cols)]
        low_pass = np.array([each.patches(window.centres, window.axes, *steps).ravel() for each in pyramid.channels])
        field = np.empty((rows * cols, PLANES * self.bank.n + len(low_pass)), np.float32)
        low_pass *= self.brightness_weight
        _normalise(responses.reshape(2, self.bank.n, -1), low_pass, self.floor, self.mean_magnitude, self.phase, field)
        return field.reshape(rows, cols, -1)


@dataclass(frozen=True, eq=False)
class ContextParts:
    """The part models of L landmarks.

    A symmetric object has `partners`, the landmark that each becomes when the crop is flipped left to right.
    """

    crop: Crop
    descriptor: ContextDescriptor
    perceptron: Perceptron
    partners: Integers | None

    def log_probabilities(self, pyramid: Pyramid, pose: Poses) -> Floats:
        """(L, Q) log probabilities of each landmark being at each of the crop's map points, up to a constant.

        Every other point is scored, and then those around each landmark's best. The rest are interpolated.
        """
        pixels = self.crop.cut(pyramid, pose)
        fields = self.descriptor.fields(pixels)
        flipped = None if self.partners is None else self.descriptor.fields(pixels[..., ::-1])
        points = self.crop.map_points.reshape(self.crop.rows // MAP_STRIDE + 1, -1, 2)
        coarse = points[::2, ::2]
        scores = self._scores(fields, flipped, coarse.reshape(-1, 2))
        maps = _doubled(scores.reshape(-1, *coarse.shape[:2]))
        rows, cols = np.unravel_index(scores.argpartition(-_REFINED)[:, -_REFINED:], coarse.shape[:2])
        wanted = _around(2 * rows, 2 * cols, maps.shape[1:])
        maps[:, wanted] = self._scores(fields, flipped, points[wanted])
        return maps.reshape(len(maps), -1)

    def _scores(self, fields: list[Floats], flipped: list[Floats] | None, points: Integers) -> Floats:
        """(L, Q) at (Q, 2) pixels. A symmetric object's are averaged with those of its `flipped` crop."""
        scores = self._forward(fields, points)
        if flipped is None:
            return scores
        return (scores + self._forward(flipped, points * (1, -1) + (0, self.crop.cols - 1))[self.partners]) / 2

    def _forward(self, fields: list[Floats], points: Integers) -> Floats:
        vectors = np.empty((_BLOCK, len(self.perceptron.hidden)), np.float32)
        scores = []
        for start in range(0, len(points), _BLOCK):
            some = points[start : start + _BLOCK]
            self.descriptor.describe(fields, some, vectors)
            scores.append(self.perceptron.activations(vectors[: len(some)]) @ self.perceptron.output)
        return np.concatenate(scores).T


def _doubled(maps: Floats) -> Floats:
    """(L, R, S) maps with a row and a column halfway between every two."""
    count, rows, cols = maps.shape
    out = np.empty((count, 2 * rows - 1, 2 * cols - 1), maps.dtype)
    out[:, ::2, ::2] = maps
    out[:, 1::2, ::2] = (maps[:, 1:] + maps[:, :-1]) / 2
    out[:, :, 1::2] = (out[:, :, 2::2] + out[:, :, :-2:2]) / 2
    return out


def _around(rows: Integers, cols: Integers, shape: tuple[int, ...]) -> Flags:
    """The eight neighbours of each of some points, on a grid of `shape`."""
    marked = np.zeros((shape[0] + 2, shape[1] + 2), bool)
    for down, across in np.ndindex(3, 3):
        marked[rows + down, cols + across] = (down, across) != (1, 1)
    return marked[1:-1, 1:-1]


@lru_cache(maxsize=16)
def _bumps(count: int, width: float, side: int) -> Floats:
    """(side, count) Gaussians that are spread evenly along one axis."""
    apart = np.linspace(0, count - 1, side)[:, None] - np.arange(count)
    # The floor keeps products of them from being subnormal numbers, which are slow.
    return np.exp(-np.minimum((apart / width) ** 2 / 2, 12)).astype(np.float32)


@kernel
def _normalise(responses: Floats, low_pass: Floats, floor: float, mean: float, phase: bool, out: Floats) -> None:
    """Lay (2, n, points) responses out as (points, features), divided by their joint norm."""
    _, orientations, count = responses.shape
    gains = np.full(count, floor * floor, np.float32)
    magnitudes = np.empty((orientations, count), np.float32)
    for orientation in range(orientations):
        real = responses[0, orientation]
        imaginary = responses[1, orientation]
        for point in range(count):
            square = real[point] * real[point] + imaginary[point] * imaginary[point]
            gains[point] += square
            magnitudes[orientation, point] = np.sqrt(square)
    for point in range(count):
        gains[point] = np.float32(1) / np.sqrt(gains[point])
    for point in range(count):
        gain = gains[point] if phase else np.float32(0)
        for orientation in range(orientations):
            out[point, orientation] = gain * responses[0, orientation, point]
            out[point, np.uint64(orientations + orientation)] = gain * responses[1, orientation, point]
            magnitude = gains[point] * magnitudes[orientation, point]
            out[point, np.uint64(2 * orientations + orientation)] = magnitude - np.float32(mean)
        for channel in range(len(low_pass)):
            out[point, np.uint64(PLANES * orientations + channel)] = low_pass[channel, point]


@kernel
def _gather(field: Floats, points: Integers, scale: float, taps: Floats, start: int, out: Floats) -> None:
    """Read the field bilinearly at each tap about each point. Beyond the field, its border repeats."""
    rows, cols, depth = field.shape
    values = field.ravel()
    flat = out.ravel()
    zero = np.float32(0)
    right = np.uint64(depth)
    below = np.uint64(cols * depth)
    for index in range(len(points)):
        for tap in range(len(taps)):
            row = min(max(np.float32(points[index, 0] * scale) + taps[tap, 0], zero), np.float32(rows - 1.001))
            col = min(max(np.float32(points[index, 1] * scale) + taps[tap, 1], zero), np.float32(cols - 1.001))
            down = row - np.float32(int(row))
            across = col - np.float32(int(col))
            source = np.uint64((int(row) * cols + int(col)) * depth)
            target = np.uint64(index * out.shape[1] + start + tap * depth)
            for feature in range(right):
                at = source + feature
                upper = values[at] + across * (values[at + right] - values[at])
                lower = values[at + below] + across * (values[at + below + right] - values[at + below])
                flat[target + feature] = upper + down * (lower - upper)


@kernel
def _encode_positions(rows: Floats, cols: Floats, points: Integers, start: int, out: Floats) -> None:
    count = rows.shape[1]
    for index in range(len(points)):
        for down in range(count):
            for across in range(count):
                bump = rows[points[index, 0], down] * cols[points[index, 1], across]
                out[index, np.uint64(start + down * count + across)] = bump
