"""YOLO's text: a line for each object in one image, with its class, box and perhaps key points, as shares."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Source
from .axes import Axes
from .draft import Draft
from .source import LabelFile

_SHARE = r"\s+-?(?:[01](?:\.\d*)?|\.\d+|\d(?:\.\d*)?e-\d+)"
_LINE = re.compile(rf"\d+(?:\.0*)?(?:{_SHARE}){{4}}(?:\s+[-+.\de]+)*")
_BOX_END = 5
_FOLDERS_SEARCHED = 3
_BOX_MARGIN = 0.25
_LAYOUTS = ((3, 0), (2, 0), (3, 1), (2, 1))
"""The numbers in each key point and after the last, likeliest first."""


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


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = Axes(from_corner=True, unit="share", upright=True)
    dataset = draft.remembered(_dataset, file.path.parent)
    image = draft.pictures.of_file(file.path)
    for line in file.lines():
        cells = line.split()
        if len(cells) < _BOX_END:
            raise LabelsError("an object needs a class and the centre, width and height of its box.")
        number = file.whole_number(cells[0])
        x, y, width, height, *rest = map(file.number, cells[1:])
        entry = draft.add(image)
        entry.class_name = dataset.class_name(number)
        entry.set_box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        keypoints, entry.score = _keypoints(np.array(rest), np.array([[x, y], [width, height]]), dataset)
        flags = keypoints[:, 2] if keypoints.shape[1] == 3 else np.ones(len(keypoints))
        is_predicted = entry.score is not None or bool((flags % 1).any())
        is_there = (flags > 0) & keypoints[:, :2].any(axis=1)
        points = np.where(is_there[:, None], keypoints[:, :2], np.nan).tolist()
        source = Source.PREDICTED if is_predicted else Source.HAND
        confidences = flags.tolist() if is_predicted and keypoints.shape[1] == 3 else [math.nan] * len(points)
        if len(names := dataset.landmarks(number)) == len(points):
            draft.declare(names)
            for name, (x, y), confidence in zip(names, points, confidences, strict=True):
                draft.place(entry, name, x, y, source, confidence)
        else:
            draft.place_in_order(entry, points, [source] * len(points), confidences)


def _keypoints(values: Floats, box: Floats, dataset: _Dataset) -> tuple[Floats, float | None]:
    """(K, 2 or 3) x, y and perhaps a flag, and the score that ends a prediction's line."""
    readings = [
        (values[: len(values) - extra].reshape(-1, width), float(values[-1]) if extra else None)
        for width, extra in _LAYOUTS
        if len(values) >= extra and (len(values) - extra) % width == 0
    ]
    if len(values) > 1 and dataset.kpt_shape:
        readings = [reading for reading in readings if reading[0].shape == dataset.kpt_shape]
    elif len(values) > 1:
        flagged = [one for one in readings if one[1] is None and _has_flags(one[0])]
        readings = flagged or [reading for reading in readings if _lie_in(reading[0][:, :2], box)]
    if not readings:
        raise LabelsError(
            "the numbers after the box are not its key points. Outlines for segmentation cannot be read; "
            "for key points, give their kpt_shape in data.yaml."
        )
    return readings[0]


def _has_flags(keypoints: Floats) -> bool:
    return keypoints.shape[1] == 3 and bool(np.isin(keypoints[:, 2], (-1, 0, 1, 2)).all())


def _lie_in(points: Floats, box: Floats) -> bool:
    centre, size = box
    return bool((np.abs(points[points.any(axis=1)] - centre) <= size * (0.5 + _BOX_MARGIN)).all())


def _dataset(folder: Path) -> _Dataset:
    """From the nearest YAML file that describes a data set, or else the nearest list of classes."""
    for home in [folder, *folder.parents][:_FOLDERS_SEARCHED]:
        for path in sorted([*home.glob("*.yaml"), *home.glob("*.yml")]):
            with (file := LabelFile(path)).blamed():
                if re.search(rb"(?m)^(names|kpt_shape):", file.start):
                    return file.yaml(_Dataset)
        if (path := home / "classes.txt").is_file():
            with (file := LabelFile(path)).blamed():
                return _Dataset(list(file.lines()))
    return _Dataset()
