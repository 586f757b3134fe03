"""Learning from boxes alone: aligning the examples to each other, and finding parts where no one placed any."""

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
_NUDGES = 24
_NUDGE = 0.07
_NUDGE_COST = 0.6
_MOST_ALIGNED = 200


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
    """Turn, flip and nudge each example until it looks most like the others."""
    rng = np.random.default_rng(0)
    whitener = Whitener(descriptor, gallery, examples)
    angles = np.tile(_TURNS, 2)
    flips = np.repeat([False, True], len(_TURNS))
    turns = Poses.turned(angles, 1.0, flips)
    costs = _TURN_COST * np.minimum(np.abs(angles) / np.radians(45), 2) + _FLIP_COST * flips
    poses = _choose(whitener, examples, examples.poses, turns, costs, progress)
    for _ in range(2):
        noise = rng.normal(size=(_NUDGES, 4)) * (np.arange(_NUDGES) > 0)[:, None]
        nudges = Poses.posed(_NUDGE * noise[:, :2], _NUDGE * noise[:, 2], np.exp(_NUDGE * noise[:, 3]))
        poses = _choose(whitener, examples, poses, nudges, _NUDGE_COST * (noise**2).sum(axis=1), progress)
    return poses


def grid_parts(corners: Floats) -> Floats:
    """(9, 2) the papers' parts for a box: a regular 3 x 3 grid inside it."""
    return (np.indices((3, 3)).reshape(2, -1).T - 1) / 3 * np.ptp(corners, axis=0)


def _choose(
    whitener: Whitener, examples: Examples, poses: Poses, moves: Poses, costs: Floats, progress: Progress
) -> Poses:
    """Each example's best move. The first examples settle among themselves, and the rest follow them."""

    def options(index: int) -> Floats:
        progress("Aligning the boxes", index, len(examples))
        return whitener.describe(examples.images[index], poses[index].then(moves))

    def best(views: Floats, template: Floats) -> int:
        return int((views @ template / ((whitener.wrong @ template).std() + 1e-12) - costs).argmax())

    views = np.array([options(index) for index in range(min(len(examples), _MOST_ALIGNED))])
    chosen = np.full(len(views), costs.argmin())
    total = views[:, chosen[0]].sum(axis=0)
    for _ in range(5):
        for index, own in enumerate(views):
            total -= own[chosen[index]]
            chosen[index] = best(own, total)
            total += own[chosen[index]]
    later = [best(options(index), total) for index in range(len(views), len(examples))]
    return poses.then(moves[np.array([*chosen, *later])])
