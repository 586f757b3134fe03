"""The predictions that are still on offer in an image that a person has worked on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...labels import Instance
from ...places import bounds, pair_by_place
from ...specimens import holds_object
from . import edits
from .predictions import Prediction
from .records import Corners, as_box, as_corners


@dataclass(frozen=True, eq=False)
class Offer:
    """The `objects` of a `prediction` that are neither among the `labelled` ones nor in a `rejected` place."""

    labelled: tuple[Instance, ...]
    rejected: tuple[Corners, ...]
    prediction: Prediction
    objects: tuple[Instance, ...]
    origins: dict[Instance, Instance]
    """For each of the `objects` that had to be renamed, the predicted one."""

    @classmethod
    def of(cls, labelled: tuple[Instance, ...], rejected: tuple[Corners, ...], prediction: Prediction) -> "Offer":
        known = pair_by_place(prediction.objects, [*labelled, *map(as_box, rejected)])
        others = [one for one in prediction.objects if one not in known]
        taken = {one.name for one in labelled}
        free = edits.unused_names([*labelled, *others])
        offered = {one: replace(one, name=next(free)) if one.name in taken else one for one in others}
        if others and len(labelled) == 1 and not holds_object(waiting := labelled[0]):
            # A specimen that was listed but never digitised: the best prediction takes over its ID and columns.
            best = max(others, key=lambda one: one.score or 0.0)
            offered[best] = replace(
                best, name=waiting.name, columns={**best.columns, **waiting.columns}, scale=waiting.scale
            )
        origins = {new: old for old, new in offered.items() if new is not old}
        return cls(labelled, rejected, prediction, tuple(offered.values()), origins)

    def is_of(self, labelled: tuple[Instance, ...], rejected: tuple[Corners, ...], prediction: Prediction) -> bool:
        return self.labelled is labelled and self.rejected is rejected and self.prediction is prediction

    def with_labelled(self, min_score: float, max_objects: int | None) -> tuple[Instance, ...]:
        """The labelled objects, then those on offer that pass the threshold."""
        passed = {one.name: one for one in self.objects if (one.score or 0.0) >= min_score}
        if not passed:
            return self.labelled
        kept = [one for one in self.labelled if one.name not in passed]
        return (*kept, *passed.values())[: max_objects and max(max_objects, len(kept))]


def newly_rejected(
    before: Sequence[Instance], after: Sequence[Instance], prediction: Prediction | None
) -> tuple[Corners, ...]:
    """Round the predictions that an edit has taken away, or has left by moving their object elsewhere."""
    gone = list(set(before) - set(after))
    new = list(set(after) - set(before))
    if prediction is None:
        stood_for = [one for one in gone if one.score is not None and holds_object(one)]
    else:
        stood_for = list(pair_by_place(gone, prediction.objects).values())
    kept = pair_by_place(stood_for, new)
    return tuple(sorted(as_corners(bounds(one)) for one in stood_for if one not in kept))
