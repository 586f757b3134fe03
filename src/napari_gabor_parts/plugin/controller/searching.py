"""The search of many images, behind 'Search folder', 'Track frames' and their scripted calls. It needs no Qt."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from ...batch import Result, Summary, detect_files, track
from ...io.stamps import Stamp, portable_stamp
from ...labels import ImageRef
from ...model import Model
from ...progress import Progress, silent
from ...settings import DetectSettings
from ..canvas.plane import LayerPlane, LayerStack
from ..state.catalogue import reading_as
from ..state.predictions import Prediction, with_lowest_score
from ..state.project import Project
from ..state.results import Results, is_repeat, without_labelled_elsewhere


@dataclass(frozen=True, eq=False)
class FolderSearch:
    """Searches as the command line does, keeping the objects that a lower threshold would show.

    In a project, files that an earlier search finished with the same model and settings are not searched again.
    `images` are by default all those of `results`, which is only read; `stack` is the layer that shows them, if any.
    `options` go to `detect_files`, and `summary` counts the results so far.
    """

    model: Model
    results: Results
    stack: LayerStack | None
    settings: DetectSettings
    images: Sequence[ImageRef] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)

    def run(self, progress: Progress = silent) -> Iterator[tuple[Result, Prediction]]:
        """Each image's result, and the prediction that is to be stored for it."""
        known = {image.path: prediction.stamp for image, prediction in self.results.predictions.items()}

        @cache
        def stamp_of(path: Path) -> Stamp | None:
            return portable_stamp(path, known.get(path))

        for result in self._search(progress):
            self.summary.add(result)
            if (prediction := self._prediction(result, stamp_of(result.image.path))) is not None:
                yield result, prediction

    def _search(self, progress: Progress) -> Iterator[Result]:
        catalogue = self.results.catalogue
        images = catalogue.images if self.images is None else self.images
        files = list(dict.fromkeys(image.path for image in images if image.path not in catalogue.missing))
        if (stack := self.stack) is not None and not stack.has_file and stack.path in files:
            files.remove(stack.path)
            yield from self._of_layer(stack, [image for image in images if image.path == stack.path], progress)
        if files:
            yield from self._of_files(files, progress)

    def _of_layer(self, stack: LayerStack, frames: list[ImageRef], progress: Progress) -> Iterator[Result]:
        trained = self.model.settings
        channel = self.options.get("channel")
        read = reading_as(trained if channel is None else replace(trained, channel=channel), stack.read)
        options = asdict(with_lowest_score(self.settings))
        followed = track(self.model, map(read, frames), pixel_size=stack.plane.pixel_size, **options)
        for done, (image, found) in enumerate(zip(frames, followed, strict=True)):
            progress("Searching", done, len(frames))
            yield Result(image, found)

    def _of_files(self, files: list[Path], progress: Progress) -> Iterator[Result]:
        options = asdict(with_lowest_score(self.settings))
        if self.stack is not None and files == [self.stack.path]:
            options["pixel_size"] = self.stack.plane.pixel_size
        if isinstance(self.results, Project) and os.access(self.results.file.path.parent, os.W_OK):
            options["resume"] = self.results.file.sibling(".predicted.resume")
        with closing(detect_files(self.model, files, progress=progress, **{**options, **self.options})) as found:
            yield from found

    def _prediction(self, result: Result, stamp: Stamp | None) -> Prediction | None:
        """None for a plane of a focal stack whose objects are counted on another."""
        image = result.image
        prediction = Prediction.of(image, result.objects, result.error, stamp)
        if result.kind == "focal":
            prediction = without_labelled_elsewhere(self.results, image, prediction)
            adds_nothing = not prediction.objects and (result.is_redundant or result.objects)
            if adds_nothing and image not in self.results.predictions:
                return None
        return None if is_repeat(self.results, image, self.model.settings.plane) else prediction


def film_options(model: Model, plane: LayerPlane) -> dict[str, Any]:
    """As on a single plane, a model of grey images searches the channel on view, and not a blend of the file's."""
    is_blend = model.is_grey and model.settings.channel is None
    return {"channel": plane.channel_on_view if is_blend else plane.channel, "stack": "film"}
