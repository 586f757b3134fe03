"""Learning the scene around the objects."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..search.verify.scene import SceneContext, plain_looks
from ..shape.extent import Extent
from .examples import Examples
from .gallery import Gallery

# In units of the object's size, beyond its corners.
_MARGIN = 1.0
_SIDE = 16
_PICTURES = 40


@dataclass(frozen=True, eq=False)
class Scenes:
    """The (D, N) plain looks of some examples out to `reach`, and their (N,) groups."""

    reach: float
    looks: Floats
    groups: Integers

    @classmethod
    def around(cls, examples: Examples, extent: Extent, gallery: Gallery) -> Self:
        reach = extent.radius + _MARGIN
        own = {picture: examples.on(picture) for picture in examples.some_pictures(_PICTURES)}
        looks = [plain_looks(gallery[picture], each.poses, reach, _SIDE) for picture, each in own.items()]
        return cls(reach, np.hstack(looks), np.concatenate([each.groups for each in own.values()]))

    @property
    def scene_context(self) -> SceneContext:
        return self._context_of(np.ones(len(self.groups), bool))

    def held_out_likeness(self, pyramid: Pyramid, poses: Poses, groups: Integers) -> Floats:
        """Of each pose, to the scene context of the examples outside its group."""
        likeness = np.empty(len(poses))
        for group in np.unique(groups):
            own = groups == group
            likeness[own] = self._context_of(self.groups != group).likeness(pyramid, poses[own])
        return likeness

    def _context_of(self, chosen: Flags) -> SceneContext:
        total = self.looks[:, chosen].sum(axis=1)
        return SceneContext(self.reach, total.reshape(_SIDE, _SIDE) / (np.linalg.norm(total) + 1e-12))
