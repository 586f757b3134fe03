"""Poses on the training images that are near an object, or are not one."""

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats
from ..geometry import Poses

# A pose is wrong if it moves the object's points this far, in units of its size.
_WRONG = 0.4
_ANYWHERE = 0.4


def jittered(poses: Poses, copies: int, amount: float, rng: np.random.Generator) -> Poses:
    """Each pose as it is, then `copies - 1` times slightly off, as a search would find it."""
    noise = rng.normal(0, amount, (len(poses), copies, 4)) * (1, 1, 1.5, 1.2)
    noise[:, 0] = 0
    noise = noise.reshape(-1, 4)
    nudges = Poses.posed(noise[:, :2], noise[:, 2], np.exp(noise[:, 3]))
    return poses[np.repeat(np.arange(len(poses)), copies)].then(nudges)


def scattered(pyramid: Pyramid, objects: Poses, count: int, rng: np.random.Generator) -> Poses:
    """Random poses: most turned, mirrored and shifted about the objects, the rest anywhere and of any size."""
    anywhere = rng.random(count) < _ANYWHERE
    sizes = np.exp(rng.normal(0, np.where(anywhere, 0.4, 0.2)))
    shifts = rng.normal(0, 0.6, (count, 2))
    moves = Poses.posed(shifts, rng.uniform(-np.pi, np.pi, count), sizes, rng.random(count) < 0.5)
    poses = objects[rng.integers(len(objects), size=count)].then(moves)
    poses.centres[anywhere] = rng.uniform(pyramid.bounds[0], pyramid.bounds[1], (anywhere.sum(), 2))
    return poses


def reversed_poses(pose: Poses) -> Poses:
    """An object end for end, and flipped about each of four axes: the poses most easily taken for the right one."""
    return pose.then(Poses.turned(np.pi * np.array([1, 0, 0.5, 1, 1.5]), 1.0, np.arange(5) > 0))


def is_wrong(poses: Poses, objects: Poses, outline: Floats) -> Flags:
    """Which poses are far from all `objects`, judged by where they put the (Q, 2) `outline`."""
    centre = outline.mean(axis=0)
    gaps = (poses.centres + poses.axes @ centre)[:, None] - (objects.centres + objects.axes @ centre)
    near, own = np.nonzero(np.vecdot(gaps, gaps) < (_WRONG * objects.sizes) ** 2)
    apart = np.linalg.norm(poses[near].place(outline) - objects[own].place(outline), axis=-1).mean(axis=-1)
    return np.bincount(near[apart < _WRONG * objects.sizes[own]], minlength=len(poses)) == 0


def is_in_boxes(poses: Poses, boxes: Floats) -> Flags:
    """Which poses are centred in any of the (m, 2, 2) boxes."""
    centres = poses.centres[:, None]
    return np.any(np.all((centres >= boxes[:, 0]) & (centres <= boxes[:, 1]), axis=2), axis=1)
