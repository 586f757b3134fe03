"""Sizes, distances, lengths along curves and areas, in pixels."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Floats
from ..curves import anchored, length_of, signed_area
from ..labels import Curve, Instance, Labels, Landmarks
from ..specimens import is_bare_box
from .configurations import comparable, indices_of, seen_points, with_semilandmarks


def centroid_sizes(labels: Labels) -> Floats:
    """The root of the summed squared distances of each object's landmarks and semilandmarks from their mean.

    Parameters
    ----------
    labels : Labels

    Returns
    -------
    (N,) array
        In pixels. NaN for an object that lacks a point of its class, whose size could not be compared with others'.
    """
    flat = with_semilandmarks(labels)
    points = seen_points(flat)
    sizes = np.full(len(points), np.nan)
    for rows, columns in comparable(flat):
        own = points[np.ix_(rows, columns)]
        sizes[rows] = np.linalg.norm(own - own.mean(axis=1, keepdims=True), axis=(1, 2))
    return sizes


def distances(labels: Labels, one: str, other: str) -> Floats:
    """The distance between two landmarks of each object.

    Parameters
    ----------
    labels : Labels
    one, other : str
        The landmarks' names.

    Returns
    -------
    (N,) array
        In pixels. NaN where either is missing.
    """
    return _lengths(labels, [(one, other)])[0]


def extents(labels: Labels, flat: Labels, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, Floats, int]]:
    """The name of each length or area that applies, its (N,) values in pixels, and its power of the unit.

    `flat` is the labels `with_semilandmarks`.
    """
    landmarks = labels.landmarks
    if landmarks.names or landmarks.curves:
        yield "centroid_size", centroid_sizes(flat), 1
    pairs = list(dict.fromkeys([*pairs, *landmarks.skeleton]))
    for (one, other), lengths in zip(pairs, _lengths(labels, pairs), strict=True):
        yield f"{one}_to_{other}", lengths, 1
    if landmarks.skeleton:
        yield "skeleton_length", _skeleton_lengths(labels), 1
    for curve in landmarks.curves:
        lines = [traced_line(one, curve, landmarks) for one in labels.instances]
        along = np.array([np.nan if line is None else length_of(line, curve.closed) for line in lines])
        yield f"{curve.name}_{'perimeter' if curve.closed else 'length'}", along, 1
        if curve.closed:
            yield f"{curve.name}_area", np.abs([np.nan if line is None else signed_area(line) for line in lines]), 2
    boxes = [one.box if is_bare_box(one) else None for one in labels.instances]
    if any(box is not None for box in boxes):
        heights, widths = np.transpose([(np.nan, np.nan) if box is None else box[1] - box[0] + 1 for box in boxes])
        yield "box_width", widths, 1
        yield "box_height", heights, 1


def traced_line(instance: Instance, curve: Curve, landmarks: Landmarks) -> Floats | None:
    """An object's whole trace of a curve, from landmark to landmark, if it has one."""
    trace = instance.traces.get(curve.name)
    if trace is None or len(trace.points) < 2:
        return None
    return anchored(trace.points, curve, landmarks, instance.points)


def _lengths(labels: Labels, pairs: Sequence[tuple[str, str]]) -> list[Floats]:
    """(N,) distances for each pair of landmarks."""
    points = seen_points(labels)
    ends = (indices_of(labels.landmarks, *pair) for pair in pairs)
    return [np.linalg.norm(points[:, one] - points[:, other], axis=1) for one, other in ends]


def _skeleton_lengths(labels: Labels) -> Floats:
    """The sum of the lines between the landmarks of each object's class; NaN if it lacks one of them."""
    links = labels.landmarks.links
    each = np.column_stack(_lengths(labels, labels.landmarks.skeleton))
    totals = np.full(len(each), np.nan)
    for rows, columns in comparable(labels):
        if (own := np.isin(links, columns).all(axis=1)).any():
            totals[rows] = each[rows][:, own].sum(axis=1)
    return totals
