"""Learning the score, and so the threshold and the prior on poses, from searches of held-out images."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Flags, Floats, Integers
from ..geometry import Poses
from ..logistic import fit_logistic
from ..search.component import gather_evidence
from ..search.score import TYPICAL, Evidence, Scorer, with_landmarks
from ..search.suppress import overlapping, suppress
from ..settings import DetectSettings
from ..shape.poses import PosePrior
from .examples import evenly
from .fitting import Fitting
from .mining import Miner, Windows
from .verifier import Scenes

# The mean and deviation of the prior on each weight. Those of the landmarks are reduced if clutter matches them.
_PRIOR = {
    Evidence.MARGIN: (12.0, 2.0),
    Evidence.MATCH: (10.0, 0.5),
    Evidence.HIDDEN: (-10.0, 0.5),
    Evidence.OUTSIDE: (-12.0, 1.0),
    Evidence.SIZE_NOVELTY: (-4.0, 0.3),
    Evidence.UNSEEN_POSE: (-3.5, 1.5),
    Evidence.SCENE: (0.0, 2.7),
}
# Real clutter matches landmarks better than synthetic clutter does, so the weight falls steeply with the gap.
_MATCH_POWER = 4
# The prior on a typical object's log odds, before its landmarks add theirs. It sets a low threshold, which admits half-
# hidden objects. Wrong poses in the training data then raise it.
_TYPICAL_LOG_ODDS = 14.0, 4.0
# Users bring many more images than training has, so each case stands for several.
_CLUTTER_COUNT = 32.0
_WRONG_COUNT = 2.0
_OBJECT_COUNT = 5.0
_SEARCHED_IMAGES = 10
_KEPT_IN_CLUTTER = 4
# A wrong pose that beats this share of the objects is one that nobody labelled, and no threshold could drop it.
_UNLABELLED_QUANTILE = 0.25
# The margin that an object loses when half of it is hidden, which no training image need show.
_OCCLUSION = 0.3
_LEAST_SCENE_WEIGHT = 1.5
_BEFORE_FITTING = np.array([_PRIOR[column][0] for column in Evidence])


@dataclass(frozen=True, eq=False)
class Scoring:
    """The scorer and its pruning margin.

    Held out, it gives each labelled object the log odds `held_out`, and passes so many wrong poses on the images.
    """

    scorer: Scorer
    pruning_margin: float
    held_out: dict[int, float]
    false_alarms: int


def train_scorer(
    miner: Miner, prior: PosePrior, scenes: Scenes, windows: Windows, margins: Floats, fitting: Fitting
) -> Scoring:
    """Fit to the objects, given each one's held-out estimate, and to the strongest wrong poses of some images."""
    evidence = np.empty((len(margins), len(Evidence)))
    counts = np.zeros(len(margins))
    images = np.unique(windows.images)
    searched = {*images[images < 0], *evenly(images[images >= 0], _SEARCHED_IMAGES)}
    for image in images:
        rows = np.flatnonzero(windows.images == image)
        pyramid = miner.pyramid(image)
        poses = windows.poses[rows]
        evidence[rows] = gather_evidence(margins[rows], poses, pyramid, prior, miner.extent, DetectSettings())
        evidence[rows, Evidence.SCENE] = scenes.held_out_likeness(pyramid, poses, windows.groups[rows])
        for row in _strongest(miner, windows, rows[~windows.is_object[rows]], evidence) if image in searched else ():
            estimate = fitting.fit(windows.groups[row], pyramid, windows.poses[row])
            evidence[row] = with_landmarks(evidence[row], estimate)
            # A fit may slide from a wrong pose into the right one.
            if miner.examples.on(image).is_wrong(estimate.pose, miner.extent.samples)[0]:
                counts[row] = _CLUTTER_COUNT if image < 0 else _WRONG_COUNT
    # Clutter comes in every pose, and a symmetric example's mirror image is as usual as the example.
    evidence[windows.images < 0, Evidence.SIZE_NOVELTY] = 0
    evidence[windows.is_object | (windows.images < 0), Evidence.UNSEEN_POSE] = 0
    objects = {number: windows.objects == number for number in np.unique(windows.objects[windows.is_object]).tolist()}
    for number, own in objects.items():
        evidence[own] = with_landmarks(evidence[own], fitting.estimates[number])
        counts[own] = _OBJECT_COUNT * min(1, _SEARCHED_IMAGES / len(np.unique(miner.examples.images))) / own.sum()

    used = counts > 0
    scorer = fit_scorer(evidence[used], windows.is_object[used], windows.images[used] < 0, counts[used])
    right = evidence[windows.is_object]
    gains = scorer.log_odds(right) - scorer.log_odds(scorer.before_fitting(right))
    margin = float(np.quantile(gains, 0.9).clip(0)) + _OCCLUSION * scorer.slope
    held_out = {number: float(scorer.log_odds(evidence[own]).max()) for number, own in objects.items()}
    wrong = evidence[used & ~windows.is_object & (windows.images >= 0)]
    return Scoring(scorer, margin, held_out, int((scorer.log_odds(wrong) > 0).sum()))


