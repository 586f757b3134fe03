"""Where an image may still hold an object, once some have been found: only there is the search widened."""

import numpy as np
import scipy

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..shape.extent import Extent

# Lengths are in cells, of which this many make an object's size.
_CELLS = 8
# With a smaller middle, the space between two rows of a full slide would count as a gap.
_MIDDLE = 7
_RIM = 7
# Ground is bare if it has less than this share of the contrast of the faintest object found.
_BARE = 0.25


def find_gaps(pyramid: Pyramid, area: Floats, room: Floats, extent: Extent, found: Poses) -> list[Floats]:
    """Boxes around all but bare ground, in each part of `area` as large as `room` that holds none of the `found`.

    `area` and the boxes are (2, 2) corners, and `room` is (rows, cols).
    """
    cell = float(np.median(found.sizes)) / _CELLS
    # With one object to an image, there is seldom room to either side of it.
    spare = np.maximum(found.centres - area[0], area[1] - found.centres) - _MIDDLE // 2 * cell
    if (spare < np.minimum(room - _CELLS // 2 * cell, area[1] - area[0] - cell)).all(axis=1).any():
        return []
    shape = np.ceil((area[1] - area[0]) / cell).astype(int)
    centres, bodies = (
        np.clip((points - area[0]) // cell, 0, shape - 1).astype(int).T
        for points in (found.centres, found.place(extent.samples))
    )
    window = np.clip((room / cell).astype(int) - _CELLS // 2, 1, shape)
    vacant = scipy.ndimage.grey_opening(~_around(centres, _MIDDLE, shape), window, mode="constant")
    if not vacant.any():
        return []
    contrast = _contrast(pyramid, area[0], cell, shape)
    bare = _BARE * contrast[*bodies].mean(axis=0).min()
    contrast[_around(bodies, _RIM, shape)] = 0
    busy = vacant & (scipy.ndimage.uniform_filter(contrast, _CELLS) > bare)
    boxes = scipy.ndimage.find_objects(scipy.ndimage.label(scipy.ndimage.maximum_filter(busy, _CELLS))[0])
    return [
        np.minimum(area[0] + cell * np.array([(side.start, side.stop) for side in box]).T, area[1]) for box in boxes
    ]


def _around(cells: Integers, side: int, shape: Integers) -> Flags:
    """The squares of `side` about the (2, ...) `cells`."""
    marked = np.zeros(shape, bool)
    marked[*cells] = True
    return scipy.ndimage.maximum_filter(marked, side)


def _contrast(pyramid: Pyramid, corner: Floats, cell: float, shape: Integers) -> Floats:
    """How far each cell is from the mean of its neighbours, which is 0 on an even slope of light."""
    rows, cols = (np.arange(-1, count + 1) + 0.5 for count in shape)
    grey = pyramid.patches(corner[None], cell * np.eye(2)[None], rows, cols)[..., 0]
    return np.abs(grey - scipy.ndimage.uniform_filter(grey, 3))[1:-1, 1:-1]
