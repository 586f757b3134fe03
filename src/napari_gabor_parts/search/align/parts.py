"""The coarse part detectors that hypotheses are built from, and what they see."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...appearance.level import WINDOW, Level
from ...appearance.pyramid import Pyramid
from ...arrays import Floats
from ...geometry import Poses
from ...settings import Transform
from ...shape.positions import PartPositions
from .candidates import find_candidates


@dataclass(frozen=True, eq=False)
class CoarseMaps:
    """What P parts see in each of N poses. Positions are in the pose's own units.

    Attributes
    ----------
    poses : Poses
    log_ratios : (N, P, rows, cols) array
        Of the part being there against its being hidden.
    origins : (P, 2) array
        Where each part's map starts.
    candidates : (N, P, C, 2) array
    strengths : (N, P, C) array
        The candidates' log ratios, best first; -inf where a map has too few peaks.
    """

    poses: Poses
    log_ratios: Floats
    origins: Floats
    candidates: Floats
    strengths: Floats


@dataclass(frozen=True, eq=False)
class CoarseParts:
    """Some of the landmarks and automatic parts among them, at one coarse `level`."""

    positions: PartPositions
    level: Level
    transform: Transform

    def look_near(self, pyramid: Pyramid, poses: Poses, candidates: int) -> CoarseMaps:
        """Each part in a window about where each pose puts it."""
        maps = self.level.log_likelihoods(pyramid, poses.windows(self.positions.means, self.level.size))
        return self.read(poses, maps, self.positions.means - (WINDOW - 1) / 2 / self.level.size, candidates)

    def read(self, poses: Poses, maps: Floats, origins: Floats, candidates: int) -> CoarseMaps:
        """From (N, P, rows, cols) log likelihood maps."""
        log_ratios = maps - self.level.absent[:, None, None]
        peaks, strengths = find_candidates(log_ratios, candidates)
        return CoarseMaps(poses, log_ratios, origins, origins[:, None] + peaks / self.level.size, strengths)

    def support(self, seen: CoarseMaps) -> Floats:
        """The maps, blurred by as much as each part can move. A part that is not seen adds 0, and never less."""
        rows, cols = (_blurs(self, side) for side in seen.log_ratios.shape[2:])
        return np.log1p(rows @ np.exp(np.minimum(seen.log_ratios, 200)) @ cols)


@lru_cache(maxsize=16)
def _blurs(parts: CoarseParts, side: int) -> Floats:
    """(P, side, side) matrices that blur along one axis."""
    variances = parts.positions.variances[:, None, None] * parts.level.size**2
    steps = np.arange(side)
    return np.exp(-((steps[:, None] - steps) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
