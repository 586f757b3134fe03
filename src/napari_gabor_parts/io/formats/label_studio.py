"""Label Studio's JSON export: key points, rectangles and polygons, in percent of each image's size."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...errors import LabelsError
from ...labels import Source
from ..image_names import is_file_name
from ..input_file import InputFile, validated
from .draft import Axes, Draft
from .shapes import Shape, add_shapes, note_unread

_AXES = Axes(from_corner=True, upright=True)
# How its server names a file that was uploaded, with a random prefix, or that lies in its local storage.
_SERVED = re.compile(r"^/data/(upload/(\d+/)?([0-9a-f]{8}-)?|local-files/\?d=)")


@dataclass
class _Value:
    x: float | None = None
    y: float | None = None
    width: float = 0
    height: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] = field(default_factory=list)
    keypointlabels: list[str] = field(default_factory=list)
    rectanglelabels: list[str] = field(default_factory=list)
    polygonlabels: list[str] = field(default_factory=list)


@dataclass
class _Region:
    type: str
    id: str | None = None
    parentID: str | None = None
    from_id: str | None = None
    to_id: str | None = None
    to_name: str | None = None
    item_index: int | None = None
    score: float | None = None
    original_width: float = 0
    original_height: float = 0
    value: _Value = field(default_factory=_Value)


@dataclass
class _Annotation:
    result: list[_Region] = field(default_factory=list)
    was_cancelled: bool = False


@dataclass
class _Task:
    data: dict[str, Any] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    annotations: list[_Annotation] = field(default_factory=list)
    completions: list[_Annotation] = field(default_factory=list)  # what annotations were called before version 1
    predictions: list[_Annotation | int] = field(default_factory=list)


def matches(file: InputFile) -> bool:
    """Its other exports match too, so that they can be refused by name."""
    if file.start.startswith(b"[") and '"original_width"' in file.text:
        return True
    return bool(re.search(rb'"((keypoint|rectangle|polygon)labels|videorectangle|framesCount)"', file.start))


def read(file: InputFile, draft: Draft) -> None:
    if b'"videorectangle"' in file.start or b'"framesCount"' in file.start:
        raise LabelsError("it holds Label Studio's boxes on a video, and only its labels of images can be read.")
    if not file.start.startswith(b"[") or '"result"' not in file.text:
        layout = {b"[": "JSON-MIN export", b"{": "file of a single task"}.get(file.start[:1], "CSV or TSV export")
        raise LabelsError(f"it is Label Studio's {layout}, which cannot be read. Export the project as JSON.")
    draft.boxes_name_classes = True
    for number, task in enumerate(validated(file.text, list[_Task]), 1):
        by_hand = [annotation for annotation in task.annotations + task.completions if not annotation.was_cancelled]
        predicted = [prediction for prediction in task.predictions if isinstance(prediction, _Annotation)]
        source = Source.HAND if by_hand else Source.PREDICTED
        with draft.record():
            for annotation in by_hand or predicted[-1:]:
                if sized := [region for region in annotation.result if region.original_width]:
                    draft.axes = _AXES.with_size(sized[0].original_height, sized[0].original_width)
                    image, frame = _image(task, sized, number)
                    add_shapes(draft, image, list(_shapes(annotation.result, source, draft)), frame, named=False)


def _image(task: _Task, regions: list[_Region], number: int) -> tuple[str, int | None]:
    match task.meta:  # as sleap-io writes it
        case {"video": {"filename": str(video), "frame_idx": int(frame)}}:
            return video, frame
    texts = {key: value for key, value in task.data.items() if isinstance(value, str)}
    names = {key: unquote(_SERVED.sub("", text).partition("?")[0]) for key, text in texts.items()}
    images = {key: name for key, name in names.items() if is_file_name(name)} or names
    targets = {(region.to_name, region.item_index) for region in regions}
    key = next(iter(images)) if len(images) == 1 else regions[0].to_name or "image"
    if key not in images or len(targets) > 1 or regions[0].item_index is not None:
        raise LabelsError(f"Label Studio's task {number} has several images or names none, and must have just one.")
    return images[key], None


def _shapes(regions: list[_Region], source: Source, draft: Draft) -> Iterator[Shape]:
    """A region joins the box that is its parent, or that a relation links it to."""
    rectangles = [region for region in regions if region.value.rectanglelabels]
    boxes = {region.id: str(number) for number, region in enumerate(rectangles)}
    parents = {region.id: region.parentID for region in regions if region.parentID in boxes and region.parentID}
    for link in (region for region in regions if region.type == "relation"):
        for part, whole in ((link.from_id, link.to_id), (link.to_id, link.from_id)):
            if whole and whole in boxes and part not in boxes:
                parents[part] = whole
    for region in (region for region in regions if region.original_width):
        value = region.value
        to_pixels = np.array([region.original_width, region.original_height]) / 100
        group = boxes.get(parents.get(region.id, region.id), "") if parents else ""
        if value.polygonlabels and value.points:
            yield Shape("outline", value.polygonlabels[0], (value.points * to_pixels).tolist(), group, source)
        elif value.keypointlabels and value.x is not None and value.y is not None:
            yield Shape("point", value.keypointlabels[0], [((value.x, value.y) * to_pixels).tolist()], group, source)
        elif value.rectanglelabels and value.x is not None and value.y is not None:
            # A rectangle is rotated clockwise about its first corner.
            width, height = (value.width, value.height) * to_pixels
            corners = np.array([0, width, width + 1j * height, 1j * height]) * np.exp(1j * np.radians(value.rotation))
            points = np.column_stack([corners.real, corners.imag]) + (value.x, value.y) * to_pixels
            score = region.score if source is Source.PREDICTED else None
            yield Shape("box", value.rectanglelabels[0], points.tolist(), group, source, score=score)
        else:
            note_unread(draft, region.type)
