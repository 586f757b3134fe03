"""The prior on an object's angle, size and handedness."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Flags, Floats
from ..geometry import Poses
from ..settings import DetectSettings
from .extent import spread_out

ANGLE_STEP = math.radians(18)
CIRCLE = np.arange(-9, 11) * ANGLE_STEP
# If two examples differ by this angle, every angle is searched.
_ANY_ANGLE = math.radians(75)
_LEAST_DEVIATION = 0.07


@dataclass(frozen=True, eq=False)
class PosePrior:
    """The poses seen in training: the prior on transforms of Riabchenko and Kamarainen, Alg. 4."""

    size: float  # the median, in image pixels
    scales: tuple[float, float]  # the range of the sizes, relative to the median
    deviation: float  # of the logarithm of the size
    angles: Floats  # the multiples of ANGLE_STEP near which objects were seen as labelled
    mirrored_angles: Floats  # the same for mirror images
    clusters: Floats  # (K, 2, 2) axes of a few typical poses, which the unguided search tries first
    symmetric: bool  # the object is its own mirror image, and so is never searched mirrored
    isotropic: bool  # it is the same at every angle, as a cell is, and so is searched upright only
    crowded: bool  # a training image held several objects, so they may lie at any angle
    has_twin: bool = False  # mirror images were left unlabelled, and so are searched only on request

    @classmethod
    def fit(cls, poses: Poses, *, symmetric: bool, isotropic: bool, crowded: bool) -> Self:
        size = float(np.median(poses.sizes))
        low, high = np.quantile(poses.sizes / size, [0.02, 0.98]).tolist()
        logs = np.log(np.clip(poses.sizes / size, low, high))
        # The median deviation keeps a single very large example from widening the prior on both sides.
        seen = min(logs.std(), 3.0 * np.median(np.abs(logs)))
        # A few examples understate the spread of new ones.
        deviation = math.hypot(seen, _LEAST_DEVIATION) * (1 + 1 / len(poses))
        sides = [poses.angles[poses.mirrored == side] for side in (False, True)]
        any_angle = crowded or any(len(angles) and _apart(angles, angles[:64]).max() > _ANY_ANGLE for angles in sides)
        plain, mirrored = (angles_near(angles, np.inf if any_angle else 0.6) for angles in sides)
        return cls(size, (low, high), deviation, plain, mirrored, cluster_poses(poses), symmetric, isotropic, crowded)

    def size_novelty(self, poses: Poses, settings: DetectSettings) -> Floats:
        """(N,) from 0 for the usual size towards 1 for one never seen. Sizes that `settings` ask for are usual."""
        if settings.scales is not None:
            return np.zeros(len(poses))
        deviations = np.log(poses.sizes / (self.size * settings.magnification)) / self.deviation
        return np.tanh(deviations**2 / 5)

    def is_unseen(self, poses: Poses, settings: DetectSettings) -> Flags:
        """Which poses are turned or mirrored as no training object was, and as `settings` do not ask for."""
        if settings.angles is not None or self.isotropic:
            return np.zeros(len(poses), bool)
        nearest = np.rint(poses.angles / ANGLE_STEP).astype(np.intp) % len(CIRCLE)
        unseen = self._unseen[poses.mirrored.astype(np.intp), nearest]
        return unseen & ~poses.mirrored if settings.mirror == "always" else unseen

    @cached_property
    def _unseen(self) -> Flags:
        """For each handedness, and each multiple of ANGLE_STEP from 0."""
        steps = np.arange(len(CIRCLE)) * ANGLE_STEP
        return np.array(
            [(_apart(steps, seen) > 1.5 * ANGLE_STEP).all(axis=1) for seen in (self.angles, self.mirrored_angles)]
        )


def angles_near(angles: Floats, steps: float) -> Floats:
    """The multiples of ANGLE_STEP within so many steps of any of the `angles`."""
    return CIRCLE[(_apart(CIRCLE, angles) < steps * ANGLE_STEP).any(axis=1)]


def _apart(first: Floats, second: Floats) -> Floats:
    return np.abs((first[:, None] - second + np.pi) % math.tau - np.pi)


def cluster_poses(poses: Poses, count: int = 3) -> Floats:
    """(K, 2, 2) axes of up to `count` typical poses for each handedness (Riabchenko and Kamarainen, Section 5.1)."""
    found = []
    for side in np.unique(poses.mirrored):
        some = poses[poses.mirrored == side]
        # Angles go on the unit circle, where -179 and 179 degrees are neighbours.
        log_sizes, cosines, sines = c_means(
            np.column_stack([np.log(some.sizes), np.cos(some.angles), np.sin(some.angles)]), count
        ).T
        found.append(Poses.turned(np.arctan2(sines, cosines), np.exp(log_sizes), side).axes)
    return np.concatenate(found)


def c_means(points: Floats, count: int) -> Floats:
    """Up to `count` centres of (N, D) points by fuzzy c-means with exponent 2, started far apart."""
    centres = points[spread_out(points, count)]
    for _ in range(20):
        nearness = 1 / (((points[:, None] - centres) ** 2).sum(axis=-1) + 1e-12)
        weights = (nearness / nearness.sum(axis=1, keepdims=True)) ** 2
        centres = weights.T @ points / weights.sum(axis=0)[:, None]
    return centres
