"""Fitting the landmarks and curves of an object that has been found."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...appearance.level import Level
from ...appearance.pyramid import Pyramid
from ...arrays import Flags, Floats
from ...curves import all_points, curve_slices, evenly_spaced
from ...detection import Detection, Pose
from ...geometry import Poses, box_around, pull_back
from ...labels import Landmarks, Source, Trace
from ...settings import DetectSettings
from ...shape.constellation import Constellation
from .articulation import Articulation
from .mcmc import sample_posterior
from .refinement import Estimate, refine, usable_levels
from .uncertainty import Uncertainty

_LEVELS_FOLLOWED = 3
# In pixels of the coarsest of those, well inside its window.
_LONGEST_STEP = 3.0
# As a share of the usual match.
_CLEAR_MATCH = 0.7


@dataclass(frozen=True, eq=False)
class LandmarkFitter:
    """Places P points: the `landmarks`, and then the semilandmarks of each of their curves."""

    kind: ClassVar[str] = "landmarks"
    landmarks: Landmarks
    constellation: Constellation
    levels: tuple[Level, ...]  # coarsest first
    articulation: Articulation | None  # None for a rigid object
    uncertainty: Uncertainty
    usual_distance: float  # shapes with a higher `Constellation.worst_distance` are flagged as unusual

    @property
    def mean(self) -> Floats:
        """(P, 2) in the object space."""
        return self.constellation.mean

    def fit(
        self,
        pyramid: Pyramid,
        pose: Poses,
        settings: DetectSettings,
        start: Floats | None = None,
        pinned: Flags | None = None,
    ) -> Estimate:
        """The object in `pose`, refined from the mean shape or from the points `start`."""
        points = pose.place(self.mean)[0] if start is None else start
        if settings.refine == "none":
            return Estimate.unrefined(pose, points, self.constellation.shapes.marginals, ~pyramid.holds(points))
        local = refine(self.constellation, self.levels, pyramid, points, pose, pinned)
        if self.articulation is None:
            return local
        return self.articulation.fit(self.constellation, self.levels, pyramid, local, pinned)

    def complete(
        self, pyramid: Pyramid, estimate: Estimate, settings: DetectSettings, pinned: Flags | None = None
    ) -> Estimate:
        """Sample the posterior, if that is asked for. It is too slow for any but the objects that are reported."""
        if settings.refine != "mcmc":
            return estimate
        return sample_posterior(self.constellation, self.levels, pyramid, estimate, pinned)

    def relative_confidence(self, estimate: Estimate) -> float:
        """The confidence as a share of the usual, up to 1. It is 1 for points that were placed by the pose alone."""
        return 1.0 if estimate.match is None else self.uncertainty.relative_confidence(estimate)

    def keep_up(self, pyramid: Pyramid, pose: Poses, last: Detection, settings: DetectSettings) -> Estimate | None:
        """The rigid object that was `last` in `pose`, if it has moved little and its landmarks still show clearly.

        That needs no search, and only the finest levels.
        """
        if settings.refine != "map" or self.articulation is not None:
            return None
        size = float(pose.sizes[0])
        levels = usable_levels(self.levels, size)[-_LEVELS_FOLLOWED:]
        start = self._points_of(last)
        estimate = refine(self.constellation, levels, pyramid, start, pose)
        step = np.abs(estimate.points - start).max() * levels[0].size / size
        newly_hidden = estimate.hidden[: len(self.landmarks)].sum() > last.inferred.sum()
        return None if step > _LONGEST_STEP or (estimate.match or 0) < _CLEAR_MATCH or newly_hidden else estimate

    def pose_in_image(self, found: Detection, size: float) -> Poses:
        """Where a finished detection lies."""
        return self.constellation.poses_of(self._points_of(found), found.pose.mirrored)

    def detection(
        self, pyramid: Pyramid, estimate: Estimate, score: float, relative: Pose, pinned: Flags | None = None
    ) -> Detection:
        """The estimate as users see it."""
        named = slice(len(self.landmarks))
        covariances = self.uncertainty.covariances(estimate)
        confidence = score * self.uncertainty.chance_right(estimate, covariances)
        if pinned is not None:
            confidence[pinned] = 1
        shape, _ = pull_back(estimate.pose.matrices()[0], estimate.points)
        found = Detection(
            points=estimate.points[named],
            confidence=confidence[named],
            score=score,
            covariances=covariances[named],
            inferred=estimate.hidden[named],
            box=box_around(estimate.points),
            pose=relative,
            unusual=self.constellation.worst_distance(shape) > self.usual_distance,
            samples=None if estimate.samples is None else estimate.samples[:, named],
        )
        return replace(found, traces=self._traces(estimate.points, confidence)) if self.landmarks.curves else found

    def _traces(self, points: Floats, confidence: Floats) -> dict[str, Trace]:
        return {
            curve.name: Trace(
                evenly_spaced(points[own], curve, self.landmarks, points), Source.PREDICTED, confidence[own]
            )
            for curve, own in curve_slices(self.landmarks).items()
        }

    def _points_of(self, found: Detection) -> Floats:
        return all_points(found.points, found.traces, self.landmarks)
