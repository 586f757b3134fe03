"""Training the coarse parts and the landmarks at each level, with held-out copies for cross-validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..appearance.features import Descriptor, GaborFeatures, PartSamples, Surroundings
from ..appearance.gabor import GaborBank, Grid
from ..appearance.gaussian import fit_gaussian_parts
from ..appearance.level import WINDOW, Level, PartModel
from ..appearance.mixture_parts import fit_mixture_parts, fit_random_gmm_parts
from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses, apply, pull_back
from ..progress import Progress
from ..search.coarse_parts import CoarseParts
from ..settings import TrainSettings
from ..shape.constellation import Constellation, PartPositions
from ..shape.extent import points_around, spread_out
from .boxes import grid_parts
from .examples import Examples, evenly
from .gallery import FINEST_LEVEL, Gallery

# One frequency at nine points: neighbouring levels supply the other frequencies.
_STENCIL = ((0, 0), (-4, 0), (4, 0), (0, -4), (0, 4), (-2, -2), (-2, 2), (2, -2), (2, 2))
# The papers' parts see several frequencies at one point. The randomized mixture chooses from a larger bank.
_BANKS = {
    "gaussian": GaborBank(m=1, gamma=0.5, eta=0.5),
    "gmm": GaborBank(k=3**0.5, m=3, n=8, gamma=1.0, eta=1.0),
    "random-gmm": GaborBank(k=2**0.5, m=5, n=8, gamma=0.8, eta=0.8),
}

_COARSEST_LEVELS = 7.0, 22.0
_POSE_ERROR = 0.14

_OFFSETS = Grid(WINDOW, WINDOW).offsets()
_POINTS = (_OFFSETS + WINDOW // 2).astype(np.intp)
_NEAR = np.abs(_OFFSETS).max(axis=1) <= 1
_AROUND = _POINTS.sum(axis=1) % 3 == 1
_INVERSE_TEMPERATURES = np.geomspace(0.01, 3, 18, dtype=np.float32)

_COARSE_LEVEL = 12.0
_COARSE_PARTS = 16
_FOLDS = 10
# Cross-validation keeps whole windows in memory, so it uses at most this many examples, and of all their parts.
_HELD_EXAMPLES = 160
_HELD_PARTS = 2000


def descriptor_for(settings: TrainSettings) -> Descriptor:
    bank = _BANKS[settings.parts] if settings.bank is None else GaborBank.from_crossing(*settings.bank)
    features = GaborFeatures(bank, settings.features == "complex")
    return Descriptor(features, _STENCIL if settings.parts == "gaussian" else ((0, 0),))


def copies_for(settings: TrainSettings) -> int:
    """How many times each example is sampled: once as it is, and then under small random affine changes."""
    return 1 if settings.parts == "gaussian" else 4


def fit_parts(settings: TrainSettings, samples: PartSamples, folds: Sequence[Integers]) -> Sequence[PartModel]:
    """The model of all the samples, then one for each fold without that fold."""
    if settings.parts == "gaussian":
        return fit_gaussian_parts(samples, folds)
    fit = fit_mixture_parts if settings.parts == "gmm" else fit_random_gmm_parts
    return fit(samples, folds, descriptor_for(settings), copies_for(settings))


def _gaussian_weights(deviation: float) -> Floats:
    weights = np.exp(-(_OFFSETS[_NEAR] ** 2).sum(axis=1) / (2 * deviation**2))
    return (weights / weights.sum()).astype(np.float32)


# A click is accurate to about half a pixel, so a part's sample and its target are both a little blurred.
_SAMPLE_BLUR = _gaussian_weights(0.8)
_TARGET_BLUR = _gaussian_weights(0.5)


def level_sizes(object_size: float, spread: Floats) -> list[float]:
    """From a level whose windows hold any landmark's (L, 2, 2) `spread` to about the images' own resolution."""
    reach = _POSE_ERROR + 2.1 * math.sqrt(np.trace(spread, axis1=1, axis2=2).max())
    coarsest = float(np.clip(WINDOW // 2 / reach, *_COARSEST_LEVELS))
    finest = min(max(1.3 * object_size, coarsest), FINEST_LEVEL)
    steps = math.ceil(math.log(finest / coarsest, 2) - 1e-9)
    return np.geomspace(coarsest, finest, steps + 1).tolist()


@dataclass
class LevelSampler:
    """Collects what one level learns from, an example at a time, so that no image need stay in memory."""

    size: float
    settings: TrainSettings
    _parts: list[Floats] = field(default_factory=list)
    _known: list[Flags] = field(default_factory=list)
    _around: list[Floats] = field(default_factory=list)
    _fields: dict[int, Floats] = field(default_factory=dict)

    def add(self, pyramid: Pyramid, parts: Poses, known: Flags, held: bool) -> None:
        """Add an example, given its object space at each part. Only `held` examples can be left out in a fold."""
        descriptor = descriptor_for(self.settings)
        copies = copies_for(self.settings)
        example = len(self._known) // copies
        self._known += [known & pyramid.holds(parts.centres)] * copies
        for copy in range(copies):
            axes = parts.axes / self.size
            if copy:
                axes = axes @ np.random.default_rng([example, copy]).normal(np.eye(2), 0.07, axes.shape)
            features = descriptor.field(pyramid, Poses(parts.centres, axes), WINDOW, WINDOW)
            kept = held and not copy
            vectors = descriptor.vectors(features, np.concatenate([_POINTS[_NEAR], _POINTS[_AROUND & kept]]))
            self._parts.append(_SAMPLE_BLUR @ vectors[:, : len(_SAMPLE_BLUR)])
            if kept:
                self._fields[example] = features
                self._around.append(vectors[:, len(_SAMPLE_BLUR) :])

    @cached_property
    def samples(self) -> PartSamples:
        """All the samples. Read this only after the last `add`."""
        around = Surroundings(np.concatenate(self._around, axis=1))
        return PartSamples(np.stack(self._parts, axis=1), np.column_stack(self._known), around)

    def fit(self, folds: Sequence[Integers]) -> list[Level]:
        """The level trained on every example, then one without each fold."""
        descriptor = descriptor_for(self.settings)
        copies = copies_for(self.settings)
        known = np.array(self._known[::copies])
        left_out = [(fold[:, None] * copies + np.arange(copies)).ravel() for fold in folds]
        whole, *partial = fit_parts(self.settings, self.samples, left_out)
        scores = [
            model.score(descriptor, self._fields[example])
            for model, fold in zip(partial, folds, strict=True)
            for example in fold
        ]
        maps = np.reshape(scores, (len(scores), -1, WINDOW**2))
        level = Level(self.size, descriptor, whole, *_calibrate(maps, known[np.concatenate(folds)]))
        return [level, *(replace(level, parts=model) for model in partial)]


def _calibrate(maps: Floats, known: Flags) -> tuple[Floats, Floats, Floats]:
    """The inverse temperature that best finds each part in its (E, P, points) held-out maps, and its scores there."""
    counts = np.maximum(known.sum(axis=0), 1)
    at_part = maps[..., _NEAR] @ _TARGET_BLUR
    top = maps.max(axis=-1)
    below = maps - top[..., None]
    # The floor keeps exp from making subnormal numbers, which are slow.
    fits = np.array(
        [s * (at_part - top) - np.log(np.exp(np.maximum(s * below, -30)).sum(axis=-1)) for s in _INVERSE_TEMPERATURES]
    )
    fits = (fits * known).sum(axis=1) / counts
    # Each part's choice is pooled with that of the level's other parts.
    best = _INVERSE_TEMPERATURES[(fits + 0.3 * fits.mean(axis=1, keepdims=True)).argmax(axis=0)]
    scores = at_part * best
    typical = (scores * known).sum(axis=0) / counts
    variance = ((scores - typical) ** 2 * known).sum(axis=0) / counts
    return (best, np.maximum(typical, 0), np.sqrt((counts * variance + 2 * variance.mean()) / (counts + 1)))


@dataclass(frozen=True, eq=False)
class TrainedParts:
    """`held_out[f]` are the `levels` as trained without the examples `folds[f]`."""

    coarse: CoarseParts
    levels: tuple[Level, ...]
    folds: list[Integers]
    held_out: list[tuple[Level, ...]]


def place_parts(mean: Floats) -> Floats:
    """(P, 2) well-spread landmarks, then automatic parts in the gaps between them and around them."""
    landmarks = mean[spread_out(mean, count=10)]
    lattice = points_around(mean, margin=0.3)
    return np.concatenate([landmarks, lattice[spread_out(lattice, _COARSE_PARTS - len(landmarks), landmarks)]])


def train_box_parts(
    constellation: Constellation, gallery: Gallery, examples: Examples, settings: TrainSettings, progress: Progress
) -> TrainedParts:
    """Parts for a box: on a grid, or the points of a finer lattice that are located best in cross-validation."""
    if settings.box_parts == "grid":
        return train_parts(constellation, grid_parts(constellation.mean), [], gallery, examples, settings, progress)
    inside = points_around(constellation.mean, 0.0)
    lattice = inside[spread_out(inside, count=64)]
    tried = train_parts(constellation, lattice, [], gallery, examples, settings, progress).coarse.level
    scores = tried.typical + 1e-6
    chosen = []
    for _ in range(_COARSE_PARTS):
        chosen.append(lattice[scores.argmax()])
        scores = scores * -np.expm1(-((lattice - chosen[-1]) ** 2).sum(axis=1) / 0.4**2)  # keeps them apart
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
    warped = _warp(places, constellation.mean, examples.poses.locate(np.array([each.centres for each in landmarks])))
    coarse = [examples.poses[at].windows(places, 1.0) for at, places in enumerate(warped)]
    folds = _make_folds(examples, len(constellation.mean))
    held = np.isin(np.arange(len(examples)), np.concatenate(folds))

    wanted = [(_COARSE_LEVEL, coarse, np.ones(warped.shape[:2], bool)), *((size, landmarks, known) for size in sizes)]
    fitted: list[list[Level]] = []
    # One level at a time needs the least memory, but images that are not kept should be decoded only once.
    for together in [[each] for each in wanted] if gallery.is_in_memory else [wanted]:
        samplers = [LevelSampler(size, settings) for size, _, _ in together]
        for image in np.unique(examples.images):
            progress("Learning the parts", len(fitted), len(wanted))
            pyramid = gallery[image]
            for at in np.flatnonzero(examples.images == image):
                for sampler, (_, poses, labelled) in zip(samplers, together, strict=True):
                    sampler.add(pyramid, poses[at], labelled[at], held[at])
        fitted += [sampler.fit(folds) for sampler in samplers]
    levels, *held_out = (tuple(each[version] for each in fitted[1:]) for version in range(len(folds) + 1))
    parts = CoarseParts(PartPositions.fit(settings.spatial, places, warped), fitted[0][0], settings.transform)
    return TrainedParts(parts, levels, folds, held_out)


def landmark_poses(constellation: Constellation, examples: Examples) -> list[Poses]:
    """For each example, its object space at each landmark. A missing one is put where the shape suggests."""
    matrices = constellation.pose_of(examples.points, examples.poses.mirrored, examples.poses.sizes)
    shapes, _ = pull_back(matrices, examples.points)
    for incomplete in np.flatnonzero(np.isnan(shapes).any(axis=(1, 2))):
        shapes[incomplete] = constellation.complete(shapes[incomplete])
    points = apply(matrices, shapes)
    return list(map(Poses, points, pull_back(matrices, points)[1]))


def _warp(positions: Floats, mean: Floats, shapes: Floats) -> Floats:
    """(E, P, 2) the positions warped from the mean to each shape, by inverse distance weighting of the landmarks."""
    nearness = 1 / (((positions[:, None] - mean) ** 2).sum(axis=-1) + 1e-4) ** 1.5
    return positions + nearness / nearness.sum(axis=1, keepdims=True) @ (shapes - mean)


def _make_folds(examples: Examples, landmarks: int) -> list[Integers]:
    """Examples to hold out in turn. Those of a group, and so an object and its mirror image, stay together."""
    most = max(min(_HELD_EXAMPLES, _HELD_PARTS // landmarks), 4)
    every = np.unique(examples.groups)
    groups = evenly(every, max(most * len(every) // len(examples), min(_FOLDS, most // 2)))
    # An even number, so that no mirror image is separated from its original.
    members = [np.flatnonzero(examples.groups == group)[: 2 * max(most // len(groups) // 2, 1)] for group in groups]
    return [np.concatenate(members[first::_FOLDS]) for first in range(min(_FOLDS, len(members)))]
