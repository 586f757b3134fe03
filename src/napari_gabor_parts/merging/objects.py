"""Two versions of one object, merged part by part."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from ..curves import distances_to, semilandmarks
from ..labels import Curve, Instance, Labels, Landmarks, Scale, Source, Trace

_SAME_PLACE = 0.5  # pixels
_SAME_SCALE = 1e-4  # Files round a scale to a few digits.
_SHAPES = ("landmark", "curve", "box")


class Rank(IntEnum):
    """How much of a person's work one part holds. Of two versions that differ, the higher wins."""

    ABSENT = 0
    PREDICTED = 1
    HIDDEN = 2
    ACCEPTED = 3
    PLACED = 4


_RANKS = {
    Source.PREDICTED: Rank.PREDICTED,
    Source.ACCEPTED: Rank.ACCEPTED,
    Source.HAND: Rank.PLACED,
    Source.CORRECTED: Rank.PLACED,
}
Key = tuple[str, str]  # a kind of part, and its name


@dataclass(frozen=True, eq=False)
class Version:
    """What one side has for one part: a point, trace, box, class, scale or column."""

    value: Any = None
    rank: Rank = Rank.ABSENT

    def agrees_with(self, other: "Version") -> bool:
        first = self.value
        second = other.value
        if first is None or second is None:
            return first is second
        if isinstance(first, Scale):
            return scales_agree(first, second)
        if isinstance(first, Trace):
            misses = distances_to(first.points, second.points), distances_to(second.points, first.points)
            return bool(np.concatenate(misses).max() <= _SAME_PLACE)
        return bool(abs(first - second).max() <= _SAME_PLACE if isinstance(first, np.ndarray) else first == second)

    def is_unchanged_from(self, base: "Version") -> bool:
        """Few formats tell a placed point from an accepted one, so that difference is ignored."""
        is_newly_checked = base.rank < Rank.ACCEPTED <= self.rank
        return self.agrees_with(base) and not is_newly_checked


_ABSENT = Version()


def scales_agree(first: Scale, second: Scale | None) -> bool:
    """Whether they are equal in all that both state. Some formats have no unit, or only square pixels."""
    if second is None or not math.isclose(first.per_pixel, second.per_pixel, rel_tol=_SAME_SCALE):
        return False
    return len({first.unit, second.unit} - {""}) <= 1 and len({first.aspect, second.aspect} - {1}) <= 1


def parts_held(labels: Labels) -> set[Key]:
    """The parts that these labels can evidently hold. The absence of any other is not a deletion."""
    landmarks = labels.landmarks
    held = {("landmark", name) for name in landmarks.names}
    held |= {("curve", curve.name) for curve in landmarks.curves}
    held |= {("column", name) for name in labels.column_names}
    present = {
        "box": not (landmarks.names or landmarks.curves) or any(item.box is not None for item in labels.instances),
        "class": labels.classes,
        "name": any(item.name != str(at) for objects in labels.by_image().values() for at, item in enumerate(objects)),
        "scale": any(item.scale for item in labels.instances),
    }
    return held | {(kind, "") for kind in present if present[kind]}


def unpaired_outcome(
    instance: Instance, base: Instance | None, other_has_objects: bool, held: set[Key], landmarks: Landmarks
) -> Literal["kept", "dropped", "disputed"]:
    """For an object that the other side lacks. It is disputed if they deleted what this side has worked on."""
    parts = _parts(instance, landmarks).items()
    ranks = {key: version.rank for key, version in parts if key[0] in _SHAPES and version.value is not None}
    if (ranks and held.isdisjoint(ranks)) or (other_has_objects and base is None):
        return "kept"
    if base and is_unchanged(instance, base, landmarks):
        return "dropped"
    if not ranks:
        return "kept"
    return "disputed" if max(ranks.values()) >= Rank.ACCEPTED else "dropped"


def restored(instance: Instance, base: Instance, held: set[Key], landmarks: Landmarks) -> Instance:
    """The object with those parts of its `base` that its file had no place for."""
    lost = _parts(base, landmarks).keys() - held
    if base.inferred is not None:  # Most formats write an inferred point as missing.
        missing = np.flatnonzero(base.inferred & np.isnan(instance.points[:, 0]))
        lost |= {("landmark", landmarks.names[index]) for index in missing if instance.inferred is None}
    lost |= {("curve", curve.name) for curve in landmarks.curves if _is_resampled(instance, base, curve, landmarks)}
    return _with_parts(instance, base, lost, landmarks)


def _is_resampled(instance: Instance, base: Instance, curve: Curve, landmarks: Landmarks) -> bool:
    """Whether its trace is just the semilandmarks of the base's, perhaps without the two anchors, as TPS has it."""
    trace = instance.traces.get(curve.name)
    original = base.traces.get(curve.name)
    if not (trace and original) or len(trace.points) < curve.count - 2 or Version(trace).agrees_with(Version(original)):
        return False
    apart = abs(trace.points[:, None] - semilandmarks(base, curve, landmarks)).max(axis=2)
    return bool((apart <= _SAME_PLACE).any(axis=1).all())


