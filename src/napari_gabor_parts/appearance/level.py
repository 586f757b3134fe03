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
"""Points on a side of the window in which a part is looked for."""

_ABSENT_SHARE = 0.5
_ABSENT_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class Level:
    """The appearance of P parts in the aligned object space.

    Attributes
    ----------
    size : float
        The object's size in this level's pixels.
    descriptor : Descriptor
    parts : PartModel
    inverse_temperature : (P,) array
        Turns a part's score into a log likelihood that held-out examples bear out. Near zero where the
        part shows nothing at this level.
    typical, deviation : (P,) arrays
        Mean and standard deviation of that log likelihood at the true position, in held-out examples. It is
        zero on average in the part's surroundings.
    """

    size: float
    descriptor: Descriptor
    parts: PartModel
    inverse_temperature: Floats
    typical: Floats
    deviation: Floats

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
        return np.minimum(_ABSENT_SHARE * self.typical, self.typical - 2 * self.deviation) - _ABSENT_MARGIN
