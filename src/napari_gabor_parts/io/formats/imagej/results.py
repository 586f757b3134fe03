"""ImageJ's Results table after measuring points: columns X and Y, and perhaps Label, Counter and Slice."""

import math
import re
from collections import defaultdict
from functools import cache, partial

from ....errors import LabelsError
from ...images import SUFFIXES
from ..axes import Axes
from ..cells import VISIBILITY, is_invisible
from ..draft import Draft
from ..source import THREE_D, LabelFile, NotLabels
from .clicks import Click, Position, add_clicks, uses_counters

_SUMMARIES = ("Mean", "SD", "Min", "Max")
_HEADINGS = """
    label area mean stddev mode min max x y z xm ym perim. bx by width height major minor angle circ. feret intden
    median skew kurt %area rawintden ch slice frame feretx ferety feretangle minferet ar round solidity minthr maxthr
    length counter count group index no no. # point
"""
_KNOWN = {"", *_HEADINGS.split()}
_OBJECT_HEADING = re.compile("track|trajectory|particle|object|instance|specimen|individual|animal")
_Row = dict[str, str]


def matches(file: LabelFile) -> bool:
    return file.has_header(_is_header)


def _is_header(keys: list[str]) -> bool:
    return "x" in keys and "y" in keys


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = Axes(y_up=draft.y_axis == "up", unit="calibrated", sure=True)
    headings, rows = file.table(_is_header)
    foreign = [heading for key, heading in headings.items() if key not in _KNOWN]
    is_numbered = next(iter(headings)) == ""
    picture = cache(partial(_picture, file=file, draft=draft))
    clicks: dict[str, list[Click]] = defaultdict(list)
    earlier: dict[str, str] = {}
    for row in rows:
        if "z" in row:
            raise LabelsError(THREE_D)
        _check_one_object(row, earlier)
        if row.get("label") in _SUMMARIES or row.keys().isdisjoint("xy"):
            continue
        if is_numbered and all(row.get(key, "-") == "-" for key in ("", "x", "y")):
            continue  # a row of units
        image, is_slice = picture(row.get("label", ""))
        # Any table with x and y comes here, so one with other columns must at least be about a picture that is there.
        if foreign and image not in clicks and not draft.pictures.find(image):
            raise NotLabels(
                f"with the columns {', '.join(foreign)} it is not ImageJ's Results, and it names no picture. "
                "A CSV of labels has the columns image, instance, landmark, x and y."
            )
        clicks[image].append(_click(row, Position() if is_slice else _position(row, file), file))
    if foreign:
        draft.notes[f"columns that are not ImageJ's are left out: {', '.join(foreign)}"] = 0
    by_counter = uses_counters([click for members in clicks.values() for click in members])
    for image, members in clicks.items():
        with draft.record():
            add_clicks(draft, image, members, by_counter=by_counter)


def _click(row: _Row, position: Position, file: LabelFile) -> Click:
    x = file.number(row.get("x"))
    y = file.number(row.get("y"))
    if math.isnan(x) != math.isnan(y):
        raise LabelsError("the point needs both an X and a Y.")
    if file.number(row.get("area")) > 1:
        raise NotLabels("it measures areas, whose centres are not landmarks. Measure a point selection.")
    if any(is_invisible(row.get(key)) for key in VISIBILITY):
        x = y = math.nan
    return Click(x, y, position, file.whole_number(row.get("counter", "0")))


def _position(row: _Row, file: LabelFile) -> Position:
    """Slice is the plane where the table also gives the channel or the time, and else the page."""
    plane = file.whole_number(row.get("slice", "0"))
    if "frame" in row or "ch" in row:
        return Position(plane=plane, time=file.whole_number(row.get("frame", "0")))
    return Position(page=plane)


def _picture(label: str, file: LabelFile, draft: Draft) -> tuple[str, bool]:
    """The picture that a label means, and whether it was one slice of a sequence opened from a folder.

    A label is the window's title, then perhaps ":" and the names of the ROI and the slice.
    """
    title, *rest = label.split(":")
    is_file = title.lower().endswith(SUFFIXES)
    if rest and rest[-1] and not draft.pictures.only and not (is_file and draft.pictures.find(title)):
        for name in (f"{title}/{rest[-1]}", rest[-1]):
            if draft.pictures.find(name) or name.lower().endswith(SUFFIXES):
                return draft.pictures.named_in(file.path, name), True
    if is_file or (title and not draft.pictures.only and draft.pictures.find(title)):
        return draft.pictures.named_in(file.path, title), False
    return draft.pictures.of_file(file.path), False


def _check_one_object(row: _Row, earlier: dict[str, str]) -> None:
    """Read as ImageJ's, the points of all the images or tracks in such a table would make one object."""
    for key, cell in row.items():
        names_image = key != "label" and cell.lower().endswith(SUFFIXES)
        if (names_image or _OBJECT_HEADING.match(key)) and earlier.setdefault(key, cell) != cell:
            raise NotLabels(
                f"the column '{key}' tells {'images' if names_image else 'objects'} apart. "
                "A CSV of labels has the columns image, instance, landmark, x and y."
            )
