"""StereoMorph's shape files: the named landmarks, curves and scale of one image, in pixels with y down."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ...arrays import Floats
from ...errors import LabelsError
from ...labels import Labels
from ..input_file import THREE_D, InputFile
from ..tables import as_number
from .draft import Draft
from .target import Target
from .values import checked_scale

# It looks like XML, but its attributes have no quotes.
_TAG = re.compile(r"<(?P<closing>/)?\s*(?P<name>[^\s>]+)(?P<attributes>[^>]*)>(?P<value>[^<]*)(?P<closed></)?")
_STEPS_IN_SEGMENT = 16

_Rows = list[tuple[int | None, str]]  # the number and text of each line in an element


def read(file: InputFile, draft: Draft) -> None:
    elements = _elements(file)
    if ("landmarks",) in elements and ("landmarks.pixel",) not in elements:
        raise LabelsError(THREE_D)
    entry = draft.add(draft.images.of_file(file.path, _value(elements, "image.name"), by_name=True))
    for file.line, line in elements.get(("landmarks.pixel",), []):
        named = re.fullmatch(r"(.+?)\s+(\S+\s+\S+)", line)
        if not named:
            raise LabelsError(f"'{line[:40]}' is not a landmark's name, x and y.")
        draft.place(entry, named[1], *file.point(named[2]))
    curves = (path[1] for path in elements if path[0] in ("curves.control", "curves.pixel") and path[1:])
    for name in dict.fromkeys(curves):
        pixels = elements.get(("curves.pixel", name))
        points = [file.point(line) for file.line, line in pixels or elements.get(("curves.control", name), [])]
        draft.trace(entry, name, points if pixels else _bezier(points))
    file.line = None
    if (scaling := file.number(_value(elements, "scaling"))) > 0:
        entry.scale = checked_scale(scaling, _value(elements, "scaling.units"))


def _elements(file: InputFile) -> dict[tuple[str, ...], _Rows]:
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
    names = list(map(_as_content, labels.landmarks.names))
    outlines = {curve.name for curve in labels.landmarks.curves if curve.closed}
    curves = {}
    for name, trace in instance.traces.items():
        # Only a repeat of its first point shows that a curve is closed.
        needs_repeat = name in outlines and bool((trace.points[0] != trace.points[-1]).any())
        curves[re.sub(r"[^\w.-]", "_", name)] = np.concatenate([trace.points, trace.points[: int(needs_repeat)]])
    if len(set(names)) < len(names) or len(curves) < len(instance.traces):
        raise LabelsError("two landmarks or curves differ only in characters that it cannot store. Rename one.")
    scale = labels.scale_of(instance)
    factors = {"pixel": np.ones(2)}
    lines = [_vector("image.name", instance.image.path.name)]
    if scale:
        factors["scaled"] = scale.per_pixel * np.array([-scale.aspect, 1])  # In these blocks y runs up.
        lines += [_vector("scaling", as_number(scale.per_pixel), numeric=True), _vector("scaling.units", scale.unit)]
    for kind, factor in factors.items():
        lines += _matrix(f"landmarks.{kind}", instance.points * factor, names)
        if curves:
            lines.append(f"<curves.{kind} type=list>")
            for name, points in curves.items():
                lines += (f"\t{line}" for line in _matrix(name, points * factor))
            lines.append(f"</curves.{kind}>")
    text = "".join(f"\t{line}\n" for line in lines)
    target.path.write_text(f"<shapes type=list>\n{text}</shapes>\n", encoding="utf-8", newline="\n")


def _as_content(text: str) -> str:
    """The format has no way to escape a tag's brackets, a tab or a line break."""
    return " ".join(re.sub("[<>]", "_", text).split())


def _vector(name: str, value: str, *, numeric: bool = False) -> str:
    content = _as_content(value) or "NA"
    return f"<{name} type=vector names=FALSE length=1 as.numeric={str(numeric).upper()} >{content}</{name}>"


def _matrix(name: str, points: Floats, row_names: Sequence[str] = ()) -> Iterator[str]:
    if len(points):
        named = str(bool(row_names)).upper()
        yield f"<{name} type=matrix rownames={named} colnames=FALSE nrow={len(points)} ncol=2 as.numeric=TRUE >"
        for index, (y, x) in enumerate(points.tolist()):
            yield "\t".join(["", *row_names[index : index + 1], as_number(x, "NA"), as_number(y, "NA")])
        yield f"</{name}>"
