"""From a draft to labels: which objects count, their names, and the landmarks and curves that they share."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count, filterfalse, pairwise
from pathlib import Path
from statistics import mode

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Labels, Landmarks
from ..image_names import folded
from .draft import Draft, Entry

_CURVE_POINTS = 20  # in results, along a curve whose file does not say
_PLAUSIBLE_COUNTS = range(5, 101)
_SAME_PLACE = 0.5
# The gap that an outline may leave: in its longest steps, and as a fraction of its length.
_LAST_STEP = 1.5
_WIDEST_GAP = 0.15


def drop_unusable(draft: Draft) -> None:
    """Drop other tools' placeholder objects, and those whose unnamed points differ in number from the rest."""
    if draft.is_ours:
        return
    for entry in draft.entries:
        if entry.placed.bit_count() > 1 and not entry.points.any():
            entry.remove_points(entry.listed)
    if empty := [entry for entry in draft.entries if entry.is_empty]:
        draft.notes[f"records with no points are left out, such as that of {empty[0].image}"] = len(empty)

    counts = {entry: entry.mentioned.bit_count() for entry in draft.entries if entry.unnamed_at and entry.placed}
    usual = mode(counts.values()) if counts else 0
    for entry, number in counts.items():
        if number != usual:
            fault = f"{entry.image} has {number} landmarks where others have {usual}, so they cannot be matched"
            draft.reject(LabelsError(f"{entry.unnamed_at}: {fault}."))
    draft.entries = [entry for entry in draft.entries if not entry.is_empty and counts.get(entry, usual) == usual]


def assemble(draft: Draft, paths: Mapping[str, Path]) -> Labels:
    draft.check_size()
    _unify_classes(draft)
    order = _landmark_order(draft)
    scales = {ImageRef(paths[image], frame): scale for (image, frame), scale in draft.scales.items()}
    instances = []
    grouped = _by_image(draft, paths)
    _number_objects(grouped, draft)
    for image, entries in grouped.items():
        for entry in entries:
            if entry.scale and scales.setdefault(image, entry.scale) == entry.scale:
                entry.scale = None
            instances.append(entry.as_instance(image, len(draft.names), order))
    names = tuple(map(list(draft.names).__getitem__, order))
    skeleton = tuple((first, other) for first, other, paired in draft.links if not paired)
    pairs = tuple((first, other) for first, other, paired in draft.links if paired)
    curves = tuple(_completed(curve, names, instances, draft) for curve in draft.curves.values())
    return Labels(Landmarks(names, skeleton, pairs, curves), tuple(instances), scales)


def _unify_classes(draft: Draft) -> None:
    """Merge classes that differ only in letter case. Where boxes name the class, a sole class is every object's."""
    spellings: dict[str, str] = {}
    for entry in draft.entries:
        if name := entry.class_name.strip():
            entry.class_name = spellings.setdefault(folded(name), name)
            if entry.class_name != name:
                draft.notes[f"the class '{name}' is read as '{entry.class_name}'"] = 0
    if draft.boxes_name_classes and len(spellings) == 1:
        for entry in draft.entries:
            (entry.class_name,) = spellings.values()


def _landmark_order(draft: Draft) -> list[int]:
    """The indices of the landmarks in use, in an order that agrees with every object's own.

    Where the objects leave a choice, numbered names go by number and others by first appearance. Where they
    disagree, the declared order counts first, and then that of the fullest object.
    """
    masks = {entry.mentioned for entry in draft.entries}
    stated = {*draft.declared, *(draft.names[name] for link in draft.links for name in link[:2])}
    used = [index for index in draft.names.values() if index in stated or any(mask >> index & 1 for mask in masks)]
    orders = [draft.declared, *sorted(dict.fromkeys(entry.listed for entry in draft.entries), key=len, reverse=True)]
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(used, ()))
    for before, after in {pair for order in orders for pair in pairwise(order)}:
        sorter.add(after, before)
    try:
        sorter.prepare()
    except CycleError:
        return list(dict.fromkeys(chain(*orders, used)))
    numbered = [match for name in draft.names if (match := re.fullmatch(r"(\D*)(\d{1,9})", name))]
    is_series = len(numbered) == len(draft.names) and len({match[1] for match in numbered}) == 1
    ready: list[tuple[int, int]] = []
    agreed = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, (int(numbered[index][2]) if is_series else index, index))
        agreed.append(heapq.heappop(ready)[1])
        sorter.done(agreed[-1])
    return agreed


