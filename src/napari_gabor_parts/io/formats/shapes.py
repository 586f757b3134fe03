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


@dataclass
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
    boxes = [shape for shape in loose if shape.kind == "box"]
    points_repeat = any(count > 1 for (kind, _), count in counts.items() if kind == "point")
    entries: dict[str | int, Entry] = {}
    for shape in sorted(shapes, key=lambda shape: shape.kind != "point"):
        key: str | int = shape.group
        if not shape.group and shape.kind != "box" and points_repeat and (box := _box_around(shape, boxes)):
            key = id(box)
        elif not shape.group and shape.kind != "point" and counts[_role(shape)] > 1:
            key = id(shape)
        if key not in entries:
            entries[key] = draft.add(image, shape.group or None, frame)
        _add(shape, entries[key], draft)
    return list(entries.values())


def _role(shape: Shape) -> tuple[Kind, str]:
    """What an object has only one of."""
    return shape.kind, "" if shape.kind == "box" else shape.label


def _box_around(shape: Shape, boxes: Sequence[Shape]) -> Shape | None:
    """The only box that holds the shape, if there is just one."""
    centre = np.mean(shape.points, axis=0)
    holders = [box for box in boxes if ((np.min(box.points, 0) <= centre) & (centre <= np.max(box.points, 0))).all()]
    return holders[0] if len(holders) == 1 else None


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
