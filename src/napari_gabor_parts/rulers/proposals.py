"""Where an image may be periodic: the peaks of a narrow-band Gabor bank over position, direction and period.

Throughout `rulers`, a position or a direction is a complex number, column + i row.
"""

import cmath
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Complexes, Flags, Floats, Pixels
from ..errors import ImageError

SHORTEST_PERIOD = 3.3  # In pixels. Finer ticks cannot be told from the pixel grid.
_MOST_PIXELS = 9_000_000
_BANDS_PER_OCTAVE = 3
_DIRECTIONS = 8
# The filters' envelope, as standard deviations in periods.
_SIGMA_ALONG = 1.0
_SIGMA_ACROSS = 0.5
_BAND_REACH = 0.75  # the spectrum kept on each side of a filter's centre, as a fraction of its frequency
_PROPOSALS_PER_OCTAVE = 16
_SUSTAINED_AT = (-3, -1.5, 1.5, 3)  # periods to each side at which a long row of marks must still respond
_FAINTEST = 0.004  # of the image's range of brightness; JPEG blocks are fainter
_SMALLEST_SIDE = 16


class Octaves:
    """An image in grey, and copies of it that are each half as large as the last."""

    def __init__(self, image: Pixels) -> None:
        pixels = np.asarray(image)
        if pixels.ndim not in (2, 3) or not pixels.size:
            raise ImageError(f"An image has rows, columns and perhaps channels, not the shape {pixels.shape}.")
        grey = np.atleast_3d(pixels).mean(axis=2, dtype=np.float32)
        self.levels = [np.nan_to_num(grey, copy=False, posinf=0, neginf=0)]
        while min(self.levels[-1].shape) >= 2 * _SMALLEST_SIDE:
            self.levels.append(_halve_rows(_halve_rows(self.levels[-1]).T).T.copy())

    def contains(self, places: Complexes) -> Flags:
        """Which of the places lie on the image."""
        rows, cols = self.levels[0].shape
        return (abs(places.real - (cols - 1) / 2) <= cols / 2) & (abs(places.imag - (rows - 1) / 2) <= rows / 2)

    def sample(self, places: Complexes, spacing: float) -> Floats:
        """The brightness at places that lie `spacing` pixels apart, from the level that does not alias."""
        octave = min(max(round(math.log2(spacing)), 0), len(self.levels) - 1)
        reduced = (places + 0.5 + 0.5j) / 2**octave - (0.5 + 0.5j)
        # Straight-line interpolation would pull fine ticks towards the pixel grid.
        return scipy.ndimage.map_coordinates(
            self.levels[octave], [reduced.imag, reduced.real], order=2, prefilter=False, mode="nearest"
        )


def grid(centre: complex, direction: complex, along: Floats, across: Floats) -> Complexes:
    """(across, along) places about `centre`, at these multiples of `direction` and of its normal."""
    return centre + direction * (along + 1j * across[:, None])


def _halve_rows(level: Floats) -> Floats:
    """Filtered by (1, 3, 3, 1), so that each new row lies midway between two old ones."""
    padded = np.pad(level, ((1, 1), (0, 0)), mode="edge")
    end = len(level) // 2 * 2
    return (padded[:end:2] + padded[3 : end + 2 : 2]) / 8 + (padded[1:end:2] + padded[2 : end + 1 : 2]) * 0.375


@dataclass(frozen=True)
class Proposal:
    """A place where the image holds a wave. `wave` points across its crests, and is one period long."""

    centre: complex
    wave: complex
    strength: float


