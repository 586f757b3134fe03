"""Telling the user what training found and chose."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, finite_mean
from ..curves import neighbours_along, point_names
from ..labels import Landmarks
from ..report import Suspect, TrainingReport
from ..search.fit.landmarks import LandmarkFitter
from .chain.component import TrainedChain
from .component import Trained
from .screening import Slip

# In nats, summed over the levels. On average, correct landmarks stand out from their surroundings by more.
_LEAST_INFORMATION = 0.45
# Where the coarse parts show this many nats, correct landmarks show about as many at their two coarsest levels.
# Misplaced ones show under half.
_CLEAR_PARTS = 0.5
_LEAST_SHARE_OF_COARSE = 0.6
_FEWEST_JUDGED = 5
# A landmark that varies by less than this share of the size is expected where the model puts it.
_STABLE = 0.15


def report_on(trained: Sequence[Trained | TrainedChain], landmarks: Landmarks, warnings: list[str]) -> TrainingReport:
    """One report on all the components."""
    misplaced = [each for each in trained if isinstance(each, Trained) and _seems_misplaced(each)]
    suspects = [*map(_worst_object, misplaced), *(suspect for each in trained for suspect in _suspects(each))]
    warnings = warnings + [
        "The images show little in common at the labelled points, so the labels may not lie on these images. "
        f"Look at {_worst_object(each).image}: they may be flipped, shifted, scaled or another image's."
        for each in misplaced
    ]
    curves = [curve.name for curve in landmarks.curves]
    classes = dict.fromkeys(each.subject.class_name for each in trained)
    return TrainingReport(
        *_mean_errors(trained, landmarks.names, on_curves=False),
        *_mean_errors(trained, curves, on_curves=True),
        tuple(suspects),
        " ".join(_choice([each for each in trained if each.subject.class_name == name]) for name in classes),
        tuple(warnings),
    )


def _mean_errors(
    trained: Sequence[Trained | TrainedChain], names: Sequence[str], on_curves: bool
) -> tuple[Floats, Floats]:
    """Of each name, in pixels and in % of the size, over all the components that have it."""
    pooled = {name: [np.full((2, 1), np.nan)] for name in names}
    for each in trained:
        for at, name in enumerate(point_names(each.subject.landmarks)):
            if (at >= len(each.subject.landmarks)) == on_curves:
                pooled[name].append(each.errors[..., at] * [[1], [100]])
    pixels, percent = np.reshape([finite_mean(np.hstack(pooled[name]), axis=1) for name in names], (-1, 2)).T
    return pixels, percent


def _choice(views: list[Trained | TrainedChain]) -> str:
    kinds = " and ".join(dict.fromkeys(map(_kind, views)))
    split = f", in {len(views)} components for appearances that differ too much for one" if len(views) > 1 else ""
    name = views[0].subject.class_name
    sentence = f"{name}: learnt as {kinds}{split}." if name else f"Learnt as {kinds}{split}."
    if any(isinstance(each, Trained) and each.component.pose_prior.has_twin for each in views):
        sentence += " Mirror images were left unlabelled, and so are not searched for."
    return sentence


def _kind(trained: Trained | TrainedChain) -> str:
    if isinstance(trained, TrainedChain):
        either_way = ", from either end" if trained.component.calibration.direction_weight is None else ""
        return f"a body that bends, which is traced along its midline{either_way}"
    fitter = trained.component.fitter
    if not isinstance(fitter, LandmarkFitter):
        return "a box"
    if fitter.articulation is None:
        return "a rigid object, whose points stay near their usual places"
    return "an articulated object, whose points are searched for wherever they can be"


def _suspects(trained: Trained | TrainedChain) -> list[Suspect]:
    objects = trained.subject.objects
    names = point_names(trained.subject.landmarks)
    slips = trained.slips if isinstance(trained, TrainedChain) else [*trained.aligned.slips, *_doubted(trained)]
    return [
        Suspect(*objects[slip.example], tuple(dict.fromkeys(names[at] for at in slip.landmarks)), slip.reason)
        for slip in sorted(slips)
    ]


def _doubted(trained: Trained) -> list[Slip]:
    """Labels that the model contradicts, among those that it can be expected to place."""
    if trained.checks is None:
        return []
    constellation = trained.checks.held_out.whole.constellation
    everything = trained.checks.everything
    stable = np.trace(constellation.spread, axis1=1, axis2=2) < _STABLE**2
    # A line through a few semilandmarks cuts corners, by up to half the gap between two.
    next_points = constellation.mean[neighbours_along(trained.subject.landmarks)[:, 1]]
    judged = stable & (everything.errors > np.linalg.norm(next_points - constellation.mean, axis=1) / 2)
    for limb in trained.aligned.limbs:
        judged[limb.example, limb.landmarks] = False
    return everything.doubted(judged)


def _seems_misplaced(trained: Trained) -> bool:
    """Whether the held-out landmarks show nothing, or little beside the whole object that they lie on or near."""
    if trained.checks is None or len(trained.log_odds) < _FEWEST_JUDGED:
        return False
    component = trained.component
    typical = np.array([level.typical for level in component.fitter.levels])
    if typical.sum(axis=0).mean() < _LEAST_INFORMATION:
        return True
    coarse = np.median(component.parts.level.typical)
    landmarks = np.median(typical[:2], axis=1).mean()
    return bool(coarse > _CLEAR_PARTS and landmarks < _LEAST_SHARE_OF_COARSE * coarse)


def _worst_object(trained: Trained) -> Suspect:
    worst = min(trained.log_odds, key=trained.log_odds.__getitem__)
    return Suspect(*trained.subject.objects[worst], (), "the labels may not lie on this image")
