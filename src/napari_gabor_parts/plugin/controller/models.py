"""The one owner of the model that a viewer's widgets and scripted calls use."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from psygnal import Signal

from ...evaluation import Evaluation, cross_validate
from ...labels import Labels, Landmarks
from ...model import Model
from ...progress import Progress
from ...settings import DetectSettings, TrainSettings
from ...training import TrainingCache, train
from ..state.catalogue import Reader, reading_as

Training = Callable[[Progress], Model]

FEWEST_OBJECTS = 2
_NO_LABELS = Labels(Landmarks(()))


class ModelStore:
    """The current model, the settings for training and using it, and the rules for when it is replaced.

    Attributes
    ----------
    current : Model or None
    follows_labels : bool
        Whether it is retrained as the labels grow. One from a file or from other labels is left alone.
    in_full : callable or None
        For a model that was only updated in the background: the training that makes it repeatable.
    """

    changed = Signal()

    def __init__(self) -> None:
        self.current: Model | None = None
        self.follows_labels = True
        self.in_full: Training | None = None
        self.train_settings = TrainSettings()
        self.detect_settings = DetectSettings()
        self._learnt_from = _NO_LABELS
        self._cache = TrainingCache()
        self._one_at_a_time = threading.Lock()

    def use(self, model: Model | None, learnt_from: Labels | None = None) -> None:
        """Make a model the current one. If it was `learnt_from` the labels being edited, it goes on following them."""
        self._learnt_from = learnt_from or _NO_LABELS
        self._set(model, follows_labels=learnt_from is not None)

    def training(self, labels: Labels, read: Reader, cache: TrainingCache | None = None) -> Training:
        """The work, for any thread, of training with the present settings. A cache makes it quick but approximate."""
        settings = self.train_settings
        load = reading_as(settings, read)

        def work(progress: Progress) -> Model:
            with self._one_at_a_time:
                return train(labels, load=load, cache=cache, progress=progress, **asdict(settings))

        return work

    def cross_validation(self, labels: Labels, read: Reader) -> Callable[[Progress], Evaluation]:
        """The work, for any thread, of measuring the present settings on labels that are left out in turn."""
        options: dict[str, Any] = asdict(self.detect_settings) | {"load": reading_as(self.train_settings, read)}
        return lambda progress: cross_validate(labels, lambda kept: self.training(kept, read)(progress), **options)

    def is_behind(self, labels: Labels) -> bool:
        """Whether the labels being edited have changed enough to be worth an update."""
        old = self._learnt_from
        if len(labels.instances) < FEWEST_OBJECTS:
            return False
        # Among thousands of checked images one more changes little, and the cores are wanted elsewhere.
        news = len(set(labels.instances) ^ set(old.instances))
        return labels.landmarks != old.landmarks or news > len(old.instances) // 20

    def updating(self, labels: Labels, read: Reader) -> tuple[Training, Callable[[Model], None]]:
        """The work of a quick update, and what takes its result. These labels are not tried again if it fails."""
        self._learnt_from = labels
        in_full = self.training(labels, read)

        def take(model: Model) -> None:
            if self._learnt_from is labels:  # Otherwise a model has been loaded or trained meanwhile.
                self._set(model, follows_labels=True, in_full=in_full)

        return self.training(labels, read, self._cache), take

    def forget_labels(self) -> None:
        """Let the next update run even on the same labels, because the last one may have been cancelled."""
        self._learnt_from = _NO_LABELS

    def complete(self, model: Model) -> None:
        """Take the result of `in_full`."""
        self._set(model, follows_labels=self.follows_labels)

    def change_project(self, landmarks: Landmarks | None) -> None:
        """A model that learnt from the last project stays as it is for the next, unless that has other landmarks."""
        self._cache = TrainingCache()
        if self.current is None or not self.follows_labels:
            return
        if landmarks is None or landmarks.names == self.current.landmarks.names:
            self._set(self.current, follows_labels=False, in_full=self.in_full)
        else:
            self._set(None, follows_labels=True)

    def _set(self, model: Model | None, *, follows_labels: bool, in_full: Training | None = None) -> None:
        self.current = model
        self.follows_labels = follows_labels
        self.in_full = in_full
        self.changed.emit()
