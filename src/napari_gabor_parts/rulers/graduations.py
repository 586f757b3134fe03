"""The rows of marks in a picture of known scale, each with its real period."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..labels import Scale
from .looks import Look
from .runs import Run

_LOOKS_PER_PERIOD = 4
# A card's first and last blocks border on its margin, and so are less like the others.
_BLOCK_LIKENESS = 0.8
_TICK_LIKENESS = 0.85
_FEWEST_TICKS = 6
# The difference of their logarithms.
_SAME_LENGTH = 0.08


@dataclass(frozen=True, eq=False)
class Graduation:
    """One row of marks on a known ruler: its look, and the real `period` of its marks in `unit`.

    `repeats` is how many marks that period was measured over.
    """

    look: Look
    period: float
    unit: str
    repeats: int


def graduations_in(seen: list[tuple[Run, Look]], scale: Scale) -> Iterator[Graduation]:
    """A few looks for each period in one picture. Perspective is averaged out over all the runs of that period."""
    left = [(run, look) for run, look in seen if _is_printed(run, look)]
    left.sort(key=lambda pair: -pair[0].repeats * pair[0].likeness)
    while left:
        period = left[0][0].period
        alike = [(run, look) for run, look in left if same_length(run.period, period)]
        left = [(run, look) for run, look in left if not same_length(run.period, period)]
        mean = float(np.average([run.period for run, _ in alike], weights=[run.repeats**2 for run, _ in alike]))
        for run, look in alike[:_LOOKS_PER_PERIOD]:
            yield Graduation(look, mean * scale.per_pixel, scale.unit, run.repeats)


def same_length(length: float, other: float) -> bool:
    """Whether two lengths are the same, but for perspective and a person's clicks."""
    return abs(math.log(length / other)) < _SAME_LENGTH


def _is_printed(run: Run, look: Look) -> bool:
    """A few even lines may be the veins of a wing, but a few even blocks are a scale card."""
    if look.is_of_blocks:
        return run.likeness >= _BLOCK_LIKENESS
    return run.likeness >= _TICK_LIKENESS and run.repeats >= _FEWEST_TICKS
