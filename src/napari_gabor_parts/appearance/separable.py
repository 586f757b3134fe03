"""The loops that apply complex filters to a stack of patches, one axis after the other."""

import numpy as np

from ..arrays import Floats, Integers
from ..compiled import kernel, leaf_kernel
from ..simd import LANES, Vector, load, splat, store

BLOCK = 9
"""Taps are applied in blocks of this length, which stay in registers."""

_Block = tuple[float, ...]


@kernel
def filter_separably(
    patches: Floats,
    col_first: Integers,
    col_waves: Floats,
    col_blur: Floats,
    row_first: Integers,
    row_waves: Floats,
    row_blur: Floats,
    leaks: Floats,
    out: Floats,
) -> None:
    """From (cols, rows, N) patches to (planes, n, rows, cols * N) responses. Windows lie innermost, as lanes do."""
    _, height, count = patches.shape
    source = patches.reshape(-1, height * count)
    width = out.shape[3]
    line = np.empty((2, height * count), np.float32)
    half = np.empty((2, height, width), np.float32)
    blurred = np.empty((len(row_first), 2, width), np.float32)
    _filter_across(source, col_first, col_blur, line, half[:1])
    for row in range(len(row_first)):
        _filter_line(half[0], row_first[row], row_blur[row], blurred[row])
    for pair in range(len(leaks)):
        for term in range(col_waves.shape[1]):
            _filter_across(source, col_first, col_waves[pair, term], line, half)
            _filter_down(half, row_first, row_waves[pair, term], pair, term, leaks[pair], blurred, out)


@leaf_kernel
def _filter_across(source: Floats, first: Integers, taps: Floats, line: Floats, half: Floats) -> None:
    """Filter along the first axis, and transpose into the real and imaginary parts of `half`."""
    count = half.shape[2] // len(first)
    for col in range(len(first)):
        _filter_line(source, first[col], taps[col], line)
        for part in range(len(half)):
            if count == 1:
                for row in range(half.shape[1]):
                    half[part, row, col] = line[part, row]
                continue
            # What spills into the next column is overwritten when its turn comes.
            for window in range(0, count, LANES):
                for row in range(half.shape[1]):
                    store(half[part, row], col * count + window, load(line[part], row * count + window))


@leaf_kernel
def _filter_line(source: Floats, first: int, taps: Floats, out: Floats) -> None:
    """Sum consecutive rows of `source` under the real taps into `out[0]`, the imaginary into `out[1]`."""
    for start in range(0, taps.shape[1], BLOCK):
        cosines = _block(taps[0, start:])
        sines = _block(taps[1, start:])
        for at in range(0, source.shape[1], LANES):
            real, imaginary = _weigh(source[first + start :], cosines, sines, at)
            if start:
                real += load(out[0], at)
                imaginary += load(out[1], at)
            store(out[0], at, real)
            store(out[1], at, imaginary)


@leaf_kernel
def _filter_down(
    half: Floats, first: Integers, taps: Floats, pair: int, term: int, leak: float, blurred: Floats, out: Floats
) -> None:
    """Add one term to an orientation and to its mirror image, whose filter across is the conjugate."""
    sign = 1 - 2 * (term % 2)
    for row in range(len(first)):
        own = out[0, pair, row], out[1, pair, row]
        mirror = out[0, -1 - pair, row], out[1, -1 - pair, row]
        for start in range(0, taps.shape[2], BLOCK):
            cosines = _block(taps[row, 0, start:])
            sines = _block(taps[row, 1, start:])
            for at in range(0, half.shape[2], LANES):
                real_real, real_imaginary = _weigh(half[0, first[row] + start :], cosines, sines, at)
                imaginary_real, imaginary_imaginary = _weigh(half[1, first[row] + start :], cosines, sines, at)
                so_far = mirror_so_far = load(blurred[row, 0], at) * -leak, splat(0)
                if term or start:
                    so_far = load(own[0], at), load(own[1], at)
                    mirror_so_far = load(mirror[0], at), load(mirror[1], at)
                store(mirror[0], at, mirror_so_far[0] + (real_real + imaginary_imaginary) * sign)
                store(mirror[1], at, mirror_so_far[1] + (real_imaginary - imaginary_real) * sign)
                store(own[0], at, so_far[0] + real_real - imaginary_imaginary)
                store(own[1], at, so_far[1] + real_imaginary + imaginary_real)


@leaf_kernel
def _block(taps: Floats) -> _Block:
    """Held in a tuple, the taps need not be read again after each write to memory."""
    return taps[0], taps[1], taps[2], taps[3], taps[4], taps[5], taps[6], taps[7], taps[8]


@leaf_kernel
def _weigh(rows: Floats, cosines: _Block, sines: _Block, at: int) -> tuple[Vector, Vector]:
    real = imaginary = splat(0)
    for tap in range(BLOCK):
        values = load(rows[tap], at)
        real += values * cosines[tap]
        imaginary += values * sines[tap]
    return real, imaginary
