"""One component of a model: all that the stages need to find one class of object, in one view."""

from dataclasses import dataclass
from functools import cached_property

from ..appearance.pyramid import Pyramid
from ..arrays import Floats
from ..detection import Pose
from ..geometry import Frames
from ..settings import DetectSettings
from ..shape.extent import Extent
from ..shape.poses import PosePrior
from .align.parts import CoarseParts
from .fit.boxes import BoxFitter
from .fit.landmarks import LandmarkFitter
from .propose.template import Template
from .score import TYPICAL, Evidence, Scorer
from .verify.scene import SceneContext
from .verify.verifier import Verifier

# Filters see this far beyond an object's outline, in units of its size.
_FILTER_REACH = 1.5


@dataclass(frozen=True, eq=False)
class Component:
    """From `template` on, its fields serve the stages in order.

    Attributes
    ----------
    class_name : str
    channel_mix : (K, C) array
        Each row weights an image's channels into one that is searched.
    scene : (float, float)
        The rows and columns of a typical training image.
    poses : PosePrior
    extent : Extent
    template : Template
    parts : CoarseParts
    verifier : Verifier
    scene_context : SceneContext
    fitter : LandmarkFitter or BoxFitter
    scorer : Scorer
    pruning_margin : float
        The log odds that later stages can be expected to add. A hypothesis that needs more is dropped.
    """

    class_name: str
    channel_mix: Floats
    scene: tuple[float, float]
    poses: PosePrior
    extent: Extent
    template: Template
    parts: CoarseParts
    verifier: Verifier
    scene_context: SceneContext
    fitter: LandmarkFitter | BoxFitter
    scorer: Scorer
    pruning_margin: float

    @cached_property
    def spare_resolution(self) -> float:
        """How many times an image like those in training can be reduced before detail that is used is lost."""
        levels = [grid.level for grid in self.verifier.descriptor.grids] + [one.size for one in self.fitter.levels]
        return max(self.poses.size * self.poses.scales[0] / max(levels), 1.0)

    def reach(self, size: float) -> float:
        """How far from its centre, in image pixels, an object of `size` is looked at."""
        return (self.extent.radius + _FILTER_REACH) * size

    def ellipses(self, frames: Frames) -> Frames:
        """The frames that lay the unit disc on the objects in `frames`."""
        return frames.then(self.extent.ellipse)

    def poses_of(self, frames: Frames, settings: DetectSettings) -> list[Pose]:
        scales = frames.sizes / (self.poses.size * settings.magnification)
        return list(map(Pose, frames.angles.tolist(), scales.tolist(), frames.mirrored.tolist()))


def gather_evidence(
    margins: Floats, frames: Frames, pyramid: Pyramid, poses: PosePrior, extent: Extent, settings: DetectSettings
) -> Floats:
    """(N, E) all that is known of some poses before landmarks are fitted, given the verifier's (N,) `margins`."""
    evidence = TYPICAL[None].repeat(len(frames), axis=0)
    evidence[:, Evidence.MARGIN] = margins
    inside = pyramid.holds(frames.place(extent.samples)).sum(axis=1) / len(extent.samples)
    evidence[:, Evidence.OUTSIDE] = (1 - inside) ** 2
    evidence[:, Evidence.ODD_SIZE] = poses.oddness_of_size(frames, settings)
    evidence[:, Evidence.UNSEEN_POSE] = poses.is_unseen(frames, settings)
    return evidence
