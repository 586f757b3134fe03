"""Matching the runs in a picture with known graduations, and choosing the scale that they agree on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..labels import Scale
from .graduations import Graduation, same_length
from .looks import FEWEST_FOR_ALTERNATION, Look, similarity
from .runs import Run

_ENOUGH_REPEATS = 10
# Similarities: the least that counts for a scale, the least that a reading needs, and its lead over any other scale.
_PLAUSIBLE = 0.7
_CONVINCING = 0.82
_LEAD = 0.07


@dataclass(frozen=True, eq=False)
class Reading:
    """The scale that a picture's ruler gives.

    Attributes
    ----------
    scale : Scale
    line : (2, 2) array
        Row and column of both ends of the stretch of ruler that was recognised best.
    """

    scale: Scale
    line: Floats


@dataclass(frozen=True)
class _Match:
    """The scale that a picture has if one of its runs is a known graduation."""

    run: Run
    graduation: Graduation
    similarity: float

    @property
    def per_pixel(self) -> float:
        return self.graduation.period / self.run.period

    @property
    def weight(self) -> float:
        """A period is the more exact, the more marks it was measured over."""
        return (self.similarity - _PLAUSIBLE) / (self.run.repeats**-2 + self.graduation.repeats**-2)

    @property
    def is_convincing(self) -> bool:
        """A ruler that was learnt from many ticks is never read from a few, though those still count as a rival."""
        fewest = min(self.graduation.repeats / 2, _ENOUGH_REPEATS)
        if not self.graduation.look.is_of_blocks:
            fewest = max(fewest, FEWEST_FOR_ALTERNATION)
        return self.similarity > _CONVINCING and self.run.repeats >= fewest

    def agrees_with(self, other: "_Match") -> bool:
        return self.graduation.unit == other.graduation.unit and same_length(self.per_pixel, other.per_pixel)


def contradict(these: list[Graduation], those: list[Graduation]) -> bool:
    """Whether two pictures' marks look alike, and none that do have the same length."""
    pairs = [(one, other) for one in these for other in those if similarity(one.look, other.look) > _CONVINCING]
    agreements = [one.unit == other.unit and same_length(one.period, other.period) for one, other in pairs]
    return bool(pairs) and not any(agreements)


def best_reading(seen: list[tuple[Run, Look]], graduations: Sequence[Graduation]) -> Reading | None:
    """The scale with the most support, if it is convincing and well ahead of every other."""
    matches = (_Match(run, known, similarity(look, known.look)) for run, look in seen for known in graduations)
    groups = []
    left = sorted((match for match in matches if match.similarity > _PLAUSIBLE), key=lambda match: -match.similarity)
    while left:
        groups.append([match for match in left if match.agrees_with(left[0])])
        left = [match for match in left if not match.agrees_with(left[0])]
    candidates = [group for group in groups if any(match.is_convincing for match in group)]
    if not candidates:
        return None
    winner = max(candidates, key=_support)
    # Marks that were seen well are not put in doubt by a few others somewhere else.
    fewest = min(max(match.run.repeats for match in winner) / 2, _ENOUGH_REPEATS)
    rivals = ([match for match in group if match.run.repeats >= fewest] for group in groups if group is not winner)
    if _support(winner) - max(map(_support, rivals), default=0) < _LEAD:
        return None
    best = next(match for match in winner if match.is_convincing)
    per_pixel = float(np.average([match.per_pixel for match in winner], weights=[match.weight for match in winner]))
    ends = best.run.centre + best.run.step * best.run.repeats * np.array([-0.5, 0.5])
    return Reading(Scale(per_pixel, best.graduation.unit), np.column_stack([ends.imag, ends.real]))


def _support(group: list[_Match]) -> float:
    """Each size of mark counts once, by its best match, so that a card with two sizes is read by their ratio."""
    counted: list[_Match] = []
    for match in group:
        if not any(same_length(match.run.period, other.run.period) for other in counted):
            counted.append(match)
    return sum(match.similarity - _PLAUSIBLE for match in counted)
