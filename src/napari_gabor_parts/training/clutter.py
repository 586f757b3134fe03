"""Pictures of nothing, for objects whose training images show only a clean background.

They follow the dead-leaves model: opaque shapes of all sizes fall on each other, which gives edges, corners and
blobs about as often as natural scenes have them.
"""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Integers

OBJECT_SIZE = 20.0
"""In pixels: the size at which objects are looked for among the leaves."""

PICTURES = 2

_SIDES = 192, 400
# The first picture is covered with small leaves. The second has a few larger ones on a plain ground.
_LEAVES = 600, 130
_SMALLEST_RADII = 4.0, 11.0
_LARGEST_RADIUS = 80.0
_CORNERS = 12
_DARKEST = 0.15


def clutter(picture: int, mix: Floats) -> Pyramid:
    """One grey picture, under the (K, C) `mix` of channels."""
    rng = np.random.default_rng(picture)
    shades = _DARKEST + rng.random(_LEAVES[picture])
    shades[0] = shades.mean()
    return Pyramid.build(np.outer(mix.sum(axis=1), shades).astype(np.float32).take(_leaves(picture), axis=1))


@cache
def _leaves(picture: int) -> Integers:
    """Which leaf lies on top at each pixel."""
    rng = np.random.default_rng(picture)
    count = _LEAVES[picture]
    # This power law makes the picture look alike at every magnification.
    radii = rng.uniform(_LARGEST_RADIUS**-2, _SMALLEST_RADII[picture] ** -2, (count, 1)) ** -0.5
    around = np.sort(rng.uniform(0, 2 * np.pi, (count, _CORNERS)))
    outlines = np.cos(around) + 1j * np.sin(around) * rng.uniform(0.2, 1, (count, 1))
    outlines *= 1.5 * radii * np.exp(2j * np.pi * rng.random((count, 1)))
    outlines += _SIDES[picture] * rng.random((count, 2)).view(complex)
    canvas = Image.new("I", (_SIDES[picture], _SIDES[picture]))
    pen = ImageDraw.Draw(canvas)
    for leaf, outline in enumerate(outlines.view(float).tolist()):
        pen.polygon(outline, fill=leaf)
    return np.asarray(canvas, np.intp)
