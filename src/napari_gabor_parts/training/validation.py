"""Cross-validation of the landmarks: the errors, the calibration of confidence, and suspect labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..appearance.level import Level
from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, finite_mean
from ..curves import curve_slices, nearest_points
from ..geometry import Poses, pull_back
from ..labels import Landmarks
from ..progress import Progress
from ..search.fit.refinement import Estimate, refine
from ..search.fit.uncertainty import Uncertainty
from ..shape.constellation import Constellation
from .examples import Examples, jittered
from .gallery import Gallery
from .parts import TrainedParts
from .screening import Slip

WILD = 0.5
"""An error counts for at most this share of the object's size."""

# A label is doubted when the model puts the landmark this many usual errors away, and this share of the size.
_DOUBTED_ERRORS = 6.0
_DOUBTED_SIZES = 0.05
_LEAST_UNUSUAL = 1.5
_POSE_ERROR = 0.03


class LocalModel(NamedTuple):
    """What refinement needs."""

    constellation: Constellation
    levels: tuple[Level, ...]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The `whole` model, and for some groups the one that was trained `without` them.

    `tested` are the labelled objects, and `held` says which of them those models have not seen.
    """

    whole: LocalModel
    without: dict[int, LocalModel]
    tested: Examples
    held: Flags

    @classmethod
    def of(cls, constellation: Constellation, parts: TrainedParts, examples: Examples, on_curves: int) -> Self:
        without: dict[int, LocalModel] = {}
        for fold, levels in zip(parts.folds, parts.held_out, strict=True):
            rest = examples[np.delete(np.arange(len(examples)), fold)]
            model = LocalModel(constellation.refitted(rest.shapes, rest.count, on_curves), levels)
            without |= dict.fromkeys(examples.groups[fold].tolist(), model)
        held = np.isin(examples.originals, np.concatenate(parts.folds))
        return cls(LocalModel(constellation, parts.levels), without, examples[examples.originals], held)

    def model_for(self, group: int) -> LocalModel:
        return self.without.get(group, self.whole)

    def fit(self, group: int, pyramid: Pyramid, pose: Poses) -> Estimate:
        """Refine a pose from the mean shape."""
        constellation, levels = self.model_for(group)
        return refine(constellation, levels, pyramid, pose.place(constellation.mean)[0], pose)

    def fit_objects(self, gallery: Gallery, progress: Progress) -> list[Estimate]:
        """Each labelled object, from a pose as rough as the search gives."""
        rough = jittered(self.tested.poses, 2, _POSE_ERROR, np.random.default_rng(0))[1::2]
        estimates: list[Estimate] = []
        for image in np.unique(self.tested.images):
            progress("Cross-validating", len(estimates), len(self.tested))
            pyramid = gallery[image]
            for at in np.flatnonzero(self.tested.images == image):
                estimates.append(self.fit(self.tested.groups[at], pyramid, rough[at]))
        return estimates


@dataclass(frozen=True, eq=False)
class Validation:
    """Held-out `estimates` of the `tested` objects, beside their (N, P, 2) `truth`.

    A semilandmark may slide, so its truth is the nearest place on its traced curve.
    """

    tested: Examples
    estimates: Sequence[Estimate]
    truth: Floats

    @classmethod
    def of(cls, tested: Examples, estimates: Sequence[Estimate], landmarks: Landmarks) -> Self:
        truth = tested.points.copy()
        for curve, own in curve_slices(landmarks).items():
            for points, estimate in zip(truth, estimates, strict=True):
                points[own] = nearest_points(estimate.points[own], points[own], curve.closed)
        return cls(tested, estimates, truth)

    def only(self, which: Flags) -> Self:
        estimates = [self.estimates[at] for at in np.flatnonzero(which).tolist()]
        return type(self)(self.tested[which], estimates, self.truth[which])

    @property
    def found(self) -> Floats:
        return np.array([estimate.points for estimate in self.estimates])

    @property
    def errors_px(self) -> Floats:
        """(N, P), NaN where there is no label."""
        return np.linalg.norm(self.found - self.truth, axis=-1)

    @property
    def errors(self) -> Floats:
        """(N, P) in units of the object's size."""
        return self.errors_px / self.tested.poses.sizes[:, None]

    @property
    def mean_error(self) -> float:
        return float(finite_mean(np.minimum(self.errors, WILD)))

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(finite_mean(np.minimum(self.errors, WILD) ** 2)))

    def variation_kept(self, constellation: Constellation) -> float:
        """The slope of the found shapes on the true ones, about their means: 0 if all get the mean shape."""
        mirrored = self.tested.poses.mirrored
        found = np.where(np.isnan(self.truth), np.nan, self.found)
        true, found = (constellation.poses_of(each, mirrored).locate(each) for each in (self.truth, found))
        true, found = (np.nan_to_num(each - constellation.mean) for each in (true, found))
        return float((true * found).sum() / ((true**2).sum() + 1e-12))

    def uncertainty(self, manual: Flags) -> Uncertainty:
        """Calibrated on the points that a person placed, if there are any. `manual` has a row for every object."""
        by_hand = np.where(manual[self.tested.objects, :, None], self.truth, np.nan)
        return Uncertainty.fit(self.estimates, by_hand if np.isfinite(by_hand).any() else self.truth)

    def usual_distance(self, held_out: HeldOut) -> float:
        """The `Constellation.worst_distance` that few ordinary objects pass."""
        distances = [
            held_out.model_for(group).constellation.worst_distance(pull_back(each.pose.matrices()[0], each.points)[0])
            for group, each in zip(self.tested.groups, self.estimates, strict=True)
        ]
        return max(1.5 * float(np.quantile(distances, 0.8)), _LEAST_UNUSUAL)

    def doubted(self, judged: Flags) -> list[Slip]:
        """Those of the (N, P) `judged` labels that lie far from the model's own estimate."""
        far = judged & is_doubtful(self.errors, np.ma.median(np.ma.masked_invalid(self.errors), axis=0).filled(np.nan))
        furthest = np.where(far, self.errors_px, 0).max(axis=1)
        return [
            Slip(
                int(self.tested.objects[at]),
                tuple(np.flatnonzero(far[at]).tolist()),
                f"up to {furthest[at]:.0f} px from the model's own estimate",
            )
            for at in np.flatnonzero(far.any(axis=1))
        ]


def is_doubtful(errors: Floats, usual: Floats) -> Flags:
    """Which of the (N, L) distances between label and model, in sizes, are far beyond each landmark's `usual`."""
    return errors > np.maximum(_DOUBTED_ERRORS * np.fmax(usual, np.nanmedian(usual)), _DOUBTED_SIZES)
