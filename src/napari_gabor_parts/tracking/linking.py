"""Giving each object of a film an identity: first tracklets, then tracks.

A tracklet goes on for as long as each step from frame to frame is unambiguous. Where one begins, it is matched to
the identities that are free, by position, motion and appearance over a window of frames on each side.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from ..arrays import Floats, Pixels, Sliceable
from ..detection import Detection
from ..errors import ImageError
from ..places import LONGEST_MOVE, NEAR, centre_of, distance, distances, nearest_pairs, outline_points, place_of

WINDOW = 15
"""How many frames of a tracklet are seen before it is given an identity."""
FRAMES_REMEMBERED = 30
"""For how many frames an identity is kept after its object is lost."""

# A step is unambiguous if every other candidate is twice as far, and this much more.
_CLEAR_MARGIN = 0.1
_FRAMES_FOR_VELOCITY = 5
_LONGEST_EXTRAPOLATION = 10
# The usual error of a predicted position over one frame.
_STEP_DEVIATION = 0.05
# Appearance is a running mean of about this many detections, so that it follows slow changes of light.
_APPEARANCE_MEMORY = 50
# As a share of each value, so that a film without noise does not make every difference decisive.
_LEAST_APPEARANCE_DEVIATION = 0.02
# Both are in the units of the cost of motion, a negative log likelihood.
_APPEARANCE_WEIGHT = 2.0
_OTHER_CLASS_COST = 5.0
_TOO_FAR_COST = 1000.0

# Fractions of the way from the centre to each outer point; the outer points themselves often lie on the background.
_DEPTHS = np.array([0.2, 0.4, 0.6, 0.8])
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_CHANNELS = 3


@dataclass(eq=False)
class _Tracklet:
    """A run of unambiguous steps: its first detections with their places, its latest place and its latest step."""

    head: list[Detection] = field(default_factory=list)
    head_places: list[Floats] = field(default_factory=list)
    place: Floats = field(init=False)
    step: Floats = field(default_factory=lambda: np.zeros(2))
    track: "_Track | None" = None

    def extend(self, detection: Detection, place: Floats) -> None:
        if self.head:
            self.step = centre_of(place) - centre_of(self.place)
        self.place = place
        if len(self.head) < WINDOW:
            self.head.append(detection)
            self.head_places.append(place)


@dataclass(eq=False)
class _Track:
    """An identity, with its latest frames and places, its usual appearance, and how often it was of each class."""

    name: str
    appearance: Floats
    classes: Counter[str] = field(default_factory=Counter)
    recent: deque[tuple[int, Floats]] = field(default_factory=lambda: deque(maxlen=_FRAMES_FOR_VELOCITY))

    @property
    def last_frame(self) -> int:
        return self.recent[-1][0]


_Linked = list[tuple[Detection, Floats, _Tracklet]]


def link(
    frames: Iterable[Sequence[Detection]], most: int | None = None, numbers: Iterator[int] | None = None
) -> Iterator[dict[str, Detection]]:
    """Yield each frame's objects, in their order, under identities that last. It reads up to `WINDOW` frames ahead.

    Parameters
    ----------
    most : int, optional
        How many objects there can be. No more identities are used, however far or long an object strays.
    numbers : iterator of int, optional
        The names of new identities. By default they count from 0.
    """
    identities = _Identities(most, numbers or count())
    waiting: deque[_Linked] = deque()
    for linked in _tracklets(frames):
        waiting.append(linked)
        while waiting and (len(waiting) >= WINDOW or not identities.has_choice(waiting[0])):
            yield identities.take(waiting.popleft())
    yield from map(identities.take, waiting)


def _tracklets(frames: Iterable[Sequence[Detection]]) -> Iterator[_Linked]:
    live: list[_Tracklet] = []
    appearance_sizes: set[int] = set()
    for found in frames:
        appearance_sizes.update(len(detection.appearance) for detection in found)
        if len(appearance_sizes) > 1:
            raise ImageError("The frames of a film must all have the same number of channels.")
        places = [place_of(detection) for detection in found]
        steps = _unambiguous_steps(distances(places, [tracklet.place + tracklet.step for tracklet in live]))
        live = [live[steps[row]] if row in steps else _Tracklet() for row in range(len(found))]
        linked = list(zip(found, places, live, strict=True))
        for detection, place, tracklet in linked:
            tracklet.extend(detection, place)
        yield linked


def _unambiguous_steps(apart: Floats) -> dict[int, int]:
    """For each row that unambiguously continues a column, that column."""
    if not apart.size:
        return {}
    steps = {}
    for row, col in enumerate(apart.argmin(axis=1).tolist()):
        reach = 2 * apart[row, col] + _CLEAR_MARGIN
        if apart[row, col] < NEAR and (apart[row] < reach).sum() == (apart[:, col] < reach).sum() == 1:
            steps[row] = col
    # Where a neighbour appears or vanishes, two objects may have been taken for one.
    appeared = np.delete(apart, list(steps), axis=0).min(axis=0, initial=np.inf)
    vanished = np.delete(apart, list(steps.values()), axis=1).min(axis=1, initial=np.inf)
    return {row: col for row, col in steps.items() if min(appeared[col], vanished[row]) >= NEAR}


class _Identities:
    """The identities so far, and how much an individual's appearance varies."""

    def __init__(self, most: int | None, numbers: Iterator[int]) -> None:
        self._most = most
        self._tracks: list[_Track] = []
        self._numbers = numbers
        self._frame = 0
        self._variance: Floats | float = 0.0
        self._residuals = 0

    def has_choice(self, linked: _Linked) -> bool:
        """Whether a tracklet begins in this frame while an identity is free."""
        continuing = sum(tracklet.track is not None for _, _, tracklet in linked)
        return continuing < min(len(linked), len(self._tracks))

    def take(self, linked: _Linked) -> dict[str, Detection]:
        """Name the next frame's objects."""
        if self._most is None:
            self._tracks = [track for track in self._tracks if self._frame - track.last_frame <= FRAMES_REMEMBERED + 1]
        busy = {tracklet.track for _, _, tracklet in linked}
        beginning = [tracklet for _, _, tracklet in linked if tracklet.track is None]
        self._resume(beginning, [track for track in self._tracks if track not in busy])
        named = {}
        for detection, place, tracklet in linked:
            if tracklet.track is None:
                tracklet.track = _Track(str(next(self._numbers)), detection.appearance)
                self._tracks.append(tracklet.track)
            self._update(tracklet.track, detection, place)
            named[tracklet.track.name] = detection
        self._frame += 1
        return named

    def _resume(self, beginning: list[_Tracklet], free: list[_Track]) -> None:
        if not beginning or not free:
            return
        gaps = np.array([self._frame - track.last_frame for track in free])
        errors = self._motion_errors(beginning, free, gaps)
        # Both have heavy tails, so that neither a leap nor a shadow outweighs the other evidence.
        of_motion = np.log1p(errors**2 / (_STEP_DEVIATION**2 * gaps)) + np.log(gaps) / 2
        costs = of_motion + self._appearance_costs(beginning, free)
        too_far = errors >= LONGEST_MOVE
        pairs = sorted(nearest_pairs(costs + _TOO_FAR_COST * too_far, np.inf), key=lambda pair: -errors[pair])
        # A tracklet that is too far from its partner gets a new identity, for as long as there are any.
        unpaired = len(beginning) - len(pairs)
        unused_names = len(beginning) if self._most is None else self._most - len(self._tracks) - unpaired
        newcomers = [pair for pair in pairs if too_far[pair]][: max(unused_names, 0)]
        for row, col in pairs:
            if (row, col) not in newcomers:
                beginning[row].track = free[col]

    @staticmethod
    def _motion_errors(beginning: list[_Tracklet], free: list[_Track], gaps: Floats) -> Floats:
        """(tracklets, tracks) the distance between the two, when each is carried across the gap at its own velocity."""
        spans = np.minimum(gaps, _LONGEST_EXTRAPOLATION)[:, None, None]
        ends = np.array([track.recent[-1][1] for track in free])
        onwards = ends + spans * np.array([_velocity(track.recent) for track in free])[:, None]
        errors = []
        for tracklet in beginning:
            first = list(enumerate(tracklet.head_places[:_FRAMES_FOR_VELOCITY]))
            start = tracklet.head_places[0]
            forwards = distance(start, onwards)
            backwards = distance(start - spans * _velocity(first), ends) if len(first) > 1 else forwards
            errors.append((forwards + backwards) / 2)
        return np.array(errors)

    def _appearance_costs(self, beginning: list[_Tracklet], free: list[_Track]) -> Floats:
        """(tracklets, tracks) the cost of their differences in appearance and class."""
        known = np.array([track.appearance for track in free])
        classes = np.array([track.classes.most_common(1)[0][0] for track in free])
        variance = self._variance + (_LEAST_APPEARANCE_DEVIATION * known.mean(axis=0)) ** 2 + np.finfo(float).eps
        costs = []
        for tracklet in beginning:
            seen = np.mean([detection.appearance for detection in tracklet.head], axis=0)
            squared = ((known - seen) ** 2 / variance).sum(axis=1) / max(len(seen), 1)
            other_class = np.mean([classes != detection.class_name for detection in tracklet.head], axis=0)
            costs.append(_APPEARANCE_WEIGHT * np.log1p(squared) + _OTHER_CLASS_COST * other_class)
        return np.array(costs)

    def _update(self, track: _Track, detection: Detection, place: Floats) -> None:
        residual = detection.appearance - track.appearance
        if track.classes:
            self._residuals += 1
            weight = 1 / min(self._residuals, _APPEARANCE_MEMORY * len(self._tracks))
            self._variance = self._variance + weight * (residual**2 - self._variance)
        track.classes[detection.class_name] += 1
        track.appearance = track.appearance + residual / min(track.classes.total(), _APPEARANCE_MEMORY)
        track.recent.append((self._frame, place))


