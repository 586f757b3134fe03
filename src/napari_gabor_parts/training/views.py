"""Giving each view, or each species, a component of its own where one cannot serve them all."""

from dataclasses import replace

import numpy as np

from ..arrays import Flags
from ..errors import LabelsError
from ..progress import Progress
from ..settings import TrainSettings
from .component import Trained, train_component
from .examples import evenly
from .subjects import Subject, checked

_FEWEST_GROUPS = 3
# Two clusters are distinct if the similarity between them is under this share of that within each.
_DISTINCT = 0.6
# Each component is validated only on its own objects, which favours a split, so it must cut the loss to this.
_NEEDED_GAIN = 0.75
# In sizes. A smaller loss leaves nothing to gain.
_SMALL_LOSS = 0.03


def train_views(subject: Subject, settings: TrainSettings, progress: Progress) -> list[Trained]:
    """One component for the subject, or several if its objects fall into clusters that are found better apart."""
    whole = train_component(subject, settings, progress)
    first = _clusters(whole) if whole.loss > _SMALL_LOSS else None
    if first is None:
        return [whole]
    try:
        halves = [checked(_keeping(subject, kept)) for kept in (first, ~first)]
    except LabelsError:
        return [whole]
    views = [each for half in halves for each in train_views(half, settings, progress)]
    loss = np.average([each.loss for each in views], weights=[each.examples.count for each in views])
    return views if loss < _NEEDED_GAIN * whole.loss else [whole]


def _clusters(trained: Trained) -> Flags | None:
    """Which objects are in the first of two distinct clusters of descriptors, if there are such."""
    labelled = trained.aligned.labelled
    if len(trained.descriptors) < len(labelled) or len(labelled) < 2 * _FEWEST_GROUPS:
        return None
    descriptors = np.array([trained.descriptors[number] for number in range(len(labelled))])
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-12
    some = evenly(np.arange(len(descriptors)), 200)
    centred = descriptors[some] - descriptors[some].mean(axis=0)
    direction = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred
    projections = descriptors @ direction
    first = projections > projections.mean()
    for _ in range(5):
        if first.any() and not first.all():
            first = projections > (projections[first].mean() + projections[~first].mean()) / 2
    if min(len(np.unique(labelled.groups[some][kept[some]])) for kept in (first, ~first)) < _FEWEST_GROUPS:
        return None
    similarity = descriptors[some] @ descriptors[some].T
    independent = labelled.groups[some, None] != labelled.groups[some]
    own = first[some]
    across, within_first, within_second = (
        similarity[independent & rows[:, None] & cols].mean() for rows, cols in [(own, ~own), (own, own), (~own, ~own)]
    )
    return first if across < _DISTINCT * min(within_first, within_second) else None


def _keeping(subject: Subject, kept: Flags) -> Subject:
    images = [image.keeping(own) for image, own in zip(subject.images, subject.split(kept), strict=True)]
    return replace(subject, images=[each for each in images if not each.is_empty])
