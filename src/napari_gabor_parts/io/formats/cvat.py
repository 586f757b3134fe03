"""CVAT's XML, for images or for a video: skeletons, points, boxes, polylines and polygons."""

import re
from collections import defaultdict
from collections.abc import Sequence

from lxml import etree

from ...labels import Source
from .axes import Axes
from .draft import Draft
from .shapes import OTHER_SHAPES, Kind, Shape, add_shapes
from .source import LabelFile

_AXES = Axes(from_corner=True, upright=True)
_KINDS: dict[str, Kind] = {"points": "point", "box": "box", "polyline": "line", "polygon": "outline"}
_SOURCES = {"auto": Source.PREDICTED, "semi-auto": Source.CORRECTED}

_Drawn = tuple[etree._Element, etree._Element]
"""A shape, and the element that has its label and group: its track, or the shape itself."""


def matches(file: LabelFile) -> bool:
    return file.start.startswith(b"<") and re.search(rb"<annotations[\s>]", file.start) is not None


def read(file: LabelFile, draft: Draft) -> None:
    root = file.xml()
    draft.boxes_name_classes = True
    for image in file.elements(root, "image"):
        with draft.record():
            draft.axes = _AXES.stating(file.number(image.get("height")), file.number(image.get("width")))
            drawn = [(element, element) for element in image.iterfind("*")]
            _read_picture(image.get("name", ""), None, drawn, file, draft)

    frames: dict[int, list[_Drawn]] = defaultdict(list)
    for track in file.elements(root, "track"):
        for element in file.elements(track, "*"):
            frames[file.whole_number(element.get("frame", ""))].append((element, track))
    if frames:
        sides = (file.number(root.findtext(f"meta//original_size/{side}")) for side in ("height", "width"))
        draft.axes = _AXES.stating(*sides)
        video = root.findtext("meta//source") or draft.pictures.of_file(file.path)
        for frame in sorted(frames):
            with draft.record():
                _read_picture(video, frame, frames[frame], file, draft)


def _read_picture(image: str, frame: int | None, drawn: Sequence[_Drawn], file: LabelFile, draft: Draft) -> None:
    shapes = []
    for element, owner in drawn:
        file.line = element.sourceline
        if element.get("outside") == "1" or element.tag == "tag":
            continue
        if element.tag != "skeleton" and element.tag not in _KINDS:
            draft.notes[OTHER_SHAPES] += 1
        elif element.tag == "skeleton" or (element.tag == "points" and ";" in element.get("points", "")):
            _read_object(image, frame, element, owner, file, draft)
        else:
            # Each track of a box follows one object. Tracks of single points are landmarks, unless grouped.
            track = owner.get("id", "") if element.tag == "box" and owner is not element else ""
            group = owner.get("group_id", "").lstrip("0") or track
            kind = _KINDS[str(element.tag)]
            points = _points(element, file)
            shapes.append(
                Shape(kind, owner.get("label", ""), points, group, _source(element, owner), _columns(element))
            )
    add_shapes(draft, image, shapes, frame)


def _read_object(
    image: str, frame: int | None, element: etree._Element, owner: etree._Element, file: LabelFile, draft: Draft
) -> None:
    """A skeleton, or several points drawn as one shape."""
    entry = draft.add(image, None if owner is element else owner.get("id"), frame)
    entry.class_name = owner.get("label", "")
    entry.columns = _columns(element)
    if element.tag == "points":
        points = _points(element, file)
        draft.place_in_order(entry, points, [_source(element, owner)] * len(points))
    for part in file.elements(element, "points"):
        draft.declare([part.get("label", "")])
        if part.get("outside") != "1":
            x, y = _points(part, file)[0]
            draft.place(entry, part.get("label", ""), x, y, _source(part, owner))


def _points(element: etree._Element, file: LabelFile) -> list[tuple[float, float]]:
    if element.tag == "box":
        return [(file.number(element.get(f"x{end}")), file.number(element.get(f"y{end}"))) for end in ("tl", "br")]
    return [file.point(pair) for pair in element.get("points", "").split(";")]


def _source(element: etree._Element, owner: etree._Element) -> Source:
    if element.get("keyframe") == "0":
        return Source.PREDICTED  # CVAT interpolated it.
    return _SOURCES.get(element.get("source") or owner.get("source", ""), Source.HAND)


def _columns(element: etree._Element) -> dict[str, str]:
    return {one.get("name", "attribute"): one.text for one in element.iterfind("attribute") if one.text}
