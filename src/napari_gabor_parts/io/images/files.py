"""Opening an image file of any format, and taking frames from it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import accumulate
from pathlib import Path

from ...arrays import Pixels
from ...errors import ImageError
from ...labels import ImageRef
from .decoding import reading
from .folders import VIDEO_SUFFIXES
from .header import ImageInfo
from .stack import Channel, Frame, Plane, Stack

Loader = Callable[[ImageRef], Pixels]
"""Gives the pixels of a picture, as `read_image` does."""

# A file is known by its first bytes, since a PNG named .jpg is no rarity. Readers load when first needed.
_READERS = {
    b"\x89P": "photo",
    b"\xff\xd8": "photo",
    b"BM": "photo",
    b"II": "tiff",
    b"MM": "tiff",
    b"ZI": "vendors.czi",
    b"\xda\xce": "vendors.nd2",
    b"p\x00": "vendors.lif",
}
_READERS_BY_SUFFIX = dict.fromkeys(VIDEO_SUFFIXES, "video") | {".nd2": "vendors.nd2"}
_EXTRAS = {"av": "video", "czifile": "microscopy", "nd2": "microscopy", "liffile": "microscopy"}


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
        stack, _ = self._locate(frame)
        return stack.info(self.info.frames)

    @property
    def is_lazy(self) -> bool:
        """Whether any frame needs the file to stay open."""
        return any(stack.is_lazy for stack in self.stacks)

    @property
    def focal_frame(self) -> int | None:
        """If `plane` makes one picture of a focal stack, the frame that names it: that plane, or the middle one."""
        depth = self.stacks[0].size("Z")
        if self.plane is None or depth == 1 or self.info.frames > 1:
            return None
        return self.plane if self.plane != "max" and 0 <= self.plane < depth else depth // 2

    @property
    def remark(self) -> str | None:
        """What the user should know of how the file is read: that its channels may really be frames."""
        first = self.stacks[0]
        count = max((first.size(axis) for axis in first.doubtful_axes if axis in "CS"), default=1)
        if count == 1 or self.channel is not None:
            return None
        return (
            f"The {count} pages of {self.path.name} are marked as channels, so they are read as one image. "
            "If they are frames, correct that under Image > Properties in ImageJ."
        )

    def frame(self, number: int) -> Frame:
        """The frame with this number, counted from 0. Its lazy levels can be read while the file is open."""
        stack, within = self._locate(number)
        return stack.frame(self.path, within, self.channel, self.plane)

    def time_of(self, number: int) -> float | None:
        """The `time` of a frame, without decoding it."""
        stack, within = self._locate(number)
        return stack.time_of(within, self.plane)

    def depth(self, number: int) -> int:
        """How many focal planes a frame has: several in a time-lapse of stacks, unless `plane` has chosen."""
        stack, _ = self._locate(number)
        return stack.size("Z") if self.plane is None and stack.size("T") > 1 else 1

    def focal_plane(self, number: int, plane: int) -> Frame:
        """One plane of a frame whose `depth` is above 1."""
        stack, within = self._locate(number)
        return stack.frame(self.path, within, self.channel, plane)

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
    """Open a picture, stack, slide, OME-Zarr image or video, reading only its header. Options as in `read_image`."""
    path = Path(path)
    with ExitStack() as resources:
        with reading(path):
            stacks = _open_stacks(path, resources)
        yield ImageFile(path, stacks, channel, plane)


def read_image(image: ImageRef | Path | str, *, channel: Channel = None, plane: Plane = None) -> Pixels:
    """Read a picture, or one frame of a video or stack.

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
        Of the file's own type, without alpha, and not turned by its EXIF orientation.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> import napari_gabor_parts as gp
    >>> tifffile.imwrite("cells.tif", np.zeros((2, 30, 40), np.uint16), imagej=True, metadata={"mode": "composite"})
    >>> gp.read_image("cells.tif").shape, gp.read_image("cells.tif", channel=1).shape
    ((30, 40, 2), (30, 40))
    """
    path, number = _path_and_frame(image)
    with open_image(path, channel=channel, plane=plane) as file:
        return file.frame(number).levels[0][:, :]


def image_info(image: ImageRef | Path | str) -> ImageInfo:
    """The header of an image, without decoding it. An `ImageRef` gives the size of its own frame."""
    path, number = _path_and_frame(image)
    with open_image(path) as file:
        return file.info_of(number) if len(file.stacks) > 1 else file.info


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


def _path_and_frame(image: ImageRef | Path | str) -> tuple[Path | str, int]:
    return (image.path, image.frame or 0) if isinstance(image, ImageRef) else (image, 0)


def _open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    try:
        reader = import_module(f".{_reader(path)}", __package__)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        extra = _EXTRAS[error.name]
        raise ImageError(f"Reading {path} needs the '{extra}' extra, or: pip install {error.name}") from None
    stacks: list[Stack] = reader.open_stacks(path, resources)
    if not stacks:
        raise ValueError("it holds no picture")
    return stacks


def _reader(path: Path) -> str:
    if path.is_dir():
        return "ome_zarr"
    with path.open("rb") as file:
        signature = file.read(2)
    if not signature:
        raise ValueError("the file is empty")
    if reader := _READERS.get(signature) or _READERS_BY_SUFFIX.get(path.suffix.lower()):
        return reader
    raise ValueError("it is not a PNG, JPEG, BMP, TIFF, CZI, ND2, LIF or video file")