def fit_scorer(evidence: Floats, is_object: Flags, is_clutter: Flags, counts: Floats) -> Scorer:
    """The regularised logistic model of (N, E) evidence, each row of which stands for `counts` cases."""
    clutter = np.median(evidence[is_clutter], axis=0) if is_clutter.any() else TYPICAL
    gaps = np.median(evidence[is_object], axis=0) - clutter
    weights, deviations = np.array([_PRIOR[column] for column in Evidence]).T
    weights[Evidence.MATCH] *= np.clip(gaps[Evidence.MATCH], 0, 1) ** _MATCH_POWER
    weights[Evidence.HIDDEN] *= np.clip(-gaps[Evidence.HIDDEN], 0, 1)
    # Landmarks outside the image count as hidden already.
    weights[Evidence.OUTSIDE] -= weights[Evidence.HIDDEN]
    used = is_object | (evidence @ weights < np.quantile(evidence[is_object] @ weights, _UNLABELLED_QUANTILE))
    design = np.column_stack([evidence - TYPICAL, np.ones(len(evidence))])
    typical, deviation = _TYPICAL_LOG_ODDS
    prior = np.append(weights, typical + weights[Evidence.MATCH]), np.append(deviations, deviation)
    fitted = fit_logistic(design[used], is_object[used], counts[used], *prior)
    # The scene context may only raise the score, and is dropped unless held-out objects need it.
    if fitted[Evidence.SCENE] < _LEAST_SCENE_WEIGHT:
        design[:, Evidence.SCENE] = 0
        fitted = fit_logistic(design[used], is_object[used], counts[used], *prior)
    offset = float(fitted[-1] - fitted[:-1] @ TYPICAL)
    return Scorer(fitted[:-1], offset, min(float(clutter[Evidence.MATCH]), 1), float(clutter[Evidence.HIDDEN]))


def _strongest(miner: Miner, windows: Windows, rows: Integers, evidence: Floats) -> Integers:
    """The best wrong poses among the `rows` of one image.

    One that lies on an object loses to the right pose whatever the threshold, so it counts only in an unseen pose.
    """
    if not len(rows):
        return rows
    image = windows.images[rows[0]]
    objects = miner.examples.on(image)
    ellipses = Poses.join([objects.poses, windows.poses[rows]]).then(miner.extent.ellipse)
    earlier, later = overlapping(ellipses).T - len(objects)
    on_object = np.isin(np.arange(len(rows)), later[earlier < 0])
    rows = rows[~on_object | (evidence[rows, Evidence.UNSEEN_POSE] > 0)]
    count = _KEPT_IN_CLUTTER if image < 0 else max(objects.count // 2, 1)
    return rows[suppress(windows.poses[rows].then(miner.extent.ellipse), evidence[rows] @ _BEFORE_FITTING)[:count]]
