"""Reading a user's file as lines, table rows, JSON, YAML or XML, with errors that name the file and the line."""

import csv
import math
import re
import reprlib
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TypeVar, cast

from lxml import etree

from ..errors import LabelsError
from .provenance import UNFINISHED
from .tables import MISSING, check_unique, column_key, fill_row, looks_numeric, point_cells

T = TypeVar("T")
HeaderTest = Callable[[list[str]], bool]  # takes a row's cells, by `column_key`

MAX_BYTES = 2**30
MAX_VALUE = 1e9
THREE_D = "its points are 3-D, and only 2-D landmarks can be used."
NOT_UTF_8 = "it is not UTF-8 text. Save labels as UTF-8 ('CSV UTF-8' in Excel)."
CUT_SHORT = "the file ends in the middle of an object, as if cut short. If it is whole, end it with a line break."

_HEAD_BYTES = 2**16
_HEAD_ROWS = 50
_ROWS_COMPARED = 5
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BINARY_KINDS = {
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(xl/|spreadsheet)": "a workbook. Save the sheet as CSV ('CSV UTF-8' in Excel)",
    rb"PK\x03\x04": "a zip archive with no ImageJ ROIs in it. Unpack it, and give the labels inside",
    rb"\x89HDF": "HDF5, and not SLEAP's. DeepLabCut's holds pickles, which can run code. Give {}.csv instead",
    rb"\x1f\x8b": "compressed with gzip, as R's .rds files are. Unpack it, or save the labels as CSV",
    rb"\x80": "a Python pickle, which can run code and is never opened. Save the labels as CSV",
    rb"\x93NUMPY|MATLAB": "a NumPy or MATLAB array, which names no images. Save the labels as CSV",
    rb"(?!\xff\xfe|\xfe\xff).*\0\0": "a binary file, in none of the formats that can be read",  # not UTF-16
}


