"""Searching all the images of a project."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from time import monotonic

from ...batch import detect_files, track
from ...batch.levels import zoomed
from ...errors import LabelsError
from ...labels import ImageRef
from ...model import Model
from ...progress import Progress, silent
from ...settings import DetectSettings
from ..canvas.stacks import LayerStack
from ..state.catalogue import reading_as
from ..state.predictions import LOWEST_SCORE, Prediction, write_predictions
from ..state.project import Project
from .compiling import when_compiled
from .session import Session
from .wording import what_to_try

_BATCH_INTERVAL = 0.5  # seconds
_SAVE_INTERVAL = 10.0
_MOST_SAVING = 0.05  # of the search's time


def predictions(
    model: Model, project: Project, stack: LayerStack | None, settings: DetectSettings, progress: Progress = silent
) -> Iterator[tuple[ImageRef, Prediction]]:
    """Search each image, keeping the doubtful objects that a lower threshold would show.

    Files that an earlier search finished, with the same model and settings, are not searched again.
    """
    catalogue = project.catalogue
    options = asdict(replace(settings, min_score=min(settings.min_score, LOWEST_SCORE)))
    files = dict.fromkeys(image.path for image in catalogue.images if image.path not in catalogue.missing)
    if stack is not None:
        del files[stack.path]
        frames = [image for image in catalogue.images if image.path == stack.path]
        pixels = map(reading_as(model.settings, stack.read), frames)
        followed = track(model, pixels, **zoomed(model, stack.plane.pixel_size, options))
        for done, (image, found) in enumerate(zip(frames, followed, strict=True)):
            progress("Searching", done, len(frames))
            yield image, Prediction.of(image, found)
    if files:
        journal = project.file.sibling(".predicted.resume")
        resume = journal if os.access(journal.parent, os.W_OK) else None
        with closing(detect_files(model, list(files), resume=resume, progress=progress, **options)) as results:
            for one in results:
                if not project.is_repeat(one.image, model.settings.plane):
                    yield one.image, Prediction.of(one.image, one.objects, one.error)


def start_search(session: Session, model: Model, settings: DetectSettings) -> None:
    """Search in the background. Results arrive as they come, and are kept if it is cancelled or napari ends."""
    project, job = session.project, session.run
    project.adopt(model.landmarks)
    so_far = dict(project.predictions)

    def take(batch: dict[ImageRef, Prediction]) -> None:
        if project.landmarks.names == model.landmarks.names:
            project.predict(batch)
        elif job.running:
            job.cancel()
            project.save_predictions()
            project.warned.emit("The search stopped because the landmarks were changed. Train, then run it again.")

    def save() -> None:
        write_predictions(so_far, model.landmarks, project.predictions_path)

    def work(progress: Progress) -> None:
        batch, sent, save_at, saved = {}, monotonic(), monotonic() + _SAVE_INTERVAL, False
        try:
            for image, prediction in predictions(model, project, session.display.stack, settings, progress):
                batch[image] = so_far[image] = prediction
                if monotonic() - sent > _BATCH_INTERVAL:
                    job.post(partial(take, batch))
                    batch, sent = {}, monotonic()
                if (start := monotonic()) > save_at:
                    with suppress(LabelsError):  # The search can go on; saving at its end will tell the user.
                        save()
                    save_at = start + max(_SAVE_INTERVAL, (monotonic() - start) / _MOST_SAVING)
            with suppress(LabelsError):
                save()  # on this thread, since thousands of results would hold up the window
                saved = True
        finally:
            job.post(partial(take, batch))
            if not saved:
                job.post(project.save_predictions)

    def advise(_: None) -> None:
        searched = [one for image, one in so_far.items() if not one.error and image not in project.document.objects]
        empty = [one for one in searched if not one.above(project.min_score)]
        if len(empty) > len(searched) / 2:
            best = max((found.score or 0.0 for one in empty for found in one.objects), default=None)
            session.context.notices.tell(
                f"Nothing found in {len(empty):,} of {len(searched):,} images.", what_to_try(settings.zoom, best)
            )

    job.start("Searching", when_compiled(work), advise)