def _velocity(places: Sequence[tuple[int, Floats]]) -> Floats:
    """Pixels a frame, from the first of these (frame, place) pairs to the last."""
    first_frame, first = places[0]
    last_frame, last = places[-1]
    return (centre_of(last) - centre_of(first)) / max(last_frame - first_frame, 1)


def inner_points(found: Detection) -> Floats:
    """(n, 2) points spread over the inside of an object."""
    points = outline_points(found)
    centre = points.mean(axis=0)
    return (centre + _DEPTHS[:, None, None] * (points - centre)).reshape(-1, 2)


def window_around(image: Sliceable, points: Floats, margin: int = 0) -> tuple[Pixels, tuple[Any, Any]]:
    """The part of an image that holds the points, and their indices in it. Points outside go to the border."""
    indices = np.clip(np.round(points), 0, np.subtract(image.shape[:2], 1)).astype(int)
    top, left = np.maximum(indices.min(axis=0) - margin, 0).tolist()
    bottom, right = (indices.max(axis=0) + margin + 1).tolist()
    return np.asarray(image[top:bottom, left:right]), (indices[:, 0] - top, indices[:, 1] - left)


def describe_appearance(image: Sliceable, found: Detection) -> Floats:
    """An object's size and the quantiles of its colour, which tell individuals apart whichever way they face."""
    points = inner_points(found)
    window, indices = window_around(image, points)
    colours = np.nan_to_num(window[indices].reshape(len(points), -1).astype(float))
    if colours.shape[1] > _MOST_CHANNELS:
        colours = colours.mean(axis=1)
    size = np.sqrt(points.var(axis=0).sum())
    return np.append(np.quantile(colours, _QUANTILES, axis=0), size)
