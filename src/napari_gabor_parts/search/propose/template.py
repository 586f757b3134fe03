"""The sliding-window template: a few very coarse parts, whose summed response peaks on an object.

The image is filtered once for each size. Angles and mirror images come from shifting the parts' weights.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...appearance.features import PLANES, GaborFeatures
from ...appearance.gabor import Grid, mirror_orientations, shift_orientations
from ...appearance.pyramid import Pyramid
from ...arrays import Floats, Integers
from ...geometry import NO_FRAMES, Frames
from ..suppress import distinct
from .grids import PoseGrid, Turn
from .sliding import find_peaks, flattened, slide

# Objects of fewer image pixels than this hold no detail, and are not searched for.
_SMALLEST_SIZE = 3.0
# Proposals are distinct if they move the object's points this far, in units of its size.
_DISTINCT = 0.4
# One object gives about this many peaks at neighbouring angles and sizes.
_PEAKS_A_PROPOSAL = 20

_Pair = tuple[Integers, Floats, dict[int, Turn]]


@dataclass(frozen=True, eq=False)
class Template:
    """P parts, each with a linear score on one frequency. The response is near 1 on an object, and 0 elsewhere.

    Attributes
    ----------
    features : GaborFeatures
        Of m frequencies and six orientations.
    level : float
        The object's size in the pixels over which the template slides.
    positions : (P, 2) array
        In those pixels, from the object's centre.
    bands : (P,) int array
    weights : (P, PLANES * 6) array
    background : (m * PLANES * 6,) array
        The mean features of what is not an object.
    threshold : float
        Peaks above this are always proposed.
    """

    features: GaborFeatures
    level: float
    positions: Floats
    bands: Integers
    weights: Floats
    background: Floats
    threshold: float
    _paired: dict[tuple[Turn, ...], list[_Pair]] = field(default_factory=dict, init=False, repr=False)

    def propose(self, pyramid: Pyramid, area: Floats, poses: PoseGrid) -> Frames:
        """The distinct peaks in the (2, 2) `area`, best first: all above the threshold, or `poses.fewest`."""
        sizes = [size for size in poses.sizes if size >= _SMALLEST_SIZE]
        peaks = [each for size in sizes for each in self._peaks(pyramid, area, size / self.level, poses.turns)]
        if not peaks:
            return NO_FRAMES
        table = np.concatenate([found for found, _ in peaks])
        steps, top, left, angles, mirrored = np.repeat([own for _, own in peaks], [len(each) for each, _ in peaks], 0).T
        # Past about one for each object that would fit in the area, more proposals only cost time.
        most = 4 * poses.fewest + int((area[1] - area[0]).prod() / sizes[len(sizes) // 2] ** 2)
        best = _highest(table[:, 0], _PEAKS_A_PROPOSAL * most)
        centres = (table[best, 1:] + np.column_stack([top[best], left[best]])) * steps[best, None]
        frames = Frames.posed(centres, angles[best], steps[best] * self.level, mirrored[best] > 0)
        above = int(np.count_nonzero(table[:, 0] > self.threshold))
        kept = distinct(frames, _DISTINCT, above, poses.fewest, most)
        # Among many objects, a faint one must have the chance that it would have alone.
        if (fewest := 2 * int((kept < above).sum())) > len(kept):
            kept = distinct(frames, _DISTINCT, above, fewest, most)
        return frames[kept]

    @cached_property
    def _reach(self) -> int:
        """Level pixels from the centre to the furthest part."""
        return math.ceil(np.linalg.norm(self.positions, axis=1).max()) + 1

    def turned(self, turn: Turn) -> tuple[Integers, Floats]:
        """The whole-pixel positions and the weights of the parts of an object at `turn`."""
        bank = self.features.bank
        real, imaginary, magnitude = self.weights.reshape(-1, PLANES, bank.n).transpose(1, 0, 2)
        both = np.array([real + 1j * imaginary, magnitude])
        both = shift_orientations(mirror_orientations(both) if turn.mirrored else both, turn.angle * bank.n / np.pi)
        exact = Frames.turned(turn.angle, 1.0, turn.mirrored).place(self.positions)[0]
        whole = np.round(exact)
        # Rounding a position advances each wave's phase by a known amount.
        travel = (whole - exact) @ np.array([np.sin(bank.orientations), np.cos(bank.orientations)])
        waves = both[0] * np.exp(2j * np.pi * bank.frequencies[self.bands, None] * travel)
        return whole.astype(np.int64), np.concatenate([waves.real, waves.imag, both[1].real], axis=1).astype(np.float32)

    def _peaks(
        self, pyramid: Pyramid, area: Floats, step: float, turns: tuple[Turn, ...]
    ) -> Iterator[tuple[Floats, tuple[float, ...]]]:
        """For each turn, rows of (response, row, col), with the (step, top, left, angle, mirrored) of their grid.

        The grid is tied to the image's origin, so tiles agree. Beyond the image, parts add nothing.
        """
        first, end = np.ceil(area / step).astype(np.int64)
        on_image = np.ceil(pyramid.bounds / step).astype(np.int64)
        low = np.maximum(first - self._reach, on_image[0]) // 2 * 2
        high = np.minimum(end + self._reach, on_image[1])
        rows, cols = (high - low).tolist()
        if min(rows, cols, *(end - first).tolist()) <= 0:
            return
        window = Frames((low + high - 1)[None] * (step / 2), np.eye(2)[None] * step)
        seen = self.features.at(pyramid.channels[0], window, Grid(rows, cols))[..., 0]
        # A part that reaches past the end of a row lands among the zeros that follow it.
        width = cols + self._reach + 1
        field = flattened(seen, self.background, width)
        corner = low - (self._reach + 1, 1)
        responses = np.empty((2, rows + 2 * self._reach + 3, width), np.float32)
        inner = np.maximum(first, low) - corner, np.minimum(end, high) - corner
        for positions, weights, pair in self._pairs(turns):
            offsets = positions @ (width, 1)
            slide(field, (self._reach + 1) * width + 1, self.bands, offsets, weights, responses.reshape(2, -1))
            for side, turn in pair.items():
                yield find_peaks(responses[side], *inner), (step, *corner, *turn)

    def _pairs(self, turns: tuple[Turn, ...]) -> list[_Pair]:
        """The turns, with those that are a half turn apart together."""
        if turns not in self._paired:
            pairs: dict[tuple[float, bool], dict[int, Turn]] = {}
            for turn in turns:
                halves, rest = divmod(round(turn.angle / np.pi, 9), 1)
                pairs.setdefault((round(rest, 8), turn.mirrored), {})[int(halves % 2)] = turn
            self._paired[turns] = [
                (*self.turned(Turn(rest * np.pi, mirrored)), pair) for (rest, mirrored), pair in pairs.items()
            ]
        return self._paired[turns]


def _highest(values: Floats, count: int) -> Integers:
    """Indices of up to `count` values, highest first."""
    some = np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]
