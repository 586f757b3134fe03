"""Comparing shapes for morphometrics: the variation that a model keeps, its bias, and a person's repeatability.

Shapes are (N, P, 2) points, NaN where missing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Integers, finite_mean
from ..exports.configurations import comparable, most_numerous, seen_points, with_semilandmarks
from ..geometry import size_of
from ..labels import Instance, Labels, Landmarks
from ..shape.alignment import align, align_shapes

COMPONENTS = 3
"""Along how many principal components the variation is compared. Later ones are mostly clicking error."""
FEWEST_POINTS = 3
"""A shape needs this many."""
# At size 1. Shapes that differ by less differ only by rounding.
_NEGLIGIBLE = 1e-6


class Agreement(NamedTuple):
    """The same objects by hand and by model, after Procrustes alignment.

    Attributes
    ----------
    kept : float
        The slope of predicted on manual scores, along the manual shapes' first principal components. It is 0 for a
        model that always gives the mean shape, and clicking error holds it below 1.
    bias : float
        The distance between the two mean shapes, over the root-mean-square distance of manual shapes from theirs.
    chance_bias : float
        What `bias` would be for so few objects if the errors were random.
    size_bias : float
        The mean of the predicted size over the manual one, less 1.
    """

    kept: float
    bias: float
    chance_bias: float
    size_bias: float


def configurations(landmarks: Landmarks, *sets: Sequence[Instance]) -> Floats:
    """(sets, M, P, 2) the landmarks and semilandmarks of as many objects in each set, inferred ones included.

    They are NaN outside the first set's `most_numerous` objects.
    """
    objects = tuple(replace(instance, inferred=None) for instances in sets for instance in instances)
    flat = with_semilandmarks(Labels(landmarks, objects))
    points = seen_points(flat).reshape(len(sets), len(sets[0]), len(flat.landmarks), 2)
    rows, _ = most_numerous(replace(flat, instances=flat.instances[: len(sets[0])]))
    points[:, ~np.isin(np.arange(len(sets[0])), rows)] = np.nan
    return points[:, :, np.isfinite(points).any(axis=(0, 1, 3))]


def shared_points(landmarks: Landmarks, pairs: Sequence[tuple[Instance, Instance]]) -> tuple[Flags, Floats]:
    """Which (labelled, predicted) pairs share enough points for a shape, and the (2, M, P, 2) points of those."""
    if not pairs:
        return np.empty(0, bool), np.empty((2, 0, 0, 2))
    both = configurations(landmarks, *zip(*pairs, strict=True))
    shared = np.isfinite(both[0, ..., 0] + both[1, ..., 0])
    usable = shared.sum(axis=1) >= FEWEST_POINTS
    return usable, np.where(shared[..., None], both, np.nan)[:, usable]


def aligned_offsets(truths: Labels, found: Floats) -> tuple[Floats, Floats]:
    """The mean shape at size 1, and the errors of the `found` points in pixels, turned to lie as it does.

    Classes with different landmarks are aligned apart. A landmark that they share has its place in the largest.
    """
    points = np.array([truth.points for truth in truths.instances])
    mean = np.full((len(truths.landmarks), 2), np.nan)
    offsets = np.full_like(points, np.nan)
    for rows, columns in sorted(comparable(truths), key=lambda group: len(group[0])):
        rows = rows[np.isfinite(points[rows, :, 0]).sum(axis=1) >= 2]
        rows = rows[size_of(points[rows]) > 0]
        if len(rows):
            own = np.ix_(rows, columns)
            alignment = align(points[own], weighted=False)
            poses = alignment.poses
            offsets[own] = (poses.locate(found[own]) - poses.locate(points[own])) * poses.sizes[:, None, None]
            mean[columns] = alignment.mean
    return mean, offsets


def agreement(hand: Floats, model: Floats) -> Agreement | None:
    """Compare two sets of shapes with the same points missing. None if the manual ones do not vary."""
    aligned = align_shapes(np.concatenate([hand, model])).reshape(2, *hand.shape)
    of_shapes = compare_aligned(aligned[0], aligned[1], np.ones(len(hand)))
    return of_shapes and Agreement(*of_shapes, float(np.mean(size_of(model) / size_of(hand)) - 1))


def compare_aligned(hand: Floats, model: Floats, weights: Floats) -> tuple[float, float, float] | None:
    """The first three figures of `Agreement`, for aligned shapes with weights. None if `hand` does not vary."""
    if len(hand) < 2:
        return None
    shares = weights / weights.sum()
    both = np.array([hand, model]).reshape(2, len(hand), -1)
    known = np.isfinite(both[0]) * shares[:, None]
    means = np.nansum(both * known, axis=1) / np.maximum(known.sum(axis=0), _NEGLIGIBLE**2)
    # Scaled so that sums of squares are unbiased weighted variances.
    true, found = np.nan_to_num(both - means[:, None]) * np.sqrt(shares / (1 - shares @ shares))[:, None]
    spread = np.linalg.norm(true)
    if spread < _NEGLIGIBLE:
        return None
    axes = np.linalg.svd(true, full_matrices=False)[2][:COMPONENTS].T
    kept = ((true @ axes) * (found @ axes)).sum() / ((true @ axes) ** 2).sum()
    by_chance = np.linalg.norm(found - true) * np.linalg.norm(shares)
    return float(kept), float(np.linalg.norm(means[1] - means[0]) / spread), float(by_chance / spread)


def repeatability_of(landmarks: Landmarks, specimens: Sequence[Sequence[Instance]]) -> float:
    """The `repeatability` of specimens, each given as one or more digitisations."""
    if not specimens:
        return np.nan
    (shapes,) = configurations(landmarks, [digitised for specimen in specimens for digitised in specimen])
    numbers = np.repeat(np.arange(len(specimens)), list(map(len, specimens)))
    usable = np.isfinite(shapes[..., 0]).sum(axis=1) >= FEWEST_POINTS
    return repeatability(shapes[usable], numbers[usable])


def repeatability(shapes: Floats, specimens: Integers) -> float:
    """The share of the variance in shape that lies between specimens, and not between digitisations of one.

    This is the intraclass correlation of a one-way Procrustes ANOVA, in which `specimens` (N,) says which specimen
    each shape is of. It is NaN without two specimens and a repeat.
    """
    _, groups, counts = np.unique(specimens, return_inverse=True, return_counts=True)
    if not 1 < len(counts) < len(shapes):
        return np.nan
    aligned = align_shapes(shapes).reshape(len(shapes), -1)
    means = np.array([finite_mean(aligned[groups == group], axis=0) for group in range(len(counts))])
    within = np.nansum((aligned - means[groups]) ** 2) / (len(shapes) - len(counts))
    between = np.nansum((means[groups] - finite_mean(aligned, axis=0)) ** 2) / (len(counts) - 1)
    typical_count = (len(shapes) - (counts**2).sum() / len(shapes)) / (len(counts) - 1)
    variance = max(between - within, 0) / typical_count
    return float(variance / (variance + within)) if variance + within > _NEGLIGIBLE**2 else np.nan
