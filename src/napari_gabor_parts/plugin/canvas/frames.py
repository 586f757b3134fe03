"""Reading the frames that a person steps through."""

import threading
import weakref
from contextlib import ExitStack
from pathlib import Path

from ...arrays import Pixels
from ...io.images import VIDEO_SUFFIXES, ImageFile, open_image, read_image
from ...labels import ImageRef

_BYTES_KEPT = 200_000_000
_FRAMES_BEHIND = 15


class FrameReader:
    """Keeps the last video open and its latest frames at hand. Any other image is read afresh.

    A video's frame can be decoded only from the key frame before it, which may take half a second.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._open: tuple[tuple[Path, int], ImageFile] | None = None
        self._frames: dict[int, Pixels] = {}
        weakref.finalize(self, self._resources.close)

    def read(self, image: ImageRef) -> Pixels:
        if image.frame is None or image.path.suffix.lower() not in VIDEO_SUFFIXES or not image.path.is_file():
            return read_image(image)
        with self._lock:
            file = self._file(image.path)
            if image.frame not in self._frames:
                # After a jump or a step back, the frames just before are passed anyway, and will soon be wanted.
                first = image.frame if image.frame - 1 in self._frames else max(image.frame - _FRAMES_BEHIND, 0)
                for number in range(first, image.frame + 1):
                    self._keep(number, file.frame(number).levels[0][:, :])
            return self._frames[image.frame]

    def close(self) -> None:
        with self._lock:
            self._forget()

    def _file(self, path: Path) -> ImageFile:
        version = (path, path.stat().st_mtime_ns)
        if self._open is None or self._open[0] != version:
            self._forget()
            self._open = (version, self._resources.enter_context(open_image(path)))
        return self._open[1]

    def _keep(self, number: int, pixels: Pixels) -> None:
        while self._frames and (len(self._frames) + 1) * pixels.nbytes > _BYTES_KEPT:
            del self._frames[next(iter(self._frames))]
        self._frames[number] = pixels

    def _forget(self) -> None:
        self._open = None
        self._frames.clear()
        self._resources.close()
