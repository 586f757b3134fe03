"""Opening an image file of any format, and taking frames from it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from ...arrays import Pixels
from ...errors import ImageError
from ...labels import ImageRef
from .folders import VIDEO_SUFFIXES
from .header import ImageInfo
from .stack import Channel, Frame, Plane, Stack, reading

# A file is known by its first bytes, since a PNG named .jpg is no rarity. Readers load when first needed.
_READERS = {b"\x89P": "photo", b"\xff\xd8": "photo", b"BM": "photo", b"II": "tiff", b"MM": "tiff"}


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An open file, as a run of frames. Read a video's frames from one thread, and in order for speed."""

    path: Path
    stacks: Sequence[Stack]
    channel: Channel
    plane: Plane

    @property
    def info(self) -> ImageInfo:
        """The header, with the size of the first frame."""
        return self.stacks[0].info(sum(stack.count(self.plane) for stack in self.stacks))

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

    def frame(self, number: int) -> Frame:
        """The frame with this number, counted from 0. Its lazy levels can be read while the file is open."""
        stack, within = self._locate(number)
        return stack.frame(self.path, within, self.channel, self.plane)

    def _locate(self, number: int) -> tuple[Stack, int]:
        # Labels that were placed on one plane of a focal stack hold for the others.
        within = 0 if self.focal_frame is not None and 0 <= number < self.stacks[0].size("Z") else number
        for stack in self.stacks:
            if 0 <= within < stack.count(self.plane):
                return stack, within
            within -= stack.count(self.plane)
        raise ImageError(f"{self.path} has no frame {number}: it has {self.info.frames}, counted from 0.")


@contextmanager
def open_image(path: Path | str, *, channel: Channel = None, plane: Plane = None) -> Iterator[ImageFile]:
    """Open a picture, stack, slide, OME-Zarr image or video, reading only its header. Options as in `read_image`."""
    path = Path(path)
    with ExitStack() as resources:
        with reading(path):
            stacks = import_module(f".{_reader(path)}", __package__).open_stacks(path, resources)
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
    """
    path, number = (image.path, image.frame) if isinstance(image, ImageRef) else (image, None)
    with open_image(path, channel=channel, plane=plane) as file:
        return file.frame(number or 0).levels[0][:, :]


def image_info(image: ImageRef | Path | str) -> ImageInfo:
    """The header of an image, without decoding it. An `ImageRef` gives the size of its own frame."""
    path, number = (image.path, image.frame) if isinstance(image, ImageRef) else (image, None)
    with open_image(path) as file:
        return file.info_of(number) if number and len(file.stacks) > 1 else file.info


def header_if_any(image: ImageRef | Path) -> ImageInfo | None:
    """`image_info`, or None if the image cannot be read, for the checks and details that can do without it."""
    try:
        return image_info(image)
    except ImageError:
        return None


def _reader(path: Path) -> str:
    if path.is_dir():
        return "ome_zarr"
    with path.open("rb") as file:
        signature = file.read(2)
    if signature in _READERS:
        return _READERS[signature]
    if signature and path.suffix.lower() in VIDEO_SUFFIXES:
        return "video"
    raise ValueError("it is not a PNG, JPEG, BMP, TIFF or video file" if signature else "the file is empty")
