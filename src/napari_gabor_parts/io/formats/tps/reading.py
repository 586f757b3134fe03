"""Reading TPS."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ....curves import between_anchors
from ....errors import LabelsError, Remedy
from ....labels import Curve, Source
from ..axes import Axes
from ..draft import Draft
from ..entry import Entry
from ..source import NOT_UTF_8, THREE_D, LabelFile
from ..values import checked_scale, numbered_names
from . import comment

_START = re.compile(rb"(?im)(^|\r)[ \t]*lm3?\s*=\s*\d")
_CODED_OUTLINES = ("CHAIN", "RADII", "RADIIXY")
_KEYWORDS = ("CURVES", "OUTLINES", "IMAGE", "ID", "SCALE", "COMMENT", "VARIABLES", *_CODED_OUTLINES)
_UNDECODED = "\N{REPLACEMENT CHARACTER}"

_Lines = list[tuple[int | None, str]]


@dataclass
class _Block:
    """The points under LM or POINTS. `kind` is the keyword that they belong to: LM, CURVES or OUTLINES."""

    kind: str
    count: int
    points: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class _Record:
    blocks: list[_Block] = field(default_factory=list)
    fields: dict[str, tuple[int | None, str]] = field(default_factory=dict)
    """The line and the value of each keyword."""

    def get(self, key: str) -> str:
        return self.fields.get(key, (None, ""))[1]


def matches(file: LabelFile) -> bool:
    return bool(_START.search(file.start))


def read(file: LabelFile, draft: Draft, *, curves_as_landmarks: bool = False, upright: bool = False) -> None:
    """With `curves_as_landmarks`, the points of curves follow the landmarks, as with geomorph's `readcurves`."""
    as_they_stand = draft.y_axis == "down"
    axes = Axes(y_up=not as_they_stand, on_images=not as_they_stand, upright=upright, sure=upright)
    chunks = list(_split(file))
    shifted = []
    unscaled = []
    curve_counts = set()
    for lines in chunks:
        with draft.record():
            record = _parse(lines, file)
            file.line = lines[0][0]
            words, sources, details = comment.parse(record.get("COMMENT"))
            draft.axes = replace(axes, upright=True, sure=True) if details.upright else axes
            entry = draft.add(_image(record, len(chunks) == 1, file, draft), details.instance or record.get("ID"))
            landmarks, *curves = record.blocks
            points = [point for block in record.blocks[: None if curves_as_landmarks else 1] for point in block.points]
            draft.place_in_order(entry, points, sources if len(sources) == len(points) else ())
            if not curves_as_landmarks:
                _read_curves(landmarks, curves, details, entry, draft)
                curve_counts.add(len(curves))
            _read_columns(record, words, entry, draft)
            details.give_to(entry)
            if not details.unscaled and not _read_scale(record, entry, file) and entry.all_points.any():
                unscaled.append(file.line)
            if entry.points.any():
                shifted.append(not record.get("IMAGE") and len(landmarks.points) > 1 and entry.points[:, 0].min() == 0)
    file.line = None
    if unscaled:
        draft.notes[f"SCALE= has no value, first on line {unscaled[0]}"] = len(unscaled)
    if len(curve_counts - {0}) > 1:
        draft.notes["records differ in their number of curves, which are matched by order alone; check them"] = 0
    if shifted and all(shifted) and not as_they_stand:
        raise LabelsError(
            "each record is shifted so that its lowest y is 0, as in StereoMorph's TPS export, so the points do not "
            "lie on the pictures. Give StereoMorph's folder of shape files.",
            Remedy("y_axis", "To measure the numbers as they stand, choose 'down' for {}."),
        )


def _split(file: LabelFile) -> Iterator[_Lines]:
    """The lines of each record. tpsDig writes comments in Windows' code page, which must not cost the points."""
    lines: _Lines = []
    for line in file.lines(errors="replace"):
        if re.match(r"(?i)lm3?\s*=", line):
            if lines:
                yield lines
            lines = [(file.line, line)]
        elif lines and not line.startswith("#"):
            lines.append((file.line, line))
    if lines:
        yield lines


