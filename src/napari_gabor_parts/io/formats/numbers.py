"""Numbers as people and spreadsheets spell them: with a decimal point or comma, and perhaps grouped in thousands."""

import math
import re

from ...errors import LabelsError
from .cells import MISSING

MAX_VALUE = 1e9

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

Doubt = tuple[int | None, str]
"""The line and the text of a value such as 1,234, which may be a decimal or thousands."""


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
