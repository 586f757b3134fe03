"""Writing our own CSV: whole, a little at a time, or as results come."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from ....labels import Curve, ImageRef, Instance, Labels, Landmarks, Scale, Trace
from ...image_names import folded, name_in
from ...tables import as_number, as_text, write_table
from ..capacity import Holds, carried
from ..own_columns import own_headings
from ..target import Target
from .columns import BOX, COVARIANCE, CURVE_DECLARATION, POINT, PREDICTION_COLUMNS, SCALE, is_reserved

_Row = dict[str | tuple[str], str]
"""Cells by the key of their column. The user's own columns have their names in tuples, so that none clashes."""
_Columns = _Row
"""The heading of each column, by its key."""


def write(labels: Labels, target: Target) -> None:
    columns = _columns(labels)
    folder = target.path.parent
    names = labels.landmarks.names
    objects = (row for one in labels.instances for row in _instance_rows(one, names, folder, labels.scale_of(one)))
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

        def encoded(rows: Iterable[_Row]) -> bytes:
            text = io.StringIO()
            csv.writer(text).writerows(_cells(rows, columns))
            return text.getvalue().encode()

        known = self._known if self._layout == (list(columns), names, folder) else {}
        keys = [(one, labels.scale_of(one)) for one in labels.instances]
        objects = [known.get(key) or encoded(_instance_rows(key[0], names, folder, key[1])) for key in keys]
        self._layout = list(columns), names, folder
        self._known = dict(zip(keys, objects, strict=True))
        head = encoded([columns, *_declarations(labels)])
        return b"".join([head, *objects, encoded(_lone_scales(labels, folder))])


class ResultRows:
    """Rows for `csv.writer`, of a file in `folder` whose columns must be known before its objects are.

    Parameters
    ----------
    landmarks : Landmarks
    folder : Path
    classes : bool
        Whether the objects have classes.
    own_columns : sequence of str
        The names of the `Instance.columns` that they may have.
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
        ("inferred",): any(one.inferred is not None for one in labels.instances),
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


def _cells(rows: Iterable[_Row], columns: _Columns) -> Iterator[list[str]]:
    return ([row.get(key, "") for key in columns] for row in rows)


def _declarations(labels: Labels) -> Iterator[_Row]:
    landmarks = labels.landmarks
    if _needs_declaring(labels):
        for name in landmarks.names:
            yield {"landmark": as_text(name)}
    for key, links in (("linked_to", landmarks.skeleton), ("paired_with", landmarks.pairs)):
        for one, other in links:
            yield {"landmark": as_text(one), key: as_text(other)}
    yield from map(_curve_declaration, landmarks.curves)


def _curve_declaration(curve: Curve) -> _Row:
    cells = str(curve.count), str(int(curve.closed)), as_text(curve.start or ""), as_text(curve.end or "")
    return dict(zip(("curve", *CURVE_DECLARATION), (as_text(curve.name), *cells), strict=True))


def _lone_scales(labels: Labels, folder: Path) -> Iterator[_Row]:
    labelled = {instance.image for instance in labels.instances}
    yield from (_image_cells(image, folder, scale) for image, scale in labels.scales.items() if image not in labelled)


def _needs_declaring(labels: Labels) -> bool:
    """Whether the points alone might fail to give the landmarks back in their order."""
    landmarks = labels.landmarks
    names = landmarks.names
    if landmarks.skeleton or landmarks.pairs or len(set(map(folded, names))) < len(names):
        return True
    return not labels.instances or len(labels.instances[0].placed) < len(names)


def _image_cells(image: ImageRef, folder: Path, scale: Scale | None) -> _Row:
    cells: _Row = {"image": name_in(folder, image.path), "frame": as_number(image.frame)}
    if scale is not None:
        cells |= {"units_per_pixel": as_number(scale.per_pixel), "unit": as_text(scale.unit)}
        cells["pixel_aspect"] = as_number(scale.aspect)
    return cells


def _instance_rows(instance: Instance, names: Sequence[str], folder: Path, scale: Scale | None) -> list[_Row]:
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


def _landmark_cells(instance: Instance, names: Sequence[str]) -> Iterator[_Row]:
    points = instance.points.tolist()
    for index in instance.placed:
        y, x = points[index]
        row: _Row = {"landmark": as_text(names[index]), "x": repr(x), "y": repr(y), "source": instance.sources[index]}
        if instance.confidence is not None:
            row["confidence"] = as_number(instance.confidence.item(index))
        if instance.inferred is not None:
            row["inferred"] = "1" if instance.inferred[index] else "0"
        if instance.covariances is not None:
            (var_y, cov_xy), (_, var_x) = instance.covariances[index].tolist()
            row.update(zip(COVARIANCE, map(as_number, (var_x, var_y, cov_xy)), strict=True))
        yield row


def _trace_cells(curve: str, trace: Trace) -> Iterator[_Row]:
    for index, (y, x) in enumerate(trace.points.tolist()):
        row: _Row = {"curve": as_text(curve), "x": repr(x), "y": repr(y), "source": trace.source.value}
        if trace.confidence is not None:
            row["confidence"] = as_number(trace.confidence[index])
        yield row
