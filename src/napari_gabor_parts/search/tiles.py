"""Cutting an image into overlapping tiles, so that memory does not grow with it."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..appearance.channels import Window, halvings
from ..arrays import Floats

# A tile's longest side, in pixels of its pyramid.
_LONGEST_SIDE = 2048
_EVERYWHERE = np.array([[-np.inf], [np.inf]])


class Tile(NamedTuple):
    """A tile reports the objects centred in its `share`, searches a wider `area`, and reads a still wider `window`.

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
    """Tiles of an image of `shape` that cover `area`, for objects of `size` that need the pixels within `reach`.

    Within limits, a `scene` of this side is not cut, because a tile without an object takes the longest to search.
    A tile spans at most 48 object sizes.
    """
    usual = _LONGEST_SIDE * reduction
    side = max(min(max(usual, min(scene, 2 * usual)), 48 * size), 256)
    counts = [math.ceil((high - low) / side) for low, high in area.T.tolist()]
    if counts == [1, 1]:
        return [Tile(_EVERYWHERE, area, window_around(shape, area, reach, reduction))]
    rows, cols = (pairwise(np.linspace(low, high, count + 1)) for low, high, count in zip(*area, counts, strict=True))
    tiles = []
    # Tiles overlap, so that an object on a seam has the same proposals in both as in the whole image.
    outwards = size * np.sign(_EVERYWHERE)
    for sides in product(rows, cols):
        cell = np.array(sides).T
        share = np.where(cell == area, _EVERYWHERE, cell + 0.25 * outwards)
        searched = np.clip(cell + 1.5 * outwards, *area)
        tiles.append(Tile(share, searched, window_around(shape, cell, reach, reduction)))
    return tiles


def window_around(shape: tuple[int, ...], area: Floats, reach: float, reduction: int) -> Window:
    """The pixels within `reach` of `area`, starting on a pixel of every octave in use so that all windows agree."""
    unit = max(halvings(reach / 4), reduction)

    def span(low: float, high: float, length: int) -> tuple[int, int]:
        first = int(min(max(low - reach, 0), length - 1)) // unit * unit
        return first, min(max(math.ceil(high + reach), first + 1), length)

    (top, bottom), (left, right) = map(span, *area.tolist(), shape)
    return top, left, bottom, right
