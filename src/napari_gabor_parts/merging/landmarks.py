"""One list of landmarks for two sets of labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import LabelsError, Remedy
from ..io.image_names import folded
from ..labels import Instance, Labels, Landmarks, Source

# Whether two files' landmarks are the same ones, as far as the shorter list goes, or have none in common.
Matching = Literal["same", "separate"]

_SAY_HOW_THEY_RELATE = Remedy(
    "landmarks",
    "Say with {} whether they are the same, in order, or separate.",
    answers=(("Keep them separate", "separate"), ("They are the same, in order", "same")),
)


def with_common_names(
    ours: Labels, theirs: Labels, base: Labels | None, matching: Matching | None, prefix: str
) -> tuple[Labels, Labels, Labels, dict[str, str]]:
    """The three with one name for each landmark, and the new names of those of theirs that changed."""
    if base is None or matching == "separate":
        names = _new_names(ours.landmarks, theirs.landmarks, matching, prefix)
        return ours, _renamed(theirs, names), base or Labels(ours.landmarks), names

    def names_after(model: Labels, labels: Labels) -> dict[str, str]:
        # With a base, a longer list of the same numbers means that one side has added landmarks.
        own, other = (set(side.landmarks.names) for side in (labels, model))
        return {} if own <= other or other <= own else _new_names(model.landmarks, labels.landmarks, matching, prefix)

    # A format that only numbers the landmarks has them in the order of the base.
    if not _are_numbers(base.landmarks.names):
        ours, theirs = (
            _renamed(side, names_after(base, side)) if _are_numbers(side.landmarks.names) else side
            for side in (ours, theirs)
        )
    names = names_after(ours, theirs)
    return ours, _renamed(theirs, names), _renamed(base, names_after(ours, base)), names


def _new_names(ours: Landmarks, theirs: Landmarks, matching: Matching | None, prefix: str) -> dict[str, str]:
    """The new name of each of their landmarks and curves that must be renamed."""
    if matching == "separate":
        return {name: f"{prefix}_{name}" for name in (*theirs.names, *(curve.name for curve in theirs.curves))}
    if not (ours.names and theirs.names) or set(ours.names) == set(theirs.names):
        return {}
    numbered = _are_numbers(theirs.names)
    unrelated = set(ours.names).isdisjoint(theirs.names)
    if matching is None and (len(ours) != len(theirs) if numbered else unrelated):
        raise LabelsError(
            f"The names do not tell how its {len(theirs)} landmarks ({', '.join(theirs.names[:3])}, ...) relate to"
            f" these {len(ours)} ({', '.join(ours.names[:3])}, ...).",
            _SAY_HOW_THEY_RELATE,
        )
    if numbered or unrelated:
        names = dict(zip(theirs.names, ours.names, strict=False))
        # Counted from another start, a further landmark of theirs may have the name of one of ours.
        names |= {name: f"{prefix}_{name}" for name in theirs.names[len(ours) :] if name in ours.names}
    else:
        spellings = {folded(name): name for name in ours.names if name not in theirs.names}
        names = {name: spellings.pop(folded(name), name) for name in theirs.names if name not in ours.names}
    return {old: new for old, new in names.items() if old != new}


def _renamed(labels: Labels, names: Mapping[str, str]) -> Labels:
    """The labels with other names for some of their landmarks and curves."""
    if not names:
        return labels

    def called(name: Any) -> Any:
        return names.get(name, name)

    old = labels.landmarks
    landmarks = Landmarks(
        tuple(map(called, old.names)),
        tuple((called(start), called(end)) for start, end in old.skeleton),
        tuple((called(left), called(right)) for left, right in old.pairs),
        tuple(
            replace(curve, name=called(curve.name), start=called(curve.start), end=called(curve.end))
            for curve in old.curves
        ),
    )
    instances = (
        replace(instance, traces={called(name): trace for name, trace in instance.traces.items()})
        for instance in labels.instances
    )
    return replace(labels, landmarks=landmarks, instances=tuple(instances))


def united(ours: Landmarks, theirs: Landmarks) -> Landmarks:
    """Our landmarks, links and curves, then those that only they have."""
    links = set(map(frozenset, ours.skeleton))
    paired = {name for pair in ours.pairs for name in pair}
    curves = {curve.name for curve in ours.curves}
    return Landmarks(
        tuple(dict.fromkeys(ours.names + theirs.names)),
        (*ours.skeleton, *(link for link in theirs.skeleton if frozenset(link) not in links)),
        (*ours.pairs, *(pair for pair in theirs.pairs if paired.isdisjoint(pair))),
        (*ours.curves, *(curve for curve in theirs.curves if curve.name not in curves)),
    )


def widened(labels: Labels, landmarks: Landmarks) -> Labels:
    """The labels with these landmarks, matched by name."""
    old = labels.landmarks.names
    if old == landmarks.names:
        return replace(labels, landmarks=landmarks)
    indices = {name: index for index, name in enumerate(old)}
    origins = [indices.get(name) for name in landmarks.names]
    instances = tuple(rearranged(instance, origins) for instance in labels.instances)
    return replace(labels, landmarks=landmarks, instances=instances)


def rearranged(instance: Instance, origins: Sequence[int | None]) -> Instance:
    """The object with other landmarks: each is the old one at that index or, for None, one that is not yet placed."""
    rows = [-1 if origin is None else origin for origin in origins]

    def taken(values: NDArray[Any], filler: float) -> NDArray[Any]:
        return np.concatenate([values, np.full((1, *values.shape[1:]), filler, values.dtype)])[rows]

    sources = (*instance.sources, Source.PREDICTED)
    return replace(
        instance,
        points=taken(instance.points, np.nan),
        sources=tuple(sources[row] for row in rows),
        confidence=None if instance.confidence is None else taken(instance.confidence, np.nan),
        inferred=None if instance.inferred is None else taken(instance.inferred, False),
        covariances=None if instance.covariances is None else taken(instance.covariances, np.nan),
    )


def _are_numbers(names: Sequence[str]) -> bool:
    """Whether the names are only a count, such as 0, 1, 2 or L01, L02, L03."""
    numbers = [int(match[1]) if (match := re.fullmatch(r"L?(\d{1,9})", name)) else -1 for name in names]
    return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))
