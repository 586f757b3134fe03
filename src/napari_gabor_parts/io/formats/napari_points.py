"""The CSV that napari saves from a Points layer: a column for each axis, then the layer's features."""

import math
from collections import Counter

from ...errors import LabelsError
from ...labels import Source
from ..images import ImageInfo
from .axes import STORED
from .cells import VISIBILITY, is_invisible
from .draft import Draft
from .entry import Entry
from .source import THREE_D, LabelFile
from .values import numbered_name, parse_source

_NAME_FEATURES = ("landmark", "name", "label")
_OBJECT_FEATURES = ("instance", "object")


def matches(file: LabelFile) -> bool:
    return file.has_header(_is_header)


def _is_header(keys: list[str]) -> bool:
    return "axis_0" in keys and "axis_1" in keys


def read(file: LabelFile, draft: Draft) -> None:
    draft.axes = STORED
    image = draft.images.of_file(file.path)
    info = draft.images.header(image)
    counts: Counter[Entry] = Counter()
    by_order = False
    headings, rows = file.table(_is_header)
    for row in rows:
        if "shape_type" in row:
            raise LabelsError("it holds a Shapes layer, and only Points can be used.")
        if "axis_3" in row:
            raise LabelsError("its points are 3-D, or have several axes before row and column. Only one can be read.")
        if row.keys().isdisjoint(("axis_0", "axis_1")):
            continue
        axes = ("axis_1", "axis_2") if "axis_2" in row else ("axis_0", "axis_1")
        y, x = (file.number(row.get(axis)) for axis in axes)
        name = _feature(row, _NAME_FEATURES)
        if "index" in headings and not name and all(map(math.isnan, (y, x, file.number(row.get("index"))))):
            continue  # such as a row of units; a missing point has its index or its name
        frame = _frame(file.number(row.get("axis_0")), info) if "axis_2" in row else None
        entry = draft.get(image, _feature(row, _OBJECT_FEATURES), frame)
        entry.class_name = entry.class_name or row.get("class", "")
        counts[entry] += 1
        confidence = file.number(row.get("confidence"))
        source = Source.HAND if math.isnan(confidence) else Source.PREDICTED
        if row.get("source") in set(Source):
            source = parse_source(row["source"])
        if is_invisible(_feature(row, VISIBILITY)):
            x = y = math.nan
        draft.place(entry, name or numbered_name(counts[entry]), x, y, source, confidence)
        by_order = by_order or not name
    if by_order and len(set(counts.values())) > 1:
        raise LabelsError("its objects differ in their number of points, and no 'name' feature says which is which.")


def _frame(place: float, info: ImageInfo | None) -> int | None:
    """The frame at a place on the leading axis, which may be off by a rounding error. None if it is a channel."""
    if not (place > -0.5 and math.isclose(place, round(place), abs_tol=1e-6)):
        raise LabelsError(THREE_D)
    return None if info and info.frames == 1 and round(place) < info.channels else round(place)


def _feature(row: dict[str, str], keys: tuple[str, ...]) -> str:
    return next((row[key] for key in keys if key in row), "")
