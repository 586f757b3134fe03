"""The quantised pose space (Riabchenko and Kamarainen, 5.1): the few scales and angles that most examples are near."""

import numpy as np

from ..arrays import Floats
from ..geometry import Poses
from .extent import spread_out

_ROUNDS = 20


def cluster_poses(poses: Poses, count: int = 3) -> Floats:
    """(K, 2, 2) axes of up to `count` typical poses for each handedness, by c-means in log size and angle."""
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
    for _ in range(_ROUNDS):
        nearness = 1 / (((points[:, None] - centres) ** 2).sum(axis=-1) + 1e-12)
        weights = (nearness / nearness.sum(axis=1, keepdims=True)) ** 2
        centres = weights.T @ points / weights.sum(axis=0)[:, None]
    return centres
