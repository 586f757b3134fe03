"""How each group of specimens fared, so that a loss of one species does not hide in the total."""

from collections.abc import Mapping
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from ..arrays import finite_mean
from ..labels import ImageRef, Instance, Labels
from .columns import column_value
from .replicates import replicates_of
from .status import holds_object, is_checked, mean_confidence


class Group(NamedTuple):
    """The objects with one value in a column. `lost` counts empty images; `confidence` is of unchecked objects."""

    value: str
    found: int
    lost: int
    error: float
    confidence: float


def groups_of(labels: Labels, column: str, errors: Mapping[ImageRef, float] | None = None) -> list[Group]:
    """Count and average results by one of the user's columns, or by "class".

    Parameters
    ----------
    labels : Labels
        With a mark for each image that gave nothing, as from `with_lacking`. Replicates count once.
    column : str
    errors : mapping of ImageRef to float, optional
        Of the images whose error is known, as from cross-validation.

    Returns
    -------
    list of Group
        In order of their values.
    """
    repeats = replicates_of(labels.instances)
    members: dict[str, list[Instance]] = {}
    for instance in labels.instances:
        if instance not in repeats:
            members.setdefault(column_value(instance, column), []).append(instance)
    groups = []
    for value, own in sorted(members.items()):
        found = list(filter(holds_object, own))
        error = finite_mean(np.array([(errors or {}).get(instance.image, np.nan) for instance in own]))
        confidence = finite_mean(np.array([np.nan, *map(mean_confidence, filterfalse(is_checked, found))]))
        groups.append(Group(value, len(found), len(own) - len(found), float(error), float(confidence)))
    return groups
