"""Fitting a draft to its images: finding them, checking the labels against them, and converting to stored pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...errors import ImageError, LabelsError, Remedy
from ...labels import ImageRef
from ..image_names import is_image_path
from ..images import ImageInfo
from ..tables import grouped
from .draft import STORED, Axes, Draft, Entry, Size
from .target import NEEDS_HEIGHT, flip_y

_WHICH_VIEW = Remedy(
    "orientation",
    "Choose upright or stored for {}.",
    (("Upright, as a browser shows it", "upright"), ("As stored, as napari and ImageJ show it", "stored")),
)
# As fractions of the image: how far people place points past its edge, and the corner that holds calibrated lengths.
_MARGIN = 0.05
_ORIGIN_CORNER = 0.05
_IMAGEJ_UNCALIBRATED_DPI = 72
_FRACTION_CUT_BY_EDGE = 0.1  # of the objects
_OBJECTS_SAMPLED = 200  # so that the checks need not open every image


def place_on_images(draft: Draft) -> dict[str, Path]:
    """Convert the draft's objects to stored pixels, and return the path of each image."""
    names = dict.fromkeys([entry.image for entry in draft.entries] + [name for name, _ in draft.scales])
    paths, notes = draft.images.locate(list(names))
    draft.notes.update(dict.fromkeys(notes, 0))
    _check_found(draft, paths)
    _check_in_pixels(draft, paths)
    groups = grouped(draft.entries, lambda entry: (ImageRef(paths[entry.image], entry.frame), entry.axes))
    draft.entries = []
    for (image, axes), entries in groups.items():
        info = draft.images.headers.get(image) if image.frame or axes != STORED else None
        if info and info.orientation > 1 and not axes.sure:
            axes = _choose_view(entries, info, image.path, draft)
        try:
            # A project's own file is read without `search`, and must open whole even if its images have changed.
            if info and (image.frame or 0) >= info.frames and draft.images.search:
                fault = (
                    f"it labels frame {image.frame}, counted from 0, but {image.path.name} has only {info.frames:,}."
                )
                raise LabelsError(fault)
            if axes != STORED:
                _convert(entries, axes, image, draft)
            draft.entries += entries
        except LabelsError as error:
            draft.reject(error)
    # Labels of a resized copy of their images would still train a model, and a bad one.
    sample = _sample([entry for entry in draft.entries if not entry.has_predictions], draft, paths)
    outside = [entry for entry, info in sample if (np.abs(entry.points / info.shape - 0.5) > 0.5 + _MARGIN).any()]
    if len(outside) > _FRACTION_CUT_BY_EDGE * len(sample):
        name = paths[outside[0].image].name
        draft.notes[f"some points lie well outside their image, such as {name}; check its size, and x and y"] = 0
    if films := [entry.image for entry, info in sample if entry.frame is None and info.time_points > 1]:
        draft.notes[f"objects with no frame number are put in the first frame, as in {films[0]}"] = 0
    return paths


def _check_found(draft: Draft, paths: Mapping[str, Path]) -> None:
    missing = dict.fromkeys(name for name, path in paths.items() if not is_image_path(path))
    if not missing:
        return
    if _is_shifted_counter(list(paths), list(missing), draft):
        raise LabelsError("it only numbers its records, and the images' numbers are off by one. Name each one's image.")
    problem = f"{len(missing):,} of {len(paths):,} images not found, such as '{next(iter(missing))}'"
    unplaced = {entry for entry in draft.entries if entry.image in missing and _why_size_is_needed(entry.axes, draft)}
    if not unplaced:
        draft.notes[f"{problem}; say where their folder is"] = 0
        return
    remedy = Remedy("images", "Say where they are with {}.") if 2 * len(missing) > len(paths) else None
    error = LabelsError(f"{problem}. {_why_size_is_needed(next(iter(unplaced)).axes, draft)}", remedy)
    draft.entries = [entry for entry in draft.entries if entry not in unplaced]
    if not draft.entries:
        raise error
    draft.reject(error)


def _is_shifted_counter(names: list[str], missing: list[str], draft: Draft) -> bool:
    """Whether the names count from 0 and the images from 1, or the reverse, so each would get its neighbour's."""
    numbers = list(map(str, range(len(names) + 1)))
    if names == numbers[:-1]:
        return "0" in missing and len(missing) < len(names)
    return names == numbers[1:] and names[-1] in missing and draft.images.find("0") is not None


def _why_size_is_needed(axes: Axes, draft: Draft) -> str:
    if axes.y_up and draft.need_images:
        return NEEDS_HEIGHT
    return "The numbers are fractions of each image's size, so that is needed." if axes.unit == "fraction" else ""


