"""Gathering the loose points, boxes and lines of a drawing tool into objects."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ...errors import LabelsError
from ...labels import Source
from ..tables import VISIBILITY, is_invisible
from .draft import STORED, Draft, Entry

Kind = Literal["point", "box", "line", "outline"]


@dataclass(eq=False)
class Shape:
    """One thing drawn. Its `label` names a point's landmark, a box's class, or a line's or outline's curve."""

    kind: Kind
    label: str
    points: Sequence[Sequence[float]]  # x and y
    group: str = ""
    source: Source = Source.HAND
    columns: dict[str, str] = field(default_factory=dict)
    degrees: float = 0  # by which a box is rotated about its centre
    score: float | None = None


def add_shapes(
    draft: Draft, image: str, shapes: Sequence[Shape], frame: int | None = None, *, named: bool = True
) -> list[Entry]:
    """Each group makes an object, `named` after it. The ungrouped shapes make one more, or several if they repeat."""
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
            entries[key] = draft.add(image, shape.group if named else None, frame)
        _add(shape, entries[key], draft)
    return list(entries.values())


def note_unread(draft: Draft, kind: str) -> None:
    """Count a shape that is not a named point, box, line or outline."""
    draft.notes[f"shapes of the kind '{kind}' cannot be read, and are left out"] += 1


def read_pixel_boxes_as_points(draft: Draft) -> None:
    """Tools that have only boxes save a point as a box of one pixel, with the landmark's name as its class."""
    if draft.is_ours or any(entry.placed or entry.traces for entry in draft.entries):
        return
    boxes = {entry: entry.box for entry in draft.entries if entry.box is not None}
    large = {entry.class_name for entry, box in boxes.items() if (box[1] - box[0]).max() > 1}
    if all(entry.class_name in large for entry in boxes):
        return
    drawn: dict[tuple[str, int | None], list[Shape]] = defaultdict(list)
    for entry, box in boxes.items():
        source = Source.HAND if entry.score is None else Source.PREDICTED
        shape = Shape("box", entry.class_name, box[:, ::-1].tolist(), "", source, entry.columns, score=entry.score)
        if entry.class_name not in large:
            shape = replace(shape, kind="point", label=shape.label or "point", points=[np.mean(shape.points, axis=0)])
        drawn[entry.image, entry.frame].append(shape)
    draft.notes["boxes of one pixel are read as points, named after their class"] = 0
    draft.entries = []
    draft.axes = STORED
    for (image, frame), shapes in drawn.items():
        try:
            add_shapes(draft, image, shapes, frame)
        except LabelsError as error:
            raise LabelsError(f"its boxes of one pixel stand for points, but {error.cause}") from error


def _role(shape: Shape) -> tuple[Kind, str]:
    """An object has at most one shape in each role."""
    return shape.kind, "" if shape.kind == "box" else shape.label


def _boxes_around(shapes: Sequence[Shape]) -> dict[Shape, Shape]:
    """For each point or line that lies in exactly one of the boxes, that box."""
    boxes = [shape for shape in shapes if shape.kind == "box"]
    corners = np.reshape([(np.min(box.points, axis=0), np.max(box.points, axis=0)) for box in boxes], (-1, 2, 2))
    around = {}
    for shape in (shape for shape in shapes if shape.kind != "box"):
        centre = np.mean(shape.points, axis=0)
        holders = np.flatnonzero(((corners[:, 0] <= centre) & (centre <= corners[:, 1])).all(axis=1))
        if len(holders) == 1:
            around[shape] = boxes[holders[0]]
    return around


def _add(shape: Shape, entry: Entry, draft: Draft) -> None:
    flags = {name for name in shape.columns if shape.kind == "point" and name.casefold() in VISIBILITY}
    entry.columns |= {name: value for name, value in shape.columns.items() if name not in flags}
    if shape.kind == "point":
        x, y = (np.nan, np.nan) if any(is_invisible(shape.columns[name]) for name in flags) else shape.points[0]
        draft.place(entry, shape.label, x, y, shape.source)
    elif shape.kind == "box":
        if entry.box is not None:
            raise LabelsError(f"group {shape.group} has two boxes.")
        xs, ys = zip(*shape.points, strict=True)
        entry.set_box(min(xs), min(ys), max(xs), max(ys), shape.degrees)
        entry.score = shape.score
        entry.class_name = shape.label
    else:
        draft.trace(entry, shape.label, shape.points, shape.source, closed=shape.kind == "outline")
