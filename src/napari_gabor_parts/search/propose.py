"""Stage 1: a sliding-window template of a few coarse parts, whose summed response peaks on an object.

The image is filtered once for each size. Other angles and mirror images come from shifting the parts' weights.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..appearance.features import PLANES, GaborFeatures
from ..appearance.gabor import Grid, mirror_orientations, shift_orientations
from ..appearance.pyramid import Pyramid
from ..arrays import Floats, Integers
from ..compiled import kernel
from ..geometry import NO_POSES, Poses
from ..simd import LANES, Vector, load, splat, store
from .grids import PoseGrid, Turn
from .suppress import distinct

# Proposals are distinct if they move the object's points this far, in units of its size.
_DISTINCT = 0.4
_NO_PEAKS = np.empty((0, 7))


class TurnedTemplates(NamedTuple):
    """A template at K angles within a half turn."""

    positions: Integers  # (K, P, 2)
    weights: Floats  # (K, P, PLANES, n)
    served: Integers  # (K, 2) the index of the turn that each gives as it is, and end for end; -1 for none
    axes: Floats  # (turns, 2, 2) at size 1


class Span(NamedTuple):
    """One axis of a field: `length` pixels from `origin` on, of which `first` to before `end` are searched."""

    origin: int
    length: int
    first: int
    end: int


@kernel
def find_poses(
    features: Floats,
    background: Floats,
    bands: Integers,
    turned: TurnedTemplates,
    reach: int,
    down: Span,
    across: Span,
    step: float,
    size: float,
    least: float,
) -> Floats:
    """A row for each peak above `least`: its response, its centre, and the four values of its axes at `size`.

    The pixels of `features` lie `step` apart in the image.
    """
    responses = np.empty((2, down.length + 2 * reach, across.length + 2 * reach + LANES), np.float32)
    ones = np.ones(across.length, np.float32)
    area = down.first + reach, across.first + reach, down.end + reach, across.end + reach
    found = []
    for pair, turns in enumerate(turned.served):
        slide(features, background, ones, bands, turned.positions[pair], turned.weights[pair], reach, responses)
        for side, turn in enumerate(turns):
            if turn >= 0:
                for row, col in find_peaks(responses[side], least, *area):
                    found.append((responses[side, row, col], row - reach, col - reach, turn))
    poses = np.empty((len(found), 7))
    for index, (response, row, col, turn) in enumerate(found):
        poses[index, 0] = response
        poses[index, 1] = (down.origin + row) * step
        poses[index, 2] = (across.origin + col) * step
        for entry in range(4):
            poses[index, 3 + entry] = turned.axes[turn, entry // 2, entry % 2] * size
    return poses


@kernel
def slide(
    features: Floats,
    background: Floats,
    ones: Floats,
    bands: Integers,
    positions: Integers,
    weights: Floats,
    reach: int,
    out: Floats,
) -> None:
    """The response of a template in `out[0]`, and of the template turned end for end in `out[1]`.

    `features` is (bands, PLANES, orientations, rows, cols), `ones` has one value for each column, and `out` has a
    border of `reach`. A half turn negates the parts' positions and conjugates their weights, so the two responses
    share all their multiplications.
    """
    out[:] = 0
    for band in range(len(features)):
        for row in range(features.shape[3]):
            for col in range(0, len(ones), LANES):
                # These features stay in registers while every part weighs them.
                inside = load(ones, col)
                real = _centred(features, background, inside, band, 0, row, col)
                imaginary = _centred(features, background, inside, band, 1, row, col)
                magnitude = _centred(features, background, inside, band, 2, row, col)
                for part in range(len(bands)):
                    if bands[part] == band:
                        even = _dot(real, weights, part, 0) + _dot(magnitude, weights, part, 2)
                        odd = _dot(imaginary, weights, part, 1)
                        down = positions[part, 0]
                        across = positions[part, 1]
                        forwards = 0, reach + row - down, reach + col - across
                        store(out, forwards, load(out, forwards) + (even + odd))
                        backwards = 1, reach + row + down, reach + col + across
                        store(out, backwards, load(out, backwards) + (even - odd))


@kernel
def _centred(
    features: Floats, background: Floats, inside: Vector, band: int, plane: int, row: int, col: int
) -> tuple[Vector, ...]:
    """Each orientation's features less their background, and zeros in the lanes that are not `inside`."""
    return (
        load(features, (band, plane, 0, row, col)) - inside * background[band, plane, 0],
        load(features, (band, plane, 1, row, col)) - inside * background[band, plane, 1],
        load(features, (band, plane, 2, row, col)) - inside * background[band, plane, 2],
        load(features, (band, plane, 3, row, col)) - inside * background[band, plane, 3],
        load(features, (band, plane, 4, row, col)) - inside * background[band, plane, 4],
        load(features, (band, plane, 5, row, col)) - inside * background[band, plane, 5],
    )


