"""What has changed between the frames of a film: the background, or the pixels of one object."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import scipy

from ..arrays import Flags, Floats, Integers, Sliceable
from ..detection import Detection

# Background subtraction works on cells. A side is this share of the object size, and is sampled at so many pixels.
_CELL = 0.25
_SAMPLES = 4
# Limbs and shadows reach beyond a box by up to this share of its longer side.
_MARGIN = 0.2
# A cell has changed if it differs by this share of the contrast within the faintest known object.
_SHARE_OF_CONTRAST = 0.5
# An object covers some tens of cells even if it is thin.
_CELLS_CHANGED = 6
# A change that is smooth over this many cells, the width of an object, is a change of lighting.
_LIGHTING_CELLS = 11

# A snapshot has about this many samples along its longer side, or up to twice as many.
_SNAPSHOT_SIDE = 64
# As a share of an object's contrast. At a sharp edge, it is a shift of about a tenth of a pixel.
_LEAST_CHANGE = 0.1


class Snapshot:
    """The pixels around an object, in the frame in which it was last fitted."""

    def __init__(self, image: Sliceable, found: Detection) -> None:
        (top, left), (bottom, right) = _surroundings(found).tolist()
        step = max(max(bottom - top, right - left) // _SNAPSHOT_SIDE, 1)
        self._area = slice(top, bottom + 1, step), slice(left, right + 1, step)
        self._samples = self._sample(image)

    def matches(self, image: Sliceable) -> bool:
        """Whether a later frame shows the same there, but for noise."""
        samples = self._sample(image)
        if samples.shape != self._samples.shape or not samples.size:
            return False
        # Sums over two by two samples halve the noise.
        differences = samples - self._samples
        differences = differences[:, 1:] + differences[:, :-1]
        differences = differences[..., 1:] + differences[..., :-1]
        return bool(abs(differences).max(initial=0) / 4 < _LEAST_CHANGE * samples.std(axis=(1, 2)).max())

    def _sample(self, image: Sliceable) -> Floats:
        """(channels, rows, cols)"""
        return np.array(np.atleast_3d(image[self._area]).transpose(2, 0, 1), np.float32, order="C")


class Background:
    """Background subtraction on a coarse grid, against the last frame that was searched in full."""

    def __init__(self, image: Sliceable, found: Sequence[Detection], object_size: float) -> None:
        self._step = max(round(_CELL * object_size / _SAMPLES), 1)
        self._cells = self._coarsen(image)
        contrasts = [self._cells[area].std(axis=(0, 1)).max() for area in self._areas(found) if self._cells[area].size]
        self._threshold = _SHARE_OF_CONTRAST * min(contrasts, default=0)
        self._hidden = self._covered(found)

    def has_changed(self, image: Sliceable, found: Sequence[Detection]) -> bool:
        """Whether a later frame differs by more than the moves of the objects `found` in it."""
        cells = self._coarsen(image)
        if cells.shape != self._cells.shape:
            return True
        covered = self._covered(found)
        # The background under an object is learnt as soon as it has moved on.
        self._cells[self._hidden] = cells[self._hidden]
        visible = ~(covered | self._hidden)[..., None]
        self._hidden &= covered
        differences = (cells - self._cells) * visible
        local_mean = partial(scipy.ndimage.uniform_filter, size=_LIGHTING_CELLS, axes=(0, 1))
        lighting = local_mean(differences) / np.maximum(local_mean(visible.astype(np.float32)), 1 / _LIGHTING_CELLS**2)
        changed = (np.abs(differences - lighting) > self._threshold) & visible
        return int(changed.any(axis=2).sum()) >= _CELLS_CHANGED

    def _coarsen(self, image: Sliceable) -> Floats:
        """(rows, cols, channels) the mean of each cell."""
        samples = np.atleast_3d(np.asarray(image[:: self._step, :: self._step], np.float32))
        rows, cols = (side // _SAMPLES * _SAMPLES for side in samples.shape[:2])
        strips = np.add.reduce([samples[start:rows:_SAMPLES] for start in range(_SAMPLES)])
        sums = np.add.reduce([strips[:, start:cols:_SAMPLES] for start in range(_SAMPLES)])
        return np.nan_to_num(sums / _SAMPLES**2)

    def _areas(self, found: Sequence[Detection]) -> Iterator[tuple[slice, slice]]:
        for detection in found:
            (top, left), (bottom, right) = (_surroundings(detection) // (self._step * _SAMPLES)).tolist()
            yield slice(top, bottom + 1), slice(left, right + 1)

    def _covered(self, found: Sequence[Detection]) -> Flags:
        covered = np.zeros(self._cells.shape[:2], bool)
        for area in self._areas(found):
            covered[area] = True
        return covered


def _surroundings(found: Detection) -> Integers:
    """(2, 2) the first and last pixel of the object's box, with a margin."""
    margin = _MARGIN * np.ptp(found.box, axis=0).max()
    return np.maximum(found.box + np.array([[-margin], [margin]]), 0).astype(np.intp)
