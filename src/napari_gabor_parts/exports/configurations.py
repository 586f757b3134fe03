"""Each object as one array of points: its landmarks, then the semilandmarks of each curve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Integers
from ..curves import anchored, resample, semilandmarks, signed_area
from ..errors import LabelsError
from ..labels import Curve, Instance, Labels, Landmarks, Source

# An outline's first point is chosen among this many for each of its semilandmarks.
_STARTS_PER_POINT = 8


def seen_points(labels: Labels) -> Floats:
    """(N, L, 2) row and column in pixels; NaN where a point is missing or inferred."""
    points = np.array([instance.seen_points for instance in labels.instances], dtype=float)
    return points.reshape(len(labels.instances), len(labels.landmarks), 2)


def points_named(labels: Labels, *names: str) -> Floats:
    """(len(names), N, 2) the `seen_points` of these landmarks."""
    known = labels.landmarks.names
    for name in names:
        if name not in known:
            raise LabelsError(f"There is no landmark '{name}'. The landmarks are {', '.join(known) or 'none'}.")
    return seen_points(labels)[:, [known.index(name) for name in names]].swapaxes(0, 1)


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

    An end that lies on a landmark is not repeated.
    """
    landmarks = labels.landmarks
    if not landmarks.curves:
        return labels
    names = list(landmarks.names)
    for curve in landmarks.curves:
        for number in range(curve.count)[_free(curve)]:
            name = f"{curve.name}_{number + 1:02}"
            names.append(f"{name}_curve" if name in names else name)
    lines = [_corresponding(labels, curve)[:, _free(curve)] for curve in landmarks.curves]
    points = np.concatenate([seen_points(labels), *lines], axis=1)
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
    return replace(
        instance,
        points=points,
        sources=tuple(sources),
        confidence=np.concatenate(confidence),
        inferred=None,
        covariances=None,
        traces={},
    )


def _corresponding(labels: Labels, curve: Curve) -> Floats:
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
    these, other = (points[..., shared, :] @ (1, 1j) for points in (shapes, reference))
    these -= these.mean(axis=1, keepdims=True)
    fits = np.maximum(abs(these @ other.conj()), may_mirror * abs(these @ other))
    return fits / (np.linalg.norm(these, axis=1) + 1e-300)
