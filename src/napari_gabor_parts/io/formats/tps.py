"""TPS, of tpsDig and geomorph: records of unnamed points and curves, with y up from the bottom of the image."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays import Floats
from ...curves import between_anchors, semilandmarks
from ...errors import LabelsError, Remedy
from ...labels import Curve, Instance, Labels, Landmarks, Scale, Source
from ..images import short_name
from ..input_file import NOT_UTF_8, THREE_D, InputFile, validated
from ..tables import as_number
from .draft import Axes, Draft, Entry, numbered_names
from .target import Target, mirror_notes
from .values import Details, checked_scale

_PLACED_BY = "placed by: "
_DETAILS = "gabor-parts: "
_SOURCES = rf"(?:(?:{'|'.join(Source)}) ?)+?"
_PARTS = re.compile(rf"(.*?)(?:(?:^| \| ){_PLACED_BY}({_SOURCES}))?(?:(?:^| \| ){_DETAILS}(\{{.*))?")
_CODED_OUTLINES = ("CHAIN", "RADII", "RADIIXY")
_KEYWORDS = ("CURVES", "OUTLINES", "IMAGE", "SCALE", "VARIABLES", *_CODED_OUTLINES)  # The others become columns.
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_ON_LANDMARK = 1.0  # pixels
_AS_THEY_STAND = Remedy(
    "y_axis", "To measure the numbers as they stand, choose 'down' for {}.", (("As they stand", "down"),)
)

_Lines = list[tuple[int | None, str]]


@dataclass(kw_only=True)
class _Details(Details):
    """Data with no TPS keyword. It follows the user's text in a record's COMMENT, which geomorph skips."""

    instance: str = ""  # the object's name, where its ID is another
    curves: list[Curve] = field(default_factory=list)  # one for each block of points after the landmarks
    trace_sources: list[Source] = field(default_factory=list)
    upright: bool = False  # whether the points lie on the image as its EXIF tag rotates it
    unscaled: bool = False  # whether SCALE is there only for geomorph's sake


@dataclass
class _Block:
    """The points under LM or POINTS. `kind` is the keyword that they belong to: LM, CURVES or OUTLINES."""

    kind: str
    count: int
    points: list[tuple[float, float]] = field(default_factory=list)


def read(file: InputFile, draft: Draft, *, curves_as_landmarks: bool = False, upright: bool = False) -> None:
    """With `curves_as_landmarks`, the points of curves follow the landmarks, as with geomorph's `readcurves`."""
    as_they_stand = draft.y_axis == "down"
    axes = Axes(y_up=not as_they_stand, on_images=not as_they_stand, upright=upright, sure=upright)
    records = _split(file)
    shifted = []
    unscaled = []
    curve_counts = set()
    for lines in records:
        with draft.record():
            (landmarks, *curves), fields, scale_line = _parse(lines, file)
            comment = _PARTS.fullmatch(fields.get("COMMENT", ""))
            assert comment is not None
            words, placed_by, extra = comment.groups("")
            details = validated(extra, _Details) if extra else _Details()
            draft.axes = replace(axes, upright=True, sure=True) if details.upright else axes
            entry = draft.add(_image(fields, len(records) == 1, file, draft), details.instance or fields["ID"])
            points = landmarks.points + [point for block in curves if curves_as_landmarks for point in block.points]
            sources = list(map(Source, placed_by.split()))
            draft.place_in_order(entry, points, sources if len(sources) == len(points) else ())
            if not curves_as_landmarks:
                _read_curves(landmarks, curves, details, entry, draft)
                curve_counts.add(len(curves))
            _read_columns(fields | {"COMMENT": words}, entry, draft)
            details.give_to(entry)
            if "SCALE" in fields and not details.unscaled and entry.all_points.any():
                file.line = scale_line
                if not (scale := file.optional_number(fields["SCALE"])):
                    unscaled.append(file.line)
                # tpsDig leaves our comment as it is when the ruler is measured again.
                elif not (entry.scale and math.isclose(entry.scale.per_pixel, scale, rel_tol=1e-4)):
                    entry.scale = checked_scale(scale)
            if entry.points.any():
                shifted.append(not fields.get("IMAGE") and len(landmarks.points) > 1 and entry.points[:, 0].min() == 0)
    file.line = None
    if unscaled:
        draft.notes[f"SCALE= has no value, first on line {unscaled[0]}"] = len(unscaled)
    if len(curve_counts - {0}) > 1:
        draft.notes["records differ in their number of curves, which are matched by order alone; check them"] = 0
    if shifted and all(shifted) and not as_they_stand:
        raise LabelsError(
            "each record is shifted so that its lowest y is 0, as in StereoMorph's TPS export, so the points do not "
            "lie on the images. Give StereoMorph's folder of shape files.",
            _AS_THEY_STAND,
        )


