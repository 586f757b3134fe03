"""The table of scales: a row for each image, with `image`, `units_per_pixel` and `unit`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import LabelsError
from ..io.atomic import replacing
from ..io.formats import recognise
from ..io.formats.draft import YAxis
from ..io.formats.values import checked_scale, parse_unit
from ..io.image_names import ImageFinder, ImageIndex, PathLike, absolute, name_in
from ..io.images import MICROMETRES
from ..io.input_file import InputFile
from ..io.label_files import import_labels
from ..io.provenance import Manifest
from ..io.tables import as_number, as_text, column_key, write_table
from ..io.workbooks import open_table
from ..labels import ImageRef, Labels, Scale

# Headings by their `column_key`, as of "mm per pixel", "Scale (µm/px)" and ImageJ's "pixels/mm".
_PER = r"(?:_per_|_?/_?)"
_VALUE_HEADING = re.compile(
    rf"(?:scale_?)?[(\[]?(?:(?P<unit>\w+?){_PER}(?:pixel|px)|(?:pixels?|px){_PER}(?P<inverse_unit>\w+))[)\]]?"
)


def read_scales(
    path: PathLike,
    *,
    images: PathLike | None = None,
    among: Iterable[Path] | None = None,
    y_axis: YAxis | None = None,
    skip_bad: bool = False,
) -> dict[ImageRef, Scale]:
    """Read a table of scales, or take the scales from a file of labels.

    Parameters
    ----------
    path : path
        A row with no value is left out. A heading such as ``mm_per_pixel`` or ``pixels/mm`` gives the unit too.
    images : path, optional
        The folder of the images, if they are not beside the file or in its sub-folders.
    among : paths, optional
        Match the table's names to these images, and not to files on disk.
    y_axis, skip_bad : optional
        As in `read_labels`.
    """
    file = open_table(absolute(path), lambda sheet: sheet.has_header(_is_header))
    with file.reading():
        if file.path.is_file() and file.has_header(_is_header):
            return _read_table(file, images, among)
        if file.path.is_file() and file.has_header(_mentions_scale) and not recognise(file):
            raise LabelsError("a table of scales has the columns image, units_per_pixel and unit.")
    return scales_in(import_labels(path, images=images, y_axis=y_axis, skip_bad=skip_bad).labels)


def has_scale_column(path: Path) -> bool:
    """Whether a table has a column of images and one such as `mm_per_pixel`."""
    return open_table(path, lambda sheet: sheet.has_header(_is_header)).has_header(_is_header)


def scales_in(labels: Labels) -> dict[ImageRef, Scale]:
    """The scale of each image that has one, or else that of one of its objects."""
    return {found.image: found.scale for found in labels.instances if found.scale} | dict(labels.scales)


def scale_for(scales: Mapping[ImageRef, Scale], image: ImageRef) -> Scale | None:
    """An image's scale in a table. A row with no frame holds for every frame of its file."""
    return scales.get(image) or scales.get(ImageRef(image.path))


def write_scales(scales: Mapping[ImageRef, Scale | None], path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table of scales, with an empty value for None.

    Without `overwrite`, it replaces only a file that it wrote and that nobody has changed.
    """
    path = absolute(path)
    manifest = check_output(path, overwrite=overwrite)
    width = 4 if any(image.frame is not None for image in scales) else 3
    rows = [["image", "units_per_pixel", "unit", "frame"]]
    for image, scale in scales.items():
        cells = [as_number(scale.per_pixel), as_text(scale.unit)] if scale else ["", ""]
        rows.append([name_in(path.parent, image.path), *cells, as_number(image.frame)])
    with replacing(path, make_folder=True) as scratch:
        write_table(scratch, (row[:width] for row in rows))
    manifest.sign(path)


def check_output(path: Path, *, overwrite: bool) -> Manifest:
    """Raise if a table of scales written to `path` might replace something that a person made or edited."""
    manifest = Manifest(path.parent, "ruler", overwrite=overwrite)
    manifest.check(path, "may hold scales that were typed in")
    return manifest


def _value_key(keys: Iterable[str]) -> re.Match[str] | None:
    return next(filter(None, map(_VALUE_HEADING.fullmatch, keys)), None)


def _is_header(keys: list[str]) -> bool:
    return "image" in keys and bool(_value_key(keys)) and not any(re.search(r"(^|_)x(_min)?$", key) for key in keys)


def _mentions_scale(keys: list[str]) -> bool:
    return not {"scale", "pixel_size", "dpi"}.isdisjoint(keys) or bool(_value_key(keys))


def _unit(heading: re.Match[str], cell: str) -> str:
    """The unit of length in a value's heading, or else in its row's `cell`. The two must agree."""
    stated = heading["unit"] or heading["inverse_unit"]
    ratio = _VALUE_HEADING.fullmatch(column_key(cell))
    own = parse_unit(ratio["unit"] or ratio["inverse_unit"] if ratio else cell)
    unit = own if stated in ("unit", "units") else stated
    is_inverted = ratio and bool(ratio["unit"]) != bool(heading["unit"])
    if is_inverted or len({MICROMETRES.get(own), MICROMETRES.get(unit)} - {None}) > 1:
        raise LabelsError(f"the unit '{cell}' contradicts the heading '{heading[0]}'.")
    return unit


def _read_table(file: InputFile, images: PathLike | None, among: Iterable[Path] | None) -> dict[ImageRef, Scale]:
    rows = []
    for row in file.table(_is_header)[1]:
        key = _value_key(row)
        if key is None or row[key[0]].casefold() == "not read" or (value := file.optional_number(row[key[0]])) is None:
            continue
        if "image" not in row:
            raise LabelsError("this row has a scale but no image.")
        per_pixel = 1 / value if key["inverse_unit"] and value else value
        scale = checked_scale(per_pixel, _unit(key, row.get("unit", "")))
        rows.append((file.line, row["image"], file.frame(row.get("frame")), scale))

    index = ImageIndex(among or ())
    found = ImageFinder(file.path.parent, images).find_all(row[1] for row in rows if among is None)
    scales: dict[ImageRef, Scale] = {}
    for file.line, name, frame, scale in rows:
        paths = [found[name]] if among is None else index.candidates(name, file.path.parent)
        if len(paths) > 1:
            raise LabelsError(f"'{name}' could be {paths[0]} or {paths[1]}. Give its folder and its suffix too.")
        if paths and scales.setdefault(ImageRef(paths[0], frame), scale) != scale:
            raise LabelsError(f"{name} has two different scales.")
    return scales
