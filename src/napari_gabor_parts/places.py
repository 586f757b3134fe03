"""Where objects lie, and which of them are the same object.

Tracking, merging, evaluation and the search for replicates all measure and pair objects here. Each sets its own limit.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import median
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from .arrays import Floats
from .curves import distances_to
from .detection import Detection
from .labels import Instance

Located = Detection | Instance

# Limits of `distance`, in diagonals of an object's box.
SAME_PLACE = 0.15  # objects this close are taken for one
NEAR = 0.5  # objects this close may touch
LONGEST_MOVE = 1.0  # the furthest that an object is expected to go between two detections

# Two versions of one object have their centres within this many diagonals, however badly either is labelled.
_SAME_CENTRE = 0.3
_MOST_VALUES_AT_ONCE = 100_000
# A dense curve is sampled at no more than about twice this many points, to compare it with another.
_CURVE_SAMPLES = 50
_BOUNDS: WeakKeyDictionary[Located, Floats] = WeakKeyDictionary()


def outline_points(item: Located) -> Floats:
    """(n, 2) an object's landmarks and points of curves; or, if it has none, the corners of its box."""
    points = np.concatenate([item.points, *(trace.points for trace in item.traces.values())])
    points = points[~np.isnan(points[:, 0])]
    if len(points) or item.box is None:
        return points
    return np.array([(row, col) for row in item.box[:, 0] for col in item.box[:, 1]])


def bounds(item: Located) -> Floats:
    """(2, 2) corners around an object's `outline_points`; NaN if it has none."""
    if item not in _BOUNDS:
        points = outline_points(item)
        _BOUNDS[item] = np.array([points.min(axis=0), points.max(axis=0)]) if len(points) else np.full((2, 2), np.nan)
    return _BOUNDS[item]


def place_of(item: Located) -> Floats:
    """(L + 2, 2) an object's landmarks, then two corners of its box. Adding an offset moves the whole object."""
    return np.concatenate([item.points, bounds(item) if item.box is None else item.box])


def centre_of(place: Floats) -> Floats:
    """The middle of its box."""
    return (place[..., -2, :] + place[..., -1, :]) / 2


def diagonal_of(place: Floats) -> Floats:
    """Of its box, in pixels."""
    return np.fmax(np.linalg.norm(place[..., -1, :] - place[..., -2, :], axis=-1), 1)


def distance(place: Floats, others: Floats) -> Floats:
    """In diagonals, the mean distance between like landmarks or, with none in common, between the boxes' corners."""
    apart = np.linalg.norm(others - place, axis=-1)
    shared = np.isfinite(apart[..., :-2]).sum(axis=-1)
    of_landmarks = np.nansum(apart[..., :-2], axis=-1) / np.maximum(shared, 1)
    pixels = np.where(shared > 0, of_landmarks, apart[..., -2:].mean(axis=-1))
    return np.where(np.isnan(pixels), np.inf, pixels) / np.maximum(diagonal_of(place), diagonal_of(others))


