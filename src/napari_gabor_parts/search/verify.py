"""Stage 3: judging a pose by a descriptor of the whole object, and by the scene around it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..appearance.features import PLANES, GaborFeatures
from ..appearance.gabor import Grid
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Integers
from ..compiled import kernel
from ..geometry import Poses
from ..simd import LANES, load, splat, store

_BATCH = 32


@dataclass(frozen=True, eq=False)
class GaborCells:
    """Gabor features on a grid of `rows` x `cols` cells, `stride` pixels wide at the object size `level`.

    `cells` are the flat indices of those on the object. `pooled` cells hold the magnitudes of their four quarters,
    averaged, which tolerates small shifts; the others keep the phase.
    """

    level: float
    rows: int
    cols: int
    stride: float
    pooled: bool
    cells: Integers


@dataclass(frozen=True, eq=False)
class ColourCells:
    """Each channel's low-pass value on the flat `cells` of a grid of `rows` x `cols`, at the object size `level`.

    Values are centred, divided by their contrast and multiplied by `weight`. A contrast below the share `floor`
    of the brightness stays weak.
    """

    level: float
    rows: int
    cols: int
    cells: Integers
    floor: float
    weight: float

    def describe(self, pyramid: Pyramid, windows: Poses) -> Floats:
        """(C * cells, N)"""
        patches = [channel.patches(windows.centres, windows.axes, *self._steps) for channel in pyramid.channels]
        values = np.array(patches).reshape(len(patches), -1, len(windows))
        return _centred(values, self.cells, self.floor, pyramid.rounding**2, self.weight)

    @cached_property
    def _steps(self) -> list[Floats]:
        return [np.arange(side) - (side - 1) / 2 for side in (self.rows, self.cols)]


@dataclass(frozen=True, eq=False)
class WindowDescriptor:
    """Grids about `centre` in the object space: Gabor features at several levels, and then plain `colour`."""

    centre: Floats
    features: GaborFeatures
    magnitude_weight: float
    grids: tuple[GaborCells, ...]
    colour: ColourCells | None

    def describe(self, pyramid: Pyramid, poses: Poses) -> Floats:
        """(N, D) float32 descriptors of the object as it would lie in each pose."""
        if not len(poses):
            return self.describe(pyramid, Poses.turned(0.0))[:0]
        if len(poses) <= _BATCH:
            return self._describe(pyramid, poses).T
        batches = [self._describe(pyramid, poses[start : start + _BATCH]) for start in range(0, len(poses), _BATCH)]
        return np.concatenate(batches, axis=1).T

    def _describe(self, pyramid: Pyramid, poses: Poses) -> Floats:
        centres = poses.centres + poses.axes @ self.centre
        blocks = [self._gabor(pyramid, Poses(centres, poses.axes / grid.level), grid) for grid in self.grids]
        if self.colour is not None:
            blocks.append(self.colour.describe(pyramid, Poses(centres, poses.axes / self.colour.level)))
        return np.concatenate(blocks)

    def _gabor(self, pyramid: Pyramid, windows: Poses, grid: GaborCells) -> Floats:
        split = 2 if grid.pooled else 1
        field = self.features.at(pyramid, windows, Grid(grid.rows * split, grid.cols * split, grid.stride / split))
        bands = field.reshape(-1, PLANES, self.features.bank.n, field.shape[1] * field.shape[2], len(windows))
        return _gather(bands, grid.cells, grid.cols, split, self.magnitude_weight)


@kernel
def _gather(bands: Floats, cells: Integers, cols: int, split: int, magnitude_weight: float) -> Floats:
    """(features * cells, N) from (bands, PLANES, n, points, N). Cells that are `split` keep their mean magnitudes."""
    _, _, orientations, _, count = bands.shape
    first = 0 if split == 1 else PLANES - 1
    corners = np.empty(len(cells), np.intp)
    for index, cell in enumerate(cells):
        corners[index] = (cell // cols * cols * split + cell % cols) * split
    out = np.empty((len(bands) * (PLANES - first) * orientations, len(cells), count), np.float32)
    feature = 0
    for band in range(len(bands)):
        for plane in range(first, PLANES):
            weight = magnitude_weight / split**2 if plane == PLANES - 1 else 1.0
            for orientation in range(orientations):
                _pool(bands[band, plane, orientation], corners, cols * split, split, weight, out[feature])
                feature += 1
    return out.reshape(-1, count)


@kernel
def _pool(values: Floats, corners: Integers, width: int, split: int, weight: float, out: Floats) -> None:
    for index, corner in enumerate(corners):
        for at in range(0, out.shape[1], LANES):
            total = splat(0)
            for down in range(split):
                for across in range(split):
                    total += load(values, (corner + down * width + across, at))
            store(out, (index, at), total * weight)


@kernel
def _centred(values: Floats, cells: Integers, floor: float, least: float, weight: float) -> Floats:
    """(C * cells, N): the `cells` of (C, points, N) values about each channel's mean, over their joint contrast."""
    channels, _, count = values.shape
    out = np.empty((channels * len(cells), count), np.float32)
    for window in range(count):
        power = least
        for channel in range(channels):
            mean = 0.0
            for cell in cells:
                mean += values[channel, cell, window] / len(cells)
            power += (floor * mean) ** 2
            for index, cell in enumerate(cells):
                centred = values[channel, cell, window] - mean
                out[channel * len(cells) + index, window] = centred
                power += centred**2 / len(cells)
        for index in range(len(out)):
            out[index, window] *= weight / np.sqrt(power)
    return out


@dataclass(frozen=True, eq=False)
class Verifier:
    """A linear classifier with (D,) float32 weights. It gives a typical held-out object 1, and wrong poses about 0."""

    descriptor: WindowDescriptor
    weights: Floats
    offset: float

    def margins(self, pyramid: Pyramid, poses: Poses) -> Floats:
        return self.descriptor.describe(pyramid, poses) @ self.weights + self.offset


@dataclass(frozen=True, eq=False)
class SceneContext:
    """The `mean` scene descriptor, (side, side), within `reach` sizes of an object.

    It helps where the scene is always the same, as in a scanner. Unrelated scenes seldom correlate above `chance`.
    """

    reach: float
    mean: Floats
    chance: float = 0.6

    def likeness(self, pyramid: Pyramid, poses: Poses) -> Floats:
        """(N,) towards 1 where the scene is that of training, and 0 where it is uninformative."""
        correlations = self.mean.ravel() @ scene_descriptors(pyramid, poses, self.reach, len(self.mean))
        return np.maximum(correlations - self.chance, 0) / (1 - self.chance)


def scene_descriptors(pyramid: Pyramid, poses: Poses, reach: float, side: int) -> Floats:
    """(side * side, N) unit vectors of the low-pass brightness around each pose, about its mean."""
    steps = (np.arange(side) - (side - 1) / 2) * (2 * reach / side)
    values = pyramid.patches(poses.centres, poses.axes, steps, steps).reshape(side * side, -1)
    values -= values.sum(axis=0) / len(values)
    return values / (np.sqrt(np.einsum("dn,dn->n", values, values)) + pyramid.rounding * side)
