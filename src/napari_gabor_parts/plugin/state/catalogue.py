"""The images that are being labelled. Listing them reads no pixels."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from psygnal import Signal

from ...arrays import Pixels
from ...io.images import header_if_any, read_image
from ...labels import ImageRef
from ...settings import TrainSettings

Reader = Callable[..., Pixels]
"""Gives an image's pixels, and takes a `channel` and a `plane` as `read_image` does."""


def reading_as(settings: TrainSettings, read: Reader) -> Callable[[ImageRef], Pixels]:
    """Read only the channel and plane that a model is trained on."""
    return partial(read, channel=settings.channel, plane=settings.plane)


class Catalogue:
    """An ordered list of images under a folder, and the way to read them.

    A video or stack is one entry until something needs its frames; they then take its place.
    Files that have labels but do not exist are `missing`. They are listed last, and their labels are kept.
    """

    changed = Signal()

    def __init__(self, folder: Path, images: Iterable[ImageRef], read: Reader = read_image) -> None:
        self.folder = folder
        self.missing: set[Path] = set()
        self.read = read
        self._list(images)

    def __contains__(self, image: ImageRef) -> bool:
        return image in self._positions

    def position(self, image: ImageRef) -> int:
        return self._positions[image]

    def name(self, image: ImageRef) -> str:
        """The image's path from the folder, and its frame."""
        name = image.path.as_posix().removeprefix(self.folder.as_posix().rstrip("/") + "/")
        return name if image.frame is None else f"{name} [{image.frame}]"

    def include(self, images: Iterable[ImageRef]) -> None:
        """List these images too, if they are not listed yet."""
        new = [image for image in images if image not in self]
        self._unfold({image.path for image in new if image.frame is not None})
        for image in new:
            if image not in self:
                self._positions[image] = len(self.images)
                self.images.append(image)
                if not image.path.exists():
                    self.missing.add(image.path)
        if new:
            self.changed.emit()

    def first_frame(self, image: ImageRef) -> ImageRef:
        """The image itself or, if it proves to be a file of several frames, the first of them."""
        if self._unfold([image.path]):
            self.changed.emit()
        first = ImageRef(image.path, 0)
        return first if image not in self and first in self else image

    def _unfold(self, paths: Iterable[Path]) -> bool:
        """Replace each of these files that has several frames with its frames, and return whether any has."""
        folded = (ImageRef(path) for path in paths if ImageRef(path) in self and ImageRef(path, 0) not in self)
        headers = {file: header_if_any(file.path) for file in folded}
        frames = {
            file: [ImageRef(file.path, frame) for frame in range(header.frames)]
            for file, header in headers.items()
            if header and header.frames > 1
        }
        if frames:
            self._list(image for listed in self.images for image in frames.get(listed, [listed]))
        return bool(frames)

    def _list(self, images: Iterable[ImageRef]) -> None:
        self.images = list(images)
        self._positions = {image: position for position, image in enumerate(self.images)}