def _split(file: InputFile) -> list[_Lines]:
    """The lines of each record. tpsDig writes comments in Windows' code page, so undecodable bytes are replaced."""
    records: list[_Lines] = []
    for line in file.lines(errors="replace"):
        if re.match(r"(?i)lm3?\s*=", line):
            records.append([])
        if records and not line.startswith("#"):
            records[-1].append((file.line, line))
    return records


def _parse(lines: _Lines, file: InputFile) -> tuple[list[_Block], dict[str, str], int | None]:
    """A record's blocks of points, the value of each keyword, and the line of its SCALE."""
    blocks = []
    fields = {}
    scale_line = None
    kind = "CURVES"
    is_coded = False
    for file.line, line in lines:
        key, equals, value = (part.strip() for part in line.rstrip(",;").partition("="))
        key = key.upper() if equals else ""
        if key == "LM3":
            raise LabelsError(THREE_D)
        if key == "LM":
            count, _, name = re.sub(r"\s", " ", value).partition(" ")
            blocks.append(_Block(key, file.whole_number(count)))
            fields["ID"] = name.strip()
        elif key == "POINTS":
            blocks.append(_Block(kind, file.whole_number(value)))
            is_coded = False
        elif key:
            if key in ("ID", "IMAGE") and _UNDECODED in value:
                raise LabelsError(NOT_UTF_8)
            fields[key] = value
            scale_line = file.line if key == "SCALE" else scale_line
            kind = key if key in ("CURVES", "OUTLINES") else kind
            is_coded |= key in _CODED_OUTLINES
        elif not is_coded:
            blocks[-1].points.append(file.point(line))
    file.line = lines[0][0]
    for block in blocks:
        if len(block.points) != block.count:
            raise LabelsError(f"this record promises {block.count} points and gives {len(block.points)}.")
    return blocks, fields, scale_line


def _image(fields: dict[str, str], is_alone: bool, file: InputFile, draft: Draft) -> str:
    image = fields.get("IMAGE")
    if is_alone and (draft.is_folder or not image):
        return draft.images.of_file(file.path, image or fields["ID"], by_name=not image)  # ID may be a counter
    if not (image or fields["ID"]):
        raise LabelsError("this record has neither IMAGE= nor ID=, so its image is unknown.")
    return draft.images.named_in(file.path, image or fields["ID"])


def _read_curves(landmarks: _Block, blocks: list[_Block], details: _Details, entry: Entry, draft: Draft) -> None:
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


def _read_columns(fields: dict[str, str], entry: Entry, draft: Draft) -> None:
    variables = (pair.partition("=") for pair in re.split(r",\s*(?=[^,=]+=)", fields.get("VARIABLES", "")))
    columns = {key: value for key, value in fields.items() if key not in _KEYWORDS}
    columns |= {name.strip(): value.strip() for name, _, value in variables}
    entry.columns |= {name: value for name, value in columns.items() if name and value}
    if _UNDECODED in fields["COMMENT"]:
        draft.notes[f"comments that are not UTF-8 have {_UNDECODED} for each letter that cannot be read"] += 1
    if fields.keys() & set(_CODED_OUTLINES):
        draft.notes["outlines that are stored as chain codes or radii are left out; save them as points"] += 1


def write(labels: Labels, target: Target, *, for_tpsdig: bool = False, upright: bool = False) -> None:
    """`for_tpsdig` writes missing points as -1, and curves and outlines with all the points that they have."""
    images = [target.name(instance.image) for instance in labels.instances]
    identifiers = identifiers_of(labels)
    if repeats := len(identifiers) - len(set(identifiers)):
        target.notes.append(f"your IDs are kept, though some repeat ({repeats:,})")
    if any(re.search(r"[\r\n]", text) for text in images + identifiers):
        raise LabelsError("a name has a line break in it.")
    scales = [labels.scale_of(instance) for instance in labels.instances]
    units = {scale.unit for scale in scales if scale}
    has_scales = len(units) == 1 and all(scale and scale.aspect == 1 for scale in scales)
    if units and not has_scales:
        needs = "geomorph needs one on every record, in one unit and for square pixels"
        target.notes.append(f"scales are left out of SCALE=, and kept only in comments: {needs}")
    # geomorph takes a record's first line with "SCALE" in it for the scale, and with "ID" for the name.
    needs_filler = not has_scales and any("SCALE" in text for text in images + identifiers)
    is_rotated = target.any_rotated(labels)
    landmarks = labels.landmarks
    curves = sorted(landmarks.curves, key=lambda curve: curve.closed) if for_tpsdig else landmarks.curves

    with target.path.open("w", encoding="utf-8", newline="\n") as stream:
        for instance, image, identifier, scale in zip(labels.instances, images, identifiers, scales, strict=True):
            instance = target.converted(instance, upright=upright, y_up=True)
            words, details = _comment(instance, identifier, curves, landmarks)
            details.scale = scale if scale and (not has_scales or scale != Scale(scale.per_pixel)) else None
            details.upright = upright and is_rotated
            details.unscaled = needs_filler
            placed_by = _PLACED_BY + " ".join(instance.sources) if set(instance.sources) - {Source.HAND} else ""
            extra = details.as_json()
            fields = {
                "SCALE": as_number(scale.per_pixel) if scale and has_scales else "1" * needs_filler,
                "ID": identifier,
                "IMAGE": image,
                "COMMENT": " | ".join(filter(None, [words, placed_by, extra and _DETAILS + extra])),
            }
            stream.writelines(f"{line}\n" for line in _points(instance, curves, landmarks, for_tpsdig))
            stream.writelines(f"{key}={value}\n" for key, value in fields.items() if value)

    traces = [(instance, curve) for instance in labels.instances for curve in curves if curve.name in instance.traces]
    if not for_tpsdig and (changed := sum(not _is_ready(instance, curve, landmarks) for instance, curve in traces)):
        target.notes.append(
            f"traces are resampled to their curve's number of points, as geomorph needs ({changed:,}); "
            "the format tpsdig keeps them as they are"
        )
    if is_rotated and not upright:
        target.notes.append("points lie on the stored pixels; for ml-morph, which rotates them, use the format mlmorph")
    target.notes.extend(mirror_notes(labels))
    options = ", negNA = TRUE" * for_tpsdig + ", readcurves = TRUE" * bool(curves)
    target.notes.append(f'in R, load it with geomorph::readland.tps(file, specID = "ID"{options})')


