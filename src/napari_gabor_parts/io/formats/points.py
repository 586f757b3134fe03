"""Lists of one image's points: bare x and y as text, the .pts of iBUG and elastix, and napari's Points CSV."""

import math
import re
from collections import Counter
from itertools import chain, pairwise

from ...errors import LabelsError
from ...labels import Source
from ..input_file import THREE_D, InputFile
from ..tables import VISIBILITY, is_invisible, looks_numeric, point_cells
from .draft import STORED, Axes, Draft, Entry, numbered_name

_MOST_TITLE_LINES = 3
_PTS_COUNT = re.compile(r"(?i)(?:^|\s)(?:n_points\s*:|(?P<elastix>point|index)\s)\s*(?P<count>\d{1,9})\s*\{?$")


def matches_xy(file: InputFile) -> bool:
    lines = file.first_lines
    is_point = [len(cells) == 2 and all(map(looks_numeric, cells)) for cells in map(point_cells, lines)]
    if not any(is_point[: _MOST_TITLE_LINES + 1]):
        return False
    first = is_point.index(True)
    # Headings other than x and y make it a table of something else.
    separator = next((mark for mark in "\t; " if mark in lines[first]), ",")
    headings = [cell for part in lines[first - 1].split(separator) if (cell := part.strip(' "').lower())]
    is_headed = first and len(headings) == 2 and not any(map(looks_numeric, headings))
    if is_headed and [heading[0] for heading in headings] != ["x", "y"]:
        return False
    return 2 * sum(is_point) > len(lines) - first


def read_xy(file: InputFile, draft: Draft) -> None:
    draft.axes = Axes(y_up=draft.y_axis == "up", unit="calibrated")
    points: list[tuple[float, float]] = []
    count = None
    for line in file.lines():
        cells = point_cells(line)
        if not points and len(cells) == 1 and cells[0].isdecimal():
            count = file.whole_number(cells[0])
        # A damaged first point must not be skipped as a title, or the others would all move up by one.
        elif any(cells) and (points or sum(map(looks_numeric, cells)) >= (1 if len(cells) <= 2 else 2)):
            points.append(file.point(line))
    _add_counted(points, count, file, draft)


def matches_pts(file: InputFile) -> bool:
    return any(_PTS_COUNT.search(" ".join(pair)) for pair in pairwise(["", *file.first_lines]))


def read_pts(file: InputFile, draft: Draft, *, origin: int = 1) -> None:
    """`origin` is the number of the first pixel in the iBUG layout. In that of elastix it is always 0."""
    lines = file.lines()
    header = next(filter(None, (_PTS_COUNT.search(" ".join(pair)) for pair in pairwise(chain([""], lines)))), None)
    if not header:
        raise LabelsError("it does not say how many points it has.")
    points = [file.point(text) for line in lines if (text := line.strip("{} \t")) and text[0] != "#"]
    if layout := header["elastix"]:
        draft.axes = Axes(unit="calibrated" if layout.lower() == "point" else "pixel", sure=True)
    elif any(x or y for x, y in points):  # The marks for missing points must stay as they are.
        points = [(x, y) if draft.is_missing(x, y) else (x - origin, y - origin) for x, y in points]
    _add_counted(points, int(header["count"]), file, draft)


def _add_counted(points: list[tuple[float, float]], count: int | None, file: InputFile, draft: Draft) -> None:
    if count not in (None, len(points)):
        raise LabelsError(f"it promises {count} points and gives {len(points)}.")
    draft.place_in_order(draft.add(draft.images.of_file(file.path)), points)


def is_napari_header(keys: list[str]) -> bool:
    return "axis_0" in keys and "axis_1" in keys


def read_napari(file: InputFile, draft: Draft) -> None:
    draft.axes = STORED
    image = draft.images.of_file(file.path)
    info = draft.images.header(image)
    counts: Counter[Entry] = Counter()
    by_order = False
    headings, rows = file.table(is_napari_header)
    if "shape_type" in headings:
        raise LabelsError("it holds a Shapes layer, and only Points can be used.")
    if "axis_3" in headings:
        raise LabelsError("its points are 3-D, or have several axes before row and column. Only one can be read.")
    for row in rows:
        *leading, y, x = (file.number(row.get(axis)) for axis in ("axis_0", "axis_1", "axis_2") if axis in headings)
        name = row.get("landmark") or row.get("name") or row.get("label")
        is_units = "index" in headings and not name and all(map(math.isnan, (y, x, file.number(row.get("index")))))
        if is_units or row.keys().isdisjoint(("axis_0", "axis_1")):
            continue
        frame = None
        if leading:
            if not (leading[0] > -0.5 and math.isclose(leading[0], round(leading[0]), abs_tol=1e-6)):
                raise LabelsError(THREE_D)
            is_channel = info and info.frames == 1 and round(leading[0]) < info.channels
            frame = None if is_channel else round(leading[0])
        entry = draft.get(image, row.get("instance") or row.get("object", ""), frame)
        entry.class_name = entry.class_name or row.get("class", "")
        counts[entry] += 1
        confidence = file.number(row.get("confidence"))
        source = Source.HAND if math.isnan(confidence) else Source.PREDICTED
        if (stated := row.get("source", "").casefold()) in set(Source):
            source = Source(stated)
        if any(is_invisible(row.get(key)) for key in VISIBILITY):
            x = y = math.nan
        draft.place(entry, name or numbered_name(counts[entry]), x, y, source, confidence)
        by_order = by_order or not name
    if by_order and len(set(counts.values())) > 1:
        raise LabelsError("its objects differ in their number of points, and no 'name' feature says which is which.")
