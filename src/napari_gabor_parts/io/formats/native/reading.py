"""Reading our own CSV."""

import math
from collections import defaultdict
from typing import NamedTuple

from ....errors import LabelsError
from ....labels import Curve, Source
from ...image_names import folded
from ...tables import from_text
from ..axes import STORED
from ..cells import MISSING, VISIBILITY, is_invisible
from ..draft import Draft
from ..entry import Entry
from ..own_columns import own_name
from ..source import CUT_SHORT, THREE_D, LabelFile
from ..values import parse_source, scale_in_row
from .columns import BOX, COVARIANCE, NUMERIC, is_reserved

_Row = dict[str, str]
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)


class _Vertex(NamedTuple):
    x: float
    y: float
    confidence: float
    source: Source


def matches(file: LabelFile) -> bool:
    return file.has_header(_is_header)


def _is_header(keys: list[str]) -> bool:
    """Some of the columns are enough, so that the lack of another can be named."""
    found = set(keys)
    return len(found & {"image", "landmark", "x", "y"}) >= 3 or {"image", "x_min"} <= found


def _check_header(keys: list[str]) -> bool:
    if not _is_header(keys):
        return False
    part = "curve" if "curve" in keys else "landmark"
    needed = BOX if "x_min" in keys and "x" not in keys else ("image", part, "x", "y")
    if lacking := [key for key in needed if key not in keys]:
        raise LabelsError(f"the column '{lacking[0]}' is missing.")
    return True


