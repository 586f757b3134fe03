"""Our own CSV: a row for each point. It holds all that `Labels` does.

A point belongs to a landmark or, if it names only a curve, to that curve's trace. Two kinds of row have no point.
One with no landmark gives an object's box or an image's scale. One with no image declares a landmark, a line or
left-right pair between two, or a curve.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from ...errors import LabelsError
from ...labels import Curve, ImageRef, Instance, Labels, Landmarks, Scale, Source
from ..image_names import folded, name_in
from ..input_file import CUT_SHORT, THREE_D, InputFile
from ..tables import MISSING, VISIBILITY, as_number, as_text, column_key, from_text, is_invisible
from .draft import STORED, Draft, Entry
from .target import Holds, Target, carried
from .values import own_headings, own_name, parse_source, scale_in_row

_POINT = ("image", "instance", "landmark", "x", "y")
_COVARIANCE = ("var_x", "var_y", "cov_xy")
_BOX = ("x_min", "y_min", "x_max", "y_max")
_SCALE = ("units_per_pixel", "unit")
_CURVE = ("curve_points", "curve_closed", "curve_start", "curve_end")
_RESULT = (*_POINT, "confidence", "score", "source", "inferred", *_COVARIANCE, *_BOX, "frame", *_SCALE, "unusual")
_RESERVED = {*_RESULT, *_CURVE, "class", "curve", "linked_to", "paired_with", "pixel_aspect", "z"}
_NUMERIC = {*_RESULT[3:], "pixel_aspect", "curve_points", "curve_closed"} - {"source", "unit"}
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)

_Row = dict[str, str]


def _is_reserved(heading: str) -> bool:
    return column_key(heading) in _RESERVED


def is_header(keys: list[str]) -> bool:
    """Some of the columns are enough, so that the lack of another can be named."""
    return len({"image", "landmark", "x", "y"} & set(keys)) >= 3 or {"image", "x_min"} <= set(keys)


def read(file: InputFile, draft: Draft) -> None:
    draft.is_ours = True
    draft.axes = STORED
    headings, rows = file.table(is_header)
    part = "curve" if "curve" in headings else "landmark"
    needed = _BOX if "x_min" in headings and "x" not in headings else ("image", part, "x", "y")
    if lacking := [key for key in needed if key not in headings]:
        raise LabelsError(f"the column '{lacking[0]}' is missing.")
    own = {key: name for key, heading in headings.items() if (name := own_name(heading, _is_reserved))}
    vertices: dict[tuple[Entry, str], list[tuple[float, float, Source, float]]] = defaultdict(list)
    own_cells: dict[tuple[Entry, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def read_row(row: _Row, entry: Entry) -> None:
        landmark = from_text(row.get("landmark", ""))
        if "curve" in row and not landmark:
            vertices[entry, from_text(row["curve"])].append(_read_point(row, file))
        elif landmark or "x" in row:
            var_x, var_y, cov_xy = map(file.number, map(row.get, _COVARIANCE))
            covariance = var_y, cov_xy, cov_xy, var_x
            draft.place(entry, landmark, *_read_point(row, file), _read_flag(row, "inferred"), covariance)
            if "curve" in row:
                own_cells[entry, "curve"][from_text(row["curve"])].append(landmark)
        _read_object(row, entry, file)
        for key, name in own.items():
            if key in row:
                own_cells[entry, name][from_text(row[key])].append(landmark)

    faulty: set[Entry | None] = set()
    for cells in rows:
        # R writes NA into the empty cells of a column of numbers.
        row = {key: cell for key, cell in cells.items() if key not in _NUMERIC or cell.casefold() not in MISSING}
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
        xs, ys, sources, confidences = zip(*line, strict=True)
        source = sources[0] if len(set(sources)) == 1 else Source.CORRECTED
        try:
            draft.trace(entry, curve, list(zip(xs, ys, strict=True)), source, confidences)
        except LabelsError as error:
            draft.reject(error)
            faulty.add(entry)
    # Left with no points, such an object would record that its image is empty.
    draft.entries = [entry for entry in draft.entries if not (entry in faulty and entry.is_empty)]
    for (entry, name), values in own_cells.items():
        # Values that differ between an object's rows are joined, each after its landmarks' names.
        names = {value: ", ".join(filter(None, values[value])) if len(values) > 1 else "" for value in values}
        entry.columns[name] = "; ".join(f"{names[value]}: {value}" if names[value] else value for value in values)
        # A flag that is the same on all of an object's rows is about the object.
        if name.casefold() in VISIBILITY and not all(map(is_invisible, values)):
            hidden = [landmark for flag, landmarks in values.items() if is_invisible(flag) for landmark in landmarks]
            entry.remove_points([draft.names.get(landmark, -1) for landmark in hidden])
    named = {(entry.image, entry.frame) for entry in draft.entries if entry.name}
    if split := sum(not entry.name and (entry.image, entry.frame) in named for entry in draft.entries):
        draft.notes["rows with no instance make an object apart from the others in their image; fill it in"] = split


def _last_object_stops_early(draft: Draft) -> bool:
    """Whether it has only the first of the landmarks that every other object has in full."""
    if len(draft.entries) < 3 or len({entry.placed for entry in draft.entries[:-1]}) > 1:
        return False
    whole, last = (entry.listed for entry in draft.entries[-2:])
    return 0 < len(last) < len(whole) and whole[: len(last)] == last


def _entry_of(row: _Row, file: InputFile, draft: Draft) -> Entry | None:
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


def _read_declaration(row: _Row, file: InputFile, draft: Draft) -> None:
    if name := from_text(row.get("landmark", "")):
        draft.declare([name])
        for key in sorted(row.keys() & {"linked_to", "paired_with"}):
            draft.link(name, from_text(row[key]), paired=key == "paired_with")
    elif name := from_text(row.get("curve", "")):
        count = file.whole_number(row.get("curve_points", "0"))
        start = from_text(row.get("curve_start", "")) or None
        end = from_text(row.get("curve_end", "")) or None
        draft.declare_curve(Curve(name, count, _read_flag(row, "curve_closed"), start, end))


def _read_object(row: _Row, entry: Entry, file: InputFile) -> None:
    """Read the fields of the whole object, which any of its rows may give."""
    entry.scale = entry.scale or scale_in_row(row, file)
    entry.unusual |= _read_flag(row, "unusual")
    if entry.box is None and "x_min" in row:
        entry.set_box(*(file.number(row.get(key)) for key in _BOX))
    if entry.score is None:
        entry.score = file.optional_number(row.get("score"))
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


def _read_point(row: _Row, file: InputFile) -> tuple[float, float, Source, float]:
    """x, y, source and confidence."""
    default = Source.PREDICTED if "confidence" in row or "score" in row else Source.HAND
    source = parse_source(row["source"]) if "source" in row else default
    return file.number(row.get("x")), file.number(row.get("y")), source, file.number(row.get("confidence"))


def write(labels: Labels, target: Target) -> None:
    target.path.write_bytes(Rewriter().content(labels, target.path.parent))


class Rewriter:
    """Formats labels that change a little at a time. It caches by object, so an `Instance` must never be mutated."""

    def __init__(self) -> None:
        self._layout: object = None
        self._known: dict[tuple[Instance, Scale | None], bytes] = {}

    def content(self, labels: Labels, folder: Path) -> bytes:
        """The bytes of a file in `folder`."""
        rows = ResultRows(labels.landmarks, folder, own_columns=labels.column_names, columns=_columns_in_use(labels))
        layout = rows.columns, labels.landmarks.names, folder
        known = self._known if self._layout == layout else {}
        keys = [(instance, labels.scale_of(instance)) for instance in labels.instances]
        self._known = {key: known.get(key) or _encoded(rows.of(*key)) for key in keys}
        self._layout = layout
        labelled = labels.by_image()
        scales = [_image_cells(image, folder, scale) for image, scale in labels.scales.items() if image not in labelled]
        head = _encoded(rows.head(_declarations(labels)))
        return b"".join([head, *map(self._known.__getitem__, keys), _encoded(map(rows.cells, scales))])


def _encoded(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


class ResultRows:
    """Rows for `csv.writer`, of a file in `folder`. By default it has all the `columns` that results may need."""

    def __init__(
        self,
        landmarks: Landmarks,
        folder: Path,
        *,
        classes: bool = False,
        own_columns: Sequence[str] = (),
        columns: Sequence[str] = (),
    ) -> None:
        self._landmarks = landmarks
        self._folder = folder
        self._own = own_headings(own_columns, _is_reserved)
        optional = ("class",) * classes + ("curve", *_CURVE) * bool(landmarks.curves)
        self.columns = [*(columns or (*_RESULT, "pixel_aspect", *optional)), *self._own.values()]

    def cells(self, row: _Row) -> list[str]:
        return [row.get(heading, "") for heading in self.columns]

    def head(self, declarations: Iterable[_Row] = ()) -> list[list[str]]:
        """The header, the `declarations`, and a row that declares each curve."""
        rows = list(declarations)
        for curve in self._landmarks.curves:
            cells = curve.name, str(curve.count), str(int(curve.closed)), curve.start or "", curve.end or ""
            rows.append(dict(zip(("curve", *_CURVE), map(as_text, cells), strict=True)))
        return [self.columns, *map(self.cells, rows)]

    def of(self, instance: Instance, scale: Scale | None = None) -> list[list[str]]:
        """One object's rows."""
        shared = dict.fromkeys(self.columns, "") | _image_cells(instance.image, self._folder, scale)
        shared["instance"] = as_text(instance.name)
        shared["class"] = as_text(instance.class_name)
        shared["score"] = as_number(instance.score)
        shared["unusual"] = str(int(instance.unusual))
        if instance.box is not None:
            shared.update(zip(_BOX, map(as_number, instance.box[:, ::-1].ravel().tolist()), strict=True))
        shared.update((heading, as_text(instance.columns.get(name, ""))) for name, heading in self._own.items())
        points = list(_point_cells(instance, self._landmarks.names))
        # Dictionaries keep their order, so the cells that have no column come last.
        return [list((shared | cells).values())[: len(self.columns)] for cells in points or [{}]]


