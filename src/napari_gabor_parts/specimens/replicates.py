"""Telling two digitisations of one specimen from two specimens."""

from collections.abc import Iterable

from ..geometry import size_of
from ..labels import ImageRef, Instance, Source
from ..places import median_distance, neighbours, outline_points
from .status import sources_of

_SAME_SPECIMEN = 0.1
"""Replicates have a median distance of at most this share of their size. Touching animals lie further apart."""


def replicates_of(instances: Iterable[Instance]) -> dict[Instance, Instance]:
    """Each repeated digitisation, with the first one of its specimen.

    Only objects of one class in one image, which a person placed or checked, can be replicates.

    Parameters
    ----------
    instances : iterable of Instance

    Returns
    -------
    dict of Instance to Instance
    """
    groups: dict[tuple[ImageRef, str], list[Instance]] = {}
    for instance in filter(_is_wholly_checked, instances):
        groups.setdefault((instance.image, instance.class_name), []).append(instance)
    repeats: dict[Instance, Instance] = {}
    for group in groups.values():
        if len(group) > 1:
            repeats |= _replicates_among(group)
    return repeats


def _replicates_among(group: list[Instance]) -> dict[Instance, Instance]:
    repeats: dict[Instance, Instance] = {}
    for later, earlier in neighbours(group, group):
        repeat = group[later]
        first = group[earlier]
        is_open = earlier < later and repeat not in repeats and first not in repeats
        if is_open and median_distance(repeat, first) <= _SAME_SPECIMEN * size_of(outline_points(repeat)):
            repeats[repeat] = first
    return repeats


def _is_wholly_checked(instance: Instance) -> bool:
    sources = set(sources_of(instance))
    return bool(sources) and Source.PREDICTED not in sources
