"""What every image format comes down to: an array with named axes, from which 2-D frames are taken."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...arrays import Pixels, Sliceable
from ...errors import ImageError, Remedy
from .frame_view import FrameView
from .header import ImageInfo, PixelSize

Channel = int | str | None
"""A channel's number from 0, or its name. None keeps them all."""
Plane = int | Literal["max"] | None
"""A focal plane's number from 0, or the maximum over all. None makes planes frames, unless there is time."""

MAX_SLIDE_PIXELS = 100_000_000_000
"""The most in a frame that is read piece by piece."""
LAZY_PIXELS = 32_000_000
"""Larger frames stay on disk, where the format allows."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One 2-D picture.

    Attributes
    ----------
    levels : sequence of arrays
        The picture at full resolution, then any smaller copies. Large ones are read only when sliced.
    pixel_size : float, optional
        A pixel's width at full resolution, in micrometres.
    time : float, optional
        Seconds since the first frame of a video or time-lapse.
    pixel_aspect : float
        A pixel's height over its width.
    """

    levels: Sequence[Sliceable]
    pixel_size: float | None = None
    time: float | None = None
    pixel_aspect: float = 1.0


@dataclass(frozen=True, eq=False)
class Stack:
    """An image as its file stores it, not yet read.

    Attributes
    ----------
    levels : sequence of arrays
        Full resolution first.
    axes : str
        A letter for each axis: Y, X, C (channel), S (colour sample), Z, T, or any other for a run of frames.
    piecewise : bool
        Whether part of a frame can be read without the rest.
    alpha : bool
        Whether the last colour sample is opacity.
    develop : callable, optional
        Turns stored values into grey or RGB, as a palette does.
    times : sequence of float, optional
        Of each point on the T axis, in seconds since the first.
    doubtful_axes : str
        Those whose letters may be only the writing program's default.
    is_cut_short : bool
        Whether the file shows that more frames should follow.
    """

    levels: Sequence[Any]
    axes: str
    piecewise: bool = False
    alpha: bool = False
    develop: Callable[[Pixels], Pixels] | None = None
    channel_names: Sequence[str] = ()
    pixel_size: PixelSize = field(default_factory=PixelSize)
    times: Sequence[float] | None = None
    orientation: int | None = None
    dpi: tuple[float, float] | None = None
    doubtful_axes: str = ""
    is_cut_short: bool = False

    def __post_init__(self) -> None:
        # A level that is also reduced in depth or time has no plane that is exactly the one asked for.
        others = [at for at, axis in enumerate(self.axes) if axis not in "YX"]
        full = self.levels[0].shape
        alike = [
            level
            for level in self.levels
            if len(level.shape) == len(full) and all(level.shape[at] == full[at] for at in others)
        ]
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

        views: list[Sliceable] = [
            FrameView(path, level, self.axes, tuple(key), self.develop, colour) for level in self.levels
        ]
        if not self.is_lazy:
            views = [views[0][:, :]]
        return Frame(views, self.pixel_size.width, self.time_of(number, plane), self.pixel_size.aspect)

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
        """How many colour samples a pixel has once it is developed."""
        samples = self.size("S") - self.alpha
        if self.develop is None:
            return samples
        return self.develop(np.zeros((1, 1, samples) if samples > 1 else (1, 1), self.levels[0].dtype)).size


def _choose(path: Path, what: str, wanted: int | str, count: int, names: Sequence[str] = ()) -> int:
    known = {name.casefold(): number for number, name in enumerate(names)}
    number = known.get(wanted.casefold(), -1) if isinstance(wanted, str) else wanted
    if not 0 <= number < count:
        named = f" ({', '.join(names)})" if any(names) else ""
        cause = f"{path} has no {what} {wanted!r}: it has {count}{named}, counted from 0."
        raise ImageError(cause, Remedy(what, "Choose with {}."))
    return number
