"""A job, and what a worker does with one of its tasks."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from ..detection import Detection
from ..errors import DoubtfulScaleError, ImageError
from ..io.images import Frame, ImageFile, leaves_kind_open
from ..io.images.header import MICROMETRES_IN_INCH
from ..io.images.photo import LargeJpeg
from ..labels import ImageRef, Scale
from ..model import Model
from ..progress import Progress, silent
from ..settings import DetectSettings
from .films import LONGEST_GAP, search_film, with_appearance
from .overlays import Overlays
from .result import Result
from .searcher import Searcher, implied_zoom
from .tasks import FileReader, Task

_VALUES_READ_AHEAD = 16_000_000


@dataclass(frozen=True)
class Job:
    """All that a worker needs but the names of the files."""

    model: Model
    search: DetectSettings
    files: FileReader
    reads_rulers: bool = True
    overlays: Overlays | None = None

    @classmethod
    def from_options(cls, model: Model, options: Mapping[str, Any], reads_rulers: bool = True) -> Self:
        """Sort keyword options into the two kinds of settings. By default, files are read as in training."""
        search = {name: value for name, value in options.items() if value is not None}
        reading = {option.name: search.pop(option.name) for option in fields(FileReader) if option.name in search}
        trained = FileReader(channel=model.settings.channel, plane=model.settings.plane)
        return cls(model, DetectSettings(**search), replace(trained, **reading), reads_rulers and bool(model.rulers))

    def run(self, tasks: Sequence[Task], progress: Progress = silent) -> list[list[Result]]:
        """Each task's results, with objects named by rank. An image that cannot be read is a result too."""
        searcher = Searcher(self.model, self.search, progress)
        ready = self._read_ahead(tasks) if len(tasks) > 1 else {}
        results: list[list[Result]] = []
        for task in tasks:
            progress("Searching", len(results), len(tasks))
            results.append(_or_failures(task, self._search(task, searcher, ready.pop(task, None))))
        return results

    def join_tiles(self, slide: Task, parts: Sequence[Result]) -> list[Result]:
        """A slide's result, from those of its tiles."""
        if failed := [part for part in parts if part.error]:
            return failed[:1]

        def joined() -> Iterator[Result]:
            (image,) = slide.images
            with self.files.open(slide.path) as file:
                frame = self.files.read(file, image.frame)
                candidates = (detection for part in parts for detection in part.objects.values())
                found = Searcher(self.model, self.search).distinct(frame, candidates)
                yield self._result(slide, image, frame, found, self._remark(file))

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
            "reads_rulers": self.reads_rulers,
        }

    def _read_ahead(self, tasks: Sequence[Task]) -> dict[Task, tuple[Frame, str | None]]:
        """Decoding small images in a row and then searching them is quicker than alternating, as caches stay warm."""
        ready = {}
        size = 0
        for task in tasks:
            if size < _VALUES_READ_AHEAD and not task.frames:
                with suppress(ImageError, MemoryError), self.files.open(task.path) as file:  # reported by `_search`
                    if not file.is_lazy:
                        frame = self.files.read(file, task.focal_frame)
                        ready[task] = frame, self._remark(file)
                        size += math.prod(frame.levels[0].shape)
        return ready

    def _search(self, task: Task, searcher: Searcher, ready: tuple[Frame, str | None] | None) -> Iterator[Result]:
        if ready:
            frame, remark = ready
            yield self._result(task, task.images[0], frame, searcher.search(frame), remark)
            return
        with self.files.open(task.path) as file:
            search = self._search_focal_stack if task.kind == "focal" else self._search_frames
            yield from search(task, searcher, file)

    def _search_frames(self, task: Task, searcher: Searcher, file: ImageFile) -> Iterator[Result]:
        """Search each frame by itself, in all its planes, or by following the objects of a film."""
        own: Sequence[int | None] = task.frames or [task.focal_frame]
        numbers: dict[Frame, int | None] = {}
        failures: list[Result] = []

        def readable(wanted: Sequence[int | None]) -> Iterator[Frame]:
            for done, number in enumerate(wanted):
                searcher.progress("Searching", done, len(wanted))
                try:
                    frame = self.files.read(file, number)
                except ImageError as error:
                    failures.append(Result.failure(ImageRef(task.path, number), error))
                else:
                    numbers[frame] = number
                    yield frame

        def search(frame: Frame) -> list[Detection]:
            if (depth := file.depth(numbers[frame] or 0)) > 1:
                return searcher.search_planes(range(depth), partial(self.files.read, file, numbers[frame]))
            return searcher.search(frame, task.tile)

        searched: Iterable[tuple[Frame, list[Detection]]] = ((frame, search(frame)) for frame in readable(own))
        is_followed = task.kind == "film" and task.tile is None and self.files.search_every > 1
        if task.series and is_followed and file.depth(task.series.frames[0]) == 1:
            # With some frames on each side, a gap can be filled where two tasks meet.
            start = task.series.frames.index(own[0] or 0)
            wider = task.series.frames[max(start - LONGEST_GAP, 0) : start + len(own) + LONGEST_GAP]
            searched = search_film(searcher, readable(wider), self.files.search_every)
        remark = self._remark(file)
        for frame, found in searched:
            if (number := numbers.pop(frame)) in own:
                yield self._result(task, ImageRef(task.path, number), frame, found, remark)
        yield from failures

    def _search_focal_stack(self, task: Task, searcher: Searcher, file: ImageFile) -> Iterator[Result]:
        assert task.frames
        named = _by_rank(searcher.search_planes(task.frames, partial(self.files.read, file)))
        # A stack with no object is reported under its middle plane.
        reported = {detection.plane for detection in named.values()} or {task.frames[len(task.frames) // 2]}
        for image in task.images:
            objects = {name: detection for name, detection in named.items() if detection.plane == image.frame}
            frame = self.files.read(file, image.frame)
            result = self._result(task, image, frame, list(objects.values()), self._remark(file))
            yield replace(result, objects=objects, is_redundant=image.frame not in reported)

    def _result(self, task: Task, image: ImageRef, frame: Frame, found: list[Detection], remark: str | None) -> Result:
        if task.tile is not None:
            return Result(image, _by_rank(found))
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
        # The ruler of a film or focal stack is read once, in its first frame. A slide has none.
        is_first = not task.series or task.kind == "pages" or image.frame == task.series.frames[0]
        if not (self.reads_rulers and is_first and isinstance(frame.levels[0], np.ndarray | LargeJpeg)):
            return result
        try:
            reading = self.model.rulers.read(frame.levels[0][:, :], found, raise_doubt=True)
        except DoubtfulScaleError:
            return replace(result, has_doubtful_ruler=True)
        return replace(result, scale=reading.scale) if reading else result

    def _remark(self, file: ImageFile) -> str | None:
        """Warnings about how the file was read. Options are named between backticks."""
        doubts = [file.remark]
        if self.files.stack is None and leaves_kind_open(file):
            doubts.append(
                "A stack does not say what its pages are, so each was searched as an image of its own. "
                "If they are a film or a focal stack, say so with `stack`."
            )
        if self.files.pixel_size is None and (size := file.info.print_pixel_size):
            doubts.append(
                f"A stated pixel size of {size:.5g} micrometres was not used, since it may be only a print resolution "
                f"({MICROMETRES_IN_INCH / size:.0f} dpi). If it is true, as it is of a scan, give it as `pixel_size`."
            )
        if self.model.is_grey and self.files.channel is None and file.info.channels > 1 and not file.remark:
            doubts.append(
                "The model was trained on grey images, so it searched the mean of each file's channels. "
                "If only one shows the objects, choose that channel."
            )
        return " ".join(filter(None, doubts)) or None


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
