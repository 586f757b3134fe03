"""The stages of detection, in order. Each costs more than the one before, and is given fewer hypotheses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..appearance.pyramid import Pyramid
from ..arrays import Flags, Floats, Integers
from ..compiled import kernel
from ..detection import Detection
from ..geometry import Poses
from ..logistic import as_probability
from ..settings import DetectSettings
from .align import align_everywhere, align_near
from .component import Component, gather_evidence
from .fit.landmarks import LandmarkFitter
from .fit.refinement import Estimate
from .grids import PoseGrid
from .score import NO_HYPOTHESES, Evidence, Hypotheses, with_landmarks
from .suppress import distinct, is_wrong, overlapping, suppress

# Poses that move an object's points by less than this share of its size would be fitted alike.
_SAME_POSE = 0.1
# In sizes: two specimens do not have the same landmark so near to each other.
_SAME_LANDMARK = 0.2
_MOST_RIVALS = 3
# A proposal with this margin and no overlapping hypothesis is not verified again once it is aligned.
_SURE_MARGIN = 0.8
# In log odds: a rival pose this far behind casts no doubt.
_FAR_BEHIND = 5.0


class Found(NamedTuple):
    """An object that has been fitted and scored."""

    cascade: "Cascade"
    estimate: Estimate
    log_odds: float
    unfitted: float = np.inf  # the log odds of its hypothesis
    rival: float = -np.inf  # and of the best hypothesis for the same object in a different pose

    @property
    def ellipse(self) -> Poses:
        return self.cascade.component.ellipses(self.estimate.pose)

    def finish(self, pinned: Flags | None = None) -> Detection:
        """Complete the fit, and give the object as users see it."""
        component = self.cascade.component
        pyramid = self.cascade.pyramid
        estimate = component.fitter.complete(pyramid, self.estimate, self.cascade.settings, pinned)
        (relative,) = component.relative_poses(estimate.pose, self.cascade.settings)
        score, pose_is_right = as_probability(np.array([self.log_odds, self.unfitted - self.rival])).tolist()
        detection = component.fitter.detection(pyramid, estimate, score * pose_is_right, relative, pinned)
        # Doubt about the pose lowers the landmarks' confidence, but the object is there either way.
        return replace(detection, score=score, class_name=component.class_name)


@dataclass(frozen=True, eq=False)
class Cascade:
    """The search of one image by one component."""

    component: Component
    pyramid: Pyramid
    settings: DetectSettings

    def search(self, areas: list[Floats], grid: PoseGrid, known: list[Found]) -> tuple[list[Found], list[Hypotheses]]:
        """The objects in some (2, 2) areas that are not yet `known`, and all the hypotheses that were considered.

        Verifying costs less than aligning, so it also sifts the proposals. The caller suppresses, by `each_once`.
        """
        margin = grid.pruning * self.component.pruning_margin
        proposals = self.verify(self.propose(areas, grid)).ranked()
        promising, contested = self.sift(proposals, margin)
        hypotheses = self.align(proposals[promising], contested[promising])
        still_promising, _ = self.sift(hypotheses, margin)
        found: list[Found] = []
        waiting = self.unexplained(hypotheses[still_promising], known, margin)
        while waiting:
            leading = suppress(self.component.ellipses(waiting.poses), waiting.log_odds)
            found += [self.score(self.fit(waiting.poses[at]), waiting.evidence[at]) for at in leading]
            waiting = self.unexplained(waiting.without(leading), found, margin)
        return found, [hypotheses, proposals[~promising]]

    def propose(self, areas: Sequence[Floats], grid: PoseGrid) -> Poses:
        """Stage 1. Unguided, as in the papers, the parts' own candidates in the whole image propose poses."""
        component = self.component
        if not self.settings.guided:
            every = (align_everywhere(component.parts, self.pyramid, area, grid, self.settings) for area in areas)
            return self.verify(Poses.join(every)).ranked().poses[: self.settings.hypotheses]
        return Poses.join(component.template.propose(self.pyramid, area, grid) for area in areas)

    def align(self, proposals: Hypotheses, contested: Flags | bool = False) -> Hypotheses:
        """Stage 2. Each proposal takes the pose that its parts agree on, and the better of its two verifications."""
        if not proposals or not self.settings.guided:
            return proposals
        poses = align_near(self.component.parts, self.pyramid, proposals.poses, self.settings)
        aligned = replace(proposals, poses=poses)
        # Overlapping hypotheses must all be verified twice, or the one that is would have an advantage.
        uncertain = np.flatnonzero(contested | (proposals.evidence[:, Evidence.MARGIN] < _SURE_MARGIN))
        if len(uncertain):
            again = self.verify(poses[uncertain])
            better = again.log_odds > proposals.log_odds[uncertain]
            aligned = Hypotheses.join(aligned.without(uncertain[better]), again[better])
        count = len(aligned)
        return aligned if count == 1 else aligned[distinct(aligned.poses, _SAME_POSE, count, 0, count)]

    def verify(self, poses: Poses) -> Hypotheses:
        """Stage 3. Score some poses by the evidence that is known before fitting."""
        if not len(poses):
            return NO_HYPOTHESES
        component = self.component
        margins = component.verifier.margins(self.pyramid, poses)
        evidence = gather_evidence(margins, poses, self.pyramid, component.pose_prior, component.extent, self.settings)
        if component.scorer.weights[Evidence.SCENE]:
            evidence[:, Evidence.SCENE] = component.scene_context.likeness(self.pyramid, poses)
        evidence = component.scorer.before_fitting(evidence)
        return Hypotheses(poses, evidence, component.scorer.log_odds(evidence))

    def fit(self, pose: Poses, start: Floats | None = None, pinned: Flags | None = None) -> Estimate:
        """Stage 4. Place the landmarks, or the box."""
        return self.component.fitter.fit(self.pyramid, pose, self.settings, start, pinned)

    def score(self, estimate: Estimate, evidence: Floats) -> Found:
        """Stage 5. Low landmark confidence shrinks positive log odds, so that a better fit of the object can win."""
        log_odds = float(self.component.scorer.log_odds(with_landmarks(evidence, estimate)))
        if log_odds > 0:
            log_odds *= self.component.fitter.relative_confidence(estimate) ** 2
        return Found(self, estimate, log_odds, float(self.component.scorer.log_odds(evidence)))

    def sift(self, ranked: Hypotheses, margin: float) -> tuple[Flags, Flags]:
        """Which hypotheses could still become the best fit of an object, and which of those overlap another."""
        if len(ranked) < 2:
            return np.ones(len(ranked), bool), np.zeros(len(ranked), bool)
        return _sift(ranked.log_odds, margin, overlapping(self.component.ellipses(ranked.poses)))

    def unexplained(self, hypotheses: Hypotheses, found: Sequence[Found], margin: float) -> Hypotheses:
        """The hypotheses that overlap no object which is convincing, or which leads them by more than the `margin`."""
        if not (found and hypotheses):
            return hypotheses
        objects, others = self._overlaps(found, hypotheses)
        thresholds = np.minimum(hypotheses.log_odds[others] + margin, self.component.scorer.convincing)
        explained = others[np.array([each.log_odds for each in found])[objects] >= thresholds]
        return hypotheses.without(explained)

    def with_rivals(self, found: Sequence[Found], considered: Sequence[Hypotheses]) -> list[Found]:
        """The objects, each with the best hypothesis that lies on it in a different pose, such as end for end."""
        least = min((each.unfitted for each in found), default=np.inf) - _FAR_BEHIND
        if sum(np.count_nonzero(each.log_odds > least) for each in considered) <= len(found):
            return list(found)
        close = Hypotheses.join(*(each[each.log_odds > least] for each in considered))
        poses = Poses.join(each.estimate.pose for each in found)
        rivals = close[is_wrong(close.poses, poses, self.component.extent.samples)]
        objects, others = self._overlaps(found, rivals)
        best = np.full(len(found), -np.inf)
        np.maximum.at(best, objects, rivals.log_odds[others])
        return [each._replace(rival=rival) for each, rival in zip(found, best.tolist(), strict=True)]

    def _overlaps(self, found: Sequence[Found], hypotheses: Hypotheses) -> Integers:
        """(2, M) the indices of objects, and of hypotheses that lie on them."""
        pairs = overlapping(Poses.join([*(each.ellipse for each in found), self.component.ellipses(hypotheses.poses)]))
        return (pairs[(pairs[:, 0] < len(found)) & (pairs[:, 1] >= len(found))] - (0, len(found))).T


