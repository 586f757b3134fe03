"""Stage 2: the pose that most part candidates agree on, by RANSAC or by trying every pair."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..appearance.gabor import Grid, shift_frequencies
from ..appearance.level import Level
from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats
from ..compiled import kernel, plain
from ..geometry import IDENTITY, MINIMUM_POINTS, Poses, apply, fit_transform, pull_back
from ..settings import DetectSettings
from .coarse_parts import CoarseMaps, CoarseParts
from .grids import PoseGrid
from .suppress import distinct

# How far a trial may turn, scale and shear the pose in which its candidates were found.
_ALLOWED_CHANGE = 0.4


class Trials(NamedTuple):
    """(N, T, 3, 3) transforms from the object space into each of N poses, and (N, T) scores; -inf if not allowed."""

    transforms: Floats
    scores: Floats


def allowed(transforms: Floats) -> Flags:
    """The prior on transforms (Riabchenko and Kamarainen, Alg. 4): which stay close to the pose being searched."""
    return _allowed(transforms.reshape(-1, 3, 3)).reshape(transforms.shape[:-2])


def in_object_space(transforms: Floats, candidates: Floats) -> Floats:
    """(T, P, C, 2): the (P, C, 2) or (T, P, C, 2) candidates, mapped back by each of T transforms."""
    parts, ranks, _ = candidates.shape[-3:]
    return pull_back(transforms, candidates.reshape(-1, parts * ranks, 2))[0].reshape(-1, parts, ranks, 2)


def best_poses(coarse: CoarseParts, maps: CoarseMaps, trials: Trials, count: int, min_confidence: float) -> Poses:
    """The best trial of each pose, or the `count` best of one pose that differ by 0.3 sizes, fitted to inliers."""
    if count == 1:
        poses = np.arange(len(trials.scores))
        chosen = trials.scores.argmax(axis=1)
    else:
        order = np.argsort(-trials.scores[0], kind="stable")[: np.isfinite(trials.scores).sum()]
        chosen = order[distinct(Poses.of(trials.transforms[0, order]), 0.3, len(order), 0, count)]
        poses = np.zeros_like(chosen)
    if not len(chosen):
        return maps.poses[:0]
    transforms = trials.transforms[poses, chosen]
    candidates = maps.candidates[poses]
    positions = coarse.positions

    confidence = positions.confidence(in_object_space(transforms, candidates))
    points = apply(transforms, positions.means)
    weights = _match(candidates, maps.strengths[poses], confidence, min_confidence, points) / positions.variances
    return maps.poses[poses].then(Poses.of(fit_transform(coarse.transform, positions.means, points, weights)))


@kernel
def _allowed(transforms: Floats) -> Flags:
    close = np.empty(len(transforms), np.bool_)
    for index in range(len(transforms)):
        change = 0.0
        for row in range(3):
            for col in range(2):
                change += (transforms[index, row, col] - (row == col)) ** 2
        close[index] = change < 2 * _ALLOWED_CHANGE**2
    return close


@kernel
def _match(candidates: Floats, strengths: Floats, confidence: Floats, least: float, points: Floats) -> Floats:
    """Move each of the (N, P, 2) `points` to its part's best inlier, if there is one. Returns their (N, P) weights."""
    poses, parts, ranks = strengths.shape
    weights = np.full((poses, parts), 0.1)  # a part without an inlier holds the pose weakly where it is
    for pose in range(poses):
        for part in range(parts):
            best = 0.0
            for rank in range(ranks):
                merit = strengths[pose, part, rank] + np.log(confidence[pose, part, rank] + 1e-300)
                if confidence[pose, part, rank] >= least and merit > best:
                    best = merit
                    weights[pose, part] = 1
                    for axis in range(2):
                        points[pose, part, axis] = candidates[pose, part, rank, axis]
    return weights


