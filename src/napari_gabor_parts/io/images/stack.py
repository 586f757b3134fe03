"""The common form of every image format: an array with named axes, from which 2-D frames are taken."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...arrays import Pixels, Sliceable
from ...errors import ImageError, Remedy
from .header import ImageInfo, PixelSize

Channel = int | str | None  # A channel's number from 0, or its name. None keeps them all.
# A focal plane's number from 0, or the maximum over all. None makes planes frames, unless there is time.
Plane = int | Literal["max"] | None

MAX_SLIDE_PIXELS = 100_000_000_000  # the most in a frame that is read piece by piece
LAZY_PIXELS = 32_000_000  # larger frames stay on disk, where the format allows
MAX_PIXELS = 500_000_000  # the most that is decoded in one piece
MAX_BYTES = 4_000_000_000  # the same limit for images with many channels


@dataclass(frozen=True, eq=False)
class Frame:
    """One 2-D image. `levels` has the full resolution, then any smaller copies; large ones are read when sliced."""

    levels: Sequence[Sliceable]
    pixel_size: float | None = None  # a pixel's width at full resolution, in micrometres
    time: float | None = None  # seconds since the first frame of a video or time-lapse
    pixel_aspect: float = 1.0  # a pixel's height over its width


@dataclass(frozen=True, eq=False)
class Stack:
    """An image as its file stores it, not yet read."""

    levels: Sequence[Any]  # full resolution first
    axes: str  # a letter for each: Y, X, C (channel), S (colour sample), Z, T, or any other for a run of frames
    piecewise: bool = False  # whether part of a frame can be read without the rest
    alpha: bool = False  # whether the last colour sample is opacity
    to_rgb: Callable[[Pixels], Pixels] | None = None  # converts stored values to grey or RGB, as a palette does
    channel_names: Sequence[str] = ()
    pixel_size: PixelSize = field(default_factory=PixelSize)
    times: Sequence[float] | None = None  # of each point on the T axis, in seconds since the first
    orientation: int | None = None
    dpi: tuple[float, float] | None = None
    doubtful_axes: str = ""  # those whose letters may be only the writing program's default
    is_cut_short: bool = False  # whether the file shows that more frames should follow

    def __post_init__(self) -> None:
        # A level that is also reduced in depth or time has no plane that is exactly the one asked for.
        def other_sizes(level: Any) -> list[int]:
            return [size for size, axis in zip_longest(level.shape, self.axes) if axis not in ("Y", "X")]

        alike = [level for level in self.levels if other_sizes(level) == other_sizes(self.levels[0])]
        object.__setattr__(self, "levels", alike)

    def info(self, frames: int) -> ImageInfo:
        """Its header, as part of a file that has this many frames."""
        times = self.times or ()
        return ImageInfo(
            shape=(self.size("Y"), self.size("X")),
            frames=frames,
            pixel_size=self.pixel_size.width,
            orientation=int(self.orientation) if self.orientation and self.orientation in range(9) else 1,
            pixel_aspect=self.pixel_size.aspect,
            dpi=self.dpi,
            print_pixel_size=self.pixel_size.print_width,
            channels=self.size("C"),
            planes=self.size("Z"),
            time_points=self.size("T"),
            channel_names=tuple(self.channel_names),
            interval=times[-1] / (len(times) - 1) if len(times) > 1 else None,
        )

    @property
    def is_lazy(self) -> bool:
        """Whether its frames stay on disk until they are sliced, as those do that are large or have a pyramid."""
        return self.piecewise and (self.size("Y") * self.size("X") > LAZY_PIXELS or len(self.levels) > 1)

    def size(self, axis: str) -> int:
        """The length of an axis, 1 if there is none."""
        return int(self.levels[0].shape[self.axes.index(axis)]) if axis in self.axes else 1

    def frame_axes(self, plane: Plane) -> dict[int, int]:
        """The place and length of each axis that frames run along."""
        within = "YXCS" if plane is None and self.size("T") == 1 else "YXCSZ"
        return {at: self.levels[0].shape[at] for at, axis in enumerate(self.axes) if axis not in within}

    def count(self, plane: Plane) -> int:
        """How many frames it holds."""
        return math.prod(self.frame_axes(plane).values())

    def frame(self, path: Path, number: int, channel: Channel, plane: Plane) -> Frame:
        """Take one frame, reading it at once unless it is lazy."""
        pixels = self.size("Y") * self.size("X")
        if pixels > MAX_SLIDE_PIXELS:
            raise ImageError(f"{path} has {pixels:,} pixels; the limit for a slide is {MAX_SLIDE_PIXELS:,}.")
        # In a file of several frames, the wanted plane or channel may be among those, so the choice is checked.
        is_single = self.count(plane) == 1
        if is_single and self.size("Z") == 1 and plane is not None:
            plane = 0
        if is_single and self.size("C") == self._colours == 1 and not any(self.channel_names):
            channel = None

        chosen: dict[str, int | slice] = {"S": slice(self.size("S") - self.alpha)}
        if plane != "max":
            chosen["Z"] = _choose(path, "plane", self.size("Z") // 2 if plane is None else plane, self.size("Z"))
        colour = None
        if channel is not None and self.size("C") > 1:
            chosen["C"] = _choose(path, "channel", channel, self.size("C"), self.channel_names)
        elif channel is not None:
            colour = _choose(path, "channel", channel, self._colours, self.channel_names)
        key = [chosen.get(axis, slice(None)) for axis in self.axes]
        for at, index in self._indices(number, plane).items():
            key[at] = index

        views = [_FrameView(path, self, level, tuple(key), colour) for level in self.levels]
        levels: Sequence[Sliceable] = views if self.is_lazy else [views[0][:, :]]
        return Frame(levels, self.pixel_size.width, self.time_of(number, plane), self.pixel_size.aspect)

    def time_of(self, number: int, plane: Plane) -> float | None:
        """A frame's seconds since the first, if the file states them."""
        if not self.times or "T" not in self.axes:
            return None
        return self.times[self._indices(number, plane)[self.axes.index("T")]]

    def _indices(self, number: int, plane: Plane) -> dict[int, int]:
        """A frame's index along each of the `frame_axes`."""
        indices = {}
        for at, length in reversed(self.frame_axes(plane).items()):
            number, indices[at] = divmod(number, length)
        return indices

    @property
    def _colours(self) -> int:
        """How many colour samples a pixel has after `to_rgb`."""
        samples = self.size("S") - self.alpha
        if self.to_rgb is None:
            return samples
        return self.to_rgb(np.zeros((1, 1, samples) if samples > 1 else (1, 1), self.levels[0].dtype)).size


