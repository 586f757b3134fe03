"""Plane transforms of (row, col) points: (..., 3, 3) matrices, and the affine poses that windows are cut in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .arrays import Flags, Floats
from .compiled import kernel, plain
from .settings import Transform

MINIMUM_POINTS: dict[Transform, int] = {"isometry": 2, "similarity": 2, "affinity": 3, "projective": 4}

IDENTITY = np.eye(3)

ELLIPSE_90 = -2 * np.log(0.1)
"""The squared Mahalanobis distance that holds 90% of a Gaussian in the plane."""


@dataclass(frozen=True, eq=False)
class Poses:
    """N affine poses on an image: the point `p` of pose n lies at `centres[n] + axes[n] @ p`."""

    centres: Floats
    axes: Floats

    @classmethod
    def posed(cls, centres: Floats, angles: Any, sizes: Any, mirrored: Any = False) -> Self:
        """Poses flipped left to right where `mirrored`, turned anticlockwise, scaled and moved."""
        cos = sizes * np.cos(angles)
        sin = sizes * np.sin(angles)
        flip = np.where(mirrored, -1, 1)
        axes = np.empty((len(centres), 2, 2))
        axes[:, 0, 0] = cos
        axes[:, 0, 1] = -sin * flip
        axes[:, 1, 0] = sin
        axes[:, 1, 1] = cos * flip
        return cls(centres, axes)

    @classmethod
    def turned(cls, angles: Any, sizes: Any = 1.0, mirrored: Any = False) -> Self:
        """`posed` at the origin."""
        return cls.posed(np.zeros((np.broadcast(angles, sizes, mirrored).size, 2)), angles, sizes, mirrored)

    @classmethod
    def of(cls, matrices: Floats) -> Self:
        """The poses that agree with (N, 3, 3) transforms at the origin."""
        scaled = matrices / matrices[:, 2:, 2:]
        return cls(scaled[:, :2, 2], scaled[:, :2, :2] - scaled[:, :2, 2:] * scaled[:, 2:, :2])

    @classmethod
    def join(cls, several: Iterable["Poses"]) -> Self:
        every = list(several) or [NO_POSES]
        if len(every) == 1:
            return cls(every[0].centres, every[0].axes)
        return cls(np.concatenate([poses.centres for poses in every]), np.concatenate([poses.axes for poses in every]))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(self.centres[which].reshape(-1, 2), self.axes[which].reshape(-1, 2, 2))

    @property
    def sizes(self) -> Floats:
        """(N,) image pixels in a unit of each pose."""
        return self._similarities[0]

    @property
    def angles(self) -> Floats:
        """(N,) radians anticlockwise, as in `posed`."""
        return self._similarities[1]

    @property
    def mirrored(self) -> Flags:
        return self._similarities[2]

    @cached_property
    def _similarities(self) -> tuple[Floats, Floats, Flags]:
        return _decompose(plain(self.axes))

    def place(self, points: Floats) -> Floats:
        """(N, L, 2) image positions of (L, 2) or (N, L, 2) points."""
        return points @ self.axes.mT + self.centres[:, None]

    def locate(self, points: Floats) -> Floats:
        """The inverse of `place`."""
        return (points - self.centres[:, None]) @ np.linalg.inv(self.axes).mT

    def matrices(self) -> Floats:
        """The poses as (N, 3, 3) transforms."""
        matrices = np.zeros((len(self.centres), 3, 3))
        matrices[:, 2, 2] = 1
        matrices[:, :2, :2] = self.axes
        matrices[:, :2, 2] = self.centres
        return matrices

    def then(self, inner: "Poses") -> Self:
        """Compose with `inner` poses, which are given in the coordinates of these."""
        return type(self)(self.place(inner.centres[:, None])[:, 0], self.axes @ inner.axes)

    def windows(self, points: Floats, level: float) -> Self:
        """A pose at each of the (L, 2) points of each pose, with `level` pixels to the old unit."""
        return type(self)(self.place(points).reshape(-1, 2), (self.axes / level).repeat(points.shape[-2], axis=0))


NO_POSES = Poses(np.empty((0, 2)), np.empty((0, 2, 2)))


def size_of(points: Floats) -> Floats:
    """Root-mean-square distance of (..., L, 2) points from their centre, ignoring NaN."""
    return np.sqrt(np.nanvar(points, axis=-2).sum(axis=-1))


def box_around(points: Floats) -> Floats:
    """(2, 2) top-left and bottom-right corners of (L, 2) points."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def determinant(matrices: Floats) -> Floats:
    """Of the top-left 2 x 2 of each matrix; for small stacks, much quicker than LAPACK."""
    return matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]


