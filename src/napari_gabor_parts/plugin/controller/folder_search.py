"""Searching all the images of a project."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from time import monotonic

from ...batch import Summary, detect_files, track
from ...errors import LabelsError
from ...labels import ImageRef
from ...model import Model
from ...progress import Progress, silent
from ...settings import DetectSettings
from ..canvas.stacks import LayerStack
from ..state.catalogue import reading_as
from ..state.focal_stacks import is_repeat, without_labelled_elsewhere
from ..state.predictions import LOWEST_SCORE, Prediction, Predictions, write_predictions
from ..state.project import Project
from ..state.stamps import stamp_of
from .compiling import when_compiled
from .session import Session
from .wording import what_to_try

_BATCH_INTERVAL = 0.5  # seconds
_SAVE_INTERVAL = 10.0
_MOST_SAVING = 0.05  # of the search's time


def predictions(
    model: Model,
    project: Project,
    stack: LayerStack | None,
    settings: DetectSettings,
    progress: Progress = silent,
    images: Sequence[ImageRef] | None = None,
    summary: Summary | None = None,
    channel: int | None = None,
) -> Iterator[tuple[ImageRef, Prediction]]:
    """Search these `images`, or all, as the command line does, keeping the objects that a lower threshold would show.

    Files that an earlier search finished, with the same model and settings, are not searched again. The `summary`
    counts the results of the files. A `channel` is read in place of the model's.
    """
    catalogue = project.catalogue
    images = catalogue.images if images is None else images
    options = asdict(replace(settings, min_score=min(settings.min_score, LOWEST_SCORE)))
    files = dict.fromkeys(image.path for image in images if image.path not in catalogue.missing)
    if stack is not None and not stack.has_file:
        del files[stack.path]
        frames = [image for image in images if image.path == stack.path]
        reading = model.settings if channel is None else replace(model.settings, channel=channel)
        pixels = map(reading_as(reading, stack.read), frames)
        followed = track(model, pixels, pixel_size=stack.plane.pixel_size, **options)
        for done, (image, found) in enumerate(zip(frames, followed, strict=True)):
            progress("Searching", done, len(frames))
            yield image, Prediction.of(image, found)
    if files:
        options["channel"] = channel
        if stack is not None and list(files) == [stack.path]:
            options["pixel_size"] = stack.plane.pixel_size
        journal = project.file.sibling(".predicted.resume")
        resume = journal if os.access(journal.parent, os.W_OK) else None
        stamps = {image.path: one.stamp for image, one in project.predictions.items()}
        with closing(detect_files(model, list(files), resume=resume, progress=progress, **options)) as results:
            for path, of_file in groupby(results, lambda one: one.image.path):
                stamp = stamp_of(path, stamps.get(path))
                for one in of_file:
                    if summary is not None:
                        summary.add(one)
                    prediction = Prediction.of(one.image, one.objects, one.error, stamp)
                    if one.kind == "focal":
                        prediction = without_labelled_elsewhere(project, one.image, prediction)
                    is_empty_plane = (
                        one.kind == "focal" and not prediction.objects and (one.is_redundant or one.objects)
                    )
                    is_needed = not is_empty_plane or one.image in project.predictions
                    if is_needed and not is_repeat(project, one.image, model.settings.plane):
                        yield one.image, prediction


def start_search(
    session: Session,
    model: Model,
    settings: DetectSettings,
    images: Sequence[ImageRef] | None = None,
    channel: int | None = None,
) -> None:
    """Search in the background. Results arrive as they come, and are kept if it is cancelled or napari ends."""
    project = session.project
    job = session.run
    project.follow_folder()
    project.adopt(model.landmarks)
    project.view.max_objects = settings.max_objects
    frozen = project.snapshot()
    path = project.files.predictions_path
    so_far = dict(project.predictions)
    searched: list[ImageRef] = []
    summary = Summary()

    def take(batch: Predictions, more_to_come: bool = True) -> None:
        project.follow_folder()
        if project.catalogue.folder != frozen.catalogue.folder:
            return  # They name the folder as it was.
        if project.landmarks.names == model.landmarks.names:
            project.predict(batch, more_to_come=more_to_come)
        elif job.running:
            job.cancel()
            project.warned.emit("The search stopped because the landmarks were changed. Train, then run it again.")

    def save() -> bool:
        """On this thread, since thousands of results would hold up the window."""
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
            for image, prediction in predictions(
                model, frozen, session.display.stack, settings, progress, images, summary, channel
            ):
                batch[image] = so_far[image] = prediction
                searched.append(image)
                if monotonic() > send_at:
                    job.post(partial(take, batch))
                    batch = {}
                    send_at = monotonic() + _BATCH_INTERVAL
                if (start := monotonic()) > save_at:
                    save()
                    save_at = start + max(_SAVE_INTERVAL, (monotonic() - start) / _MOST_SAVING)
            saved = save()
        finally:
            job.post(partial(take, batch, more_to_come=False))
            if not saved:
                job.post(project.save_predictions)

    def advise(_: None) -> None:
        read = [so_far[image] for image in searched if not (so_far[image].error or project.is_worked_on(image))]
        empty = [one for one in read if not one.above(project.view.min_score)]
        notes = list(summary.notes)
        if summary.rescaled:
            zooms = " to ".join(dict.fromkeys(f"{zoom:.3g}" for zoom in summary.zooms))
            notes.append(
                f"By their pixel size, {summary.rescaled:,} were searched at {zooms} times the size in training."
            )
        if len(empty) > len(read) / 2:
            best = max((found.score or 0.0 for one in empty for found in one.objects), default=None)
            headline = f"Nothing found in {len(empty):,} of {len(read):,} images."
            session.context.notices.tell(headline, what_to_try(settings.zoom, best), *notes)
        elif notes:
            session.context.notices.tell(f"Searched {summary.images:,} images.", *notes)

    job.start("Searching", when_compiled(work), advise)