def distances(these: Sequence[Floats], those: Sequence[Floats]) -> Floats:
    """(these, those) the `distance` between each two places."""
    if not these or not those:
        return np.empty((len(these), len(those)))
    others = np.array(those)
    rows = max(_MOST_VALUES_AT_ONCE // others.size, 1)
    blocks = (np.array(these[start : start + rows])[:, None] for start in range(0, len(these), rows))
    return np.concatenate([distance(block, others) for block in blocks])


def distances_between(these: Sequence[Located], those: Sequence[Located]) -> Floats:
    """(these, those) the `distance` between each two objects."""
    return distances(list(map(place_of, these)), list(map(place_of, those)))


def median_distance(first: Located, second: Located) -> float:
    """In pixels, over the landmarks and curves that both have, so that a few slips do not count. Infinite if none."""
    apart = np.hypot(*_shared_offsets(first, second).T).tolist()
    for name in first.traces.keys() & second.traces.keys():
        lines = first.traces[name].points, second.traces[name].points
        ways = [distances_to(line[:: len(line) // _CURVE_SAMPLES or 1], other) for line, other in (lines, lines[::-1])]
        apart.append(float(sum(map(np.median, ways))) / 2)
    return median(apart) if apart else math.inf


def neighbours(these: Sequence[Located], those: Sequence[Located], margin: float = 0) -> list[tuple[int, int]]:
    """The sorted pairs of indices of objects that lie close enough to be the same, give or take `margin` pixels."""
    others = _grown_bounds(those, 0)
    # Sorted by their top, only a band of the others need be compared with each object.
    order = np.argsort(others[:, 0, 0])
    tops = others[order, 0, 0]
    tallest = np.fmax.reduce(others[:, 1, 0] - others[:, 0, 0], initial=0)
    pairs = []
    for row, (first, last) in enumerate(_grown_bounds(these, margin)):
        band = np.sort(order[tops.searchsorted(first[0] - tallest) : tops.searchsorted(last[0], "right")])
        overlaps = ((first <= others[band, 1]) & (others[band, 0] <= last)).all(axis=1)
        pairs += [(row, col) for col in band[overlaps].tolist()]
    return pairs


def nearest_pairs(costs: Floats, limit: float) -> list[tuple[int, int]]:
    """The one-to-one pairs of rows and columns with the least total cost, each of which costs less than `limit`."""
    if not costs.size:
        return []
    rows, cols = scipy.optimize.linear_sum_assignment(np.minimum(costs, limit))
    return [(row, col) for row, col in zip(rows.tolist(), cols.tolist(), strict=True) if costs[row, col] < limit]


def greedy_pairs(ranked: Iterable[tuple[int, int]]) -> dict[int, int]:
    """The one-to-one pairs, taken best first. Unlike `nearest_pairs`, it never gives up a pair for two worse ones."""
    pairs: dict[int, int] = {}
    taken = set()
    for row, col in ranked:
        if row not in pairs and col not in taken:
            pairs[row] = col
            taken.add(col)
    return pairs


def pair_by_place(first: Sequence[Instance], second: Sequence[Instance]) -> dict[Instance, Instance]:
    """For each object of `first` that has one, its other version in `second`, even if that is labelled end for end."""
    same = {instance: instance for instance in set(first) & set(second)}
    first = [instance for instance in first if instance not in same]
    second = [instance for instance in second if instance not in same]
    if not first or not second:
        return same
    misfits = {(row, col): _misfit(first[row], second[col]) for row, col in neighbours(first, second)}
    ranked = sorted((pair for pair in misfits if misfits[pair] < math.inf), key=misfits.__getitem__)
    return same | {first[row]: second[col] for row, col in greedy_pairs(ranked).items()}


def _misfit(first: Instance, second: Instance) -> float:
    """In pixels; infinite if their centres are too far apart for one object."""
    corners = float(np.hypot(*(bounds(first) - bounds(second)).T).mean())
    offsets = _shared_offsets(first, second)
    shift = math.hypot(*offsets.mean(axis=0)) if len(offsets) else corners
    if shift > _SAME_CENTRE * max(math.dist(*bounds(first)), math.dist(*bounds(second))):
        return math.inf
    return median_distance(first, second) if len(offsets) else corners


def _shared_offsets(first: Located, second: Located) -> Floats:
    if first.points.shape != second.points.shape:
        return np.empty((0, 2))
    offsets = first.points - second.points
    return offsets[np.isfinite(offsets[:, 0])]


def _grown_bounds(items: Sequence[Located], margin: float) -> Floats:
    """(N, 2, 2) the objects' bounds, grown on every side."""
    boxes = np.array(list(map(bounds, items))).reshape(-1, 2, 2)
    return boxes + (_SAME_CENTRE * diagonal_of(boxes) + margin)[:, None, None] * [[-1], [1]]
