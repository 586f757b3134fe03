"""Headings and joint angles, in degrees."""

from itertools import combinations

import numpy as np

from ..arrays import Complexes, Floats
from ..labels import Labels, Landmarks
from .configurations import aspects, points_named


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
    first, last = _places(labels, start, end)
    return np.angle(np.where(first == last, np.nan, last - first), deg=True)


def joint_angles(labels: Labels, one: str, joint: str, other: str) -> Floats:
    """The angle at a landmark of each object, between the lines to two others.

    Parameters
    ----------
    labels : Labels
    one, joint, other : str
        The landmarks' names.

    Returns
    -------
    (N,) array
        Degrees from 0 to 180, which is straight. NaN where any of the three is missing.
    """
    first, middle, last = _places(labels, one, joint, other)
    turns = (last - middle) * (first - middle).conj()
    return abs(np.angle(np.where(turns == 0, np.nan, turns), deg=True))


def joints(landmarks: Landmarks) -> list[tuple[str, str, str]]:
    """Every two lines of the skeleton that meet, as three landmarks with the shared one in the middle."""
    linked = {frozenset(link) for link in landmarks.skeleton}
    return [
        (one, joint, other)
        for joint in landmarks.names
        for one, other in combinations([name for name in landmarks.names if {name, joint} in linked], 2)
    ]


def _places(labels: Labels, *names: str) -> Complexes:
    """As x + iy, with y up and in square pixels."""
    points = points_named(labels, *names)
    return np.asarray(points[..., 1] - 1j * points[..., 0] * aspects(labels), complex)