def mahalanobis_squared(offsets: Floats, covariances: Floats) -> Floats:
    """Of (..., 2) offsets under (..., 2, 2) covariances."""
    row, col = offsets[..., 0], offsets[..., 1]
    form = covariances[..., 1, 1] * row**2 - 2 * covariances[..., 0, 1] * row * col + covariances[..., 0, 0] * col**2
    return form / determinant(covariances)


def apply(matrices: Floats, points: Floats) -> Floats:
    """Map (..., L, 2) points by (..., 3, 3) transforms."""
    projected = points @ matrices[..., :2].mT + matrices[..., None, :, 2]
    return projected[..., :2] / projected[..., 2:]


def pull_back(matrices: Floats, points: Floats) -> tuple[Floats, Floats]:
    """The (..., L, 2) points that the transforms send to `points`, and their (..., L, 2, 2) derivatives there."""
    count = points.shape[-2]
    shapes, axes = _pull_back(plain(matrices).reshape(-1, 3, 3), plain(points).reshape(-1, count, 2))
    shape = *matrices.shape[:-2], count, 2
    return shapes.reshape(shape), axes.reshape(*shape, 2)


def fit_transform(
    kind: Transform, source: Floats, target: Floats, weights: Floats | None = None, mirrored: Any = False
) -> Floats:
    """The least-squares transforms from `source` to `target` points (Kamarainen et al., Section 2.2).

    Parameters
    ----------
    kind : {"isometry", "similarity", "affinity", "projective"}
        The first two by Umeyama's method, the others by the direct linear transform.
    source, target : (..., L, 2) arrays
        Targets with NaN are ignored.
    weights : (..., L) array, optional
    mirrored : (...) bool array, optional
        Where to flip the source left to right first.

    Returns
    -------
    (..., 3, 3) array
    """
    count = target.shape[-2]
    mirrored = np.asarray(mirrored, bool)
    weights = np.ones(count) if weights is None else weights
    batch = max(target.shape[:-2], mirrored.shape, key=len)
    matrices = np.zeros((*batch, 3, 3))
    stacks = plain(source).reshape(-1, count, 2), plain(target).reshape(-1, count, 2), plain(weights).reshape(-1, count)
    _umeyama(*stacks, mirrored.flatten(), kind == "isometry", matrices.reshape(-1, 3, 3))
    if kind in ("isometry", "similarity"):
        return matrices
    matrices[determinant(matrices) == 0] = IDENTITY
    weights = weights * np.isfinite(target[..., 0])
    near = apply(np.linalg.inv(matrices), np.nan_to_num(target))
    return matrices @ _fit_residual(kind, source, near, weights / weights.sum(axis=-1, keepdims=True))


def small_motions(kind: Transform, points: Floats) -> Floats:
    """(..., L, 2, parameters): how each parameter of a transform near the identity moves the points."""
    row, col = points[..., 0], points[..., 1]
    ones = np.ones_like(row)
    zeros = np.zeros_like(row)
    motions = [(ones, zeros), (zeros, ones), (-col, row), (row, col), (row, -col), (col, row)]
    motions += [(row * row, row * col), (row * col, col * col)]
    count = {"isometry": 3, "similarity": 4, "affinity": 6, "projective": 8}[kind]
    return np.moveaxis(np.array(motions[:count]), (0, 1), (-1, -2))