def _choose(path: Path, what: str, wanted: int | str, count: int, names: Sequence[str] = ()) -> int:
    known = {name.casefold(): number for number, name in enumerate(names)}
    number = known.get(wanted.casefold(), -1) if isinstance(wanted, str) else wanted
    if not 0 <= number < count:
        named = f" ({', '.join(names)})" if any(names) else ""
        cause = f"{path} has no {what} {wanted!r}: it has {count}{named}, counted from 0."
        raise ImageError(cause, Remedy(what, "Choose with {}."))
    return number


@dataclass(frozen=True, eq=False)
class _FrameView:
    """What `key` picks from one level of a stack, perhaps of one `colour`. It is read only where it is sliced."""

    path: Path
    stack: Stack
    array: Any
    key: tuple[int | slice, ...]
    colour: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(self.array.shape[self.stack.axes.index(axis)] for axis in "YX"), *self[:0, :0].shape[2:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self[:0, :0].dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return np.asarray(self[:, :], dtype)

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Pixels:
        rows, cols, *channels = (*key, slice(None)) if isinstance(key, tuple) else (key, slice(None))
        window = {"Y": rows, "X": cols}
        index = {at: window.get(axis, self.key[at]) for at, axis in enumerate(self.stack.axes)}
        axes = "".join(self.stack.axes[at] for at, part in index.items() if type(part) is slice)
        # A broadcast array takes no memory, and gives the result's shape before anything is read.
        stored = np.broadcast_to(np.zeros((), self.array.dtype), self.array.shape)[tuple(index.values())]
        check_size(self.path, stored.shape, axes, stored.itemsize)
        with reading(self.path):
            pixels = self._arrange(self.array[tuple(index.values())] if stored.size else stored, axes)
        return pixels[:, :, channels[0]] if channels and pixels.ndim == 3 else pixels

    def _arrange(self, stored: Pixels, axes: str) -> Pixels:
        if stored.dtype.kind not in "buif":
            raise ImageError(f"{self.path} holds {stored.dtype} values, which are not brightness.")
        if "Z" in axes:
            stored = np.fmax.reduce(stored, axes.index("Z"))
            axes = axes.replace("Z", "")
        stored = np.moveaxis(stored, (axes.index("Y"), axes.index("X")), (0, 1))
        channels = math.prod(stored.shape[2:])
        pixels = stored.reshape(stored.shape[:2] + (channels,) * (channels > 1))
        pixels = pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)
        if self.stack.to_rgb:
            pixels = self.stack.to_rgb(pixels)
        if self.colour is not None and pixels.ndim == 3:
            pixels = pixels[:, :, self.colour]
        return np.ascontiguousarray(pixels)


@dataclass(frozen=True, eq=False)
class PagedArray:
    """An array over a library that reads one page at a time."""

    sizes: Mapping[str, int]  # the length of each axis, by its letter
    dtype: np.dtype[Any]
    page_axes: int  # how many of the last axes belong to a page
    read: Callable[[dict[str, int], tuple[Any, ...]], Pixels]  # takes an index on each other axis, and a page's key

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    def __getitem__(self, key: tuple[Any, ...]) -> Pixels:
        leading = len(self.sizes) - self.page_axes
        chosen = [np.arange(size)[part] for size, part in zip(self.shape[:leading], key, strict=False)]
        indices = product(*(np.ravel(places).tolist() for places in chosen))
        pages = [self.read(dict(zip(self.sizes, index, strict=False)), key[leading:]) for index in indices]
        pages = list(np.broadcast_arrays(*pages))  # a grey channel may lie beside one in colour
        return np.reshape(pages, [len(places) for places in chosen if places.ndim] + list(pages[0].shape))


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
    """Turn whatever a decoder raises for a damaged file into an `ImageError`."""
    try:
        yield
    except ImageError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(f"Cannot read the image {path}: {cause.rstrip('.')}.") from error
