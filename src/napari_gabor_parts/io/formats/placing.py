"""Laying a draft on its images: finding them, and converting to their stored pixels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import ImageError, LabelsError, Remedy
from ...labels import ImageRef, Labels, Source
from ..image_names import is_image_path
from ..images import ImageInfo
from . import evidence
from .assembly import assemble
from .axes import STORED, Axes, as_stored, flip_y, shown_size
from .draft import Draft
from .entry import Entry

WHERE_ARE_THEY = Remedy("images", "Say where they are with {}.")
_ON_TAGGED = "on pictures with an EXIF or rotation tag"

# Up to this share of objects may simply be cut by the edge. A sample tells, and spares opening every image.
_ODD_SHARE = 0.1
_OBJECTS_JUDGED = 200


def lay_on_images(draft: Draft) -> Labels:
    """The labels in the stored pixels, with what was doubtful added to the draft's notes."""
    paths, notes = draft.pictures.locate(draft.images)
    draft.notes.update(dict.fromkeys(notes, 0))
    _check_found(draft, paths)
    _turn_stated_sizes(draft, paths)
    groups: dict[tuple[ImageRef, Axes], list[Entry]] = defaultdict(list)
    for entry in draft.entries:
        if entry.axes != STORED:
            groups[ImageRef(paths[entry.image], entry.frame), entry.axes].append(entry)
    infos = {image: draft.pictures.headers.if_any(image) for image, _ in groups}
    verdicts = {key: _verdicts(entries, infos[key[0]]) for key, entries in groups.items()}
    # One tool made the file, so what some pictures prove holds for those that prove nothing.
    overall = set().union(*verdicts.values())

    _check_in_pixels(draft, paths)
    left_out: set[Entry] = set()
    for (image, axes), entries in groups.items():
        proved = verdicts[image, axes] or (set() if axes.sure else overall)
        if len(proved) == 1:
            axes = replace(axes, upright=True in proved, sure=True)
        try:
            _convert(entries, axes, image, draft)
        except LabelsError as error:
            draft.reject(error)
            left_out.update(entries)
    draft.entries = [entry for entry in draft.entries if entry not in left_out]
    labels = assemble(draft, paths)
    _check_inside(labels, draft)
    return labels


def _check_found(draft: Draft, paths: Mapping[str, Path]) -> None:
    missing = [name for name, path in paths.items() if not is_image_path(path)]
    if not missing:
        return
    problem = f"{len(missing):,} of {len(paths):,} images not found, such as '{missing[0]}'"
    lost = set(missing)
    needy = {entry for entry in draft.entries if entry.image in lost and _why_size_is_needed(entry.axes, draft)}
    if not needy:
        draft.notes[f"{problem}; say where their folder is"] = 0
        return
    cause = f"{problem}. {_why_size_is_needed(next(iter(needy)).axes, draft)}"
    if len(needy) == len(draft.entries):
        raise LabelsError(cause, WHERE_ARE_THEY)
    draft.reject(LabelsError(cause, WHERE_ARE_THEY if 2 * len(missing) > len(paths) else None))
    draft.entries = [entry for entry in draft.entries if entry not in needy]


def _turn_stated_sizes(draft: Draft, paths: Mapping[str, Path]) -> None:
    """Some tools state a picture's size as it is stored and show it turned, or the reverse. The points then tell."""
    stated = {}
    for entry in draft.entries:
        if entry.axes.size and entry.axes.unit == "pixel" and not entry.axes.sure:
            info = draft.pictures.headers.if_any(ImageRef(paths[entry.image], entry.frame))
            if info and shown_size(info) != info.shape:
                stated[entry] = entry.axes.size
    astray = sum(not evidence.lies_within(entry, size) for entry, size in stated.items())
    if astray > _ODD_SHARE * len(stated) and all(evidence.lies_within(one, size[::-1]) for one, size in stated.items()):
        for entry, size in stated.items():
            entry.axes = replace(entry.axes, size=size[::-1])
        draft.notes[f"{_ON_TAGGED}, points fit the stated size only with its sides swapped"] = 0


def _why_size_is_needed(axes: Axes, draft: Draft) -> str:
    if axes.y_up and draft.need_images:
        return "y runs up from the bottom of each image, so its height is needed."
    return "The numbers are shares of each image's size, so that is needed." if axes.unit == "share" else ""


def _verdicts(entries: Sequence[Entry], info: ImageInfo | None) -> set[bool]:
    found = (evidence.shows_upright(entry, info) for entry in entries if info)
    return {verdict for verdict in found if verdict is not None}


