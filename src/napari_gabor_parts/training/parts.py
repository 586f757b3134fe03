"""One pass over the images trains the coarse parts that align a pose, and the landmarks at each level."""

from dataclasses import dataclass

import numpy as np

from ..appearance.level import Level
from ..arrays import Floats, Integers
from ..geometry import Poses, apply, pull_back
from ..progress import Progress
from ..search.align.parts import CoarseParts
from ..settings import TrainSettings
from ..shape.constellation import Constellation
from ..shape.extent import points_around, spread_out
from ..shape.positions import PartPositions
from .boxes import grid_parts
from .examples import Examples, evenly
from .gallery import Gallery
from .levels import LevelSampler

_COARSE_LEVEL = 12.0
_COARSE_PARTS = 16
_COARSE_LANDMARKS = 10
_COARSE_MARGIN = 0.3
_TRIED_PARTS = 64
_PART_SPACING = 0.4
_FOLDS = 10
# Cross-validation keeps whole windows in memory, so it uses at most this many examples, and of all their parts.
_HELD_EXAMPLES = 160
_HELD_PARTS = 2000


@dataclass(frozen=True, eq=False)
class TrainedParts:
    """`held_out[f]` are the `levels` as trained without the examples `folds[f]`."""

    coarse: CoarseParts
    levels: tuple[Level, ...]
    folds: list[Integers]
    held_out: list[tuple[Level, ...]]


def place_parts(mean: Floats) -> Floats:
    """(P, 2) well-spread landmarks, then automatic parts in the gaps between them and around them."""
    landmarks = mean[spread_out(mean, _COARSE_LANDMARKS)]
    lattice = points_around(mean, _COARSE_MARGIN)
    return np.concatenate([landmarks, lattice[spread_out(lattice, _COARSE_PARTS - len(landmarks), landmarks)]])


def train_box_parts(
    constellation: Constellation, gallery: Gallery, examples: Examples, settings: TrainSettings, progress: Progress
) -> TrainedParts:
    """Parts for a box: on a grid, or those of a finer lattice that cross-validation finds again most surely."""
    if settings.box_parts == "grid":
        return train_parts(constellation, grid_parts(constellation.mean), [], gallery, examples, settings, progress)
    inside = points_around(constellation.mean, 0.0)
    lattice = inside[spread_out(inside, _TRIED_PARTS)]
    tried = train_parts(constellation, lattice, [], gallery, examples, settings, progress).coarse.level
    merits = tried.typical + 1e-6
    chosen = []
    for _ in range(_COARSE_PARTS):
        chosen.append(lattice[merits.argmax()])
        merits = merits * -np.expm1(-((lattice - chosen[-1]) ** 2).sum(axis=1) / _PART_SPACING**2)
    return train_parts(constellation, np.array(chosen), [], gallery, examples, settings, progress)


def train_parts(
    constellation: Constellation,
    places: Floats,
    sizes: list[float],
    gallery: Gallery,
    examples: Examples,
    settings: TrainSettings,
    progress: Progress,
) -> TrainedParts:
    """Train parts at the (P, 2) positions `places`, and the landmarks at each of the level `sizes`."""
    landmarks = landmark_poses(constellation, examples)
    known = np.isfinite(examples.points[..., 0])
    carried = _carry(places, constellation.mean, examples.poses.locate(np.array([each.centres for each in landmarks])))
    coarse = [examples.poses[at].windows(each, 1.0) for at, each in enumerate(carried)]
    folds = _make_folds(examples, len(constellation.mean))
    held = np.isin(np.arange(len(examples)), np.concatenate(folds))

    wanted = [(_COARSE_LEVEL, coarse, np.ones(carried.shape[:2], bool)), *((size, landmarks, known) for size in sizes)]
    fitted: list[list[Level]] = []
    # One level at a time needs the least memory, but images that are not kept should be decoded only once.
    for together in [[each] for each in wanted] if gallery.is_in_memory else [wanted]:
        samplers = [LevelSampler(size, settings) for size, _, _ in together]
        for picture in np.unique(examples.pictures):
            progress("Learning the parts", len(fitted), len(wanted))
            pyramid = gallery[picture]
            for at in np.flatnonzero(examples.pictures == picture):
                for sampler, (_, poses, labelled) in zip(samplers, together, strict=True):
                    sampler.add(pyramid, poses[at], labelled[at], held[at])
        fitted += [sampler.fit(folds) for sampler in samplers]
    levels, *held_out = (tuple(each[version] for each in fitted[1:]) for version in range(len(folds) + 1))
    parts = CoarseParts(PartPositions.fit(settings.spatial, places, carried), fitted[0][0], settings.transform)
    return TrainedParts(parts, levels, folds, held_out)


def landmark_poses(constellation: Constellation, examples: Examples) -> list[Poses]:
    """For each example, its object space at each landmark. A missing one is put where the shape suggests."""
    matrices = constellation.pose_of(examples.points, examples.poses.mirrored, examples.poses.sizes)
    shapes, _ = pull_back(matrices, examples.points)
    for gappy in np.flatnonzero(np.isnan(shapes).any(axis=(1, 2))):
        shapes[gappy] = constellation.complete(shapes[gappy])
    points = apply(matrices, shapes)
    return list(map(Poses, points, pull_back(matrices, points)[1]))


def _carry(positions: Floats, mean: Floats, shapes: Floats) -> Floats:
    """(E, P, 2) where the positions go when the mean becomes each shape: with their nearest landmarks."""
    nearness = 1 / (((positions[:, None] - mean) ** 2).sum(axis=-1) + 1e-4) ** 1.5
    return positions + nearness / nearness.sum(axis=1, keepdims=True) @ (shapes - mean)


def _make_folds(examples: Examples, landmarks: int) -> list[Integers]:
    """Examples to hold out in turn. Those of a group, and so an object and its mirror image, stay together."""
    most = max(min(_HELD_EXAMPLES, _HELD_PARTS // landmarks), 4)
    every = np.unique(examples.groups)
    groups = evenly(every, max(most * len(every) // len(examples), min(_FOLDS, most // 2)))
    # An even number, so that no mirror image is parted from its original.
    members = [np.flatnonzero(examples.groups == group)[: 2 * max(most // len(groups) // 2, 1)] for group in groups]
    return [np.concatenate(members[first::_FOLDS]) for first in range(min(_FOLDS, len(members)))]
