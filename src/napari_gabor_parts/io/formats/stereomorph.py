"""StereoMorph's shape files: the named landmarks, curves and scale of one image, in pixels with y down."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Labels
from ..tables import as_number
from .draft import Draft, checked_scale
from .source import THREE_D, LabelFile
from .target import Target

# It looks like XML, but its attributes have no quotes.
_TAG = re.compile(r"<(?P<closing>/)?\s*(?P<name>[^\s>]+)(?P<attributes>[^>]*)>(?P<value>[^<]*)(?P<closed></)?")
_STEPS_IN_SEGMENT = 16

_Rows = list[tuple[int | None, str]]
"""The number and text of each line in an element."""


def matches(file: LabelFile) -> bool:
    return file.start.startswith(b"<shapes")


def read(file: LabelFile, draft: Draft) -> None:
    elements = _elements(file)
    if ("landmarks",) in elements and ("landmarks.pixel",) not in elements:
        raise LabelsError(THREE_D)
    entry = draft.add(draft.pictures.of_file(file.path, _value(elements, "image.name")))
    for file.line, line in elements.get(("landmarks.pixel",), []):
        named = re.fullmatch(r"(.+?)\s+(\S+\s+\S+)", line)
        if not named:
            raise LabelsError(f"'{line[:40]}' is not a landmark's name, x and y.")
        draft.place(entry, named[1], *file.point(named[2]))
    for name in dict.fromkeys(
        path[1] for path in elements if path[0] in ("curves.control", "curves.pixel") and path[1:]
    ):
        pixels = _points(elements.get(("curves.pixel", name), []), file)
        draft.trace(entry, name, pixels or _bezier(_points(elements.get(("curves.control", name), []), file)))
    file.line = None
    if (scaling := file.number(_value(elements, "scaling"))) > 0:
        unit = _value(elements, "scaling.units")
        entry.scale = checked_scale(scaling, "" if unit == "NA" else unit)


def _elements(file: LabelFile) -> dict[tuple[str, ...], _Rows]:
    """The content of each element, by its path below the root."""
    elements: dict[tuple[str, ...], _Rows] = defaultdict(list)
    path: list[str] = []
    has_headings = False
    for line in file.lines():
        if not (tag := _TAG.match(line)):
            if not has_headings:
                elements[tuple(path[1:])].append((file.line, line))
            has_headings = False
        elif tag["closing"]:
            del path[-1:]
        elif tag["closed"]:
            elements[(*path[1:], tag["name"])].append((file.line, tag["value"].strip()))
        else:
            path.append(tag["name"])
            has_headings = bool(re.search(r"\b(col)?names=TRUE", tag["attributes"]))
    if path:
        raise LabelsError(f"it ends before </{path[-1]}>, so it is cut short.")
    elements.pop((), None)
    return dict(elements)


def _value(elements: dict[tuple[str, ...], _Rows], name: str) -> str:
    return elements.get((name,), [(None, "")])[0][1]


def _points(rows: _Rows, file: LabelFile) -> list[tuple[float, float]]:
    points = []
    for file.line, line in rows:
        points.append(file.point(line))
    return points


def _bezier(controls: Sequence[tuple[float, float]]) -> Sequence[Sequence[float]]:
    """Points along a chain of quadratic segments, which passes through every second control point."""
    if len(controls) < 3 or len(controls) % 2 == 0:
        return controls
    points = np.array(controls)
    t = np.linspace(0, 1, _STEPS_IN_SEGMENT, endpoint=False)[:, None]
    segments = (1 - t) ** 2 * points[:-2:2, None] + 2 * t * (1 - t) * points[1::2, None] + t**2 * points[2::2, None]
    return [*segments.reshape(-1, 2).tolist(), controls[-1]]


def write(labels: Labels, target: Target) -> None:
    """Of one object."""
    (instance,) = labels.instances
    names = [" ".join(re.sub("[<>]", "_", name).split()) for name in labels.landmarks.names]
    scale = labels.scale_of(instance)
    factors = {"pixel": np.ones(2)}
    lines = [_vector("image.name", instance.image.path.name)]
    if scale:
        factors["scaled"] = scale.per_pixel * np.array([scale.aspect, 1])
        lines += [_vector("scaling", as_number(scale.per_pixel), numeric=True), _vector("scaling.units", scale.unit)]
    for kind, factor in factors.items():
        lines += _matrix(f"landmarks.{kind}", instance.points * factor, names)
        if instance.traces:
            lines.append(f"<curves.{kind} type=list>")
            for name, trace in instance.traces.items():
                lines += (f"\t{line}" for line in _matrix(re.sub(r"[^\w.-]", "_", name), trace.points * factor))
            lines.append(f"</curves.{kind}>")
    text = "".join(f"\t{line}\n" for line in lines)
    target.path.write_text(f"<shapes type=list>\n{text}</shapes>\n", encoding="utf-8", newline="\n")


def _vector(name: str, value: str, *, numeric: bool = False) -> str:
    return f"<{name} type=vector names=FALSE length=1 as.numeric={str(numeric).upper()} >{value or 'NA'}</{name}>"


def _matrix(name: str, points: Floats, row_names: Sequence[str] = ()) -> Iterator[str]:
    if len(points):
        named = str(bool(row_names)).upper()
        yield f"<{name} type=matrix rownames={named} colnames=FALSE nrow={len(points)} ncol=2 as.numeric=TRUE >"
        for index, (y, x) in enumerate(points.tolist()):
            yield "\t".join(["", *row_names[index : index + 1], as_number(x, "NA"), as_number(y, "NA")])
        yield f"</{name}>"