def _prefers_theirs(ours: Version, theirs: Version, base: Version | None = None) -> bool | None:
    """Whether their version of a part wins. None if two people disagree."""
    if ours.agrees_with(theirs):
        return theirs.rank > ours.rank and not (base and base.value is not None and theirs.is_unchanged_from(base))
    if base is not None and base.value is not None:
        if theirs.is_unchanged_from(base) or ours.is_unchanged_from(base):
            return ours.is_unchanged_from(base)
        if (ours.value is None or theirs.value is None) and max(ours.rank, theirs.rank) >= Rank.ACCEPTED:
            return None
    if ours.rank == theirs.rank >= Rank.ACCEPTED:
        return None
    return theirs.rank > ours.rank


def is_unchanged(instance: Instance, base: Instance, landmarks: Landmarks) -> bool:
    """Whether nobody has touched an object since `base`."""
    now = _parts(instance, landmarks)
    before = _parts(base, landmarks)
    return all(now.get(key, _ABSENT).is_unchanged_from(before.get(key, _ABSENT)) for key in now | before)


def merge_object(
    ours: Instance, theirs: Instance, base: Instance | None, landmarks: Landmarks
) -> tuple[Instance, Instance, tuple[str, ...]]:
    """The merged object with disagreements settled our way, the same settled their way, and the disputed parts."""
    our_parts = _parts(ours, landmarks)
    their_parts = _parts(theirs, landmarks)
    base_parts = {} if base is None else _parts(base, landmarks)
    verdicts = {
        key: _prefers_theirs(our_parts.get(key, _ABSENT), their_parts.get(key, _ABSENT), base_parts.get(key))
        for key in our_parts | their_parts
    }
    won = {key for key, verdict in verdicts.items() if verdict}
    disputed = [key for key, verdict in verdicts.items() if verdict is None]
    merged = _with_parts(ours, theirs, won, landmarks)
    return merged, _with_parts(merged, theirs, set(disputed), landmarks), tuple(name or kind for kind, name in disputed)


def parts_in_dispute(now: Instance, ours: Instance, parts: Iterable[str], landmarks: Landmarks) -> tuple[str, ...]:
    """Those of a conflict's `parts` that nobody has changed between our version and the object as it is `now`."""
    old = _parts(ours, landmarks)
    new = _parts(now, landmarks)
    changed = {key[1] or key[0] for key in old | new if not new.get(key, _ABSENT).agrees_with(old.get(key, _ABSENT))}
    return tuple(part for part in parts if part not in changed)


def take_parts(ours: Instance, theirs: Instance, parts: Container[str], landmarks: Landmarks) -> Instance:
    """Our object with their version of a conflict's `parts`, and nothing else of theirs."""
    keys = _parts(ours, landmarks) | _parts(theirs, landmarks)
    return _with_parts(ours, theirs, {(kind, name) for kind, name in keys if (name or kind) in parts}, landmarks)


def _parts(instance: Instance, landmarks: Landmarks) -> dict[Key, Version]:
    parts = {}
    placed = set(instance.placed)
    for index, (name, source) in enumerate(zip(landmarks.names, instance.sources, strict=True)):
        if index in placed:
            parts["landmark", name] = Version(instance.points[index], _RANKS[source])
        elif placed and source is not Source.PREDICTED:
            parts["landmark", name] = Version(None, Rank.HIDDEN)
    for name, trace in instance.traces.items():
        parts["curve", name] = Version(trace, _RANKS[trace.source])
    if instance.box is not None and not (parts and instance.score is not None):
        parts["box", ""] = Version(instance.box, Rank.PLACED if instance.score is None else Rank.PREDICTED)
    if instance.class_name:
        checked = any(version.rank >= Rank.ACCEPTED for version in parts.values())
        parts["class", ""] = Version(instance.class_name, Rank.PLACED if checked else Rank.PREDICTED)
    if instance.scale is not None:
        parts["scale", ""] = Version(instance.scale, Rank.PLACED)
    return parts | {("column", name): Version(text, Rank.PLACED) for name, text in instance.columns.items() if text}


def _with_parts(ours: Instance, theirs: Instance, keys: set[Key], landmarks: Landmarks) -> Instance:
    """Our object with these of their parts."""
    if not keys:
        return ours
    taken = np.array([("landmark", name) in keys for name in landmarks.names], dtype=bool)

    def per_point(name: str, filler: Any, shape: tuple[int, ...] = ()) -> Any:
        sides = [getattr(instance, name) for instance in (theirs, ours)]
        if all(side is None for side in sides):
            return None
        filled = (np.full((len(taken), *shape), filler) if side is None else side for side in sides)
        return np.where(taken.reshape(-1, *[1] * len(shape)), *filled)

    def by_name(kind: str, field: str) -> dict[str, Any]:
        kept = {name: value for name, value in getattr(ours, field).items() if (kind, name) not in keys}
        return kept | {name: value for name, value in getattr(theirs, field).items() if (kind, name) in keys}

    def side(kind: str) -> Instance:
        return theirs if (kind, "") in keys else ours

    # A predicted box no longer fits once any of its points is replaced.
    outdated_box = ours.score is not None and taken.any() and ("box", "") not in keys
    return replace(
        ours,
        points=per_point("points", np.nan, (2,)),
        sources=tuple((theirs if take else ours).sources[index] for index, take in enumerate(taken)),
        confidence=per_point("confidence", np.nan),
        inferred=per_point("inferred", False),
        covariances=per_point("covariances", np.nan, (2, 2)),
        traces=by_name("curve", "traces"),
        columns=by_name("column", "columns"),
        box=None if outdated_box else side("box").box,
        score=side("box").score if ours.placed or ours.box is not None else theirs.score,
        class_name=side("class").class_name,
        scale=side("scale").scale,
    )
