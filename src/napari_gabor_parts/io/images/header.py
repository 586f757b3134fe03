"""What a file says about its pixels: their number, their real size, their times and how viewers rotate them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats

# In each unit of length and of time, as OME and ImageJ spell them.
MICROMETRES = {
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", r"\u00b5m", "um"), 1.0),
    **dict.fromkeys(("micron", "microns", "micrometer"), 1.0),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}
SECONDS = {
    **dict.fromkeys(("\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "us", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
MICROMETRES_IN_INCH = 25400
# The defaults of cameras, screens and editors, which are no calibration.
_CUSTOMARY_DPI = (72, 96, 150, 180, 240, 300, 350)
# Resolutions are often rounded to a whole number of dots in a centimetre or metre.
_ROUNDING = 2e-3


@dataclass(frozen=True)
class PixelSize:
    """The real size of a pixel, in micrometres."""

    width: float | None = None
    aspect: float = 1.0  # height over width, which may be known when the width is not
    print_width: float | None = None  # a stated width that is only reported, as it may be a print resolution

    @classmethod
    def stated(cls, width: float | None, height: float | None) -> Self:
        """From a file's own figures in micrometres, where 0 is unknown."""
        if not width or not 0 < width < math.inf:
            return cls()
        aspect = height / width if height and 0 < height < math.inf else 1.0
        return cls(width, 1.0 if math.isclose(aspect, 1, rel_tol=1e-4) else aspect)

    def unless_printed(self) -> Self:
        """Set aside if it equals a customary dpi, which converters copy from a photograph into any metadata."""
        dpi = MICROMETRES_IN_INCH / (self.width or math.inf)
        is_print = any(math.isclose(dpi, customary, rel_tol=_ROUNDING) for customary in _CUSTOMARY_DPI)
        return self.set_aside() if is_print else self

    def set_aside(self) -> Self:
        """With its width kept only to be reported."""
        return replace(self, width=None, print_width=self.width)


@dataclass(frozen=True)
class ImageInfo:
    """What a file's header says. Sizes and directions are those of the pixels as stored."""

    shape: tuple[int, int]  # rows and columns
    frames: int = 1
    pixel_size: float | None = None  # this, `pixel_aspect` and `print_pixel_size` are as in `PixelSize`
    orientation: int = 1  # the EXIF tag, or that of a video's rotation; viewers and OpenCV apply it, and we do not
    pixel_aspect: float = 1.0
    dpi: tuple[float, float] | None = None  # a TIFF's, down and across; often made up, but ImageJ measures by it
    print_pixel_size: float | None = None
    channels: int = 1  # The colours of an RGB image are one channel.
    planes: int = 1
    time_points: int = 1
    channel_names: tuple[str, ...] = ()
    interval: float | None = None  # the mean time between time points, in seconds

    @property
    def upright_shape(self) -> tuple[int, int]:
        """As its `orientation` rotates it."""
        return self.shape[::-1] if self.orientation >= 5 else self.shape

    def to_upright(self, points: Floats) -> Floats:
        """From (row, col) in the stored pixels to the image as its `orientation` rotates it."""
        return self._flip(points)[:, :: -1 if self.orientation >= 5 else 1]

    def to_stored(self, points: Floats) -> Floats:
        """The inverse of `to_upright`."""
        return self._flip(points[:, :: -1 if self.orientation >= 5 else 1])

    def _flip(self, points: Floats) -> Floats:
        flipped = self.orientation in (3, 4, 6, 7), self.orientation in (2, 3, 7, 8)
        return np.where(flipped, np.subtract(self.shape, 1) - points, points) if any(flipped) else points

    def frame_of_page(self, page: int) -> int:
        """The frame that shows a page. Pages count from 0, through channels, then planes, then time, as in ImageJ."""
        return page // self._pages_in_frame

    def page_of_frame(self, frame: int) -> int:
        """The page of a frame's first channel. In a time-lapse of focal stacks, it is in the middle plane."""
        middle = self.planes // 2 if self.time_points > 1 else 0
        return frame * self._pages_in_frame + middle * self.channels

    @property
    def _pages_in_frame(self) -> int:
        return self.channels * (self.planes if self.time_points > 1 else 1)
