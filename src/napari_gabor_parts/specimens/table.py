"""A user's table of specimens, and which of its rows belongs to each object."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import LabelsError, Remedy
from ..io.formats.cells import MISSING
from ..io.formats.source import LabelFile
from ..io.image_index import ImageIndex
from ..io.image_names import folded
from ..io.tables import column_key, from_text
from ..labels import Instance

_USUAL_KEYS = ("image", "file", "filename", "file_name", "id", "specimen", "well")
_OBJECT_KEYS = ("instance", "individual")
# Columns that narrow a row down, where a name alone is not enough.
_QUALIFIERS = ("plate", "frame", "instance")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?")
_NAME_THE_KEY = Remedy("key", "Name the column of image names or IDs with {}.")

_Lookup = Callable[[str], Sequence[int]]
"""From a cell to the indices of the objects that it names."""


@dataclass(frozen=True)
class Join:
    """The table's columns for each object that has a row, by the object's index.

    Attributes
    ----------
    columns : dict of int to dict
    key : str
        The heading of the column that was matched.
    unused : list of str
        Its cells in the rows that match no object.
    """

    columns: dict[int, dict[str, str]]
    key: str
    unused: list[str]


def join(instances: Sequence[Instance], path: Path, key: str | None) -> Join:
    """Match rows to objects by the column `key`, or else by the column that names the most of them."""
    file = LabelFile(path)
    with file.blamed():
        widest = max((sum(map(bool, row)) for row in file.head), default=0)
        if widest < 2:
            raise LabelsError("a table of specimens needs a column of image names or IDs, and one of data.")
        headings, records = file.table(lambda keys: _is_header(keys, widest))
        rows = [(file.line, {name: from_text(cell) for name, cell in row.items()}) for row in records]
        if file.separator != ",":
            _use_decimal_points([row for _, row in rows], headings)
        objects = _Objects(instances, path.parent)
        column, lookup = _choose_key(objects, headings, [row for _, row in rows], key)
        qualifiers = [name for name in _QUALIFIERS if name in headings and name != column]
        qualifiers = [name for name in qualifiers if any(objects.values(name))]
        skipped = ("", "image", "frame", "instance", *([column] if lookup == objects.by_image else []))

        columns: dict[int, dict[str, str]] = {}
        unused = []
        for file.line, row in (numbered for numbered in rows if column in numbered[1]):
            if lookup == objects.by_image:
                objects.index.find(row[column], path.parent)  # raises if the name is ambiguous
            wanted = [(objects.values(name), _plain(row[name])) for name in qualifiers if name in row]
            matched = [at for at in lookup(row[column]) if all(values[at] == cell for values, cell in wanted)]
            data = {from_text(headings[name]): cell for name, cell in row.items() if name not in skipped}
            if any(columns.setdefault(at, data) != data for at in matched):
                raise LabelsError(f"'{row[column]}' has two rows that differ.")
            if not matched:
                unused.append(row[column])
        file.line = None
    return Join(columns, headings[column], unused)


def _is_header(keys: list[str], widest: int) -> bool:
    """A title fills fewer cells than the `widest` row, and R leaves the heading of its row names empty."""
    return any(keys[1:]) and (sum(map(bool, keys)) >= widest - 1 or not set(keys).isdisjoint(_USUAL_KEYS))


def _use_decimal_points(rows: list[dict[str, str]], headings: Iterable[str]) -> None:
    """In each column of numbers whose commas cannot all mark thousands, so that R reads them as numbers."""
    for column in headings:
        filled = [row for row in rows if row.get(column, "").casefold() not in MISSING]
        has_decimals = any(len(row[column].partition(",")[2]) not in (0, 3) for row in filled)
        if has_decimals and all(_COMMA_NUMBER.fullmatch(row[column]) for row in filled):
            for row in filled:
                row[column] = row[column].replace(",", ".")


class _Objects:
    """The ways in which a cell may name objects."""

    def __init__(self, instances: Sequence[Instance], folder: Path) -> None:
        self.instances = instances
        self.folder = folder
        self._by_path: dict[Path, list[int]] = defaultdict(list)
        for at, one in enumerate(instances):
            self._by_path[one.image.path].append(at)
        self.index = ImageIndex(self._by_path)
        self._own = [{column_key(name): cell for name, cell in one.columns.items()} for one in instances]
        self._values: dict[str, list[str]] = {}

    def values(self, column: str) -> list[str]:
        """Each object's own value for a column."""
        if column not in self._values:
            if column in _OBJECT_KEYS:
                cells = [one.name for one in self.instances]
            elif column == "frame":
                cells = [str(one.image.frame or 0) for one in self.instances]
            else:
                cells = [own.get(column, "") for own in self._own]
            self._values[column] = list(map(_plain, cells))
        return self._values[column]

    def by_image(self, cell: str) -> Sequence[int]:
        return [at for path in self.index.candidates(cell, self.folder) for at in self._by_path[path]]

    def lookups(self, column: str) -> Iterator[_Lookup]:
        """By the objects' own column of that name, by well, image or ID, and by an image's number or object's name."""
        if column not in ("frame", "well"):
            yield _by_value(self.values(column))
        if column == "well" or column.startswith("well_"):
            yield _by_value(list(map(_plain_well, self.values("well"))), _plain_well)
        yield self.by_image
        yield _by_value(self.values("id"))
        if len({_plain(path.stem) for path in self._by_path}) == len(self._by_path):
            yield _by_value([_plain(one.image.path.stem) for one in self.instances])
        yield _by_value(["" if name.isdecimal() else name for name in self.values("instance")])


def _plain(cell: str) -> str:
    """Spreadsheets drop the zeros in front of a number."""
    return cell.lstrip("0") or "0" if cell.isdecimal() else folded(cell.strip())


def _plain_well(cell: str) -> str:
    """B07 is B7."""
    return re.sub(r"(?<=[a-z])0+(?=\d)", "", _plain(cell))


def _by_value(values: Sequence[str], plain: Callable[[str], str] = _plain) -> _Lookup:
    places = defaultdict(list)
    for at, value in enumerate(values):
        if value:
            places[value].append(at)
    return lambda cell: places.get(plain(cell), ())


def _choose_key(
    objects: _Objects, headings: dict[str, str], rows: list[dict[str, str]], key: str | None
) -> tuple[str, _Lookup]:
    if key is not None and column_key(key) not in headings:
        raise LabelsError(f"it has no column '{key}'. Its columns are {', '.join(headings.values())}.")
    images = len({one.image.path for one in objects.instances})
    choices = []
    for column in headings if key is None else [column_key(key)]:
        cells = {row[column] for row in rows if column in row}
        is_usual = key is not None or column in _USUAL_KEYS
        for lookup in objects.lookups(column):
            count = sum(bool(lookup(cell)) for cell in cells)
            # A few ages or lengths may equal the names of numbered images by chance.
            if count and (is_usual or 2 * count > min(len(rows), images)):
                choices.append(((is_usual, count), column, lookup))
    if not choices:
        example = objects.instances[0].image.path.name if objects.instances else "any"
        where = "no column holds" if key is None else f"the column '{key}' does not hold"
        raise LabelsError(
            f"{where} the images' names, such as {example}, or their IDs.", None if key else _NAME_THE_KEY
        )
    _, column, lookup = max(choices, key=lambda choice: choice[0])
    return column, lookup
