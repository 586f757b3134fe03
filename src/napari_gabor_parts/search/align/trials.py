"""What RANSAC and the pair search share: the prior on transforms, and turning the best trials into poses."""

from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats
from ...geometry import Frames, apply, fit_transform, pull_back
from ..suppress import distinct
from .parts import CoarseMaps, CoarseParts

# How far a trial may turn, scale and shear the frame that its parts were seen in.
_ALLOWED_CHANGE = 0.4
# Parts with no candidate hold the pose loosely where it is.
_UNMATCHED_WEIGHT = 0.1
_DISTINCT = 0.3


class Trials(NamedTuple):
    """(N, T, 3, 3) transforms from the object space into each of N frames, and (N, T) scores; -inf if not allowed."""

    transforms: Floats
    scores: Floats


def allowed(transforms: Floats) -> Flags:
    """The prior over transforms: which keep close to the pose that is being searched."""
    change = transforms[..., :2] - np.eye(3, 2)
    return np.einsum("...ij,...ij->...", change, change) < 2 * _ALLOWED_CHANGE**2


def in_object_space(transforms: Floats, candidates: Floats) -> Floats:
    """(T, P, C, 2): the (P, C, 2) or (T, P, C, 2) candidates, as each of T transforms sees them."""
    shape = (len(transforms), *candidates.shape[-3:])
    return pull_back(transforms, np.broadcast_to(candidates, shape).reshape(len(transforms), -1, 2))[0].reshape(shape)


def best_poses(coarse: CoarseParts, seen: CoarseMaps, trials: Trials, count: int, min_confidence: float) -> Frames:
    """The best trial of each frame, or the `count` best distinct ones of a single frame, fitted to their inliers."""
    if count == 1:
        frames = np.arange(len(trials.scores))
        chosen = trials.scores.argmax(axis=1)
    else:
        order = np.argsort(-trials.scores[0], kind="stable")[: np.isfinite(trials.scores).sum()]
        chosen = order[distinct(Frames.of(trials.transforms[0, order]), _DISTINCT, len(order), 0, count)]
        frames = np.zeros_like(chosen)
    if not len(chosen):
        return seen.frames[:0]
    transforms = trials.transforms[frames, chosen]
    candidates = seen.candidates[frames]
    positions = coarse.positions

    confidence = positions.confidence(in_object_space(transforms, candidates))
    merit = np.where(confidence >= min_confidence, seen.strengths[frames] + np.log(confidence + 1e-300), -np.inf)
    inlier = merit.max(axis=2) > 0
    matched = candidates[np.arange(len(frames))[:, None], np.arange(len(positions.means)), merit.argmax(axis=2)]
    points = np.where(inlier[..., None], matched, apply(transforms, positions.means))
    weights = np.where(inlier, 1, _UNMATCHED_WEIGHT) / positions.variances
    return seen.frames[frames].then(Frames.of(fit_transform(coarse.transform, positions.means, points, weights)))
