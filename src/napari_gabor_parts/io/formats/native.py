"""Our own CSV: a row for each point. It holds all that `Labels` does.

A point belongs to a landmark or, if it names only a curve, to that curve's trace. Two kinds of row have no point.
One with no landmark gives an object's box or an image's scale. One with no image declares a landmark, a line or
left-right pair between two, or a curve.
"""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Labels, Landmarks, Scale, Source, Trace
from ..image_names import folded, name_in
from ..tables import as_number, as_text, column_key, from_text, write_table
from .axes import STORED
from .capacity import Holds, carried
from .cells import MISSING, VISIBILITY, is_invisible
from .draft import Draft
from .entry import Entry
from .source import CUT_SHORT, THREE_D, LabelFile
from .target import Target
from .values import own_headings, own_name, parse_source, scale_in_row

POINT = ("image", "instance", "landmark", "x", "y")
COVARIANCE = ("var_x", "var_y", "cov_xy")
BOX = ("x_min", "y_min", "x_max", "y_max")
SCALE = ("units_per_pixel", "unit")
CURVE_DECLARATION = ("curve_points", "curve_closed", "curve_start", "curve_end")
_VERDICT = ("confidence", "score", "source", "inferred")
PREDICTION_COLUMNS = (*POINT, *_VERDICT, *COVARIANCE, *BOX, "frame", *SCALE, "unusual")
"""The columns that every file of results has."""
_NUMBERS = ("x", "y", "confidence", "score", "frame", "units_per_pixel", "pixel_aspect", "curve_points")
NUMERIC = frozenset((*_NUMBERS, *COVARIANCE, *BOX, "inferred", "unusual", "curve_closed"))
"""The columns that hold numbers or flags."""

_RESERVED = {*PREDICTION_COLUMNS, *CURVE_DECLARATION, "class", "curve", "linked_to", "paired_with", "pixel_aspect", "z"}
_Row = dict[str, str]
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)
_Cells = dict[str | tuple[str], str]
"""Cells by the key of their column. The user's own columns have their names in tuples, so that none clashes."""
_Columns = _Cells
"""The heading of each column, by its key."""


def is_reserved(heading: str) -> bool:
    """Whether a column is one of ours, and not the user's own."""
    return column_key(heading) in _RESERVED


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


def write(labels: Labels, target: Target) -> None:
    columns = _columns(labels)
    folder = target.path.parent
    names = labels.landmarks.names
    objects = (
        row
        for instance in labels.instances
        for row in _instance_rows(instance, names, folder, labels.scale_of(instance))
    )
    rows = chain(_declarations(labels), objects, _lone_scales(labels, folder))
    write_table(target.path, _cells(chain([columns], rows), columns))


class Rewriter:
    """Gives the bytes that `write` would, for labels that change a little at a time.

    It remembers each object's rows, so an `Instance` must be replaced and never changed in place.
    """

    def __init__(self) -> None:
        self._layout: object = None
        self._known: dict[tuple[Instance, Scale | None], bytes] = {}

    def content(self, labels: Labels, folder: Path) -> bytes:
        """Of a file in `folder`."""
        columns = _columns(labels)
        names = labels.landmarks.names

        def encoded(rows: Iterable[_Cells]) -> bytes:
            text = io.StringIO()
            csv.writer(text).writerows(_cells(rows, columns))
            return text.getvalue().encode()

        known = self._known if self._layout == (list(columns), names, folder) else {}
        keys = [(instance, labels.scale_of(instance)) for instance in labels.instances]
        objects = [known.get(key) or encoded(_instance_rows(key[0], names, folder, key[1])) for key in keys]
        self._layout = list(columns), names, folder
        self._known = dict(zip(keys, objects, strict=True))
        head = encoded([columns, *_declarations(labels)])
        return b"".join([head, *objects, encoded(_lone_scales(labels, folder))])


class ResultRows:
    """Rows for `csv.writer`, of a file in `folder` whose columns must be known before its objects are.

    So it is told whether the objects have `classes`, and the names of the `own_columns` that they may have.
    """

    def __init__(
        self, landmarks: Landmarks, folder: Path, *, classes: bool = False, own_columns: Sequence[str] = ()
    ) -> None:
        self._landmarks = landmarks
        self._folder = folder
        keys = [*PREDICTION_COLUMNS, "pixel_aspect"]
        if classes:
            keys.append("class")
        if landmarks.curves:
            keys += ["curve", *CURVE_DECLARATION]
        self._columns = _headed(keys, own_columns)

    def head(self) -> list[list[str]]:
        """The header, and a row that declares each curve."""
        return list(_cells([self._columns, *map(_curve_declaration, self._landmarks.curves)], self._columns))

    def of(self, instance: Instance, scale: Scale | None = None) -> Iterator[list[str]]:
        """One object's rows."""
        return _cells(_instance_rows(instance, self._landmarks.names, self._folder, scale), self._columns)


