"""Carrying a correction through a film, in the background."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...io.images import read_image
from ...labels import ImageRef, Instance
from ...progress import Progress
from ...review import spread_correction
from ..canvas.frames import FrameReader, is_in_video
from ..state.catalogue import reading_as
from ..state.editor import Editor
from ..state.edits import pinned
from ..state.results import Results
from .context import ViewerContext
from .jobs import BackgroundJob


class Spreader:
    """What it changes stays unchecked, outlasts a new search, and is undone together with the correction."""

    def __init__(self, context: ViewerContext, editor: Editor) -> None:
        self.job = BackgroundJob(context)
        self._models = context.models
        self._project = editor.project
        editor.placed.connect(self._start)

    def _start(self, corrected: Instance) -> None:
        if corrected.image.path not in self._project.films:
            return
        before = self._project.snapshot()
        read = reading_as(self._models.train_settings, before.catalogue.read)
        if is_in_video(corrected.image) and before.catalogue.read is read_image:
            read = FrameReader().read  # which decodes a video backwards without a seek for every frame

        def work(progress: Progress) -> list[Instance]:
            return spread_correction(corrected, partial(_named, before, corrected.name), read, progress=progress)

        self.job.start("Spreading the correction", work, partial(self._take, before, corrected))

    def _take(self, before: Results, corrected: Instance, spread: list[Instance]) -> None:
        project = self._project
        now = _named(project, corrected.name, corrected.image)
        placed = pinned(corrected)
        if now is None or not np.array_equal(now.checked_points[placed], corrected.points[placed]):
            return  # It has been undone.
        objects = dict(project.document.objects)
        for instance in spread:
            if project.objects(instance.image) == before.objects(instance.image):
                count = len(objects.get(instance.image, ()))
                labelled = {each.name: each for each in project.objects(instance.image)[:count]}
                objects[instance.image] = tuple((labelled | {instance.name: instance}).values())
        if spread:
            project.edit(replace(project.document, objects=objects), amend=True)


def _named(results: Results, name: str, image: ImageRef) -> Instance | None:
    return next((instance for instance in results.objects(image) if instance.name == name), None)
