"""Merging two sets of labels image by image."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import get_args

from ..errors import SettingsError
from ..io.stamps import content_hash, files_of
from ..labels import ImageRef, Instance, Labels, Landmarks, Scale
from ..places import median_distance, pair_by_place
from ..specimens import holds_object
from .landmarks import Matching, united, widened, with_common_names
from .objects import Key, merge_object, parts_held, restored, scales_agree, unpaired_outcome

_Scales = Mapping[ImageRef, Scale]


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
    one wins over an accepted one, and that over a prediction. Two of equal rank that differ are a conflict.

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
        theirs, copies = _with_our_paths(theirs, ours)
        base = base and _with_our_paths(base, ours)[0]
        if copies:
            notes.append(f"their images are taken as copies of ours with the same names ({copies:,})")
    ours, theirs, base, names = with_common_names(ours, theirs, base, landmarks, prefix)
    if names:
        how = "kept apart as" if landmarks == "separate" else "taken as"
        notes.append(f"its landmarks were {how} {', '.join(names.values())}")
    if len(classes := ours.classes + theirs.classes) == 1:  # Many formats name even the only kind of object.
        ours, theirs = (side if side.classes else _all_of_class(side, classes[0]) for side in (ours, theirs))
    joint = united(ours.landmarks, theirs.landmarks)
    held = parts_held(ours), parts_held(theirs)
    conflicts: list[Conflict] = []
    by_image = widened(ours, joint).by_image()
    before = widened(base, joint).by_image()
    grown = 0
    for image, objects in widened(theirs, joint).by_image().items():
        if had := by_image.get(image):
            objects = _merge_image(had, objects, before.get(image, []), joint, held, conflicts)
            grown += len(objects) > len(had)
        by_image[image] = objects
    if grown:
        notes.append(f"images that had labels have gained objects in other places ({grown:,})")
    scales, disputes = _merge_scales(ours.scales, theirs.scales, base.scales)
    instances = tuple(chain.from_iterable(by_image.values()))
    return Merged(Labels(joint, instances, scales), (*conflicts, *disputes), tuple(notes))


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


def _merge_image(
    ours: Sequence[Instance],
    theirs: Sequence[Instance],
    base: Sequence[Instance],
    landmarks: Landmarks,
    held: tuple[set[Key], set[Key]],
    conflicts: list[Conflict],
) -> list[Instance]:
    """Merge the objects of one image, and add to the `conflicts`. `held` has the `parts_held` of each side."""
    image = ours[0].image
    we_hold, they_hold = held
    our_bases = _with_bases(ours, base, we_hold, landmarks)
    their_bases = _with_bases(theirs, base, they_hold, landmarks)
    pairs = _pair_objects(list(our_bases), list(their_bases))
    # Objects that only they have renamed, as in proofreading, take their names unless any would clash.
    names = {item: pairs[item].name for item in pairs if (earlier := our_bases[item]) and earlier.name == item.name}
    if ("name", "") not in they_hold or len({names.get(item, item.name) for item in our_bases}) < len(our_bases):
        names = {}
    merged: list[Instance] = []
    for instance, earlier in our_bases.items():
        if instance in pairs:
            name = names.get(instance, instance.name)
            named = instance if name == instance.name else replace(instance, name=name)
            our_way, their_way, parts = merge_object(named, pairs[instance], earlier, landmarks)
            merged.append(our_way)
            if parts:
                conflicts.append(Conflict(image, parts, our_way, their_way))
        elif (outcome := unpaired_outcome(instance, earlier, bool(their_bases), they_hold, landmarks)) != "dropped":
            merged.append(instance)
            if outcome == "disputed":
                conflicts.append(Conflict(image, ("whole object",), ours=instance))
    for instance in pairs.values():
        del their_bases[instance]
    taken = {instance.name for instance in merged}
    free_names = (name for name in map(str, count()) if name not in taken)
    for instance, earlier in their_bases.items():
        if (outcome := unpaired_outcome(instance, earlier, bool(our_bases), we_hold, landmarks)) != "dropped":
            added = replace(instance, name=next(free_names)) if instance.name in taken else instance
            taken.add(added.name)
            if outcome == "kept":
                merged.append(added)
            else:
                conflicts.append(Conflict(image, ("whole object",), theirs=added))
    return merged or [Instance(image, "0", ours[0].points * math.nan, ours[0].sources)]


def _with_bases(
    side: Sequence[Instance], base: Sequence[Instance], held: set[Key], landmarks: Landmarks
) -> dict[Instance, Instance | None]:
    """One side's objects, with what their format dropped put back, each with its version in the base."""
    objects, base = ([item for item in items if holds_object(item) or item.columns] for items in (side, base))
    earlier = _pair_objects(objects, base)
    return {
        restored(item, earlier[item], held, landmarks) if item in earlier else item: earlier.get(item)
        for item in objects
    }


def _pair_objects(first: Sequence[Instance], second: Sequence[Instance]) -> dict[Instance, Instance]:
    """By place. Objects with no part in common go by their names, or by being alone in the image."""
    pairs = pair_by_place(first, second)
    taken = set(pairs.values())
    left = {instance.name: instance for instance in second if instance not in taken}
    for instance in first:
        name = second[0].name if len(first) == len(second) == 1 else instance.name
        if instance not in pairs and name in left:
            have_boxes = instance.box is not None and left[name].box is not None
            if not have_boxes and median_distance(instance, left[name]) == math.inf:
                pairs[instance] = left.pop(name)
    return pairs


def _with_our_paths(theirs: Labels, ours: Labels) -> tuple[Labels, int]:
    """Their labels, on our files where theirs are copies; and how many files those are.

    A copy has the same name and content. If one side came without any of its images, the name alone must do.
    """
    our_paths, their_paths = ({image.path for image in (*side.by_image(), *side.scales)} for side in (ours, theirs))
    by_content = any(map(Path.exists, our_paths)) and any(map(Path.exists, their_paths))
    originals = _originals(their_paths - our_paths, our_paths - their_paths, by_content)
    # The copied folders may also hold images that only they have labelled.
    folders = {copy.parent: original.parent for copy, original in originals.items()}
    rest = {path for path in their_paths - our_paths - originals.keys() if path.parent in folders}
    originals |= _originals(rest, {folders[path.parent] / path.name for path in rest} - their_paths, by_content)

    def moved(image: ImageRef) -> ImageRef:
        return ImageRef(originals.get(image.path, image.path), image.frame)

    instances = tuple(replace(item, image=moved(item.image)) if originals else item for item in theirs.instances)
    scales = {moved(image): scale for image, scale in theirs.scales.items()}
    return Labels(theirs.landmarks, instances, scales), len(originals)


def _originals(copies: Collection[Path], candidates: Collection[Path], by_content: bool) -> dict[Path, Path]:
    """For each copy that matches exactly one candidate, that candidate."""
    names = {path.name for path in copies} & {path.name for path in candidates}
    keys = {path: _identity(path, by_content) for path in (*copies, *candidates) if path.name in names}
    counts = Counter(keys.values())
    originals = {keys[path]: path for path in candidates if keys.get(path) and counts[keys[path]] == 2}
    return {path: originals[keys[path]] for path in copies if keys.get(path) in originals}


def _identity(path: Path, by_content: bool) -> tuple[str, ...] | None:
    try:
        return (path.name, *map(content_hash, files_of(path) if by_content else ()))
    except OSError:
        return None
