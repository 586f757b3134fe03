"""Cutting an image into overlapping tiles, so that memory does not grow with it."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..appearance.channels import Window, halvings
from ..arrays import Floats

# A tile's side, in pixels of its pyramid and in object sizes, whichever is less.
_LONGEST_SIDE = 2048
_MOST_OBJECTS_ACROSS = 48
# In object sizes beyond a seam. An object on it has the same proposals in both tiles as in the whole image.
_SHARED = 0.25
_SEARCHED = 1.5
_EVERYWHERE = np.array([[-np.inf], [np.inf]])


class Tile(NamedTuple):
    """A tile answers for objects centred in its `share`, seeks them in a wider `area` and reads a wider `window`.

    The first two are (2, 2) corners. Shares overlap a little, so that no object falls between two.
    """

    share: Floats
    area: Floats
    window: Window

    def answers_for(self, centre: Floats) -> bool:
        return bool(((self.share[0] <= centre) & (centre < self.share[1])).all())


def cut_tiles(
    shape: tuple[int, ...], area: Floats, size: float, reach: float, reduction: int, scene: float = 0
) -> list[Tile]:
    """Tiles of an image of `shape` that cover `area`, for objects of `size` seen to `reach` from their centre.

    Within limits, a `scene` of this side stays whole: a part of it that holds no object would be searched in vain.
    """
    usual = _LONGEST_SIDE * reduction
    side = max(min(max(usual, min(scene, 2 * usual)), _MOST_OBJECTS_ACROSS * size), 256)
    counts = [math.ceil((high - low) / side) for low, high in area.T.tolist()]
    if counts == [1, 1]:
        return [Tile(_EVERYWHERE, area, window_around(shape, area, reach, reduction))]
    rows, cols = (pairwise(np.linspace(low, high, count + 1)) for low, high, count in zip(*area, counts, strict=True))
    tiles = []
    outwards = size * np.sign(_EVERYWHERE)
    for sides in product(rows, cols):
        cell = np.array(sides).T
        share = np.where(cell == area, _EVERYWHERE, cell + _SHARED * outwards)
        tiles.append(
            Tile(share, np.clip(cell + _SEARCHED * outwards, *area), window_around(shape, cell, reach, reduction))
        )
    return tiles


def window_around(shape: tuple[int, ...], area: Floats, reach: float, reduction: int) -> Window:
    """The pixels within `reach` of `area`, starting on a pixel of every octave in use so that all windows agree."""
    unit = max(halvings(reach / 4), reduction)

    def span(low: float, high: float, length: int) -> tuple[int, int]:
        first = int(min(max(low - reach, 0), length - 1)) // unit * unit
        return first, min(max(math.ceil(high + reach), first + 1), length)

    (top, bottom), (left, right) = map(span, *area.tolist(), shape)
    return top, left, bottom, right
