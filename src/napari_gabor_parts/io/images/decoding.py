"""What guards every decoder: a limit on size, and one kind of error."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...errors import ImageError

MAX_PIXELS = 500_000_000
"""The most that is decoded in one piece."""
MAX_BYTES = 4_000_000_000
"""The same limit for images with many channels."""


def check_size(path: Path, shape: Sequence[int], axes: str, itemsize: int) -> None:
    """Refuse to decode an array that is too large to hold."""
    rows, cols = (shape[axes.index(axis)] for axis in "YX")
    if rows * cols > MAX_PIXELS or math.prod(shape) * itemsize > MAX_BYTES:
        raise ImageError(
            f"{path} is too large to read in one piece: {cols} x {rows} pixels, where the limit is "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_BYTES // 10**9} GB. "
            "A tiled TIFF or OME-Zarr may be larger for detection; crop it for training."
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises at a damaged file into an `ImageError`."""
    try:
        yield
    except ImageError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(f"Cannot read the image {path}: {cause.rstrip('.')}.") from error
