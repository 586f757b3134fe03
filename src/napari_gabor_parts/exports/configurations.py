"""Each object as one array of points: its landmarks, then the semilandmarks of each curve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Integers
from ..errors import LabelsError
from ..labels import Curve, Instance, Labels, Landmarks, Source
from .correspondence import corresponding


def seen_points(labels: Labels) -> Floats:
    """(N, L, 2) row and column in pixels; NaN where a point is missing or inferred."""
    points = np.array([instance.seen_points for instance in labels.instances], dtype=float)
    return points.reshape(len(labels.instances), len(labels.landmarks), 2)


def indices_of(landmarks: Landmarks, *names: str) -> list[int]:
    """Where these landmarks lie in an object's points. Raises if one is unknown."""
    known = landmarks.names
    for name in names:
        if name not in known:
            raise LabelsError(f"There is no landmark '{name}'. The landmarks are {', '.join(known) or 'none'}.")
    return [known.index(name) for name in names]


def aspects(labels: Labels) -> Floats:
    """(N,) the height over the width of each object's pixels."""
    return np.array([scale.aspect if (scale := labels.scale_of(one)) else 1.0 for one in labels.instances])


def in_square_pixels(labels: Labels) -> Labels:
    """The objects with their rows stretched to pixels as high as they are wide, so that angles and ratios are true."""
    instances = list(labels.instances)
    for at, one in enumerate(instances):
        if (scale := labels.scale_of(one)) and scale.aspect != 1:
            stretch = np.array([scale.aspect, 1])
            instances[at] = replace(
                one,
                points=one.points * stretch,
                box=None if one.box is None else (one.box + np.array([[-0.5], [0.5]])) * stretch + [[0.5], [-0.5]],
                traces={name: replace(trace, points=trace.points * stretch) for name, trace in one.traces.items()},
                scale=replace(scale, aspect=1.0),
            )
    return replace(labels, instances=tuple(instances))


def with_semilandmarks(labels: Labels) -> Labels:
    """The objects with each curve's evenly spaced points as further landmarks, named like ``margin_03``.

    An end that lies on a landmark is not repeated. The spacing is even in real lengths, whatever a pixel's shape.
    """
    landmarks = labels.landmarks
    if not landmarks.curves:
        return labels
    names = list(landmarks.names)
    for curve in landmarks.curves:
        for number in range(curve.count)[_free(curve)]:
            name = f"{curve.name}_{number + 1:02}"
            names.append(f"{name}_curve" if name in names else name)
    square = in_square_pixels(labels)
    lines = np.concatenate([corresponding(square, curve)[:, _free(curve)] for curve in landmarks.curves], axis=1)
    lines[..., 0] /= aspects(labels)[:, None]
    points = np.concatenate([seen_points(labels), lines], axis=1)
    instances = tuple(_flattened(one, own, landmarks) for one, own in zip(labels.instances, points, strict=True))
    return replace(labels, landmarks=replace(landmarks, names=tuple(names), curves=()), instances=instances)


def curve_of_points(landmarks: Landmarks) -> list[str]:
    """The curve of each point of `with_semilandmarks`; "" for a landmark."""
    return [""] * len(landmarks) + [one.name for one in landmarks.curves for _ in range(one.count)[_free(one)]]


def sliders(landmarks: Landmarks) -> Iterator[tuple[int, int, int]]:
    """For each point of `with_semilandmarks` that may slide: the indices of the one before, itself and the next."""
    owners = curve_of_points(landmarks)
    for curve in landmarks.curves:
        own = [at for at, name in enumerate(owners) if name == curve.name]
        start = [landmarks.names.index(curve.start)] if curve.start else []
        if curve.closed:
            chain = [*start, *own, *start] if start else [own[-1], *own, own[0]]
        else:
            chain = [*start, *own, *([landmarks.names.index(curve.end)] if curve.end else [])]
        yield from zip(chain, chain[1:], chain[2:], strict=False)


def comparable(labels: Labels) -> Iterator[tuple[Integers, Integers]]:
    """The indices of objects that can be laid over each other, and of their landmarks.

    Of several classes, each has the landmarks that any of its objects has. Classes with the same ones go together.
    """
    if len(labels.classes) < 2:
        if labels.instances and labels.landmarks.names:
            yield np.arange(len(labels.instances)), np.arange(len(labels.landmarks))
        return
    used: dict[str, set[int]] = {}
    for one in labels.instances:
        used.setdefault(one.class_name, set()).update(one.placed)
    members: dict[frozenset[int], list[int]] = {}
    for at, one in enumerate(labels.instances):
        members.setdefault(frozenset(used[one.class_name]), []).append(at)
    yield from ((np.array(rows), np.array(sorted(columns))) for columns, rows in members.items() if columns)


def _free(curve: Curve) -> slice:
    """The points of a curve that are not landmarks."""
    return slice(1 if curve.start else 0, -1 if curve.end and not curve.closed else None)


def _flattened(instance: Instance, points: Floats, landmarks: Landmarks) -> Instance:
    sources = list(instance.sources)
    confidence = [np.full(len(landmarks), np.nan) if instance.confidence is None else instance.confidence]
    for curve in landmarks.curves:
        trace = instance.traces.get(curve.name)
        shares = np.linspace(0, 1, curve.count)[_free(curve)]
        sources += [trace.source if trace else Source.HAND] * len(shares)
        known = np.full(2, np.nan) if trace is None or trace.confidence is None else trace.confidence
        confidence.append(np.interp(shares, np.linspace(0, 1, len(known)), known))
    joined = np.concatenate(confidence)
    return replace(
        instance,
        points=points,
        sources=tuple(sources),
        confidence=None if np.isnan(joined).all() else joined,
        inferred=None,
        covariances=None,
        traces={},
    )
