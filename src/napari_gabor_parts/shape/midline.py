"""The midline of a body that bends, and where its landmarks and curve lie along it.

A line is a row of complex points, row + i column, evenly spaced from the body's first end to its last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from ..arrays import Complexes, Flags, Floats, Integers
from ..curves import nearest_points
from ..labels import Landmarks

LINE_POINTS = 25
_DENSE = 200
# In this share of the labels a midline is straighter than so many radians, at each of its landmarks.
_SOMETIMES = 0.2
_SHARP_CORNER = 1.0
# Landmarks whose ends are never further apart than this share of their length lie on an outline.
_RING = 0.5
# In lengths of the body: how far from its curve a landmark may usually lie.
_OFF_THE_LINE = 0.04
# In lengths of the body: how far along it a pinned point pulls the others.
_PINNED_REACH = 0.15


def as_complex(points: Floats) -> Complexes:
    return points[..., 0] + 1j * points[..., 1]


def as_points(places: Complexes) -> Floats:
    return np.stack([places.real, places.imag], axis=-1)


def lengths_of(lines: Complexes) -> Floats:
    return abs(np.diff(lines)).sum(axis=-1)


def headings_of(lines: Complexes) -> Complexes:
    """The unit tangent at each point."""
    return np.exp(1j * np.angle(np.gradient(lines, axis=-1, edge_order=2)))


def along(line: Complexes, shares: Floats) -> Complexes:
    """The points at some shares of the length of a polyline."""
    distances = np.append(0, abs(np.diff(line)).cumsum())
    return np.interp(shares * distances[-1], distances, line)


def evenly(lines: Complexes, count: int = LINE_POINTS) -> Complexes:
    """(N, count) evenly spaced points on each of N polylines."""
    return np.array([along(line, np.linspace(0, 1, count)) for line in lines], complex).reshape(-1, count)


def interpolated(values: NDArray[Any], shares: Floats) -> NDArray[Any]:
    """What a row of evenly spaced values is at some shares of its length."""
    return np.interp(shares, np.linspace(0, 1, len(values)), values)


def distances_between(lines: Complexes, others: Complexes) -> Floats:
    """The mean distance between the points of two lines, whichever end of the second comes first."""
    return np.minimum(abs(lines - others).mean(axis=-1), abs(lines - others[..., ::-1]).mean(axis=-1))


def is_along(lines: Complexes, places: Complexes, headings: Complexes | None, reach: float) -> Flags:
    """Which places are within `reach` of a line and, if they have `headings`, run along it to within 30 degrees."""
    dense = evenly(lines, 4 * LINE_POINTS)
    known, asked = as_points(dense.ravel()), as_points(places)
    if headings is not None:
        known = np.hstack([known, as_points(reach * headings_of(dense).ravel() ** 2)])
        asked = np.hstack([asked, as_points(reach * headings**2)])
    return np.isfinite(scipy.spatial.KDTree(known).query(asked, distance_upper_bound=reach)[0])


@dataclass(frozen=True, eq=False)
class Layout:
    """The (P,) `shares` of the body's length at which its points lie: the `named` landmarks, then those of a curve."""

    shares: Floats
    named: int

    @classmethod
    def find(cls, points: Floats, landmarks: Landmarks) -> Self | None:
        """From (N, P, 2) labels. None unless they are landmarks in a row, or one open curve and any on it."""
        places = as_complex(points[np.isfinite(points).all(axis=(1, 2))])
        curves = landmarks.curves
        if len(places) < 2 or places.shape[1] < 3 or len(curves) > 1 or any(curve.closed for curve in curves):
            return None
        shares = _shares_on_curve(places, len(landmarks)) if curves else _shares_in_row(places)
        return None if shares is None else cls(shares, len(landmarks))

    def oriented(self, places: Complexes) -> Complexes:
        """One object's (P,) points, with its curve in the direction that its landmarks give."""
        named, curve = np.split(places, [self.named])
        if not len(curve):
            return places
        misses = [
            np.nansum(abs(named - interpolated(each, self.shares[: self.named]))) for each in (curve, curve[::-1])
        ]
        return np.append(named, curve[::-1] if misses[1] < misses[0] else curve)

    def spans(self, places: Complexes) -> bool:
        """Whether an object's points reach both ends of the body, with few gaps."""
        known = self._guiding(places)
        return bool(np.ptp(self.shares[known]) == 1 and 2 * known.sum() > min(len(places), LINE_POINTS) / 1.5)

    def line_through(self, places: Complexes) -> Complexes:
        """A smooth line through two or more of an object's points. It runs on straight to an end that they lack."""
        known = self._guiding(places)
        shares, first = np.unique(self.shares[known], return_index=True)
        if len(shares) < 2:
            return evenly(places[None, known])[0]
        spline = scipy.interpolate.CubicSpline(shares, places[known][first], bc_type="natural")
        wanted = np.linspace(0, 1, _DENSE)
        within = wanted.clip(shares[0], shares[-1])
        return along(spline(within) + spline(within, 1) * (wanted - within), np.linspace(0, 1, LINE_POINTS))

    def bent_to(self, line: Complexes, fixed: Complexes) -> Complexes:
        """A line that is bent to pass through those of a body's (P,) `fixed` points that are not NaN."""
        pinned = np.isfinite(fixed)
        apart = abs(np.linspace(0, 1, len(line))[:, None] - self.shares[pinned])
        nearness = np.maximum(1 - apart / _PINNED_REACH, 0)
        return line + nearness @ (fixed - along(line, self.shares))[pinned] / np.maximum(nearness.sum(axis=1), 1)

    def errors(self, lines: Sequence[Complexes], truth: Complexes) -> Complexes:
        """(N, P) from the labels to the points of some lines. Between its ends, a curve's points may slide along it."""
        errors = np.empty_like(truth)
        for line, labelled, own in zip(lines, truth, errors, strict=True):
            places = along(line, self.shares)
            own[:] = places - labelled
            if len(trace := as_points(labelled[self.named :])):
                sliding = places[self.named + 1 : -1]
                own[self.named + 1 : -1] = sliding - as_complex(nearest_points(as_points(sliding), trace))
        return errors

    def _guiding(self, places: Complexes) -> Flags:
        """The known points of the curve or, failing that, the known landmarks."""
        known = np.isfinite(places)
        known[: self.named] &= not known[self.named :].any()
        return known


