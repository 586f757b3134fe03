"""Which column of a user's table identifies the objects. A number that only counts the rows does not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto
from pathlib import Path
from typing import NamedTuple

from ..errors import LabelsError, Remedy
from ..io.image_names import ImageIndex, folded
from ..io.tables import column_key
from ..labels import Instance

_IMAGE_HEADINGS = frozenset(("image", "image_name", "file", "filename", "file_name", "photo", "picture"))
USUAL_HEADINGS = _IMAGE_HEADINGS | {"id", "specimen", "specimen_id", "individual", "well"}
_NAME_THE_KEY = "Name the column of image names or IDs with {}."

Row = dict[str, str]
"""The filled cells, by `column_key`."""


class _Evidence(IntEnum):
    """Why a column seems to identify the objects, weakest first."""

    SHARED_COLUMN = auto()
    NUMBERS = auto()
    NAMES = auto()
    USUAL_HEADING = auto()
    IMAGE_HEADING = auto()
    FILE_NAMES = auto()


class Key(NamedTuple):
    """A `column` that is matched to a `field` of the objects, and the indices of those `named` by each cell."""

    column: str
    field: str
    named: dict[str, set[int]]

    @property
    def cells(self) -> dict[int, str]:
        """The cell that names each object."""
        return {at: cell for cell, indices in self.named.items() for at in indices}


class ObjectIndex:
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

    def find(self, field: str, cell: str) -> set[int]:
        """The indices of the objects that have this value."""
        if field == "image" and (paths := self._images.candidates(cell, self._folder)):
            return {at for path in paths for at in self._indices["path", path]}
        return self._indices.get((field, _plain(field, cell)), set())

    def values(self, field: str) -> list[str]:
        """The value of each object that has one."""
        return [str(value) for (name, value), indices in self._indices.items() if name == field for _ in indices]


def choose_key(objects: ObjectIndex, headings: dict[str, str], rows: list[Row], given: str | None) -> Key:
    """The column that is `given`, or else the one with the best evidence. Raises if that leaves a doubt."""
    if given is not None and column_key(given) not in headings:
        raise LabelsError(f"it has no column '{given}'. Its columns are {', '.join(headings.values())}.")
    keys = list(_keys(objects, headings if given is None else [column_key(given)], rows))
    if given is None:
        # A few ages or lengths may equal the names of numbered images by chance.
        half = min(len(rows), len(objects.paths)) / 2
        keys = [key for key in keys if key.column in USUAL_HEADINGS or sum(map(bool, key.named.values())) > half]
    if not keys:
        where = "no column holds" if given is None else f"the column '{given}' does not hold"
        cause = f"{where} the images' names, such as {min(objects.paths).name}, or their IDs."
        raise LabelsError(cause, None if given else Remedy("key", _NAME_THE_KEY))

    def is_sure(key: Key) -> bool:
        return _evidence(key, objects) is not _Evidence.NUMBERS or _numbers_identify(key, objects, headings)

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


def _keys(objects: ObjectIndex, columns: Iterable[str], rows: list[Row]) -> Iterator[Key]:
    """Each way in which one of the columns matches some objects."""
    for column in columns:
        cells = dict.fromkeys(row[column] for row in rows if column in row)
        namesake = "well" if column.startswith("well_") else "" if column in ("frame", "instance") else column
        for field in dict.fromkeys((namesake, "image", "id", "instance")):
            # Objects are numbered afresh in each file.
            if field == "instance" and len(objects.paths) > 1 and any(_plain("", cell).isdecimal() for cell in cells):
                continue
            named = {cell: objects.find(field, cell) for cell in cells}
            if any(named.values()):
                yield Key(column, field, named)


def _evidence(key: Key, objects: ObjectIndex) -> _Evidence:
    matched = {cell: objects.instances[min(indices)].image.path for cell, indices in key.named.items() if indices}
    if key.field == "image" and all(folded(cell).endswith(folded(path.name)) for cell, path in matched.items()):
        return _Evidence.FILE_NAMES
    if key.field == "image" and key.column in _IMAGE_HEADINGS:
        return _Evidence.IMAGE_HEADING
    if key.field not in ("image", "id", "instance", *USUAL_HEADINGS):
        return _Evidence.SHARED_COLUMN
    if all(_plain("", cell).isdecimal() for cell in matched):
        return _Evidence.NUMBERS
    return _Evidence.USUAL_HEADING if key.column in USUAL_HEADINGS else _Evidence.NAMES


def _numbers_identify(key: Key, objects: ObjectIndex, headings: Iterable[str]) -> bool:
    """Spreadsheets count their rows from 1 and tpsDig its records from 0, so two counters always seem to match."""
    ids = objects.values("id") if key.field == "id" else []
    if not _IMAGE_HEADINGS.isdisjoint(headings) or ids.count("0") > 1:
        return False
    is_usual = key.column in USUAL_HEADINGS
    is_complete = len(key.cells) == (len(ids) or len(objects.instances))
    if _is_counter(key.named) or _is_counter(ids):
        return is_usual and is_complete
    return is_usual or is_complete


def _is_counter(cells: Iterable[str]) -> bool:
    numbers = sorted(int(number) for cell in cells if (number := _plain("", cell)).isdecimal() and len(number) < 10)
    return bool(numbers) and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _differ(key: Key, other: Key, rows: list[Row]) -> bool:
    """Whether two keys give some object different rows."""
    pairs = {(row.get(key.column), row.get(other.column)) for row in rows}
    cells = other.cells
    return any((cell, cells[at]) not in pairs for at, cell in key.cells.items() if at in cells)


def _plain(field: str, cell: str) -> str:
    """Spreadsheets turn 007 into 7, pandas turns it into 7.0, and the well B07 is B7."""
    cell = folded(cell.strip())
    return (
        re.sub(r"(?<=[a-z])0+(?=\d)", "", cell) if field == "well" else re.sub(r"^0*([1-9]\d*|0)(\.0)?$", r"\1", cell)
    )
