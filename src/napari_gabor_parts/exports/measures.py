"""Sizes, distances, lengths along curves and areas, in pixels; headings and joint angles, in degrees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..arrays import Complexes, Floats
from ..curves import length_of, semilandmarks, signed_area, traced_line
from ..labels import Labels, Landmarks
from ..specimens import is_bare_box
from .configurations import (
    aspects,
    chosen_landmarks,
    comparable,
    indices_of,
    seen_points,
    with_only,
    with_semilandmarks,
)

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
    seen = seen_points(labels)
    sizes = np.full(len(seen), np.nan)
    counts = np.zeros(len(seen), int)
    for rows, columns in comparable(labels):
        own = seen[np.ix_(rows, columns)]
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


def headings(labels: Labels, start: str, end: str) -> Floats:
    """The direction from one landmark of each object to another.

    Parameters
    ----------
    labels : Labels
    start, end : str
        The landmarks' names.

    Returns
    -------
    (N,) array
        Degrees anticlockwise from the right of the image, from -180 to 180. NaN where either is missing.
    """
    first, last = _as_complex(labels)[indices_of(labels.landmarks, start, end)]
    return np.angle(np.where(first == last, np.nan, last - first), deg=True)


def joint_angles(labels: Labels, one: str, joint: str, other: str, *, signed: bool = False) -> Floats:
    """The angle at a landmark of each object, between the lines to two others.

    Parameters
    ----------
    labels : Labels
    one, joint, other : str
        The landmarks' names.
    signed : bool
        Measure anticlockwise from the line to `one` to the line to `other`, from -180 to 180.

    Returns
    -------
    (N,) array
        Degrees from 0 to 180, which is straight. NaN where any of the three is missing.
    """
    (angles,) = signed_angles(labels, [(one, joint, other)])
    return angles if signed else abs(angles)


def signed_angles(labels: Labels, corners: Sequence[Sequence[str]]) -> Floats:
    """(corners, N) the signed `joint_angles` for each three landmarks."""
    indices = np.array([indices_of(labels.landmarks, *names) for names in corners], int).reshape(-1, 3)
    first, middle, last = _as_complex(labels)[indices.T]
    turns = (last - middle) * (first - middle).conj()
    return np.angle(np.where(turns == 0, np.nan, turns), deg=True)


def joints(landmarks: Landmarks) -> Iterator[tuple[str, str, str]]:
    """Every two lines of the skeleton that meet, as three landmarks with the shared one in the middle."""
    for joint in landmarks.names:
        ends = {end for line in landmarks.skeleton if joint in line for end in line} - {joint}
        for start, end in combinations(sorted(ends, key=landmarks.names.index), 2):
            yield start, joint, end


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


def _lengths(labels: Labels, pairs: Sequence[tuple[str, str]]) -> Floats:
    """(pairs, N) the distances between each pair of landmarks."""
    indices = np.array([indices_of(labels.landmarks, *pair) for pair in pairs], int).reshape(-1, 2)
    starts, ends = seen_points(labels).swapaxes(0, 1)[indices.T]
    return np.linalg.norm(starts - ends, axis=-1)


def _skeleton_lengths(labels: Labels) -> Floats:
    """The sum of the lines between the landmarks of each object's class; NaN if it lacks one of them."""
    lengths = _lengths(labels, labels.landmarks.skeleton)
    totals = np.full(len(labels.instances), np.nan)
    for rows, columns in comparable(labels):
        if (own := np.isin(labels.landmarks.links, columns).all(axis=1)).any():
            totals[rows] = lengths[own][:, rows].sum(axis=0)
    return totals


def _as_complex(labels: Labels) -> Complexes:
    """(L, N) the landmarks as x + iy, with y up and in square pixels."""
    rows, cols = seen_points(labels).T
    return np.asarray(cols - 1j * rows * aspects(labels), complex)
