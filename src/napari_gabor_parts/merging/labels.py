"""Merging two sets of labels image by image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Literal, get_args

from ..errors import SettingsError
from ..labels import ImageRef, Instance, Labels, Landmarks, Scale
from ..places import median_distance, pair_by_place
from .images import with_our_paths
from .landmarks import Matching, united, widened, with_common_names
from .objects import (
    Key,
    Standing,
    can_hold,
    is_unchanged,
    merge_object,
    parts_held,
    restored,
    scales_agree,
    standing_of,
)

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
    find_copies: bool = True,
) -> Merged:
    """Merge two people's labels and corrections.

    Objects are matched by where they lie. For each point, curve, class, column and scale, a placed or corrected
    one wins over an accepted one, and that over a prediction. Two of equal standing that differ are a conflict.

    Parameters
    ----------
    ours, theirs : Labels
    base : Labels, optional
        What both began with. It tells which side has moved or deleted something, so there are fewer conflicts.
        A landmark, curve, column or box that one side has nowhere is taken as lost to its format, and is kept.
    landmarks : "same" or "separate", optional
        Needed where the names cannot tell, as with two TPS files of 8 and 11 points.
    prefix : str
        Goes before the names of their landmarks and curves, if those are separate.
    find_copies : bool
        Whether an image of theirs with the name and content of one of ours is that image, in whatever folder.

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
    notes = []
    if find_copies:
        theirs, copies = with_our_paths(theirs, ours)
        base = base and with_our_paths(base, ours)[0]
        if copies:
            notes.append(f"its images are taken for copies of those of the same names here ({copies:,})")
    ours, theirs, base, names = with_common_names(ours, theirs, base, landmarks, prefix)
    if names:
        how = "kept apart as" if landmarks == "separate" else "taken as"
        notes.append(f"its landmarks were {how} {', '.join(names.values())}")
    if len(classes := ours.classes + theirs.classes) == 1:  # Many formats name even the only kind of object.
        ours, theirs = (side if side.classes else _all_of_class(side, classes[0]) for side in (ours, theirs))
    joint = united(ours.landmarks, theirs.landmarks)
    merger = _ImageMerger(joint, parts_held(ours), parts_held(theirs))
    by_image = widened(ours, joint).by_image()
    before = widened(base, joint).by_image()
    grown = 0
    for image, objects in widened(theirs, joint).by_image().items():
        if had := by_image.get(image):
            objects = merger.merge(had, objects, before.get(image, []))
            grown += len(objects) > len(had)
        by_image[image] = objects
    if grown:
        notes.append(f"images that had labels have gained objects in other places ({grown:,})")
    scales, disputes = _merge_scales(ours.scales, theirs.scales, base.scales)
    instances = tuple(chain.from_iterable(by_image.values()))
    return Merged(Labels(joint, instances, scales), (*merger.conflicts, *disputes), tuple(notes))


def _all_of_class(labels: Labels, class_name: str) -> Labels:
    return replace(labels, instances=tuple(replace(item, class_name=class_name) for item in labels.instances))


def _merge_scales(ours: _Scales, theirs: _Scales, base: _Scales) -> tuple[_Scales, list[Conflict]]:
    scales = {**theirs, **ours}
    conflicts = []
    for image, scale in theirs.items():
        if scales_agree(scale, scales[image]):
            scales[image] = replace(scales[image], unit=scales[image].unit or scale.unit)
        elif scales_agree(ours[image], base.get(image)):
            scales[image] = scale
        elif not scales_agree(scale, base.get(image)):
            conflicts.append(Conflict(image, ("scale",), scale=scale))
    return scales, conflicts


@dataclass
class _ImageMerger:
    """Merges the objects of one image at a time, and gathers the conflicts."""

    landmarks: Landmarks
    we_hold: set[Key]
    they_hold: set[Key]
    conflicts: list[Conflict] = field(default_factory=list)

    def merge(self, ours: Sequence[Instance], theirs: Sequence[Instance], base: Sequence[Instance]) -> list[Instance]:
        blank = ours[0]
        base = list(filter(_says_something, base))
        our_bases = self._with_bases(ours, base, self.we_hold)
        their_bases = self._with_bases(theirs, base, self.they_hold)
        pairs = _pair_objects(list(our_bases), list(their_bases))
        names = self._their_names(our_bases, pairs)
        merged: list[Instance] = []
        for instance, earlier in our_bases.items():
            if instance in pairs:
                named = replace(instance, name=names[instance]) if instance in names else instance
                our_way, their_way, parts = merge_object(named, pairs[instance], earlier, self.landmarks)
                merged.append(our_way)
                if parts:
                    self.conflicts.append(Conflict(blank.image, parts, our_way, their_way))
            elif (fate := self._fate(instance, earlier, bool(their_bases), self.they_hold)) != "dropped":
                merged.append(instance)
                if fate == "disputed":
                    self.conflicts.append(Conflict(blank.image, ("whole object",), ours=instance))
        paired = set(pairs.values())
        taken = {instance.name for instance in merged}
        free_names = (name for name in map(str, count()) if name not in taken)
        for instance, earlier in their_bases.items():
            if (
                instance in paired
                or (fate := self._fate(instance, earlier, bool(our_bases), self.we_hold)) == "dropped"
            ):
                continue
            added = replace(instance, name=next(free_names)) if instance.name in taken else instance
            taken.add(added.name)
            if fate == "kept":
                merged.append(added)
            else:
                self.conflicts.append(Conflict(blank.image, ("whole object",), theirs=added))
        return merged or [Instance(blank.image, "0", blank.points * math.nan, blank.sources)]

    def _with_bases(
        self, side: Sequence[Instance], base: Sequence[Instance], held: set[Key]
    ) -> dict[Instance, Instance | None]:
        """One side's objects, with what their format dropped put back, each with its version in the base."""
        objects = list(filter(_says_something, side))
        earlier = _pair_objects(objects, base)
        return {
            restored(item, earlier[item], held, self.landmarks) if item in earlier else item: earlier.get(item)
            for item in objects
        }

    def _their_names(
        self, our_bases: Mapping[Instance, Instance | None], pairs: Mapping[Instance, Instance]
    ) -> dict[Instance, str]:
        """New names for the objects that only they have renamed, as in proofreading, unless any would clash."""
        names = {
            item: pairs[item].name
            for item, earlier in our_bases.items()
            if item in pairs and earlier and earlier.name == item.name != pairs[item].name
        }
        are_distinct = len({names.get(item, item.name) for item in our_bases}) == len(our_bases)
        return names if are_distinct and ("name", "") in self.they_hold else {}

    def _fate(self, instance: Instance, earlier: Instance | None, they_have_others: bool, held: set[Key]) -> _Fate:
        """Of an object that the other side lacks. It is disputed if they took away what this side has worked on."""
        if not can_hold(held, instance, self.landmarks) or (they_have_others and earlier is None):
            return "kept"
        if earlier and is_unchanged(instance, earlier, self.landmarks):
            return "dropped"
        standing = standing_of(instance, self.landmarks)
        if standing >= Standing.ACCEPTED:
            return "disputed"
        return "kept" if standing is Standing.ABSENT else "dropped"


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


def _says_something(instance: Instance) -> bool:
    return bool(instance.placed or instance.traces or instance.columns) or instance.box is not None
