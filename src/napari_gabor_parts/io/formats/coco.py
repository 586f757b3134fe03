"""COCO keypoints and boxes. Other data goes under keys of our own, which other readers skip."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import starmap
from typing import Any

import numpy as np

from ...errors import LabelsError
from ...labels import Curve, Instance, Labels, Source
from ..input_file import InputFile, validated
from .draft import STORED, Axes, Draft, Entry, numbered_names
from .target import Target, box_of
from .values import Details

_MISSING = 0
_HIDDEN = 1
_VISIBLE = 2
_NO_CLASS = "object"
_WRITTEN_BY_US = "Written by napari-gabor-parts"


@dataclass
class _Image:
    id: int | str
    file_name: str
    height: float | None = None
    width: float | None = None


@dataclass
class _Category:
    id: int | str
    name: str | None = None
    keypoints: list[str | int] | None = None
    skeleton: list[list[int | str]] | None = None
    curves: list[Curve] = field(default_factory=list)


@dataclass
class _Trace:
    points: list[tuple[float, float]]
    source: Source = Source.HAND
    scores: list[float] = field(default_factory=list)


@dataclass
class _Annotation:
    image_id: int | str
    category_id: int | str | None = None
    keypoints: list[float | None] | list[list[float | None]] | None = None
    bbox: list[float] | None = None
    iscrowd: bool | None = False
    score: float | None = None
    attributes: Any = None
    rotation: Any = None  # Tools differ on the unit and the pivot of these two.
    angle: Any = None
    instance_name: str | None = None
    keypoint_sources: list[Source] | None = None
    keypoint_scores: list[float | None] | None = None
    traces: dict[str, _Trace] = field(default_factory=dict)
    details: Details | None = None


@dataclass
class _Dataset:
    images: list[_Image] | dict[str, str]
    annotations: list[_Annotation]
    categories: list[_Category] = field(default_factory=list)


def matches(file: InputFile) -> bool:
    """A broken file is still recognised by its first keys, so that its fault can be named."""
    if file.start.startswith(b"["):
        return '"image_id"' in file.text
    keys = ('"images"', '"annotations"', '"file_name"', '"image_id"')
    return file.start.startswith(b"{") and sum(key in file.text for key in keys) >= 2


def read(file: InputFile, draft: Draft) -> None:
    if file.start.startswith(b"["):
        raise LabelsError("it is a bare list of COCO results, which does not name its images.")
    dataset = validated(file.text, _Dataset)
    images: dict[str, _Image] = {}
    for listed in dataset.images if isinstance(dataset.images, list) else starmap(_Image, dataset.images.items()):
        if (first := images.setdefault(str(listed.id), listed)).file_name != listed.file_name:
            raise LabelsError(
                f"{first.file_name} and {listed.file_name} both have the id {first.id}. Give each its own."
            )
    categories = {str(category.id): category for category in dataset.categories}
    used = {str(annotation.category_id) for annotation in dataset.annotations} or set(categories)
    for category in dataset.categories:
        if str(category.id) in used:
            _read_category(category, draft)
    axes = STORED if _WRITTEN_BY_US.encode() in file.start else Axes(upright=None)
    # Some labelling tools give every object the full score.
    if all(annotation.score == 1 and annotation.keypoint_sources is None for annotation in dataset.annotations):
        for annotation in dataset.annotations:
            annotation.score = None

    for number, annotation in enumerate(dataset.annotations):
        with draft.record():
            try:
                if (image := images.get(str(annotation.image_id))) is None:
                    raise LabelsError(f"no image has the id {annotation.image_id}.")
                draft.axes = axes.with_size(image.height, image.width)
                category = categories.get(str(annotation.category_id), _Category(""))
                _read_annotation(annotation, image.file_name, category, draft)
            except LabelsError as error:
                raise LabelsError(f"annotations.{number}: {error}") from error


def _read_annotation(annotation: _Annotation, image: str, category: _Category, draft: Draft) -> None:
    if annotation.iscrowd:
        draft.notes["crowd regions are left out"] += 1
        return
    entry = draft.add(image, annotation.instance_name)
    entry.score = annotation.score
    entry.class_name = "" if category.name == _NO_CLASS else category.name or ""
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}  # CVAT's
    entry.columns = {key: value for key, value in attributes.items() if value and isinstance(value, str)}
    if annotation.details:
        annotation.details.give_to(entry)
    rotation = attributes.get("rotation")
    bbox = annotation.bbox or []
    is_upright = len(bbox) == 4 and not (annotation.rotation or annotation.angle)
    # A box smaller than a pixel marks a point, but beside key points it is only a placeholder.
    if is_upright and any(bbox) and min(bbox[2:]) >= (1 if annotation.keypoints else 0):
        x, y, width, height = bbox
        degrees = rotation if isinstance(rotation, int | float) else 0
        entry.set_box(x, y, x + max(width - 1, 0), y + max(height - 1, 0), degrees)
    elif bbox:
        draft.notes["boxes that are not x, y, width, height, such as rotated ones, are left out"] += 1
    if annotation.keypoints:
        _read_points(annotation, list(map(str, category.keypoints or ())), entry, draft)
    for name, trace in annotation.traces.items():
        scores = trace.scores if len(trace.scores) == len(trace.points) else []
        draft.trace(entry, name, trace.points, trace.source, scores)


def _read_category(category: _Category, draft: Draft) -> None:
    landmarks = list(map(str, category.keypoints or ()))
    draft.declare(landmarks)
    for curve in category.curves:
        draft.declare_curve(curve)
    links = [list(map(str, link)) for link in category.skeleton or () if link]
    # The standard counts from 1; a link to 0 shows that this file does not. Some tools give names.
    first = 0 if any("0" in link for link in links) else 1
    names = {name: name for name in landmarks}
    names |= {str(number): name for number, name in enumerate(landmarks, first)}
    for link in links:
        if len(link) == 2 and set(link) <= names.keys():
            draft.link(names[link[0]], names[link[1]])
        else:
            draft.notes["skeleton lines to unknown keypoints are left out"] += 1


def _read_points(annotation: _Annotation, names: Sequence[str], entry: Entry, draft: Draft) -> None:
    parts = [value if isinstance(value, list) else [value] for value in annotation.keypoints or ()]
    values = [math.nan if value is None else value for part in parts for value in part]
    names = names or numbered_names(len(parts) if len(parts[0]) > 1 else len(values) // 3)
    if not values or len(values) not in (2 * len(names), 3 * len(names)):
        raise LabelsError(f"{len(values)} numbers do not make {len(names)} keypoints.")
    default = Source.HAND if annotation.score is None else Source.PREDICTED
    sources = annotation.keypoint_sources or [default] * len(names)
    scores = annotation.keypoint_scores or [None] * len(names)
    if not len(sources) == len(scores) == len(names):
        raise LabelsError("keypoint_sources and keypoint_scores need a value for each keypoint.")
    draft.declare(names)
    points = np.reshape(values, (len(names), -1)).tolist()
    for name, (x, y, *flag), source, score in zip(names, points, sources, scores, strict=True):
        visibility = flag[0] if flag else _VISIBLE
        if visibility > _MISSING and (x or y or annotation.keypoint_sources):
            # Some sets flag every point 1, so it means "inferred" only of a point that we predicted.
            inferred = visibility == _HIDDEN and bool(annotation.keypoint_sources) and source is not Source.HAND
            draft.place(entry, name, x, y, source, math.nan if score is None else score, inferred)


def write(labels: Labels, target: Target) -> None:
    names = labels.landmarks.names
    ids = {image: number for number, image in enumerate(labels.by_image(), 1)}
    classes = list(dict.fromkeys(instance.class_name for instance in labels.instances)) or [""]
    images = [{"id": number, "file_name": target.name(image)} for image, number in ids.items()]
    for image, fields in zip(ids, images, strict=True):
        if info := target.headers.get(image):
            fields["height"], fields["width"] = info.shape
    if not all("height" in fields for fields in images):
        target.notes.append("images that were not found have no width and height")
    skeleton = [[first + 1, other + 1] for first, other in labels.landmarks.links]
    shared: dict[str, Any] = {"keypoints": names, "skeleton": skeleton}
    if labels.landmarks.curves:
        shared["curves"] = list(map(asdict, labels.landmarks.curves))
    dataset = {
        "info": {"description": _WRITTEN_BY_US},
        "images": images,
        "annotations": [
            {"id": number, "image_id": ids[instance.image], "category_id": classes.index(instance.class_name) + 1}
            | _annotation(instance, labels)
            for number, instance in enumerate(labels.instances, 1)
        ],
        "categories": [{"id": number, "name": name or _NO_CLASS, **shared} for number, name in enumerate(classes, 1)],
    }
    target.path.write_text(json.dumps(dataset, allow_nan=False), encoding="utf-8")


def _annotation(instance: Instance, labels: Labels) -> dict[str, Any]:
    (top, left), (bottom, right) = box_of(instance).tolist()
    width = right - left + 1
    height = bottom - top + 1
    keypoints: list[list[float]] = [[0, 0, _MISSING] for _ in instance.points]
    for index in instance.placed:
        hidden = instance.inferred is not None and instance.inferred[index]
        keypoints[index] = [*instance.points[index, ::-1].tolist(), _HIDDEN if hidden else _VISIBLE]
    annotation: dict[str, Any] = {
        "bbox": [left, top, width, height],
        "area": width * height,
        "iscrowd": 0,
        "keypoints": [value for point in keypoints for value in point],
        "num_keypoints": len(instance.placed),
        "instance_name": instance.name,
        "keypoint_sources": instance.sources,
    }
    if instance.score is not None:
        annotation["score"] = float(instance.score)
    if instance.confidence is not None:
        annotation["keypoint_scores"] = [None if math.isnan(value) else value for value in instance.confidence.tolist()]
    for name, trace in instance.traces.items():
        scores = [] if trace.confidence is None else np.nan_to_num(trace.confidence).tolist()
        annotation.setdefault("traces", {})[name] = asdict(_Trace(trace.points[:, ::-1].tolist(), trace.source, scores))
    class_name = instance.class_name if instance.class_name == _NO_CLASS else ""
    details = Details(class_name=class_name, columns=dict(instance.columns), scale=labels.scale_of(instance))
    if filled := details.as_dict():
        annotation["details"] = filled
    return annotation
