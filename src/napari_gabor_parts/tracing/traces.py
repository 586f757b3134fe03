"""Drawing and correcting the line of a curve. Each function returns new (n, 2) points."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..curves import arc_lengths, length_of, resample
from ..labels import Curve, Instance, Landmarks

Router = Callable[..., Floats]
"""Gives the line from one point to another, as `snapping.snapped_path` does."""

_VERTICES = 200
_MOST_VERTICES = 2000  # or every drag would double them
_LEAST_REACH = 1 / 16  # of the curve's length, to each side of where it is held
_REACH = 3  # times the distance that it is pulled


def straight(start: Floats, end: Floats, **_: object) -> Floats:
    """The router that does not look at the picture."""
    return np.array([start, end], dtype=float)


def anchor(instance: Instance, name: str | None, landmarks: Landmarks) -> Floats | None:
    """Where the landmark is on which a curve starts or ends; None if it has none, or that is not placed."""
    index = landmarks.names.index(name) if name in landmarks.names else None
    return instance.points[index] if index in instance.placed else None


def extended(line: Floats, point: Floats, route: Router, *, starts_loose: bool) -> Floats:
    """The line so far, continued to a click."""
    if not len(line):
        return np.array([point], dtype=float)
    return np.concatenate([line[:-1], route(line[-1], point, loose=(starts_loose and len(line) == 1, True))])


def finished(line: Floats, curve: Curve, end: Floats | None, route: Router) -> Floats:
    """The line, closed or continued to its `end` landmark."""
    if curve.closed:
        return np.concatenate([line[:-1], route(line[-1], line[0])[:-1]])
    return line if end is None else np.concatenate([line[:-1], route(line[-1], end)])


def pulled(line: Floats, curve: Curve, grip: Floats, to: Floats, route: Router | None) -> Floats:
    """The line with the stretch round `grip` led through `to`: by the router, or else bent smoothly."""
    dense = resample(line, min(max(_VERTICES, 2 * len(line)), _MOST_VERTICES), curve.closed)
    held = int(np.hypot(*(dense - grip).T).argmin())
    if curve.closed:
        dense = np.roll(dense, len(dense) // 2 - held, axis=0)
        held = len(dense) // 2
    spacing = max(length_of(line, curve.closed) / len(dense), 1e-9)
    reach = math.ceil(max(_REACH * math.dist(grip, to) / spacing, _LEAST_REACH * len(dense)))
    first = max(held - reach, 0)
    last = min(held + reach, len(dense) - 1)
    # A free end goes with a grip that is close to it.
    takes_start = not (curve.closed or curve.start) and held < _LEAST_REACH * len(dense) / 3
    takes_end = not (curve.closed or curve.end) and len(dense) - held <= _LEAST_REACH * len(dense) / 3
    if route is None:
        shares = np.interp(np.arange(len(dense)), [first - 1e-9, held, last + 1e-9], [takes_start, 1, takes_end])
        bent = dense + _eased(shares)[:, None] * (to - dense[held])
    else:
        before = [] if takes_start else [dense[:first], route(dense[first], to)[:-1]]
        after = [] if takes_end else [route(to, dense[last])[1:], dense[last + 1 :]]
        bent = np.concatenate([*before, [to], *after])
    # An outline's semilandmarks count from its first point.
    return np.roll(bent, -int(np.hypot(*(bent - line[0]).T).argmin()), axis=0) if curve.closed else bent


def following_landmarks(instance: Instance, before: Instance, landmarks: Landmarks) -> Instance:
    """The object with the ends of its open curves moved as their landmarks have been since `before`."""
    traces = dict(instance.traces)
    for curve in landmarks.curves:
        for name, order in ((curve.start, 1), (curve.end, -1)):
            old = anchor(before, name, landmarks)
            new = anchor(instance, name, landmarks)
            if curve.closed or curve.name not in traces or old is None or new is None or (old == new).all():
                continue
            line = traces[curve.name].points[::order]
            along = arc_lengths(line)
            reach = max(min(_REACH * math.dist(old, new), along[-1]), 1e-9)
            moved = line + np.maximum(1 - along / reach, 0)[:, None] * (new - old)
            traces[curve.name] = replace(traces[curve.name], points=moved[::order])
    return instance if traces == instance.traces else replace(instance, traces=traces)


def _eased(shares: Floats) -> Floats:
    return (1 - np.cos(np.pi * shares)) / 2
