"""Pairs of stored predictions and blind digitisations, and estimates with 90% intervals from a weighted sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from ...arrays import Flags, Floats, Integers, finite_mean
from ...geometry import size_of
from ...labels import ImageRef, Instance, Landmarks
from ...places import distances_between, outline_points
from ...shape.alignment import align_shapes
from ..comparison import Evaluation
from ..matching import match_objects, object_sizes
from ..measures import worst_errors
from ..shapes import compare_aligned, shared_points

# A small sample often has none of the rare large errors, and then underestimates both the mean and the variance.
# Student's nominal 95% interval makes up for that: `benchmarks/audit.py` measures how often it holds the truth.
_QUANTILE = 0.975
_TAIL = 0.05
# A group of two or three says little about its own variance, so the whole sample's counts as this many more.
_BORROWED = 4
_FEWEST_FOR_JACKKNIFE = 3
_MOST_BLOCKS = 50

BADLY_WRONG = 0.25
"""A result is badly wrong if a landmark or curve is off by more than this share of the size."""


class Estimate(NamedTuple):
    """A `value` and its 90% interval, from `low` to `high`. They are NaN where the sample is too small."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def estimate_mean(values: Floats, weights: Floats, members: Flags, *, positive: bool = False) -> Estimate:
    """The weighted mean of the `members` of a sample, without its NaN values.

    A `positive` quantity, such as an error, is skewed. Its interval is symmetric on a logarithmic scale.
    """
    known = np.isfinite(values)
    own = members & known
    if not own.any() or known.sum() < 2:
        return Estimate()
    value = float(np.average(values[own], weights=weights[own]))
    if positive and value == 0:
        return Estimate(0.0, 0.0, 0.0)
    borrowed = min(_BORROWED, known.sum() - own.sum())
    freedom = own.sum() - 1
    own_variance, whole_variance = (_variance(values[rows], weights[rows], positive) for rows in (own, known))
    variance = (freedom * own_variance + borrowed * whole_variance) / (freedom + borrowed)
    margin = _student(freedom + borrowed) * float(np.sqrt(variance / _effective_count(weights[own])))
    if positive:
        return Estimate(value, value / float(np.exp(margin)), value * float(np.exp(margin)))
    return Estimate(value, value - margin, value + margin)


def estimate_share(flags: Flags, weights: Floats) -> Estimate:
    """The weighted share of the `flags` that are set, with Clopper and Pearson's interval at the effective count."""
    if not len(flags):
        return Estimate()
    value = float(np.average(flags, weights=weights))
    count = _effective_count(weights)
    hits = value * count
    low = scipy.special.betaincinv(hits, count - hits + 1, _TAIL) if flags.any() else 0
    high = 1 if flags.all() else scipy.special.betaincinv(hits + 1, count - hits, 1 - _TAIL)
    return Estimate(value, float(low), float(high))


def jackknife_margins(statistics: Callable[[Integers], Floats], rows: Integers) -> Floats:
    """Half the interval of each of the `statistics` of some `rows`, from how they move as each row is left out.

    It includes the bias that the jackknife estimates. A large sample is left out in blocks.
    """
    whole = statistics(rows)
    if len(rows) < _FEWEST_FOR_JACKKNIFE:
        return np.full_like(whole, np.nan)
    count = min(len(rows), _MOST_BLOCKS)
    without = np.array([statistics(np.delete(rows, np.s_[start::count])) for start in range(count)])
    standard_errors = np.sqrt((count - 1) * without.var(axis=0))
    biases = (count - 1) * (without.mean(axis=0) - whole)
    return _student(count - 1) * standard_errors + np.abs(biases)


def _student(freedom: int) -> float:
    return float(scipy.special.stdtrit(freedom, _QUANTILE))


def _effective_count(weights: Floats) -> float:
    """Kish's effective sample size: how many equal weights would give a mean as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _variance(values: Floats, weights: Floats, relative: bool) -> float:
    if len(values) < 2:
        return 0.0
    variance = float(np.cov(values, aweights=weights))
    return variance / float(np.average(values, weights=weights)) ** 2 if relative else variance


class Pair(NamedTuple):
    """A `kept` specimen and what an `observer` digitised in its place, in one `session`.

    Unless they are `matched`, `blind` is the nearest object that the person saw, or None if there was none.
    """

    kept: Instance
    blind: Instance | None
    matched: bool
    group: str = ""
    observer: str = ""
    session: int = 0

    @classmethod
    def of(cls, landmarks: Landmarks, kept: Instance, digitised: Sequence[Instance]) -> "Pair":
        """Choose among the objects that were `digitised` in the specimen's image, as `evaluate` does."""
        if not digitised:
            return cls(kept, None, False)
        matches = match_objects(digitised, [kept], object_sizes(landmarks, digitised))
        nearest = int(distances_between([kept], digitised).argmin())
        return cls(kept, digitised[next(iter(matches), nearest)], bool(matches))


def identity_of(digitised: Instance) -> tuple[ImageRef, bytes]:
    """The same for every copy of one digitisation, whichever file it was read from."""
    return digitised.image, outline_points(digitised).tobytes()