def _shares_on_curve(places: Complexes, named: int) -> Floats | None:
    lines = evenly(places[:, named:], _DENSE)
    gaps = abs(places[:, :named, None] - lines[:, None]) / lengths_of(lines)[:, None, None]
    if (np.median(gaps.min(axis=2), axis=0) > _OFF_THE_LINE).any():
        return None
    shares = gaps.argmin(axis=2) / (_DENSE - 1)
    # A curve may have been traced from either end.
    backwards = abs(1 - shares - shares[0]).sum(axis=1) < abs(shares - shares[0]).sum(axis=1)
    shares = np.median(np.where(backwards[:, None], 1 - shares, shares), axis=0)
    return np.append(shares, np.linspace(0, 1, places.shape[1] - named))


def _shares_in_row(places: Complexes) -> Floats | None:
    order = _shortest_walk(abs(places[:, :, None] - places[:, None]).mean(axis=0))
    rows = places[:, order]
    chords = np.diff(rows)
    corners = abs(np.angle(chords[:, 1:] * chords[:, :-1].conj()))
    has_fixed_corner = (np.quantile(corners, _SOMETIMES, axis=0) > _SHARP_CORNER).any()
    is_ring = (abs(rows[:, 0] - rows[:, -1]) <= _RING * lengths_of(rows)).all()
    if has_fixed_corner or is_ring:
        return None
    distances = np.append(0, abs(np.diff(rows)).mean(axis=0).cumsum())
    return (distances / distances[-1])[order.argsort()]


def _shortest_walk(distances: Floats) -> Integers:
    """The order of P points with (P, P) distances, from whichever start makes going on to the nearest shortest."""
    starts = np.arange(len(distances))
    walks = [starts]
    visited = np.eye(len(distances), dtype=bool)
    for _ in starts[1:]:
        walks.append(np.where(visited, np.inf, distances[walks[-1]]).argmin(axis=1))
        visited[starts, walks[-1]] = True
    orders = np.array(walks)
    order = orders[:, distances[orders[:-1], orders[1:]].sum(axis=0).argmin()]
    return order if order[0] < order[-1] else order[::-1]
