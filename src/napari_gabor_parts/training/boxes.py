"""Learning from boxes alone: aligning the examples to each other, and placing parts in them."""

import numpy as np

from ..arrays import Floats
from ..geometry import Poses
from ..progress import Progress
from ..search.verify import WindowDescriptor
from ..shape.extent import Extent
from .examples import Examples
from .gallery import Gallery
from .mirroring import Whitener

# A box's corners lie this many sizes from its centre, as they do for typical landmarks within it.
_HALF_DIAGONAL = 1.7
_TURNS = np.radians(np.arange(-165, 181, 15))
# In standard deviations of a wrong pose's match: what turning or flipping an example must gain.
_TURN_COST = 1.5
_FLIP_COST = 0.2
_NUDGE = 0.07
_NUDGE_COST = 0.6


def box_poses(boxes: Floats) -> Poses:
    """Upright poses of (N, 2, 2) boxes. The diagonal of a box changes little as its object turns."""
    return Poses.posed(boxes.mean(axis=1), 0.0, np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1) / 2 / _HALF_DIAGONAL)


def mean_corners(boxes: Floats, poses: Poses) -> Floats:
    """(4, 2) corners in the object space, of the box whose inner ellipse gives the (N, 2, 2) `boxes` when posed."""
    halves = np.abs(boxes[:, 1] - boxes[:, 0]) / 2 / poses.sizes[:, None]
    turned = (poses.axes / poses.sizes[:, None, None]) ** 2
    squares = np.linalg.lstsq(turned.reshape(-1, 2), (halves**2).ravel(), rcond=0.1)[0]
    half = np.sqrt(np.maximum(squares, 0.02 * squares.max()))
    return Extent(np.array([-half, half]), np.empty((0, 2))).corners


def congeal(descriptor: WindowDescriptor, gallery: Gallery, examples: Examples, progress: Progress) -> Poses:
    """Turn, flip and shift each example until its descriptor is most similar to the others'."""
    rng = np.random.default_rng(0)
    whitener = Whitener(descriptor, gallery, examples)
    angles = np.tile(_TURNS, 2)
    flips = np.repeat([False, True], len(_TURNS))
    turns = Poses.turned(angles, 1.0, flips)
    costs = _TURN_COST * np.minimum(np.abs(angles) / np.radians(45), 2) + _FLIP_COST * flips
    poses = _choose(whitener, examples, examples.poses, turns, costs, progress)
    for _ in range(2):
        noise = rng.normal(size=(24, 4))
        noise[0] = 0
        nudges = Poses.posed(_NUDGE * noise[:, :2], _NUDGE * noise[:, 2], np.exp(_NUDGE * noise[:, 3]))
        poses = _choose(whitener, examples, poses, nudges, _NUDGE_COST * (noise**2).sum(axis=1), progress)
    return poses


def grid_parts(corners: Floats) -> Floats:
    """(9, 2) a regular 3 x 3 grid inside a box (Riabchenko and Kamarainen, Section 6.3)."""
    return (np.indices((3, 3)).reshape(2, -1).T - 1) / 3 * np.ptp(corners, axis=0)


def _choose(
    whitener: Whitener, examples: Examples, poses: Poses, moves: Poses, costs: Floats, progress: Progress
) -> Poses:
    """Each example's best move. The first 200 are optimised jointly, and the rest are aligned to their mean."""

    def describe(index: int) -> Floats:
        progress("Aligning the boxes", index, len(examples))
        return whitener.describe(examples.images[index], poses[index].then(moves))

    def best(descriptors: Floats, template: Floats) -> int:
        return int((descriptors @ template / ((whitener.wrong @ template).std() + 1e-12) - costs).argmax())

    descriptors = np.array([describe(index) for index in range(min(len(examples), 200))])
    chosen = np.full(len(descriptors), costs.argmin())
    total = descriptors[:, chosen[0]].sum(axis=0)
    for _ in range(5):
        for index, own in enumerate(descriptors):
            total -= own[chosen[index]]
            chosen[index] = best(own, total)
            total += own[chosen[index]]
    later = [best(describe(index), total) for index in range(len(descriptors), len(examples))]
    return poses.then(moves[np.array([*chosen, *later])])
