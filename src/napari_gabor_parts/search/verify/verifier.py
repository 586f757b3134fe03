"""Judging a pose by the look of the whole object."""

from dataclasses import dataclass

from ...appearance.pyramid import Pyramid
from ...arrays import Floats
from ...geometry import Poses
from .descriptor import WindowDescriptor


@dataclass(frozen=True, eq=False)
class Verifier:
    """A linear classifier with (D,) float32 weights. It gives a typical held-out object 1, and wrong poses about 0."""

    descriptor: WindowDescriptor
    weights: Floats
    offset: float

    def margins(self, pyramid: Pyramid, poses: Poses) -> Floats:
        return self.descriptor.describe(pyramid, poses) @ self.weights + self.offset