def _by_image(draft: Draft, paths: Mapping[str, Path]) -> dict[ImageRef, list[Entry]]:
    """Group the objects, joining the parts of one whose image is spelt in two ways."""
    grouped: dict[ImageRef, list[Entry]] = defaultdict(list)
    named: dict[tuple[ImageRef, str], Entry] = {}
    repeats: Counter[Entry] = Counter()
    for entry in draft.entries:
        image = ImageRef(paths[entry.image], entry.frame)
        first = named.setdefault((image, entry.name), entry) if entry.name else entry
        if first is not entry:
            overlaps = first.placed & entry.placed or first.traces.keys() & entry.traces.keys()
            if (entry.placed or entry.traces) and not overlaps and entry.class_name in ("", first.class_name):
                first.join(entry)
                continue
            draft.notes["objects with the name of another in their image get _2, _3... after it"] += 1
            while (image, name := f"{first.name}_{repeats[first] + 2}") in named:
                repeats[first] += 1
            entry.name = name
            named[image, name] = entry
        grouped[image].append(entry)
    return grouped


def _number_objects(grouped: Mapping[ImageRef, list[Entry]], draft: Draft) -> None:
    """Number the unnamed objects. Only the sole object of its class keeps its number from frame to frame."""
    files: dict[ImageRef | Path, list[list[Entry]]] = defaultdict(list)
    for image, entries in grouped.items():
        files[image if image.frame is None else image.path].append(entries)
    for frames in files.values():
        is_crowded = any(len({entry.class_name for entry in entries}) < len(entries) for entries in frames)
        taken = {entry.name for entry in chain(*frames)}
        numbers: dict[object, str] = defaultdict(filterfalse(taken.__contains__, map(str, count())).__next__)
        for entry in (entry for entry in chain(*frames) if not entry.name):
            entry.name = numbers[entry if is_crowded else entry.class_name]
            if is_crowded and len(frames) > 1:
                draft.notes["objects with no track or name each get their own number, so they make no tracks"] += 1


def _completed(curve: Curve, names: Sequence[str], instances: Sequence[Instance], draft: Draft) -> Curve:
    """Fill in from a curve's traces what the file does not declare."""
    if "NA" not in names:  # R writes it all down an empty column.
        start, end = (None if name == "NA" else name for name in (curve.start, curve.end))
        curve = replace(curve, start=start, end=end)
    if lacking := [name for name in (curve.start, curve.end) if name and name not in names]:
        raise LabelsError(f"curve '{curve.name}' starts or ends on '{lacking[0]}', which is not a landmark.")
    if curve.count:
        return curve
    traced = [instance for instance in instances if curve.name in instance.traces]
    lines = [instance.traces[curve.name].points for instance in traced]
    counts = set(map(len, lines))
    # Traces that all have the same, moderate number of points were resampled to it on purpose.
    is_counted = len(counts) == 1 and (min(counts) in _PLAUSIBLE_COUNTS or curve.name in draft.counted_curves)
    curve = replace(curve, count=max(*counts, 2) if is_counted else _CURVE_POINTS)
    if draft.is_ours or curve.closed or not traced:
        return curve

    ends = np.array([line[[0, -1]] for line in lines])
    gaps = np.abs(np.array([instance.points for instance in traced])[:, None] - ends[:, :, None]).max(axis=3)
    is_on = (gaps <= _SAME_PLACE).any(axis=0) & ~(gaps > _SAME_PLACE).any(axis=0)
    start, end = (names[hits.argmax()] if hits.any() else None for hits in is_on)
    joins_two_landmarks = start and end and start != end
    if min(counts) > 3 and not joins_two_landmarks and _are_outlines(lines):
        draft.notes[f"curve '{curve.name}' ends within a step of its start, and is read as an outline"] = 0
        return replace(curve, closed=True)
    return replace(curve, start=start, end=end)


def _are_outlines(lines: Sequence[Floats]) -> bool:
    """Whether traces typically end within a step of their start, and none is left wide open."""
    steps = [np.linalg.norm(np.diff(line, axis=0), axis=1) for line in lines]
    gaps = np.array([np.linalg.norm(line[-1] - line[0]) for line in lines])
    is_near = gaps <= _LAST_STEP * np.array([step.max() for step in steps]) + _SAME_PLACE
    is_narrow = gaps <= _WIDEST_GAP * np.array([step.sum() for step in steps])
    return bool(is_near.mean() >= 0.5 and is_narrow.all())
