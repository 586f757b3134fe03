"""YOLO's text: a line for each object in one image, with its class, box and perhaps key points, as shares."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError, Remedy
from ...labels import Source
from .axes import Axes
from .draft import Draft
from .source import LabelFile
from .validation import parse_yaml

_SHARE = r"\s+-?(?:[01](?:\.\d*)?|\.\d+|\d(?:\.\d*)?e-\d+)"
_LINE = re.compile(rf"\d+(?:\.0*)?(?:{_SHARE}){{4}}(?:\s+[-+.\de]+)*")
_BOX_END = 5
_FOLDERS_SEARCHED = 3
_FLAGS = (-1, 0, 1, 2)
_AS_POSE = Remedy(
    "format",
    "If they are key points with a confidence each, choose yolo-pose for {}; else give kpt_shape in data.yaml.",
    (("Key points with a confidence each", "yolo-pose"),),
)


@dataclass
class _Dataset:
    """Its data.yaml."""

    names: dict[int, str | int] | list[str | int] = field(default_factory=list)
    kpt_shape: tuple[int, int] | None = None
    kpt_names: dict[int | str, list[str]] | list[str] = field(default_factory=dict)

    def class_name(self, number: int) -> str:
        names = self.names if isinstance(self.names, dict) else dict(enumerate(self.names))
        return str(names.get(number, number))

    def landmarks(self, number: int) -> list[str]:
        if isinstance(self.kpt_names, list):
            return self.kpt_names
        return self.kpt_names.get(number) or self.kpt_names.get(self.class_name(number), [])


def matches(file: LabelFile) -> bool:
    lines = file.first_lines()
    return bool(lines) and bool(_LINE.fullmatch(lines[0]))


def read(file: LabelFile, draft: Draft, *, pose: bool = False) -> None:
    """With `pose`, the user says that key points of three numbers each follow the box."""
    draft.axes = Axes(from_corner=True, unit="share", upright=True)
    dataset = draft.remembered(_dataset, file.path.parent)
    image = draft.images.of_file(file.path)
    for line in file.lines():
        cells = line.split()
        if len(cells) < _BOX_END:
            raise LabelsError("an object needs a class and the centre, width and height of its box.")
        number = file.whole_number(cells[0])
        names = dataset.landmarks(number)
        x, y, width, height, *rest = map(file.number, cells[1:])
        keypoints = _keypoints(rest, _shapes(rest, len(names), dataset, pose), cells[-1])
        ending = rest[keypoints.size :]
        has_track = bool(ending) and _is_track(cells[-1])
        entry = draft.add(image, cells[-1] if has_track else None)
        entry.score = ending[0] if len(ending) > has_track else None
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
            for name, (x, y), confidence in zip(names, points, confidences, strict=True):
                draft.place(entry, name, x, y, source, confidence)
        else:
            draft.place_in_order(entry, points, [source] * len(points), confidences)


def _shapes(values: list[float], named: int, dataset: _Dataset, pose: bool) -> list[tuple[int, int]]:
    """How many key points there are, and of how many numbers each, as far as anything states it."""
    if dataset.kpt_shape:
        return [dataset.kpt_shape]
    if pose or (len(values) % 3 == 0 and np.isin(values[2::3], _FLAGS).all()):
        return [(len(values) // 3, 3)]
    return [(named, 3), (named, 2)]


def _keypoints(values: list[float], shapes: list[tuple[int, int]], last_cell: str) -> Floats:
    """(K, 2 or 3) x, y and perhaps a flag. A prediction's score, its track's id, or both may follow them."""
    for count, width in [*shapes, (0, 2)]:
        if count >= 0 and width in (2, 3) and 0 <= len(values) - count * width <= 1 + _is_track(last_cell):
            return np.reshape(values[: count * width], (count, width))
    raise LabelsError(
        "nothing says that the numbers after the first five are key points. "
        "YOLO's oriented boxes (OBB) and outlines for segmentation look the same, and cannot be read.",
        _AS_POSE,
    )


def _is_track(cell: str) -> bool:
    return cell.isdecimal() and int(cell) > 0


def _dataset(folder: Path) -> _Dataset:
    """From the nearest YAML file that describes a data set, or else the nearest list of classes."""
    for home in [folder, *folder.parents][:_FOLDERS_SEARCHED]:
        for path in sorted([*home.glob("*.yaml"), *home.glob("*.yml")]):
            with (file := LabelFile(path)).blamed():
                if re.search(rb"(?m)^(names|kpt_shape):", file.start):
                    return parse_yaml(file.text, _Dataset)
        if (path := home / "classes.txt").is_file():
            with (file := LabelFile(path)).blamed():
                return _Dataset(list(file.lines()))
    return _Dataset()
