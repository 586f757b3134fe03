"""Each object as one array of points: its landmarks, then the semilandmarks of each curve."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Integers
from ..curves import between_anchors, resample, without_staircase
from ..errors import LabelsError, SettingsError
from ..io.tables import grouped
from ..labels import Instance, Labels, Landmarks, Source
from ..merging.landmarks import rearranged
from ..shape.correspondence import corresponding_lines

MOST_SEMILANDMARKS = 1000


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
    return np.array([scale.aspect if scale else 1.0 for scale in map(labels.scale_of, labels.instances)])


def in_square_pixels(labels: Labels) -> Labels:
    """The objects with their rows stretched to pixels as high as they are wide, so that angles and ratios are true."""
    instances = list(labels.instances)
    for at, instance in enumerate(instances):
        if (scale := labels.scale_of(instance)) and scale.aspect != 1:
            stretch = np.array([scale.aspect, 1])
            edges = np.array([[-0.5], [0.5]])
            traces = {
                curve.name: replace(trace, points=without_staircase(trace.points, curve.closed) * stretch)
                for curve in labels.landmarks.curves
                if (trace := instance.traces.get(curve.name))
            }
            box = None if instance.box is None else (instance.box + edges) * stretch - edges
            square = replace(scale, aspect=1.0)
            instances[at] = replace(instance, points=instance.points * stretch, box=box, traces=traces, scale=square)
    return replace(labels, instances=tuple(instances))


def parse_counts(texts: Sequence[str]) -> dict[str, int]:
    """Numbers of points as people type them, "40" or "rim=40", for `with_counts`."""
    counts = {}
    for text in texts:
        name, _, count = text.rpartition("=")
        if not count.strip().isdecimal():
            raise SettingsError(f"Give the semilandmarks as a number, or as CURVE=NUMBER, not as {text!r}.")
        counts[name.strip()] = int(count)
    return counts


def with_counts(landmarks: Landmarks, counts: int | Mapping[str, int] | None) -> Landmarks:
    """With another number of points on every curve, or on those that are named. The name "" stands for the rest."""
    known = [curve.name for curve in landmarks.curves]
    if not isinstance(counts, Mapping):
        counts = {} if counts is None else {"": counts}
    for name, count in counts.items():
        if name and name not in known:
            raise LabelsError(f"There is no curve '{name}'. The curves are {', '.join(known) or 'none'}.")
        if not 3 <= count <= MOST_SEMILANDMARKS:
            raise SettingsError(f"A curve's points must number from 3 to {MOST_SEMILANDMARKS:,}, not {count}.")
    curves = (replace(curve, count=counts.get(curve.name, counts.get("", curve.count))) for curve in landmarks.curves)
    return replace(landmarks, curves=tuple(curves))


def with_semilandmarks(labels: Labels) -> Labels:
    """The objects with each curve's evenly spaced points as further landmarks, named like ``margin_03``.

    An end that lies on a landmark is not repeated. The spacing is even in real lengths, whatever a pixel's shape.
    """
    landmarks = labels.landmarks
    if not landmarks.curves:
        return labels
    square = in_square_pixels(labels).instances
    parts = [seen_points(labels)]
    for curve in landmarks.curves:
        lines = np.full((len(square), curve.count, 2), np.nan)
        for at, line in corresponding_lines(square, curve, landmarks).items():
            lines[at] = resample(line, curve.count, curve.closed)
        lines[..., 0] /= aspects(labels)[:, None]
        parts.append(lines[:, between_anchors(curve)])
    pairs = zip(labels.instances, np.concatenate(parts, axis=1), strict=True)
    instances = tuple(_flattened(instance, points, landmarks) for instance, points in pairs)
    return replace(labels, landmarks=replace(landmarks, names=_flat_names(landmarks), curves=()), instances=instances)


def chosen_landmarks(landmarks: Landmarks, names: Sequence[str]) -> Landmarks:
    """Only the landmarks and curves with these names, and those on which the curves end. No names choose all."""
    if not names:
        return landmarks
    names = [names] if isinstance(names, str) else names
    known = [*landmarks.names, *(curve.name for curve in landmarks.curves)]
    for name in names:
        if name not in known:
            raise LabelsError(f"There is no landmark or curve '{name}'. They are {', '.join(known) or 'none'}.")
    curves = tuple(curve for curve in landmarks.curves if curve.name in names)
    wanted = {*names, *(curve.start for curve in curves), *(curve.end for curve in curves)}
    return Landmarks(tuple(name for name in landmarks.names if name in wanted), curves=curves)


def with_only(flat: Labels, chosen: Landmarks) -> Labels:
    """Of labels `with_semilandmarks`, the points of the `chosen_landmarks`."""
    names = _flat_names(chosen)
    if names == flat.landmarks.names:
        return flat
    kept = indices_of(flat.landmarks, *names)
    return Labels(Landmarks(names), tuple(rearranged(instance, kept) for instance in flat.instances), flat.scales)


def curve_of_points(landmarks: Landmarks) -> list[str]:
    """The curve of each point of `with_semilandmarks`; "" for a landmark."""
    on_curves = (curve.name for curve in landmarks.curves for _ in range(curve.count)[between_anchors(curve)])
    return [""] * len(landmarks) + list(on_curves)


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
    """The indices of objects that can be superimposed, and of their landmarks.

    Of several classes, each has the landmarks that any of its objects has. Classes with the same ones go together.
    """
    if len(labels.classes) < 2:
        if labels.instances and labels.landmarks.names:
            yield np.arange(len(labels.instances)), np.arange(len(labels.landmarks))
        return
    used: dict[str, set[int]] = {}
    for instance in labels.instances:
        used.setdefault(instance.class_name, set()).update(instance.placed)
    members = grouped(range(len(labels.instances)), lambda at: frozenset(used[labels.instances[at].class_name]))
    yield from ((np.array(rows), np.array(sorted(columns))) for columns, rows in members.items() if columns)


def most_numerous(labels: Labels) -> tuple[Integers, Integers]:
    """The largest of the `comparable` groups."""
    nothing = np.empty(0, int)
    return max(comparable(labels), key=lambda group: len(group[0]), default=(nothing, nothing))


def _flat_names(landmarks: Landmarks) -> tuple[str, ...]:
    names = list(landmarks.names)
    for curve in landmarks.curves:
        numbered = (f"{curve.name}_{number + 1:02}" for number in range(curve.count)[between_anchors(curve)])
        names += [f"{name}_curve" if name in landmarks.names else name for name in numbered]
    return tuple(names)


def _flattened(instance: Instance, points: Floats, landmarks: Landmarks) -> Instance:
    sources = list(instance.sources)
    confidence = [np.full(len(landmarks), np.nan) if instance.confidence is None else instance.confidence]
    for curve in landmarks.curves:
        trace = instance.traces.get(curve.name)
        shares = np.linspace(0, 1, curve.count)[between_anchors(curve)]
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
