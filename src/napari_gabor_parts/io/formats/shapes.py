"""Gathering the loose points, boxes and lines of a drawing tool into objects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...errors import LabelsError
from ...labels import Source
from .draft import Draft
from .entry import Entry

Kind = Literal["point", "box", "line", "outline"]
OTHER_SHAPES = "shapes other than points, boxes, lines and outlines are left out"


@dataclass(eq=False)
class Shape:
    """One thing drawn. Its `label` names a point's landmark, a box's class, or a line's or outline's curve."""

    kind: Kind
    label: str
    points: Sequence[Sequence[float]]
    """x and y."""
    group: str = ""
    source: Source = Source.HAND
    columns: dict[str, str] = field(default_factory=dict)


def add_shapes(draft: Draft, image: str, shapes: Sequence[Shape], frame: int | None = None) -> list[Entry]:
    """Each group makes an object, and so do all the shapes without one, unless they plainly belong to several."""
    loose = [shape for shape in shapes if not shape.group]
    counts = Counter(map(_role, loose))
    points_repeat = any(count > 1 for (kind, _), count in counts.items() if kind == "point")
    boxes = _boxes_around(loose) if points_repeat else {}
    entries: dict[str | Shape, Entry] = {}
    for shape in sorted(shapes, key=lambda shape: shape.kind != "point"):
        key: str | Shape = shape.group
        if shape in boxes:
            key = boxes[shape]
        elif not shape.group and shape.kind != "point" and counts[_role(shape)] > 1:
            key = shape
        if key not in entries:
            entries[key] = draft.add(image, shape.group or None, frame)
        _add(shape, entries[key], draft)
    return list(entries.values())


def _role(shape: Shape) -> tuple[Kind, str]:
    """What an object has only one of."""
    return shape.kind, "" if shape.kind == "box" else shape.label


def _boxes_around(shapes: Sequence[Shape]) -> dict[Shape, Shape]:
    """For each point or line that lies in just one of the boxes, that box."""
    boxes = [shape for shape in shapes if shape.kind == "box"]
    first = np.reshape([np.min(box.points, axis=0) for box in boxes], (-1, 2)).T
    last = np.reshape([np.max(box.points, axis=0) for box in boxes], (-1, 2)).T
    around = {}
    for shape in (shape for shape in shapes if shape.kind != "box"):
        x, y = np.mean(shape.points, axis=0)
        holders = np.flatnonzero((first[0] <= x) & (x <= last[0]) & (first[1] <= y) & (y <= last[1]))
        if len(holders) == 1:
            around[shape] = boxes[holders[0]]
    return around


def _add(shape: Shape, entry: Entry, draft: Draft) -> None:
    entry.columns |= shape.columns
    if shape.kind == "point":
        x, y = shape.points[0]
        draft.place(entry, shape.label, x, y, shape.source)
    elif shape.kind == "box":
        if entry.box is not None:
            raise LabelsError(f"group {shape.group} has two boxes.")
        xs, ys = zip(*shape.points, strict=True)
        entry.set_box(min(xs), min(ys), max(xs), max(ys))
        entry.class_name = shape.label
    else:
        draft.trace(entry, shape.label, shape.points, shape.source, closed=shape.kind == "outline")
