"""A user's table of specimens, and which of its rows belongs to each object."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import LabelsError
from ..io.input_file import InputFile
from ..io.tables import MISSING, from_text
from ..io.workbooks import open_table
from ..labels import Instance
from .keys import USUAL_HEADINGS, ObjectIndex, Row, choose_key

# Columns that narrow a row down, where a name alone is not enough.
_QUALIFIERS = {"plate", "frame", "instance"}
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?")


class Join(NamedTuple):
    """The `columns` of each object that has a row, by its index; the `key` column's heading, and its `unused` cells."""

    columns: dict[int, dict[str, str]]
    key: str
    unused: list[str]


def join(instances: Sequence[Instance], path: Path, key: str | None) -> Join:
    """Match rows to objects by the column `key`, or else by the one that identifies them."""
    objects = ObjectIndex(instances, path.parent)
    file = open_table(path, lambda sheet: _names_any(sheet, objects))
    with file.reading():
        headings, rows = _read(file)
        chosen = choose_key(objects, headings, [row for _, row in rows], key)
        column = chosen.column
        qualifiers = objects.fields & _QUALIFIERS - {column}
        skipped = ("", "image", "frame", "instance", column if chosen.field in ("image", column) else "")
        joined = Join({}, headings[column], [])
        for file.line, row in rows:
            if column not in row:
                continue
            matched = chosen.named[row[column]]
            if chosen.field == "image" and len({instances[at].image.path for at in matched}) > 1:
                raise LabelsError(f"'{row[column]}' could be several images. Give its folder and its suffix too.")
            for name in qualifiers.intersection(row):
                matched = matched & objects.find(name, row[name])
            data = {from_text(headings[name]): cell for name, cell in row.items() if name not in skipped}
            if any(joined.columns.setdefault(at, data) != data for at in matched):
                raise LabelsError(f"'{row[column]}' has two rows that differ.")
            if not matched:
                joined.unused.append(row[column])
    return joined


def _names_any(sheet: InputFile, objects: ObjectIndex) -> bool:
    return any(objects.find(field, cell) for row in sheet.rows() for cell in row for field in ("image", "id", "well"))


def _read(file: InputFile) -> tuple[dict[str, str], list[tuple[int | None, Row]]]:
    """The headings by their `column_key`, and the rows after the numbers of their lines."""
    widest = max((sum(map(bool, row)) for row in file.head), default=0)
    if widest < 2:
        raise LabelsError("a table of specimens needs a column of image names or IDs, and one of data.")
    headings, records = file.table(lambda keys: _is_header(keys, widest))
    rows = [(file.line, {name: from_text(cell) for name, cell in row.items()}) for row in records]
    if file.separator != ",":
        _use_decimal_points([row for _, row in rows], headings)
    return headings, rows


def _is_header(keys: list[str], widest: int) -> bool:
    """A title fills fewer cells than the `widest` row, and R leaves the heading of its row names empty."""
    return any(keys[1:]) and (sum(map(bool, keys)) >= widest - 1 or not USUAL_HEADINGS.isdisjoint(keys))


def _use_decimal_points(rows: list[Row], headings: Iterable[str]) -> None:
    """In each column of numbers whose commas cannot all mark thousands, so that R reads them as numbers."""
    for column in headings:
        filled = [row for row in rows if row.get(column, "").casefold() not in MISSING]
        has_decimals = any(len(row[column].partition(",")[2]) not in (0, 3) for row in filled)
        if has_decimals and all(_COMMA_NUMBER.fullmatch(row[column]) for row in filled):
            for row in filled:
                row[column] = row[column].replace(",", ".")
