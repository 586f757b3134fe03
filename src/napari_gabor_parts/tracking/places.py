"""Where objects lie, and how far apart. Distances are in diagonals of an object's box, so they suit any size."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..detection import Detection
from ..labels import Instance

SAME_PLACE = 0.15
"""Objects this close are taken for one."""
NEAR = 0.5
"""Objects this close may touch."""
LONGEST_MOVE = 1.0
"""The furthest that an object is expected to go between two sightings."""


def outline_points(one: Detection | Instance) -> Floats:
    """(n, 2) all its landmarks and points of curves; or, if it has none, the corners of its box."""
    points = np.concatenate([one.points, *(trace.points for trace in one.traces.values())])
    points = points[~np.isnan(points[:, 0])]
    if len(points) or one.box is None:
        return points
    return np.array([(row, col) for row in one.box[:, 0] for col in one.box[:, 1]])


def place_of(one: Detection | Instance) -> Floats:
    """(L + 2, 2) its landmarks, then two corners of its box. Adding an offset moves the whole object."""
    if one.box is not None:
        return np.concatenate([one.points, one.box])
    points = outline_points(one)
    box = [points.min(axis=0), points.max(axis=0)] if len(points) else np.full((2, 2), np.nan)
    return np.concatenate([one.points, box])


def centre_of(place: Floats) -> Floats:
    """The middle of its box."""
    return (place[..., -2, :] + place[..., -1, :]) / 2


def diagonal_of(place: Floats) -> Floats:
    """Of its box, in pixels."""
    return np.fmax(np.linalg.norm(place[..., -1, :] - place[..., -2, :], axis=-1), 1)


def distance(place: Floats, others: Floats) -> Floats:
    """The mean distance between like landmarks or, where two have none in common, between their boxes' corners."""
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
    return np.array([distance(place, others) for place in these])


def distances_between(these: Sequence[Detection | Instance], those: Sequence[Detection | Instance]) -> Floats:
    """(these, those) the `distance` between each two objects."""
    return distances([place_of(one) for one in these], [place_of(one) for one in those])


def nearest_pairs(costs: Floats, limit: float) -> list[tuple[int, int]]:
    """The one-to-one pairs of rows and columns with the least total cost, each of which costs less than `limit`."""
    if not costs.size:
        return []
    from scipy.optimize import linear_sum_assignment  # slow to import, and only films need it

    rows, cols = linear_sum_assignment(np.minimum(costs, limit))
    return [(row, col) for row, col in zip(rows.tolist(), cols.tolist(), strict=True) if costs[row, col] < limit]