class InputFile:
    """A file and the `line` that its reader has reached.

    If a table's last row is cut short, `on_bad_end` is called and the row is left out. Without it, that is an error.
    """

    def __init__(self, path: Path, on_bad_end: Callable[[LabelsError], None] | None = None) -> None:
        self.path = path
        self.line: int | None = None
        self._on_bad_end = on_bad_end
        self._marks: set[str] = set()  # the decimal marks of unambiguous numbers; "" for integers
        self._ambiguous: dict[str, tuple[int | None, str]] = {}  # by mark, the line and text of the first such as 1,234

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn any fault of the file into a `LabelsError` that names the file and the line."""
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise LabelsError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB. Split it.")
            yield
            self._check_decimal_marks()
        except UnicodeDecodeError as error:
            raise LabelsError(f"{self.path}: {self.binary_kind or NOT_UTF_8}") from error
        except OSError as error:
            raise LabelsError(f"{self.path}: {error.strerror or error}.") from error
        except csv.Error as error:
            raise LabelsError(self.located(str(error))) from error
        except LabelsError as error:
            raise type(error)(self.located(error.cause), error.remedy) from error

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)

    def located(self, cause: str) -> str:
        """A message that begins with the `place`, unless it has one."""
        return cause if cause.startswith(str(self.path)) else f"{self.place}: {cause}"

    @cached_property
    def start(self) -> bytes:
        """The first bytes, by which formats are recognised."""
        with self.path.open("rb") as stream:
            return stream.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()

    @property
    def binary_kind(self) -> str | None:
        """What the file is and what to do with it, if it is not text in any encoding."""
        kinds = (kind for signature, kind in _BINARY_KINDS.items() if re.match(signature, self.start, re.DOTALL))
        return next((f"it is {kind.format(self.path.stem)}." for kind in kinds), None)

    @cached_property
    def ends_in_mid_line(self) -> bool:
        with self.path.open("rb") as stream:
            stream.seek(max(self.path.stat().st_size - 1, 0))
            return stream.read() not in b"\r\n\x1a"

    @cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8-sig")

    def lines(self, errors: str = "strict") -> Iterator[str]:
        """The stripped lines that are neither blank nor comments. `errors` is as in `open`."""
        with self.path.open(encoding="utf-8-sig", errors=errors) as stream:
            for self.line, line in enumerate(stream, 1):
                line = line.strip("\ufeff\x1a").strip()  # Concatenated files keep their start and end marks.
                if line.strip(",;") and not line.startswith("# "):
                    yield line
        self.line = None

    @cached_property
    def first_lines(self) -> list[str]:
        lines = list(islice(self.lines(errors="replace"), _HEAD_ROWS))
        self.line = None
        return lines

    def rows(self) -> Iterator[list[str]]:
        """The rows of stripped cells, without blank ones and the totals that people add."""
        above: deque[list[str]] = deque(maxlen=_ROWS_COMPARED)
        for (line, row), (_, following) in pairwise(chain(self._split(self.separator), [(0, [])])):
            self.line = line
            # Over a column of text, a spreadsheet's formula gives #DIV/0!.
            if row[0].casefold() in _SUMMARIES and all(looks_numeric(cell) or cell[0] == "#" for cell in row[1:]):
                continue
            if row[0] == UNFINISHED:
                self._bad_end("the run that was writing it did not finish. Run it again to resume.")
            elif not following and self.ends_in_mid_line and _looks_cut(row, above):
                self._bad_end(CUT_SHORT)
            else:
                above.append(row)
                yield row
        self.line = None

    @cached_property
    def separator(self) -> str:
        """The one that gives most numbers. Counting cells alone would be misled by decimal commas."""

        def counts(separator: str) -> tuple[int, int, int]:
            rows = self._head(separator)
            numbers = sum(looks_numeric(cell) for cell in chain(*rows) if cell)
            return numbers, sum(len(row) > 1 for row in rows), sum(map(len, rows))

        others = [mark for mark in ";\t|" if mark.encode() in self.start]
        return max(",", *others, key=counts) if others else ","

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, which include the header under any title."""
        return self._head(self.separator)

    def has_header(self, is_header: HeaderTest) -> bool:
        return any(is_header(list(map(column_key, row))) for row in self.head)

    def table(self, is_header: HeaderTest) -> tuple[dict[str, str], Iterator[dict[str, str]]]:
        """The headings as they are spelt, and the filled cells of each row below them, both by `column_key`."""
        rows = self.rows()
        header = next((row for row in rows if is_header(list(map(column_key, row)))), None)
        if header is None:
            raise LabelsError("it lacks the headings that this kind of table must have.")
        keys = list(map(column_key, header))
        check_unique(keys)
        filled = (zip(keys, fill_row(row, len(keys)), strict=True) for row in rows if row != header)
        return dict(zip(keys, header, strict=True)), ({key: cell for key, cell in row if cell} for row in filled)

    def yaml(self, layout: type[T]) -> T:
        import yaml  # slow to import, and few files need it

        try:
            return validated(yaml.safe_load(self.text) or {}, layout)
        except (yaml.YAMLError, RecursionError) as error:
            raise LabelsError(f"it is not valid YAML: {' '.join(str(error).split())}") from error

    def xml(self) -> etree._Element:
        """The root element. Entities are not resolved, and libxml2 limits nesting to 256 levels."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
        try:
            return etree.fromstring(self.path.read_bytes().lstrip(), parser)
        except etree.XMLSyntaxError as error:
            raise LabelsError(f"it is not valid XML: {error.msg}.") from error

    def elements(self, parent: etree._Element, xpath: str) -> Iterator[etree._Element]:
        for element in parent.iterfind(xpath):
            self.line = element.sourceline
            yield element

    def point(self, line: str) -> tuple[float, float]:
        """The x and y on a line of text."""
        values = [self.number(cell) for cell in point_cells(line)]
        if len(values) != 2:
            raise LabelsError(THREE_D if len(values) == 3 else f"'{line[:40]}' is not an x and a y.")
        return values[0], values[1]

    def number(self, cell: str | None) -> float:
        """The value of a cell with a decimal point or comma; NaN if it is empty or says "NA"."""
        if not cell:
            return math.nan
        try:
            value = float(cell) if "." in self._marks else self._parse(cell)
        except ValueError:
            value = self._parse(cell)
        if abs(value) > MAX_VALUE:
            raise LabelsError(f"'{cell}' is too large a number.")
        return value

    def optional_number(self, cell: str | None) -> float | None:
        return None if math.isnan(value := self.number(cell)) else value

    def whole_number(self, cell: str) -> int:
        value = self.number(cell)
        if not (value >= 0 and value.is_integer()):
            raise LabelsError(f"'{cell}' is not a whole number from 0 up.")
        return int(value)

    def frame(self, cell: str | None) -> int | None:
        return self.whole_number(cell) if cell and cell.casefold() not in MISSING else None

    def _parse(self, cell: str) -> float:
        digits = cell.strip().replace("\N{MINUS SIGN}", "-")
        if digits.casefold() in MISSING:
            return math.nan
        if _AMBIGUOUS.fullmatch(digits):
            self._ambiguous.setdefault(digits[-4], (self.line, cell))
        else:
            if grouped := _WITH_THOUSANDS.fullmatch(digits):
                digits = digits.replace(grouped[1], "")
            self._marks.add("," if "," in digits else "." if "." in digits else "")
        try:
            return float(digits.replace(",", "."))
        except ValueError:
            raise LabelsError(f"'{cell[:40]}' is not a number.") from None

    def _check_decimal_marks(self) -> None:
        """A number such as 1,234 was read as a decimal. Raise unless the rest of the file supports that."""
        for mark in self._ambiguous.keys() - self._marks:
            has_other_mark = bool(self._marks - {""})
            is_unusual = self.separator != ";" if mark == "," else self.separator == ";" and "" in self._marks
            if has_other_mark or is_unusual:
                self.line, cell = self._ambiguous[mark]
                raise LabelsError(f"'{cell}' may be a decimal or thousands. Save with decimal points and no grouping.")

    def _bad_end(self, cause: str) -> None:
        if not self._on_bad_end:
            raise LabelsError(cause)
        self._on_bad_end(LabelsError(cause))

    def _split(self, separator: str, errors: str = "strict") -> Iterator[tuple[int, list[str]]]:
        with self.path.open(encoding="utf-8-sig", errors=errors, newline="") as stream:
            reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
            for cells in reader:
                if any(row := [cell.strip() for cell in cells]):
                    yield reader.line_num, row

    def _head(self, separator: str) -> list[list[str]]:
        head: list[list[str]] = []
        with suppress(csv.Error):
            head.extend(row for _, row in islice(self._split(separator, errors="replace"), _HEAD_ROWS))
        return head


def _looks_cut(row: list[str], above: Sequence[list[str]]) -> bool:
    """Whether a last row has fewer cells than those above it, or its last cell looks like a truncated one."""
    if above and all(len(row) < len(other) for other in list(above)[-2:]):
        return True
    if len(above) < _ROWS_COMPARED:
        return False
    endings = {other[-1] for other in above}
    if all(re.fullmatch(r"-?\d+\.\d+", ending) for ending in endings):
        return bool(re.fullmatch(r"-?\d*\.?", row[-1]))
    return len(endings) == 1 and not looks_numeric(row[-1]) and endings.pop()[:-1].startswith(row[-1])


def validated(data: object, layout: type[T]) -> T:
    """JSON text, or parsed data, as the dataclass `layout`. Pydantic checks types and limits nesting to 200 levels."""
    from pydantic import ValidationError  # slow to import, and few files need it

    adapter = _adapter(cast(Hashable, layout))
    try:
        return adapter.validate_json(data) if isinstance(data, str) else adapter.validate_python(data)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))  # not the names of a union's types
        value = "" if first["type"] in ("json_invalid", "missing") else f", not {reprlib.repr(first['input'])}"
        raise LabelsError(f"{place}{': ' if place else ''}{first['msg']}{value}.") from error


@cache  # Making one takes longer than reading a small file.
def _adapter(layout: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(layout)
