"""Noticing that something new has come into a film, by background subtraction on a coarse grid."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Flags, Floats, Sliceable
from ..detection import Detection

# A cell's side is this share of the model's object size, and its value is the mean of this many pixels a side.
_CELL = 0.25
_SAMPLES = 4
# Limbs and shadows reach beyond a box by up to this share of its longer side.
_MARGIN = 0.2
# A cell has changed if it differs by this share of the contrast within the faintest known object.
_SHARE_OF_CONTRAST = 0.5
# An object covers some tens of cells even if it is thin.
_CELLS_CHANGED = 6
# A change that is smooth over this many cells, the width of an object, is one of lighting.
_LIGHTING_CELLS = 11


class Background:
    """What a film showed, outside its known objects, when it was last searched."""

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
        # What an object hid is learnt as soon as it has moved on.
        self._cells[self._hidden] = cells[self._hidden]
        open_cells = ~(covered | self._hidden)[..., None]
        self._hidden &= covered
        differences = (cells - self._cells) * open_cells
        lighting = _local_mean(differences) / np.maximum(_local_mean(open_cells), 1 / _LIGHTING_CELLS**2)
        changed = (np.abs(differences - lighting) > self._threshold) & open_cells
        return int(changed.any(axis=2).sum()) >= _CELLS_CHANGED

    def _coarsen(self, image: Sliceable) -> Floats:
        """(rows, cols, channels) the mean of each cell."""
        samples = np.atleast_3d(np.asarray(image[:: self._step, :: self._step], np.float32))
        rows, cols = (side // _SAMPLES * _SAMPLES for side in samples.shape[:2])
        strips = np.add.reduce([samples[start:rows:_SAMPLES] for start in range(_SAMPLES)])
        sums = np.add.reduce([strips[:, start:cols:_SAMPLES] for start in range(_SAMPLES)])
        return np.nan_to_num(sums / _SAMPLES**2)

    def _areas(self, found: Sequence[Detection]) -> list[tuple[slice, slice]]:
        areas = []
        for detection in found:
            margin = _MARGIN * np.ptp(detection.box, axis=0).max()
            corners = (detection.box + np.array([[-margin], [margin]])) / (self._step * _SAMPLES)
            (top, left), (bottom, right) = np.maximum(corners, 0).astype(int).tolist()
            areas.append((slice(top, bottom + 1), slice(left, right + 1)))
        return areas

    def _covered(self, found: Sequence[Detection]) -> Flags:
        covered = np.zeros(self._cells.shape[:2], bool)
        for area in self._areas(found):
            covered[area] = True
        return covered


def _local_mean(cells: Floats | Flags) -> Floats:
    from scipy.ndimage import uniform_filter  # slow to import, and only films need it

    return uniform_filter(cells.astype(np.float32), _LIGHTING_CELLS, axes=(0, 1))
