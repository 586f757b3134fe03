"""Searching all the images of a project."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from time import monotonic

from ...batch import Result, Summary, detect_files, track
from ...errors import LabelsError
from ...io.stamps import Stamp, portable_stamp
from ...labels import ImageRef
from ...model import Model
from ...progress import Progress, silent
from ...settings import DetectSettings
from ...specimens import is_checked
from ..canvas.stacks import LayerStack
from ..state.catalogue import reading_as
from ..state.focal_stacks import is_repeat, without_labelled_elsewhere
from ..state.predictions import Prediction, Predictions, with_doubtful, write_predictions
from ..state.project import Project
from .compiling import when_compiled
from .session import Session
from .wording import what_to_try

_BATCH_INTERVAL = 0.5  # seconds
_SAVE_INTERVAL = 10.0
_MOST_SAVING = 0.05  # of the search's time


@dataclass(frozen=True, eq=False)
class FolderSearch:
    """Searches as the command line does, keeping the objects that a lower threshold would show.

    Files that an earlier search finished, with the same model and settings, are not searched again.

    Attributes
    ----------
    images : sequence of ImageRef, optional
        By default, all.
    channel : int, optional
        Is read in place of the model's.
    summary : Summary
        Counts the results of the files.
    """

    model: Model
    project: Project
    stack: LayerStack | None
    settings: DetectSettings
    images: Sequence[ImageRef] | None = None
    channel: int | None = None
    summary: Summary = field(default_factory=Summary)

    def run(self, progress: Progress = silent) -> Iterator[tuple[ImageRef, Prediction]]:
        catalogue = self.project.catalogue
        images = catalogue.images if self.images is None else self.images
        files = list(dict.fromkeys(image.path for image in images if image.path not in catalogue.missing))
        if (stack := self.stack) is not None and not stack.has_file and stack.path in files:
            files.remove(stack.path)
            yield from self._of_layer(stack, [image for image in images if image.path == stack.path], progress)
        if files:
            yield from self._of_files(files, progress)

    def _of_layer(
        self, stack: LayerStack, frames: list[ImageRef], progress: Progress
    ) -> Iterator[tuple[ImageRef, Prediction]]:
        trained = self.model.settings
        read = reading_as(trained if self.channel is None else replace(trained, channel=self.channel), stack.read)
        options = asdict(with_doubtful(self.settings))
        followed = track(self.model, map(read, frames), pixel_size=stack.plane.pixel_size, **options)
        for done, (image, found) in enumerate(zip(frames, followed, strict=True)):
            progress("Searching", done, len(frames))
            yield image, Prediction.of(image, found)

    def _of_files(self, files: list[Path], progress: Progress) -> Iterator[tuple[ImageRef, Prediction]]:
        options = asdict(with_doubtful(self.settings))
        options["channel"] = self.channel
        if self.stack is not None and files == [self.stack.path]:
            options["pixel_size"] = self.stack.plane.pixel_size
        journal = self.project.file.sibling(".predicted.resume")
        resume = journal if os.access(journal.parent, os.W_OK) else None
        stamps = {image.path: one.stamp for image, one in self.project.predictions.items()}
        with closing(detect_files(self.model, files, resume=resume, progress=progress, **options)) as results:
            for path, of_file in groupby(results, lambda one: one.image.path):
                stamp = portable_stamp(path, stamps.get(path))
                for result in of_file:
                    self.summary.add(result)
                    if (prediction := self._prediction(result, stamp)) is not None:
                        yield result.image, prediction

    def _prediction(self, result: Result, stamp: Stamp | None) -> Prediction | None:
        """None for a plane of a focal stack whose objects are counted on another."""
        image = result.image
        prediction = Prediction.of(image, result.objects, result.error, stamp)
        if result.kind == "focal":
            prediction = without_labelled_elsewhere(self.project, image, prediction)
            adds_nothing = not prediction.objects and (result.is_redundant or result.objects)
            if adds_nothing and image not in self.project.predictions:
                return None
        return None if is_repeat(self.project, image, self.model.settings.plane) else prediction


def start_search(
    session: Session,
    model: Model,
    settings: DetectSettings,
    images: Sequence[ImageRef] | None = None,
    channel: int | None = None,
) -> None:
    """Search in the background. Results arrive as they come, and are kept if it is cancelled or napari ends."""
    project = session.project
    job = session.search
    project.adopt(model.landmarks)
    project.view.max_objects = settings.max_objects
    frozen = project.snapshot()
    path = project.files.predictions_path
    so_far = dict(project.predictions)
    searched: list[ImageRef] = []
    search = FolderSearch(model, frozen, session.display.stack, settings, images, channel)

    def take(batch: Predictions, more_to_come: bool = True) -> None:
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
            for image, prediction in search.run(progress):
                batch[image] = prediction
                so_far[image] = prediction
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
        read = [so_far[image] for image in searched if not (so_far[image].error or _is_labelled(project, image))]
        if said := _advice(search, read, project.view.min_score):
            session.context.notices.tell(*said)

    job.start("Searching", when_compiled(work), advise)


def _is_labelled(project: Project, image: ImageRef) -> bool:
    """Imported predictions do not count, or only the images in which they found nothing would be judged."""
    return project.document.record(image).vacant or any(map(is_checked, project.document.objects.get(image, ())))


def _advice(search: FolderSearch, predictions: list[Prediction], min_score: float) -> list[str]:
    """A headline and notes on a search that has ended, if there is anything to say."""
    summary = search.summary
    notes = list(summary.notes)
    if summary.rescaled:
        zooms = " to ".join(dict.fromkeys(f"{zoom:.3g}" for zoom in summary.zooms))
        notes.append(f"By their pixel size, {summary.rescaled:,} were searched at {zooms} times the size in training.")
    empty = [one for one in predictions if not one.above(min_score)]
    if len(empty) > len(predictions) / 2:
        best = max((found.score or 0.0 for one in empty for found in one.objects), default=None)
        headline = f"Nothing found in {len(empty):,} of {len(predictions):,} images."
        return [headline, what_to_try(search.settings.zoom, best), *notes]
    return [f"Searched {summary.images:,} images.", *notes] if notes else []
