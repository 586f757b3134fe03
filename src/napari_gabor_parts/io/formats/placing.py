"""Laying a draft on its images: finding them, checking that the labels fit them, and converting to stored pixels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import ImageError, LabelsError, Remedy
from ...labels import ImageRef, Labels
from ..image_names import is_image_path
from ..images import ImageInfo
from .assembly import assemble
from .axes import STORED, Axes, Size, as_stored, flip_y, shown_size
from .draft import Draft
from .entry import Entry
from .shapes import read_pixel_boxes_as_points

_WHERE_ARE_THEY = Remedy("images", "Say where they are with {}.")
_WHICH_VIEW = Remedy(
    "orientation",
    "Choose upright or stored for {}.",
    (("Upright, as a browser shows it", "upright"), ("As stored, as napari and ImageJ show it", "stored")),
)
_MARGIN = 0.05
"""People guess a point just past the edge, by up to this share of the image."""
_ORIGIN_CORNER = 0.05
_IMAGEJ_UNCALIBRATED_DPI = 72
# Up to this share of objects may simply be cut by the edge. A sample tells, and spares opening every image.
_SHARE_CUT_BY_EDGE = 0.1
_OBJECTS_SAMPLED = 200


def lay_on_images(draft: Draft) -> Labels:
    """The labels in the stored pixels, with what was doubtful added to the draft's notes."""
    paths, notes = draft.images.locate(draft.image_names)
    draft.notes.update(dict.fromkeys(notes, 0))
    _check_found(draft, paths)
    _check_frames(draft, paths)
    _check_in_pixels(draft, paths)
    groups: dict[tuple[ImageRef, Axes], list[Entry]] = defaultdict(list)
    for entry in draft.entries:
        if entry.axes != STORED:
            groups[ImageRef(paths[entry.image], entry.frame), entry.axes].append(entry)
    left_out: set[Entry] = set()
    for (image, axes), entries in groups.items():
        info = draft.images.headers.if_any(image)
        if info and info.orientation > 1 and not axes.sure:
            axes = _view_of_tagged_image(entries, info, image.path, draft)
        try:
            _convert(entries, axes, image, draft)
        except LabelsError as error:
            draft.reject(error)
            left_out.update(entries)
    draft.entries = [entry for entry in draft.entries if entry not in left_out]
    read_pixel_boxes_as_points(draft)
    _check_inside(draft, paths)
    return assemble(draft, paths)


def _check_found(draft: Draft, paths: Mapping[str, Path]) -> None:
    missing = dict.fromkeys(name for name, path in paths.items() if not is_image_path(path))
    if not missing:
        return
    problem = f"{len(missing):,} of {len(paths):,} images not found, such as '{next(iter(missing))}'"
    needy = {entry for entry in draft.entries if entry.image in missing and _why_size_is_needed(entry.axes, draft)}
    if not needy:
        draft.notes[f"{problem}; say where their folder is"] = 0
        return
    cause = f"{problem}. {_why_size_is_needed(next(iter(needy)).axes, draft)}"
    if len(needy) == len(draft.entries):
        raise LabelsError(cause, _WHERE_ARE_THEY)
    draft.reject(LabelsError(cause, _WHERE_ARE_THEY if 2 * len(missing) > len(paths) else None))
    draft.entries = [entry for entry in draft.entries if entry not in needy]


def _why_size_is_needed(axes: Axes, draft: Draft) -> str:
    if axes.y_up and draft.need_images:
        return "y runs up from the bottom of each image, so its height is needed."
    return "The numbers are shares of each image's size, so that is needed." if axes.unit == "share" else ""


