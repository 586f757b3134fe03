"""Sizes, distances, lengths along curves and areas, in pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..curves import length_of, semilandmarks, signed_area, traced_line
from ..labels import Labels
from ..specimens import is_bare_box
from .configurations import chosen_landmarks, comparable, indices_of, seen_points, with_only, with_semilandmarks

_POINTS_FOR_SIZE = 1000


def centroid_sizes(labels: Labels, points: Sequence[str] = ()) -> Floats:
    """The root of the summed squared distances of each object's points from their mean.

    Parameters
    ----------
    labels : Labels
    points : sequence of str, optional
        The landmarks and curves to take. By default only the landmarks count, so that no number of semilandmarks
        changes a size. For a class with curves and fewer than three landmarks, the size is then the root of the
        mean squared distance of its curves from their centre.

    Returns
    -------
    (N,) array
        In pixels. NaN for an object that lacks a point of its class, whose size could not be compared with others'.
    """
    if points:
        labels = with_only(with_semilandmarks(labels), chosen_landmarks(labels.landmarks, points))
    places = seen_points(labels)
    sizes = np.full(len(places), np.nan)
    counts = np.zeros(len(places), int)
    for rows, columns in comparable(labels):
        own = places[np.ix_(rows, columns)]
        sizes[rows] = np.linalg.norm(own - own.mean(axis=1, keepdims=True), axis=(1, 2))
        counts[rows] = len(columns)
    traced = {(instance.class_name, name) for instance in labels.instances for name in instance.traces}
    dense = [replace(curve, count=_POINTS_FOR_SIZE) for curve in labels.landmarks.curves]
    for at in np.flatnonzero(counts < 3):
        instance = labels.instances[at]
        if curves := [curve for curve in dense if (instance.class_name, curve.name) in traced]:
            along = np.concatenate([semilandmarks(instance, curve, labels.landmarks) for curve in curves])
            sizes[at] = np.sqrt(along.var(axis=0).sum())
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


def extents(
    labels: Labels, pairs: Sequence[tuple[str, str]], points: Sequence[str]
) -> Iterator[tuple[str, Floats, int]]:
    """The name of each length or area that applies, its (N,) values in pixels, and its power of the unit."""
    landmarks = labels.landmarks
    if landmarks.names or landmarks.curves:
        yield "centroid_size", centroid_sizes(labels, points), 1
    pairs = list(dict.fromkeys([*pairs, *landmarks.skeleton]))
    for (start, end), lengths in zip(pairs, _lengths(labels, pairs), strict=True):
        yield f"{start}_to_{end}", lengths, 1
    if landmarks.skeleton:
        yield "skeleton_length", _skeleton_lengths(labels), 1
    for curve in landmarks.curves:
        lines = [traced_line(instance, curve, landmarks) for instance in labels.instances]
        along = np.array([np.nan if line is None else length_of(line, curve.closed) for line in lines])
        yield f"{curve.name}_{'perimeter' if curve.closed else 'length'}", along, 1
        if curve.closed:
            yield f"{curve.name}_area", np.abs([np.nan if line is None else signed_area(line) for line in lines]), 2
    boxes = [instance.box if is_bare_box(instance) else None for instance in labels.instances]
    if any(box is not None for box in boxes):
        heights, widths = np.transpose([(np.nan, np.nan) if box is None else box[1] - box[0] + 1 for box in boxes])
        yield "box_width", widths, 1
        yield "box_height", heights, 1


def _lengths(labels: Labels, pairs: Sequence[tuple[str, str]]) -> list[Floats]:
    """(N,) distances for each pair of landmarks."""
    points = seen_points(labels)
    ends = (indices_of(labels.landmarks, *pair) for pair in pairs)
    return [np.linalg.norm(points[:, start] - points[:, end], axis=1) for start, end in ends]


def _skeleton_lengths(labels: Labels) -> Floats:
    """The sum of the lines between the landmarks of each object's class; NaN if it lacks one of them."""
    links = labels.landmarks.links
    lengths = np.column_stack(_lengths(labels, labels.landmarks.skeleton))
    totals = np.full(len(lengths), np.nan)
    for rows, columns in comparable(labels):
        if (own := np.isin(links, columns).all(axis=1)).any():
            totals[rows] = lengths[rows][:, own].sum(axis=1)
    return totals