def ransac(coarse: CoarseParts, maps: CoarseMaps, settings: DetectSettings) -> Trials:
    """Score the transforms of random minimal sets of candidates (Kamarainen et al., Alg. 1)."""
    uniform = _uniform(settings.iterations, MINIMUM_POINTS[coarse.transform])
    drawn = _draw(coarse.positions.means, maps.candidates, plain(maps.strengths), uniform, settings.guided)
    transforms = fit_transform(coarse.transform, *drawn)
    if settings.guided:
        transforms[:, 0] = IDENTITY
    valid = allowed(transforms)
    transforms[~valid] = IDENTITY
    if settings.dense_scoring:
        scores = dense_scores(transforms, coarse.positions.means, maps.origins, coarse.level.size, coarse.support(maps))
    else:
        scores = np.array(list(map(partial(constellation_scores, coarse), transforms, maps.candidates, maps.strengths)))
    return Trials(transforms, np.where(valid, scores, -np.inf))


def constellation_scores(coarse: CoarseParts, transforms: Floats, candidates: Floats, strengths: Floats) -> Floats:
    """(T,) mean over the parts of the best candidate's confidence: the sum rule of Kamarainen et al., Eq. 3."""
    confidence = coarse.positions.confidence(in_object_space(transforms, candidates))
    return (confidence * np.isfinite(strengths)).max(axis=-1).mean(axis=-1)


@lru_cache(maxsize=4)
def _uniform(iterations: int, points: int) -> Floats:
    """The same random numbers for every proposal, so that a result does not depend on what else is in the image."""
    return np.random.default_rng(0).random((iterations, points))


@kernel
def _draw(means: Floats, candidates: Floats, strengths: Floats, uniform: Floats, guided: bool) -> tuple[Floats, Floats]:
    """(N, T, points, 2) mean positions of random parts, and the positions of one candidate of each.

    Candidates are drawn uniformly or, if `guided`, by the probability that each is its part.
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
                # Tempered, since a part's best candidate is wrong more often than its likelihood implies.
                weight = math.exp((strength - max(strengths[pose, part, 0], 0)) / 2) if guided else strength > -np.inf
                total += weight + 1e-12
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


def search_pairs(coarse: CoarseParts, maps: CoarseMaps, settings: DetectSettings) -> Trials:
    """Score the similarity of every two candidates of different parts (Riabchenko and Kamarainen, Alg. 4)."""
    present = np.isfinite(maps.strengths)
    parts, ranks = np.nonzero(present.any(axis=0))
    pairs = np.argwhere(parts[:, None] < parts)
    # The first trial is the identity, in case no pair is allowed.
    transforms = np.tile(IDENTITY, (len(present), len(pairs) + 1, 1, 1))
    scores = np.full(transforms.shape[:2], -np.inf)
    for pose, (candidates, strengths) in enumerate(zip(maps.candidates, maps.strengths, strict=True)):
        fits = fit_transform("similarity", coarse.positions.means[parts[pairs]], candidates[parts[pairs], ranks[pairs]])
        kept = np.flatnonzero(allowed(fits) & present[pose, parts[pairs], ranks[pairs]].all(axis=1))
        for some in np.array_split(kept, len(kept) * strengths.size // 1_000_000 + 1) if len(kept) else ():
            transforms[pose, some + 1] = fits[some]
            scores[pose, some + 1] = _log_probability(
                coarse, fits[some], candidates, strengths, settings.min_confidence
            )
    return Trials(transforms, scores)


def log_sum_over_subsets(log_terms: Floats) -> Floats:
    """The log of the sum over non-empty subsets of the product of their terms (Riabchenko and Kamarainen, Eq. 12)."""
    total = np.logaddexp(0, log_terms).sum(axis=-1)  # the sum is prod(1 + p) - 1
    with np.errstate(divide="ignore"):
        return total + np.log(-np.expm1(-total))


def _log_probability(
    coarse: CoarseParts, transforms: Floats, candidates: Floats, strengths: Floats, omit_below: float
) -> Floats:
    """Position times appearance of each part's best candidate (Riabchenko and Kamarainen, Eq. 11), over all subsets."""
    points = in_object_space(transforms, candidates)
    # A hidden part could be anywhere in an area of about one squared size: its density is 1.
    terms = np.where(
        coarse.positions.confidence(points) < omit_below,
        -np.inf,
        coarse.positions.log_density(points) + strengths,
    )
    return log_sum_over_subsets(terms.max(axis=-1))


