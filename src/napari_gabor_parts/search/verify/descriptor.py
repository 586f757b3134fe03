"""The window descriptor: how a whole object looks in one pose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...appearance.features import PLANES, GaborFeatures
from ...appearance.gabor import Grid
from ...appearance.pyramid import Pyramid
from ...arrays import Floats, Integers
from ...geometry import Frames

_BATCH = 32


@dataclass(frozen=True, eq=False)
class GaborCells:
    """Gabor features on a grid of `rows` x `cols` cells, `stride` pixels wide at the object size `level`.

    `cells` are the flat indices of those on the object. `pooled` cells hold the magnitudes of their four quarters,
    averaged, which forgives small shifts; the others keep the phase.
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

    def describe(self, pyramid: Pyramid, windows: Frames) -> Floats:
        """(C * cells, N)"""
        patches = [channel.patches(windows.centres, windows.axes, *self._steps) for channel in pyramid.channels]
        values = np.reshape(patches, (len(patches), -1, len(windows)))[:, self.cells]
        means = values.sum(axis=1, keepdims=True) / np.float32(len(self.cells))
        centred = (values - means).reshape(-1, len(windows))
        power = np.einsum("dn,dn->n", centred, centred) / len(self.cells) + ((self.floor * means[:, 0]) ** 2).sum(
            axis=0
        )
        return centred * (self.weight / np.sqrt(power + pyramid.rounding**2))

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

    def describe(self, pyramid: Pyramid, frames: Frames) -> Floats:
        """(N, D) float32 descriptions of the object as it would lie in each frame."""
        if not len(frames):
            return self.describe(pyramid, Frames.turned(0.0))[:0]
        if len(frames) <= _BATCH:
            return self._describe(pyramid, frames).T
        batches = [self._describe(pyramid, frames[start : start + _BATCH]) for start in range(0, len(frames), _BATCH)]
        return np.concatenate(batches, axis=1).T

    def _describe(self, pyramid: Pyramid, frames: Frames) -> Floats:
        centres = frames.centres + frames.axes @ self.centre
        blocks = [self._gabor(pyramid, Frames(centres, frames.axes / grid.level), grid) for grid in self.grids]
        if self.colour is not None:
            blocks.append(self.colour.describe(pyramid, Frames(centres, frames.axes / self.colour.level)))
        return np.concatenate(blocks)

    def _gabor(self, pyramid: Pyramid, windows: Frames, grid: GaborCells) -> Floats:
        split = 2 if grid.pooled else 1
        seen = self.features.at(pyramid, windows, Grid(grid.rows * split, grid.cols * split, grid.stride / split))
        magnitudes = seen.reshape(-1, PLANES, self.features.bank.n, *seen.shape[1:])[:, -1]
        if grid.pooled:
            rows = magnitudes[:, :, ::2] + magnitudes[:, :, 1::2]
            seen = magnitudes = rows[:, :, :, ::2] + rows[:, :, :, 1::2]
        magnitudes *= self.magnitude_weight / split**2
        return seen.reshape(-1, grid.rows * grid.cols, len(windows)).take(grid.cells, axis=1).reshape(-1, len(windows))