def _convert(entries: Sequence[Entry], axes: Axes, image: ImageRef, draft: Draft) -> None:
    """Move the objects that one tool placed on one picture to its stored pixels."""
    headers = draft.pictures.headers
    try:
        info = headers.of(image) if _why_size_is_needed(axes, draft) else headers.if_any(image)
    except ImageError as error:
        raise LabelsError(f"{_why_size_is_needed(axes, draft)} {error}") from error
    is_turned = info is not None and info.orientation > 1 and axes.upright
    size = (shown_size(info) if is_turned else info.shape) if info else None
    to_pixels = None
    resizing = None
    if info and size:
        _note_turn(info, axes, draft)
        if axes.unit == "share":
            to_pixels = np.array(size, float)
        elif axes.unit == "calibrated":
            to_pixels = _calibration(entries, info, image.path, draft)
        if axes.size and axes.size != size:
            resizing = evidence.resizing(axes.size, size, image.path)
            sizes = f"{evidence.in_words(axes.size)} are scaled to their size now, {evidence.in_words(size)}"
            draft.notes[f"labels that were made on pictures of {sizes}"] += 1

    def to_stored(points: Floats) -> Floats:
        if to_pixels is not None:
            points = points * to_pixels
        if axes.from_corner:
            points = points - 0.5
        if resizing is not None:
            points = (points + 0.5) * resizing - 0.5
        if axes.y_up:
            points = flip_y(points, size[0] if size else 0)
        return as_stored(points, info) if info and is_turned else points

    if to_pixels is not None or resizing is not None or axes.from_corner or axes.y_up or is_turned:
        for entry in entries:
            entry.move(to_stored)
            if entry.scale and resizing is not None:
                entry.scale = replace(entry.scale, per_pixel=entry.scale.per_pixel / resizing[1])


def _note_turn(info: ImageInfo, axes: Axes, draft: Draft) -> None:
    if info.orientation > 1 and not axes.sure:
        view = "as the tag turns them" if axes.upright else "as stored; check them, for some tools turn them"
        draft.notes[f"{_ON_TAGGED}, points are taken to lie on the pixels {view}"] = 0


def _calibration(entries: Sequence[Entry], info: ImageInfo, path: Path, draft: Draft) -> Floats | None:
    dpi = evidence.pixels_in_unit(np.concatenate([entry.all_points for entry in entries]), info, path)
    if dpi is not None:
        draft.notes[f"x and y are in inches, and are turned into pixels at the picture's {dpi[1]:g} dpi"] += 1
    return dpi


def _check_in_pixels(draft: Draft, paths: Mapping[str, Path]) -> None:
    """Refuse another tool's labels if every object crowds the origin of its picture."""
    judged = []
    for entry in draft.entries[:: len(draft.entries) // _OBJECTS_JUDGED + 1]:
        image = ImageRef(paths[entry.image], entry.frame)
        if entry.is_empty or not (info := draft.pictures.headers.if_any(image)):
            continue
        if entry.axes.unit == "share" or not evidence.crowds_origin(entry, entry.axes.size or info.shape):
            return
        if entry.axes.unit == "calibrated" and evidence.pixels_in_unit(entry.all_points, info, image.path) is not None:
            return
        judged.append(entry)
    if not judged:
        return
    fault = (
        f"every object lies in the very corner of its picture, as on {judged[0].image}, so x and y are not pixels. "
        "They may be calibrated lengths, shares of the picture's size or aligned shapes"
    )
    if judged[0].axes != STORED and judged[0].axes.on_pictures:
        raise LabelsError(f"{fault}. Save the points in pixels.")
    draft.notes[fault] = 0


def _check_inside(labels: Labels, draft: Draft) -> None:
    """Labels on a resized copy of their images would still train a model, and a bad one."""
    astray = []
    judged = 0
    for one in labels.instances[:: len(labels.instances) // _OBJECTS_JUDGED + 1]:
        by_hand = [index for index in one.placed if one.sources[index] is Source.HAND]
        info = draft.pictures.headers.if_any(one.image) if by_hand else None
        judged += info is not None
        if info and (np.abs(one.points[by_hand] / info.shape - 0.5) > 0.5 + evidence.MARGIN).any():
            astray.append(one.image.path.name)
    if len(astray) > _ODD_SHARE * judged:
        note = f"some objects have points well outside their image, such as {astray[0]}; check its size, and x and y"
        draft.notes[note] = 0