SEARCHES = {"ransac": ransac, "pairs": search_pairs}


def align_near(parts: CoarseParts, pyramid: Pyramid, proposals: Poses, settings: DetectSettings) -> Poses:
    """For each proposal, the pose near it that the most parts agree on."""
    return _search(parts, parts.maps_near(pyramid, proposals, settings.candidates), 1, settings)


def align_everywhere(
    parts: CoarseParts, pyramid: Pyramid, area: Floats, pose_grid: PoseGrid, settings: DetectSettings
) -> Poses:
    """The best few hypotheses in the (2, 2) `area` for each pose, from each part's best candidates in the image."""
    found = []
    for window, shifts in _filterings(parts.level, pose_grid):
        for pose, logs in _shifted_maps(parts.level, pyramid, window, shifts):
            maps = parts.read(pose, logs[None], np.zeros((len(logs), 2)), settings.candidates)
            found.append(_search(parts, maps, settings.hypotheses, settings))
    poses = Poses.join(found)
    return poses[((poses.centres >= area[0]) & (poses.centres < area[1])).all(axis=1) & (poses.sizes > 0)]


def _search(parts: CoarseParts, maps: CoarseMaps, count: int, settings: DetectSettings) -> Poses:
    return best_poses(parts, maps, SEARCHES[settings.search](parts, maps, settings), count, settings.min_confidence)


def _filterings(level: Level, pose_grid: PoseGrid) -> Iterator[tuple[Floats, int]]:
    """The (2, 2) axes at which to filter, each with the number of larger sizes that row shifts then reach."""
    if pose_grid.clusters is not None:
        yield from ((axes, 0) for axes in pose_grid.clusters if abs(np.linalg.det(axes)) >= level.size**2 / 4)
        return
    ratio = level.descriptor.features.bank.k
    sizes = [size for size in pose_grid.sizes if size >= level.size / 2]
    for size in (size for size in sizes if size < sizes[0] * ratio):
        shifts = math.floor(math.log(1.1 * sizes[-1] / size, ratio))
        yield from ((Poses.turned(angle, size, mirrored).axes[0], shifts) for angle, mirrored in pose_grid.turns)


def _shifted_maps(level: Level, pyramid: Pyramid, axes: Floats, shifts: int) -> Iterator[tuple[Poses, Floats]]:
    """The parts' maps of the image, for an object with these axes and for one k, k^2, ... times larger.

    The image is filtered once, with extra low frequencies, and each larger size reads lower rows of the response
    matrix (Riabchenko and Kamarainen, Section 3). Each pose's origin is the first pixel of its maps.
    """
    features = level.descriptor.features
    bank = features.bank
    border = 2 * level.descriptor.reach
    window, grid = pyramid.covering(axes / level.size, margin=math.ceil((border + 2) * bank.k**shifts))
    field = replace(features, bank=replace(bank, m=bank.m + shifts)).at(pyramid, window, Grid(*grid))
    matrices = field.reshape(len(pyramid.pixels), bank.m + shifts, -1)
    for shift in range(shifts + 1):
        stride = bank.k**shift
        rows, cols = (np.arange(0, side - 0.5, stride).round().astype(np.intp) for side in grid)
        shifted = shift_frequencies(matrices, shift, bank.m).reshape(-1, *field.shape[1:])
        first = border / 2 * stride - (np.array([grid]) - 1) / 2
        maps = level.maps_of(np.ascontiguousarray(shifted[:, rows[:, None], cols]))
        yield Poses(window.place(first)[0], axes[None] * stride), maps
