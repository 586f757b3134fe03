"""Polylines: their lengths, evenly spaced points along them, and distances from them."""

from collections.abc import Mapping

import numpy as np
import scipy

from .arrays import Floats, Integers
from .labels import Curve, Instance, Landmarks, Trace

# In pixels. Rounding to the grid adds about 1% to steps of this length, and up to 41% to those of one pixel.
_SHORT_STEP = 3
_STAIRCASE_BLUR = 2
_FEWEST_STEPS = 8


def arc_lengths(line: Floats, closed: bool = False) -> Floats:
    """The distance along an (n, 2) polyline to each vertex and, if it is `closed`, back to the first."""
    steps = np.linalg.norm(np.diff(_vertices(line, closed), axis=0), axis=1)
    return np.append(0, steps.cumsum())


def length_of(line: Floats, closed: bool = False) -> float:
    """The length of an (n, 2) polyline; the perimeter, if it is `closed`."""
    return float(arc_lengths(line, closed)[-1])


def signed_area(outline: Floats) -> float:
    """The area within an (n, 2) outline of (row, col) points: positive if it runs anticlockwise on the screen."""
    rows, cols = outline.T
    return float(rows @ np.roll(cols, -1) - cols @ np.roll(rows, -1)) / 2


def resample(line: Floats, count: int, closed: bool = False) -> Floats:
    """(count, 2) points evenly spaced along a polyline, from its first vertex. An open one keeps both its ends."""
    along = arc_lengths(line, closed)
    wanted = np.linspace(0, along[-1], count, endpoint=not closed)
    return np.column_stack([np.interp(wanted, along, axis) for axis in _vertices(line, closed).T])


def restarted(outline: Floats, share: float, *, backwards: bool = False) -> Floats:
    """The same outline, starting this share of the way round."""
    along = arc_lengths(outline, closed=True)
    start = [np.interp(share * along[-1], along, axis) for axis in _vertices(outline, closed=True).T]
    rest = np.roll(outline, -int(np.searchsorted(along, share * along[-1], side="right")), axis=0)
    return np.concatenate([[start], rest[::-1] if backwards else rest])


def without_staircase(line: Floats, closed: bool) -> Floats:
    """A smooth line through a trace that moves in short steps on the grid of pixels. Any other is left as it is."""
    steps = np.diff(line, axis=0)
    # A contour of a mask runs between the pixels, in half steps.
    if len(steps) < _FEWEST_STEPS or abs(2 * steps - (2 * steps).round()).max() > 1e-6:
        return line
    sizes = np.linalg.norm(steps, axis=1)
    if not sizes.any() or np.quantile(sizes[sizes > 0], 0.4) > _SHORT_STEP:
        return line
    length = length_of(line, closed)
    even = resample(line, min(round(2 * length), 100 * len(line)), closed)
    blur = _STAIRCASE_BLUR * len(even) / length
    # Continuing an open line straight on keeps its ends where they are.
    margin = 0 if closed else round(8 * blur) + 2
    padded = np.pad(even, [(margin, margin), (0, 0)], mode="reflect", reflect_type="odd")
    smooth = scipy.ndimage.gaussian_filter1d(padded, blur, axis=0, mode="wrap")
    # Blurring shrinks every bend. Adding the blurred remainder back (Tukey's twicing) undoes that.
    smooth += scipy.ndimage.gaussian_filter1d(padded - smooth, blur, axis=0, mode="wrap")
    return smooth[margin : margin + len(even)]


def nearest_points(points: Floats, line: Floats, closed: bool = False) -> Floats:
    """(Q, 2) the place on a polyline that is nearest to each of the (Q, 2) points."""
    # As complex numbers, this is several times as quick as with (row, col) pairs.
    vertices = _vertices(line, closed or len(line) == 1) @ (1, 1j)
    steps = np.diff(vertices)
    offsets = (points @ (1, 1j))[:, None] - vertices[:-1]
    shares = (offsets * steps.conj()).real / (abs(steps) ** 2 + 1e-300)
    misses = offsets - shares.clip(0, 1) * steps
    least = misses[np.arange(len(points)), (misses.real**2 + misses.imag**2).argmin(axis=1)]
    return points - np.column_stack([least.real, least.imag])


def distances_to(points: Floats, line: Floats, closed: bool = False) -> Floats:
    """(Q,) distances from the (Q, 2) points to a polyline."""
    return np.linalg.norm(points - nearest_points(points, line, closed), axis=1)


def anchored(line: Floats, curve: Curve, landmarks: Landmarks, points: Floats) -> Floats:
    """A trace that runs from its curve's start landmark to its end landmark, where the (L, 2) `points` have them."""
    start, end = (_placed(name, landmarks, points) for name in (curve.start, curve.end))
    if curve.closed:
        first = int(np.linalg.norm(line - start, axis=1).argmin()) if len(start) else 0
        return np.concatenate([start, np.roll(line, -first, axis=0)[len(start) :]])
    as_drawn = np.linalg.norm(start - line[0]) + np.linalg.norm(end - line[-1])
    backwards = np.linalg.norm(start - line[-1]) + np.linalg.norm(end - line[0])
    return np.concatenate([start, line[::-1] if backwards < as_drawn else line, end])


