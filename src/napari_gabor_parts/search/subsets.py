"""A class may use only some of a model's landmarks. Its component knows just those, and results have them all."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..detection import Detection
from ..labels import Landmarks


@dataclass(frozen=True)
class Subset:
    """A component's `own` landmarks among the `whole` of its model's."""

    whole: Landmarks
    own: Landmarks

    @property
    def columns(self) -> list[int]:
        """The index of each of its own among the whole."""
        return [self.whole.names.index(name) for name in self.own.names]

    def padded(self, values: Floats) -> Floats:
        """A row for every landmark, from rows that start with its own. The others are NaN."""
        out = np.full((len(self.whole), *values.shape[1:]), np.nan)
        out[self.columns] = values[: len(self.own)]
        return out

    def widened(self, found: Detection) -> Detection:
        """One of the component's detections, with every landmark."""
        if self.own.names == self.whole.names:
            return found
        return replace(
            found,
            points=self.padded(found.points),
            confidence=self.padded(found.confidence),
            covariances=self.padded(found.covariances),
            inferred=self.padded(found.inferred.astype(float)) > 0,
            samples=None if found.samples is None else self.padded(found.samples.swapaxes(0, 1)).swapaxes(0, 1),
        )

    def narrowed(self, found: Detection) -> Detection:
        """One of the model's detections, with the points that the component needs to find it again."""
        if self.own.names == self.whole.names:
            return found
        return replace(found, points=found.points[self.columns], inferred=found.inferred[self.columns])
