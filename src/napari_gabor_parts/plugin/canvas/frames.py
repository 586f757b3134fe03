"""Reading the images that a person steps through."""

import math
import threading
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

from ...arrays import Pixels
from ...errors import ImageError
from ...io.images import VIDEO_SUFFIXES, ImageFile, image_info, open_image, read_image
from ...io.stamps import Stamp
from ...labels import ImageRef

_BYTES_KEPT = 200_000_000
_MOST_KEPT = 100
_FRAMES_BEHIND = 15
_MOST_PIXELS_AHEAD = 30_000_000

_SHARED: weakref.WeakValueDictionary[Path, "FrameReader"] = weakref.WeakValueDictionary()

_Version = tuple[Path, Stamp]


def is_in_video(image: ImageRef) -> bool:
    return image.frame is not None and image.path.suffix.lower() in VIDEO_SUFFIXES


class FrameReader:
    """Caches the latest images for as long as their files do not change, and keeps the last video open.

    A video's frame can be decoded only from the key frame before it, which may take half a second.
    """

    def __init__(self) -> None:
        self._decoding = threading.Lock()
        self._keeping = threading.Lock()
        self._resources = ExitStack()
        self._video: dict[_Version, ImageFile] = {}
        self._kept: dict[tuple[_Version, int | None], Pixels] = {}
        weakref.finalize(self, self._resources.close)

    @staticmethod
    def of(path: Path) -> "FrameReader":
        """The shared reader of a file, so that its layer gets the frames that a session has read ahead."""
        return _SHARED.setdefault(path, FrameReader())

    def read(self, image: ImageRef) -> Pixels:
        if not image.path.is_file():
            return read_image(image)
        version = (image.path, Stamp.of(image.path))
        if (pixels := self._kept.get((version, image.frame))) is not None:
            return pixels
        if is_in_video(image):
            return self._decode(version, image.frame or 0)
        return self._keep(version, image.frame, read_image(image))

    def read_ahead(self, image: ImageRef) -> None:
        """Cache a photograph or a video's frame. Any error is reported when the image is shown."""
        with suppress(ImageError, OSError):
            is_photograph = image.frame is None and image.path.is_file()
            if is_in_video(image) or (is_photograph and math.prod(image_info(image.path).shape) <= _MOST_PIXELS_AHEAD):
                self.read(image)

    def close(self) -> None:
        with self._decoding, self._keeping:
            self._close_video()
            self._kept.clear()

    def _decode(self, version: _Version, frame: int) -> Pixels:
        with self._decoding:
            if (pixels := self._kept.get((version, frame))) is not None:  # Another thread has just decoded it.
                return pixels
            if version not in self._video:
                self._close_video()
                self._video[version] = self._resources.enter_context(open_image(version[0]))
            file = self._video[version]
            # After a jump or a step back, the frames just before are decoded anyway, and will soon be wanted.
            first = frame if (version, frame - 1) in self._kept else max(frame - _FRAMES_BEHIND, 0)
            for earlier in range(first, frame):
                self._keep(version, earlier, file.frame(earlier).levels[0][:, :])
            return self._keep(version, frame, file.frame(frame).levels[0][:, :])

    def _keep(self, version: _Version, frame: int | None, pixels: Pixels) -> Pixels:
        with self._keeping:
            self._kept[version, frame] = pixels
            total = sum(kept.nbytes for kept in self._kept.values())
            while total > _BYTES_KEPT or len(self._kept) > _MOST_KEPT:
                total -= self._kept.pop(next(iter(self._kept))).nbytes
        return pixels

    def _close_video(self) -> None:
        self._video.clear()
        self._resources.close()
