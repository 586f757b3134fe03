"""The cells and headings of a CSV file that people open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@lru_cache(maxsize=1024)
def column_key(cell: str) -> str:
    """A heading without what people vary: "X min (px)" is "x_min"."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"[(\[](px|pixels?)[)\]]", "", cell.casefold()).strip())


def as_text(name: str) -> str:
    """A cell for `name` that no spreadsheet runs as a formula. A number stays one. `from_text` undoes it."""
    return f"'{name}" if _FORMULA.match(name) and not _SIGNED_NUMBER.fullmatch(name) else name


def from_text(cell: str) -> str:
    """The name that `as_text` put in a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_number(value: float | None, missing: str = "") -> str:
    """Ten significant digits with a decimal point, or `missing` for None and NaN."""
    return missing if value is None or math.isnan(value) else f"{value:.10g}"


def write_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Write rows of ready cells as comma-separated UTF-8."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
