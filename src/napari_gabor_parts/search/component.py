"""One component of a model: all that the stages need to find one class of object, in one view."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Floats
from ..detection import Pose
from ..geometry import Poses
from ..labels import Landmarks
from ..settings import DetectSettings
from ..shape.extent import Extent
from ..shape.poses import PosePrior
from .coarse_parts import CoarseParts
from .fit.boxes import BoxFitter
from .fit.landmarks import LandmarkFitter
from .grids import pose_grids
from .propose import Template
from .score import TYPICAL, Evidence, Scorer
from .verify import SceneContext, Verifier


@dataclass(frozen=True, eq=False)
class Component:
    """A detector for one class in one view. From `template` on, its fields serve the stages in order."""

    kind: ClassVar[str] = "whole"
    class_name: str
    channel_mix: Floats  # (K, C): each row weights an image's channels into one that is searched
    scene: tuple[float, float]  # the rows and columns of a typical training image
    pose_prior: PosePrior
    extent: Extent
    template: Template
    parts: CoarseParts
    verifier: Verifier
    scene_context: SceneContext
    fitter: LandmarkFitter | BoxFitter
    scorer: Scorer
    pruning_margin: float  # the log odds that later stages may add; a hypothesis that needs more is dropped
    grey: "Component | None" = None  # if this was learnt in colour: the same in grey, for images without colour

    @property
    def landmarks(self) -> Landmarks:
        return self.fitter.landmarks

    @property
    def size(self) -> float:
        return self.pose_prior.size

    @property
    def mean(self) -> Floats:
        return self.fitter.mean

    @property
    def spread(self) -> Floats:
        return self.fitter.constellation.spread if isinstance(self.fitter, LandmarkFitter) else np.empty((0, 2, 2))

    def longest_reach(self, settings: DetectSettings) -> float:
        return self.reach(pose_grids(self.pose_prior, settings).possible.sizes[-1])

    @cached_property
    def spare_resolution(self) -> float:
        """How many times an image like those in training can be reduced before detail that is used is lost."""
        levels = [grid.level for grid in self.verifier.descriptor.grids] + [level.size for level in self.fitter.levels]
        return max(self.size * self.pose_prior.scales[0] / max(levels), 1.0)

    def reach(self, size: float) -> float:
        """How far from its centre, in image pixels, the search reads the image around an object of `size`."""
        return (self.extent.radius + 1.5) * size  # filters reach 1.5 sizes beyond the outline

    def ellipses(self, poses: Poses) -> Poses:
        """The poses that lay the unit disc on the objects in `poses`."""
        return poses.then(self.extent.ellipse)

    def relative_poses(self, poses: Poses, settings: DetectSettings) -> list[Pose]:
        scales = poses.sizes / (self.pose_prior.size * settings.magnification)
        return list(map(Pose, poses.angles.tolist(), scales.tolist(), poses.mirrored.tolist()))


def gather_evidence(
    margins: Floats, poses: Poses, pyramid: Pyramid, pose_prior: PosePrior, extent: Extent, settings: DetectSettings
) -> Floats:
    """(N, E) the evidence for some poses before landmarks are fitted, given the verifier's (N,) `margins`."""
    evidence = TYPICAL[None].repeat(len(poses), axis=0)
    evidence[:, Evidence.MARGIN] = margins
    inside = pyramid.holds(poses.place(extent.samples)).sum(axis=1) / len(extent.samples)
    evidence[:, Evidence.OUTSIDE] = (1 - inside) ** 2
    evidence[:, Evidence.SIZE_NOVELTY] = pose_prior.size_novelty(poses, settings)
    evidence[:, Evidence.UNSEEN_POSE] = pose_prior.is_unseen(poses, settings)
    return evidence
