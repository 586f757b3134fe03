"""Searching a project's images in the background."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic, sleep
from typing import Any

from ...batch import detect_files
from ...errors import GaborPartsError, LabelsError
from ...labels import ImageRef
from ...model import Model
from ...progress import Progress
from ...settings import DetectSettings, Region
from ...specimens import is_checked
from ..state.predictions import Prediction, Predictions, write_predictions
from ..state.project import Project
from .dialogs import ask_remedy
from .jobs import when_compiled
from .notices import Notices, what_to_try
from .searching import FolderSearch
from .session import Session

_BATCH_INTERVAL = 0.5  # seconds
_SAVE_INTERVAL = 10.0
_MAX_SAVING_SHARE = 0.05  # of the search's time


def search_when_trained(
    session: Session, region: Region | None = None, images: Sequence[ImageRef] | None = None, **options: Any
) -> None:
    """`start_search` with the current settings and model, once training has caught up with the labels."""
    models = session.context.models
    again = partial(search_when_trained, session, region, images, **options)
    session.search_again = again
    session.assistant.retrain()

    def is_training() -> bool:
        return session.assistant.training.running or session.context.is_training()

    def wait(progress: Progress) -> None:
        while is_training():
            progress("Training", 0, 0)
            sleep(0.05)

    if is_training():
        session.search.start("Training", wait, lambda _: again())
    elif models.current is not None:
        start_search(session, models.current, replace(models.detect_settings, region=region), images, **options)


def start_search(
    session: Session,
    model: Model,
    settings: DetectSettings,
    images: Sequence[ImageRef] | None = None,
    **options: Any,
) -> None:
    """Search in the background. Results arrive as they come, and are kept if it is cancelled or napari ends.

    If files are refused because an option of `detect_files` is missing, the user is asked and they are retried.
    """
    project = session.project
    job = session.search
    project.adopt(model.landmarks)
    project.max_objects = settings.max_objects
    frozen = project.snapshot()
    path = project.predictions_path
    so_far = dict(project.predictions)
    searched: list[ImageRef] = []
    refused: dict[ImageRef, GaborPartsError] = {}
    search = FolderSearch(model, frozen, session.display.stack, settings, images, options)

    def take(batch: Predictions, more_to_come: bool = True) -> None:
        if project.landmarks.names == model.landmarks.names:
            project.predict(batch, more_to_come=more_to_come)
        elif job.running:
            job.cancel()
            project.warned.emit("The search stopped because the landmarks were changed. Train, then run it again.")

    def save() -> bool:
        """Runs on the worker thread, since writing thousands of results would freeze the window."""
        with suppress(LabelsError, OSError):  # The search can go on; saving at its end will tell the user.
            write_predictions(so_far, frozen.landmarks, path)
            return True
        return False

    def work(progress: Progress) -> None:
        batch: Predictions = {}
        send_at = monotonic() + _BATCH_INTERVAL
        save_at = monotonic() + _SAVE_INTERVAL
        saved = False
        try:
            for result, prediction in search.run(progress):
                batch[result.image] = prediction
                so_far[result.image] = prediction
                searched.append(result.image)
                if result.error and result.remedy:
                    refused[result.image] = GaborPartsError(result.error, result.remedy)
                if monotonic() > send_at:
                    job.post(partial(take, batch))
                    batch = {}
                    send_at = monotonic() + _BATCH_INTERVAL
                if (start := monotonic()) > save_at:
                    save()
                    save_at = start + max(_SAVE_INTERVAL, (monotonic() - start) / _MAX_SAVING_SHARE)
            saved = save()
        finally:
            job.post(partial(take, batch, more_to_come=False))
            if not saved:
                job.post(project.save_predictions)

    def advise(_: None) -> None:
        read = [so_far[image] for image in searched if not (so_far[image].error or _is_labelled(project, image))]
        _report(session.context.notices, search, read, project.min_score)
        first = next(iter(refused.values()), None)
        if first is not None and (answer := ask_remedy(first, [detect_files], options)):
            alike = [image for image, error in refused.items() if error.remedy and error.remedy.option in answer]
            start_search(session, model, settings, alike, **{**options, **answer})

    job.start("Searching", when_compiled(work), advise)


def _is_labelled(project: Project, image: ImageRef) -> bool:
    """Whether a person has checked it. Imported predictions do not count."""
    return project.document.record(image).vacant or any(map(is_checked, project.document.objects.get(image, ())))


def _report(notices: Notices, search: FolderSearch, predictions: list[Prediction], min_score: float) -> None:
    summary = search.summary
    notes = list(summary.notes)
    if summary.rescaled:
        zooms = " to ".join(dict.fromkeys(f"{zoom:.3g}" for zoom in summary.zooms))
        notes.append(f"By their pixel size, {summary.rescaled:,} were searched at {zooms} times the size in training.")
    empty = [prediction for prediction in predictions if not prediction.above(min_score)]
    if len(empty) > len(predictions) / 2:
        best = max((found.score or 0.0 for prediction in empty for found in prediction.objects), default=None)
        headline = f"Nothing found in {len(empty):,} of {len(predictions):,} images."
        notices.warn(f"{headline} {what_to_try(search.settings.zoom, best)}", *notes)
    elif summary.failed:
        notices.warn(f"{summary.failed:,} of {summary.images:,} images could not be read.", *summary.errors, *notes)
    else:
        notices.tell(f"Searched {summary.images:,} images. Next, check them in 'Review'.", *notes)
