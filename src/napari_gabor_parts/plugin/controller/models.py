"""The model that a viewer's widgets and scripted calls use."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any

import numpy as np
from psygnal import Signal

from ...arrays import Pixels, finite_mean
from ...errors import GaborPartsError
from ...evaluation import Evaluation, cross_validate
from ...labels import ImageRef, Labels, Landmarks
from ...model import Model
from ...progress import Progress
from ...settings import DetectSettings, TrainSettings
from ...training import TrainingCache, train
from ..canvas.frames import is_in_video
from ..state.catalogue import Reader, reading_as
from ..state.edits import has_parts

Training = Callable[[Progress], Model]
Post = Callable[[Callable[[], Any]], None]

FEWEST_OBJECTS = 2
_FRAMES_KEPT = 32
_NO_LABELS = Labels(Landmarks(()))


class ModelStore:
    """The current model, the settings for training and using it, and the rules for when it is replaced.

    Attributes
    ----------
    follows_labels : bool
        Whether it is retrained as the labels grow. One from a file or from other labels is left alone.
    full_training : callable or None
        For a model that was only updated in the background: the training that makes it repeatable.
    draft : Model or None
        The latest rigid model that stood in while another was trained.
    """

    changed = Signal()

    def __init__(self) -> None:
        self.current: Model | None = None
        self.follows_labels = True
        self.full_training: Training | None = None
        self.draft: Model | None = None
        self.train_settings = TrainSettings()
        self.detect_settings = DetectSettings()
        self._learnt_from = _NO_LABELS
        self._cache = TrainingCache()
        self._read_frame = lru_cache(_FRAMES_KEPT)(lambda read, image, **choices: read(image, **choices))
        self._lock = threading.Lock()

    @property
    def reading_settings(self) -> TrainSettings:
        """Those whose channel and plane are to be read."""
        return self.train_settings if self.current is None else self.current.settings

    def use(self, model: Model | None, learnt_from: Labels | None = None) -> None:
        """Make a model the current one. If it was `learnt_from` the labels being edited, it goes on following them."""
        self._learnt_from = learnt_from or _NO_LABELS
        self._set(model, follows_labels=learnt_from is not None)

    def training(
        self, labels: Labels, read: Reader, cache: TrainingCache | None = None, post: Post | None = None
    ) -> Training:
        """The work, for any thread, of training with the present settings. A cache makes it quick but approximate.

        Given a job's `post`, a rigid draft is trained first and used meanwhile, if no model has these landmarks yet.
        """
        settings = self.train_settings
        run = partial(train, labels, load=reading_as(settings, read), **asdict(settings))
        old = self.current
        project_cache = self._cache
        # Objects with no landmarks may be bodies that bend, which a rigid model cannot find.
        names = labels.landmarks.names
        needs_draft = names and settings.shape != "rigid" and (old is None or old.landmarks.names != names)

        def take_draft(draft: Model) -> None:
            if self.current is old and self._cache is project_cache:
                self.draft = draft
                self._set(draft, follows_labels=self.follows_labels, full_training=self.training(labels, read))

        def work(progress: Progress) -> Model:
            with self._lock:
                if post is not None and needs_draft:
                    with suppress(GaborPartsError):  # The full training reports whatever is wrong with the labels.
                        post(partial(take_draft, run(shape="rigid", cache=TrainingCache(), progress=progress)))
                return run(cache=cache, progress=progress)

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
        # Among thousands of labelled objects, one more is not worth the time.
        changes = len(set(labels.instances) ^ set(old.instances))
        return labels.landmarks != old.landmarks or changes > len(old.instances) // 20

    def updating(self, labels: Labels, read: Reader, post: Post) -> tuple[Training, Callable[[Model], None]]:
        """The work of a quick update, and what takes its result. These labels are not tried again if it fails."""
        self._learnt_from = labels
        full_training = self.training(labels, read)

        def take(model: Model) -> None:
            if self._learnt_from is labels:  # Otherwise a model has been loaded or trained meanwhile.
                self._set(model, follows_labels=True, full_training=full_training)

        def read_quickly(image: ImageRef, **choices: Any) -> Pixels:
            """Seeking the labelled frames of a video again would take longer than the update."""
            return self._read_frame(read, image, **choices) if is_in_video(image) else read(image, **choices)

        return self.training(labels, read_quickly, self._cache, post), take

    def forget_labels(self) -> None:
        """Let the next update run even on the same labels, because the last one was cancelled."""
        self._learnt_from = _NO_LABELS

    def complete(self, model: Model) -> None:
        """Take the result of `full_training`."""
        self._set(model, follows_labels=self.follows_labels)

    def change_project(self, landmarks: Landmarks | None) -> None:
        """A model that learnt from the last project stays as it is for the next, unless that has other landmarks."""
        self._cache = TrainingCache()
        self._read_frame.cache_clear()
        if self.current is None or not self.follows_labels:
            return
        if landmarks is None or landmarks.names == self.current.landmarks.names:
            self._set(self.current, follows_labels=False, full_training=self.full_training)
        else:
            self._set(None, follows_labels=True)

    def describe(self) -> str:
        """A line on the current model. A background update keeps an earlier model's errors, so they are left out."""
        if (model := self.current) is None:
            return "There is no model yet."
        choices = (("Channel", model.settings.channel), ("Plane", model.settings.plane))
        reads = "".join(f" {name} {value}." for name, value in choices if value is not None)
        counts = {
            ("class", "classes"): len(model.classes),
            ("landmark", "landmarks"): len(model.landmarks),
            ("curve", "curves"): len(model.landmarks.curves),
        }
        parts = ", ".join(f"{count} {nouns[count > 1]}" for nouns, count in counts.items() if count)
        if not has_parts(model.landmarks):
            return f"A model of boxes{f' of {parts}' if parts else ''}.{reads}"
        if model is self.draft:
            return f"A quick draft of {parts}, which the full model replaces.{reads}"
        if self.full_training is not None:
            return f"A model of {parts}, updated as you label. Press 'Train' for its error.{reads}"
        report = model.report
        pixels = finite_mean(np.append(report.errors_px, report.curve_errors_px))
        percent = finite_mean(np.append(report.errors_percent, report.curve_errors_percent))
        if math.isnan(pixels):
            return f"{parts}; too few points were placed by hand to measure the error.{reads}"
        return f"{parts}; cross-validated error {pixels:.1f} px ({percent:.1f}% of size).{reads}"

    def _set(self, model: Model | None, *, follows_labels: bool, full_training: Training | None = None) -> None:
        self.current = model
        self.follows_labels = follows_labels
        self.full_training = full_training
        self.changed.emit()
