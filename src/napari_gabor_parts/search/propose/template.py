"""The sliding-window template: a few very coarse parts, whose summed response peaks on an object.

The image is filtered once for each size. Angles and mirror images come from shifting the parts' weights.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...appearance.features import PLANES, GaborFeatures
from ...appearance.gabor import Grid, mirror_orientations, shift_orientations
from ...appearance.pyramid import Pyramid
from ...arrays import Floats, Integers
from ...geometry import NO_POSES, Poses
from ..suppress import distinct
from .grids import PoseGrid, Turn
from .sliding import Span, TurnedTemplates, find_poses

# Objects of fewer image pixels than this hold no detail, and are not searched for.
_SMALLEST_SIZE = 3.0
# Proposals are distinct if they move the object's points this far, in units of its size.
_DISTINCT = 0.4
# One object gives about this many peaks at neighbouring angles and sizes.
_PEAKS_A_PROPOSAL = 20
_LEAST_RESPONSE = 0.12
_NO_PEAKS = np.empty((0, 7))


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
    _turned: dict[tuple[Turn, ...], TurnedTemplates] = field(default_factory=dict, init=False, repr=False)

    def propose(self, pyramid: Pyramid, area: Floats, grid: PoseGrid) -> Poses:
        """The distinct peaks in the (2, 2) `area`, best first: all above the threshold, or `poses.fewest`."""
        sizes = [size for size in grid.sizes if size >= _SMALLEST_SIZE]
        if not (sizes and grid.turns):
            return NO_POSES
        # Past about one for each object that would fit in the area, more proposals only cost time.
        (top, left), (bottom, right) = area.tolist()
        most = 4 * grid.fewest + int((bottom - top) * (right - left) / sizes[len(sizes) // 2] ** 2)
        best = self._highest_peaks(pyramid, area, sizes, self._at(grid.turns), _PEAKS_A_PROPOSAL * most)
        poses = Poses(best[:, 1:3], best[:, 3:].reshape(-1, 2, 2))
        above = int(np.count_nonzero(best[:, 0] > self.threshold))
        kept = distinct(poses, _DISTINCT, above, grid.fewest, most)
        # Among many objects, a faint one must have the chance that it would have alone.
        if (fewest := 2 * int((kept < above).sum())) > len(kept):
            kept = distinct(poses, _DISTINCT, above, fewest, most)
        return poses[kept]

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
        least = _LEAST_RESPONSE
        # Large sizes have few pixels, and raise the bar before the many peaks of the small ones are collected.
        for size in reversed(sizes):
            if len(peaks) > 2 * count:
                least = float(np.partition(peaks[:, 0], -count)[-count])
            peaks = np.concatenate([peaks, self._peaks(pyramid, area, size, turned, least)])
        return peaks[(-peaks[:, 0]).argsort()[:count]]

    def _peaks(self, pyramid: Pyramid, area: Floats, size: float, turned: TurnedTemplates, least: float) -> Floats:
        """The grid is tied to the image's origin, so tiles agree. Beyond the image, parts add nothing."""
        step = size / self.level
        down, across = (
            self._span(*edges, step) for edges in zip(area.T.tolist(), pyramid.bounds.T.tolist(), strict=True)
        )
        if down.end <= down.first or across.end <= across.first:
            return _NO_PEAKS
        middle = [[(span.origin + (span.length - 1) / 2) * step for span in (down, across)]]
        window = Poses(np.array(middle), np.array([[[step, 0], [0, step]]]))
        seen = self.features.at(pyramid.channels[0], window, Grid(down.length, across.length))
        bands = seen.reshape(*self._background.shape, down.length, across.length)
        return find_poses(bands, self._background, self.bands, turned, self._reach, down, across, step, size, least)

    def _span(self, area: list[float], image: list[float], step: float) -> Span:
        first, end, image_first, image_end = (math.ceil(edge / step) for edge in (*area, *image))
        origin = max(first - self._reach, image_first) // 2 * 2
        length = min(end + self._reach, image_end) - origin
        return Span(origin, length, max(first - origin, 0), min(end - origin, length))

    @cached_property
    def _background(self) -> Floats:
        return self.background.reshape(-1, PLANES, self.features.bank.n).astype(np.float32)

    def _at(self, turns: tuple[Turn, ...]) -> TurnedTemplates:
        """Turns that are a half turn apart share one template."""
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
