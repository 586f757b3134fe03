"""A CSV with a row for each specimen, as in MorphoJ and ml-morph: its name, then x and y of each landmark."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from ...errors import LabelsError, Remedy
from ...labels import Instance, Labels, Source
from .. import tables
from ..image_names import is_file_name
from ..images import VIDEO_SUFFIXES
from ..input_file import THREE_D, InputFile
from ..tables import as_number, as_text, column_key, from_text
from .draft import Axes, Draft, numbered_name, numbered_names
from .target import Target, mirror_notes
from .values import OWN, own_headings, own_name, scale_in_row

_AXIS = rf"(?P<axis>[xyz]|{'|'.join(tables.VISIBILITY)})"
_HEADINGS = [
    re.compile(pattern + r"(?: ?\((?:px|pixels?)\))?", re.IGNORECASE | re.DOTALL)
    for pattern in (
        r"(?P<name>.+)[_. ](?P<axis>[xyz])",
        rf"{_AXIS}[_. ]?(?P<number>\d{{1,5}})",
        r"(?P<axis>[xyz])[_. ](?P<name>.+?)",
        rf"(?P<name>.+)[_. ]{_AXIS}",
        rf"(?P<name>.*\d){_AXIS}",
    )
]
# Columns of specimen and microscope logs that also come in x and y.
_NOT_LANDMARKS = re.compile(r"(?i)(.*[_. ])?(min|max|size|offset|res|resolution|spacing|stage|pixels?|dpi|utm|gps|var)")
_UPRIGHT = "upright_image"
_ID_HEADINGS = ("id", "specimen", "name", "label")
_FRAME_HEADINGS = ("frame", "frame_number", "frame_index", "frame_idx")
_OURS = ("image", _UPRIGHT, "class", "placed_by", "units_per_pixel", "unit", "pixel_aspect")
_FEWEST_VALUES = 4
_CELLS_TRIED = 50


@dataclass(frozen=True)
class _Layout:
    """The columns of each landmark's x, y and perhaps flag of visibility, "v"; and the other columns, by heading."""

    landmarks: dict[str, dict[str, int]]
    others: dict[str, int]
    has_header: bool = True


def matches(file: InputFile) -> bool:
    return _find_layout(file.head) is not None


def _find_layout(rows: Iterable[list[str]]) -> tuple[list[str], _Layout] | None:
    """The header, or the first row of a table that has none. Numbers under any other header are something else."""
    is_headed = False
    for row in rows:
        if layout := _headed_layout(row) or _bare_layout(row):
            return None if is_headed and not layout.has_header else (row, layout)
        is_headed |= sum(map(bool, row)) >= _FEWEST_VALUES
    return None


def _coordinate(heading: str) -> tuple[str, str] | None:
    """The landmark and the axis that a heading names."""
    found = next(filter(None, (form.fullmatch(from_text(heading)) for form in _HEADINGS)), None)
    if not found or heading.startswith(OWN):
        return None
    return found.groupdict().get("name") or numbered_name(int(found["number"])), found["axis"][0].lower()


def _headed_layout(row: list[str]) -> _Layout | None:
    landmarks: dict[str, dict[str, int]] = {}
    for column, cell in enumerate(row):
        if coordinate := _coordinate(cell):
            landmarks.setdefault(coordinate[0], {}).setdefault(coordinate[1], column)
    landmarks = {name: axes for name, axes in landmarks.items() if axes.keys() != {"v"}}
    taken = {row[column] for axes in landmarks.values() for column in axes.values()}
    others = {cell: row.index(cell) for cell in dict.fromkeys(row) if cell not in taken}
    points = [name for name, axes in landmarks.items() if {"x", "y"} <= axes.keys()]
    if not others or len(points) < 2 or all(map(_NOT_LANDMARKS.fullmatch, points)):
        return None
    if set(landmarks) == set(numbered := numbered_names(len(landmarks))):
        landmarks = {name: landmarks[name] for name in numbered}
    return _Layout(landmarks, others)


