"""PNG, JPEG and BMP. Pillow reads the header; imagecodecs, which is faster and keeps 16 bits, the pixels."""

import struct
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from ...arrays import Pixels
from .stack import Stack

# Named directly, since `Image.open` has a pixel limit of its own that only a global setting lifts.
_HEADERS: dict[bytes, Any] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_ORIENTATION_TAG = 0x0112
_END_OF_JPEG = b"\xff\xd9"


def open_stacks(path: Path, resources: ExitStack) -> list[Stack]:
    """Read the header."""
    photo = _Photo(resources.enter_context(path.open("rb")))
    exif = Image.Exif()
    with suppress(SyntaxError, struct.error):  # broken EXIF does not spoil the picture
        exif.load(photo.header.info.get("exif", b""))
    return [Stack([photo], "YXS", orientation=exif.get(_ORIENTATION_TAG))]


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
        pixels = np.atleast_3d(self._decode())
        return pixels[:, :, : 1 if pixels.shape[2] < 3 else 3][key]

    def _decode(self) -> Pixels:
        if self.header.format == "BMP" or self.header.mode in ("1", "CMYK"):
            return np.asarray(self.header.convert("L" if self._grey else "RGB"))
        self._file.seek(0)
        data = self._file.read()
        if self.header.format == "PNG":
            return imagecodecs.png_decode(data)
        # libjpeg would fill the missing part with grey.
        if data.rfind(_END_OF_JPEG, self._pixels_start) < 0:
            raise EOFError("the file is cut short")
        return imagecodecs.jpeg8_decode(data)