def propose(octaves: Octaves) -> list[Proposal]:
    """The strongest waves of each octave of periods, strongest first.

    A card's few blocks stand out by their contrast, and a ruler's faint ticks by their number, so both are ranked.
    """
    octave = next((at for at, level in enumerate(octaves.levels) if level.size <= _MOST_PIXELS), -1)
    image = octaves.levels[octave]
    reduction = round(max(octaves.levels[0].shape) / max(image.shape))
    size = (scipy.fft.next_fast_len(image.shape[0]), scipy.fft.next_fast_len(image.shape[1]))
    padded = np.pad(image, [(0, new - old) for new, old in zip(size, image.shape, strict=True)], mode="edge")
    spectrum = scipy.fft.fft2(padded - image.mean(), norm="forward")
    bands = math.floor(_BANDS_PER_OCTAVE * math.log2(max(size) / 2 / SHORTEST_PERIOD))
    periods = SHORTEST_PERIOD * 2 ** (np.arange(bands) / _BANDS_PER_OCTAVE)
    floor = _FAINTEST * float(np.ptp(image))

    ranked: dict[tuple[int, int], list[Proposal]] = defaultdict(list)
    for turn in range(_DIRECTIONS):
        waves = periods * cmath.exp(1j * math.pi * turn / _DIRECTIONS)
        amplitudes = [_amplitude(spectrum, wave) for wave in waves]
        for band, wave in enumerate(waves.tolist()):
            in_fractions = np.array([wave.imag, wave.real]) / size
            rankings = (_prominent(amplitudes, band), _sustained(amplitudes[band], in_fractions))
            for ranking, (fractions, strengths) in enumerate(rankings):
                centres = (fractions[1] * size[1] + 1j * fractions[0] * size[0] + 0.5 + 0.5j) * reduction - (0.5 + 0.5j)
                best = np.argsort(-strengths)[:_PROPOSALS_PER_OCTAVE]
                ranked[ranking, band // _BANDS_PER_OCTAVE] += [
                    Proposal(complex(centres[at]), wave * reduction, float(strengths[at]))
                    for at in best[strengths[best] > floor]
                ]
    kept = (proposal for found in ranked.values() for proposal in _suppress_neighbours(found))
    return sorted(kept, key=lambda proposal: -proposal.strength)


def _amplitude(spectrum: Complexes, wave: complex) -> Floats:
    """The magnitude of one filter's response, on a grid only as fine as its band needs."""
    frequency = wave / abs(wave) ** 2
    bins = []
    axes = []
    for side, middle in zip(spectrum.shape, (frequency.imag, frequency.real), strict=True):
        count = scipy.fft.next_fast_len(math.ceil(2 * _BAND_REACH * abs(frequency) * side) + 2)
        bins.append(round(middle * side) + np.arange(count) - count // 2)
        axes.append((bins[-1] / side).astype(np.float32))
    rows, cols = bins
    offsets = (axes[1] + 1j * axes[0][:, None]) * np.complex64(1 / frequency) - 1
    gain = np.exp(-2 * math.pi**2 * ((_SIGMA_ALONG * offsets.real) ** 2 + (_SIGMA_ACROSS * offsets.imag) ** 2))
    band = spectrum.take(rows, axis=0, mode="wrap").take(cols, axis=1, mode="wrap")
    return abs(scipy.fft.ifft2(band * gain, norm="forward"))


def _peaks(amplitude: Floats) -> tuple[Floats, Floats]:
    """The (2, n) local maxima as fractions of the image's sides, and their heights."""
    # Shifted slices are several times as quick as SciPy's maximum filter, which is made for wider windows.
    highest = amplitude.copy()
    for lines in (highest, highest.T):
        np.maximum(lines[1:], lines[:-1], out=lines[1:])
        np.maximum(lines[:-1], lines[1:], out=lines[:-1])
    is_peak = (amplitude == highest) & (amplitude > amplitude.max() / 10)
    return np.array(np.nonzero(is_peak)) / np.array(amplitude.shape)[:, None], amplitude[is_peak]


def _prominent(amplitudes: list[Floats], band: int) -> tuple[Floats, Floats]:
    """A band's `_peaks`, less the response of the bands to either side, since a lone edge excites every band."""
    fractions, heights = _peaks(amplitudes[band])
    beside = np.zeros(len(heights))
    for other in (amplitudes[at] for at in (band - 2, band + 2) if 0 <= at < len(amplitudes)):
        places = fractions * np.array(other.shape)[:, None]
        beside = np.maximum(beside, scipy.ndimage.map_coordinates(other, places, order=1, mode="grid-wrap"))
    return fractions, heights - beside


def _sustained(amplitude: Floats, wave: Floats) -> tuple[Floats, Floats]:
    """The `_peaks` of the least amplitude along a few periods. `wave` is in fractions of the image's sides."""
    shifts = np.outer(_SUSTAINED_AT, wave * amplitude.shape).round().astype(int)
    return _peaks(np.minimum.reduce([amplitude, *(np.roll(amplitude, shift, axis=(0, 1)) for shift in shifts)]))


def _suppress_neighbours(proposals: list[Proposal]) -> list[Proposal]:
    """The strongest few, without those that lie within a period of a stronger one."""
    kept: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.strength):
        if all(abs(proposal.centre - other.centre) > abs(other.wave) for other in kept):
            kept.append(proposal)
        if len(kept) == _PROPOSALS_PER_OCTAVE:
            break
    return kept