def traced_line(instance: Instance, curve: Curve, landmarks: Landmarks) -> Floats | None:
    """An object's whole trace of a curve, from landmark to landmark and `without_staircase`, if it has one."""
    return _traced_line(instance.traces.get(curve.name), curve, landmarks, instance.points)


def semilandmarks(instance: Instance, curve: Curve, landmarks: Landmarks) -> Floats:
    """(curve.count, 2) evenly spaced points on an object's trace of `curve`; NaN if it has none."""
    return _semilandmarks(instance.traces.get(curve.name), curve, landmarks, instance.points)


def all_points(points: Floats, traces: Mapping[str, Trace], landmarks: Landmarks) -> Floats:
    """(P, 2) the (L, 2) `points`, and then the semilandmarks of each curve."""
    lines = (_semilandmarks(traces.get(curve.name), curve, landmarks, points) for curve in landmarks.curves)
    return np.concatenate([points, *lines])


def between_anchors(curve: Curve) -> slice:
    """The points of a curve without the ends that are landmarks."""
    return slice(1 if curve.start else 0, -1 if curve.end and not curve.closed else None)


def curve_slices(landmarks: Landmarks) -> dict[Curve, slice]:
    """Where each curve's semilandmarks lie in `all_points`."""
    ends = (len(landmarks) + np.cumsum([curve.count for curve in landmarks.curves])).tolist()
    return {curve: slice(end - curve.count, end) for curve, end in zip(landmarks.curves, ends, strict=True)}


def point_names(landmarks: Landmarks) -> list[str]:
    """For each of `all_points`, the name of its landmark or of its curve."""
    return [*landmarks.names, *(curve.name for curve in landmarks.curves for _ in range(curve.count))]


def neighbours_along(landmarks: Landmarks) -> Integers:
    """(P, 2) the two of `all_points` between which each may slide. A landmark or a curve's end has itself twice."""
    indices = np.arange(len(point_names(landmarks)))
    neighbours = np.column_stack([indices, indices])
    for curve, own in curve_slices(landmarks).items():
        sliding = slice(None) if curve.closed else slice(1, -1)
        neighbours[own][sliding] = np.column_stack([np.roll(indices[own], 1), np.roll(indices[own], -1)])[sliding]
    return neighbours


def evenly_spaced(line: Floats, curve: Curve, landmarks: Landmarks, points: Floats) -> Floats:
    """(curve.count, 2) points with equal gaps on a smooth line through a curve's fitted semilandmarks."""
    start, end = (_placed(name, landmarks, points) for name in (curve.start, None if curve.closed else curve.end))
    line = np.concatenate([start, line[len(start) : len(line) - len(end)], end])
    line = smoothed(line, curve.closed)
    # Equal arc lengths are not equal chords, so repeat until they nearly are.
    for _ in range(4):
        line = resample(line, curve.count, curve.closed)
    return line


def smoothed(line: Floats, closed: bool) -> Floats:
    """Eight times as many points, on a smooth line through those of a polyline."""
    for _ in range(3):
        line = _subdivided(line, closed)
    return line


def _traced_line(trace: Trace | None, curve: Curve, landmarks: Landmarks, points: Floats) -> Floats | None:
    if trace is None or len(trace.points) < 2:
        return None
    return anchored(without_staircase(trace.points, curve.closed), curve, landmarks, points)


def _semilandmarks(trace: Trace | None, curve: Curve, landmarks: Landmarks, points: Floats) -> Floats:
    line = _traced_line(trace, curve, landmarks, points)
    return np.full((curve.count, 2), np.nan) if line is None else resample(line, curve.count, curve.closed)


def _subdivided(line: Floats, closed: bool) -> Floats:
    """With a point between every two, by the four-point scheme of Dyn, Levin and Gregory."""
    if closed:
        padded = np.pad(line, [(1, 2), (0, 0)], mode="wrap")
    else:
        padded = np.pad(line, [(1, 1), (0, 0)], mode="reflect", reflect_type="odd")
    middles = (9 * (padded[1:-2] + padded[2:-1]) - padded[:-3] - padded[3:]) / 16
    return np.insert(line, np.arange(1, len(middles) + 1), middles, axis=0)


def _vertices(line: Floats, closed: bool) -> Floats:
    return np.concatenate([line, line[:1]]) if closed else line


def _placed(name: str | None, landmarks: Landmarks, points: Floats) -> Floats:
    """(1, 2) a landmark's place, or (0, 2) if it has none."""
    point = points[[landmarks.names.index(name)]] if name in landmarks.names else points[:0]
    return point[np.isfinite(point[:, 0])]
