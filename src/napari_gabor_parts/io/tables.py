"""The cells and headings of a table, as people and spreadsheets spell them, and the grouping of its rows."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from ..errors import LabelsError

Row = TypeVar("Row")
Key = TypeVar("Key")

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
VISIBILITY = ("visible", "visibility", "vis", "v")  # headings of the flag that tells whether a point was labelled
IMAGE_HEADINGS = ("image", "file", "filename", "file_name", "image_name", "image_file", "photo", "picture")

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NUMERIC = re.compile(r"[-+]?\.?\d([\d.,]|\s\d{3}\b)*([eE][-+]?\d+)?")


@lru_cache(maxsize=1024)
def column_key(cell: str) -> str:
    """A heading in a standard spelling: "X min (px)" is "x_min"."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"[(\[](px|pixels?)[)\]]", "", cell.casefold()).strip())


def check_unique(headings: Iterable[str]) -> None:
    if repeated := [heading for heading, count in Counter(headings).items() if heading and count > 1]:
        raise LabelsError(f"there are two columns named '{repeated[0]}'.")


def fill_row(row: list[str], width: int) -> list[str]:
    """A row of exactly `width` cells. Spreadsheets leave out empty cells at the end, or add them."""
    if any(row[width:]):
        raise LabelsError(f"the row has {len(row)} cells, but the header has {width}.")
    return row[:width] + [""] * (width - len(row))


def point_cells(line: str) -> list[str]:
    """The numbers on a line of text. A comma separates them only if nothing else does, as it may be a decimal mark."""
    cells = re.split(r",?[\s;]+", line.replace('"', "").rstrip(",;"))
    return cells if len(cells) > 1 else cells[0].split(",")


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number, or marks a missing one."""
    return cell.casefold() in MISSING or bool(_NUMERIC.fullmatch(cell))


def is_invisible(flag: str | None) -> bool:
    """Whether a `VISIBILITY` flag says that the point was not labelled."""
    return (flag or "").casefold() in {"0", "0.0", "0,0", "-1", "-1.0", "false", "no"}


def as_text(name: str) -> str:
    """A cell for `name` that no spreadsheet runs as a formula. Numbers are left as they are."""
    return f"'{name}" if _FORMULA.match(name) and not _SIGNED_NUMBER.fullmatch(name) else name


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_number(value: float | None, missing: str = "") -> str:
    """Ten significant digits with a decimal point, or `missing` for None and NaN."""
    return missing if value is None or math.isnan(value) else f"{value:.10g}"


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    """The rows with each key, in order of first appearance."""
    groups: dict[Key, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def write_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write formatted cells as comma-separated UTF-8."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
