"""Matching the runs in an image with known graduations, and choosing the scale that they agree on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..labels import Scale
from .graduations import Graduation
from .looks import CONVINCING, FEWEST_TICKS, Look, similarity
from .runs import MANY_MARKS, Run, groups_by_length

# Similarities: the least that counts for a scale, and a reading's lead over any other scale.
_PLAUSIBLE = 0.7
_LEAD = 0.07


@dataclass(frozen=True, eq=False)
class Reading:
    """The `scale` that a ruler gives, and the `line` that was read: (2, 2) row and column of both its ends."""

    scale: Scale
    line: Floats


@dataclass(frozen=True)
class _Match:
    """The scale that an image has if one of its runs is a known graduation."""

    run: Run
    graduation: Graduation
    similarity: float

    @property
    def per_pixel(self) -> float:
        return self.graduation.period / self.run.period

    @property
    def is_convincing(self) -> bool:
        """A ruler that was learnt from many ticks is never read from a few, though those still count as a rival."""
        has_marks = self.graduation.look.is_of_blocks or self.run.repeats >= FEWEST_TICKS
        return has_marks and self.similarity > CONVINCING and _is_about_as_long(self.run, self.graduation.repeats)


def best_reading(looks: Mapping[Run, Look], graduations: Sequence[Graduation]) -> Reading | None:
    """The scale with the most support, if it is convincing and well ahead of every other."""
    matches = (_Match(run, known, similarity(looks[run], known.look)) for run in looks for known in graduations)
    ranked = sorted((match for match in matches if match.similarity > _PLAUSIBLE), key=lambda match: -match.similarity)
    groups = groups_by_length(ranked, lambda match: match.per_pixel)
    winner = max((group for group in groups if any(match.is_convincing for match in group)), key=_support, default=None)
    if not winner or len({match.graduation.unit for match in winner}) > 1:
        return None
    # Marks that were seen well are not put in doubt by a few others somewhere else.
    most = max(match.run.repeats for match in winner)
    rivals = ([match for match in group if _is_about_as_long(match.run, most)] for group in groups if group != winner)
    if _support(winner) - max(map(_support, rivals), default=0) < _LEAD:
        return None
    # A period is the more exact, the more marks it was measured over.
    weights = [(each.similarity - _PLAUSIBLE) / (each.run.repeats**-2 + each.graduation.repeats**-2) for each in winner]
    per_pixel = float(np.average([match.per_pixel for match in winner], weights=weights))
    best = next(match for match in winner if match.is_convincing)
    ends = best.run.centre + best.run.step * best.run.repeats * np.array([-0.5, 0.5])
    return Reading(Scale(per_pixel, best.graduation.unit), np.column_stack([ends.imag, ends.real]))


def _is_about_as_long(run: Run, repeats: int) -> bool:
    return run.repeats >= min(repeats / 2, MANY_MARKS)


def _support(group: list[_Match]) -> float:
    """Each size of mark counts once, by its best match, so that a card with two sizes is read by their ratio."""
    return sum(size[0].similarity - _PLAUSIBLE for size in groups_by_length(group, lambda match: match.run.period))