@kernel
def _dot(features: tuple[Vector, ...], weights: Floats, part: int, plane: int) -> Vector:
    total = splat(0)
    for orientation in range(len(features)):
        total += features[orientation] * weights[part, plane, orientation]
    return total


@kernel
def find_peaks(response: Floats, least: float, top: int, left: int, bottom: int, right: int) -> list[tuple[int, int]]:
    """The local maxima above `least`, from (`top`, `left`) to before (`bottom`, `right`), edges included."""
    response[top - 1] = response[bottom] = 0
    response[:, left - 1] = response[:, right] = 0
    cols = right - left
    is_peak = np.empty(cols, np.bool_)
    peaks = []
    for row in range(top, bottom):
        above = response[row - 1, left - 1 :]
        here = response[row, left - 1 :]
        below = response[row + 1, left - 1 :]
        # A loop without branches is vectorised.
        for col in range(cols):
            value = here[col + 1]
            earlier = (value > above[col]) & (value > above[col + 1]) & (value > above[col + 2]) & (value > here[col])
            later = (value >= below[col]) & (value >= below[col + 1]) & (value >= below[col + 2])
            is_peak[col] = earlier & later & (value >= here[col + 2]) & (value > np.float32(least))
        for col in range(cols):
            if is_peak[col]:
                peaks.append((row, left + col))
    return peaks


