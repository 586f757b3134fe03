"""TPS, of tpsDig and geomorph: records of unnamed points, with y up from the bottom of the image."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...errors import LabelsError
from ...labels import Instance, Labels, Source
from ..tables import as_number
from .axes import flip_y
from .draft import Draft, checked_scale, parse_source
from .mirror_images import mirror_notes
from .source import THREE_D, LabelFile
from .target import Target

_START = re.compile(rb"(?im)(^|\r)[ \t]*lm3?\s*=\s*\d")
_PLACED_BY = "placed by: "
_OUTLINES = {"OUTLINES", "CHAIN", "RADII", "RADIIXY"}


@dataclass
class _Record:
    line: int | None
    blocks: list[tuple[int, list[tuple[float, float]]]] = field(default_factory=list)
    """The stated count and the points: of the landmarks, then of each curve."""
    fields: dict[str, tuple[int | None, str]] = field(default_factory=dict)
    """The line and the value of each keyword."""

    def get(self, key: str) -> str:
        return self.fields.get(key, (None, ""))[1]


def matches(file: LabelFile) -> bool:
    return bool(_START.search(file.start))


def read(file: LabelFile, draft: Draft, *, curves: bool = False) -> None:
    """With `curves`, the points of curves follow the landmarks, as with geomorph's `readcurves`."""
    draft.y_up = draft.y_axis != "down"
    unscaled = []
    for record in _records(file):
        file.line = record.line
        for count, block in record.blocks:
            if len(block) != count:
                raise LabelsError(f"this record promises {count} points and gives {len(block)}.")
        points = [point for _, block in record.blocks[: None if curves else 1] for point in block]
        if len(record.blocks) > 1 and not curves:
            draft.notes["curves are left out; the format tps-curves reads them"] += len(record.blocks) - 1
        if _OUTLINES & record.fields.keys():
            draft.notes["outlines are left out"] += 1
        if not points:
            draft.notes["records with no landmarks are left out"] += 1
            continue
        image = record.get("IMAGE") or record.get("ID")
        if not image:
            raise LabelsError("this record has neither IMAGE= nor ID=, so there is no telling its image.")
        entry = draft.add(image, record.get("ID") or None)
        if record.get("ID"):
            entry.columns["ID"] = record.get("ID")
        draft.place_in_order(entry, points, _sources(record.get("COMMENT"), len(points)))
        if "SCALE" in record.fields:
            file.line, scale = record.fields["SCALE"]
            if scale:
                entry.scale = checked_scale(file.number(scale))
            else:
                unscaled.append(file.line)
    file.line = None
    if unscaled:
        draft.notes[f"SCALE= has no value, first on line {unscaled[0]}"] = len(unscaled)


def _records(file: LabelFile) -> Iterator[_Record]:
    record = None
    for line in file.lines():
        key, equals, value = (part.strip() for part in line.rstrip(",;").partition("="))
        key = key.upper()
        if equals and key == "LM3":
            raise LabelsError(THREE_D)
        if equals and key == "LM":
            count, _, name = re.sub(r"\s", " ", value).partition(" ")
            fresh = _Record(file.line, [(file.whole_number(count), [])], {"ID": (file.line, name.strip())})
            if record:
                yield record
            record = fresh
        elif record is None or line.startswith("#"):
            continue
        elif equals and key == "POINTS":
            record.blocks.append((file.whole_number(value), []))
        elif equals:
            record.fields[key] = file.line, value
        elif not _OUTLINES & record.fields.keys():
            point = file.point(line)
            record.blocks[-1][1].append((math.nan, math.nan) if point == (-1, -1) else point)
    if record:
        yield record


def _sources(comment: str, count: int) -> list[Source]:
    words = comment.removeprefix(_PLACED_BY).split() if comment.startswith(_PLACED_BY) else []
    return [parse_source(word) for word in words] if len(words) == count else []


def write(labels: Labels, target: Target, *, missing: str = "NA") -> None:
    """`missing` stands for both numbers of a missing point: geomorph expects NA, and tpsDig -1."""
    images = [target.name(instance.image) for instance in labels.instances]
    identifiers = _identifiers(labels)
    if any(re.search(r"[\r\n]", text) for text in images + identifiers):
        raise LabelsError("a name has a line break in it.")
    scales = [labels.scale_of(instance) for instance in labels.instances]
    units = {scale.unit for scale in scales if scale}
    if units and not (all(scales) and len(units) == 1):
        target.notes.append("scales are left out: geomorph would mix units, as not every image has one alike")
        scales = [None] * len(scales)
    # geomorph takes a record's first line with "SCALE" in it for the scale, and with "ID" for the name.
    no_scale = "1" if any("SCALE" in text for text in images + identifiers) else ""

    with target.path.open("w", encoding="utf-8", newline="\n") as stream:
        for one, image, identifier, scale in zip(flip_y(labels).instances, images, identifiers, scales, strict=True):
            print(f"LM={len(one.points)}", file=stream)
            for y, x in one.points.tolist():
                print(as_number(x, missing), as_number(y, missing), file=stream)
            fields = {
                "SCALE": as_number(scale.per_pixel) if scale else no_scale,
                "ID": identifier,
                "IMAGE": image,
                "COMMENT": _PLACED_BY + " ".join(one.sources) if set(one.sources) != {Source.HAND} else "",
            }
            stream.writelines(f"{key}={value}\n" for key, value in fields.items() if value)
    target.notes.extend(mirror_notes(labels))
    marked = "" if missing == "NA" else ", negNA = TRUE"
    target.notes.append(f'in R, load it with geomorph::readland.tps(file, specID = "ID"{marked})')


def _identifiers(labels: Labels) -> list[str]:
    """A different ID for each object: its own name if that is enough, else one made from its image's."""
    names = [instance.name for instance in labels.instances]
    groups = labels.by_image()
    if len(set(names)) == len(names) and names != ["0"]:
        return names

    def from_image(instance: Instance) -> str:
        image = instance.image
        parts = image.path.stem, image.frame, instance.name if len(groups[image]) > 1 else None
        return "_".join(str(part) for part in parts if part is not None)

    names = [from_image(instance) for instance in labels.instances]
    if len(set(names)) == len(names):
        return names
    return [f"{name}_{number}" for number, name in enumerate(names, 1)]
