"""PNG, JPEG and BMP. Pillow reads the header; imagecodecs, which is faster and keeps 16 bits, the pixels."""

import struct
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from ...arrays import Pixels
from .stack import MAX_PIXELS, Stack, reading

# Named directly, since `Image.open` has a pixel limit of its own that only a global setting lifts.
_HEADERS: dict[bytes, Any] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_ORIENTATION_TAG = 0x0112
_END_OF_JPEG = b"\xff\xd9"
_LARGE_JPEG_PIXELS = 8_000_000
_LARGEST_JPEG_REDUCTION = 8


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Read the header."""
    photo = _Photo(resources.enter_context(path.open("rb")))
    exif = Image.Exif()
    with suppress(SyntaxError, struct.error):  # broken EXIF does not spoil the image
        exif.load(photo.header.info.get("exif", b""))
    return [Stack([photo], "YXS", orientation=exif.get(_ORIENTATION_TAG))]


@dataclass(frozen=True, eq=False)
class LargeJpeg:
    """A `Reducible` image. libjpeg averages blocks of pixels as it decodes, in half the time of a full decoding."""

    path: Path
    shape: tuple[int, ...]
    _decoded: dict[int, Pixels] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path, stack: Stack) -> Self | None:
        """None unless the stack is a JPEG that is large enough to gain by it. The file need not stay open."""
        photo = stack.levels[0]
        if not (isinstance(photo, _Photo) and photo.header.format == "JPEG" and photo.header.mode in ("L", "RGB")):
            return None
        rows, cols, channels = photo.shape
        if _LARGE_JPEG_PIXELS <= rows * cols <= MAX_PIXELS and min(rows, cols) >= _LARGEST_JPEG_REDUCTION**2:
            return cls(path, photo.shape if channels > 1 else (rows, cols))
        return None

    def __getitem__(self, key: Any) -> Pixels:
        return self.reduced(1)[0][key]

    def reduced(self, most: int) -> tuple[Pixels, int]:
        factor = min(most, _LARGEST_JPEG_REDUCTION)
        if factor not in self._decoded:
            with reading(self.path), self.path.open("rb") as file:
                self._decoded[factor] = _Photo(file).decode(factor)
        return self._decoded[factor], factor


class _Photo:
    """A (rows, cols, 1 or 3) array that is decoded when sliced."""

    dtype = np.dtype(np.uint8)  # until decoded; some PNGs turn out to have 16 bits

    def __init__(self, file: Any) -> None:
        self._file = file
        kind = _HEADERS[file.read(2)]
        file.seek(0)
        self.header = kind(file)
        self._pixels_start = file.tell()
        self._grey = Image.getmodebase(self.header.mode) == "L"
        self.shape = (self.header.height, self.header.width, 1 if self._grey else 3)

    def __getitem__(self, key: Any) -> Pixels:
        pixels = np.atleast_3d(self.decode())
        return pixels[:, :, : 1 if pixels.shape[2] < 3 else 3][key]

    def decode(self, reduction: int = 1) -> Pixels:
        """Only a JPEG takes a `reduction`: 2, 4 or 8."""
        if self.header.format == "BMP" or self.header.mode in ("1", "CMYK"):
            return np.asarray(self.header.convert("L" if self._grey else "RGB"))
        self._file.seek(0)
        data = self._file.read()
        if self.header.format == "PNG":
            return imagecodecs.png_decode(data)
        # libjpeg would fill the missing part with grey.
        if data.rfind(_END_OF_JPEG, self._pixels_start) < 0:
            raise EOFError("the file is cut short")
        if reduction == 1:
            return imagecodecs.jpeg8_decode(data)
        self.header.draft(None, (self.header.width // reduction, self.header.height // reduction))
        return np.asarray(self.header)
