"""From a user's image, of any type and number of channels, to the float channels that are searched."""

import hashlib
import math

import numpy as np

from ..arrays import Floats, Pixels, Reducible, Sliceable
from ..compiled import kernel
from ..errors import ImageError
from .pyramid import Pyramid

MOST_CHANNELS = 64
# A lazy image is read this many pixels at a time, so that memory follows the reduced size.
_STRIP_PIXELS = 1 << 25
# Larger values mark missing data, as NaN does, and their squares would overflow.
_LARGEST = 1e18

Window = tuple[int, int, int, int]
"""First row, first column, end row and end column."""


def count_channels(image: Sliceable) -> int:
    """The number of channels of a 2-D image. Any other array is refused."""
    if not hasattr(image, "shape"):
        raise ImageError(f"An image must be an array, not a {type(image).__name__}. Read a file with read_image.")
    shape = tuple(image.shape)
    if len(shape) == 2 or (len(shape) == 3 and 1 <= shape[2] <= MOST_CHANNELS):
        return shape[2] if len(shape) == 3 else 1
    raise ImageError(
        f"An image must be (rows, columns) or (rows, columns, up to {MOST_CHANNELS} channels), not {shape}. "
        "Choose one plane, and put the channels last."
    )


def check_not_empty(image: Sliceable) -> None:
    count_channels(image)
    if not math.prod(image.shape):
        raise ImageError(f"The image is empty: its shape is {image.shape}.")


def digest_of(image: Sliceable) -> str:
    """A short hash that identifies an image by its pixels. A large image is subsampled to about a million values."""
    step = math.isqrt(math.prod(image.shape) // (1 << 20)) + 1
    return hashlib.sha256(np.ascontiguousarray(image[::step, ::step]).data).hexdigest()[:16]


def halvings(at_most: float) -> int:
    """The largest power of two that does not exceed `at_most`, or 1."""
    return 2 ** int(math.log2(max(at_most, 1)))


def build_pyramid(image: Sliceable, mix: Floats, window: Window | None = None, reduction: int = 1) -> Pyramid:
    """The pyramid of a `window` of the image, averaged over square blocks.

    Each row of the (K, C) `mix` weights the image's channels into one channel of the pyramid.
    """
    weights = _weights_for(image, mix).astype(np.float32)
    top, left, bottom, right = window or (0, 0, image.shape[0], image.shape[1])
    height = max(_STRIP_PIXELS // ((right - left) * reduction), 1)
    source, step = image, 1
    if isinstance(image, Reducible):
        source, step = image.reduced(math.gcd(reduction, top, left))

    def draw(planes: Floats) -> None:
        for row in range(0, planes.shape[1], height):
            start = top + row * reduction
            stop = min(start + height * reduction, bottom)
            strip = _plain(source[start // step : math.ceil(stop / step), left // step : math.ceil(right / step)])
            for plane, weight in zip(planes, weights, strict=True):
                _reduce(strip.reshape(len(strip), -1), weight, reduction // step, plane[row : row + height])
        if strip.dtype.kind == "f" and not (finite := (np.abs(planes) < _LARGEST).all(axis=0)).all():
            planes[:, ~finite] = np.median(planes[:, finite], axis=1, keepdims=True) if finite.any() else 0
        for plane in planes:
            _remove_hot_pixels(plane)

    shape = len(mix), -((top - bottom) // reduction), -((left - right) // reduction)
    return Pyramid.drawn(draw, shape, (top, left), reduction)


def is_monochrome(pyramid: Pyramid) -> bool:
    """Whether the two channels are linearly dependent, as any two mixes of a grey or tinted image are."""
    sample = pyramid.pixels[:, :: pyramid.pixels.shape[1] // 10_000 | 1]
    weaker, stronger = np.linalg.eigvalsh(np.cov(sample, bias=True))
    # Colour under 1% of the contrast is none: rounding to 8 bits gives a tinted image about half of that.
    return bool(weaker <= 0.01**2 * stronger)


def _remove_hot_pixels(plane: Floats) -> None:
    """Replace a pixel by the median of its neighbours if it lies far outside the range of the rest of the image.

    That range includes every value that three neighbouring pixels reach, so thin lines and small objects are kept.
    """
    sample = np.sort(plane.ravel()[:: plane.size // 500 | 1])
    low = sample[len(sample) // 100]
    high = sample[-1 - len(sample) // 100]
    if 2 * low - high <= plane.min() and plane.max() <= 2 * high - low:
        return
    rows, cols = np.nonzero((plane < 2 * low - high) | (plane > 2 * high - low))
    down, across = np.mgrid[:3, :3].reshape(2, 1, 9)
    neighbourhoods = np.sort(np.pad(plane, 1, "reflect")[rows[:, None] + down, cols[:, None] + across])
    low = min(low, neighbourhoods[:, 2].min())
    high = max(high, neighbourhoods[:, -3].max())
    values = plane[rows, cols]
    hot = (values < 2 * low - high) | (values > 2 * high - low)
    plane[rows[hot], cols[hot]] = neighbourhoods[hot, 4]


def _weights_for(image: Sliceable, mix: Floats) -> Floats:
    """Adapt the `mix` to an image: grey and colour are interchangeable, and an RGB model ignores alpha.

    A grey model averages all channels, even a second or fourth, since files are read without their alpha.
    """
    channels = count_channels(image)
    trained = mix.shape[1]
    if channels == trained:
        return mix
    if 1 in (channels, trained):
        return np.full((len(mix), channels), 1 / channels)
    if {channels, trained} == {3, 4} and not mix[:, 3:].any():
        return np.pad(mix, ((0, 0), (0, 1)))[:, :channels]
    raise ImageError(f"The model was trained on images of {trained} channels, and this one has {channels}.")


def _plain(strip: Sliceable) -> Pixels:
    pixels = np.asarray(strip)
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"An image must hold real numbers, not {pixels.dtype}.")
    is_compiled_for = pixels.dtype in (np.uint8, np.uint16, np.float32)
    plain = np.ascontiguousarray(pixels, pixels.dtype if is_compiled_for else np.float32).view()
    # Numba would compile the kernel once for writable arrays and once for read-only ones.
    plain.flags.writeable = False
    return plain


@kernel
def _reduce(rows: Pixels, weights: Floats, reduction: int, out: Floats) -> None:
    """Mix and average (rows, cols * channels) pixels. A last, partial block repeats its last pixel."""
    channels = len(weights)
    length = rows.shape[1]
    block = channels * reduction
    line = np.empty(out.shape[1] * block, np.float32)
    for row in range(len(out)):
        mixed = out[row]
        values = rows[row * reduction]
        if block == 1:
            # Only a stride that the compiler knows is vectorised.
            weight = weights[0]
            for col in range(len(mixed)):
                mixed[col] = weight * np.float32(values[col])
            continue
        for index in range(length):
            line[index] = values[index]
        for source in range(row * reduction + 1, (row + 1) * reduction):
            values = rows[min(source, len(rows) - 1)]
            for index in range(length):
                line[index] += values[index]
        for index in range(length, len(line)):
            line[index] = line[index - channels]
        mixed[:] = 0
        for offset in range(block):
            weight = weights[offset % channels] / np.float32(reduction * reduction)
            for col in range(len(mixed)):
                mixed[col] += weight * line[np.uint64(col * block + offset)]
