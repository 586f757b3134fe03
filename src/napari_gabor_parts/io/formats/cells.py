"""The cells of a table, and their numbers as people and spreadsheets spell them."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from ...errors import LabelsError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
VISIBILITY = ("visible", "visibility", "vis", "v")
"""The headings of a flag that tells whether a point was labelled."""

_INVISIBLE = {"0", "0.0", "0,0", "-1", "-1.0", "false", "no"}
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_NUMERIC = re.compile(r"[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?")
MAX_VALUE = 1e9

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

Doubt = tuple[int | None, str]
"""The line and the text of a value such as 1,234, which may be a decimal or thousands."""


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number or a way to write a missing one."""
    return cell.casefold() in MISSING or bool(_NUMERIC.fullmatch(cell))


def is_summary(row: list[str]) -> bool:
    """Whether a row is a total or mean that a person added. Over text, a spreadsheet's formula gives #DIV/0!."""
    return row[0].casefold() in _SUMMARIES and all(looks_numeric(cell) or cell[0] == "#" for cell in row[1:])


def check_unique(headings: Iterable[str]) -> None:
    """Raise if two columns have one heading, for one of them would be lost."""
    if repeated := [heading for heading, count in Counter(headings).items() if heading and count > 1]:
        raise LabelsError(f"there are two columns named '{repeated[0]}'.")


def point_cells(line: str) -> list[str]:
    """The numbers on a line of text. A comma parts them only if nothing else does, for it may be a decimal mark."""
    cells = re.split(r",?[\s;]+", line.replace('"', "").rstrip(",;"))
    return cells if len(cells) > 1 else cells[0].split(",")


def fill_row(row: list[str], width: int) -> list[str]:
    """A row of exactly `width` cells. Spreadsheets leave out empty cells at the end, or add them."""
    if len(row) == width:
        return row
    if any(row[width:]):
        raise LabelsError(f"the row has {len(row)} cells, but the header has {width}.")
    return row[:width] + [""] * (width - len(row))


def is_invisible(cell: str | None) -> bool:
    """Whether a point's flag of visibility says that it was not labelled."""
    return (cell or "").casefold() in _INVISIBLE


class NumberParser:
    """Parses the numbers of one file. A doubtful one is read as a decimal, and the others must bear that out.

    Attributes
    ----------
    doubts : dict
        The first for each mark.
    """

    def __init__(self) -> None:
        self.doubts: dict[str, Doubt] = {}
        self._marks: set[str] = set()  # the decimal marks met beyond doubt; "" for a number with none

    def parse(self, cell: str, line: int | None) -> float:
        """The value of a cell; NaN if it says "NA"."""
        try:
            value = float(cell) if "." in self._marks else self._spelt(cell, line)
        except ValueError:
            value = self._spelt(cell, line)
        if abs(value) > MAX_VALUE:
            raise LabelsError(f"'{cell}' is too large a number.")
        return value

    def unsettled_doubt(self, separator: str) -> Doubt | None:
        """A value that the rest of a file with this separator between its cells does not show to be a decimal."""
        for mark, doubt in self.doubts.items():
            if mark == ",":
                is_suspect = "." in self._marks or separator != ";"
            else:
                is_suspect = "," in self._marks or ("" in self._marks and separator == ";")
            if is_suspect and mark not in self._marks:
                return doubt
        return None

    def _spelt(self, cell: str, line: int | None) -> float:
        if cell.casefold() in MISSING:
            return math.nan
        digits = cell.replace("\N{MINUS SIGN}", "-")
        if _DOUBTFUL.fullmatch(digits):
            self.doubts.setdefault(digits[-4], (line, cell))
        else:
            if grouped := _GROUPED.fullmatch(digits):
                digits = digits.replace(grouped[1], "")
            self._marks.add("," if "," in digits else "." if "." in digits else "")
        try:
            return float(digits.replace(",", "."))
        except ValueError:
            raise LabelsError(f"'{cell[:40]}' is not a number.") from None
