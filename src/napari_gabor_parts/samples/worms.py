"""Synthetic worms that crawl and curl on agar, among their own tracks. Their landmarks are known exactly.

Inside this module a position is a complex number, row + i column.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from ..arrays import Complexes, Floats
from ..io.image_names import PathLike
from ..labels import Landmarks
from ..shape.midline import as_points
from .synthetic import Drawn, write_drawn

_NAMES = ("head", "neck", "front", "middle", "back", "rear", "tail")
LANDMARKS = Landmarks(_NAMES, skeleton=tuple(pairwise(_NAMES)))

# In pixels at scale 1.
_LENGTH = 130
_RADIUS = 4.6
_ALONG = np.linspace(0, 1, 241)


def draw_worm(seed: int, *, shape: tuple[int, int] = (200, 200), **options: Any) -> Drawn:
    """Draw one synthetic worm, with the options of `draw_worms`. Its points are (7, 2)."""
    image, points = draw_worms(seed, 1, shape=shape, **options)
    return image, points[0]


def draw_worms(
    seed: int,
    count: int,
    *,
    shape: tuple[int, int] = (400, 400),
    scale: float = 1.0,
    curl: float | None = None,
    phase: float = 0.0,
) -> Drawn:
    """Draw synthetic worms, which may touch and cross. A head is a little blunter and paler than a tail.

    Parameters
    ----------
    seed : int
        Chooses the individuals, their postures and the agar.
    count : int
    shape : (int, int)
        Rows and columns of the image.
    scale : float
        1 makes a worm about 130 px long.
    curl : float, optional
        Radians by which each turns from head to tail; at 6 it meets itself. By default two worms in five curl.
    phase : float
        Radians through their wave. Small steps of it make a film.

    Returns
    -------
    image : (rows, cols) uint8 array
    points : (count, 7, 2) array
        Row and column of each of `LANDMARKS`, in pixels.
    """
    rng = np.random.default_rng([seed, 3])
    light = _agar(shape, scale, rng)
    lines = []
    for _ in range(count):
        usual_curl = rng.uniform(3, 7.5) * rng.choice([-1, 1]) * (rng.random() < 0.4)
        line = _midline(usual_curl if curl is None else curl, phase, rng) * scale
        room = np.maximum(np.array(shape) / 2 - 0.55 * _LENGTH * scale, 0)
        line += complex(*(np.array(shape) / 2 + room * rng.uniform(-1, 1, 2))) - line.mean()
        light *= 1 - _body(shape, line, scale, rng)
        lines.append(line)
    image = gaussian_filter(light, 0.8) + 4 * rng.standard_normal(shape, np.float32)
    landmarks = np.array(lines, complex).reshape(count, len(_ALONG))[:, :: len(_ALONG) // (len(_NAMES) - 1)]
    return image.clip(0, 255).round().astype(np.uint8), as_points(landmarks)


def write_worms(folder: PathLike, count: int, *, first_seed: int = 0) -> Path:
    """Write synthetic worms and their labels, as `synthetic.write_sample` does wings."""
    return write_drawn(folder, "worm", LANDMARKS, draw_worm, range(first_seed, first_seed + count))


def _midline(curl: float, phase: float, rng: np.random.Generator) -> Complexes:
    """A travelling wave, and a turn of `curl` radians around a random part of the body."""
    wave = rng.uniform(0.4, 1) * np.sin(2 * np.pi * (rng.uniform(1.2, 1.8) * _ALONG + rng.random()) - phase)
    turn = np.tanh((_ALONG - rng.uniform(0.35, 0.65)) / 0.35)
    headings = wave / (1 + abs(curl) / 4) + curl * turn / np.ptp(turn) + rng.uniform(0, 2 * np.pi)
    return np.cumsum(np.exp(1j * headings)) * _LENGTH * rng.normal(1, 0.04) / len(_ALONG)


def _nearest(shape: tuple[int, int], line: Complexes, reach: float) -> tuple[Floats, Floats]:
    """For each pixel, its distance from a line, up to `reach`, and the share of the line's length at which that is."""
    pixels = np.moveaxis(np.indices(shape), 0, -1)
    distances, nearest = KDTree(as_points(line)).query(pixels, distance_upper_bound=reach)
    return np.minimum(distances, reach), np.minimum(nearest / (len(line) - 1), 1)


def _mottle(shape: tuple[int, int], grain: float, rng: np.random.Generator) -> Floats:
    """Smooth noise with a deviation of about 1."""
    return 3.5 * grain * gaussian_filter(rng.standard_normal(shape, np.float32), grain)


def _agar(shape: tuple[int, int], scale: float, rng: np.random.Generator) -> Floats:
    """Uneven light, a grainy lawn, tracks as wide as a worm, and dark specks."""
    light = rng.uniform(150, 200) * (1 + 0.06 * _mottle(shape, 20, rng) + 0.03 * _mottle(shape, 1.5, rng))
    for _ in range(2 + shape[0] * shape[1] // 30_000):
        track = 2 * scale * _midline(rng.normal(0, 1), 0, rng)
        distances, _ = _nearest(shape, track - track.mean() + complex(*rng.uniform(0, shape)), 3 * _RADIUS * scale)
        light *= 1 - rng.uniform(0.08, 0.25) * np.exp(-((distances / (_RADIUS * scale) - 0.6) ** 2) * 4)
    return light * (1 - 0.5 * np.clip(3 * (_mottle(shape, 3 * scale, rng) - 2.6), 0, 1))


def _body(shape: tuple[int, int], line: Complexes, scale: float, rng: np.random.Generator) -> Floats:
    """The share of the light that a worm absorbs. Each third is drawn separately, so that it may cross the others."""
    shade = np.zeros(shape)
    gut = 1 + 0.15 * _mottle(shape, 1.5 * scale, rng)
    width = _RADIUS * scale * rng.normal(1, 0.06)
    for third in np.array_split(np.arange(len(line)), 3):
        distances, shares = _nearest(shape, line[third], 2 * width + 2)
        along = _ALONG[third[0]] + shares * np.ptp(_ALONG[third])
        radii = width * np.minimum(np.tanh(0.35 + along / 0.13), np.tanh(0.15 + (1 - along) / 0.16))
        pigment = np.interp(along, [0, 0.14, 0.22, 0.85, 1], [0.36, 0.4, 0.55, 0.55, 0.4])
        shade = np.maximum(shade, np.clip(radii - distances + 0.5, 0, 1) * pigment * gut)
    return shade.clip(0, 0.9)
