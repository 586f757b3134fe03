"""Writing TPS, shaped around the way that geomorph's `readland.tps` finds its keywords."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....arrays import Floats
from ....curves import between_anchors, semilandmarks
from ....errors import LabelsError
from ....labels import Curve, Instance, Labels, Landmarks, Scale, Source
from ...images import short_name
from ...tables import as_number
from ..axes import for_other_tool, is_any_turned
from ..mirror_images import mirror_notes
from ..target import Target
from ..values import numbered_names
from . import comment

_ON_LANDMARK = 1.0


def write(labels: Labels, target: Target, *, for_tpsdig: bool = False, upright: bool = False) -> None:
    """`for_tpsdig` writes missing points as -1, and curves and outlines with all the points that they have."""
    images = [target.name(instance.image) for instance in labels.instances]
    identifiers = identifiers_of(labels)
    if repeats := len(identifiers) - len(set(identifiers)):
        target.notes.append(f"your IDs are kept, though some repeat ({repeats:,})")
    if any(re.search(r"[\r\n]", text) for text in images + identifiers):
        raise LabelsError("a name has a line break in it.")
    has_scales = _has_scales(labels, target)
    # geomorph takes a record's first line with "SCALE" in it for the scale, and with "ID" for the name.
    needs_filler = not has_scales and any("SCALE" in text for text in images + identifiers)
    is_turned = is_any_turned(labels, target.headers)
    landmarks = labels.landmarks
    curves = sorted(landmarks.curves, key=lambda curve: curve.closed) if for_tpsdig else landmarks.curves
    converted = for_other_tool(labels, target.headers, upright=upright, y_up=True, need_images=target.need_images)

    with target.path.open("w", encoding="utf-8", newline="\n") as stream:
        for one, image, identifier in zip(converted.instances, images, identifiers, strict=True):
            scale = labels.scale_of(one)
            words, details = _comment(one, identifier, curves, landmarks)
            details.scale = scale if scale and (not has_scales or scale != Scale(scale.per_pixel)) else None
            details.upright = upright and is_turned
            details.unscaled = needs_filler
            fields = {
                "SCALE": as_number(scale.per_pixel) if scale and has_scales else "1" * needs_filler,
                "ID": identifier,
                "IMAGE": image,
                "COMMENT": comment.compose(words, one.sources, details),
            }
            stream.writelines(f"{line}\n" for line in _points(one, curves, landmarks, for_tpsdig))
            stream.writelines(f"{key}={value}\n" for key, value in fields.items() if value)

    traces = [(one, curve) for one in labels.instances for curve in curves if curve.name in one.traces]
    if not for_tpsdig and (changed := sum(not _is_ready(one, curve, landmarks) for one, curve in traces)):
        target.notes.append(
            f"traces are resampled to their curve's number of points, as geomorph needs ({changed:,}); "
            "the format tpsdig keeps them as they are"
        )
    if is_turned and not upright:
        target.notes.append("points lie on the stored pixels; for ml-morph, which turns photos, use the format mlmorph")
    target.notes.extend(mirror_notes(labels))
    options = ", negNA = TRUE" * for_tpsdig + ", readcurves = TRUE" * bool(curves)
    target.notes.append(f'in R, load it with geomorph::readland.tps(file, specID = "ID"{options})')


def _has_scales(labels: Labels, target: Target) -> bool:
    """Whether every record can have a SCALE."""
    scales = [labels.scale_of(instance) for instance in labels.instances]
    units = {scale.unit for scale in scales if scale}
    if len(units) == 1 and all(scale and scale.aspect == 1 for scale in scales):
        return True
    if units:
        target.notes.append(
            "scales are left out of SCALE=, and kept only in comments: geomorph needs one on every record, "
            "in one unit and for square pixels"
        )
    return False


def _points(one: Instance, curves: Sequence[Curve], landmarks: Landmarks, for_tpsdig: bool) -> Iterator[str]:
    def block(keyword: str, points: Floats) -> Iterator[str]:
        missing = "-1" if for_tpsdig else "NA"
        yield f"{keyword}={len(points)}"
        yield from (f"{as_number(x, missing)} {as_number(y, missing)}" for y, x in points.tolist())

    yield from block("LM", one.points)
    outlines = [curve for curve in curves if curve.closed and for_tpsdig]
    for keyword, group in (("CURVES", curves[: len(curves) - len(outlines)]), ("OUTLINES", outlines)):
        if group:
            yield f"{keyword}={len(group)}"
        for curve in group:
            as_it_is = curve.name in one.traces and (for_tpsdig or _is_ready(one, curve, landmarks))
            line = one.traces[curve.name].points if as_it_is else semilandmarks(one, curve, landmarks)
            # geomorph would take an end that is a landmark for a second point in the same place.
            yield from block("POINTS", line if for_tpsdig else line[between_anchors(curve)])


def _is_ready(one: Instance, curve: Curve, landmarks: Landmarks) -> bool:
    """Whether the trace already has the curve's number of points, and runs between its landmarks."""
    line = one.traces[curve.name].points
    ends = [(line[0], curve.start), *([] if curve.closed else [(line[-1], curve.end)])]
    gaps = [np.linalg.norm(point - one.points[landmarks.names.index(name)]) for point, name in ends if name]
    return len(line) == curve.count and not any(gap > _ON_LANDMARK for gap in gaps)


def _comment(
    one: Instance, identifier: str, curves: Sequence[Curve], landmarks: Landmarks
) -> tuple[str, comment.TpsDetails]:
    columns = {name: value for name, value in one.columns.items() if (name, value) != ("ID", identifier)}
    words = columns.pop("COMMENT") if columns.get("COMMENT", "\n").isprintable() else ""
    numbered: dict[str | None, str] = dict(zip(landmarks.names, numbered_names(len(landmarks)), strict=True))
    sources = [one.traces[curve.name].source if curve.name in one.traces else Source.HAND for curve in curves]
    return words, comment.TpsDetails(
        class_name=one.class_name,
        columns=columns,
        instance=one.name if _own_identifier(one) and one.name not in (identifier, "0") else "",
        curves=[replace(curve, start=numbered.get(curve.start), end=numbered.get(curve.end)) for curve in curves],
        trace_sources=sources if set(sources) - {Source.HAND} else [],
    )


def _own_identifier(instance: Instance) -> str:
    return next((value for name, value in instance.columns.items() if name.casefold() == "id"), "")


def identifiers_of(labels: Labels) -> list[str]:
    """The user's own IDs, and for the other objects ones that differ from all the rest."""
    own = [_own_identifier(instance) for instance in labels.instances]
    given = list(filter(None, own))
    others = [instance for instance, identifier in zip(labels.instances, own, strict=True) if not identifier]
    groups = labels.by_image()

    def from_image(instance: Instance) -> str:
        image = instance.image
        stem = short_name(image.path, with_suffix=False)
        parts = stem, image.frame, instance.name if len(groups[image]) > 1 else None
        return "_".join(str(part) for part in parts if part is not None)

    def are_fit(names: list[str]) -> bool:
        return len(set(names).difference(given)) == len(names)

    names = [instance.name for instance in others]
    if not are_fit(names) or names == ["0"]:
        names = list(map(from_image, others))
    while not are_fit(names):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    made = iter(names)
    return [identifier or next(made) for identifier in own]
