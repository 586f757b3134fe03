"""A user's table of specimens, which column identifies the objects, and which row belongs to each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto
from pathlib import Path
from typing import NamedTuple

from ..errors import LabelsError, Remedy
from ..io.image_names import ImageIndex, folded
from ..io.input_file import InputFile
from ..io.tables import IMAGE_HEADINGS, MISSING, column_key, from_text
from ..io.workbooks import open_table
from ..labels import Instance

# Columns that narrow a row down, where a name alone is not enough.
_QUALIFIERS = {"plate", "frame", "instance"}
_COMMA_NUMBER = re.compile(r"[-+]?\d+(\s\d{3})*((\.\d{3})*,\d+)?")
_FILE_NAME = re.compile(r"(.+)\.[A-Za-z]\w{1,3}")
_USUAL_HEADINGS = {*IMAGE_HEADINGS, "id", "specimen", "specimen_id", "individual", "well"}
_NAME_THE_KEY = "Name the column of image names or IDs with {}."

Row = dict[str, str]  # the filled cells, by `column_key`


def join(instances: Sequence[Instance], path: Path, key: str | None) -> tuple[dict[int, Row], str, list[str]]:
    """Match rows to objects by the column `key`, or else by the one that identifies them.

    Returns the cells of each object that has a row, by its index; the key's heading; and its cells that match nothing.
    """
    objects = _ObjectIndex(instances, path.parent)
    file = open_table(path, objects.are_named_in)
    with file.reading():
        headings, rows = _read(file)
        chosen = _choose_key(objects, headings, [row for _, row in rows], key)
        column = chosen.column
        qualifiers = objects.fields & _QUALIFIERS - {column}
        skipped = ("", "image", "frame", "instance", column if chosen.field in ("image", column) else "")
        joined: dict[int, Row] = {}
        unused = []
        for file.line, row in rows:
            if column not in row:
                continue
            matched = chosen.named[row[column]]
            if chosen.field == "image" and len({instances[at].image.path for at in matched}) > 1:
                raise LabelsError(f"'{row[column]}' could be several images. Give its folder and its suffix too.")
            for name in qualifiers.intersection(row):
                matched = matched & objects.find(name, row[name])
            data = {from_text(headings[name]): cell for name, cell in row.items() if name not in skipped}
            if any(joined.setdefault(at, data) != data for at in matched):
                raise LabelsError(f"'{row[column]}' has two rows that differ.")
            if not matched:
                unused.append(row[column])
    return joined, headings[column], unused


class _Evidence(IntEnum):
    """Why a column seems to identify the objects, weakest first."""

    SHARED_COLUMN = auto()
    NUMBERS = auto()
    NAMES = auto()
    USUAL_HEADING = auto()
    IMAGE_HEADING = auto()
    FILE_NAMES = auto()


class _Key(NamedTuple):
    """A `column` that is matched to a `field` of the objects, and the indices of those `named` by each cell."""

    column: str
    field: str
    named: dict[str, set[int]]

    @property
    def cells(self) -> dict[int, str]:
        """The cell that names each object."""
        return {at: cell for cell, indices in self.named.items() for at in indices}


class _ObjectIndex:
    """The objects by image, ID, well or any of their columns, for a table that lies in `folder`."""

    def __init__(self, instances: Sequence[Instance], folder: Path) -> None:
        self.instances = instances
        self._folder = folder
        self.paths = {instance.image.path for instance in instances}
        self._images = ImageIndex(self.paths)
        self._indices: dict[tuple[str, object], set[int]] = defaultdict(set)
        for at, instance in enumerate(instances):
            self._indices["path", instance.image.path].add(at)
            fields = {column_key(heading): cell for heading, cell in instance.columns.items() if cell}
            fields |= {"instance": instance.name, "frame": str(instance.image.frame or 0)}
            for field, cell in (fields | {"image": instance.image.path.stem}).items():
                self._indices[field, _plain(field, cell)].add(at)
        self.fields = {field for field, _ in self._indices}
        self.ids = [str(value) for (name, value), indices in self._indices.items() if name == "id" for _ in indices]

    def find(self, field: str, cell: str) -> set[int]:
        """The indices of the objects that have this value."""
        if field == "image" and (paths := self._images.candidates(cell, self._folder)):
            return {at for path in paths for at in self._indices["path", path]}
        return self._indices.get((field, _plain(field, cell)), set())

    def are_named_in(self, sheet: InputFile) -> bool:
        return any(self.find(field, cell) for row in sheet.rows() for cell in row for field in ("image", "id", "well"))


def _choose_key(objects: _ObjectIndex, headings: dict[str, str], rows: list[Row], given: str | None) -> _Key:
    """The column that is `given`, or else the one with the best evidence. Raises if that leaves a doubt."""
    if given is not None and column_key(given) not in headings:
        raise LabelsError(f"it has no column '{given}'. Its columns are {', '.join(headings.values())}.")
    keys = list(_keys(objects, headings if given is None else [column_key(given)], rows))
    if given is None:
        # A few ages or lengths may equal the names of numbered images by chance.
        half = min(len(rows), len(objects.paths)) / 2
        keys = [key for key in keys if key.column in _USUAL_HEADINGS or sum(map(bool, key.named.values())) > half]
    if not keys:
        where = "no column holds" if given is None else f"the column '{given}' does not hold"
        cause = f"{where} the images' names, such as {min(objects.paths).name}, or their IDs."
        raise LabelsError(cause, None if given else Remedy("key", _NAME_THE_KEY))

    # File names outrank any number, even if they are those of other copies, such as the raw photographs.
    stems = (match[1] for row in rows for cell in row.values() if (match := _FILE_NAME.fullmatch(cell)))
    names_files = not headings.keys().isdisjoint(IMAGE_HEADINGS) or any(objects.find("image", stem) for stem in stems)

    def is_sure(key: _Key) -> bool:
        return _evidence(key, objects) is not _Evidence.NUMBERS or (not names_files and _numbers_identify(key, objects))

    best = max(keys, key=lambda key: (_evidence(key, objects), is_sure(key), sum(map(bool, key.named.values()))))
    if given is not None:
        return best
    rivals = [key for key in keys if _evidence(key, objects) is _evidence(best, objects) and _differ(best, key, rows)]
    rivals = [key for key in rivals if key.column != best.column or is_sure(key)]
    if is_sure(best) and not rivals:
        return best
    names = list(dict.fromkeys(headings[key.column] for key in (best, *rivals)))
    if len(names) > 1:
        cause = f"the columns '{names[0]}' and '{names[1]}' both match, but give the specimens different rows."
    elif rivals:
        cause = f"'{names[0]}' matches the labels' IDs, and also the images' numbers. For those, rename it 'image'."
    else:
        cause = f"only the numbers in the column '{names[0]}' match, and they may just count the rows."
    raise LabelsError(cause, Remedy("key", _NAME_THE_KEY, tuple((name, name) for name in names)))


def _keys(objects: _ObjectIndex, columns: Iterable[str], rows: list[Row]) -> Iterator[_Key]:
    """Each way in which one of the columns matches some objects."""
    for column in columns:
        cells = dict.fromkeys(row[column] for row in rows if column in row)
        same_heading = "well" if column.startswith("well_") else "" if column in ("frame", "instance") else column
        for field in dict.fromkeys((same_heading, "image", "id", "instance")):
            # Objects are numbered afresh in each file.
            if field == "instance" and len(objects.paths) > 1 and any(_plain("", cell).isdecimal() for cell in cells):
                continue
            named = {cell: objects.find(field, cell) for cell in cells}
            if any(named.values()):
                yield _Key(column, field, named)


def _evidence(key: _Key, objects: _ObjectIndex) -> _Evidence:
    matched = {cell: objects.instances[min(indices)].image.path for cell, indices in key.named.items() if indices}
    if key.field == "image" and all(folded(cell).endswith(folded(path.name)) for cell, path in matched.items()):
        return _Evidence.FILE_NAMES
    if key.field == "image" and key.column in IMAGE_HEADINGS:
        return _Evidence.IMAGE_HEADING
    if key.field not in ("image", "id", "instance", *_USUAL_HEADINGS):
        return _Evidence.SHARED_COLUMN
    if all(_plain("", cell).isdecimal() for cell in matched):
        return _Evidence.NUMBERS
    return _Evidence.USUAL_HEADING if key.column in _USUAL_HEADINGS else _Evidence.NAMES


def _numbers_identify(key: _Key, objects: _ObjectIndex) -> bool:
    """Spreadsheets count their rows from 1 and tpsDig its records from 0, so two counters always seem to match."""
    ids = objects.ids if key.field == "id" else []
    # A specimen that was skipped in digitising leaves a row over, and shifts the counter of all that follow.
    if ids.count("0") > 1 or (_is_counter(ids) and not all(key.named.values())):
        return False
    is_usual = key.column in _USUAL_HEADINGS
    is_complete = len(key.cells) == (len(ids) or len(objects.instances))
    if _is_counter(key.named) or _is_counter(ids):
        return is_usual and is_complete
    return is_usual or is_complete


def _is_counter(cells: Iterable[str]) -> bool:
    numbers = sorted(int(number) for cell in cells if (number := _plain("", cell)).isdecimal() and len(number) < 10)
    return bool(numbers) and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _differ(key: _Key, other: _Key, rows: list[Row]) -> bool:
    """Whether two keys give some object different rows."""
    pairs = {(row.get(key.column), row.get(other.column)) for row in rows}
    cells = other.cells
    return any((cell, cells[at]) not in pairs for at, cell in key.cells.items() if at in cells)


def _plain(field: str, cell: str) -> str:
    """Spreadsheets turn 007 into 7, pandas turns it into 7.0, and the well B07 is B7."""
    cell = folded(cell.strip())
    if field == "well":
        return re.sub(r"(?<=[a-z])0+(?=\d)", "", cell)
    return re.sub(r"^0*([1-9]\d*|0)(\.0)?$", r"\1", cell)


def _read(file: InputFile) -> tuple[dict[str, str], list[tuple[int | None, Row]]]:
    """The headings by their `column_key`, and the rows after the numbers of their lines."""
    widest = max((sum(map(bool, row)) for row in file.head), default=0)
    if widest < 2:
        raise LabelsError("a table of specimens needs a column of image names or IDs, and one of data.")

    def is_header(keys: list[str]) -> bool:
        """A title fills fewer cells than the widest row, and R leaves the heading of its row names empty."""
        return any(keys[1:]) and (sum(map(bool, keys)) >= widest - 1 or not _USUAL_HEADINGS.isdisjoint(keys))

    headings, records = file.table(is_header)
    rows = [(file.line, {name: from_text(cell) for name, cell in row.items()}) for row in records]
    # So that R reads them as numbers, decimal commas become points where they cannot all mark thousands.
    for column in headings if file.separator != "," else ():
        filled = [row for _, row in rows if row.get(column, "").casefold() not in MISSING]
        has_decimals = any(len(row[column].partition(",")[2]) not in (0, 3) for row in filled)
        if has_decimals and all(_COMMA_NUMBER.fullmatch(row[column]) for row in filled):
            for row in filled:
                row[column] = re.sub(r"[.\s]", "", row[column]).replace(",", ".")
    return headings, rows
