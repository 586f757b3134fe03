"""The rows of marks in images of known scale, each with its real period, and which of them are a ruler's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..labels import ImageRef, Scale
from .looks import CONVINCING, FEWEST_TICKS, Look, similarity
from .runs import MANY_MARKS, Run, groups_by_length, same_length

_LOOKS_PER_PERIOD = 4
# Marks are printed if they are this alike, or if they are many. Ribs, segments and veins fall short of both.
_PRINTED_LIKENESS = 0.95


@dataclass(frozen=True, eq=False)
class Graduation:
    """One row of marks on a known ruler: its look, and the real `period`, in `unit`, of so many `repeats`."""

    look: Look
    period: float
    unit: str
    repeats: int


def graduations_in(looks: Mapping[Run, Look], scale: Scale) -> Iterator[tuple[Graduation, bool]]:
    """A few looks for each period in one image, and whether its marks are plainly printed."""
    # A few even lines may be the veins of a wing, but a few even blocks may be a scale card.
    runs = [run for run, look in looks.items() if look.is_of_blocks or run.repeats >= FEWEST_TICKS]
    runs.sort(key=lambda run: -run.repeats * run.likeness)
    for alike in groups_by_length(runs, lambda run: run.period):
        # Perspective is averaged out over all the runs of a period.
        mean = float(np.average([run.period for run in alike], weights=[run.repeats**2 for run in alike]))
        is_printed = any(run.likeness >= _PRINTED_LIKENESS or run.repeats >= MANY_MARKS for run in alike)
        for run in alike[:_LOOKS_PER_PERIOD]:
            yield Graduation(looks[run], mean * scale.per_pixel, scale.unit, run.repeats), is_printed


def borne_out(seen: Mapping[ImageRef, Mapping[Graduation, bool]]) -> tuple[list[Graduation], list[str]]:
    """Those of each image's `graduations_in` that are a ruler's, and a note if two images contradict each other.

    Marks count if they are plainly printed in some image, or recur in most. They must also have the same real period
    in every image that shows them, which a specimen's stripes, or a pattern of the camera's, do not.
    """
    image_of = {row: image for image, rows in seen.items() for row in rows}
    alike = {row: [row] for row in image_of}
    for row, other in combinations(image_of, 2):
        if image_of[row] != image_of[other] and similarity(row.look, other.look) > CONVINCING:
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
