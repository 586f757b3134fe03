"""Merging two sets of labels image by image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal, get_args

from ..errors import SettingsError
from ..labels import ImageRef, Instance, Labels, Landmarks, Scale
from ..places import median_distance, pair_by_place
from .landmarks import Matching, new_names, renamed, united, widened
from .objects import Standing, is_unchanged, merge_object, standing_of

_SAME_SCALE = 1e-4  # Files round a scale to a few digits.

_Scales = Mapping[ImageRef, Scale]
_Fate = Literal["kept", "dropped", "disputed"]


@dataclass(frozen=True, eq=False)
class Conflict:
    """Something that two people have settled differently. The merged labels have it our way.

    Attributes
    ----------
    image : ImageRef
    parts : tuple of str
        The landmarks, curves or columns in dispute, or "class", "box", "scale" or "whole object".
    ours, theirs : Instance or None
        The merged object as each side would have it; None for the side that took it away.
    scale : Scale, optional
        Theirs, where the dispute is over the image's scale and not an object.
    """

    image: ImageRef
    parts: tuple[str, ...]
    ours: Instance | None = None
    theirs: Instance | None = None
    scale: Scale | None = None


@dataclass(frozen=True, eq=False)
class Merged:
    """The merged `labels`, the `conflicts` that are left, and `notes` on what was assumed."""

    labels: Labels
    conflicts: tuple[Conflict, ...]
    notes: tuple[str, ...]


def merge_labels(
    ours: Labels,
    theirs: Labels,
    *,
    base: Labels | None = None,
    landmarks: Matching | None = None,
    prefix: str = "other",
) -> Merged:
    """Merge two people's labels and corrections.

    Objects are matched by where they lie. For each point, curve, class, column and scale, a placed or corrected
    one wins over an accepted one, and that over a prediction. Two of equal standing that differ are a conflict.

    Parameters
    ----------
    ours, theirs : Labels
    base : Labels, optional
        What both began with. It tells which side has moved or deleted something, so there are fewer conflicts.
    landmarks : "same" or "separate", optional
        Needed where the names cannot tell, as with two TPS files of 8 and 11 points.
    prefix : str
        Goes before the names of their landmarks and curves, if those are separate.

    Returns
    -------
    Merged

    Examples
    --------
    >>> import numpy as np
    >>> from pathlib import Path
    >>> from napari_gabor_parts.labels import Source
    >>> def labelled(points, source):
    ...     wing = Instance(ImageRef(Path("a.png")), "0", np.array(points), (source, source))
    ...     return Labels(Landmarks(("base", "tip")), (wing,))
    >>> merged = merge_labels(labelled([[0, 0], [0, 90]], Source.PREDICTED), labelled([[0, 0], [0, 99]], Source.HAND))
    >>> merged.labels.instances[0].points[1].tolist(), merged.conflicts
    ([0, 99], ())
    """
    if landmarks not in (None, *get_args(Matching)):
        raise SettingsError(f"landmarks must be 'same' or 'separate', not {landmarks!r}.")
    related = base is not None and landmarks is None
    names = {} if related else new_names(ours.landmarks, theirs.landmarks, landmarks, prefix)
    theirs = renamed(theirs, names)
    if len(classes := ours.classes + theirs.classes) == 1:  # Many formats name even the only kind of object.
        ours, theirs = (side if side.classes else _all_of_class(side, classes[0]) for side in (ours, theirs))
    joint = united(ours.landmarks, theirs.landmarks)
    by_image = widened(ours, joint).by_image()
    before = {} if base is None else widened(base, joint).by_image()
    conflicts: list[Conflict] = []
    grown = 0
    for image, objects in widened(theirs, joint).by_image().items():
        if image in by_image:
            had = len(by_image[image])
            by_image[image], disputes = _merge_image(by_image[image], objects, before.get(image, []), joint)
            conflicts += disputes
            grown += len(by_image[image]) > had
        else:
            by_image[image] = objects
    scales, disputes = _merge_scales(ours.scales, theirs.scales, {} if base is None else base.scales)
    conflicts += disputes
    notes = []
    if names:
        how = "kept apart as" if landmarks == "separate" else "taken as"
        notes.append(f"its landmarks were {how} {', '.join(names.values())}")
    if grown:
        notes.append(f"images that had labels have gained objects in other places ({grown:,})")
    instances = tuple(one for objects in by_image.values() for one in objects)
    return Merged(Labels(joint, instances, scales), tuple(conflicts), tuple(notes))


def _all_of_class(labels: Labels, class_name: str) -> Labels:
    return replace(labels, instances=tuple(replace(one, class_name=class_name) for one in labels.instances))


def _merge_scales(ours: _Scales, theirs: _Scales, base: _Scales) -> tuple[_Scales, list[Conflict]]:
    scales = dict(ours)
    conflicts = []
    for image, scale in theirs.items():
        if image not in ours or _are_equal(ours[image], base.get(image)):
            scales[image] = scale
        elif not (_are_equal(scale, ours[image]) or _are_equal(scale, base.get(image))):
            conflicts.append(Conflict(image, ("scale",), scale=scale))
    return scales, conflicts


def _are_equal(one: Scale, other: Scale | None) -> bool:
    if other is None or (one.unit and other.unit and one.unit != other.unit):
        return False
    return math.isclose(one.per_pixel, other.per_pixel, rel_tol=_SAME_SCALE) and one.aspect == other.aspect


def _merge_image(
    ours: Sequence[Instance], theirs: Sequence[Instance], base: Sequence[Instance], landmarks: Landmarks
) -> tuple[list[Instance], list[Conflict]]:
    blank = ours[0]
    ours, theirs, base = ([one for one in side if not _says_nothing_here(one)] for side in (ours, theirs, base))
    pairs = _pair_objects(ours, theirs)
    earlier = _pair_objects(ours, base) | _pair_objects(theirs, base)
    merged: list[Instance] = []
    conflicts: list[Conflict] = []

    def fate_of(one: Instance, other_side: Sequence[Instance]) -> _Fate:
        """Of an object that the other side lacks. It is disputed if they took away what this side has worked on."""
        if one in earlier and is_unchanged(one, earlier[one], landmarks):
            return "dropped"
        if other_side and one not in earlier:
            return "kept"
        standing = standing_of(one, landmarks)
        if standing >= Standing.ACCEPTED:
            return "disputed"
        return "kept" if standing is Standing.ABSENT else "dropped"

    for one in ours:
        if one in pairs:
            our_way, their_way, parts = merge_object(one, pairs[one], earlier.get(one), landmarks)
            merged.append(our_way)
            if parts:
                conflicts.append(Conflict(one.image, parts, our_way, their_way))
        elif (fate := fate_of(one, theirs)) != "dropped":
            merged.append(one)
            if fate == "disputed":
                conflicts.append(Conflict(one.image, ("whole object",), ours=one))
    paired = set(pairs.values())
    taken = {one.name for one in merged}
    free_names = (name for name in map(str, count()) if name not in taken)
    for one in theirs:
        if one not in paired and (fate := fate_of(one, ours)) != "dropped":
            added = replace(one, name=next(free_names)) if one.name in taken else one
            taken.add(added.name)
            if fate == "kept":
                merged.append(added)
            else:
                conflicts.append(Conflict(one.image, ("whole object",), theirs=added))
    return merged or [_emptied(blank)], conflicts


def _pair_objects(first: Sequence[Instance], second: Sequence[Instance]) -> dict[Instance, Instance]:
    """By place. Objects with no part in common go by their names, or by being alone in the image."""
    pairs = pair_by_place(first, second)
    taken = set(pairs.values())
    left = {instance.name: instance for instance in second if instance not in taken}
    for instance in first:
        name = second[0].name if len(first) == len(second) == 1 else instance.name
        if instance not in pairs and name in left and not _have_a_part_in_common(instance, left[name]):
            pairs[instance] = left.pop(name)
    return pairs


def _have_a_part_in_common(first: Instance, second: Instance) -> bool:
    return (first.box is not None and second.box is not None) or median_distance(first, second) < math.inf


def _says_nothing_here(instance: Instance) -> bool:
    return not (instance.placed or instance.traces or instance.columns) and instance.box is None


def _emptied(instance: Instance) -> Instance:
    return Instance(instance.image, "0", instance.points * math.nan, instance.sources)
