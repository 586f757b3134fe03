"""Telling two digitisations of one specimen from two specimens."""

from collections.abc import Iterable

import numpy as np
import scipy

from ..arrays import Floats
from ..curves import distances_to
from ..geometry import size_of
from ..labels import ImageRef, Instance, Source
from .status import sources_of

_SAME_SPECIMEN = 0.1
"""Replicates have a median distance of at most this share of their size. Touching animals lie further apart."""


def replicates_of(instances: Iterable[Instance]) -> dict[Instance, Instance]:
    """Each repeated digitisation, with the first one of its specimen.

    Only objects of one class in one picture, which a person placed or checked, can be replicates.

    Parameters
    ----------
    instances : iterable of Instance

    Returns
    -------
    dict of Instance to Instance
    """
    groups: dict[tuple[ImageRef, str], list[Instance]] = {}
    for one in filter(_is_wholly_checked, instances):
        groups.setdefault((one.image, one.class_name), []).append(one)
    repeats: dict[Instance, Instance] = {}
    for group in groups.values():
        if len(group) > 1:
            repeats |= _replicates_among(group)
    return repeats


def all_points(instance: Instance) -> Floats:
    """(n, 2) an object's landmarks and the points of its traces."""
    return np.concatenate([instance.points[instance.placed], *(trace.points for trace in instance.traces.values())])


def _replicates_among(group: list[Instance]) -> dict[Instance, Instance]:
    clouds = list(map(all_points, group))
    centres = np.array([cloud.mean(axis=0) for cloud in clouds])
    sizes = [float(size_of(cloud)) for cloud in clouds]
    neighbours = scipy.spatial.KDTree(centres).query_ball_point(centres, sizes)
    repeats: dict[Instance, Instance] = {}
    for index, (one, size, near) in enumerate(zip(group, sizes, neighbours, strict=True)):
        firsts = (group[at] for at in near if at < index and group[at] not in repeats)
        if first := next((other for other in firsts if _distance(one, other) <= _SAME_SPECIMEN * size), None):
            repeats[one] = first
    return repeats


def _is_wholly_checked(instance: Instance) -> bool:
    sources = set(sources_of(instance))
    return bool(sources) and Source.PREDICTED not in sources


def _distance(one: Instance, other: Instance) -> float:
    """The median, over the landmarks and the curves that both have."""
    distances = np.linalg.norm(one.points - other.points, axis=1)
    shared = (name for name in one.traces if name in other.traces)
    across = [np.median(distances_to(one.traces[name].points, other.traces[name].points)) for name in shared]
    known = [*distances[np.isfinite(distances)], *across]
    return float(np.median(known)) if known else np.inf
