"""Which points of an object are still in doubt, and how points are replaced."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Flags
from ..detection import Detection
from ..labels import Instance, Source
from ..specimens.status import is_bare_box, sources_of

MIN_CONFIDENCE = 0.5
"""Confidences are calibrated, so a point below this is more likely wrong than right."""


def is_unchecked(instance: Instance) -> bool:
    """Whether any of the object is a prediction that nobody has checked."""
    if instance.box is None and not instance.traces and Source.PREDICTED not in instance.sources:
        return False  # A fast path: this is asked of every object at every click.
    return instance.score is not None if is_bare_box(instance) else Source.PREDICTED in sources_of(instance)


def undecided(instance: Instance) -> Flags:
    """Which landmarks no person has placed, checked or hidden."""
    return np.array([source is Source.PREDICTED for source in instance.sources], dtype=bool)


def in_doubt(instance: Instance) -> Flags:
    """Which landmarks are undecided, and either missing or of low confidence."""
    if instance.confidence is None:
        return undecided(instance)
    return undecided(instance) & ~(instance.confidence >= MIN_CONFIDENCE)


def with_points(instance: Instance, which: Flags, points: ArrayLike, fit: Detection | None = None) -> Instance:
    """Replace some points. Their confidences, covariances and inferred flags come from `fit`, or else are cleared."""
    changes: dict[str, Any] = {"points": np.where(which[:, None], points, instance.points)}
    for name, unknown in (("confidence", np.nan), ("inferred", False), ("covariances", np.nan)):
        old = getattr(instance, name)
        if fit is not None or old is not None:
            mask = which[:, None, None] if name == "covariances" else which
            changes[name] = np.where(mask, getattr(fit, name, unknown), unknown if old is None else old)
    return replace(instance, **changes)
