"""Searching the frames of one task: each by itself, in all its planes, or by following objects."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..errors import ImageError
from ..io.images import Frame, ImageFile
from .focus import search_planes
from .following import search_film
from .mending import LONGEST_GAP
from .searcher import Searched, Searcher
from .tasks import FileReader, Task


def search_frames(
    task: Task, searcher: Searcher, files: FileReader, file: ImageFile
) -> Iterator[tuple[int | None, Searched | ImageError]]:
    """The number of each of the task's frames, with what it holds or why it cannot be read."""
    own: Sequence[int | None] = task.frames or [task.focal_frame]
    numbers: dict[Frame, int | None] = {}
    failures: dict[int | None, ImageError] = {}

    def readable(wanted: Sequence[int | None]) -> Iterator[Frame]:
        for done, number in enumerate(wanted):
            searcher.progress("Searching", done, len(wanted))
            try:
                frame = files.read(file, number)
            except ImageError as error:
                failures[number] = error
            else:
                numbers[frame] = number
                yield frame

    def search(frame: Frame) -> Searched:
        number = numbers[frame]
        if task.tile is not None:
            return Searched(frame, searcher.level(frame).search_tile(task.tile))
        if (depth := file.depth(number or 0)) > 1:
            return Searched(frame, search_planes(searcher, range(depth), partial(files.read, file, number)))
        return Searched(frame, searcher.search(frame))

    is_followed = task.kind == "film" and task.tile is None and files.search_every > 1
    if task.series and is_followed and file.depth(task.series.frames[0]) == 1:
        # The frames on each side let a gap be mended across the seam between two tasks.
        searched = search_film(searcher, readable(task.with_neighbours(LONGEST_GAP)), files.search_every)
    else:
        searched = map(search, readable(own))
    for each in searched:
        if (number := numbers.pop(each.frame)) in own:
            yield number, each
    yield from ((number, error) for number, error in failures.items() if number in own)