def each_once(found: Sequence[Found]) -> list[Found]:
    """Stage 6, over all components: the best fit of each object, best first."""
    if len(found) < 2:
        return list(found)
    classes = np.unique([each.cascade.component.class_name for each in found], return_inverse=True)[1]
    log_odds = np.array([each.log_odds for each in found])
    kept = [found[at] for at in suppress(Poses.join(each.ellipse for each in found), log_odds, classes)]
    repeats = set(_repeats(kept))
    return [each for at, each in enumerate(kept) if at not in repeats]


def _repeats(ranked: Sequence[Found]) -> Iterator[int]:
    """The fits that put a stable landmark where a better fit has it, as happens on two lobes of one leaf."""
    for cascade in {each.cascade for each in ranked}:
        if isinstance(fitter := cascade.component.fitter, LandmarkFitter):
            own = [at for at, each in enumerate(ranked) if each.cascade is cascade]
            stable = np.array([ranked[at].estimate.points[fitter.constellation.weights >= 1] for at in own])
            for count, at in enumerate(own):
                apart = np.linalg.norm(stable[:count] - stable[count], axis=-1)
                if (apart < _SAME_LANDMARK * ranked[at].estimate.pose.sizes[0]).any():
                    yield at


@kernel
def _sift(log_odds: Floats, margin: float, overlaps: Integers) -> tuple[Flags, Flags]:
    """A hypothesis can still gain `margin`. The best one is always promising."""
    promising = np.empty(len(log_odds), np.bool_)
    for at in range(len(log_odds)):
        promising[at] = log_odds[at] + margin > min(log_odds[0], 0)
    betters = np.zeros(len(log_odds), np.intp)
    for better, worse in overlaps:
        betters[worse] += 1
        if betters[worse] >= _MOST_RIVALS or log_odds[worse] + margin < log_odds[better]:
            promising[worse] = False
    contested = np.zeros(len(log_odds), np.bool_)
    for better, worse in overlaps:
        if promising[better] and promising[worse]:
            contested[better] = contested[worse] = True
    return promising, contested
