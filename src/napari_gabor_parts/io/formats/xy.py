"""Bare text with the x and y of one object's points in order, as ImageJ's "Save As > XY Coordinates" gives."""

import re

from ...errors import LabelsError
from .axes import Axes
from .draft import Draft
from .source import LabelFile, looks_numeric

_MOST_TITLE_LINES = 3


def matches(file: LabelFile) -> bool:
    lines = file.first_lines()
    title = next((number for number, line in enumerate(lines) if _is_point(line)), len(lines))
    # Two other headings, or a line of other numbers, make it some other table.
    if title == len(lines) or title > _MOST_TITLE_LINES or not all(map(_is_title, lines[:title])):
        return False
    return 2 * sum(map(_is_point, lines[title:])) > len(lines) - title


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = Axes(y_up=draft.y_axis == "up", unit="calibrated")
    points: list[tuple[float, float]] = []
    count = None
    for line in file.lines():
        if points or _is_point(line):
            if line.strip(",;") and line[0] != "#":
                points.append(file.point(line.replace('"', "")))
        elif line.isdecimal():
            count = file.whole_number(line)
    if count not in (None, len(points)):
        raise LabelsError(f"it promises {count} points and gives {len(points)}.")
    draft.place_in_order(draft.add(draft.pictures.of_file(file.path)), points)


def _cells(line: str) -> list[str]:
    cells = re.split(r",?[\s;]+", line.replace('"', "").rstrip(",;"))
    return cells if len(cells) > 1 else cells[0].split(",")


def _is_point(line: str) -> bool:
    return len(cells := _cells(line)) == 2 and all(map(looks_numeric, cells))


def _is_title(line: str) -> bool:
    cells = [cell.casefold() for cell in _cells(line)]
    return cells == ["x", "y"] or len(cells) == 1 or (len(cells) > 2 and not all(map(looks_numeric, cells[1:])))
