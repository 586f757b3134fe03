"""CVAT's XML, for images or for a video: skeletons, points, boxes, polylines and polygons."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lxml.etree import _Element as Element

from ...errors import LabelsError
from ...labels import Source
from ..input_file import InputFile
from .draft import Axes, Draft, Entry
from .shapes import Kind, Shape, add_shapes, note_unread

_AXES = Axes(from_corner=True, upright=True)
_KINDS: dict[str, Kind] = {"points": "point", "box": "box", "polyline": "line", "polygon": "outline"}
_SOURCES = {"auto": Source.PREDICTED, "semi-auto": Source.CORRECTED}

_Drawn = tuple[Element, Element]  # a shape, and the owner of its label and group: its track, or the shape itself


class _Task(NamedTuple):
    video: str
    first_frame: int
    axes: Axes


def read(file: InputFile, draft: Draft) -> None:
    root = file.xml()
    draft.boxes_name_classes = True
    tasks = _tasks(root, file)
    names = Counter(image.get("name", "") for image in root.iterfind("image"))
    for image in file.elements(root, "image"):
        with draft.record():
            draft.axes = _AXES.with_size(file.number(image.get("height")), file.number(image.get("width")))
            drawn = [(element, element) for element in image.iterfind("*")]
            name = image.get("name", "")
            if (number := re.fullmatch(r"frame_(\d+)", name)) and (task := _task_of(image, tasks)).video:
                _read_shapes(task.video, int(number[1]) - task.first_frame, drawn, file, draft)
            else:
                # A project's subsets each have a folder, and may use the same names.
                folder = f"{image.get('subset')}/" if image.get("subset") and names[name] > 1 else ""
                _read_shapes(folder + name, None, drawn, file, draft)

    frames: dict[tuple[_Task, int], list[_Drawn]] = defaultdict(list)
    for track in file.elements(root, "track"):
        task = _task_of(track, tasks)
        for element in file.elements(track, "*"):
            frames[task, file.whole_number(element.get("frame", ""))].append((element, track))
    for task, frame in sorted(frames, key=lambda key: key[1]):
        with draft.record():
            if not task.video and len(tasks) > 1:
                raise LabelsError("a track belongs to a task that names no video. Export that as 'CVAT for images'.")
            draft.axes = task.axes
            video = task.video or draft.images.of_file(file.path)
            _read_shapes(video, frame - task.first_frame, frames[task, frame], file, draft)


def _tasks(root: Element, file: InputFile) -> dict[str | None, _Task]:
    """By id. In a project, the frame numbers of each subset run on from one task to the next."""
    tasks = {}
    next_frame: Counter[str | None] = Counter()
    for task in root.findall("meta/project/tasks/task") or [root]:
        sides = (file.number(task.findtext(f".//original_size/{side}")) for side in ("height", "width"))
        subset = task.findtext("subset")
        tasks[task.findtext("id")] = _Task(task.findtext(".//source", ""), next_frame[subset], _AXES.with_size(*sides))
        step = re.search(r"step\s*=\s*(\d+)", task.findtext("frame_filter", ""))
        start, size = (file.whole_number(task.findtext(key) or "0") for key in ("start_frame", "size"))
        next_frame[subset] += start + size * (int(step[1]) if step else 1)
    return tasks


def _task_of(element: Element, tasks: dict[str | None, _Task]) -> _Task:
    key = element.get("task_id") if len(tasks) > 1 else next(iter(tasks))
    if key not in tasks:
        raise LabelsError("it does not say to which of the project's tasks this belongs. Export each task by itself.")
    return tasks[key]


def _read_shapes(image: str, frame: int | None, drawn: Sequence[_Drawn], file: InputFile, draft: Draft) -> None:
    shapes = []
    for element, owner in drawn:
        file.line = element.sourceline
        if element.get("outside") == "1" or element.tag == "tag":
            continue
        if element.tag != "skeleton" and element.tag not in _KINDS:
            note_unread(draft, str(element.tag))
        elif element.tag == "skeleton" or (element.tag == "points" and ";" in element.get("points", "")):
            entry = draft.add(image, None if owner is element else owner.get("id"), frame)
            _read_object(entry, element, owner, file, draft)
        else:
            group = owner.get("group_id", "").lstrip("0")
            # Each track of a box follows one object. Tracks of single points are landmarks, unless grouped.
            if owner is not element:
                group = f"group{group}" if group else owner.get("id", "") if element.tag == "box" else ""
            shape = Shape(_KINDS[str(element.tag)], owner.get("label", ""), _points(element, file), group)
            shape.source = _source(element, owner)
            shape.columns = _columns(element)
            shape.degrees = file.number(element.get("rotation"))
            shapes.append(shape)
    add_shapes(draft, image, shapes, frame)


def _read_object(entry: Entry, element: Element, owner: Element, file: InputFile, draft: Draft) -> None:
    """A skeleton, or several points drawn as one shape."""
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


def _points(element: Element, file: InputFile) -> list[tuple[float, float]]:
    if element.tag == "box":
        return [(file.number(element.get(f"x{end}")), file.number(element.get(f"y{end}"))) for end in ("tl", "br")]
    return [file.point(pair) for pair in element.get("points", "").split(";")]


def _source(element: Element, owner: Element) -> Source:
    if element.get("keyframe") == "0":
        return Source.PREDICTED  # CVAT interpolated it.
    return _SOURCES.get(element.get("source") or owner.get("source", ""), Source.HAND)


def _columns(element: Element) -> dict[str, str]:
    return {child.get("name", "attribute"): child.text for child in element.iterfind("attribute") if child.text}
