"""The formats of object detection, with a file for each image: Pascal VOC's XML and YOLO's text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError, Remedy
from ...labels import Source
from ..input_file import InputFile
from .draft import Axes, Draft, numbered_names

_FRACTION = r"\s+-?(?:[01](?:\.\d*)?|\.\d+|\d(?:\.\d*)?e-\d+)"
_LINE = re.compile(rf"\d+(?:\.0*)?(?:{_FRACTION}){{4}}(?:\s+[-+.\de]+)*")
_FOLDERS_SEARCHED = 3
_FLAGS = (-1, 0, 1, 2)
_AS_POSE = Remedy(
    "format",
    "If they are key points with a confidence each, choose yolo-pose for {}; else give kpt_shape in data.yaml.",
    (("Key points with a confidence each", "yolo-pose"),),
)


def read_voc(file: InputFile, draft: Draft) -> None:
    """A box is given by its first and last pixel, counted from 1."""

    def numbers(element: Any, parent: str, *tags: str) -> list[float]:
        return [file.number(element.findtext(f"{parent}/{tag}")) for tag in tags]

    root = file.xml()
    draft.axes = Axes(upright=None).with_size(*numbers(root, "size", "height", "width"))
    image = draft.images.of_file(file.path, root.findtext("filename", "").strip(), by_name=True)
    for element in file.elements(root, "object"):
        if element.find("robndbox") is not None:  # roLabelImg's rotated box
            x, y, width, height, angle = numbers(element, "robndbox", "cx", "cy", "w", "h", "angle")
            box = [x - (width - 1) / 2, y - (height - 1) / 2, x + (width - 1) / 2, y + (height - 1) / 2]
            degrees = math.degrees(angle)
        elif element.find("bndbox") is not None:
            box = numbers(element, "bndbox", "xmin", "ymin", "xmax", "ymax")
            degrees = file.number(element.findtext("attributes/attribute[name='rotation']/value"))  # CVAT's
        else:
            draft.notes["objects without a box are left out"] += 1
            continue
        entry = draft.add(image)
        entry.class_name = element.findtext("name", "")
        left, top, right, bottom = (side - 1 for side in box)
        entry.set_box(left, top, right, bottom, degrees)


@dataclass
class _Dataset:
    """YOLO's data.yaml."""

    names: dict[int, str | int] | list[str | int] = field(default_factory=list)
    kpt_shape: tuple[int, int] | None = None
    kpt_names: dict[int | str, list[str]] | list[str] = field(default_factory=dict)

    def class_name(self, number: int) -> str:
        names = self.names if isinstance(self.names, dict) else dict(enumerate(self.names))
        return str(names.get(number, number))

    def landmarks(self, number: int) -> Sequence[str]:
        if isinstance(self.kpt_names, list):
            return self.kpt_names
        return self.kpt_names.get(number) or self.kpt_names.get(self.class_name(number), [])


def matches_yolo(file: InputFile) -> bool:
    return any(map(_LINE.fullmatch, file.first_lines[:1]))


def read_yolo(file: InputFile, draft: Draft, *, pose: bool = False) -> None:
    """A line has a class, a box and perhaps key points. With `pose`, each of those has three numbers."""
    draft.axes = Axes(from_corner=True, unit="fraction", upright=True)
    dataset = draft.once(_dataset, file.path.parent)
    image = draft.images.of_file(file.path)
    for line in file.lines():
        cells = line.split()
        if len(cells) < 5:
            raise LabelsError("an object needs a class and the centre, width and height of its box.")
        number = file.whole_number(cells[0])
        names = dataset.landmarks(number)
        ends_in_id = cells[-1].isdecimal() and int(cells[-1]) > 0
        x, y, width, height, *rest = map(file.number, cells[1:])
        keypoints = _keypoints(rest, len(names), dataset, pose, ends_in_id)
        ending = rest[keypoints.size :]
        has_track = bool(ending) and ends_in_id
        score = ending[0] if len(ending) > has_track else None
        if not 0 <= (score or 0) <= 1:
            raise LabelsError(
                f"{score:g} is no score. If it is the angle of an oriented box (OBB), that cannot be read."
            )
        entry = draft.add(image, cells[-1] if has_track else None)
        entry.score = score
        entry.class_name = dataset.class_name(number)
        entry.set_box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

        flags = keypoints[:, 2] if keypoints.shape[1] == 3 else np.full(len(keypoints), np.nan)
        is_predicted = bool(ending) or bool((flags % 1 > 0).any())
        is_missing = (flags <= 0) | ~keypoints[:, :2].any(axis=1)
        points = np.where(is_missing[:, None], np.nan, keypoints[:, :2]).tolist()
        source = Source.PREDICTED if is_predicted else Source.HAND
        confidences = flags.tolist() if is_predicted else [math.nan] * len(points)
        if len(names) == len(points):
            draft.declare(names)
        else:
            names = numbered_names(len(points))
            entry.unnamed_at = file.place
        for name, (x, y), confidence in zip(names, points, confidences, strict=True):
            draft.place(entry, name, x, y, source, confidence)


def _keypoints(values: list[float], named: int, dataset: _Dataset, pose: bool, ends_in_id: bool) -> Floats:
    """(K, 2 or 3) x, y and perhaps a flag. A prediction's score, its track's id, or both may follow them."""
    shapes = [(named, 3), (named, 2)]
    if dataset.kpt_shape:
        shapes = [dataset.kpt_shape]
    elif pose or (len(values) % 3 == 0 and np.isin(values[2::3], _FLAGS).all()):
        shapes = [(len(values) // 3, 3)]
    for count, width in [*shapes, (0, 2)]:
        if count >= 0 and width in (2, 3) and 0 <= len(values) - count * width <= 1 + ends_in_id:
            return np.reshape(values[: count * width], (count, width))
    raise LabelsError(
        "nothing says that the numbers after the first five are key points. "
        "YOLO's oriented boxes (OBB) and outlines for segmentation look the same, and cannot be read.",
        _AS_POSE,
    )


def _dataset(folder: Path) -> _Dataset:
    """From the nearest YAML file that describes a data set, or else the nearest list of classes."""
    for home in [folder, *folder.parents][:_FOLDERS_SEARCHED]:
        for path in sorted([*home.glob("*.yaml"), *home.glob("*.yml")]):
            with (file := InputFile(path)).reading():
                if re.search(rb"(?m)^(names|kpt_shape):", file.start):
                    return file.yaml(_Dataset)
        if (path := home / "classes.txt").is_file():
            with (file := InputFile(path)).reading():
                return _Dataset(list(file.lines()))
    return _Dataset()
