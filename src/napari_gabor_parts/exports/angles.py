"""Headings and joint angles, in degrees."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..arrays import Complexes, Floats
from ..labels import Labels, Landmarks
from .configurations import aspects, indices_of, seen_points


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
    first, last = _places(labels)[indices_of(labels.landmarks, start, end)]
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


def signed_angles(labels: Labels, corners: Sequence[Sequence[str]]) -> list[Floats]:
    """The signed `joint_angles` for each three landmarks."""
    places = _places(labels)
    angles = []
    for names in corners:
        first, middle, last = places[indices_of(labels.landmarks, *names)]
        turns = (last - middle) * (first - middle).conj()
        angles.append(np.angle(np.where(turns == 0, np.nan, turns), deg=True))
    return angles


def joints(landmarks: Landmarks) -> list[tuple[str, str, str]]:
    """Every two lines of the skeleton that meet, as three landmarks with the shared one in the middle."""
    linked: list[set[int]] = [set() for _ in landmarks.names]
    for start, end in landmarks.links:
        linked[start].add(end)
        linked[end].add(start)
    names = landmarks.names
    return [
        (names[start], joint, names[end])
        for joint, ends in zip(names, linked, strict=True)
        for start, end in combinations(sorted(ends), 2)
    ]


def _places(labels: Labels) -> Complexes:
    """(L, N) the landmarks as x + iy, with y up and in square pixels."""
    rows, cols = seen_points(labels).T
    return np.asarray(cols - 1j * rows * aspects(labels), complex)