class Accuracy(NamedTuple):
    """Estimates for unchecked results. As in `evaluate`, a result that matches no specimen counts only as badly wrong.

    Attributes
    ----------
    audited : int
        From how many specimens they come.
    error : Estimate
        The mean distance of landmarks and curves from the person's, as a share of the specimen's size.
    shape_error : Estimate
        The mean Procrustes distance from the person's shape.
    badly_wrong : Estimate
        The share that match no specimen, or have a landmark or curve off by more than a quarter of the size.
    variation_kept : Estimate
        The slope of predicted on digitised shape, along the first three principal components.
    size_bias : Estimate
        The mean of the predicted size over the digitised one, less 1.
    shape_bias : Estimate
        The distance between the two mean shapes beyond what chance gives, over the spread between specimens.
    """

    audited: int
    error: Estimate
    shape_error: Estimate
    badly_wrong: Estimate
    variation_kept: Estimate
    size_bias: Estimate
    shape_bias: Estimate


@dataclass(frozen=True, eq=False)
class Sample:
    """N `pairs`, with the (N,) `weights` that say how many specimens each stands for."""

    landmarks: Landmarks
    pairs: Sequence[Pair]
    weights: Floats

    def accuracy(self, group: str | None = None) -> Accuracy:
        """Of one group, or of all."""
        members = np.array([group in (None, pair.group) for pair in self.pairs], dtype=bool)
        kept, shape_bias = self._agreement(members)
        shaped, (hand, model) = self._shapes
        shape_errors, size_biases = np.full((2, len(self.pairs)), np.nan)
        if len(shaped):
            offsets = self._aligned[1] - self._aligned[0]
            shape_errors[shaped] = np.sqrt(finite_mean((offsets**2).sum(axis=-1), axis=1))
            size_biases[shaped] = size_of(model) / size_of(hand) - 1
        return Accuracy(
            audited=int(members.sum()),
            error=estimate_mean(finite_mean(self._errors, axis=1), self.weights, members, positive=True),
            shape_error=estimate_mean(shape_errors, self.weights, members, positive=True),
            badly_wrong=estimate_share(worst_errors(self._errors[members]) > BADLY_WRONG, self.weights[members]),
            variation_kept=kept,
            size_bias=estimate_mean(size_biases, self.weights, members),
            shape_bias=shape_bias,
        )

    @cached_property
    def evaluation(self) -> Evaluation:
        """The unweighted comparison of the pairs in which the person saw a specimen."""
        seen = [pair for pair in self.pairs if pair.blind is not None]
        truths = tuple(pair.blind for pair in seen if pair.blind is not None)
        return Evaluation(
            self.landmarks,
            truths,
            found=tuple(pair.kept if pair.matched else None for pair in seen),
            extra=tuple(pair.kept for pair in self.pairs if not pair.matched),
            images=len({pair.kept.image for pair in self.pairs}),
            lengths=object_sizes(self.landmarks, truths),
        )

    @cached_property
    def inflation(self) -> float:
        """How much wider the predicted shapes spread than the person's, through random errors; at least 1."""
        if self._aligned.shape[1] < 2:
            return 1.0
        hand, model = (np.nansum((shapes - finite_mean(shapes, axis=0)) ** 2) for shapes in self._aligned)
        return float(np.sqrt(model / hand)) if model > hand > 0 else 1.0

    @cached_property
    def _errors(self) -> Floats:
        """(N, L + C) relative errors; infinite where the result lacks what the person placed."""
        errors = np.full((len(self.pairs), len(self.landmarks) + len(self.landmarks.curves)), np.inf)
        if (seen := np.array([pair.blind is not None for pair in self.pairs])).any():
            errors[seen] = self.evaluation.all_errors_px / self.evaluation.lengths[:, None]
        return errors

    @cached_property
    def _shapes(self) -> tuple[Integers, Floats]:
        """Which M pairs share enough points for a shape, and those (2, M, P, 2) points, by hand and by model."""
        matched = {at: (pair.blind, pair.kept) for at, pair in enumerate(self.pairs) if pair.blind and pair.matched}
        usable, points = shared_points(self.landmarks, list(matched.values()))
        return np.array(list(matched), dtype=int)[usable], points

    @cached_property
    def _aligned(self) -> Floats:
        _, points = self._shapes
        return align_shapes(np.concatenate(points)).reshape(points.shape) if points.size else points

    def _agreement(self, members: Flags) -> tuple[Estimate, Estimate]:
        """The variation kept, and the bias in shape."""
        shaped, _ = self._shapes
        weights = self.weights[shaped]

        def statistics(rows: Integers) -> Floats:
            hand, model = self._aligned[:, rows]
            found = compare_aligned(hand, model, weights[rows])
            return np.full(3, np.nan) if found is None else np.array(found)

        rows = np.flatnonzero(members[shaped])
        kept_margin, bias_margin, _ = jackknife_margins(statistics, rows).tolist()
        if np.isnan(kept_margin):
            return Estimate(), Estimate()
        kept, distance, chance = statistics(rows).tolist()
        # Random errors alone put two means of few shapes some way apart, and the distance cannot be known more closely.
        bias = max(distance**2 - chance**2, 0) ** 0.5
        bias_margin = max(bias_margin, chance)
        return (
            Estimate(kept, max(kept - kept_margin, min(kept, 0.0)), kept + kept_margin),
            Estimate(bias, max(bias - bias_margin, 0.0), bias + bias_margin),
        )