def _bare_layout(row: list[str]) -> _Layout | None:
    """For a row of a name and numbers, or for headings that only count the numbers."""
    values = row[1 : max((column + 1 for column, cell in enumerate(row) if cell), default=0)]
    counted = all(re.fullmatch(r"(?i)(rawcoord|coord|v|x)\d+", cell) for cell in values)
    if len(values) < _FEWEST_VALUES or len(values) % 2 or not (counted or all(map(tables.looks_numeric, values))):
        return None
    names = numbered_names(len(values) // 2)
    landmarks = {name: {"x": 2 * index + 1, "y": 2 * index + 2} for index, name in enumerate(names)}
    return _Layout(landmarks, {row[0] if counted else "first column": 0}, has_header=counted)


def read(file: InputFile, draft: Draft) -> None:
    rows = file.rows()
    if (found := _find_layout(rows)) is None:
        raise LabelsError("no row has a name and then the x and y of each landmark.")
    first, layout = found
    if layout.has_header:
        tables.check_unique(first)
    for name, axes in layout.landmarks.items():
        if axes.keys() - {"v"} != {"x", "y"}:
            raise LabelsError(THREE_D if "z" in axes else f"landmark '{name}' needs columns for both x and y.")
    if draft.y_axis is None:
        file.line = None
        raise LabelsError(
            "a table with a row for each specimen cannot say which way y runs: up from the bottom of the image "
            "(ml-morph, tpsDig), or down from the top (ImageJ).",
            Remedy("y_axis", "Say which with {}.", (("Up from the bottom", "up"), ("Down from the top", "down"))),
        )
    below = (row for row in rows if row != first) if layout.has_header else chain([first], rows)
    table = [(file.line, row) for row in below]
    filled = {name: [row[at] for _, row in table if any(row[at : at + 1])] for name, at in layout.others.items()}
    heading = _image_heading(filled, draft)
    if heading is None:
        draft.notes["no column names an image or tells all the rows apart, so each row is taken as its own image"] = 0
    is_marked = column_key(heading or "") == _UPRIGHT
    is_ml_morph = first[0] == "id" and "X1" in first
    draft.axes = Axes(y_up=draft.y_axis == "up", upright=is_marked or is_ml_morph, sure=is_marked)
    draft.declare(layout.landmarks)
    for number, (file.line, row) in enumerate(table, 1):
        with draft.record():
            _read_row(tables.fill_row(row, len(first)), layout, heading, f"{file.path.stem}_row{number}", file, draft)


def _image_heading(columns: dict[str, list[str]], draft: Draft) -> str | None:
    """The column that names the images or, failing that, one that tells all the specimens apart."""
    keys = {column_key(heading): heading for heading in reversed(columns)}
    if draft.image_column is not None:
        if column_key(draft.image_column) not in keys:
            raise LabelsError(f"it has no column '{draft.image_column}', only {', '.join(columns)}.")
        return keys[column_key(draft.image_column)]
    headed = [keys[key] for key in (_UPRIGHT, *tables.IMAGE_HEADINGS) if key in keys]
    files = [heading for heading, cells in columns.items() if any(map(is_file_name, cells[:_CELLS_TRIED]))]
    if plain := [heading for heading in headed if heading in files]:
        return plain[0]
    distinct = [heading for heading, cells in columns.items() if len(set(cells)) == len(cells) > 0]
    found = [heading for heading, cells in columns.items() if _are_images(cells[:_CELLS_TRIED], draft)]
    fitting = [heading for heading in files if heading in found] or files + found
    if not fitting:
        ids = [keys[key] for key in _ID_HEADINGS if key in keys]
        candidates = ids + [heading for heading in columns if heading][:1]
        return next(iter(headed + [name for name in candidates if name in distinct or list(columns) == ids]), None)
    for preferred in (headed, distinct):
        fitting = [heading for heading in fitting if heading in preferred] or fitting
    if len(fitting) == 1 and (fitting[0] or not columns[""][0].isdecimal()):  # R numbers the rows under no heading.
        return fitting[0]
    answers = tuple((heading or "The column with no heading", heading) for heading in fitting)
    raise LabelsError(
        f"the images may be those named under {' or '.join(map(repr, fitting))}.",
        Remedy("image_column", "Say which column names them with {}.", answers),
    )


def _are_images(cells: list[str], draft: Draft) -> bool:
    try:
        return not draft.images.only and 2 * sum(draft.images.find(cell) is not None for cell in cells) > len(cells)
    except LabelsError:  # It fits several.
        return True


def _read_row(row: list[str], layout: _Layout, heading: str | None, name: str, file: InputFile, draft: Draft) -> None:
    """The image is named under `heading`. Without one, the row's own `name` stands for it."""
    if not any(row[column] for axes in layout.landmarks.values() for column in axes.values()):
        draft.notes["rows with no points are left out"] += 1
        return
    cells = {other: row[column] for other, column in layout.others.items()}
    image = name if heading is None else cells.pop(heading)
    ours = {column_key(other): cell for other, cell in cells.items() if cell}
    frame = next((ours[key] for key in _FRAME_HEADINGS if key in ours), None)
    # Beside a photograph, such a column is the user's own, as is a hive's frame.
    info = draft.images.header(image) if frame else None
    has_frames = info.frames > 1 if info else image.lower().endswith(VIDEO_SUFFIXES)
    entry = draft.add(image, frame=file.frame(frame) if has_frames else None)
    for other, cell in cells.items():
        if cell and (own := own_name(other, lambda heading: column_key(heading) in _OURS)):
            entry.columns[own] = from_text(cell)
    entry.class_name = from_text(ours.get("class", ""))
    entry.scale = scale_in_row(ours, file)
    source = Source.PREDICTED if Source.PREDICTED in ours.get("placed_by", "") else Source.HAND
    for landmark, axes in layout.landmarks.items():
        if not ("v" in axes and tables.is_invisible(row[axes["v"]])):
            draft.place(entry, landmark, file.number(row[axes["x"]]), file.number(row[axes["y"]]), source)


def write(labels: Labels, target: Target, *, bare: bool = False) -> None:
    """Unless the table is `bare`, each specimen's class, scale and own columns follow its coordinates."""
    direction = target.y_axis or "up"
    upright = direction == "up" and target.any_rotated(labels)  # as ml-morph sees the photographs
    extras = {} if bare else _extra_columns(labels)
    first = _UPRIGHT if upright else "image" if extras else "id"
    header = [first, *(as_text(f"{name}_{axis}") for name in labels.landmarks.names for axis in "xy"), *extras]

    def row(instance: Instance, *extra: str) -> list[str]:
        points = target.converted(instance, upright=upright, y_up=direction == "up").points
        coordinates = [as_number(value, "NA") for value in points[:, ::-1].ravel().tolist()]
        return [target.name(instance.image), *coordinates, *extra]

    tables.write_table(target.path, chain([header], map(row, labels.instances, *extras.values())))
    target.notes.extend(mirror_notes(labels))
    if extras:
        target.notes.append(
            f"the coordinates are in pixels, and followed by {', '.join(extras)}; "
            "MorphoJ and ml-morph take no such columns, and the format morphoj leaves them out"
        )
    target.notes.append(f"y runs {direction} in this file; say so when reading it")


def _extra_columns(labels: Labels) -> dict[str, list[str]]:
    """The cells under each heading, for those that are in use."""
    instances = labels.instances
    scales = [labels.scale_of(instance) for instance in instances]
    sources = [{instance.sources[index] for index in instance.placed} for instance in instances]
    placed_by = [" and ".join(source for source in Source if source in own) for own in sources]
    columns = {
        "class": [as_text(instance.class_name) for instance in instances],
        "placed_by": placed_by if len({Source.PREDICTED in words for words in placed_by}) > 1 else [],
        "units_per_pixel": [as_number(scale.per_pixel) if scale else "" for scale in scales],
        "unit": [as_text(scale.unit) if scale else "" for scale in scales],
        "pixel_aspect": [as_number(scale.aspect) if scale and scale.aspect != 1 else "" for scale in scales],
    }
    headings = own_headings(labels.column_names, lambda name: column_key(name) in _OURS or bool(_coordinate(name)))
    for name, heading in headings.items():
        columns[heading] = [as_text(instance.columns.get(name, "")) for instance in instances]
    return {heading: cells for heading, cells in columns.items() if any(cells)}
