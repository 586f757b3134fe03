"""Fitting a box to an object that has been found. It has the same methods as a `LandmarkFitter`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...appearance.level import Level
from ...appearance.pyramid import Pyramid
from ...arrays import Flags, Floats
from ...detection import Detection, Pose
from ...geometry import Poses
from ...labels import Landmarks
from ...settings import DetectSettings
from .refinement import Estimate


@dataclass(frozen=True, eq=False)
class BoxFitter:
    """The object's own (2, 2) `box` in the object space. The pose alone places it."""

    kind: ClassVar[str] = "box"
    landmarks: ClassVar[Landmarks] = Landmarks(())
    mean: ClassVar[Floats] = np.empty((0, 2))
    levels: ClassVar[tuple[Level, ...]] = ()
    box: Floats

    def fit(
        self,
        pyramid: Pyramid,
        pose: Poses,
        settings: DetectSettings,
        start: Floats | None = None,
        pinned: Flags | None = None,
    ) -> Estimate:
        return Estimate.unrefined(pose, self.mean, np.empty((0, 2, 2)), np.empty(0, bool))

    def complete(
        self, pyramid: Pyramid, estimate: Estimate, settings: DetectSettings, pinned: Flags | None = None
    ) -> Estimate:
        return estimate

    def relative_confidence(self, estimate: Estimate) -> float:
        return 1.0

    def keep_up(self, pyramid: Pyramid, pose: Poses, last: Detection, settings: DetectSettings) -> None:
        """A box can be followed only by aligning it afresh."""

    def pose_in_image(self, found: Detection, size: float) -> Poses:
        """Where a finished detection lies, if objects are typically of `size`."""
        relative = found.pose
        return Poses.posed(found.box.mean(axis=0)[None], relative.angle, relative.scale * size, relative.mirrored)

    def detection(
        self, pyramid: Pyramid, estimate: Estimate, score: float, relative: Pose, pinned: Flags | None = None
    ) -> Detection:
        """The upright box around the ellipse inscribed in the posed box, since an object seldom fills its corners."""
        half = np.linalg.norm(estimate.pose.axes[0] * (self.box[1] - self.box[0]) / 2, axis=1)
        box = estimate.pose.place(self.box.mean(axis=0)[None])[0] + np.array([-half, half])
        inside = np.clip(box, *(pyramid.bounds + np.array([[0.5], [-0.5]])))
        return Detection(estimate.points, np.empty(0), score, estimate.covariances, estimate.hidden, inside, relative)
