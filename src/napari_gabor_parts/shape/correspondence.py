"""Where each curve starts and which way it runs, so that its points match between objects however it was traced."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..curves import curve_slices, resample, restarted, signed_area, smoothed, traced_line
from ..labels import Curve, Instance, Landmarks, Source
from .alignment import align

# How many starts are tried on an outline: in training, and for measuring, where fewer points are compared.
_STARTS = 120
_FINE_STARTS = 480
_POINTS_COMPARED = 24
# In object sizes. Of two numberings that fit equally well, the one that turns or flips the object less wins.
_TURN_COST = 0.1
_FLIP_COST = 0.1


def correspond(points: Floats, landmarks: Landmarks) -> Floats:
    """(N, P, 2) points in which each curve has the direction and start that agree best with the other examples."""
    if not landmarks.curves:
        return points
    reference = _started_at_tips(points[np.isfinite(points[..., 0]).sum(axis=1).argmax()], landmarks)
    # The first round follows one example, and the second their mean.
    first = np.array([numbered_like(reference, shape, landmarks) for shape in points])
    reference = align(first).mean
    return np.array([numbered_like(reference, shape, landmarks) for shape in points])


def numbered_like(reference: Floats, shape: Floats, landmarks: Landmarks) -> Floats:
    """The (P, 2) `shape` with each curve in the direction, and from the start, that agree best with `reference`."""
    settled = np.arange(len(shape)) < len(landmarks)
    for curve, own in curve_slices(landmarks).items():
        settled[own] = True
        if np.isfinite(shape[own] + reference[own]).all():
            trials = _renumbered(shape, curve, landmarks)
            shape = trials[_misfits(reference, trials, settled, _TURN_COST, _FLIP_COST).argmin()]
    return shape


def corresponding_lines(instances: Sequence[Instance], curve: Curve, landmarks: Landmarks) -> dict[int, Floats]:
    """The whole trace of each object that has one, by its index, from the start and in the direction that agree best.

    This is for measuring, so it ignores the objects' poses and the curve's number of points. A model has numbered
    its own traces already: their direction is kept, and the start of an outline moves only a little.
    """
    traces = enumerate(traced_line(instance, curve, landmarks) for instance in instances)
    lines = {at: line for at, line in traces if line is not None}
    by_model = {at for at in lines if instances[at].traces[curve.name].source in (Source.PREDICTED, Source.ACCEPTED)}
    if not lines:
        return lines
    first = max(lines, key=lambda at: (at in by_model, len(instances[at].placed)))
    reference = np.concatenate([instances[first].points, resample(lines[first], _POINTS_COMPARED, curve.closed)])
    length = _FINE_STARTS if curve.closed else _POINTS_COMPARED
    free = _numberings(_POINTS_COMPARED, length, closed=curve.closed)
    reach = length // _POINTS_COMPARED
    nudged = (free[0] + np.arange(-reach, reach + 1)[:, None]) % length
    for at in lines.keys() - {first}:
        points = instances[at].points
        is_anchored = _is_anchored(curve, landmarks, points)
        shared = np.isfinite(points[:, 0] + reference[: len(points), 0]).sum()
        if at in by_model and (is_anchored or not curve.closed):
            continue
        # Without a landmark, an open curve's shape is too weak a reason to reverse the way that it was drawn.
        if not curve.closed and (is_anchored or not shared):
            continue
        orders = nudged if at in by_model else free[:: length if is_anchored else 1]
        candidates = resample(lines[at], length, curve.closed)[orders]
        trials = np.concatenate([np.tile(points, (len(orders), 1, 1)), candidates], axis=1)
        flip_cost = _FLIP_COST if shared >= 2 or at in by_model else math.inf
        start, second = orders[_misfits(reference, trials, np.ones(len(reference), bool), 0, flip_cost).argmin(), :2]
        is_reversed = (second - start) % length > length / 2
        if curve.closed:
            lines[at] = restarted(lines[at], start / length, backwards=is_reversed)
        elif is_reversed:
            lines[at] = lines[at][::-1]
    return lines


def _started_at_tips(shape: Floats, landmarks: Landmarks) -> Floats:
    """The shape with each unanchored outline starting at its furthest point from the centre."""
    for curve, own in curve_slices(landmarks).items():
        if curve.closed and np.isfinite(shape[own]).all():
            trials = _renumbered(shape, curve, landmarks)
            shape = trials[np.linalg.norm(trials[:, own.start] - shape[own].mean(axis=0), axis=1).argmax()]
    return shape


def _renumbered(shape: Floats, curve: Curve, landmarks: Landmarks) -> Floats:
    """(T, P, 2) the shape with each numbering of one curve that its placed landmarks leave open."""
    own = curve_slices(landmarks)[curve]
    line = shape[own]
    if curve.closed:
        # Points on the chords would lie inside the outline, and teach the model to shrink it.
        line = resample(smoothed(line, closed=True), math.ceil(_STARTS / curve.count) * curve.count, closed=True)
        line = line if signed_area(line) > 0 else np.roll(line[::-1], 1, axis=0)
    orders = _numberings(curve.count, len(line), closed=curve.closed)
    if _is_anchored(curve, landmarks, shape):
        orders = orders[:: len(line)] if curve.closed else orders[:1]
    trials = np.tile(shape, (len(orders), 1, 1))
    trials[:, own] = line[orders]
    return trials


def _is_anchored(curve: Curve, landmarks: Landmarks, points: Floats) -> bool:
    """Whether a placed landmark says where the curve starts."""
    anchors = (curve.start,) if curve.closed else (curve.start, curve.end)
    return any(np.isfinite(points[landmarks.names.index(name)]).all() for name in anchors if name in landmarks.names)


def _numberings(count: int, length: int, *, closed: bool) -> Integers:
    """(T, count) evenly spaced indices into a line of this length: forwards from each start, and then backwards."""
    steps = np.arange(count) * (length // count)
    if not closed:
        return np.array([steps, steps[::-1]])
    forwards = np.arange(length)[:, None] + steps
    return np.concatenate([forwards, -forwards]) % length


def _misfits(reference: Floats, trials: Floats, counted: Flags, turn_cost: float, flip_cost: float) -> Floats:
    """(T,) the Procrustes distance of each of the (T, P, 2) trials from the reference, plus the cost of its pose."""
    counted = counted & np.isfinite(reference[:, 0] + trials[0, :, 0])
    shapes = np.concatenate([reference[None], trials])[:, counted] @ np.array([1, 1j])
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300
    # The product of two such shapes has the cosine of their distance as modulus, and their rotation as angle.
    products = np.array([shapes[1:] @ shapes[0].conj(), shapes[1:] @ shapes[0]])
    costs = np.sqrt((1 - abs(products) ** 2).clip(0)) + turn_cost * abs(np.angle(products)) / np.pi
    return np.minimum(costs[0], costs[1] + flip_cost)