def _check_frames(draft: Draft, paths: Mapping[str, Path]) -> None:
    """A frame past the end shows that the labels are of another file, or that their numbers are not frames."""
    if not draft.images.search:  # A project's own file must open whole, whatever has become of its images.
        return
    names = {entry.image for entry in draft.entries if entry.frame}
    lengths = {name: info.frames for name in names if (info := draft.images.headers.if_any(ImageRef(paths[name])))}
    beyond = {entry: None for entry in draft.entries if (entry.frame or 0) >= lengths.get(entry.image, np.inf)}
    for name, frame in {entry.image: entry.frame for entry in beyond}.items():
        fault = f"it labels frame {frame}, counted from 0, but {paths[name].name} has only {lengths[name]:,}."
        draft.reject(LabelsError(fault))
    draft.entries = [entry for entry in draft.entries if entry not in beyond]


def _view_of_tagged_image(entries: Sequence[Entry], info: ImageInfo, path: Path, draft: Draft) -> Axes:
    """Whether the tool turned the image by its tag: as the user says, or the stated size, or the format's custom."""
    axes = entries[0].axes
    sizes = {True: shown_size(info), False: info.shape}
    fitting = [upright for upright, size in sizes.items() if axes.size and _is_resized_copy(axes.size, size)]
    if axes.size and not fitting:
        return axes  # It is refused for its size.
    if draft.orientation:
        upright = draft.orientation == "upright"
        # Some tools state the size of one view and show the other.
        stated = axes.size[::-1] if axes.size and upright not in fitting else axes.size
        return replace(axes, upright=upright, size=stated)
    if len(fitting) == 1:
        axes = replace(axes, upright=fitting[0])
    size = axes.size or sizes[bool(axes.upright)]
    fits_other_view = (not _lies_within(entry, size) and _lies_within(entry, size[::-1]) for entry in entries)
    if axes.upright is None or (axes.unit == "pixel" and any(fits_other_view)):
        doubt = "nothing says whether" if axes.upright is None else "the points leave it in doubt whether"
        raise LabelsError(
            f"{path.name} has an EXIF or rotation tag that turns it, and {doubt} it was labelled upright or as stored.",
            _WHICH_VIEW,
        )
    if len(fitting) != 1:
        view = "upright" if axes.upright else "as stored"
        draft.notes[f"images with an EXIF or rotation tag are taken as labelled {view}, as is usual in this format"] = 0
    return axes


def _convert(entries: Sequence[Entry], axes: Axes, image: ImageRef, draft: Draft) -> None:
    """Move the objects that one tool placed on one image to its stored pixels."""
    headers = draft.images.headers
    try:
        info = headers.of(image) if _why_size_is_needed(axes, draft) else headers.if_any(image)
    except ImageError as error:
        raise LabelsError(f"{_why_size_is_needed(axes, draft)} {error}") from error
    is_turned = info is not None and info.orientation > 1 and axes.upright
    size = (shown_size(info) if is_turned else info.shape) if info else (0, 0)
    to_pixels = np.array(size, float) if axes.unit == "share" else None
    if info and axes.unit == "calibrated":
        to_pixels = _pixels_in_unit(np.concatenate([entry.all_points for entry in entries]), info, image.path)
        if to_pixels is not None:
            draft.notes[f"x and y are in inches, and are turned into pixels at the image's {to_pixels[1]:g} dpi"] += 1
    resizing = _resizing(axes.size, size, image.path, draft) if info and axes.size and axes.size != size else None

    def to_stored(points: Floats) -> Floats:
        if to_pixels is not None:
            points = points * to_pixels
        if axes.from_corner:
            points = points - 0.5
        if resizing is not None:
            points = (points + 0.5) * resizing - 0.5
        if axes.y_up:
            points = flip_y(points, size[0])
        return as_stored(points, info) if info and is_turned else points

    if to_pixels is not None or resizing is not None or axes.from_corner or axes.y_up or is_turned:
        for entry in entries:
            entry.move(to_stored)
            if entry.scale and resizing is not None:
                entry.scale = replace(entry.scale, per_pixel=entry.scale.per_pixel / resizing[1])


