"""Training the parts of each level, with the held-out copies that cross-validation needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..appearance.gabor import Grid
from ..appearance.level import WINDOW, Level
from ..appearance.pyramid import Pyramid
from ..appearance.samples import PartSamples, Surroundings
from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..settings import TrainSettings
from .gallery import FINEST_LEVEL
from .part_models import copies_for, descriptor_for, fit_parts

_COARSEST_LEVELS = 7.0, 22.0
_POSE_ERROR = 0.14
_LEVEL_RATIO = 2.0
_FINEST_ENLARGEMENT = 1.3
_DISTORTION = 0.07

_OFFSETS = Grid(WINDOW, WINDOW).offsets()
_POINTS = (_OFFSETS + WINDOW // 2).astype(np.intp)
_NEAR = np.abs(_OFFSETS).max(axis=1) <= 1
_AROUND = _POINTS.sum(axis=1) % 3 == 1
_INVERSE_TEMPERATURES = np.geomspace(0.01, 3, 18, dtype=np.float32)
# How much each part's inverse temperature is drawn to that of the level's other parts.
_POOLING = 0.3


def _bell(deviation: float) -> Floats:
    weights = np.exp(-(_OFFSETS[_NEAR] ** 2).sum(axis=1) / (2 * deviation**2))
    return (weights / weights.sum()).astype(np.float32)


# A click is good to about half a pixel, so a part's sample and its target are both a little blurred.
_SAMPLE_BLUR = _bell(0.8)
_TARGET_BLUR = _bell(0.5)


def level_sizes(object_size: float, spread: Floats) -> list[float]:
    """From a level whose windows hold any landmark's (L, 2, 2) `spread` to about the images' own resolution."""
    reach = _POSE_ERROR + 2.1 * math.sqrt(np.trace(spread, axis1=1, axis2=2).max())
    coarsest = float(np.clip(WINDOW // 2 / reach, *_COARSEST_LEVELS))
    finest = min(max(_FINEST_ENLARGEMENT * object_size, coarsest), FINEST_LEVEL)
    steps = math.ceil(math.log(finest / coarsest, _LEVEL_RATIO) - 1e-9)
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
                axes = axes @ np.random.default_rng([example, copy]).normal(np.eye(2), _DISTORTION, axes.shape)
            seen = descriptor.field(pyramid, Poses(parts.centres, axes), WINDOW, WINDOW)
            kept = held and not copy
            vectors = descriptor.vectors(seen, np.concatenate([_POINTS[_NEAR], _POINTS[_AROUND & kept]]))
            self._parts.append(_SAMPLE_BLUR @ vectors[:, : len(_SAMPLE_BLUR)])
            if kept:
                self._fields[example] = seen
                self._around.append(vectors[:, len(_SAMPLE_BLUR) :])

    @cached_property
    def samples(self) -> PartSamples:
        """Everything added, once all of it has been."""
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
    best = _INVERSE_TEMPERATURES[(fits + _POOLING * fits.mean(axis=1, keepdims=True)).argmax(axis=0)]
    scores = at_part * best
    typical = (scores * known).sum(axis=0) / counts
    variance = ((scores - typical) ** 2 * known).sum(axis=0) / counts
    return (best, np.maximum(typical, 0), np.sqrt((counts * variance + 2 * variance.mean()) / (counts + 1)))
