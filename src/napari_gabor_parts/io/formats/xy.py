"""Bare text with the x and y of one object's points in order, as ImageJ's "Save As > XY Coordinates" gives."""

import re

from ...errors import LabelsError
from .axes import Axes
from .cells import looks_numeric, point_cells
from .draft import Draft
from .source import LabelFile

_MOST_TITLE_LINES = 3


def matches(file: LabelFile) -> bool:
    lines = file.first_lines()
    title = next((number for number, line in enumerate(lines) if _is_point(line)), len(lines))
    if title == len(lines) or title > _MOST_TITLE_LINES:
        return False
    # Headings other than x and y make it a table of something else.
    if title and _is_other_header(lines[title - 1], lines[title]):
        return False
    return 2 * sum(map(_is_point, lines[title:])) > len(lines) - title


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = Axes(y_up=draft.y_axis == "up", unit="calibrated")
    points: list[tuple[float, float]] = []
    count = None
    for line in file.lines():
        cells = point_cells(line)
        if not any(cells) or line.startswith("# "):
            continue
        if not points and len(cells) == 1 and cells[0].isdecimal():
            count = file.whole_number(cells[0])
        elif points or _has_coordinate(cells):
            points.append(file.point(line))
    if count not in (None, len(points)):
        raise LabelsError(f"it promises {count} points and gives {len(points)}.")
    draft.place_in_order(draft.add(draft.images.of_file(file.path)), points)


def _is_point(line: str) -> bool:
    return len(cells := point_cells(line)) == 2 and all(map(looks_numeric, cells))


def _has_coordinate(cells: list[str]) -> bool:
    """A damaged first point must not pass for a title, or every other point would take the place before its own."""
    numbers = list(filter(looks_numeric, cells))
    return len(numbers) >= min(len(cells), 2) or (len(cells) == 2 and bool(numbers))


def _is_other_header(line: str, first_point: str) -> bool:
    separator = next((mark for mark in ("\t", ";", " ", ",") if mark in first_point), ",")
    headings = [cell for cell in re.split(f"{separator}+", line.replace('"', "")) if cell.strip()]
    is_x_and_y = [cell.strip()[0].casefold() for cell in headings] == ["x", "y"]
    return len(headings) == 2 and not is_x_and_y and not any(map(looks_numeric, headings))
