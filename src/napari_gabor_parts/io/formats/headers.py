"""The headers of labelled images, each read once."""

from pathlib import Path

from ...errors import ImageError
from ...labels import ImageRef
from ..images import ImageInfo, open_image


class Headers:
    """Opens each file once, however many objects and frames it has."""

    def __init__(self) -> None:
        self._known: dict[Path, list[ImageInfo] | ImageError] = {}

    def of(self, image: ImageRef) -> ImageInfo:
        """The header, with the size of this frame. Raises `ImageError`."""
        if image.path not in self._known:
            self._known[image.path] = _read(image.path)
        known = self._known[image.path]
        if isinstance(known, ImageError):
            raise known.with_traceback(None)
        return known[min(image.frame or 0, len(known) - 1)]

    def if_any(self, image: ImageRef) -> ImageInfo | None:
        """The header, or None if the image cannot be read."""
        try:
            return self.of(image)
        except ImageError:
            return None


def _read(path: Path) -> list[ImageInfo] | ImageError:
    """A header for each frame, or just one if the frames are alike."""
    try:
        with open_image(path) as file:
            if len(file.stacks) == 1:
                return [file.info]
            return [file.info_of(frame) for frame in range(file.info.frames)]
    except ImageError as error:
        return error
