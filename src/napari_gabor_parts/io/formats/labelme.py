"""LabelMe's JSON: named points, rectangles, lines and polygons in one image, gathered into objects by group."""

from dataclasses import dataclass, field

from .axes import Axes
from .draft import Draft
from .shapes import OTHER_SHAPES, Kind, Shape, add_shapes
from .source import LabelFile
from .validation import parse_json

_KINDS: dict[str | None, Kind] = {
    "point": "point",
    "rectangle": "box",
    "line": "line",
    "linestrip": "line",
    "polygon": "outline",
    None: "outline",
}


@dataclass
class _Shape:
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None
    description: str | None = None


@dataclass
class _Annotation:
    shapes: list[_Shape]
    imagePath: str
    imageHeight: int | None = None
    imageWidth: int | None = None
    flags: dict[str, bool] | None = field(default_factory=dict)


def matches(file: LabelFile) -> bool:
    return file.start.startswith(b"{") and '"shapes"' in file.text and '"imagePath"' in file.text


def read(file: LabelFile, draft: Draft) -> None:
    annotation = parse_json(file.text, _Annotation)
    draft.axes = Axes(from_corner=True, upright=True).stating(annotation.imageHeight, annotation.imageWidth)
    draft.boxes_name_classes = True
    shapes = []
    for shape in annotation.shapes:
        if shape.shape_type in _KINDS and shape.points:
            group = "" if shape.group_id is None else str(shape.group_id)
            columns = {f"{shape.label} description": shape.description} if shape.description else {}
            shapes.append(Shape(_KINDS[shape.shape_type], shape.label, shape.points, group, columns=columns))
        else:
            draft.notes[OTHER_SHAPES] += 1
    for entry in add_shapes(draft, draft.images.of_file(file.path, annotation.imagePath), shapes):
        entry.columns |= {name: str(int(flag)) for name, flag in (annotation.flags or {}).items()}
