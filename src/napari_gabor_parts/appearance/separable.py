"""The loops that apply complex filters to a stack of patches, one axis after the other."""

import numpy as np

from ..arrays import Floats, Integers
from ..compiled import kernel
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
        _filter_line(half[0], row_first[row], row_blur, row, blurred[row])
    for pair in range(len(leaks)):
        for term in range(col_waves.shape[1]):
            _filter_across(source, col_first, col_waves[pair, term], line, half)
            _filter_down(half, row_first, row_waves[pair, term], pair, term, leaks[pair], blurred, out)


@kernel
def _filter_across(source: Floats, first: Integers, taps: Floats, line: Floats, half: Floats) -> None:
    """Filter along the first axis, and transpose into the real and imaginary parts of `half`."""
    count = half.shape[2] // len(first)
    for col in range(len(first)):
        _filter_line(source, first[col], taps, col, line)
        for part in range(len(half)):
            if count == 1:
                for row in range(half.shape[1]):
                    half[part, row, col] = line[part, row]
                continue
            # Lanes that spill into the next column are overwritten by the next iteration.
            for window in range(0, count, LANES):
                for row in range(half.shape[1]):
                    store(half, (part, row, col * count + window), load(line, (part, row * count + window)))


@kernel
def _filter_line(source: Floats, first: int, taps: Floats, output: int, out: Floats) -> None:
    """Weigh the rows of `source` from `first` on by `taps[output]`, into the real and imaginary rows of `out`."""
    for start in range(0, taps.shape[2], BLOCK):
        cosines = _block(taps, output, 0, start)
        sines = _block(taps, output, 1, start)
        for at in range(0, source.shape[1], LANES):
            real = splat(0)
            imaginary = splat(0)
            for tap in range(BLOCK):
                values = load(source, (first + start + tap, at))
                real += values * cosines[tap]
                imaginary += values * sines[tap]
            if start:
                real += load(out, (0, at))
                imaginary += load(out, (1, at))
            store(out, (0, at), real)
            store(out, (1, at), imaginary)


@kernel
def _filter_down(
    half: Floats, first: Integers, taps: Floats, pair: int, term: int, leak: float, blurred: Floats, out: Floats
) -> None:
    """Add one term to an orientation and to its mirror image, whose filter across is the conjugate."""
    sign = 1 - 2 * (term % 2)
    mirror = out.shape[1] - 1 - pair
    for row in range(len(first)):
        for start in range(0, taps.shape[2], BLOCK):
            top = first[row] + start
            cosines = _block(taps, row, 0, start)
            sines = _block(taps, row, 1, start)
            for at in range(0, half.shape[2], LANES):
                real_real, real_imaginary = _weigh(half, 0, top, at, cosines, sines)
                imaginary_real, imaginary_imaginary = _weigh(half, 1, top, at, cosines, sines)
                own = mirrored = load(blurred, (row, 0, at)) * -leak, splat(0)
                if term or start:
                    own = load(out, (0, pair, row, at)), load(out, (1, pair, row, at))
                    mirrored = load(out, (0, mirror, row, at)), load(out, (1, mirror, row, at))
                store(out, (0, mirror, row, at), mirrored[0] + (real_real + imaginary_imaginary) * sign)
                store(out, (1, mirror, row, at), mirrored[1] + (real_imaginary - imaginary_real) * sign)
                store(out, (0, pair, row, at), own[0] + real_real - imaginary_imaginary)
                store(out, (1, pair, row, at), own[1] + real_imaginary + imaginary_real)


@kernel
def _block(taps: Floats, output: int, part: int, start: int) -> _Block:
    """BLOCK taps as a tuple, which need not be read again after each write to memory."""
    block = taps[output, part, start:]
    return block[0], block[1], block[2], block[3], block[4], block[5], block[6], block[7], block[8]


@kernel
def _weigh(half: Floats, part: int, top: int, at: int, cosines: _Block, sines: _Block) -> tuple[Vector, Vector]:
    real = splat(0)
    imaginary = splat(0)
    for tap in range(BLOCK):
        values = load(half, (part, top + tap, at))
        real += values * cosines[tap]
        imaginary += values * sines[tap]
    return real, imaginary
