"""Stage 6: non-maximum suppression, so that each object is reported once. Objects are treated as ellipses."""

import math

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..compiled import kernel
from ..geometry import Poses

# A pose is wrong if it moves the object's points this far, in units of its size.
_WRONG = 0.4
# Points that cover the unit disc evenly, on a sunflower's spiral.
_DISC = (np.sqrt((np.arange(48) + 0.5) / 48) * np.exp(2.39996j * np.arange(48))).view(float).reshape(-1, 2)


def suppress(ellipses: Poses, log_odds: Floats, classes: Integers | None = None) -> Integers:
    """Indices of the objects, best first, without those that overlap a better one that is itself kept."""
    order = (-log_odds).argsort(kind="stable")
    if len(order) < 2:
        return order
    kept = np.ones(len(order), bool)
    for better, worse in sorted(overlapping(ellipses[order], None if classes is None else classes[order]).tolist()):
        kept[worse] &= ~kept[better]
    return order[kept]


def overlapping(ellipses: Poses, classes: Integers | None = None) -> Integers:
    """(M, 2) pairs (earlier, later) of poses whose unit discs show the same object.

    Over half of the later must lie on the earlier. An object of another class may lie on a much larger one.
    """
    classes = np.zeros(len(ellipses), np.intp) if classes is None else classes
    matrices = ellipses.matrices()
    return _overlapping(matrices, classes, matrices[:, 0, 2].argsort(kind="stable"), _DISC)


def distinct(poses: Poses, apart: float, wanted: int, fewest: int, most: int) -> Integers:
    """Indices of the ranked poses that lie `apart` sizes from all better ones. They may well overlap.

    They come from the first `wanted`, or from later ones to make up `fewest`.
    """
    return _distinct(poses.matrices(), (apart * poses.sizes) ** 2, wanted, fewest, most)


def is_wrong(poses: Poses, objects: Poses, outline: Floats) -> Flags:
    """Which poses are far from all `objects`, judged by where they put the (Q, 2) `outline`."""
    centre = outline.mean(axis=0)
    gaps = (poses.centres + poses.axes @ centre)[:, None] - (objects.centres + objects.axes @ centre)
    near, own = np.nonzero(np.vecdot(gaps, gaps) < (_WRONG * objects.sizes) ** 2)
    apart = np.linalg.norm(poses[near].place(outline) - objects[own].place(outline), axis=-1).mean(axis=-1)
    return np.bincount(near[apart < _WRONG * objects.sizes[own]], minlength=len(poses)) == 0


@kernel
def _overlapping(matrices: Floats, classes: Integers, by_row: Integers, disc: Floats) -> Integers:
    """A sweep down the rows, so that the cost grows with the number of objects and not with its square."""
    heights = np.empty(len(matrices))
    widths = np.empty(len(matrices))
    tallest = 0.0
    for index in range(len(matrices)):
        heights[index] = math.hypot(matrices[index, 0, 0], matrices[index, 0, 1])
        widths[index] = math.hypot(matrices[index, 1, 0], matrices[index, 1, 1])
        tallest = max(tallest, heights[index])
    found = []
    for place, upper in enumerate(by_row):
        for lower in by_row[place + 1 :]:
            if matrices[lower, 0, 2] - matrices[upper, 0, 2] > heights[upper] + tallest:
                break
            if abs(matrices[lower, 1, 2] - matrices[upper, 1, 2]) < widths[upper] + widths[lower]:
                earlier = min(upper, lower)
                later = max(upper, lower)
                if _shared(matrices[earlier], matrices[later], classes[upper] == classes[lower], disc) > 0.5:
                    found.append((earlier, later))
    pairs = np.empty((len(found), 2), np.intp)
    for index, (earlier, later) in enumerate(found):
        pairs[index, 0] = earlier
        pairs[index, 1] = later
    return pairs


@kernel
def _shared(below: Floats, above: Floats, same_class: bool, disc: Floats) -> float:
    """The area that two (3, 3) ellipses share, over that of the one `above` or, between classes, of the larger."""
    area_below = below[0, 0] * below[1, 1] - below[0, 1] * below[1, 0]
    area_above = above[0, 0] * above[1, 1] - above[0, 1] * above[1, 0]
    inside = 0
    for index in range(len(disc)):
        row = above[0, 0] * disc[index, 0] + above[0, 1] * disc[index, 1] + above[0, 2] - below[0, 2]
        col = above[1, 0] * disc[index, 0] + above[1, 1] * disc[index, 1] + above[1, 2] - below[1, 2]
        y = below[1, 1] * row - below[0, 1] * col
        x = below[0, 0] * col - below[1, 0] * row
        inside += y * y + x * x < area_below**2
    return inside / len(disc) * (1.0 if same_class else min(abs(area_above / area_below), 1.0))


@kernel
def _distinct(matrices: Floats, squared_radii: Floats, wanted: int, fewest: int, most: int) -> Integers:
    """The distance between two poses is the root-mean-square displacement of the points of a shape of size 1."""
    kept = np.empty(min(len(matrices), most), np.int64)
    count = 0
    for index in range(len(matrices)):
        if count == most or (index >= wanted and count >= fewest):
            break
        for other in kept[:count]:
            distance = 0.0
            for row in range(2):
                for col, weight in enumerate((0.5, 0.5, 1.0)):
                    distance += weight * (matrices[index, row, col] - matrices[other, row, col]) ** 2
            if distance < squared_radii[other]:
                break
        else:
            kept[count] = index
            count += 1
    return kept[:count]
