"""Opening an image file of any format, taking frames from it, and telling a film from a focal stack."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ...arrays import Pixels
from ...errors import ImageError
from ...labels import ImageRef, Instance
from ...settings import Kind
from ..stamps import Stamp
from .folders import VIDEO_SUFFIXES
from .header import ImageInfo
from .stack import Channel, Frame, Plane, Stack, reading

Loader = Callable[[ImageRef], Pixels]  # gives the pixels of an image, as `read_image` does

# A file is known by its first bytes, since a PNG named .jpg is common. Readers load when first needed.
_READERS = {
    b"\x89P": "photo",
    b"\xff\xd8": "photo",
    b"BM": "photo",
    b"II": "tiff",
    b"MM": "tiff",
    b"ZI": "czi",
    b"\xda\xce": "nd2",
    b"p\x00": "lif",
}
_READERS_BY_SUFFIX = dict.fromkeys(VIDEO_SUFFIXES, "video") | {".nd2": "nd2"}
_EXTRAS = {"av": "video", "czifile": "microscopy", "nd2": "microscopy", "liffile": "microscopy"}
# The column that marks results of a file which the user called a film, though its metadata does not.
TRACKED = "tracked"

_KINDS: dict[str, Kind] = {"T": "film", "Z": "focal"}


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An open file, as a run of frames. Read a video's frames from one thread, and in order for speed.

    A file that is cut short has one frame more than it holds, and reading that frame says why.
    """

    path: Path
    stacks: Sequence[Stack]
    channel: Channel
    plane: Plane

    @cached_property
    def info(self) -> ImageInfo:
        """The header, with the size of the first frame."""
        return self.stacks[0].info(self._starts[-1] + self.stacks[-1].is_cut_short)

    def info_of(self, frame: int) -> ImageInfo:
        """The header, with the size of this frame. The pages and scenes of one file may differ."""
        return self._locate(frame)[0].info(self.info.frames)

    @property
    def is_lazy(self) -> bool:
        """Whether any frame needs the file to stay open."""
        return any(stack.is_lazy for stack in self.stacks)

    @property
    def focal_frame(self) -> int | None:
        """If `plane` makes one image of a focal stack, the frame that names it: that plane, or the middle one."""
        depth = self.stacks[0].size("Z")
        if self.plane is None or depth == 1 or self.info.frames > 1:
            return None
        return self.plane if self.plane != "max" and 0 <= self.plane < depth else depth // 2

    @property
    def remark(self) -> str | None:
        """A warning that the file's channels may really be frames."""
        first = self.stacks[0]
        count = max((first.size(axis) for axis in first.doubtful_axes if axis in "CS"), default=1)
        if count == 1 or self.channel is not None:
            return None
        return (
            f"The {count} pages of {self.path.name} are marked as channels, so they are read as one image. "
            "If they are frames, correct that under Image > Properties in ImageJ."
        )

    def frame(self, number: int, plane: int | None = None) -> Frame:
        """A frame, or one `plane` of a frame whose `depth` is above 1. Lazy levels need the file to stay open."""
        stack, within = self._locate(number)
        return stack.frame(self.path, within, self.channel, self.plane if plane is None else plane)

    def time_of(self, number: int) -> float | None:
        """The `time` of a frame, without decoding it."""
        stack, within = self._locate(number)
        return stack.time_of(within, self.plane)

    def depth(self, number: int) -> int:
        """How many focal planes a frame has: several in a time-lapse of stacks, unless `plane` has chosen."""
        stack, _ = self._locate(number)
        return stack.size("Z") if self.plane is None and stack.size("T") > 1 else 1

    @cached_property
    def _starts(self) -> list[int]:
        """The number of each stack's first frame, and then the count of frames that can be read."""
        return list(accumulate((stack.count(self.plane) for stack in self.stacks), initial=0))

    def _locate(self, number: int) -> tuple[Stack, int]:
        # Labels that were placed on one plane of a focal stack hold for the others.
        within = 0 if self.focal_frame is not None and 0 <= number < self.stacks[0].size("Z") else number
        if 0 <= within < self._starts[-1]:
            at = bisect_right(self._starts, within) - 1
            return self.stacks[at], within - self._starts[at]
        if within >= 0 and self.stacks[-1].is_cut_short:
            raise ImageError(f"{self.path} is cut short: its frames from {self.info.frames - 1} on are missing.")
        raise ImageError(f"{self.path} has no frame {number}: it has {self.info.frames}, counted from 0.")