def _columns_in_use(labels: Labels) -> list[str]:
    """So that plain labels get only the five plain columns."""
    has = carried(labels)
    wanted = {
        _POINT: True,
        ("class",): has & Holds.CLASSES,
        ("curve",): has & Holds.CURVES,
        ("confidence",): has & Holds.CONFIDENCES,
        ("score",): has & Holds.SCORES,
        ("source",): has & (Holds.WHO_PLACED_EACH_POINT | Holds.CONFIDENCES | Holds.SCORES),
        ("inferred",): any(instance.inferred is not None for instance in labels.instances),
        _COVARIANCE: has & Holds.COVARIANCES,
        _BOX: has & Holds.BOXES,
        ("frame",): any(image.frame is not None for image in chain(labels.by_image(), labels.scales)),
        _SCALE: has & Holds.SCALES,
        ("pixel_aspect",): has & Holds.OBLONG_PIXELS,
        ("unusual",): has & Holds.UNUSUAL_SHAPE_FLAGS,
        ("linked_to",): has & Holds.SKELETON,
        ("paired_with",): has & Holds.LEFT_RIGHT_PAIRS,
        _CURVE: labels.landmarks.curves,
    }
    return [key for keys, used in wanted.items() if used for key in keys]


def _declarations(labels: Labels) -> Iterator[_Row]:
    """The links, and the landmarks if the points alone might not give them back in order."""
    landmarks = labels.landmarks
    names = landmarks.names
    is_first_whole = labels.instances and len(labels.instances[0].placed) == len(names)
    if landmarks.skeleton or landmarks.pairs or len(set(map(folded, names))) < len(names) or not is_first_whole:
        yield from ({"landmark": as_text(name)} for name in names)
    for key, links in (("linked_to", landmarks.skeleton), ("paired_with", landmarks.pairs)):
        yield from ({"landmark": as_text(first), key: as_text(other)} for first, other in links)


