"""The runs of marks in images of known scale, each with its real period, and matching another image's runs to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..arrays import Floats
from ..labels import ImageRef, Scale
from .descriptors import FEWEST_TICKS, MATCHING, Descriptor, similarity
from .runs import MANY_MARKS, Run, groups_by_length, same_length

_DESCRIPTORS_PER_PERIOD = 4
# Marks are printed if they are this well correlated, or many. Ribs, segments and veins are neither.
_PRINTED_CORRELATION = 0.95
# Similarities: the least that counts for a scale, and a reading's lead over any other scale.
_PLAUSIBLE = 0.7
_LEAD = 0.07


@dataclass(frozen=True, eq=False)
class Graduation:
    """One row of marks on a known ruler: its descriptor, and the real `period`, in `unit`, of so many `repeats`."""

    descriptor: Descriptor
    period: float
    unit: str
    repeats: int


def graduations_in(descriptors: Mapping[Run, Descriptor], scale: Scale) -> Iterator[tuple[Graduation, bool]]:
    """A few descriptors for each period in one image, and whether its marks are clearly printed."""
    # A few even lines may be the veins of a wing, but a few even blocks may be a scale card.
    runs = [run for run, descriptor in descriptors.items() if descriptor.is_of_blocks or run.repeats >= FEWEST_TICKS]
    runs.sort(key=lambda run: -run.repeats * run.correlation)
    for alike in groups_by_length(runs, lambda run: run.period):
        # Perspective is averaged out over all the runs of a period.
        mean = float(np.average([run.period for run in alike], weights=[run.repeats**2 for run in alike]))
        is_printed = any(run.correlation >= _PRINTED_CORRELATION or run.repeats >= MANY_MARKS for run in alike)
        for run in alike[:_DESCRIPTORS_PER_PERIOD]:
            yield Graduation(descriptors[run], mean * scale.per_pixel, scale.unit, run.repeats), is_printed


def consistent(seen: Mapping[ImageRef, Mapping[Graduation, bool]]) -> tuple[list[Graduation], list[str]]:
    """Those of each image's `graduations_in` that are a ruler's, and a note if two images contradict each other.

    Marks count if they are clearly printed in some image, or recur in most. They must also have the same real period
    in every image that shows them, which a specimen's stripes, or a pattern of the camera's, do not.
    """
    image_of = {row: image for image, rows in seen.items() for row in rows}
    alike = {row: [row] for row in image_of}
    for row, other in combinations(image_of, 2):
        if image_of[row] != image_of[other] and similarity(row.descriptor, other.descriptor) > MATCHING:
            alike[row].append(other)
            alike[other].append(row)
    kept = []
    contradicted = set()
    notes = []
    for row, image in image_of.items():
        same = [other for other in alike[row] if other.unit == row.unit and same_length(other.period, row.period)]
        agreeing = {image_of[other] for other in same}
        if not any(seen[image_of[other]][other] for other in same) and len(agreeing) <= max(1, len(seen) / 2):
            continue
        kept.append(row)
        if rivals := [image_of[other] for other in alike[row] if image_of[other] not in agreeing]:
            contradicted.update(same)
            notes.append(
                f"the marks in {image.path.name} and {rivals[0].path.name} look alike but differ in length, "
                "so no scale is read from such marks. If they are the same ruler, check the two scales."
            )
    return [row for row in kept if row not in contradicted], notes[:1]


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
    def weight(self) -> float:
        """A period is more exact if it was measured over more marks."""
        return (self.similarity - _PLAUSIBLE) / (self.run.repeats**-2 + self.graduation.repeats**-2)

    @property
    def is_strong(self) -> bool:
        """A ruler that was learnt from many ticks is never read from a few, though those still compete."""
        has_marks = self.graduation.descriptor.is_of_blocks or self.run.repeats >= FEWEST_TICKS
        return has_marks and self.similarity > MATCHING and _is_about_as_long(self.run, self.graduation.repeats)


def best_reading(descriptors: Mapping[Run, Descriptor], graduations: Sequence[Graduation]) -> Reading | None:
    """The scale with the most support, if it has a strong match and is well ahead of every other."""
    matches = (
        _Match(run, known, similarity(descriptors[run], known.descriptor))
        for run in descriptors
        for known in graduations
    )
    ranked = sorted((match for match in matches if match.similarity > _PLAUSIBLE), key=lambda match: -match.similarity)
    groups = groups_by_length(ranked, lambda match: match.per_pixel)
    winner = max((group for group in groups if any(match.is_strong for match in group)), key=_support, default=None)
    if not winner or len({match.graduation.unit for match in winner}) > 1:
        return None
    # A long run is not overruled by a few marks elsewhere.
    most = max(match.run.repeats for match in winner)
    rivals = ([match for match in group if _is_about_as_long(match.run, most)] for group in groups if group != winner)
    if _support(winner) - max(map(_support, rivals), default=0) < _LEAD:
        return None
    per_pixel = float(np.average([match.per_pixel for match in winner], weights=[match.weight for match in winner]))
    best = next(match for match in winner if match.is_strong)
    ends = best.run.centre + best.run.step * best.run.repeats * np.array([-0.5, 0.5])
    return Reading(Scale(per_pixel, best.graduation.unit), np.column_stack([ends.imag, ends.real]))


def _is_about_as_long(run: Run, repeats: int) -> bool:
    return run.repeats >= min(repeats / 2, MANY_MARKS)


def _support(group: list[_Match]) -> float:
    """Each size of mark counts once, by its best match, so that a card with two sizes is read by their ratio."""
    return sum(size[0].similarity - _PLAUSIBLE for size in groups_by_length(group, lambda match: match.run.period))