def _fit_residual(kind: Transform, source: Floats, target: Floats, weights: Floats) -> Floats:
    """The direct linear transform between points that a similarity has already brought close."""
    source = np.broadcast_to(source, target.shape)
    homogeneous = np.concatenate([source, np.ones_like(source[..., :1])], axis=-1)
    design = np.zeros((*target.shape, 8))
    design[..., 0, :3] = design[..., 1, 3:6] = homogeneous
    if kind == "projective":
        design[..., 6:] = -target[..., None] * source[..., None, :]
    design = design.reshape(*target.shape[:-2], -1, 8)
    weighted = design.mT * np.repeat(weights, 2, axis=-1)[..., None, :]
    moves = (target - source).reshape(*target.shape[:-2], -1, 1)
    # The ridge pulls towards the similarity, which settles any degrees of freedom that the points leave open.
    change = np.linalg.solve(weighted @ design + 1e-6 * np.eye(8), weighted @ moves)[..., 0]
    entries = np.concatenate([change, np.zeros_like(change[..., :1])], axis=-1)
    return IDENTITY + entries.reshape(*change.shape[:-1], 3, 3)


@kernel
def _decompose(axes: Floats) -> tuple[Floats, Floats, Flags]:
    sizes = np.empty(len(axes))
    angles = np.empty(len(axes))
    mirrored = np.empty(len(axes), np.bool_)
    for index in range(len(axes)):
        m = axes[index]
        area = m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0]
        flip = -1 if area < 0 else 1
        sizes[index] = math.sqrt(abs(area))
        angles[index] = math.atan2(m[1, 0] - flip * m[0, 1], m[0, 0] + flip * m[1, 1])
        mirrored[index] = area < 0
    return sizes, angles, mirrored


@kernel
def _umeyama(sources: Floats, targets: Floats, weights: Floats, mirrored: Flags, rigid: bool, out: Floats) -> None:
    """In the plane, Umeyama's rotation and scale are one complex factor. A stack of length 1 is broadcast."""
    for fit in range(len(out)):
        source = sources[fit % len(sources)]
        target = targets[fit % len(targets)]
        weight = weights[fit % len(weights)]
        flip = -1.0 if mirrored[fit % len(mirrored)] else 1.0
        total = 1e-300
        square = 0.0
        start = 0j
        end = 0j
        cross = 0j
        for point in range(len(source)):
            if not np.isnan(target[point, 0] + target[point, 1]):
                before = complex(source[point, 0], flip * source[point, 1])
                after = complex(target[point, 0], target[point, 1])
                total += weight[point]
                start = start + weight[point] * before
                end = end + weight[point] * after
                square += weight[point] * (before.real**2 + before.imag**2)
                cross += weight[point] * before.conjugate() * after
        start = start * (1 / total)
        end = end * (1 / total)
        cross = cross - total * start.conjugate() * end
        square = square - total * (start.real**2 + start.imag**2)
        divisor = abs(cross) if rigid else square
        turn = cross * (1 / divisor) if divisor > 1e-12 * total else 0j
        shift = end - turn * start
        matrix = out[fit]
        matrix[0, 0] = turn.real
        matrix[0, 1] = -flip * turn.imag
        matrix[0, 2] = shift.real
        matrix[1, 0] = turn.imag
        matrix[1, 1] = flip * turn.real
        matrix[1, 2] = shift.imag
        matrix[2, 2] = 1


@kernel
def _pull_back(matrices: Floats, points: Floats) -> tuple[Floats, Floats]:
    """A single set of points is broadcast over the transforms."""
    shapes = np.empty((len(matrices), points.shape[1], 2))
    axes = np.empty((len(matrices), points.shape[1], 2, 2))
    for index in range(len(matrices)):
        m = matrices[index]
        given = points[index % len(points)]
        for point in range(points.shape[1]):
            # The two equations of the forward transform are linear in the source point.
            row, col = given[point, 0], given[point, 1]
            a, b, p = m[0, 0] - row * m[2, 0], m[0, 1] - row * m[2, 1], row * m[2, 2] - m[0, 2]
            c, d, q = m[1, 0] - col * m[2, 0], m[1, 1] - col * m[2, 1], col * m[2, 2] - m[1, 2]
            y, x = (d * p - b * q) / (a * d - b * c), (a * q - c * p) / (a * d - b * c)
            depth = m[2, 0] * y + m[2, 1] * x + m[2, 2]
            local = axes[index, point]
            shapes[index, point, 0], shapes[index, point, 1] = y, x
            local[0, 0], local[0, 1], local[1, 0], local[1, 1] = a / depth, b / depth, c / depth, d / depth
    return shapes, axes
