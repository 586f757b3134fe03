"""Whether a file's frames are a film, a focal stack or separate pages. Only its metadata or the user can say."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...errors import ImageError
from ...labels import Instance
from ...settings import Kind
from ..stamps import Stamp
from .files import ImageFile, open_image
from .stack import Channel, Plane

TRACKED = "tracked"
"""The column that marks results of a file which the user called a film, though its metadata does not."""

_KINDS: dict[str, Kind] = {"T": "film", "Z": "focal"}


class Series(NamedTuple):
    """Frames of a file that belong together. A time-lapse of focal stacks is a film."""

    frames: range
    kind: Kind


def series_of(file: ImageFile, kind: Kind | None = None) -> list[Series]:
    """All of a file's frames, in series: one for each scene or position. A `kind` that is given holds for them all."""
    series = [Series(frames, kind or stated or "pages") for frames, stated in _stated_series(file)]
    # A file that is cut short ends in a frame that cannot be read.
    series[-1] = series[-1]._replace(frames=range(series[-1].frames.start, file.info.frames))
    return series


def leaves_kind_open(file: ImageFile) -> bool:
    """Whether it has a run of frames of which it does not say what they are."""
    return any(kind is None and len(frames) > 1 for frames, kind in _stated_series(file))


def focal_stacks(path: Path, *, channel: Channel = None, plane: Plane = None) -> list[range]:
    """The frames of each focal stack in a file, or of the one that `plane` makes an image of."""
    try:
        with open_image(path, channel=channel, plane=plane) as file:
            if file.focal_frame is not None:
                return [range(file.info.planes)]
            return [frames for frames, kind in series_of(file) if kind == "focal"]
    except ImageError:
        return []


def is_film(path: Path, objects: Iterable[Instance] = ()) -> bool:
    """Whether a file's frames follow each other in time, as it says or as the `objects` found in it were tracked.

    Frames that have no readable file are taken to.
    """
    try:
        return _states_time(path, Stamp.of(path)) or any(found.columns.get(TRACKED) for found in objects)
    except (OSError, ImageError):
        return True


@lru_cache(maxsize=256)
def _states_time(path: Path, stamp: Stamp) -> bool:
    with open_image(path) as file:
        return any(series.kind == "film" for series in series_of(file))


def _stated_series(file: ImageFile) -> Iterator[tuple[range, Kind | None]]:
    """Each run of frames along a stack's innermost axis, with the kind that the axis shows."""
    counts = [stack.count(file.plane) for stack in file.stacks]
    if max(counts) == 1 and len({stack.levels[0].shape for stack in file.stacks}) == 1:
        yield range(len(counts)), None  # Some programs write each page of a stack as a scene of its own.
        return
    start = 0
    for stack, count in zip(file.stacks, counts, strict=True):
        runs = [(stack.axes[at], length) for at, length in stack.frame_axes(file.plane).items() if length > 1]
        axis, length = runs[-1] if runs else ("", 1)
        kind = None if axis in stack.doubtful_axes else _KINDS.get(axis)
        yield from ((range(first, first + length), kind) for first in range(start, start + count, length))
        start += count
