"""The loops that slide a template over a field of features, and find the peaks of its response."""

import numpy as np

from ...arrays import Floats, Integers
from ...compiled import kernel, leaf_kernel

_LEAST_RESPONSE = 0.12
_CHUNK = 768
_ORIENTATIONS = 6


@kernel
def flattened(seen: Floats, background: Floats, width: int) -> Floats:
    """(planes, rows * width): each plane less its background, with zeros after each row."""
    planes, rows, cols = seen.shape
    out = np.zeros((planes, rows * width), np.float32)
    for plane in range(planes):
        mean = background[plane]
        for row in range(rows):
            source = seen[plane, row]
            target = out[plane, row * width :]
            for col in range(cols):
                target[col] = source[col] - mean
    return out


@leaf_kernel
def slide(field: Floats, first: int, bands: Integers, offsets: Integers, weights: Floats, out: Floats) -> None:
    """The flat responses of the template in `out[0]`, and of the template turned end for end in `out[1]`.

    The field's first pixel is pixel `first` of those, and part p lies `offsets[p]` further on than the centre.
    A half turn negates the offsets and conjugates the weights, so the two share all their multiplications.
    """
    out[:] = 0
    length = weights.shape[1]
    # A chunk of the features stays in the cache while every part reads it.
    for start in range(0, field.shape[1], _CHUNK):
        count = min(_CHUNK, field.shape[1] - start)
        for part in range(len(bands)):
            forwards = out[0, first + start - offsets[part] :]
            backwards = out[1, first + start + offsets[part] :]
            _add_part(field[bands[part] * length :], start, count, weights[part], forwards, backwards)


@leaf_kernel
def _add_part(planes: Floats, start: int, count: int, weights: Floats, forwards: Floats, backwards: Floats) -> None:
    # Held in locals, the weights stay in registers although the loop writes to memory.
    real = (weights[0], weights[1], weights[2], weights[3], weights[4], weights[5])
    imaginary = (weights[6], weights[7], weights[8], weights[9], weights[10], weights[11])
    magnitude = (weights[12], weights[13], weights[14], weights[15], weights[16], weights[17])
    for index in range(count):
        at = np.uint64(start + index)
        even = odd = np.float32(0)
        for n in range(_ORIENTATIONS):
            even += real[n] * planes[n, at] + magnitude[n] * planes[2 * _ORIENTATIONS + n, at]
            odd += imaginary[n] * planes[_ORIENTATIONS + n, at]
        forwards[index] += even + odd
        backwards[index] += even - odd


@kernel
def find_peaks(response: Floats, low: Integers, high: Integers) -> Floats:
    """Rows of (response, row, col): the peaks from pixel `low` to before `high`. Those on that border count too."""
    response[low[0] - 1] = response[high[0]] = 0
    response[:, low[1] - 1] = response[:, high[1]] = 0
    cols = high[1] - low[1]
    peaks = np.empty(((high[0] - low[0] + 1) // 2 * ((cols + 1) // 2), 3))
    is_peak = np.empty(cols, np.bool_)
    count = 0
    for row in range(low[0], high[0]):
        above = response[row - 1, low[1] - 1 :]
        here = response[row, low[1] - 1 :]
        below = response[row + 1, low[1] - 1 :]
        # A loop without branches is vectorised.
        for col in range(cols):
            value = here[col + 1]
            earlier = (value > above[col]) & (value > above[col + 1]) & (value > above[col + 2]) & (value > here[col])
            later = (value >= below[col]) & (value >= below[col + 1]) & (value >= below[col + 2])
            is_peak[col] = earlier & later & (value >= here[col + 2]) & (value > np.float32(_LEAST_RESPONSE))
        for col in range(cols):
            if is_peak[col]:
                peaks[count, 0] = here[col + 1]
                peaks[count, 1] = row
                peaks[count, 2] = low[1] + col
                count += 1
    return peaks[:count].copy()
