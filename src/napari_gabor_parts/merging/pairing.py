"""Which objects of two sets in one image are the same specimen."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from ..arrays import Floats
from ..labels import Instance

_SAME_PLACE = 0.3  # of the diagonal of the larger object's bounds
_BOUNDS: WeakKeyDictionary[Instance, Floats] = WeakKeyDictionary()


def bounds(instance: Instance) -> Floats:
    """(2, 2) corners round an object's points and traces, or else its box. NaN if it has none of them."""
    if instance not in _BOUNDS:
        places = np.concatenate([instance.points, *(trace.points for trace in instance.traces.values())])
        places = places[np.isfinite(places[:, 0])]
        if len(places):
            _BOUNDS[instance] = np.array([places.min(axis=0), places.max(axis=0)])
        else:
            _BOUNDS[instance] = np.full((2, 2), np.nan) if instance.box is None else instance.box
    return _BOUNDS[instance]


def pair_by_place(first: Sequence[Instance], second: Sequence[Instance]) -> dict[Instance, Instance]:
    """For each object of `first` that has one, its own counterpart in `second`. The closest pairs are made first."""
    pairs = {one: one for one in set(first) & set(second)}
    first = [one for one in first if one not in pairs]
    second = [one for one in second if one not in pairs]
    candidates = []
    for one, other in _neighbours(first, second):
        offset, misfit = _distances(one, other)
        if offset <= _SAME_PLACE * max(_diagonal(one), _diagonal(other)):
            candidates.append((misfit, one, other))
    taken = set()
    for _, one, other in sorted(candidates, key=lambda candidate: candidate[0]):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return pairs


def pair_objects(first: Sequence[Instance], second: Sequence[Instance]) -> dict[Instance, Instance]:
    """`pair_by_place`. Objects with no part in common go by their names, or by being alone in the image."""
    pairs = pair_by_place(first, second)
    taken = set(pairs.values())
    left = {one.name: one for one in second if one not in taken}
    for one in first:
        name = second[0].name if len(first) == len(second) == 1 else one.name
        if one not in pairs and name in left and not _have_a_part_in_common(one, left[name]):
            pairs[one] = left.pop(name)
    return pairs


def _neighbours(first: Sequence[Instance], second: Sequence[Instance]) -> list[tuple[Instance, Instance]]:
    """The pairs that lie close enough to be compared, in the order of `first` and then of `second`."""
    first, second = ([one for one in side if np.isfinite(bounds(one)).all()] for side in (first, second))
    if min(len(first), len(second)) <= 1:
        return list(product(first, second))
    indices = set(_within_reach(first, second))
    indices.update((one, other) for other, one in _within_reach(second, first))
    return [(first[one], second[other]) for one, other in sorted(indices)]


def _within_reach(these: Sequence[Instance], those: Sequence[Instance]) -> Iterator[tuple[int, int]]:
    """Indices into both, which include every pair in the same place whose larger object is one of `these`."""
    own, other = (np.array([bounds(one).mean(axis=0) for one in side]) for side in (these, those))
    reaches = [(1 + _SAME_PLACE) * _diagonal(one) for one in these]
    for index, near in enumerate(scipy.spatial.KDTree(other).query_ball_point(own, reaches)):
        yield from ((index, at) for at in near)


def _diagonal(instance: Instance) -> float:
    return math.dist(*bounds(instance).tolist())


def _shared_offsets(one: Instance, other: Instance) -> Floats:
    if one.points.shape != other.points.shape:
        return np.empty((0, 2))
    offsets = one.points - other.points
    return offsets[np.isfinite(offsets[:, 0])]


def _distances(one: Instance, other: Instance) -> tuple[float, float]:
    """Between their centres, which stays small if one is labelled end for end, and between their points."""
    if len(offsets := _shared_offsets(one, other)):
        return float(np.hypot(*offsets.mean(axis=0))), float(np.hypot(*offsets.T).mean())
    corners = float(np.hypot(*(bounds(one) - bounds(other)).T).mean())
    return corners, corners


def _have_a_part_in_common(one: Instance, other: Instance) -> bool:
    both_boxes = one.box is not None and other.box is not None
    return bool(both_boxes or len(_shared_offsets(one, other)) or one.traces.keys() & other.traces.keys())
