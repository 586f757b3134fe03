"""What a TIFF's samples mean: grey, a colour in some space, opacity, or a microscope's channels."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from ...arrays import Floats, Pixels

_SIDE_EXAMINED = 256
# As fractions of the pixels. Opacity is full or zero, except at the edges of a cut-out.
_LEAST_FULL_OR_ZERO = 0.9
_LEAST_FULL = 0.05
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB)
_USUAL_LUMA = (0.299, 0.587, 0.114)  # the weights of red, green and blue, from the TIFF 6.0 specification


def has_alpha(file: Any, page: Any, pixels: Any, axes: str) -> bool:
    """Whether the last sample is opacity. Programs that save arrays mark any second or fourth channel so."""
    if not any(page.extrasamples[-1:]) or page.samplesperpixel not in (2, 4):
        return False
    is_array = file.is_shaped or file.is_ome or file.is_imagej or page.planarconfig == PLANARCONFIG.SEPARATE
    if page.dtype == np.uint8 and not is_array:
        return True
    sizes = dict(zip(axes, pixels.shape, strict=True))
    middle = {
        axis: slice(max(sizes[axis] - _SIDE_EXAMINED, 0) // 2, (sizes[axis] + _SIDE_EXAMINED) // 2) for axis in "YX"
    }
    last = pixels[tuple(page.samplesperpixel - 1 if axis == "S" else middle.get(axis, 0) for axis in axes)]
    is_full = last == _full_scale(last)
    return bool(is_full.mean() >= _LEAST_FULL and (is_full | (last == 0)).mean() >= _LEAST_FULL_OR_ZERO)


def rgb_converter(page: Any) -> Callable[[Pixels], Pixels] | None:
    """The function that converts the stored values to grey or RGB; None if they are that already."""
    space = page.photometric
    if space == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return lambda indices: page.colormap.T[indices]
    if space == PHOTOMETRIC.MINISWHITE:
        white = 2**page.bitspersample - 1 if page.dtype.kind in "bu" else 0
        return lambda darkness: white - darkness
    if space == PHOTOMETRIC.SEPARATED and page.dtype.kind == "u":
        return _from_inks
    if page.samplesperpixel < 3:
        return None
    decodes_to_rgb = page.compression in _JPEG + _JPEG_2000 and page.planarconfig == PLANARCONFIG.CONTIG
    if space == PHOTOMETRIC.YCBCR and not decodes_to_rgb:
        return partial(_from_ycbcr, _rationals(page, "YCbCrCoefficients"), _rationals(page, "ReferenceBlackWhite"))
    if space in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB) and page.dtype.kind in "ui":
        return partial(_from_lab, space == PHOTOMETRIC.CIELAB)
    if space in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
        raise ValueError("its kind of Lab colour is not supported; save it as RGB")
    return None


def _from_inks(inks: Pixels) -> Pixels:
    """RGB from CMYK. One ink alone is just inverted."""
    if inks.ndim == 2 or inks.shape[2] < 4:
        return ~inks
    return (~inks[..., :3] * (~inks[..., 3:4] / np.iinfo(inks.dtype).max)).astype(inks.dtype)


def _from_ycbcr(weights: Floats | None, references: Floats | None, stored: Pixels) -> Pixels:
    full = _full_scale(stored)
    middle = (full + 1) // 2
    of_red, of_green, of_blue = _USUAL_LUMA if weights is None else weights
    black, white = np.reshape((0, full, middle, full, middle, full) if references is None else references, (3, 2)).T
    ranges = np.array([full, middle - 1, middle - 1]) / (white - black)
    luma, blueness, redness = np.moveaxis((stored[..., :3] - black.astype(np.float32)) * ranges, -1, 0)
    red = luma + redness * 2 * (1 - of_red)
    blue = luma + blueness * 2 * (1 - of_blue)
    green = (luma - of_red * red - of_blue * blue) / of_green
    return np.stack([red, green, blue], axis=-1).clip(0, full).round().astype(stored.dtype)


def _from_lab(is_signed: bool, stored: Pixels) -> Pixels:
    from skimage.color import lab2rgb  # slow to import, and few files need it

    unsigned = stored[..., :3].view(f"u{stored.itemsize}")
    full = _full_scale(unsigned)
    lab = unsigned * np.array([100 / full, 256 / (full + 1), 256 / (full + 1)], np.float32)
    lab[..., 1:] = (lab[..., 1:] + 128 * is_signed) % 256 - 128
    with warnings.catch_warnings(action="ignore"):  # of colours that RGB cannot show
        return (lab2rgb(lab) * full).round().astype(unsigned.dtype)


def _full_scale(pixels: Pixels) -> int:
    return int(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "ui" else 1


def _rationals(page: Any, tag: str) -> Floats | None:
    pairs = page.tags.valueof(tag)
    return None if pairs is None else np.divide(pairs[::2], pairs[1::2])