def _columns(labels: Labels) -> _Columns:
    """Only those in use, so that plain labels get the five plain columns."""
    has = carried(labels)
    wanted = {
        POINT: True,
        ("class",): has & Holds.CLASSES,
        ("curve",): has & Holds.CURVES,
        ("confidence",): has & Holds.CONFIDENCES,
        ("score",): has & Holds.SCORES,
        ("source",): has & (Holds.WHO_PLACED_EACH_POINT | Holds.CONFIDENCES | Holds.SCORES),
        ("inferred",): any(instance.inferred is not None for instance in labels.instances),
        COVARIANCE: has & Holds.COVARIANCES,
        BOX: has & Holds.BOXES,
        ("frame",): any(image.frame is not None for image in chain(labels.by_image(), labels.scales)),
        SCALE: has & Holds.SCALES,
        ("pixel_aspect",): has & Holds.OBLONG_PIXELS,
        ("unusual",): has & Holds.UNUSUAL_SHAPE_FLAGS,
        ("linked_to",): has & Holds.SKELETON,
        ("paired_with",): has & Holds.LEFT_RIGHT_PAIRS,
        CURVE_DECLARATION: labels.landmarks.curves,
    }
    return _headed([key for keys, used in wanted.items() if used for key in keys], labels.column_names)


def _headed(keys: Iterable[str], own_columns: Iterable[str]) -> _Columns:
    columns: _Columns = {key: key for key in keys}
    columns.update(((name,), heading) for name, heading in own_headings(own_columns, is_reserved).items())
    return columns


def _cells(rows: Iterable[_Cells], columns: _Columns) -> Iterator[list[str]]:
    return ([row.get(key, "") for key in columns] for row in rows)


def _declarations(labels: Labels) -> Iterator[_Cells]:
    landmarks = labels.landmarks
    if _needs_declaring(labels):
        for name in landmarks.names:
            yield {"landmark": as_text(name)}
    for key, links in (("linked_to", landmarks.skeleton), ("paired_with", landmarks.pairs)):
        for first, other in links:
            yield {"landmark": as_text(first), key: as_text(other)}
    yield from map(_curve_declaration, landmarks.curves)


def _curve_declaration(curve: Curve) -> _Cells:
    cells = str(curve.count), str(int(curve.closed)), as_text(curve.start or ""), as_text(curve.end or "")
    return dict(zip(("curve", *CURVE_DECLARATION), (as_text(curve.name), *cells), strict=True))


def _lone_scales(labels: Labels, folder: Path) -> Iterator[_Cells]:
    labelled = {instance.image for instance in labels.instances}
    yield from (_image_cells(image, folder, scale) for image, scale in labels.scales.items() if image not in labelled)


def _needs_declaring(labels: Labels) -> bool:
    """Whether the points alone might fail to give the landmarks back in their order."""
    landmarks = labels.landmarks
    names = landmarks.names
    if landmarks.skeleton or landmarks.pairs or len(set(map(folded, names))) < len(names):
        return True
    return not labels.instances or len(labels.instances[0].placed) < len(names)


def _image_cells(image: ImageRef, folder: Path, scale: Scale | None) -> _Cells:
    cells: _Cells = {"image": name_in(folder, image.path), "frame": as_number(image.frame)}
    if scale is not None:
        cells |= {"units_per_pixel": as_number(scale.per_pixel), "unit": as_text(scale.unit)}
        cells["pixel_aspect"] = as_number(scale.aspect)
    return cells


def _instance_rows(instance: Instance, names: Sequence[str], folder: Path, scale: Scale | None) -> list[_Cells]:
    shared = _image_cells(instance.image, folder, scale)
    shared["instance"] = as_text(instance.name)
    shared["class"] = as_text(instance.class_name)
    shared["score"] = as_number(instance.score)
    shared["unusual"] = str(int(instance.unusual))
    if instance.box is not None:
        shared.update(zip(BOX, map(as_number, instance.box[:, ::-1].ravel().tolist()), strict=True))
    shared.update(((name,), as_text(value)) for name, value in instance.columns.items())
    points = chain(_landmark_cells(instance, names), *(_trace_cells(*named) for named in instance.traces.items()))
    return [shared | cells for cells in points] or [shared]


def _landmark_cells(instance: Instance, names: Sequence[str]) -> Iterator[_Cells]:
    points = instance.points.tolist()
    for index in instance.placed:
        y, x = points[index]
        row: _Cells = {"landmark": as_text(names[index]), "x": repr(x), "y": repr(y), "source": instance.sources[index]}
        if instance.confidence is not None:
            row["confidence"] = as_number(instance.confidence.item(index))
        if instance.inferred is not None:
            row["inferred"] = "1" if instance.inferred[index] else "0"
        if instance.covariances is not None:
            (var_y, cov_xy), (_, var_x) = instance.covariances[index].tolist()
            row.update(zip(COVARIANCE, map(as_number, (var_x, var_y, cov_xy)), strict=True))
        yield row


def _trace_cells(curve: str, trace: Trace) -> Iterator[_Cells]:
    for index, (y, x) in enumerate(trace.points.tolist()):
        row: _Cells = {"curve": as_text(curve), "x": repr(x), "y": repr(y), "source": trace.source.value}
        if trace.confidence is not None:
            row["confidence"] = as_number(trace.confidence[index])
        yield row
