"""Cutting files into tasks. They are cut the same way on any number of workers, so results do not depend on it."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ImageError
from ..io.images import VIDEO_SUFFIXES, Frame, ImageFile, Series, leaves_kind_open, open_image, series_of
from ..io.images.folders import PHOTO_SUFFIXES
from ..io.images.header import MICROMETRES_IN_INCH
from ..io.stamps import Stamp
from ..labels import ImageRef
from ..settings import FileSettings, Kind
from .searcher import Searcher

# A video's tasks are long, because seeking in it decodes from the last key frame.
_FRAMES_OF_VIDEO = 300
_FRAMES_OF_STACK = 60


@dataclass(frozen=True)
class Task:
    """One image, some `frames` of a `series`, or one `tile` of a slide that has so many `tiles`.

    The `stamp` changes with the file. The `focal_frame` names a focal stack that is read as one image.
    """

    path: Path
    stamp: Stamp
    frames: range | None = None
    series: Series | None = None
    focal_frame: int | None = None
    tile: int | None = None
    tiles: int = 0

    @property
    def images(self) -> list[ImageRef]:
        return [ImageRef(self.path, number) for number in self.frames or [self.focal_frame]]

    @property
    def kind(self) -> Kind | None:
        return self.series.kind if self.series else None

    def with_neighbours(self, count: int) -> range:
        """Its frames, and up to `count` more of its series on each side."""
        assert self.frames
        assert self.series
        start = self.series.frames.index(self.frames[0])
        return self.series.frames[max(start - count, 0) : start + len(self.frames) + count]


class FileReader(FileSettings):
    """Reads files as its settings say."""

    def open(self, path: Path) -> AbstractContextManager[ImageFile]:
        return open_image(path, channel=self.channel, plane=self.plane)

    def doubts(self, file: ImageFile) -> str:
        """What the file leaves open and these settings do not settle. Options are named between backticks."""
        doubts = [file.remark]
        if self.stack is None and leaves_kind_open(file):
            doubts.append(
                "A stack does not say what its pages are, so each was searched as an image of its own. "
                "If they are a film or a focal stack, say so with `stack`."
            )
        if self.pixel_size is None and (size := file.info.print_pixel_size):
            doubts.append(
                f"A stated pixel size of {size:.5g} micrometres was not used, since it may be only a print resolution "
                f"({MICROMETRES_IN_INCH / size:.0f} dpi). If it is true, as it is of a scan, give it as `pixel_size`."
            )
        return " ".join(filter(None, doubts))

    def read(self, file: ImageFile, number: int | None, plane: int | None = None) -> Frame:
        """A frame, or one `plane` of a frame that has several."""
        if self.frames and 1 < file.info.frames == number:
            raise ImageError(f"{file.path} has none of the chosen frames: it has {number}, counted from 0.")
        frame = file.frame(number or 0) if plane is None else file.focal_plane(number or 0, plane)
        return replace(frame, pixel_size=self.pixel_size or frame.pixel_size)


def plan_tasks(path: Path, files: FileReader, searcher: Searcher) -> list[Task]:
    """Cut a file into tasks. One that cannot be read is a single task, which will report why."""
    try:
        whole = Task(path, Stamp.of(path))
        if path.suffix.lower() in PHOTO_SUFFIXES:
            return [whole]
        with files.open(path) as file:
            parts = list(_parts(whole, file, files))
            return [task for part in parts for task in _tiles(part, file, files, searcher) or _runs(part, file)]
    except (OSError, ImageError):
        return [Task(path, Stamp(0, 0))]


def _parts(whole: Task, file: ImageFile, files: FileReader) -> Iterator[Task]:
    """A task for each series, with those of its frames that were chosen."""
    count = file.info.frames
    if count == 1:
        yield replace(whole, focal_frame=file.focal_frame)
        return
    chosen = range(count)[files.frames or slice(None)]
    if not chosen:
        # `FileReader.read` takes the frame past the end to mean that none was chosen, and says so.
        yield replace(whole, frames=range(count, count + 1))
        return
    for frames, kind in series_of(file, files.stack):
        first, stop = (max(math.ceil((edge - chosen.start) / chosen.step), 0) for edge in (frames.start, frames.stop))
        if within := chosen[first:stop]:
            yield replace(whole, frames=within, series=Series(within, kind))


def _runs(part: Task, file: ImageFile) -> list[Task]:
    """The planes of a focal stack stay together, and other frames are shared out."""
    if not part.frames or not part.series or part.kind == "focal":
        return [part]
    length = _FRAMES_OF_VIDEO if file.path.suffix.lower() in VIDEO_SUFFIXES else _FRAMES_OF_STACK
    with suppress(ImageError):  # a worker will report it
        length = math.ceil(length / file.depth(part.frames[0]))
    return [replace(part, frames=part.frames[at : at + length]) for at in range(0, len(part.frames), length)]


def _tiles(part: Task, file: ImageFile, files: FileReader, searcher: Searcher) -> list[Task]:
    """A task for each tile of each frame, if the frames are slides; otherwise none."""
    with suppress(ImageError):  # a worker will report it
        if file.is_lazy and part.kind != "focal" and file.depth(part.images[0].frame or 0) == 1:
            slides = [replace(part, frames=range(number, number + 1)) for number in part.frames or ()] or [part]
            counts = {slide: len(searcher.level(files.read(file, slide.images[0].frame)).tiles) for slide in slides}
            if min(counts.values()) > 0 and max(counts.values()) > 1:
                return [replace(slide, tile=at, tiles=count) for slide, count in counts.items() for at in range(count)]
    return []
