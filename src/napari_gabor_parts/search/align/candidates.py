"""The best few places for each part in its likelihood map."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...compiled import kernel


class Candidates(NamedTuple):
    """(..., C, 2) positions and their (..., C) log likelihoods, best first; -inf where a map has too few peaks."""

    positions: Floats
    log_likelihoods: Floats


def find_candidates(maps: Floats, count: int) -> Candidates:
    """The `count` highest peaks of (..., rows, cols) log likelihood maps, to a fraction of a map pixel."""
    flat = np.ascontiguousarray(maps, np.float32).reshape(-1, *maps.shape[-2:])
    peaks = np.zeros((len(flat), count, 3))
    peaks[..., 2] = -np.inf
    _find_peaks(flat, peaks)
    peaks = peaks.reshape(*maps.shape[:-2], count, 3)
    return Candidates(peaks[..., :2], peaks[..., 2])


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
