"""Runs of identical, evenly spaced marks, each followed from a proposal and measured to a fraction of a pixel."""

import cmath
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Integers
from .proposals import SHORTEST_PERIOD, Octaves, Proposal, grid, propose

Item = TypeVar("Item")

SAMPLES = 16  # in one period
MANY_MARKS = 10
_FEWEST_REPEATS = 3
# How many periods are followed to each side: in a first trial, and then if the marks repeat.
_FIRST_REACH = 4
_REACH = 20
_STRIP = np.linspace(-0.5, 0.5, 7)
_ALIKE = 0.75  # the least correlation between two repeats of a mark
# In periods: how far a proposal's period may be off, and how far a repeat may lie from its expected place.
_PERIOD_SLACK = 0.28
_STEP_SLACK = 0.07
# What sets printed marks apart from ribs, scales and segments: their length in pixels, and their jitter in periods.
_SHORTEST_RUN = 64
_MOST_JITTER = 0.03


@dataclass(frozen=True)
class Run:
    """Marks in a straight row, such as a ruler's ticks, a `step` apart. `correlation` is the median between them."""

    centre: complex
    step: complex
    repeats: int
    correlation: float

    @property
    def period(self) -> float:
        """In pixels."""
        return abs(self.step)

    def covers(self, centre: complex, step: complex) -> bool:
        """Whether marks at that place and of about that step are part of this run."""
        place = (centre - self.centre) / self.step
        same_step = min(abs(step / self.step - 1), abs(step / self.step + 1)) < _PERIOD_SLACK
        return same_step and abs(place.real) < self.repeats / 2 and abs(place.imag) < 1


def same_length(length: float, other: float) -> bool:
    """Whether two lengths are within 8%, which allows for perspective and a person's clicks."""
    return abs(math.log(length / other)) < 0.08


def groups_by_length(items: list[Item], length: Callable[[Item], float]) -> list[list[Item]]:
    """Each item, in order, joins the first group whose first item has the `same_length`."""
    groups: dict[float, list[Item]] = {}
    for item in items:
        first = next((first for first in groups if same_length(first, length(item))), length(item))
        groups.setdefault(first, []).append(item)
    return list(groups.values())


def find_runs(octaves: Octaves) -> list[Run]:
    """Every even run that a proposal leads to."""
    runs: list[Run] = []
    for proposal in propose(octaves):
        if any(run.covers(proposal.centre, proposal.wave) for run in runs):
            continue
        for step in _steps(octaves, proposal):
            if any(run.covers(proposal.centre, step) for run in runs):
                continue
            if rough := _follow(octaves, proposal.centre, step, _FIRST_REACH):
                squared_up = rough.step * cmath.exp(1j * _edge_angle(octaves, rough.centre, rough.step, rough.repeats))
                run = _follow(octaves, proposal.centre, squared_up, _REACH, _MOST_JITTER)
                if run and run.period >= SHORTEST_PERIOD and run.period * run.repeats >= _SHORTEST_RUN:
                    runs.append(run)
    return runs


def _steps(octaves: Octaves, proposal: Proposal) -> list[complex]:
    """The steps, square to the edges there, that span one period of a wave.

    The strongest waves of a checkerboard run along its diagonals, and give a step along each of its sides.
    """
    turn = _edge_angle(octaves, proposal.centre, proposal.wave, 3)
    sides = (angle for angle in (turn, turn - math.copysign(math.pi / 2, turn)) if abs(angle) < math.pi / 3)
    return [proposal.wave * cmath.exp(1j * angle) / math.cos(angle) for angle in sides]


