"""What RANSAC and the pair search share: the prior on transforms, and turning the best trials into poses."""

from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats
from ...compiled import kernel
from ...geometry import Poses, apply, fit_transform, pull_back
from ..suppress import distinct
from .parts import CoarseMaps, CoarseParts

# How far a trial may turn, scale and shear the pose that its parts were seen in.
_ALLOWED_CHANGE = 0.4
# Parts with no candidate hold the pose loosely where it is.
_UNMATCHED_WEIGHT = 0.1
_DISTINCT = 0.3


class Trials(NamedTuple):
    """(N, T, 3, 3) transforms from the object space into each of N poses, and (N, T) scores; -inf if not allowed."""

    transforms: Floats
    scores: Floats


def allowed(transforms: Floats) -> Flags:
    """The prior over transforms: which keep close to the pose that is being searched."""
    return _allowed(transforms.reshape(-1, 3, 3)).reshape(transforms.shape[:-2])


def in_object_space(transforms: Floats, candidates: Floats) -> Floats:
    """(T, P, C, 2): the (P, C, 2) or (T, P, C, 2) candidates, as each of T transforms sees them."""
    parts, ranks, _ = candidates.shape[-3:]
    return pull_back(transforms, candidates.reshape(-1, parts * ranks, 2))[0].reshape(-1, parts, ranks, 2)


def best_poses(coarse: CoarseParts, seen: CoarseMaps, trials: Trials, count: int, min_confidence: float) -> Poses:
    """The best trial of each pose, or the `count` best distinct ones of a single pose, fitted to their inliers."""
    if count == 1:
        poses = np.arange(len(trials.scores))
        chosen = trials.scores.argmax(axis=1)
    else:
        order = np.argsort(-trials.scores[0], kind="stable")[: np.isfinite(trials.scores).sum()]
        chosen = order[distinct(Poses.of(trials.transforms[0, order]), _DISTINCT, len(order), 0, count)]
        poses = np.zeros_like(chosen)
    if not len(chosen):
        return seen.poses[:0]
    transforms = trials.transforms[poses, chosen]
    candidates = seen.candidates[poses]
    positions = coarse.positions

    confidence = positions.confidence(in_object_space(transforms, candidates))
    points = apply(transforms, positions.means)
    weights = _match(candidates, seen.strengths[poses], confidence, min_confidence, points) / positions.variances
    return seen.poses[poses].then(Poses.of(fit_transform(coarse.transform, positions.means, points, weights)))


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
    weights = np.full((poses, parts), _UNMATCHED_WEIGHT)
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
