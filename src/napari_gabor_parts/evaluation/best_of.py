"""How near the best of several guesses comes: of whole hypotheses, and of each part's own candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Pixels
from ..detection import Pose
from ..errors import SettingsError
from ..labels import Instance
from ..model import Model
from ..settings import DetectSettings
from . import measures
from .comparison import Evaluation
from .matching import manual_only

_MOST_GUESSES = 100


@dataclass(frozen=True)
class BestOf:
    """Collects the errors of the first `count` guesses, for the model's landmarks in `order`."""

    model: Model
    order: list[int]
    count: int
    _of_hypotheses: list[Floats] = field(default_factory=list)
    _of_candidates: list[Floats] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.order and 1 <= self.count <= _MOST_GUESSES):
            raise SettingsError(
                f"best_of needs labelled landmarks and a number from 1 to {_MOST_GUESSES}, not {self.count}."
            )
        if len(self.model.classes) > 1:
            raise SettingsError(f"best_of needs a model of one class, and this has {len(self.model.classes)}.")

    def add(self, pixels: Pixels, truths: Sequence[Instance], settings: DetectSettings) -> None:
        """Guess at the labelled objects of one image."""
        settings = replace(settings, hypotheses=max(self.count, settings.hypotheses))
        hypotheses = self.model.detect(pixels, **vars(settings)).hypotheses
        shapes = np.array([hypothesis.points[self.order] for hypothesis in hypotheses])
        pose = hypotheses[0].pose if hypotheses else Pose()
        pose = replace(pose, scale=pose.scale * settings.magnification)
        peaks = self.model.likelihood_maps(pixels, pose).candidates(self.count)[self.order].swapaxes(0, 1)
        for truth in truths:
            self._of_hypotheses.append(self._errors(truth, shapes))
            self._of_candidates.append(self._errors(truth, peaks))

    def added_to(self, result: Evaluation) -> Evaluation:
        """The evaluation of the same objects, with the errors of the best guesses."""
        of_hypotheses = np.stack(self._of_hypotheses, axis=1) / result.lengths[:, None]
        of_candidates = np.stack(self._of_candidates, axis=1) / result.lengths[:, None]
        return replace(
            result,
            hypothesis_errors=measures.best_of(measures.worst_errors(of_hypotheses)),
            candidate_errors=measures.best_of(of_candidates),
        )

    def _errors(self, truth: Instance, guesses: Floats) -> Floats:
        """(count, L) errors in pixels of the first guessed shapes, infinite where there are too few."""
        padded = np.full((self.count, *truth.points.shape), np.nan)
        padded[: len(guesses)] = guesses[: self.count].reshape(-1, *truth.points.shape)
        return measures.landmark_errors(manual_only(truth).points, padded)
