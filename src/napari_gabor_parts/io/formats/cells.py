"""What the cells of a row look like, before any is read as a number."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ...errors import LabelsError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
VISIBILITY = ("visible", "visibility", "vis", "v")
"""The headings of a flag that tells whether a point was labelled."""
ROWS_COMPARED = 5

_INVISIBLE = {"0", "0.0", "0,0", "-1", "-1.0", "false", "no"}
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_NUMERIC = re.compile(r"[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?")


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


def looks_cut(row: list[str], above: Sequence[list[str]]) -> bool:
    """Whether a last row has fewer cells than those above it, or ends in a stump of what they end in."""
    if above and all(len(row) < len(other) for other in list(above)[-2:]):
        return True
    if len(above) < ROWS_COMPARED:
        return False
    endings = {other[-1] for other in above}
    if all(re.fullmatch(r"-?\d+\.\d+", ending) for ending in endings):
        return bool(re.fullmatch(r"-?\d*\.?", row[-1]))
    return len(endings) == 1 and not looks_numeric(row[-1]) and endings.pop()[:-1].startswith(row[-1])


def is_invisible(cell: str | None) -> bool:
    """Whether a point's flag of visibility says that it was not labelled."""
    return (cell or "").casefold() in _INVISIBLE