def _parse(lines: _Lines, file: LabelFile) -> _Record:
    record = _Record()
    kind = "CURVES"
    is_coded = False
    for file.line, line in lines:
        key, equals, value = (part.strip() for part in line.rstrip(",;").partition("="))
        key = key.upper() if equals else ""
        if key == "LM3":
            raise LabelsError(THREE_D)
        if key == "LM":
            count, _, name = re.sub(r"\s", " ", value).partition(" ")
            record.blocks.append(_Block(key, file.whole_number(count)))
            record.fields["ID"] = file.line, name.strip()
        elif key == "POINTS":
            record.blocks.append(_Block(kind, file.whole_number(value)))
            is_coded = False
        elif key:
            if key in ("ID", "IMAGE") and _UNDECODED in value:
                raise LabelsError(NOT_UTF_8)
            record.fields[key] = file.line, value
            kind = key if key in ("CURVES", "OUTLINES") else kind
            is_coded |= key in _CODED_OUTLINES
        elif line.strip(",;") and not is_coded:
            record.blocks[-1].points.append(file.point(line))
    file.line = lines[0][0]
    for block in record.blocks:
        if len(block.points) != block.count:
            raise LabelsError(f"this record promises {block.count} points and gives {len(block.points)}.")
    return record


def _image(record: _Record, is_alone: bool, file: LabelFile, draft: Draft) -> str:
    stated = record.get("IMAGE") or record.get("ID")
    if is_alone and (draft.is_folder or not record.get("IMAGE")):
        return draft.pictures.of_file(file.path, stated)
    if not stated:
        raise LabelsError("this record has neither IMAGE= nor ID=, so there is no telling its image.")
    return draft.pictures.named_in(file.path, stated)


def _read_curves(
    landmarks: _Block, blocks: list[_Block], details: comment.TpsDetails, entry: Entry, draft: Draft
) -> None:
    is_described = len(details.curves) == len(blocks)
    sources = details.trace_sources if len(details.trace_sources) == len(blocks) else [Source.HAND] * len(blocks)
    for index, (block, source) in enumerate(zip(blocks, sources, strict=True)):
        is_outline = block.kind == "OUTLINES"
        if is_described:
            draft.declare_curve(details.curves[index])
            name = details.curves[index].name
            _restore_anchors(block, details.curves[index], landmarks)
        else:
            number = sum(other.kind == block.kind for other in blocks[: index + 1])
            name = f"{'outline' if is_outline else 'curve'}{number}"
            draft.counted_curves.add(name)
        draft.trace(entry, name, block.points, source, closed=is_outline)


def _restore_anchors(block: _Block, curve: Curve, landmarks: _Block) -> None:
    """Our files for geomorph leave out a curve's ends that are landmarks."""
    is_traced = not all(math.isnan(x) for x, _ in block.points)
    if is_traced and block.count == len(range(curve.count)[between_anchors(curve)]):
        named = dict(zip(numbered_names(landmarks.count), landmarks.points, strict=True))
        if curve.start in named:
            block.points.insert(0, named[curve.start])
        if curve.end in named and not curve.closed:
            block.points.append(named[curve.end])


def _read_columns(record: _Record, words: str, entry: Entry, draft: Draft) -> None:
    variables = (pair.partition("=") for pair in re.split(r",\s*(?=[^,=]+=)", record.get("VARIABLES")))
    columns = {"ID": record.get("ID"), "COMMENT": words}
    columns |= {key: record.get(key) for key in record.fields if key not in _KEYWORDS}
    columns |= {name.strip(): value.strip() for name, _, value in variables}
    entry.columns |= {name: value for name, value in columns.items() if name and value}
    if _UNDECODED in words:
        draft.notes[f"comments that are not UTF-8 have {_UNDECODED} for each letter that cannot be read"] += 1
    if record.fields.keys() & set(_CODED_OUTLINES):
        draft.notes["outlines that are stored as chain codes or radii are left out; save them as points"] += 1


def _read_scale(record: _Record, entry: Entry, file: LabelFile) -> bool:
    """Give the object its scale. False if the record's SCALE is empty or 0."""
    if "SCALE" not in record.fields:
        return True
    file.line, text = record.fields["SCALE"]
    scale = file.number(text)
    if math.isnan(scale) or scale == 0:
        return False
    # tpsDig leaves the comment as it is when the ruler is measured anew.
    if not (entry.scale and math.isclose(entry.scale.per_pixel, scale, rel_tol=1e-4)):
        entry.scale = checked_scale(scale)
    return True
