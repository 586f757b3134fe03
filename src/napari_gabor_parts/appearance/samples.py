"""What a part model learns from."""

from dataclasses import dataclass
from functools import cached_property

from ..arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Descriptions of points near each part, as (P, M, D) vectors: what the part must be told from."""

    vectors: Floats

    @cached_property
    def mean(self) -> Floats:
        """(P, D)"""
        return self.vectors.mean(axis=1)

    @cached_property
    def covariance(self) -> Floats:
        """(P, D, D)"""
        covariance = self.vectors.mT @ self.vectors
        covariance /= self.vectors.shape[1]
        covariance -= self.mean[:, :, None] * self.mean[:, None]
        return covariance


@dataclass(frozen=True, eq=False)
class PartSamples:
    """Descriptions of P parts in E examples.

    Attributes
    ----------
    parts : (P, E, D) float32 array
    known : (P, E) bool array
        False where the part is unlabelled or outside its image.
    around : Surroundings
    """

    parts: Floats
    known: Flags
    around: Surroundings
