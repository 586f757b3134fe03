"""Results by group of specimens, and telling two digitisations of one specimen from two specimens."""

from collections.abc import Iterable, Mapping
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from ..arrays import finite_mean
from ..geometry import size_of
from ..io.tables import grouped
from ..labels import ImageRef, Instance, Labels, Source
from ..places import median_distance, neighbours, outline_points
from .columns import column_value
from .status import has_points, holds_object, is_checked, mean_confidence, sources_of

# Replicates have a median distance of at most this fraction of their size. Touching animals lie further apart.
_SAME_SPECIMEN = 0.1


class Group(NamedTuple):
    """The objects with one value in a column. `lost` counts empty images; `confidence` is of unchecked objects."""

    value: str
    found: int
    lost: int
    error: float
    confidence: float


def groups_of(labels: Labels, column: str, errors: Mapping[ImageRef, float] | None = None) -> list[Group]:
    """Count and average results by one of the user's columns, or by "class", in order of its values.

    Parameters
    ----------
    labels : Labels
        With a mark for each image that gave nothing, as from `with_lacking`. Replicates count once.
    column : str
    errors : mapping of ImageRef to float, optional
        Of the images whose error is known, as from cross-validation.
    """
    repeats = replicates_of(labels.instances)
    firsts = (instance for instance in labels.instances if instance not in repeats)
    members = grouped(firsts, lambda instance: column_value(instance, column))
    groups = []
    for value, own in sorted(members.items()):
        found = list(filter(holds_object, own))
        error = finite_mean(np.array([(errors or {}).get(instance.image, np.nan) for instance in own]))
        confidence = finite_mean(np.array([np.nan, *map(mean_confidence, filterfalse(is_checked, found))]))
        groups.append(Group(value, len(found), len(own) - len(found), float(error), float(confidence)))
    return groups


def replicates_of(instances: Iterable[Instance]) -> dict[Instance, Instance]:
    """Each repeated digitisation, with the first of its specimen. Only objects that a person checked can be such."""
    checked = (found for found in instances if Source.PREDICTED not in sources_of(found) and has_points(found))
    groups = grouped(checked, lambda instance: (instance.image, instance.class_name))
    repeats: dict[Instance, Instance] = {}
    for group in (group for group in groups.values() if len(group) > 1):
        for later, earlier in neighbours(group, group):
            repeat = group[later]
            first = group[earlier]
            is_open = earlier < later and repeat not in repeats and first not in repeats
            if is_open and median_distance(repeat, first) <= _SAME_SPECIMEN * size_of(outline_points(repeat)):
                repeats[repeat] = first
    return repeats
