"""The coarse part detectors of stage 2: their likelihood maps, and the best candidates in those."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..appearance.level import WINDOW, Level
from ..appearance.pyramid import Pyramid
from ..arrays import Floats
from ..compiled import kernel
from ..geometry import Poses
from ..settings import Transform
from ..shape.constellation import PartPositions


def find_candidates(maps: Floats, count: int) -> tuple[Floats, Floats]:
    """The `count` highest peaks of (..., rows, cols) maps (Riabchenko and Kamarainen, Alg. 3), best first.

    Returns (..., count, 2) sub-pixel positions and (..., count) heights, which are -inf where a map has too few peaks.
    """
    peaks = np.zeros((*maps.shape[:-2], count, 3))
    peaks[..., 2] = -np.inf
    _find_peaks(np.ascontiguousarray(maps, np.float32).reshape(-1, *maps.shape[-2:]), peaks.reshape(-1, count, 3))
    return peaks[..., :2], peaks[..., 2]


@kernel
def _find_peaks(maps: Floats, peaks: Floats) -> None:
    _, rows, cols = maps.shape
    for index in range(len(maps)):
        values = maps[index]
        best = peaks[index]
        for row in range(rows):
            up = max(row - 1, 0)
            down = min(row + 1, rows - 1)
            for col in range(cols):
                value = values[row, col]
                left = max(col - 1, 0)
                right = min(col + 1, cols - 1)
                sides = max(values[up, col], values[down, col], values[row, left], values[row, right])
                if value <= best[-1, 2] or value < sides:
                    continue
                if value < max(values[up, left], values[up, right], values[down, left], values[down, right]):
                    continue
                rank = len(best) - 1
                while rank > 0 and best[rank - 1, 2] < value:
                    for column in range(3):
                        best[rank, column] = best[rank - 1, column]
                    rank -= 1
                best[rank, 0] = row + _vertex(values[up, col], value, values[down, col]) * (down - up - 1)
                best[rank, 1] = col + _vertex(values[row, left], value, values[row, right]) * (right - left - 1)
                best[rank, 2] = value


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three neighbouring values is highest, from the middle one."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-12)


@dataclass(frozen=True, eq=False)
class CoarseMaps:
    """The likelihood maps of P parts in each of N poses. Positions are in the pose's own units."""

    poses: Poses
    log_ratios: Floats  # (N, P, rows, cols) of the part being there against its being hidden
    origins: Floats  # (P, 2) where each part's map starts
    candidates: Floats  # (N, P, C, 2)
    strengths: Floats  # (N, P, C) the candidates' log ratios, best first; -inf where a map has too few peaks


@dataclass(frozen=True, eq=False)
class CoarseParts:
    """Some of the landmarks and automatic parts among them, at one coarse `level`."""

    positions: PartPositions
    level: Level
    transform: Transform

    def maps_near(self, pyramid: Pyramid, poses: Poses, candidates: int) -> CoarseMaps:
        """The map of each part in a window around its position under each pose."""
        maps = self.level.log_likelihoods(pyramid, poses.windows(self.positions.means, self.level.size))
        return self.read(poses, maps, self.positions.means - (WINDOW - 1) / 2 / self.level.size, candidates)

    def read(self, poses: Poses, maps: Floats, origins: Floats, candidates: int) -> CoarseMaps:
        """Find the candidates in (N, P, rows, cols) log likelihood maps."""
        log_ratios = maps - self.level.absent[:, None, None]
        peaks, strengths = find_candidates(log_ratios, candidates)
        return CoarseMaps(poses, log_ratios, origins, origins[:, None] + peaks / self.level.size, strengths)

    def support(self, maps: CoarseMaps) -> Floats:
        """The maps, blurred by each part's variance in position. A hidden part contributes 0, and never less."""
        rows, cols = (_blurs(self, side) for side in maps.log_ratios.shape[2:])
        return np.log1p(rows @ np.exp(np.minimum(maps.log_ratios, 200)) @ cols)


@lru_cache(maxsize=16)
def _blurs(parts: CoarseParts, side: int) -> Floats:
    """(P, side, side) matrices that blur along one axis."""
    variances = parts.positions.variances[:, None, None] * parts.level.size**2
    steps = np.arange(side)
    return np.exp(-((steps[:, None] - steps) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