def _resizing(stated: Size, size: Size, path: Path, draft: Draft) -> Floats:
    """(2,) the image's size over the one that the labels were made on. Raises if it has another shape."""
    before, now = (f"{cols} x {rows}" for rows, cols in (stated, size))
    if not _is_resized_copy(stated, size):
        raise LabelsError(
            f"the labels were made on an image of {before}, but {path.name} is {now}. "
            "It has been cropped, turned or stretched since, or is another image."
        )
    draft.notes[f"labels that were made on images of {before} are scaled to their size now, {now}"] += 1
    return np.divide(size, stated)


def _is_resized_copy(size: Size, other: Size) -> bool:
    """Whether one factor takes the larger to the smaller, but for rounding."""
    small, large = sorted((size, other), key=max)
    return bool((np.abs(np.multiply(large, max(small) / max(large)) - small) <= 1).all())


def _pixels_in_unit(points: Floats, info: ImageInfo, path: Path) -> Floats | None:
    """(2,) the pixels in one unit of what ImageJ measured on this image, or None if it measured in pixels."""
    if info.dpi and round(info.dpi[1]) != _IMAGEJ_UNCALIBRATED_DPI:
        fits = (np.abs(points) * info.dpi <= np.multiply(info.shape, 1 + _MARGIN)).all()
        return np.array(info.dpi) if fits else None
    if info.pixel_size and not _are_clicks(points):
        raise LabelsError(
            f"{path.name} has a pixel size, so x and y may be real lengths and not pixels. "
            "Save the points as ImageJ ROIs, which are always in pixels."
        )
    return None


def _check_in_pixels(draft: Draft, paths: Mapping[str, Path]) -> None:
    """Refuse another tool's labels if every object crowds the origin of its image."""
    entry = None
    for entry, info in _sample(draft.entries, draft, paths):
        points = _extent(entry)
        is_near = (np.abs(points) < _ORIGIN_CORNER * min(entry.axes.size or info.shape)).all()
        if entry.axes.unit == "share" or len(points) < 2 or _are_clicks(points) or not is_near:
            return
        if entry.axes.unit == "calibrated" and _pixels_in_unit(points, info, paths[entry.image]) is not None:
            return
    if entry is None:
        return
    fault = (
        f"every object lies in the very corner of its image, as on {entry.image}, so x and y are not pixels. "
        "They may be calibrated lengths, shares of the image's size or aligned shapes"
    )
    if entry.axes != STORED and entry.axes.on_images:
        raise LabelsError(f"{fault}. Save the points in pixels.")
    draft.notes[fault] = 0


def _check_inside(draft: Draft, paths: Mapping[str, Path]) -> None:
    """Labels on a resized copy of their images would still train a model, and a bad one."""
    sample = list(_sample([entry for entry in draft.entries if not entry.has_predictions], draft, paths))
    astray = [entry for entry, info in sample if (np.abs(entry.points / info.shape - 0.5) > 0.5 + _MARGIN).any()]
    if len(astray) > _SHARE_CUT_BY_EDGE * len(sample):
        name = paths[astray[0].image].name
        draft.notes[
            f"some objects have points well outside their image, such as {name}; check its size, and x and y"
        ] = 0


def _sample(entries: Sequence[Entry], draft: Draft, paths: Mapping[str, Path]) -> Iterator[tuple[Entry, ImageInfo]]:
    """Some of the objects, evenly spread, with the headers of their images."""
    for entry in entries[:: len(entries) // _OBJECTS_SAMPLED + 1]:
        if not entry.is_empty and (info := draft.images.headers.if_any(ImageRef(paths[entry.image], entry.frame))):
            yield entry, info


def _lies_within(entry: Entry, size: Size) -> bool:
    return bool((_extent(entry) <= np.multiply(size, 1 + _MARGIN)).all())


def _extent(entry: Entry) -> Floats:
    return entry.all_points if entry.placed or entry.traces or entry.box is None else entry.box


def _are_clicks(points: Floats) -> bool:
    """Measured without calibration, clicked points fall on whole or half pixels."""
    return not (points % 0.5).any()