def read(file: LabelFile, draft: Draft) -> None:
    draft.is_ours = True
    draft.axes = STORED
    headings, rows = file.table(_check_header)
    own = {key: name for key, heading in headings.items() if (name := own_name(heading, is_reserved))}
    vertices: dict[tuple[Entry, str], list[_Vertex]] = defaultdict(list)
    own_cells: dict[tuple[Entry, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def read_row(row: _Row, entry: Entry) -> None:
        landmark = from_text(row.get("landmark", ""))
        if "curve" in row and not landmark:
            vertices[entry, from_text(row["curve"])].append(_read_vertex(row, file))
        elif landmark or "x" in row:
            _read_point(row, landmark, entry, file, draft)
            if "curve" in row:
                own_cells[entry, "curve"][from_text(row["curve"])].append(landmark)
        _read_object(row, entry, file)
        for key, name in own.items():
            if key in row:
                own_cells[entry, name][from_text(row[key])].append(landmark)

    faulty: set[Entry | None] = set()
    for row in map(_without_missing, rows):
        entry = None
        try:
            if entry := _entry_of(row, file, draft):
                read_row(row, entry)
        except LabelsError as error:
            draft.reject(error)
            faulty.add(entry)
    if file.ends_in_mid_line and _last_object_stops_early(draft):
        draft.reject(LabelsError(CUT_SHORT))
        draft.entries.pop()
    for (entry, curve), line in vertices.items():
        sources = {vertex.source for vertex in line}
        source = sources.pop() if len(sources) == 1 else Source.CORRECTED
        try:
            draft.trace(entry, curve, [vertex[:2] for vertex in line], source, [vertex.confidence for vertex in line])
        except LabelsError as error:
            draft.reject(error)
            faulty.add(entry)
    # Left with nothing, such an object would pass for the record that its image is empty.
    draft.entries = [entry for entry in draft.entries if not (entry in faulty and entry.is_empty)]
    for (entry, name), values in own_cells.items():
        entry.columns[name] = _one_value(values)
        # A flag that is the same on all of an object's rows is about the object.
        if name.casefold() in VISIBILITY and any(map(is_invisible, values)) and not all(map(is_invisible, values)):
            hidden = [landmark for flag, landmarks in values.items() if is_invisible(flag) for landmark in landmarks]
            entry.remove_points([draft.names.get(landmark, -1) for landmark in hidden])
    named = {(entry.image, entry.frame) for entry in draft.entries if entry.name}
    if split := sum(not entry.name and (entry.image, entry.frame) in named for entry in draft.entries):
        draft.notes["rows with no instance make an object apart from the others in their image; fill it in"] = split


def _without_missing(row: _Row) -> _Row:
    """R writes NA into the empty cells of a column of numbers."""
    return {key: cell for key, cell in row.items() if key not in NUMERIC or cell.casefold() not in MISSING}


def _last_object_stops_early(draft: Draft) -> bool:
    """Whether it has only the first of the landmarks that every other object has in full."""
    if len(draft.entries) < 3 or len({entry.placed for entry in draft.entries[:-1]}) > 1:
        return False
    whole, last = (entry.listed for entry in draft.entries[-2:])
    return 0 < len(last) < len(whole) and whole[: len(last)] == last


def _one_value(landmarks_by_value: dict[str, list[str]]) -> str:
    """An object's value in one of the user's columns. If its rows differ, each value follows its landmarks' names."""
    if len(landmarks_by_value) == 1:
        return next(iter(landmarks_by_value))
    named = ((", ".join(filter(None, names)), value) for value, names in landmarks_by_value.items())
    return "; ".join(f"{names}: {value}" if names else value for names, value in named)


def _entry_of(row: _Row, file: LabelFile, draft: Draft) -> Entry | None:
    """The object that the row belongs to. A row that belongs to none is read here."""
    if "z" in row:
        raise LabelsError(THREE_D)
    if "image" not in row and "x" not in row and "x_min" not in row:
        _read_declaration(row, file, draft)
        return None
    image = row.get("image", "")
    frame = file.frame(row.get("frame"))
    name = from_text(row.get("instance", ""))
    if "landmark" in row or "x" in row or "curve" in row:
        # Without instances, the class is all that tells an image's objects apart.
        return draft.get(image, name, frame, group="" if name else row.get("class", ""))
    if name:
        entry = draft.get(image, name, frame)
        if entry.box is not None and "x_min" in row:
            raise LabelsError(f"instance '{name}' of {image} has two boxes.")
        return entry
    if "x_min" in row:
        return draft.add(image, name, frame)
    if scale := scale_in_row(row, file):
        draft.scales[image, frame] = scale
    return None


def _read_declaration(row: _Row, file: LabelFile, draft: Draft) -> None:
    if name := from_text(row.get("landmark", "")):
        draft.declare([name])
        for key in sorted(row.keys() & {"linked_to", "paired_with"}):
            draft.link(name, from_text(row[key]), paired=key == "paired_with")
    elif name := from_text(row.get("curve", "")):
        count = file.whole_number(row.get("curve_points", "0"))
        start = from_text(row.get("curve_start", "")) or None
        end = from_text(row.get("curve_end", "")) or None
        draft.declare_curve(Curve(name, count, _read_flag(row, "curve_closed"), start, end))


def _read_object(row: _Row, entry: Entry, file: LabelFile) -> None:
    """Take what any of an object's rows may say of the whole object."""
    entry.scale = entry.scale or scale_in_row(row, file)
    entry.unusual |= _read_flag(row, "unusual")
    if entry.box is None and "x_min" in row:
        entry.set_box(*(file.number(row.get(key)) for key in BOX))
    if entry.score is None and not math.isnan(score := file.number(row.get("score"))):
        entry.score = score
    if class_name := from_text(row.get("class", "")):
        if entry.class_name not in ("", class_name) and folded(entry.class_name) != folded(class_name):
            raise LabelsError(
                f"instance '{entry.name}' of {entry.image} is of two classes, '{entry.class_name}' and "
                f"'{class_name}'. Give each object in an image its own instance."
            )
        entry.class_name = entry.class_name or class_name


def _read_flag(row: _Row, key: str) -> bool:
    flag = _FLAGS.get(row.get(key, "0").casefold())
    if flag is None:
        raise LabelsError(f"{key} must be 1 or 0, not '{row[key]}'.")
    return flag


def _read_vertex(row: _Row, file: LabelFile) -> _Vertex:
    confidence = file.number(row.get("confidence"))
    if "source" in row:
        source = parse_source(row["source"])
    else:
        unscored = math.isnan(confidence) and math.isnan(file.number(row.get("score")))
        source = Source.HAND if unscored else Source.PREDICTED
    return _Vertex(file.number(row.get("x")), file.number(row.get("y")), confidence, source)


def _read_point(row: _Row, landmark: str, entry: Entry, file: LabelFile, draft: Draft) -> None:
    x, y, confidence, source = _read_vertex(row, file)
    inferred = _read_flag(row, "inferred")
    var_x, var_y, cov_xy = map(file.number, map(row.get, COVARIANCE))
    draft.place(entry, landmark, x, y, source, confidence, inferred, (var_y, cov_xy, cov_xy, var_x))
