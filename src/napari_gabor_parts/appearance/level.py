"""A level: the appearance of the parts when the object is resampled to one size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..compiled import plain
from ..geometry import Poses
from .features import Descriptor
from .gaussian import GaussianParts
from .mixture_parts import MixtureParts, RandomGmmParts
from .pyramid import Pyramid

PartModel = GaussianParts | MixtureParts | RandomGmmParts
"""Each has `score(descriptor, field)`, giving log likelihood ratios, and `only(part)`."""

WINDOW = 11
"""Points on a side of the window in which a part is searched for."""


@dataclass(frozen=True, eq=False)
class Level:
    """The appearance of P parts in the aligned object space, calibrated on held-out examples."""

    size: float  # of the object, in this level's pixels
    descriptor: Descriptor
    parts: PartModel
    inverse_temperature: Floats  # (P,) from a score to a log likelihood; near 0 for an uninformative part
    typical: Floats  # (P,) mean log likelihood at the true position; that of the surroundings is 0
    deviation: Floats  # (P,) its standard deviation

    def log_likelihoods(self, pyramid: Pyramid, windows: Poses) -> Floats:
        """(N, P, WINDOW, WINDOW) maps in N * P windows, which take the parts in turn."""
        scores = self.parts.score(self.descriptor, self.descriptor.field(pyramid, windows, WINDOW, WINDOW))
        maps = plain(scores).reshape(-1, len(self.inverse_temperature), WINDOW, WINDOW)
        maps *= self.inverse_temperature[:, None, None]
        return maps

    def maps_of(self, field: Floats) -> Floats:
        """(P, rows, cols) log likelihoods of every part in the descriptor's field of one window."""
        scores = [self.parts.only(part).score(self.descriptor, field)[0] for part in range(len(self.typical))]
        return np.array(scores) * self.inverse_temperature[:, None, None].astype(np.float32)

    @cached_property
    def absent(self) -> Floats:
        """(P,) log likelihood below which a part is more probably hidden than seen."""
        return np.minimum(0.5 * self.typical, self.typical - 2 * self.deviation) - 4
