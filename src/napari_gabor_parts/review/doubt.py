"""Which points of an object are settled, and which are still in doubt."""

import numpy as np

from ..arrays import Flags
from ..detection import Detection
from ..labels import Instance, Source
from ..search.fit.uncertainty import TOLERANCE
from ..specimens.status import is_bare_box, sources_of

LEAST_SURE = 0.5
"""Confidences are calibrated, so a point below this is more likely wrong than right."""


def is_unchecked(instance: Instance) -> bool:
    """Whether any of the object is a prediction that nobody has checked."""
    if instance.box is None and not instance.traces and Source.PREDICTED not in instance.sources:
        return False  # This is asked of every object at every click, and is the usual answer.
    if is_bare_box(instance):
        return instance.score is not None
    return any(source is Source.PREDICTED for source in sources_of(instance))


def undecided(instance: Instance) -> Flags:
    """Which landmarks no person has placed, checked or hidden."""
    return np.array([source is Source.PREDICTED for source in instance.sources], dtype=bool)


def in_doubt(instance: Instance) -> Flags:
    """Which landmarks are undecided, and either missing or not sure."""
    if instance.confidence is None:
        return undecided(instance)
    return undecided(instance) & ~(instance.confidence >= LEAST_SURE)


def following_a_drag(instance: Instance, fit: Detection) -> Flags:
    """Which landmarks are to move to a new fit after another was dragged.

    They are those in doubt for which it has found a different and surer place. A small shift would seldom mend a
    point, and would make a person check it again.
    """
    size = np.sqrt(np.nanvar(instance.points, axis=0).sum())
    is_near = np.linalg.norm(fit.points - instance.points, axis=1) <= TOLERANCE * size
    is_no_surer = fit.confidence <= (np.nan if instance.confidence is None else instance.confidence)
    return in_doubt(instance) & ~is_near & ~is_no_surer
