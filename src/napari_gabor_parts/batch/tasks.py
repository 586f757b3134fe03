"""Listing the input files and cutting them into tasks, in the same way for any number of workers."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ImageError
from ..io.image_names import PathLike, absolute
from ..io.images import VIDEO_SUFFIXES, Frame, ImageFile, Series, left_out_note, open_image, series_of, walk_images
from ..io.images.folders import PHOTO_SUFFIXES
from ..io.images.photo import LargeJpeg
from ..io.stamps import Stamp
from ..labels import ImageRef
from ..settings import FileSettings, Kind
from .searcher import Searcher

# The most in a task. A video's tasks are long, because seeking decodes from the last key frame.
_FRAMES_OF_VIDEO = 300
_FRAMES_OF_STACK = 60
# A long film is cut into a multiple of so many equal tasks, so that two or four cores finish together.
_TASKS_MULTIPLE = 4


class Inputs:
    """Each image of the files and folders that a user names, once and in order.

    Folders are walked afresh on each pass, so a million names are never held at once. The `note` names the kinds of
    file that were left out. The `root` is the innermost folder that holds all images, or None across drives.
    """

    def __init__(self, named: PathLike | Iterable[PathLike]) -> None:
        given = dict.fromkeys(map(absolute, [named] if isinstance(named, str | os.PathLike) else named))
        for path in given:
            if not path.exists():
                raise ImageError(f"There is no image or folder {path}.")
        self._folders = {path for path in given if path.is_dir()}
        self._named = [path for path in given if not self._folders or self._folders.isdisjoint(path.parents)]
        left_out: Counter[str] = Counter()
        images = self._walk(left_out)
        first = next(images, None)
        self.count = 1 + sum(1 for _ in images)
        self.note = left_out_note(left_out)
        if first is None:
            where = ", ".join(map(str, self._named)) or "an empty list"
            cause = f"There are no PNG, JPEG, BMP, TIFF, OME-Zarr, CZI, ND2, LIF or video files in {where}."
            raise ImageError(f"{cause} {self.note}".strip())
        folders = {first.parent, *(path if path in self._folders else path.parent for path in self._named)}
        self.root = Path(os.path.commonpath(folders)) if len({path.anchor for path in folders}) == 1 else None

    def __iter__(self) -> Iterator[Path]:
        return self._walk(Counter())

    def _walk(self, left_out: Counter[str]) -> Iterator[Path]:
        for named in self._named:
            yield from walk_images(named, left_out) if named in self._folders else [named]


def relocated(path: Path, root: Path | None, folder: Path) -> Path:
    """The place under `folder` that `path` has under `root`."""
    return folder / (path.relative_to(root) if root else path.as_posix().replace(":", "").lstrip("/"))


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


class FileReader(FileSettings):
    """Reads files with these settings."""

    def open(self, path: Path) -> AbstractContextManager[ImageFile]:
        return open_image(path, channel=self.channel, plane=self.plane)

    def read(self, file: ImageFile, number: int | None, plane: int | None = None) -> Frame:
        """A frame, or one `plane` of a frame that has several."""
        if self.frames and 1 < file.info.frames == number:
            raise ImageError(f"{file.path} has none of the chosen frames: it has {number}, counted from 0.")
        if self.channel is None and (jpeg := LargeJpeg.of(file.path, file.stacks[0])):
            return Frame([jpeg], self.pixel_size)
        frame = file.frame(number or 0, plane)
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
        # `FileReader.read` reports the frame past the end as an empty choice of frames.
        yield replace(whole, frames=range(count, count + 1))
        return
    for frames, kind in series_of(file, files.stack):
        first, stop = (max(math.ceil((edge - chosen.start) / chosen.step), 0) for edge in (frames.start, frames.stop))
        if within := chosen[first:stop]:
            yield replace(whole, frames=within, series=Series(within, kind))


def _runs(part: Task, file: ImageFile) -> list[Task]:
    """Cut a series into runs of frames. The planes of a focal stack stay together."""
    if not part.frames or not part.series or part.kind == "focal":
        return [part]
    most = _FRAMES_OF_VIDEO if file.path.suffix.lower() in VIDEO_SUFFIXES else _FRAMES_OF_STACK
    with suppress(ImageError):  # a worker will report it
        most = math.ceil(most / file.depth(part.frames[0]))
    total = len(part.frames)
    count = math.ceil(total / most)
    if count > 2:
        count += -count % _TASKS_MULTIPLE
    length = math.ceil(total / count)
    return [replace(part, frames=part.frames[start : start + length]) for start in range(0, total, length)]


def _tiles(part: Task, file: ImageFile, files: FileReader, searcher: Searcher) -> list[Task]:
    """A task for each tile of each frame, if the frames are slides; otherwise none."""
    with suppress(ImageError):  # a worker will report it
        if file.is_lazy and part.kind != "focal" and file.depth(part.images[0].frame or 0) == 1:
            slides = [replace(part, frames=range(number, number + 1)) for number in part.frames or ()] or [part]
            counts = {slide: searcher.count_tiles(files.read(file, slide.images[0].frame)) for slide in slides}
            if min(counts.values()) > 0 and max(counts.values()) > 1:
                return [replace(slide, tile=at, tiles=count) for slide, count in counts.items() for at in range(count)]
    return []
