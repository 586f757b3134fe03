"""Deciding whether landmarks need heat maps of the whole object, and training and validating those."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..appearance.context import ContextDescriptor, ContextParts
from ..appearance.gabor import GaborBank
from ..appearance.perceptron import Perceptron
from ..curves import curve_slices, neighbours_along
from ..labels import Landmarks
from ..progress import Progress
from ..search.fit.articulation import Articulation
from ..search.fit.uncertainty import TOLERANCE
from ..settings import TrainSettings
from ..shape.constellation import Constellation
from ..shape.symmetry import Symmetry
from ..shape.tree import ShapeTree
from .augmentation import Exemplar
from .background import in_background
from .context import plan_crop, train_perceptron
from .examples import Examples, evenly
from .gallery import Gallery
from .validation import HeldOut, Validation

_BANK = GaborBank(m=1, n=4, gamma=0.5, eta=0.5)
_FEWEST_OBJECTS = 4
_LEAST_KEPT = 0.55
_MOST_EXAMPLES = 400
# For ten images. More images are worth more steps, up to three times as many.
_STEPS = 900
_UPDATE_SHARE = 0.15
_FOLDS = 3
_MOST_TESTED = 40
_PEAK_EXAMPLES = 5
_FOLD_SHARE = 0.27


def needs_articulation(rigid: Validation, constellation: Constellation) -> bool:
    """Whether held-out local fits miss by more than the tolerance, or by half of it and stay near the mean shape."""
    if len(rigid.tested) < _FEWEST_OBJECTS:
        return False
    is_stiff = rigid.mean_error > TOLERANCE / 2 and rigid.variation_kept(constellation) < _LEAST_KEPT
    # The root mean square is sensitive to a few large errors.
    return is_stiff or rigid.rms_error > TOLERANCE


@dataclass(frozen=True, eq=False)
class ArticulationTrainer:
    """What the context parts and their tree are learnt from."""

    landmarks: Landmarks
    constellation: Constellation
    symmetry: Symmetry | None
    gallery: Gallery
    examples: Examples
    settings: TrainSettings

    def train(self, held_out: HeldOut, rigid: Validation, progress: Progress) -> tuple[Articulation, Validation]:
        """The articulation of all the examples. Those of the folds are trained beside it, on another thread."""
        parts, exemplars = self._untrained()
        with in_background(partial(self._cross_validate, parts, exemplars, held_out, rigid)) as job:
            whole = self._fit(parts, exemplars, self._steps, progress)
            return whole, job.result()

    def update(self, earlier: Articulation, progress: Progress) -> Articulation:
        """Continue the training of an articulation of nearly the same examples, for a few steps."""
        parts, exemplars = self._untrained()
        return self._fit(parts, exemplars, round(_UPDATE_SHARE * _STEPS), progress, earlier.parts.perceptron)

    @property
    def _steps(self) -> int:
        return round(_STEPS * min(max(math.sqrt(len(np.unique(self.examples.groups)) / 10), 0.5), 3))

    def _untrained(self) -> tuple[ContextParts, dict[int, Exemplar]]:
        examples = self.examples
        crop = plan_crop(examples.shapes, self.symmetry)
        exemplars = {}
        chosen = np.isin(examples.objects, evenly(np.unique(examples.objects), _MOST_EXAMPLES))
        for image in np.unique(examples.images[chosen]):
            pyramid = self.gallery[image]
            for at in np.flatnonzero(chosen & (examples.images == image)).tolist():
                number = int(examples.objects[at])
                exemplars[at] = Exemplar.cut(crop, pyramid, examples.poses[at], examples.points[at], number)
        descriptor = ContextDescriptor(_BANK, self.settings.features == "complex")
        partners = None if self.symmetry is None else self.symmetry.partners
        nothing = Perceptron(*np.empty((3, 0), np.float32))
        return ContextParts(crop, descriptor, nothing, partners), exemplars

    def _fit(
        self,
        parts: ContextParts,
        exemplars: dict[int, Exemplar],
        steps: int,
        progress: Progress,
        start: Perceptron | None = None,
    ) -> Articulation:
        neighbours = neighbours_along(self.landmarks)
        perceptrons = train_perceptron(parts.crop, parts.descriptor, list(exemplars.values()), neighbours, steps, start)
        for step, perceptron in enumerate(perceptrons):
            progress("Learning how the landmarks move", step, steps)
            parts = replace(parts, perceptron=perceptron)
        some = [exemplars[at] for at in evenly(np.array(list(exemplars)), _PEAK_EXAMPLES)]
        peaks = [parts.log_probabilities(each.pyramid, each.pose).max(axis=1) for each in some]
        tree = ShapeTree.fit(self.examples[list(exemplars)].shapes, self.constellation.mean, self._links)
        return Articulation(parts, tree, np.median(peaks, axis=0))

    @property
    def _links(self) -> list[list[int]]:
        chains = [
            [at, at + 1] for own in curve_slices(self.landmarks).values() for at in range(own.start, own.stop - 1)
        ]
        return self.landmarks.links + chains

    def _cross_validate(
        self,
        parts: ContextParts,
        exemplars: dict[int, Exemplar],
        held_out: HeldOut,
        rigid: Validation,
        progress: Progress,
    ) -> Validation:
        """Each held-out local fit, continued by an articulation that has not seen its object either."""
        numbers = np.arange(len(rigid.tested))
        rigid = rigid.only(np.isin(numbers, evenly(numbers, _MOST_TESTED)))
        tested = rigid.tested
        groups = np.unique(tested.groups)
        estimates = list(rigid.estimates)
        for fold in (groups[first::_FOLDS] for first in range(min(_FOLDS, len(groups)))):
            rest = {at: exemplar for at, exemplar in exemplars.items() if self.examples.groups[at] not in fold}
            articulation = self._fit(parts, rest, round(_FOLD_SHARE * self._steps), progress)
            for at in np.flatnonzero(np.isin(tested.groups, fold)).tolist():
                constellation, levels = held_out.model_for(tested.groups[at])
                pyramid = self.gallery[tested.images[at]]
                estimates[at] = articulation.fit(constellation, levels, pyramid, estimates[at])
        return Validation.of(tested, estimates, self.landmarks)