def _choose_view(entries: Sequence[Entry], info: ImageInfo, path: Path, draft: Draft) -> Axes:
    """Settle whether the tool rotated the image by its tag: by the option, the stated size or the format's custom."""
    axes = entries[0].axes
    sizes = {True: info.upright_shape, False: info.shape}
    fitting = [upright for upright, size in sizes.items() if axes.size and _is_resized_copy(axes.size, size)]
    if axes.size and not fitting:
        return axes  # `_convert` refuses it for its size.
    if draft.orientation:
        upright = draft.orientation == "upright"
        # Some tools state the size of one view and show the other.
        return replace(axes, upright=upright, size=axes.size if upright in fitting else axes.size and axes.size[::-1])
    if len(fitting) == 1:
        axes = replace(axes, upright=fitting[0])
    size = axes.size or sizes[bool(axes.upright)]
    fits_other = any(not _fit(entry.all_points, size) and _fit(entry.all_points, size[::-1]) for entry in entries)
    if axes.upright is None or (axes.unit == "pixel" and fits_other):
        fault = f"{path.name} has an EXIF or rotation tag, and it is unclear if it was labelled upright or as stored."
        raise LabelsError(fault, _WHICH_VIEW)
    if len(fitting) != 1:
        view = "upright" if axes.upright else "as stored"
        draft.notes[f"images with an EXIF or rotation tag are taken as labelled {view}, as is usual in this format"] = 0
    return axes


def _convert(entries: Sequence[Entry], axes: Axes, image: ImageRef, draft: Draft) -> None:
    """Move the objects on one image to its stored pixels."""
    reason = _why_size_is_needed(axes, draft)
    try:
        info = draft.images.headers.require(image) if reason else draft.images.headers.get(image)
    except ImageError as error:
        raise LabelsError(f"{reason} {error}") from error
    size = (info.upright_shape if axes.upright else info.shape) if info else (0, 0)
    to_pixels = np.array(size, float) if axes.unit == "fraction" else None
    if info and axes.unit == "calibrated":
        to_pixels = _pixels_in_unit(np.concatenate([entry.all_points for entry in entries]), info, image.path)
        if to_pixels is not None:
            draft.notes[f"x and y are in inches, and are converted at the image's {to_pixels[1]:g} dpi"] += 1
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
        return info.to_stored(points) if info and axes.upright else points

    for entry in entries:
        entry.move(to_stored)
        if entry.scale and resizing is not None:
            entry.scale = replace(entry.scale, per_pixel=entry.scale.per_pixel / resizing[1])


def _resizing(stated: Size, size: Size, path: Path, draft: Draft) -> Floats:
    """(2,) the image's size over the size that the labels were made on. Raises if their proportions differ."""
    before, now = (f"{cols} x {rows}" for rows, cols in (stated, size))
    if not _is_resized_copy(stated, size):
        raise LabelsError(
            f"the labels were made on an image of {before}, but {path.name} is {now}. "
            "It has been cropped, rotated or stretched since, or is another image."
        )
    draft.notes[f"labels that were made on images of {before} are scaled to their size now, {now}"] += 1
    return np.divide(size, stated)


def _is_resized_copy(size: Size, other: Size) -> bool:
    small, large = sorted((size, other), key=max)
    return bool((np.abs(np.multiply(large, max(small) / max(large)) - small) <= 1).all())


def _pixels_in_unit(points: Floats, info: ImageInfo, path: Path) -> Floats | None:
    """(2,) the pixels in one unit of what ImageJ measured on this image, or None if it measured in pixels."""
    if info.dpi and round(info.dpi[1]) != _IMAGEJ_UNCALIBRATED_DPI:
        return np.array(info.dpi) if _fit(np.abs(points) * info.dpi, info.shape) else None
    if info.pixel_size and (points % 0.5).any():  # Clicks in pixels fall on whole or half numbers.
        raise LabelsError(
            f"{path.name} has a pixel size, so x and y may be real lengths and not pixels. "
            "Save the points as ImageJ ROIs, which are always in pixels."
        )
    return None


def _check_in_pixels(draft: Draft, paths: Mapping[str, Path]) -> None:
    """Refuse another tool's labels if every object has fractional points close to the origin."""
    entry = None
    for entry, info in _sample(draft.entries, draft, paths):
        points = entry.all_points
        is_near = (np.abs(points) < _ORIGIN_CORNER * min(entry.axes.size or info.shape)).all()
        if entry.axes.unit == "fraction" or len(points) < 2 or not (is_near and (points % 0.5).any()):
            return
        if entry.axes.unit == "calibrated" and _pixels_in_unit(points, info, paths[entry.image]) is not None:
            return
    if entry:
        fault = (
            f"every object lies in the very corner of its image, as on {entry.image}, so x and y are not pixels. "
            "They may be calibrated lengths, fractions of the image's size or aligned shapes"
        )
        if entry.axes != STORED and entry.axes.on_images:
            raise LabelsError(f"{fault}. Save the points in pixels.")
        draft.notes[fault] = 0


def _sample(entries: Sequence[Entry], draft: Draft, paths: Mapping[str, Path]) -> list[tuple[Entry, ImageInfo]]:
    """Some of the objects, evenly spread, with the headers of their images."""
    chosen = [entry for entry in entries[:: len(entries) // _OBJECTS_SAMPLED + 1] if not entry.is_empty]
    headers = {entry: draft.images.headers.get(ImageRef(paths[entry.image], entry.frame)) for entry in chosen}
    return [(entry, info) for entry, info in headers.items() if info]


def _fit(points: Floats, size: Size) -> bool:
    return bool((points <= np.multiply(size, 1 + _MARGIN)).all())
