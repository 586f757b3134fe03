"""RANSAC over part candidates (Kamarainen et al., Alg. 1)."""

import math
from functools import lru_cache

import numpy as np

from ...arrays import Floats
from ...compiled import kernel, plain
from ...geometry import IDENTITY, MINIMUM_POINTS, fit_transform
from ...settings import DetectSettings
from .parts import CoarseMaps, CoarseParts
from .trials import Trials, allowed, in_object_space


def ransac(coarse: CoarseParts, seen: CoarseMaps, settings: DetectSettings) -> Trials:
    """Draw the fewest candidates that fix a transform, again and again, and score each draw."""
    uniform = _uniform(settings.iterations, MINIMUM_POINTS[coarse.transform])
    drawn = _draw(coarse.positions.means, seen.candidates, plain(seen.strengths), uniform, settings.guided)
    transforms = fit_transform(coarse.transform, *drawn)
    if settings.guided:
        transforms[:, 0] = IDENTITY
    sound = allowed(transforms)
    transforms[~sound] = IDENTITY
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


@kernel
def _draw(means: Floats, candidates: Floats, strengths: Floats, uniform: Floats, guided: bool) -> tuple[Floats, Floats]:
    """(N, T, points, 2) places of parts, and of their candidates.

    Candidates are drawn all alike or, if `guided`, by the chance that each is its part.
    """
    poses, parts, ranks = strengths.shape
    trials, points = uniform.shape
    sources = np.empty((poses, trials, points, 2))
    targets = np.empty((poses, trials, points, 2))
    cumulative = np.empty(parts * ranks)
    for pose in range(poses):
        total = 0.0
        for part in range(parts):
            for rank in range(ranks):
                strength = strengths[pose, part, rank]
                # Tempered, since a part's best candidate is wrong more often than its likelihood admits.
                chance = math.exp((strength - max(strengths[pose, part, 0], 0)) / 2) if guided else strength > -np.inf
                total += chance + 1e-12
                cumulative[part * ranks + rank] = total
        for trial in range(trials):
            for point in range(points):
                # Counting has no branches to mispredict, and so beats bisection.
                passed = 0
                for index in range(len(cumulative) - 1):
                    passed += cumulative[index] < uniform[trial, point] * total
                part, rank = divmod(passed, ranks)
                for axis in range(2):
                    sources[pose, trial, point, axis] = means[part, axis]
                    targets[pose, trial, point, axis] = candidates[pose, part, rank, axis]
    return sources, targets


@kernel
def dense_scores(transforms: Floats, positions: Floats, origins: Floats, pixels: float, support: Floats) -> Floats:
    """(N, T) sums of each part's (N, P, rows, cols) `support`, read where each transform puts the part."""
    scores = np.zeros(transforms.shape[:2])
    _, parts, rows, cols = support.shape
    for pose in range(len(transforms)):
        for trial in range(transforms.shape[1]):
            m = transforms[pose, trial]
            for part in range(parts):
                y, x = positions[part, 0], positions[part, 1]
                scale = 1 / (m[2, 0] * y + m[2, 1] * x + m[2, 2])
                row = ((m[0, 0] * y + m[0, 1] * x + m[0, 2]) * scale - origins[part, 0]) * pixels
                col = ((m[1, 0] * y + m[1, 1] * x + m[1, 2]) * scale - origins[part, 1]) * pixels
                if 0 <= row < rows - 1 and 0 <= col < cols - 1:
                    top, left = int(row), int(col)
                    down, across = row - top, col - left
                    for below, weight in ((0, 1 - down), (1, down)):
                        before = support[pose, part, top + below, left]
                        after = support[pose, part, top + below, left + 1]
                        scores[pose, trial] += weight * (before + across * (after - before))
    return scores
