"""The last step for a curve: from the few points that a search found to a dense line on its edge or ridge.

Each stage samples the image across the line, scores every sideways shift by a filter that was learnt from the traces,
and takes the best smooth path through those scores. Stages run from coarse steps to single pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..appearance.channels import build_pyramid, count_channels, halvings
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Integers, Sliceable
from ..compiled import kernel, plain
from ..curves import length_of, resample, signed_area, smoothed
from ..detection import Detection
from ..geometry import box_around
from ..labels import Curve, Trace
from .tiles import window_around

REACH = 8
"""How many steps a stage may shift the line to each side."""
MOST_POINTS = 1000
"""Of a dense curve. They are two of the finest steps apart."""
_HALF_FILTER = 5
_SHIFTS = np.arange(-REACH, REACH + 1)
_LOG_PRIOR = -0.5 * (_SHIFTS / (REACH / 2)) ** 2


@dataclass(frozen=True, eq=False)
class ProfileStage:
    """One pass along a line."""

    step: float  # pixels between samples, along and across a curve of the usual length
    weights: Floats  # (F,) from `profile_features` to the log odds that the curve lies at that shift
    smoothness: float  # over about how many steps the shifts are averaged

    def apply(self, pyramid: Pyramid, line: Floats, curve: Curve, zoom: float) -> Floats:
        """The (n, 2) `line` moved onto the curve, which is `zoom` times its usual length."""
        points, normals = stations(line, curve.closed, self.step * zoom)
        # Nothing tells the two sides of an open curve apart, so both are tried.
        paths = [self._path(pyramid, points, side * normals, curve) for side in ((1,) if curve.closed else (1, -1))]
        _, moved = max(paths, key=lambda path: path[0])
        # Normals cross inside a tight bend, where points would run backwards and make a loop.
        forward = np.vecdot(np.gradient(moved, axis=0), np.gradient(points, axis=0)) > 0
        forward[[0, -1]] = True
        moved = moved[forward]
        if curve.start:
            moved[0] = line[0]
        if curve.end and not curve.closed:
            moved[-1] = line[-1]
        return moved

    def _path(self, pyramid: Pyramid, points: Floats, normals: Floats, curve: Curve) -> tuple[float, Floats]:
        scores = profile_features(pyramid, points, normals) @ self.weights.astype(np.float32)
        scores = scipy.special.log_softmax(scores, axis=1)
        # An outline is followed a little past both ends, so that they meet.
        overlap = len(points) // 8 * curve.closed
        wrapped = np.pad(scores + _LOG_PRIOR, [(overlap, overlap), (0, 0)], mode="wrap")
        total, path = best_path(plain(wrapped), (self.smoothness / 2) ** 2)
        shifts = _between_samples(scores, path[overlap : overlap + len(points)]) - REACH
        return total, points + _blurred(shifts, self.smoothness, curve.closed)[:, None] * normals


@dataclass(frozen=True, eq=False)
class CurveRefiner:
    """Makes one `curve` of one class dense. With no `stages`, the image did not help, and the line is only smoothed.

    `length` is the median of its traces, in pixels, and `channel_mix` is as in a component.
    """

    class_name: str
    curve: Curve
    length: float
    channel_mix: Floats
    stages: tuple[ProfileStage, ...]

    def refine(self, image: Sliceable, points: Floats) -> Floats:
        """Evenly spaced points, at most `MOST_POINTS`, on the curve that the found (n, 2) `points` lie near."""
        closed = self.curve.closed
        line = smoothed(points, closed)
        count = len(line)
        zoom = length_of(line, closed) / self.length
        lacks_colour = count_channels(image) == 1 and np.ptp(self.channel_mix, axis=1).any()
        if self.stages and zoom > 0 and not lacks_colour:
            pyramid = pyramid_around(image, self.channel_mix, line, [stage.step * zoom for stage in self.stages])
            for stage in self.stages:
                line = stage.apply(pyramid, line, self.curve, zoom)
            count = round(self.length / self.stages[-1].step / 2)
        return resample(line, max(min(count, MOST_POINTS), len(points)), closed)


def with_dense_curves(found: Detection, image: Sliceable, refiners: Sequence[CurveRefiner]) -> Detection:
    """The object with its `dense_traces`, and with the points of its `traces` moved onto those."""
    if not found.traces:
        return found
    traces = dict(found.traces)
    dense = dict(found.traces)
    for refiner in refiners:
        curve = refiner.curve
        if refiner.class_name == found.class_name and (trace := traces.get(curve.name)):
            line = refiner.refine(image, trace.points)
            dense[curve.name] = Trace(line, trace.source, _spread_along(trace.confidence, len(line), curve.closed))
            if refiner.stages:
                traces[curve.name] = replace(trace, points=resample(line, len(trace.points), curve.closed))
    return replace(found, traces=traces, dense_traces=dense)


def pyramid_around(image: Sliceable, mix: Floats, line: Floats, steps: Sequence[float]) -> Pyramid:
    """Of just the pixels that stages with these steps can see from a line."""
    reduction = halvings(min(steps))
    reach = (REACH + _HALF_FILTER + 2) * sum(steps)
    return build_pyramid(image, mix, window_around(image.shape, box_around(line), reach, reduction), reduction)


def stations(line: Floats, closed: bool, step: float) -> tuple[Floats, Floats]:
    """(n, 2) points a `step` apart on a slightly smoothed line, and normals of that length; outward on an outline."""
    count = max(math.ceil(length_of(line, closed) / step), 8)
    points = _blurred(resample(line, count, closed), 1, closed)
    tangents = scipy.ndimage.gaussian_filter1d(points, 2, axis=0, order=1, mode="wrap" if closed else "nearest")
    normals = tangents[:, ::-1] * (1, -1) * step / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-12)
    return points, -normals if closed and signed_area(points) < 0 else normals


def profile_features(pyramid: Pyramid, points: Floats, normals: Floats) -> Floats:
    """(n, shifts, F) the brightness, its slope and the slope's size about each shift, whatever the image's contrast."""
    across = np.arange(-REACH - _HALF_FILTER, REACH + _HALF_FILTER + 1, dtype=float)
    axes = np.stack([normals, normals[:, ::-1] * (1, -1)], axis=2)
    strips = [channel.patches(points, axes, across, np.array([-0.5, 0.5])) for channel in pyramid.channels]
    profiles = np.mean(strips, axis=2).transpose(2, 0, 1)
    profiles -= profiles.mean(axis=(0, 2), keepdims=True)
    slopes = np.gradient(profiles, axis=2)
    contrasts = np.sqrt((slopes**2).mean(axis=(1, 2), keepdims=True))
    slopes /= contrasts + contrasts.mean() + pyramid.rounding
    features = np.concatenate([profiles / (profiles.std() + pyramid.rounding), slopes, abs(slopes)], axis=1)
    windows = sliding_window_view(features, 2 * _HALF_FILTER + 1, axis=2)
    return windows.swapaxes(1, 2).reshape(len(points), len(_SHIFTS), -1)


@kernel
def best_path(scores: Floats, stiffness: float) -> tuple[float, Integers]:
    """Viterbi: a column for each row, with the highest sum of scores less `stiffness` times each squared jump."""
    count, width = scores.shape
    totals = scores.copy()
    origins = np.zeros((count, width), np.int64)
    for row in range(1, count):
        for column in range(width):
            best = -np.inf
            for origin in range(width):
                total = totals[row - 1, origin] - stiffness * (column - origin) ** 2
                if total > best:
                    best = total
                    origins[row, column] = origin
            totals[row, column] += best
    path = np.empty(count, np.int64)
    path[-1] = totals[-1].argmax()
    for row in range(count - 1, 0, -1):
        path[row - 1] = origins[row, path[row]]
    return totals[-1, path[-1]], path


def _between_samples(scores: Floats, path: Integers) -> Floats:
    """The path, moved by up to a sample to the top of the parabola through each row's scores there."""
    padded = np.pad(scores, [(0, 0), (1, 1)], mode="reflect")
    before, here, after = np.take_along_axis(padded, path[:, None] + np.arange(3), axis=1).T
    bend = 2 * here - before - after
    return path + np.divide(after - before, 2 * bend, out=np.zeros_like(bend), where=bend > 0).clip(-1, 1)


def _blurred(values: Floats, sigma: float, closed: bool) -> Floats:
    return scipy.ndimage.gaussian_filter1d(values, sigma, axis=0, mode="wrap" if closed else "nearest")


def _spread_along(values: Floats | None, count: int, closed: bool) -> Floats | None:
    """The values of evenly spaced points, at `count` such points."""
    if values is None:
        return None
    known, wanted = (np.linspace(0, 1, number, endpoint=not closed) for number in (len(values), count))
    return np.interp(wanted, known, values, period=1 if closed else None)
