"""A job, and what a worker does with one of its tasks."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..detection import Detection
from ..errors import DoubtfulScaleError, ImageError
from ..io.images import Frame, ImageFile
from ..labels import ImageRef, Scale
from ..model import Model
from ..progress import Progress, silent
from ..rulers import Rulers
from ..settings import DetectSettings
from .focus import search_planes
from .following import with_appearance
from .frames import search_frames
from .levels import implied_zoom
from .overlays import Overlays
from .result import Result
from .searcher import Searched, Searcher
from .tasks import FileReader, Task, plan_tasks

_BYTES_READ_AHEAD = 16_000_000
_CHANNELS_AVERAGED = (
    "The model was trained on grey images, so it searched the mean of each file's channels. "
    "If only one shows the objects, choose that channel."
)


@dataclass(frozen=True)
class Job:
    """All that a worker needs but the names of the files."""

    model: Model
    search: DetectSettings
    files: FileReader
    overlays: Overlays | None = None
    rulers: Rulers | None = None

    @classmethod
    def from_options(
        cls, model: Model, options: Mapping[str, Any], overlays: Overlays | None = None, *, read_rulers: bool = True
    ) -> Self:
        """Sort keyword options into the two kinds of settings. Files are read as in training, unless they say."""
        of_files = {option.name for option in fields(FileReader)}
        given = {name: value for name, value in options.items() if value is not None}
        search = DetectSettings(**{name: value for name, value in given.items() if name not in of_files})
        trained = FileReader(channel=model.settings.channel, plane=model.settings.plane)
        files = replace(trained, **{name: given[name] for name in of_files & given.keys()})
        return cls(model, search, files, overlays, model.rulers if read_rulers else None)

    def tasks(self, path: Path) -> list[Task]:
        """Cut a file into tasks."""
        return plan_tasks(path, self.files, Searcher(self.model, self.search))

    def run(self, tasks: Sequence[Task], progress: Progress = silent) -> list[list[Result]]:
        """Each task's results, with objects named by rank. An image that cannot be read is a result too."""
        searcher = Searcher(self.model, self.search, progress)
        ready = self._read_ahead(tasks) if len(tasks) > 1 else {}
        results: list[list[Result]] = []
        for task in tasks:
            progress("Searching", len(results), len(tasks))
            if task in ready:
                search = self._search_image(task, searcher, *ready.pop(task))
            else:
                search = self._search_file(task, searcher)
            results.append(_or_failures(task, search))
        return results

    def join(self, slide: Task, parts: Sequence[Result]) -> list[Result]:
        """A slide's result, from those of its tiles."""
        if failed := [part for part in parts if part.error]:
            return failed[:1]

        def joined() -> Iterator[Result]:
            (image,) = slide.images
            with self.files.open(slide.path) as file:
                frame = self.files.read(file, image.frame)
                candidates = (detection for part in parts for detection in part.objects.values())
                found = Searcher(self.model, self.search).distinct(frame, candidates)
                yield self._result(slide, image, Searched(frame, found), self._remark(file))

        return _or_failures(slide, joined())

    def describe(self) -> dict[str, Any]:
        """Everything that results depend on but the images, as JSON can hold it."""
        settings = vars(self.search) | vars(self.files)
        if angles := self.search.angles:
            settings["angles"] = [math.degrees(angle) for angle in angles]
        if frames := self.files.frames:
            settings["frames"] = [frames.start, frames.stop, frames.step]
        return {
            "version": version("napari-gabor-parts"),
            "model": self.model.identity,
            "settings": {name: np.asarray(value).tolist() for name, value in settings.items()},
            "overlays": self.overlays and str(self.overlays.folder),
            "reads_rulers": bool(self.rulers),
        }

    def _read_ahead(self, tasks: Sequence[Task]) -> dict[Task, tuple[Frame, str | None]]:
        """Decoding small images in a row and then searching them is quicker than by turns, as caches stay warm."""
        ready = {}
        size = 0
        for task in tasks:
            if size < _BYTES_READ_AHEAD and not task.frames:
                with suppress(ImageError, MemoryError), self.files.open(task.path) as file:  # reported in its turn
                    if not file.is_lazy:
                        frame = self.files.read(file, task.focal_frame)
                        ready[task] = frame, self._remark(file)
                        size += np.asarray(frame.levels[0]).nbytes
        return ready

    def _search_image(self, task: Task, searcher: Searcher, frame: Frame, remark: str | None) -> Iterator[Result]:
        yield self._result(task, task.images[0], Searched(frame, searcher.search(frame)), remark)

    def _search_file(self, task: Task, searcher: Searcher) -> Iterator[Result]:
        with self.files.open(task.path) as file:
            if task.kind == "focal":
                yield from self._search_focal_stack(task, searcher, file)
                return
            remark = self._remark(file)
            for number, outcome in search_frames(task, searcher, self.files, file):
                image = ImageRef(task.path, number)
                if isinstance(outcome, ImageError):
                    yield Result.failure(image, outcome)
                elif task.tile is not None:
                    yield Result(image, _by_rank(outcome.found))
                else:
                    yield self._result(task, image, outcome, remark)

    def _search_focal_stack(self, task: Task, searcher: Searcher, file: ImageFile) -> Iterator[Result]:
        assert task.frames
        named = _by_rank(search_planes(searcher, task.frames, partial(self.files.read, file)))
        # If nothing was found, the middle plane says so.
        reported = {detection.plane for detection in named.values()} or {task.frames[len(task.frames) // 2]}
        for image in task.images:
            objects = {name: detection for name, detection in named.items() if detection.plane == image.frame}
            searched = Searched(self.files.read(file, image.frame), list(objects.values()))
            result = self._result(task, image, searched, self._remark(file))
            yield replace(result, objects=objects, is_redundant=image.frame not in reported)

    def _result(self, task: Task, image: ImageRef, searched: Searched, remark: str | None) -> Result:
        frame, found = searched
        if self.overlays:
            self.overlays.draw(image, frame.levels, found, self.model.landmarks)
        result = Result(
            image,
            _by_rank(with_appearance(frame, found) if task.kind == "film" else found),
            time=frame.time,
            pixel_size=frame.pixel_size,
            scale=Scale(frame.pixel_size, "um", frame.pixel_aspect) if frame.pixel_size else None,
            zoom=implied_zoom(self.model, frame.pixel_size, self.search) or 1.0,
            kind=task.kind,
            remark=remark,
        )
        return self._with_ruler_read(result, task, searched)

    def _remark(self, file: ImageFile) -> str | None:
        is_blended = self.model.is_grey and self.files.channel is None and file.info.channels > 1
        averaged = _CHANNELS_AVERAGED if is_blended and not file.remark else ""
        return f"{self.files.doubts(file)} {averaged}".strip() or None

    def _with_ruler_read(self, result: Result, task: Task, searched: Searched) -> Result:
        """The ruler of a film or focal stack is read once, in its first frame. A slide has none."""
        is_own_scene = not task.series or task.kind == "pages" or result.image.frame == task.series.frames[0]
        pixels = searched.frame.levels[0]
        if not (self.rulers and is_own_scene and isinstance(pixels, np.ndarray)):
            return result
        try:
            reading = self.rulers.read(pixels, searched.found, raise_doubt=True)
        except DoubtfulScaleError:
            return replace(result, has_doubtful_ruler=True)
        return replace(result, scale=reading.scale) if reading else result


def _or_failures(task: Task, search: Iterator[Result]) -> list[Result]:
    """A result for each of the task's images, with an error for those that the search did not reach."""
    results = {}
    try:
        for result in search:
            results[result.image] = result
    except ImageError as error:
        failure = error
    except MemoryError:
        failure = ImageError(f"There is too little memory to search {task.path}.")
    return [results.get(image) or Result.failure(image, failure) for image in task.images]


def _by_rank(found: Iterable[Detection]) -> dict[str, Detection]:
    return {str(rank): detection for rank, detection in enumerate(found)}