@dataclass(frozen=True, eq=False)
class Template:
    """P parts, each with a linear score on one frequency. The response is near 1 on an object, and 0 elsewhere."""

    features: GaborFeatures  # of m frequencies and six orientations
    level: float  # the object's size in the pixels over which the template slides
    positions: Floats  # (P, 2) in those pixels, from the object's centre
    bands: Integers  # (P,) each part's frequency
    weights: Floats  # (P, PLANES * 6)
    background: Floats  # (m * PLANES * 6,) the mean features away from objects
    threshold: float  # peaks above this are always proposed
    _turned: dict[tuple[Turn, ...], TurnedTemplates] = field(default_factory=dict, init=False, repr=False)

    def propose(self, pyramid: Pyramid, area: Floats, grid: PoseGrid) -> Poses:
        """The distinct peaks in the (2, 2) `area`, best first: all above the threshold, or `grid.fewest`."""
        sizes = [size for size in grid.sizes if size >= 3.0]  # smaller objects have no detail to find
        if not (sizes and grid.turns):
            return NO_POSES
        # Past about one for each object that would fit in the area, more proposals only cost time.
        (top, left), (bottom, right) = area.tolist()
        most = 4 * grid.fewest + int((bottom - top) * (right - left) / sizes[len(sizes) // 2] ** 2)
        # One object gives about 20 peaks, at neighbouring angles and sizes.
        best = self._highest_peaks(pyramid, area, sizes, self._at(grid.turns), 20 * most)
        poses = Poses(best[:, 1:3], best[:, 3:].reshape(-1, 2, 2))
        above = int(np.count_nonzero(best[:, 0] > self.threshold))
        kept = distinct(poses, _DISTINCT, above, grid.fewest, most)
        # Among many objects, propose as many weak peaks as strong ones, so that a faint object is not missed.
        if (fewest := 2 * int((kept < above).sum())) > len(kept):
            kept = distinct(poses, _DISTINCT, above, fewest, most)
        return poses[kept]

    @cached_property
    def _reach(self) -> int:
        """Level pixels from the centre to the furthest part."""
        return math.ceil(np.linalg.norm(self.positions, axis=1).max()) + 1

    def turned(self, turn: Turn) -> tuple[Integers, Floats]:
        """The whole-pixel positions and the weights of the parts at `turn` (Riabchenko and Kamarainen, Eq. 5)."""
        bank = self.features.bank
        real, imaginary, magnitude = self.weights.reshape(-1, PLANES, bank.n).transpose(1, 0, 2)
        both = np.array([real + 1j * imaginary, magnitude])
        both = shift_orientations(mirror_orientations(both) if turn.mirrored else both, turn.angle * bank.n / np.pi)
        exact = Poses.turned(turn.angle, 1.0, turn.mirrored).place(self.positions)[0]
        whole = np.round(exact)
        # Rounding a position advances each wave's phase by a known amount.
        travel = (whole - exact) @ np.array([np.sin(bank.orientations), np.cos(bank.orientations)])
        waves = both[0] * np.exp(2j * np.pi * bank.frequencies[self.bands, None] * travel)
        return whole.astype(np.int64), np.stack([waves.real, waves.imag, both[1].real], axis=1, dtype=np.float32)

    def _highest_peaks(
        self, pyramid: Pyramid, area: Floats, sizes: list[float], turned: TurnedTemplates, count: int
    ) -> Floats:
        """Up to `count` rows of a response and its pose, as from `find_poses`, highest first."""
        peaks = _NO_PEAKS
        least = 0.12  # weaker responses are never proposed
        # Large sizes come first: they have few pixels, and raise the threshold for the many peaks of the small ones.
        for size in reversed(sizes):
            if len(peaks) > 2 * count:
                least = float(np.partition(peaks[:, 0], -count)[-count])
            peaks = np.concatenate([peaks, self._peaks(pyramid, area, size, turned, least)])
        return peaks[(-peaks[:, 0]).argsort()[:count]]

    def _peaks(self, pyramid: Pyramid, area: Floats, size: float, turned: TurnedTemplates, least: float) -> Floats:
        """The peaks at one size. The sampling grid is tied to the image's origin, so that tiles agree."""
        step = size / self.level
        edges = np.ceil(np.concatenate([area, pyramid.bounds]) / step).astype(int)
        down, across = map(self._span, *edges.tolist())
        if down.end <= down.first or across.end <= across.first:
            return _NO_PEAKS
        middle = [[(span.origin + (span.length - 1) / 2) * step for span in (down, across)]]
        window = Poses(np.array(middle), np.array([[[step, 0], [0, step]]]))
        features = self.features.at(pyramid.channels[0], window, Grid(down.length, across.length))
        bands = features.reshape(*self._background.shape, down.length, across.length)
        return find_poses(bands, self._background, self.bands, turned, self._reach, down, across, step, size, least)

    def _span(self, first: int, end: int, image_first: int, image_end: int) -> Span:
        origin = max(first - self._reach, image_first) // 2 * 2
        length = min(end + self._reach, image_end) - origin
        return Span(origin, length, max(first - origin, 0), min(end - origin, length))

    @cached_property
    def _background(self) -> Floats:
        return self.background.reshape(-1, PLANES, self.features.bank.n).astype(np.float32)

    def _at(self, turns: tuple[Turn, ...]) -> TurnedTemplates:
        """The templates for some turns, cached. Two that are a half turn apart share one."""
        if turns not in self._turned:
            served: dict[Turn, list[int]] = {}
            for index, turn in enumerate(turns):
                halves, rest = divmod(round(turn.angle / np.pi, 9), 1)
                served.setdefault(Turn(round(rest, 8) * np.pi, turn.mirrored), [-1, -1])[int(halves % 2)] = index
            positions, weights = map(np.array, zip(*map(self.turned, served), strict=True))
            angles, mirrored = map(np.array, zip(*turns, strict=True))
            axes = Poses.turned(angles, 1.0, mirrored).axes
            self._turned[turns] = TurnedTemplates(positions, weights, np.array(list(served.values())), axes)
        return self._turned[turns]
