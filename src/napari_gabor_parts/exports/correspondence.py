"""Where each object's curve starts and which way it runs, so that its semilandmarks match those of the others."""

import numpy as np

from ..arrays import Floats
from ..curves import anchored, resample, semilandmarks, signed_area
from ..labels import Curve, Instance, Labels, Landmarks, Source

# An outline's first point is chosen among this many for each of its semilandmarks.
_STARTS_PER_POINT = 8


def corresponding(labels: Labels, curve: Curve) -> Floats:
    """(N, count, 2) semilandmarks that start in the same place, and run the same way, on every object.

    A person may begin an outline anywhere and trace either way. Where no landmark settles that, each trace takes the
    start and direction that fit a reference object best. A model's outlines need only slide a little along themselves.
    """
    lines = np.array([semilandmarks(one, curve, labels.landmarks) for one in labels.instances])
    lines = lines.reshape(len(labels.instances), curve.count, 2)
    traced = np.flatnonzero(np.isfinite(lines[:, 0, 0])).tolist()
    if not traced or (not curve.closed and (curve.start or curve.end)):
        return lines
    by_hand = {at for at in traced if labels.instances[at].traces[curve.name].source is Source.HAND}
    first = max(traced, key=lambda at: (at not in by_hand, len(labels.instances[at].placed)))
    reference = np.concatenate([labels.instances[first].points, lines[first]])
    for at in (set(traced) if curve.closed and not curve.start else by_hand) - {first}:
        one = labels.instances[at]
        shared = np.isfinite(one.points[:, 0] + reference[: len(one.points), 0]).sum()
        ways = _ways(one, curve, labels.landmarks, lines[at]) if at in by_hand else _slid(lines[at])
        if curve.closed and shared < 2 and at in by_hand:
            ways = ways[[signed_area(way) * signed_area(lines[first]) >= 0 for way in ways]]
        if len(ways) and (curve.closed or shared):
            points = np.concatenate([np.tile(one.points, (len(ways), 1, 1)), ways], axis=1)
            lines[at] = ways[_likeness(points, reference, may_mirror=shared >= 2).argmax()]
    return lines


def _ways(instance: Instance, curve: Curve, landmarks: Landmarks, line: Floats) -> Floats:
    """(W, count, 2) the semilandmarks from each possible start, in both directions."""
    if not curve.closed:
        return np.array([line, line[::-1]])
    outline = anchored(instance.traces[curve.name].points, curve, landmarks, instance.points)
    fine = resample(outline, curve.count * _STARTS_PER_POINT, closed=True)
    starts = np.arange(1 if curve.start else len(fine))[:, None]
    steps = np.arange(curve.count) * _STARTS_PER_POINT
    return fine[np.concatenate([starts + steps, starts - steps]) % len(fine)]


def _slid(outline: Floats) -> Floats:
    """(W, count, 2) an outline's points, moved along it by up to one place. Straight lines would cut its corners."""
    from scipy.interpolate import CubicSpline  # slow to import, and only outlines need it

    places = np.arange(len(outline) + 1)
    shifts = np.linspace(-1, 1, 4 * _STARTS_PER_POINT + 1)[:, None]
    return CubicSpline(places, outline[places % len(outline)], bc_type="periodic")(places[:-1] + shifts)


def _likeness(shapes: Floats, reference: Floats, *, may_mirror: bool) -> Floats:
    """(W,) the cosine of the Procrustes distance from each of (W, P, 2) shapes to a reference, times a constant."""
    shared = np.isfinite(shapes[0, :, 0] + reference[:, 0])
    these, other = (points[..., shared, 0] + 1j * points[..., shared, 1] for points in (shapes, reference))
    these -= these.mean(axis=1, keepdims=True)
    fits = np.maximum(abs(these @ other.conj()), may_mirror * abs(these @ other))
    return fits / (np.linalg.norm(these, axis=1) + 1e-300)
