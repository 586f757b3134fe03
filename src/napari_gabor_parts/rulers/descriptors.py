"""A descriptor of a run of marks that does not depend on its size or direction, and the similarity of two."""

import itertools
from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Complexes, Flags, Floats
from .proposals import Octaves, grid
from .runs import SAMPLES, Run

MATCHING = 0.82  # the least `similarity` of two descriptors of the same marks
FEWEST_TICKS = 5  # fewer do not show whether every other one differs
_ROWS_PER_PERIOD = 8
_HALF_HEIGHT = 6 * _ROWS_PER_PERIOD
_MOST_SHIFT = 4 * _ROWS_PER_PERIOD
_HARMONICS = 3
_FINEST_DETAIL = 4.0  # pixels; a finer harmonic depends more on the lens than on the marks
_LEAST_OVERLAP = 0.4  # the fraction of each descriptor's energy that must overlap the other
_BLOCKS_SECOND_HARMONIC = 0.1
_ON_THE_MARKS = 0.25  # the least coherence of a row that crosses the marks; crossing every other one gives about 0.5
_ALTERNATION_SLACK = 0.2


@dataclass(frozen=True, eq=False)
class Descriptor:
    """The mean period of a run, row by row, for six periods to each side of it.

    It holds the length of the marks relative to their spacing, which tells millimetres from centimetres.
    """

    harmonics: Complexes  # (rows, H) Fourier coefficients, near 0 where nothing repeats
    seen: Flags  # the rows that lie in the image
    alternation: float | None  # up to 0.5, how much every other mark differs, as half millimetres do

    @property
    def is_of_blocks(self) -> bool:
        """Whether the marks are about as wide as their gaps, which leaves little of the second harmonic."""
        energies = (abs(self.harmonics) ** 2).sum(axis=0)
        return len(energies) > 1 and bool(energies[1] < _BLOCKS_SECOND_HARMONIC * energies[0])


def describe(octaves: Octaves, run: Run) -> Descriptor:
    """Fold the image about a run onto one period."""
    along = (np.arange(run.repeats * SAMPLES) + 0.5) / SAMPLES - run.repeats / 2
    across = np.arange(-_HALF_HEIGHT, _HALF_HEIGHT + 1) / _ROWS_PER_PERIOD
    places = grid(run.centre, run.step, along, across)
    shape = (len(across), run.repeats, SAMPLES)
    inside = np.asarray(octaves.contains(places).reshape(shape).all(axis=2))
    count = int(np.clip(run.period / _FINEST_DETAIL, 1, _HARMONICS))
    cells = scipy.fft.rfft(octaves.sample(places, run.period / SAMPLES).reshape(shape))[..., 1 : count + 1]
    cells *= inside[..., None]
    repeats = np.maximum(inside.sum(axis=1), 2)
    total = cells.sum(axis=1)
    energy = (abs(cells) ** 2).sum(axis=(1, 2))
    # The mean correlation between a row's periods, which is near 0 for whatever lies beside the ruler.
    coherence = ((abs(total) ** 2).sum(axis=1) - energy) / ((repeats - 1) * energy + 1e-30)
    means = total / repeats[:, None]
    harmonics = (means * coherence.clip(0)[:, None]).astype(np.complex64)
    alternation = _alternation(cells[coherence > _ON_THE_MARKS, :, 0], abs(harmonics[:, 0]).max())
    return Descriptor(harmonics, inside.sum(axis=1) >= 2, alternation)


def similarity(descriptor: Descriptor, other: Descriptor) -> float:
    """The correlation of two descriptors, at the best shift along and across the run, and either way round."""
    alternations = [value for value in (descriptor.alternation, other.alternation) if value is not None]
    if max(alternations, default=0) - min(alternations, default=0) > _ALTERNATION_SLACK:
        return 0.0
    count = min(descriptor.harmonics.shape[1], other.harmonics.shape[1])
    mine = descriptor.harmonics[:, :count]
    my_energy = (abs(mine) ** 2).sum(axis=1)
    turns = np.exp(2j * np.pi * np.outer(np.arange(1, count + 1), np.arange(2 * SAMPLES)) / (2 * SAMPLES))
    best = 0.0
    for rows, backwards in itertools.product((slice(None), slice(None, None, -1)), (False, True)):
        theirs = other.harmonics[rows, :count].conj() if backwards else other.harmonics[rows, :count]
        their_energy = (abs(theirs) ** 2).sum(axis=1)
        products = np.column_stack([_slid(mine[:, at], theirs[:, at]) for at in range(count)])
        shared_mine = _slid(my_energy, other.seen[rows].astype(float))
        shared_theirs = _slid(descriptor.seen.astype(float), their_energy)
        enough = shared_mine > _LEAST_OVERLAP * my_energy.sum()
        enough &= shared_theirs > _LEAST_OVERLAP * their_energy.sum()
        correlations = (products[enough] @ turns).real.max(axis=1) / np.sqrt((shared_mine * shared_theirs)[enough])
        best = max(best, float(correlations.max(initial=0)))
    return best


def _slid(column: Complexes | Floats, other: Complexes | Floats) -> np.ndarray:
    """The inner product of two columns at each shift that is tried."""
    middle = len(column) - 1
    return np.correlate(column, other, "full")[middle - _MOST_SHIFT : middle + _MOST_SHIFT + 1]


def _alternation(fundamentals: Complexes, strongest: float) -> float | None:
    """The largest difference between odd and even marks in any row, relative to the strongest row."""
    repeats = fundamentals.shape[1]
    if repeats < FEWEST_TICKS or not strongest:
        return None
    differences = np.diff(fundamentals, axis=1) * (-1) ** np.arange(repeats - 1)
    directions = np.exp(-1j * np.angle(differences.sum(axis=1, keepdims=True)))
    # The lower quartile ignores every fifth tick, numerals, and whatever lies beside the ruler.
    steady = np.quantile((differences * directions).real, 0.25, axis=1)
    return float(steady.max(initial=0) / strongest / 2)
