"""The multi-resolution Gabor bank (Riabchenko and Kamarainen, Section 3), and its responses in windows."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Complexes, Floats, Integers
from ..compiled import kernel
from ..geometry import Poses
from ..simd import LANES, Vector, load, splat, store
from .pyramid import Pyramid

# Each frequency is filtered on a patch of its own with this many samples per wavelength, so all cost the same.
_SAMPLES_PER_WAVELENGTH = 4


BLOCK = 9
"""Taps are applied in blocks of this length, which stay in registers."""

_Block = tuple[float, ...]


@dataclass(frozen=True)
class GaborBank:
    """Self-similar complex Gabor filters (Eq. 1-3), with their response to constant brightness removed."""

    f_max: float = 0.25  # the highest frequency, in cycles per pixel
    k: float = 2.0  # the ratio between neighbouring frequencies
    m: int = 3  # the number of frequencies
    n: int = 6  # the number of orientations
    gamma: float = 0.4 * math.sqrt(2)  # sharpness along the wave: the envelope's sigma is gamma / (sqrt(2) f)
    eta: float = 0.4 * math.sqrt(2)  # sharpness across the wave

    @classmethod
    def from_crossing(cls, f_max: float, k: float, m: int, n: int, p: float) -> Self:
        """The bank whose neighbouring filters meet at amplitude `p` (Section 3)."""
        width = math.sqrt(-math.log(p)) / math.pi
        return cls(f_max, k, m, n, gamma=width * (k + 1) / (k - 1), eta=width * 2 * n / math.pi)

    @property
    def frequencies(self) -> Floats:
        """(m,) cycles per pixel, highest first."""
        return self.f_max / self.k ** np.arange(self.m)

    @property
    def orientations(self) -> Floats:
        """(n,) radians from the column axis towards the row axis.

        They start at half a step, so each has its mirror image in the bank and the two share their filtering.
        """
        return (np.arange(self.n) + 0.5) * np.pi / self.n


class Grid(NamedTuple):
    """The points of a window, centred on it and `stride` window pixels apart."""

    rows: int
    cols: int
    stride: float = 1.0

    def offsets(self) -> Floats:
        """(rows * cols, 2) positions from the centre, in window pixels."""
        return (np.indices(self[:2]).reshape(2, -1).T - (np.array(self[:2]) - 1) / 2) * self.stride


def filter_windows(bank: GaborBank, pyramid: Pyramid, windows: Poses, grid: Grid, out: Floats) -> None:
    """Write real and imaginary responses into planes 0 and 1 of `out`, (m, planes, n, rows, cols * N) float32."""
    # The kernel filters along the first axis, transposes and filters again: so patches are cut transposed.
    transposed = windows.axes[:, :, ::-1]
    for band in range(bank.m):
        cols, rows, leaks = _plan(bank, band, grid)
        patches = pyramid.patches(windows.centres, transposed, cols.samples, rows.samples)
        _filter_separably(patches, *cols.filters, *rows.filters, leaks, out[band])


def response_matrices(bank: GaborBank, pyramid: Pyramid, windows: Poses, grid: Grid) -> Complexes:
    """The response matrix (Eq. 4) at each point of each window: (N, points, m, n)."""
    planes = np.empty((bank.m, 2, bank.n, grid.rows, grid.cols * len(windows)), np.float32)
    filter_windows(bank, pyramid, windows, grid, planes)
    return (planes[:, 0] + 1j * planes[:, 1]).reshape(bank.m, bank.n, -1, len(windows)).transpose(3, 2, 0, 1)


def shift_orientations(responses: Complexes, steps: float) -> Complexes:
    """The (..., n) responses of the image turned anticlockwise by `steps` times pi / n (Eq. 5).

    Columns that wrap round are conjugated. Responses are smooth and periodic in the angle, so a fraction of a
    step is interpolated by their Fourier series.
    """
    n = responses.shape[-1]
    turn = np.exp(2j * np.pi * np.fft.fftfreq(2 * n) * steps)
    turn[n] = turn[n].real
    return np.fft.ifft(np.fft.fft(np.concatenate([responses, responses.conj()], axis=-1)) * turn)[..., :n]


def shift_frequencies(responses: Floats, steps: int, m: int) -> Floats:
    """The (..., m, n) responses that an object `k ** steps` times larger would give at the usual size.

    `responses` must come from a bank with `steps` extra low frequencies.
    """
    return responses[..., steps : steps + m, :]


def mirror_orientations(responses: Complexes) -> Complexes:
    """The (..., n) responses of the image flipped left to right."""
    return responses[..., ::-1]


class _Taps(NamedTuple):
    """The filters of one frequency along one axis."""

    samples: Floats  # where the patch is sampled
    # For each output: its first sample, (pairs, terms, outputs, 2, taps) waves and an (outputs, 2, taps) blur.
    filters: tuple[Integers, Floats, Floats]
    sums: Complexes  # (pairs, terms) of the waves


@lru_cache(maxsize=512)
def _plan(bank: GaborBank, band: int, grid: Grid) -> tuple[_Taps, _Taps, Floats]:
    """The taps across and down, and each mirror pair's response to constant brightness.

    That much of the blurred image is subtracted. Taking it out of one factor instead would be cheaper, but then
    oblique filters would differ from upright ones, and responses could not be turned by shifting.
    """
    cols = _taps(bank, band, grid.cols, grid.stride, 1)
    rows = _taps(bank, band, grid.rows, grid.stride, 0)
    return cols, rows, (cols.sums * rows.sums).sum(axis=1).real.astype(np.float32)


@lru_cache(maxsize=512)
def _taps(bank: GaborBank, band: int, count: int, stride: float, axis: int) -> _Taps:
    """Factor the filters by axis. An oblique, elongated envelope takes several terms of a power series."""
    step = 1 / (bank.frequencies[band] * _SAMPLES_PER_WAVELENGTH)
    frequency = 1 / _SAMPLES_PER_WAVELENGTH
    sigma = max(bank.gamma, bank.eta) / frequency / math.sqrt(2)
    length = BLOCK * math.ceil(2 * 2.2 * sigma / BLOCK)  # the taps span 2.2 sigmas on each side
    outputs = (np.arange(count) - (count - 1) / 2) * stride / step
    # Samples coincide with the outputs if the stride allows. Otherwise they are symmetric about the centre.
    phase = outputs[0] % 1 if (stride / step) % 1 == 0 else 0.0
    first = np.round(outputs - phase).astype(np.int64) - length // 2
    lag = outputs[:, None] - (first[:, None] + np.arange(length) + phase)

    angles = bank.orientations[: (bank.n + 1) // 2, None, None, None]
    along = (frequency / bank.gamma) ** 2
    across = (frequency / bank.eta) ** 2
    own, other = (np.cos(angles), np.sin(angles)) if axis else (np.sin(angles), np.cos(angles))
    coupling = -2 * (along - across) * own * other
    elongation = abs(along - across) / (along + across)
    terms = 1 if elongation < 0.01 else math.ceil(math.log(0.01) / math.log(elongation))
    power = np.arange(terms)[:, None, None]
    envelope = np.exp(-(along * own**2 + across * other**2) * lag**2)
    weights = envelope * lag**power * np.exp(2j * np.pi * frequency * own * lag)
    if axis:
        factorial = np.cumprod(np.maximum(power, 1.0), axis=0)
        weights *= coupling**power / factorial * frequency**2 / (np.pi * bank.gamma * bank.eta)
    blur = np.exp(-(along + across) / 2 * lag**2)
    blur /= blur.sum(axis=-1, keepdims=True)
    # Truncation gives each output's taps a slightly different sum, so correct them to a common one.
    sums = weights.sum(axis=-1).mean(axis=-1)
    sums = np.where(np.arange(terms) % 2, 1j * sums.imag, sums.real)
    weights += blur * (sums[..., None, None] - weights.sum(axis=-1, keepdims=True))
    samples = (np.arange(first[0], first[-1] + length) + phase) * step
    waves, blur = (np.stack([taps.real, taps.imag], axis=-2).astype(np.float32) for taps in (weights, blur))
    return _Taps(samples, (first - first[0], waves, blur), sums)


@kernel
def _filter_separably(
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
    """From (cols, rows, N) patches to (planes, n, rows, cols * N) responses. Windows are innermost, to fill vectors."""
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
