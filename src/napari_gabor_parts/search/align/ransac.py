"""RANSAC over part candidates (Kamarainen et al., Alg. 1)."""

from functools import lru_cache

import numpy as np

from ...arrays import Floats, Integers
from ...compiled import kernel
from ...geometry import MINIMUM_POINTS, fit_transform
from ...settings import DetectSettings
from .parts import CoarseMaps, CoarseParts
from .trials import Trials, allowed, in_object_space


def ransac(coarse: CoarseParts, seen: CoarseMaps, settings: DetectSettings) -> Trials:
    """Draw the fewest candidates that fix a transform, again and again, and score each draw."""
    uniform = _uniform(settings.iterations, MINIMUM_POINTS[coarse.transform])
    parts, ranks = _draw(seen.strengths, uniform, settings.guided)
    drawn = seen.candidates[np.arange(len(parts))[:, None, None], parts, ranks]
    transforms = fit_transform(coarse.transform, coarse.positions.means[parts], drawn)
    if settings.guided:
        transforms[:, 0] = np.eye(3)
    sound = allowed(transforms)
    transforms[~sound] = np.eye(3)
    if settings.dense_scoring:
        scores = dense_scores(transforms, coarse.positions.means, seen.origins, coarse.level.size, coarse.support(seen))
    else:
        scores = np.array(
            [
                constellation_scores(coarse, *each)
                for each in zip(transforms, seen.candidates, seen.strengths, strict=True)
            ]
        )
    return Trials(transforms, np.where(sound, scores, -np.inf))


def constellation_scores(coarse: CoarseParts, transforms: Floats, candidates: Floats, strengths: Floats) -> Floats:
    """(T,) mean over the parts of the best candidate's confidence: the sum rule of Eq. 3."""
    confidence = coarse.positions.confidence(in_object_space(transforms, candidates))
    return (confidence * np.isfinite(strengths)).max(axis=-1).mean(axis=-1)


@lru_cache(maxsize=4)
def _uniform(iterations: int, points: int) -> Floats:
    """The same random numbers for every proposal, so that a result does not depend on what else is in the image."""
    return np.random.default_rng(0).random((iterations, points))


def _draw(strengths: Floats, uniform: Floats, guided: bool) -> tuple[Integers, Integers]:
    """(N, T, points) parts and ranks of candidates: all alike or, `guided`, by the chance that each is its part."""
    chances = np.isfinite(strengths).astype(float)
    if guided:
        # Tempered, since a part's best candidate is wrong more often than its likelihood admits.
        chances = np.exp((strengths - np.maximum(strengths[..., :1], 0)) / 2)
    cumulative = np.cumsum(chances.reshape(len(chances), -1) + 1e-12, axis=1)
    return np.divmod(np.array([each.searchsorted(uniform * each[-1]) for each in cumulative]), strengths.shape[-1])


@kernel
def dense_scores(transforms: Floats, positions: Floats, origins: Floats, pixels: float, support: Floats) -> Floats:
    """(N, T) sums of each part's (N, P, rows, cols) `support`, read where each transform puts the part."""
    scores = np.zeros(transforms.shape[:2])
    _, parts, rows, cols = support.shape
    for frame in range(len(transforms)):
        for trial in range(transforms.shape[1]):
            m = transforms[frame, trial]
            for part in range(parts):
                y, x = positions[part, 0], positions[part, 1]
                scale = 1 / (m[2, 0] * y + m[2, 1] * x + m[2, 2])
                row = ((m[0, 0] * y + m[0, 1] * x + m[0, 2]) * scale - origins[part, 0]) * pixels
                col = ((m[1, 0] * y + m[1, 1] * x + m[1, 2]) * scale - origins[part, 1]) * pixels
                if 0 <= row < rows - 1 and 0 <= col < cols - 1:
                    top, left = int(row), int(col)
                    down, across = row - top, col - left
                    for below, weight in ((0, 1 - down), (1, down)):
                        before = support[frame, part, top + below, left]
                        after = support[frame, part, top + below, left + 1]
                        scores[frame, trial] += weight * (before + across * (after - before))
    return scores