def _image_cells(image: ImageRef, folder: Path, scale: Scale | None) -> _Row:
    cells = {"image": name_in(folder, image.path), "frame": as_number(image.frame)}
    if scale is not None:
        cells |= {"units_per_pixel": as_number(scale.per_pixel), "unit": as_text(scale.unit)}
        cells["pixel_aspect"] = as_number(scale.aspect)
    return cells


def _point_cells(instance: Instance, names: Sequence[str]) -> Iterator[_Row]:
    points = instance.points.tolist()
    for index in instance.placed:
        y, x = points[index]
        row = {"landmark": as_text(names[index]), "x": repr(x), "y": repr(y), "source": instance.sources[index]}
        if instance.confidence is not None:
            row["confidence"] = as_number(instance.confidence.item(index))
        if instance.inferred is not None:
            row["inferred"] = "1" if instance.inferred[index] else "0"
        if instance.covariances is not None:
            (var_y, cov_xy), (_, var_x) = instance.covariances[index].tolist()
            row.update(zip(_COVARIANCE, map(as_number, (var_x, var_y, cov_xy)), strict=True))
        yield row
    for curve, trace in instance.traces.items():
        for index, (y, x) in enumerate(trace.points.tolist()):
            confidence = "" if trace.confidence is None else as_number(trace.confidence[index])
            yield {
                "curve": as_text(curve),
                "x": repr(x),
                "y": repr(y),
                "source": trace.source,
                "confidence": confidence,
            }