def _edge_angle(octaves: Octaves, centre: complex, step: complex, periods: int) -> float:
    """How far, within 45 degrees either way, the edges about a place are rotated from being square to `step`."""
    along = np.arange(-periods * SAMPLES // 2, periods * SAMPLES // 2) / SAMPLES
    places = grid(centre, step, along, np.arange(-10, 11) / SAMPLES)
    patch = octaves.sample(places, abs(step) / SAMPLES)
    down, right = (scipy.ndimage.gaussian_filter(patch, 1, order) for order in ((1, 0), (0, 1)))
    gradients = (right + 1j * down)[octaves.contains(places)]
    # The fourth power makes edges at right angles agree.
    return cmath.phase(np.sum(gradients**4)) / 4


def _follow(octaves: Octaves, centre: complex, step: complex, reach: int, most_jitter: float = math.inf) -> Run | None:
    """Slide the period at `centre` along its row, and fit a line to the places where it matches."""
    places = grid(centre, step, np.arange(-reach * SAMPLES, reach * SAMPLES) / SAMPLES, _STRIP)
    inside = octaves.contains(places)
    edges = scipy.ndimage.gaussian_filter1d(octaves.sample(places, abs(step) / SAMPLES), 1, axis=1, order=1) * inside
    # A window may hold a mark or the gap between two, and a short card has one more of either.
    first = _quiet_start(edges, np.arange(SAMPLES) + (reach - 1) * SAMPLES)
    second = _quiet_start(edges, np.arange(SAMPLES // 4, SAMPLES - SAMPLES // 4) + first)
    marks, correlation = max((_matches(edges, start) for start in (first, second)), key=lambda at: (len(at[0]), at[1]))
    if len(marks) < _FEWEST_REPEATS:
        return None
    numbers = np.arange(len(marks)) - (len(marks) - 1) / 2
    spacing = float(numbers @ marks / (numbers @ numbers))
    jitter = math.sqrt(np.sum((marks - marks.mean() - spacing * numbers) ** 2) / (len(marks) - 2)) / spacing
    middle = (marks.mean() + (SAMPLES - 1) / 2) / SAMPLES - reach
    run = Run(complex(centre + middle * step), step * spacing / SAMPLES, len(marks), correlation)
    return run if jitter <= most_jitter else None


def _quiet_start(edges: Floats, starts: Integers) -> int:
    """The start at which a window of one period cuts through the least of an edge."""
    return int(starts[(edges[:, starts] ** 2 + edges[:, starts + SAMPLES] ** 2).sum(axis=0).argmin()])


def _matches(edges: Floats, start: int) -> tuple[Floats, float]:
    """The even places at which the window at `start` recurs, itself included, and their median correlation with it."""
    windows = sliding_window_view(edges, SAMPLES, axis=1)
    energies = np.convolve((edges**2).sum(axis=0), np.ones(SAMPLES), "valid")
    if not energies[start] > 0:
        return np.empty(0), 0.0
    # Marks may lie in shade, but what is ten times fainter is the background.
    norms = np.sqrt(np.maximum(energies, energies[start] / 100) * energies[start])
    correlations = np.einsum("rws,rs->w", windows, windows[:, start]) / norms
    peaks = _peaks(correlations)
    others = [*_chain(peaks, start, -1), *_chain(peaks, start, 1)]
    return np.sort([start, *others]), statistics.median([float(correlations[round(at)]) for at in others] or [0.0])


def _peaks(correlations: Floats) -> Floats:
    """The places of the high local maxima, between samples."""
    before, here, after = correlations[:-2], correlations[1:-1], correlations[2:]
    at = np.flatnonzero((here > _ALIKE) & (here > before) & (here >= after))
    return at + 1 + (after[at] - before[at]) / (2 * (2 * here[at] - before[at] - after[at]))


def _chain(peaks: Floats, start: int, side: int) -> list[float]:
    """The evenly spaced peaks to one side of `start`.

    Each must be the very next peak, so that every second or fifth tick is never taken for a run.
    """
    offsets = np.sort(side * (peaks - start))
    chain: list[float] = []
    for offset in offsets[offsets > 1].tolist():
        due = chain[-1] * (1 + 1 / len(chain)) if chain else SAMPLES
        if abs(offset - due) > SAMPLES * (_STEP_SLACK if chain else _PERIOD_SLACK):
            break
        chain.append(offset)
    return [start + side * offset for offset in chain]
