"""Pairs of stored predictions and blind digitisations, and the estimates that follow from a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Integers, finite_mean
from ...geometry import size_of
from ...labels import ImageRef, Instance, Landmarks
from ...places import distances_between, outline_points
from ...shape.alignment import align_shapes
from ..comparison import Evaluation
from ..matching import match_objects, object_sizes
from ..measures import worst_errors
from ..shapes import compare_aligned, shared_points
from . import intervals
from .intervals import Estimate

BADLY_WRONG = 0.25
"""A result is badly wrong if a landmark or curve is off by more than this share of the size."""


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
        return Accuracy(
            audited=int(members.sum()),
            error=intervals.mean(finite_mean(self._errors, axis=1), self.weights, members, positive=True),
            shape_error=intervals.mean(self._shape_errors, self.weights, members, positive=True),
            badly_wrong=intervals.share(self._badly_wrong[members], self.weights[members]),
            variation_kept=kept,
            size_bias=intervals.mean(self._size_ratios - 1, self.weights, members),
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
    def _badly_wrong(self) -> Flags:
        return worst_errors(self._errors) > BADLY_WRONG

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

    @cached_property
    def _shape_errors(self) -> Floats:
        hand, model = self._aligned
        return self._of_pairs(np.sqrt(finite_mean(((model - hand) ** 2).sum(axis=-1), axis=1)))

    @cached_property
    def _size_ratios(self) -> Floats:
        _, (hand, model) = self._shapes
        return self._of_pairs(size_of(model) / size_of(hand) if len(hand) else np.empty(0))

    def _of_pairs(self, of_shapes: Floats) -> Floats:
        values = np.full(len(self.pairs), np.nan)
        values[self._shapes[0]] = of_shapes
        return values

    def _agreement(self, members: Flags) -> tuple[Estimate, Estimate]:
        """The variation kept, and the bias in shape."""
        shaped, _ = self._shapes
        weights = self.weights[shaped]

        def statistics(rows: Integers) -> Floats:
            hand, model = self._aligned[:, rows]
            found = compare_aligned(hand, model, weights[rows])
            return np.full(3, np.nan) if found is None else np.array(found)

        rows = np.flatnonzero(members[shaped])
        kept_margin, bias_margin, _ = intervals.jackknife_margins(statistics, rows).tolist()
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