@contextmanager
def open_image(path: Path | str, *, channel: Channel = None, plane: Plane = None) -> Iterator[ImageFile]:
    """Open an image, stack, slide, OME-Zarr image or video, reading only its header. Options as in `read_image`."""
    path = Path(path)
    with ExitStack() as resources:
        with reading(path):
            stacks = _open_stacks(path, resources)
        yield ImageFile(path, stacks, channel, plane)


def read_image(image: ImageRef | Path | str, *, channel: Channel = None, plane: Plane = None) -> Pixels:
    """Read an image, or one frame of a video or stack.

    Parameters
    ----------
    image : path or ImageRef
        A path gives the first frame.
    channel : int or str, optional
        Keep only this channel, by number from 0 or by name.
    plane : int or "max", optional
        Keep only this focal plane, or the maximum over all. By default a time-lapse gives its middle plane,
        and in any other stack each plane is a frame.

    Returns
    -------
    (rows, cols) or (rows, cols, channels) array
        Of the file's own type, without alpha, and not rotated by its EXIF orientation.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> import napari_gabor_parts as gp
    >>> tifffile.imwrite("cells.tif", np.zeros((2, 30, 40), np.uint16), imagej=True, metadata={"mode": "composite"})
    >>> gp.read_image("cells.tif").shape, gp.read_image("cells.tif", channel=1).shape
    ((30, 40, 2), (30, 40))
    """
    image = image if isinstance(image, ImageRef) else ImageRef(Path(image))
    with open_image(image.path, channel=channel, plane=plane) as file:
        return file.frame(image.frame or 0).levels[0][:, :]


def image_info(image: ImageRef | Path | str) -> ImageInfo:
    """The header of an image, without decoding it. An `ImageRef` gives the size of its own frame."""
    image = image if isinstance(image, ImageRef) else ImageRef(Path(image))
    with open_image(image.path) as file:
        return file.info_of(image.frame or 0) if len(file.stacks) > 1 else file.info


def header_if_any(image: ImageRef | Path) -> ImageInfo | None:
    """`image_info`, or None if the image cannot be read, for the checks and details that can do without it."""
    try:
        return image_info(image)
    except ImageError:
        return None


class Headers:
    """A cache of `header_if_any` that opens each file once, however many of its frames are asked for."""

    def __init__(self) -> None:
        self._by_frame: dict[Path, list[ImageInfo]] = {}

    def get(self, image: ImageRef) -> ImageInfo | None:
        if image.path not in self._by_frame:
            self._by_frame[image.path] = []
            with suppress(ImageError), open_image(image.path) as file:
                frames = range(file.info.frames if len(file.stacks) > 1 else 1)
                self._by_frame[image.path] = list(map(file.info_of, frames))
        known = self._by_frame[image.path]
        return known[min(image.frame or 0, len(known) - 1)] if known else None

    def require(self, image: ImageRef) -> ImageInfo:
        """Raises `ImageError` with the cause."""
        return self.get(image) or image_info(image)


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
    """Whether it has a run of frames whose kind it does not state."""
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
    """Whether the file has a time axis, or the `objects` found in it were tracked. True if it cannot be read."""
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


def _open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    name: str | None = "ome_zarr"
    if not path.is_dir():
        with path.open("rb") as file:
            signature = file.read(2)
        if not signature:
            raise ValueError("the file is empty")
        name = _READERS.get(signature) or _READERS_BY_SUFFIX.get(path.suffix.lower())
    if not name:
        raise ValueError("it is not a PNG, JPEG, BMP, TIFF, CZI, ND2, LIF or video file")
    try:
        reader = import_module(f".{name}", __package__)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        raise ImageError(
            f"Reading {path} needs the '{_EXTRAS[error.name]}' extra, or: pip install {error.name}"
        ) from None
    if not (stacks := reader.open_stacks(path, resources)):
        raise ValueError("it holds no image")
    return stacks
