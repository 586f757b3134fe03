"""Measuring a model on its own labels, by leaving some of them out in turn."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..errors import LabelsError
from ..labels import Labels
from ..model import Model
from ..progress import Progress, silent
from .comparison import Evaluation
from .runs import evaluate

_FOLDS = 5
_FEWEST_IMAGES = 3


def cross_validate(
    labels: Labels, fit: Callable[[Labels], Model], *, progress: Progress = silent, **options: Any
) -> Evaluation:
    """Search every labelled image with a model that was trained on four fifths of the others.

    Unlike the errors that training reports, this counts the objects that are lost, and keeps each one's error.

    Parameters
    ----------
    labels : Labels
    fit : callable
        Trains a model on some of the labels, as `train` does.
    progress : callable, optional
    **options
        Those of `evaluate`.

    Returns
    -------
    Evaluation
    """
    images = list(labels.by_image())
    if len(images) < _FEWEST_IMAGES:
        raise LabelsError(f"Label at least {_FEWEST_IMAGES} images, so that one can be left out.")
    folds = [set(images[start::_FOLDS]) for start in range(min(_FOLDS, len(images)))]
    results = []
    for done, held_out in enumerate(folds):
        progress("Cross-validating", done, len(folds))
        kept, tested = (
            replace(labels, instances=tuple(one for one in labels.instances if (one.image in held_out) == is_tested))
            for is_tested in (False, True)
        )
        results.append(evaluate(fit(kept), tested, **options))
    return replace(
        results[0],
        truths=tuple(one for result in results for one in result.truths),
        found=tuple(one for result in results for one in result.found),
        extra=tuple(one for result in results for one in result.extra),
        images=sum(result.images for result in results),
        replicates={one: first for result in results for one, first in result.replicates.items()},
    )
