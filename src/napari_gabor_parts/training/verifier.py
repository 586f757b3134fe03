"""Training stage 3, the verifier and the scene context, with a held-out score for each training window."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from ..appearance.features import GaborFeatures
from ..appearance.gabor import GaborBank, Grid
from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..search.verify import ColourCells, GaborCells, SceneContext, Verifier, WindowDescriptor, scene_descriptors
from ..settings import TrainSettings
from ..shape.extent import Extent, hull_distance
from .examples import Examples
from .gallery import Gallery
from .mining import Windows, mean_of

# (level, stride, pooled) of each grid.
_GRIDS = ((5.0, 2.0, False), (10.0, 3.0, True), (20.0, 5.0, True))
_COLOUR_LEVEL = 3.0
_MARGIN = 0.6

# In units of the object's size, beyond its corners.
_SCENE_SIDE = 16


def plan_descriptor(shape: Floats, settings: TrainSettings, in_colour: bool = False) -> WindowDescriptor:
    """Grids that cover the mean `shape` and a margin around it."""
    low = shape.min(axis=0) - _MARGIN
    high = shape.max(axis=0) + _MARGIN
    centre = (low + high) / 2

    def cover(level: float, stride: float) -> tuple[int, int, Integers]:
        rows, cols = np.ceil((high - low) * level / stride).astype(int).tolist()
        places = Grid(rows, cols, stride).offsets() / level + centre
        return rows, cols, np.flatnonzero(hull_distance(shape, places) < _MARGIN)

    grids = []
    for level, stride, pooled in _GRIDS:
        rows, cols, cells = cover(level, stride)
        grids.append(GaborCells(level, rows, cols, stride, pooled, cells))
    weight = 0.8 if in_colour else 0.3  # colour counts for more if it beat grey
    colour = ColourCells(_COLOUR_LEVEL, *cover(_COLOUR_LEVEL, 1), floor=0.3, weight=weight)
    features = GaborFeatures(GaborBank(m=1), settings.features == "complex")
    return WindowDescriptor(centre, features, magnitude_weight=2.0, grids=tuple(grids), colour=colour)


def train_verifier(descriptor: WindowDescriptor, windows: Windows) -> tuple[Verifier, Floats]:
    """A linear support vector machine, and the margin of each window when its group is held out."""
    weights, offset, margins = fit_machine(windows.vectors, windows.is_object, windows.groups)
    # The lower bound keeps noise from being scaled up to the margin of an object.
    typical = max(float(np.median(margins[windows.is_object])), 0.2)
    return Verifier(descriptor, (weights / typical).astype(np.float32), offset / typical), margins / typical


def fit_machine(vectors: Floats, is_object: Flags, groups: Integers) -> tuple[Floats, float, Floats]:
    """Least squares towards 1 for objects and 0 for those wrong poses that would score above 0.

    Returns the weights, the offset, and each vector's score with its own group left out.
    """
    scale = 18 / vectors.shape[1]

    def primal(duals: Floats, among: Floats) -> tuple[Floats, float]:
        return duals.astype(np.float32) @ among * scale, float(duals.sum())

    # Starting from the wrong poses most like an object keeps every solve small.
    projection = vectors @ (mean_of(vectors, is_object) - mean_of(vectors, ~is_object))
    share = min(0.4, 1000 / (~is_object).sum())
    active = is_object | (projection > np.quantile(projection[~is_object], 1 - share))
    for _ in range(4):
        used = np.flatnonzero(active)
        support = vectors[used]
        gram = (support @ support.T).astype(np.float64) * scale + 1
        factor = linalg.cho_factor(gram + np.eye(len(used)), check_finite=False)
        duals = linalg.cho_solve(factor, is_object[used].astype(float), check_finite=False)
        weights, offset = primal(duals, support)
        scores = vectors @ weights + offset
        active = is_object | (scores > 0)
    inverse = linalg.cho_solve(factor, np.eye(len(used)), check_finite=False)
    for group in np.unique(groups[used]):
        own = groups[used] == group
        tilt, shift = primal(inverse[:, own] @ np.linalg.solve(inverse[np.ix_(own, own)], duals[own]), support)
        scores[groups == group] -= vectors[groups == group] @ tilt + shift
    return weights, offset, scores


@dataclass(frozen=True, eq=False)
class Scenes:
    """The (D, N) scene descriptors of some examples out to `reach`, and their (N,) groups."""

    reach: float
    descriptors: Floats
    groups: Integers

    @classmethod
    def around(cls, examples: Examples, extent: Extent, gallery: Gallery) -> Self:
        reach = extent.radius + 1.0
        own = {image: examples.on(image) for image in examples.some_images(most=40)}
        descriptors = [scene_descriptors(gallery[image], each.poses, reach, _SCENE_SIDE) for image, each in own.items()]
        return cls(reach, np.hstack(descriptors), np.concatenate([each.groups for each in own.values()]))

    @property
    def scene_context(self) -> SceneContext:
        return self._context_of(np.ones(len(self.groups), bool))

    def held_out_likeness(self, pyramid: Pyramid, poses: Poses, groups: Integers) -> Floats:
        """The similarity of each pose to the scene context of the examples outside its group."""
        likeness = np.empty(len(poses))
        for group in np.unique(groups):
            own = groups == group
            likeness[own] = self._context_of(self.groups != group).likeness(pyramid, poses[own])
        return likeness

    def _context_of(self, chosen: Flags) -> SceneContext:
        total = self.descriptors[:, chosen].sum(axis=1)
        return SceneContext(self.reach, total.reshape(_SCENE_SIDE, _SCENE_SIDE) / (np.linalg.norm(total) + 1e-12))
