"""One frame of a stored array, read only where it is sliced."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Pixels
from ...errors import ImageError
from .decoding import check_size, reading


@dataclass(frozen=True, eq=False)
class FrameView:
    """What `key` picks from one level of a `Stack`, with the axes of `Pixels`, and perhaps of one `colour`."""

    path: Path
    array: Any
    axes: str
    key: tuple[int | slice, ...]
    develop: Callable[[Pixels], Pixels] | None
    colour: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(self.array.shape[self.axes.index(axis)] for axis in "YX"), *self._nothing().shape[2:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._nothing().dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return np.asarray(self[:, :], dtype)

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Pixels:
        rows, cols, *channels = (*key, slice(None)) if isinstance(key, tuple) else (key, slice(None))
        stored = self._stored(rows, cols)
        check_size(self.path, stored.shape, self._open_axes(), stored.itemsize)
        with reading(self.path):
            pixels = self._arrange(self.array[self._key(rows, cols)] if stored.size else stored)
        return pixels[:, :, channels[0]] if channels and pixels.ndim == 3 else pixels

    def _key(self, rows: slice, cols: slice) -> tuple[int | slice, ...]:
        window = {"Y": rows, "X": cols}
        return tuple(window.get(axis, part) for axis, part in zip(self.axes, self.key, strict=True))

    def _open_axes(self) -> str:
        return "".join(axis for axis, part in zip(self.axes, self.key, strict=True) if type(part) is slice)

    def _stored(self, rows: slice, cols: slice) -> Pixels:
        """Zeros that take no memory, to learn what reading would give."""
        return np.broadcast_to(np.zeros((), self.array.dtype), self.array.shape)[self._key(rows, cols)]

    def _nothing(self) -> Pixels:
        return self._arrange(self._stored(slice(0), slice(0)))

    def _arrange(self, stored: Pixels) -> Pixels:
        axes = self._open_axes()
        if stored.dtype.kind not in "buif":
            raise ImageError(f"{self.path} holds {stored.dtype} values, which are not brightness.")
        if "Z" in axes:
            stored = np.fmax.reduce(stored, axes.index("Z"))
            axes = axes.replace("Z", "")
        stored = np.moveaxis(stored, (axes.index("Y"), axes.index("X")), (0, 1))
        channels = math.prod(stored.shape[2:])
        pixels = stored.reshape(stored.shape[:2] + (channels,) * (channels > 1))
        pixels = pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)
        if self.develop:
            pixels = self.develop(pixels)
        if self.colour is not None and pixels.ndim == 3:
            pixels = pixels[:, :, self.colour]
        return np.ascontiguousarray(pixels)
