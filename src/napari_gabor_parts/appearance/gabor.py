"""The multi-resolution Gabor bank (Riabchenko and Kamarainen, Section 3) and its responses on windows."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ..arrays import Complexes, Floats, Integers
from ..compiled import kernel, leaf_kernel
from ..geometry import Frames
from .pyramid import Pyramid

# Each frequency is filtered on a patch of its own with this many samples a wavelength, so all cost the same.
_SAMPLES_PER_WAVELENGTH = 4
# Taps are applied in blocks of a fixed length, which lets the compiler unroll them.
_BLOCK = 9
_SUPPORT_SIGMAS = 2.2

Responses = TypeVar("Responses", Complexes, Floats)


@dataclass(frozen=True)
class GaborBank:
    """Self-similar complex Gabor filters (Eq. 1-3), with their response to flat light removed.

    Attributes
    ----------
    f_max : float
        The highest frequency, in cycles a pixel.
    k : float
        The ratio between neighbouring frequencies.
    m, n : int
        The numbers of frequencies and of orientations.
    gamma, eta : float
        Sharpness along and across the wave. The envelope's sigma is gamma / (sqrt(2) f).
    """

    f_max: float = 0.25
    k: float = 2.0
    m: int = 3
    n: int = 6
    gamma: float = 0.4 * math.sqrt(2)
    eta: float = 0.4 * math.sqrt(2)

    @classmethod
    def from_crossing(cls, f_max: float, k: float, m: int, n: int, p: float) -> Self:
        """The bank whose neighbouring filters meet at amplitude `p`."""
        width = math.sqrt(-math.log(p)) / math.pi
        return cls(f_max, k, m, n, gamma=width * (k + 1) / (k - 1), eta=width * 2 * n / math.pi)

    @property
    def frequencies(self) -> Floats:
        """(m,) cycles a pixel, highest first."""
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


def filter_windows(bank: GaborBank, pyramid: Pyramid, windows: Frames, grid: Grid, out: Floats) -> None:
    """Write real and imaginary responses into planes 0 and 1 of `out`, (m, planes, n, points, N) float32."""
    # The kernel filters along the first axis, transposes and filters again: so patches are cut transposed.
    transposed = windows.axes[:, :, ::-1]
    for band in range(bank.m):
        cols, rows, leaks = _plan(bank, band, grid)
        patches = pyramid.patches(windows.centres, transposed, cols.samples, rows.samples)
        planes = out[band].reshape(-1, bank.n, grid.rows, grid.cols * len(windows))
        _filter(patches, cols.first, cols.waves, cols.blur, rows.first, rows.waves, rows.blur, leaks, planes)


def response_matrices(bank: GaborBank, pyramid: Pyramid, windows: Frames, grid: Grid) -> Complexes:
    """The response matrix (Eq. 4) at each point of each window: (N, points, m, n)."""
    planes = np.empty((bank.m, 2, bank.n, grid.rows * grid.cols, len(windows)), np.float32)
    filter_windows(bank, pyramid, windows, grid, planes)
    return (planes[:, 0] + 1j * planes[:, 1]).transpose(3, 2, 0, 1)


def shift_orientations(responses: Complexes, steps: float) -> Complexes:
    """The (..., n) responses of the image turned anticlockwise by `steps` times pi / n (Eq. 5).

    Columns that wrap round are conjugated. Responses are smooth and periodic in the angle, so a fraction of a
    step is interpolated by their Fourier series.
    """
    n = responses.shape[-1]
    turn = np.exp(2j * np.pi * np.fft.fftfreq(2 * n) * steps)
    turn[n] = turn[n].real
    return np.fft.ifft(np.fft.fft(np.concatenate([responses, responses.conj()], axis=-1)) * turn)[..., :n]


def shift_frequencies(responses: Responses, steps: int, m: int) -> Responses:
    """The (..., m, n) responses that an object `k ** steps` times larger would give at the usual size.

    `responses` must come from a bank with `steps` extra low frequencies.
    """
    return responses[..., steps : steps + m, :]


def mirror_orientations(responses: Complexes) -> Complexes:
    """The (..., n) responses of the image flipped left to right."""
    return responses[..., ::-1]


class _Taps(NamedTuple):
    """One axis of one frequency: where to sample, and for each output its first sample and its weights."""

    samples: Floats
    first: Integers
    waves: Floats  # (mirror pairs, terms, outputs, 2, taps)
    blur: Floats  # (outputs, 2, taps)
    sums: Complexes  # (mirror pairs, terms)


@lru_cache(maxsize=512)
def _plan(bank: GaborBank, band: int, grid: Grid) -> tuple[_Taps, _Taps, Floats]:
    """The taps across and down, and each mirror pair's response to flat light.

    That much of the blurred image is subtracted. Taking it out of one factor instead would be cheaper, but then
    oblique filters would differ from upright ones, and responses could not be turned by shifting.
    """
    cols = _taps(bank, band, grid.cols, grid.stride, 1)
    rows = _taps(bank, band, grid.rows, grid.stride, 0)
    return cols, rows, (cols.sums * rows.sums).sum(axis=1).real.astype(np.float32)


def _taps(bank: GaborBank, band: int, count: int, stride: float, axis: int) -> _Taps:
    """Factor the filters by axis. An oblique, elongated envelope takes several terms of a power series."""
    step = 1 / (bank.frequencies[band] * _SAMPLES_PER_WAVELENGTH)
    frequency = 1 / _SAMPLES_PER_WAVELENGTH
    sigma = max(bank.gamma, bank.eta) / frequency / math.sqrt(2)
    length = _BLOCK * math.ceil(2 * _SUPPORT_SIGMAS * sigma / _BLOCK)
    outputs = (np.arange(count) - (count - 1) / 2) * stride / step
    # Samples pass through an output where all can, and through the centre otherwise, to stay symmetric.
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
    # Cutting the tails leaves each output's taps with a slightly different sum, and one sum must serve them all.
    sums = weights.sum(axis=-1).mean(axis=-1)
    sums = np.where(np.arange(terms) % 2, 1j * sums.imag, sums.real)
    weights += blur * (sums[..., None, None] - weights.sum(axis=-1, keepdims=True))
    samples = (np.arange(first[0], first[-1] + length) + phase) * step
    waves, blur = (np.stack([each.real, each.imag], axis=-2).astype(np.float32) for each in (weights, blur))
    return _Taps(samples, first - first[0], waves, blur, sums)


@kernel
def _filter(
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
    """Separable filtering of (cols, rows, N) patches. Windows lie innermost, so every loop is long."""
    _, height, count = patches.shape
    source = patches.reshape(-1, height * count)
    width = out.shape[3]
    line = np.empty((2, height * count), np.float32)
    half = np.empty((2, height, width), np.float32)
    products = np.empty((2, 2, width), np.float32)
    blurred = np.empty((len(row_first), 2, width), np.float32)
    _filter_across(source, col_first, col_blur, line, half[:1])
    for row in range(len(row_first)):
        _weigh(half[0], row_first[row], row_blur[row], blurred[row])
    for pair in range(len(leaks)):
        for term in range(col_waves.shape[1]):
            _filter_across(source, col_first, col_waves[pair, term], line, half)
            _filter_down(half, row_first, row_waves[pair, term], pair, term, leaks[pair], blurred, products, out)


@leaf_kernel
def _filter_across(source: Floats, first: Integers, taps: Floats, line: Floats, half: Floats) -> None:
    """Filter along the first axis, and transpose into the real and imaginary parts of `half`."""
    count = half.shape[2] // len(first)
    for col in range(len(first)):
        _weigh(source, first[col], taps[col], line)
        for part in range(len(half)):
            _scatter(line[part], count, col * count, half[part])


@leaf_kernel
def _filter_down(
    half: Floats,
    first: Integers,
    taps: Floats,
    pair: int,
    term: int,
    leak: np.float32,
    blurred: Floats,
    products: Floats,
    out: Floats,
) -> None:
    """Add one term to an orientation and to its mirror image."""
    one = np.float32(1)
    sign = np.float32(1 - 2 * (term % 2))
    mirror = out.shape[1] - 1 - pair
    for row in range(len(first)):
        for part in range(2):
            _weigh(half[part], first[row], taps[row], products[part])
        flat = blurred[row, 0]
        _combine(products, one, one, term > 0, leak, flat, out[0, pair, row], out[1, pair, row])
        if mirror != pair:
            _combine(products, sign, -one, term > 0, leak, flat, out[0, mirror, row], out[1, mirror, row])


@leaf_kernel
def _weigh(source: Floats, first: int, taps: Floats, out: Floats) -> None:
    """Sum consecutive rows of `source` under the real taps into `out[0]`, the imaginary into `out[1]`."""
    real, imaginary = out[0], out[1]
    for block in range(0, taps.shape[1], _BLOCK):
        rows = source[first + block :]
        a = taps[0, block:]
        b = taps[1, block:]
        # Held in locals, the taps stay in registers although the loop writes to memory.
        cosines = (a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8])
        sines = (b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], b[8])
        for index in range(len(real)):
            x, y = (real[index], imaginary[index]) if block else (np.float32(0), np.float32(0))
            for tap in range(_BLOCK):
                x += cosines[tap] * rows[tap, index]
                y += sines[tap] * rows[tap, index]
            real[index], imaginary[index] = x, y


@leaf_kernel
def _scatter(line: Floats, count: int, start: int, out: Floats) -> None:
    """Lay a (rows * count,) line down the columns `start` to `start + count` of `out`."""
    if count < 4:
        for n in range(count):
            for row in range(len(out)):
                out[row, np.uint64(start + n)] = line[np.uint64(row * count + n)]
        return
    # Four at a time is quicker than a loop of unknown length. The last four may overlap those before.
    for block in range(0, count, 4):
        n = min(block, count - 4)
        for row in range(len(out)):
            source = line[np.uint64(row * count + n) :]
            target = out[row, np.uint64(start + n) :]
            target[0], target[1], target[2], target[3] = source[0], source[1], source[2], source[3]


@leaf_kernel
def _combine(
    products: Floats,
    sign: np.float32,
    flip: np.float32,
    add: bool,
    leak: np.float32,
    flat: Floats,
    real: Floats,
    imaginary: Floats,
) -> None:
    """Finish a complex product from its four real ones. A `flip` of -1 conjugates the column filter."""
    for index in range(len(real)):
        x = sign * (products[0, 0, index] - flip * products[1, 1, index])
        y = sign * (products[0, 1, index] + flip * products[1, 0, index])
        real[index] = real[index] + x if add else x - leak * flat[index]
        imaginary[index] = imaginary[index] + y if add else y