def _points(instance: Instance, curves: Sequence[Curve], landmarks: Landmarks, for_tpsdig: bool) -> Iterator[str]:
    def block(keyword: str, points: Floats) -> Iterator[str]:
        missing = "-1" if for_tpsdig else "NA"
        yield f"{keyword}={len(points)}"
        yield from (f"{as_number(x, missing)} {as_number(y, missing)}" for y, x in points.tolist())

    yield from block("LM", instance.points)
    outlines = [curve for curve in curves if curve.closed and for_tpsdig]
    for keyword, group in (("CURVES", curves[: len(curves) - len(outlines)]), ("OUTLINES", outlines)):
        if group:
            yield f"{keyword}={len(group)}"
        for curve in group:
            as_it_is = curve.name in instance.traces and (for_tpsdig or _is_ready(instance, curve, landmarks))
            line = instance.traces[curve.name].points if as_it_is else semilandmarks(instance, curve, landmarks)
            # geomorph would take an end that is a landmark for a second point in the same place.
            yield from block("POINTS", line if for_tpsdig else line[between_anchors(curve)])


def _is_ready(instance: Instance, curve: Curve, landmarks: Landmarks) -> bool:
    """Whether the trace already has the curve's number of points, and runs between its landmarks."""
    line = instance.traces[curve.name].points
    ends = [(line[0], curve.start), *([] if curve.closed else [(line[-1], curve.end)])]
    gaps = [np.linalg.norm(point - instance.points[landmarks.names.index(name)]) for point, name in ends if name]
    return len(line) == curve.count and not any(gap > _ON_LANDMARK for gap in gaps)


def _comment(
    instance: Instance, identifier: str, curves: Sequence[Curve], landmarks: Landmarks
) -> tuple[str, _Details]:
    columns = {name: value for name, value in instance.columns.items() if (name, value) != ("ID", identifier)}
    words = columns.pop("COMMENT") if columns.get("COMMENT", "\n").isprintable() else ""
    numbered: dict[str | None, str] = dict(zip(landmarks.names, numbered_names(len(landmarks)), strict=True))
    sources = [instance.traces[curve.name].source if curve.name in instance.traces else Source.HAND for curve in curves]
    return words, _Details(
        class_name=instance.class_name,
        columns=columns,
        instance=instance.name if _own_identifier(instance) and instance.name not in (identifier, "0") else "",
        curves=[replace(curve, start=numbered.get(curve.start), end=numbered.get(curve.end)) for curve in curves],
        trace_sources=sources if set(sources) - {Source.HAND} else [],
    )


def _own_identifier(instance: Instance) -> str:
    return next((value for name, value in instance.columns.items() if name.casefold() == "id"), "")


def identifiers_of(labels: Labels) -> list[str]:
    """The user's own IDs, and for the other objects ones that differ from all the rest."""
    own = [_own_identifier(instance) for instance in labels.instances]
    others = [instance for instance, identifier in zip(labels.instances, own, strict=True) if not identifier]
    groups = labels.by_image()

    def from_image(instance: Instance) -> str:
        image = instance.image
        stem = short_name(image.path, with_suffix=False)
        parts = stem, image.frame, instance.name if len(groups[image]) > 1 else None
        return "_".join(str(part) for part in parts if part is not None)

    def are_unique(names: list[str]) -> bool:
        return len(set(names).difference(filter(None, own))) == len(names)

    names = [instance.name for instance in others]
    if not are_unique(names) or names == ["0"]:
        names = list(map(from_image, others))
    while not are_unique(names):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    made = iter(names)
    return [identifier or next(made) for identifier in own]
