"""From a draft to labels: which objects count, what each is called, and the landmarks and curves that they share."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
from .draft import Draft
from .entry import Entry
from .values import numbered_names

CURVE_POINTS = 20
"""How many points results give along a curve whose file does not say."""

_PLAUSIBLE_COUNTS = range(5, 101)
_SAME_PLACE = 0.5
# The gap that an outline may leave: in its longest steps, and as a share of its length.
_LAST_STEP = 1.5
_WIDEST_GAP = 0.15


def drop_unusable(draft: Draft) -> None:
    """Drop the objects that other tools keep as place holders, and those whose points cannot be told apart."""
    if draft.is_ours:
        return
    for entry in draft.entries:
        if entry.placed.bit_count() > 1 and not entry.points.any():
            entry.remove_points(entry.listed)
    if empty := [entry for entry in draft.entries if entry.is_empty]:
        draft.notes[f"records with no points are left out, such as that of {empty[0].image}"] = len(empty)
        draft.entries = [entry for entry in draft.entries if not entry.is_empty]

    counts = {entry: draft.unnamed[entry][0] for entry in draft.entries if entry in draft.unnamed and entry.placed}
    usual = mode(counts.values()) if counts else 0
    odd = {entry: number for entry, number in counts.items() if number != usual}
    for entry, number in odd.items():
        fault = f"{entry.image} has {number} landmarks where others have {usual}, so there is no telling which is which"
        draft.reject(LabelsError(f"{draft.unnamed[entry][1]}: {fault}."))
    draft.entries = [entry for entry in draft.entries if entry not in odd]


def assemble(draft: Draft, paths: Mapping[str, Path]) -> Labels:
    """The labels, given where each image is."""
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
    met = list(draft.names)
    names = tuple(met[index] for index in order)
    curves = tuple(_completed(curve, names, instances, draft) for curve in draft.curves.values())
    return Labels(Landmarks(names, tuple(draft.skeleton), tuple(draft.pairs), curves), tuple(instances), scales)


def _unify_classes(draft: Draft) -> None:
    """Neither letter case nor the lack of a box to name it makes a second class."""
    spellings: dict[str, str] = {}
    names = dict.fromkeys(entry.class_name for entry in draft.entries if entry.class_name)
    unified = {name: spellings.setdefault(folded(name.strip()), name.strip()) for name in names}
    for name, first in unified.items():
        if name.strip() != first:
            draft.notes[f"the class '{name}' is read as '{first}'"] = 0
    if draft.boxes_name_classes and len(spellings) == 1:
        unified[""] = next(iter(spellings.values()))
    for entry in draft.entries:
        entry.class_name = unified.get(entry.class_name, "")


def _landmark_order(draft: Draft) -> list[int]:
    """Without the numbered landmarks that only objects now left out had."""
    order = _agreed_order(list(draft.names), list(draft.declared), (entry.listed for entry in draft.entries))
    kept = max((draft.unnamed[entry][0] for entry in draft.entries if entry in draft.unnamed), default=0)
    most = max((number for number, _ in draft.unnamed.values()), default=0)
    surplus = {draft.names.get(name) for name in numbered_names(most)[kept:]}.difference(draft.declared)
    return [
        index for index in order if index not in surplus or any(entry.placed >> index & 1 for entry in draft.entries)
    ]


def _by_image(draft: Draft, paths: Mapping[str, Path]) -> dict[ImageRef, list[Entry]]:
    """Group the objects, joining the parts of one whose image is spelt in two ways."""
    grouped: dict[ImageRef, list[Entry]] = {}
    named: dict[tuple[ImageRef, str], Entry] = {}
    repeats: Counter[Entry] = Counter()
    for entry in draft.entries:
        image = ImageRef(paths[entry.image], entry.frame)
        first = named.setdefault((image, entry.name), entry) if entry.name else entry
        if first is not entry and _completes(entry, first):
            first.join(entry)
            continue
        if first is not entry:
            draft.notes["objects with the name of another in their image get _2, _3... after it"] += 1
            while (image, name := f"{first.name}_{repeats[first] + 2}") in named:
                repeats[first] += 1
            entry.name = name
            named[image, name] = entry
        grouped.setdefault(image, []).append(entry)
    return grouped


def _number_objects(grouped: Mapping[ImageRef, list[Entry]], draft: Draft) -> None:
    """Name the objects that have no name. A number comes back in another frame only for the sole one of its class."""
    files: dict[ImageRef | Path, list[list[Entry]]] = defaultdict(list)
    for image, entries in grouped.items():
        files[image if image.frame is None else image.path].append(entries)
    for frames in files.values():
        is_crowded = any(len({entry.class_name for entry in entries}) < len(entries) for entries in frames)
        unnamed = [entry for entries in frames for entry in entries if not entry.name]
        taken = {entry.name for entries in frames for entry in entries}
        numbers: dict[object, str] = defaultdict(filterfalse(taken.__contains__, map(str, count())).__next__)
        for entry in unnamed:
            entry.name = numbers[entry if is_crowded else entry.class_name]
        if is_crowded and unnamed and len(frames) > 1:
            note = "objects with no track or name are each given their own number, so they make no tracks"
            draft.notes[note] += len(unnamed)


def _completes(entry: Entry, first: Entry) -> bool:
    overlaps = first.placed & entry.placed or first.traces.keys() & entry.traces.keys()
    return bool(entry.placed or entry.traces) and not overlaps and entry.class_name in ("", first.class_name)


def _completed(curve: Curve, names: Sequence[str], instances: Sequence[Instance], draft: Draft) -> Curve:
    """Fill in what the file does not declare from what its traces show."""
    if "NA" not in names:  # R writes it all down an empty column.
        start, end = (None if name == "NA" else name for name in (curve.start, curve.end))
        curve = replace(curve, start=start, end=end)
    if lacking := [name for name in (curve.start, curve.end) if name and name not in names]:
        raise LabelsError(f"curve '{curve.name}' starts or ends on '{lacking[0]}', which is not a landmark.")
    if curve.count:
        return curve
    traced = [instance for instance in instances if curve.name in instance.traces]
    counts = {len(instance.traces[curve.name].points) for instance in traced}
    # Traces that all have the same, moderate number of points were resampled to it on purpose.
    if len(counts) == 1 and (min(counts) in _PLAUSIBLE_COUNTS or curve.name in draft.counted_curves):
        curve = replace(curve, count=max(*counts, 2))
    else:
        curve = replace(curve, count=CURVE_POINTS)
    if draft.is_ours or curve.closed or not traced:
        return curve

    lines = [instance.traces[curve.name].points for instance in traced]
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


def _agreed_order(names: Sequence[str], declared: Sequence[int], listed: Iterable[tuple[int, ...]]) -> list[int]:
    """One order of the indices of `names` that agrees with the order in which each object lists its own.

    Where the objects leave a choice, numbered names go by their numbers and others by first appearance. Where they
    disagree, the `declared` order counts first, and then that of the fullest object.
    """
    orders = [declared, *sorted(dict.fromkeys(listed), key=len, reverse=True)]
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(names)), ()))
    for before, after in {pair for order in orders for pair in pairwise(order)}:
        sorter.add(after, before)
    try:
        sorter.prepare()
    except CycleError:
        return list(dict.fromkeys(chain(*orders, range(len(names)))))
    ranks = _numbers(names) or range(len(names))
    ready: list[tuple[int, int]] = []
    agreed = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, (ranks[index], index))
        agreed.append(heapq.heappop(ready)[1])
        sorter.done(agreed[-1])
    return agreed


def _numbers(names: Sequence[str]) -> list[int] | None:
    """The number in each name, if all are one word and a number, as in L01 and L02."""
    found = [match for name in names if (match := re.fullmatch(r"(\D*)(\d{1,9})", name))]
    if len(found) == len(names) and len({match[1] for match in found}) == 1:
        return [int(match[2]) for match in found]
    return None
