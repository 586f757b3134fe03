"""Measuring a model on its own labels, by leaving some of them out in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from ..errors import LabelsError
from ..io.images import Loader
from ..labels import ImageRef, Labels
from ..model import Model
from ..options import takes
from ..progress import Progress, silent
from ..settings import DetectOptions, DetectSettings, TrainSettings
from ..specimens import with_specimens
from ..specimens.columns import check_columns
from .comparison import Evaluation, normalised
from .matching import can_judge, checked_objects, pair_indices
from .pictures import pictures_to_search
from .runs import evaluate

_FOLDS = 5
_FEWEST_IMAGES = 3


@takes(DetectSettings)
def cross_validate(
    labels: Labels,
    fit: Callable[[Labels], Model],
    *,
    normalise: tuple[str, str] | None = None,
    group_by: str | Sequence[str] = (),
    load: Loader | None = None,
    progress: Progress = silent,
    **options: Unpack[DetectOptions],
) -> Evaluation:
    """Search every labelled image with a model that was trained on four fifths of the others.

    Unlike the errors that training reports, this counts the objects that are lost, and keeps each one's error.

    Parameters
    ----------
    labels : Labels
    fit : callable
        Trains a model on some of the labels, as `train` does.
    normalise, group_by, load, progress
        As in `evaluate`.
    **options

    Returns
    -------
    Evaluation
    """
    if normalise is not None:
        pair_indices(labels.landmarks, normalise)
    groups = (group_by,) if isinstance(group_by, str) else tuple(group_by)
    check_columns(with_specimens(labels)[0], groups)
    folds = _folds(labels)
    results = []
    for done, held_out in enumerate(folds):
        progress("Cross-validating", done, len(folds))
        kept = replace(labels, instances=tuple(one for one in labels.instances if one.image not in held_out))
        tested = replace(labels, instances=tuple(one for one in labels.instances if one.image in held_out))
        results.append(evaluate(fit(kept), tested, load=load, **options))
    joined = replace(
        results[0],
        truths=tuple(one for result in results for one in result.truths),
        found=tuple(one for result in results for one in result.found),
        extra=tuple(one for result in results for one in result.extra),
        images=sum(result.images for result in results),
        lengths=np.concatenate([result.lengths for result in results]),
        trained_on=tuple(image for result in results for image in result.trained_on),
        accepted=_count_accepted(labels),
        replicates={one: first for result in results for one, first in result.replicates.items()},
    )
    # These are settled for all the folds together, since one may lack the pair of landmarks or a column.
    return normalised(replace(joined, group_by=groups), normalise)


def _count_accepted(labels: Labels) -> int:
    return sum(not can_judge(instance) for objects in checked_objects(labels).values() for instance in objects)


def _folds(labels: Labels) -> list[set[ImageRef]]:
    """The images to leave out together. The planes of a focal stack share a fold.

    Each fold has an object that a person placed. Images that were only accepted are in none, and are always trained on.
    """
    objects = checked_objects(labels)
    occupied: list[list[ImageRef]] = []
    empty: list[list[ImageRef]] = []
    for images, _ in pictures_to_search(objects, TrainSettings()):
        own = [instance for image in images for instance in objects[image]]
        if not own:
            empty.append(images)
        elif any(map(can_judge, own)):
            occupied.append(images)
    if len(occupied) < _FEWEST_IMAGES:
        raise LabelsError(f"Label at least {_FEWEST_IMAGES} images by hand, so that one can be left out.")
    count = min(_FOLDS, len(occupied))
    pictures = occupied + empty
    return [{image for images in pictures[start::count] for image in images} for start in range(count)]
