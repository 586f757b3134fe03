"""LabelMe's JSON: named points, rectangles, lines and polygons in one image, gathered into objects by group."""

from dataclasses import dataclass
from typing import Any

from ..input_file import InputFile, validated
from .draft import Axes, Draft
from .shapes import Kind, Shape, add_shapes, note_unread

_KINDS: dict[str, Kind] = {
    "point": "point",
    "rectangle": "box",
    "line": "line",
    "linestrip": "line",
    "polygon": "outline",
}


@dataclass
class _Shape:
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None
    description: str | None = None
    flags: dict[str, Any] | None = None


@dataclass
class _Annotation:
    shapes: list[_Shape]
    imagePath: str
    imageHeight: int | None = None
    imageWidth: int | None = None
    flags: dict[str, bool] | None = None


def matches(file: InputFile) -> bool:
    return file.start.startswith(b"{") and '"shapes"' in file.text and '"imagePath"' in file.text


def read(file: InputFile, draft: Draft) -> None:
    annotation = validated(file.text, _Annotation)
    draft.axes = Axes(from_corner=True, upright=True).with_size(annotation.imageHeight, annotation.imageWidth)
    draft.boxes_name_classes = True
    shapes = []
    for shape in annotation.shapes:
        if (kind := _KINDS.get((shape.shape_type or "polygon").lower())) and shape.points:
            group = "" if shape.group_id is None else str(shape.group_id)
            columns = {f"{shape.label} description": shape.description} if shape.description else {}
            if kind == "point" and "visible" in (flags := shape.flags or {}):
                columns["visible"] = str(flags["visible"])
            shapes.append(Shape(kind, shape.label, shape.points, group, columns=columns))
        else:
            note_unread(draft, shape.shape_type or "polygon")
    for entry in add_shapes(draft, draft.images.of_file(file.path, annotation.imagePath), shapes):
        entry.columns |= {name: str(int(flag)) for name, flag in (annotation.flags or {}).items()}
