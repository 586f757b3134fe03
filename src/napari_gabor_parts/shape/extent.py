"""The region that an object covers, estimated from its points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats
from ..geometry import Poses, box_around

_DIRECTIONS = np.exp(2j * np.pi * np.arange(120) / 120).view(float).reshape(-1, 2)


def hull_distance(shape: Floats, points: Floats) -> Floats:
    """About how far each of the (Q, 2) points is outside the convex hull of `shape`; negative inside."""
    return (points @ _DIRECTIONS.T - (shape @ _DIRECTIONS.T).max(axis=0)).max(axis=1)


def points_around(shape: Floats, margin: float, spacing: float = 0.1) -> Floats:
    """(Q, 2) points of a square lattice that lie within `margin` of the shape's convex hull."""
    low = shape.min(axis=0) - margin
    high = shape.max(axis=0) + margin
    lattice = np.mgrid[low[0] : high[0] : spacing, low[1] : high[1] : spacing].reshape(2, -1).T
    return lattice[hull_distance(shape, lattice) < margin]


def spread_out(points: Floats, count: int, taken: Floats | None = None) -> list[int]:
    """Indices of up to `count` points by farthest-point sampling, keeping away from those already `taken`."""
    start = points.mean(axis=0)[None] if taken is None or not len(taken) else taken
    gaps = np.linalg.norm(points[:, None] - start, axis=-1).min(axis=1)
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=-1))
        gaps[chosen] = -1
    return chosen


@dataclass(frozen=True, eq=False)
class Extent:
    """An object in the object space: its (2, 2) `box`, and `samples` (S, 2) spread over it."""

    box: Floats
    samples: Floats

    @classmethod
    def around(cls, shape: Floats) -> Self:
        inside = points_around(shape, margin=0.25)  # even collinear landmarks lie on an object of some width
        samples = inside[np.random.default_rng(0).permutation(len(inside))[:48]]
        return cls(box_around(shape), samples)

    @cached_property
    def corners(self) -> Floats:
        """(4, 2), clockwise from the top left."""
        return np.column_stack([self.box[[0, 0, 1, 1], 0], self.box[[0, 1, 1, 0], 1]])

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.corners, axis=1).max())

    @cached_property
    def ellipse(self) -> Poses:
        """The pose that lays the unit disc on the object."""
        # An evenly filled ellipse ends two standard deviations from its centre.
        return Poses(self.samples.mean(axis=0)[None], 2 * np.linalg.cholesky(np.cov(self.samples.T))[None])
