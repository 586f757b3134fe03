"""A label file being read: its text, its rows and its numbers, as people and spreadsheets save them."""

import csv
import math
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path

from lxml import etree

from ...errors import LabelsError
from ..provenance import UNFINISHED
from ..tables import column_key
from .cells import MISSING, NumberParser, check_unique, fill_row, is_summary, looks_numeric, point_cells

THREE_D = "its points are 3-D, and only 2-D landmarks can be used."
NOT_UTF_8 = "it is not UTF-8 text. Save labels as UTF-8 ('CSV UTF-8' in Excel)."
CUT_SHORT = (
    "the file ends in the middle of an object, as if it was cut short. If it is whole, end it with a line break."
)
MAX_BYTES = 2**30
_HEAD_BYTES = 2**16
_HEAD_ROWS = 50
_ROWS_COMPARED = 5
HDF5 = b"\x89HDF"

_WORKBOOK = "it is a spreadsheet workbook. Save the sheet of labels as CSV ('CSV UTF-8' in Excel), and give that."
_BY_SIGNATURE = {
    b"\xd0\xcf\x11\xe0": _WORKBOOK,
    b"PK\3\4": "it is a zip archive with no ImageJ ROIs in it. Unpack it, and give the labels inside.",
    b"\x1f\x8b": "it is compressed with gzip, as R's .rds files are. Unpack it, or save the labels as CSV.",
    b"\x80": "it is a Python pickle, which can run code and is never opened. Save the labels as CSV.",
    b"\x93NUMPY": "it is a NumPy array, which names no images. Save the labels as CSV.",
    b"MATLAB": "it is a MATLAB file. Save the labels as CSV.",
}
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def _raise(error: LabelsError) -> None:
    raise error


class NotLabels(LabelsError):
    """A file that only looks like labels. In a folder it is passed over like any other."""


class LabelFile:
    """One file, and the line that its reader has reached, which `blamed` adds to any error.

    `reject` is told of a last row that cannot be trusted. It raises, or else the row is left out.
    """

    def __init__(self, path: Path, reject: Callable[[LabelsError], None] = _raise) -> None:
        self.path = path
        self._reject = reject
        self.line: int | None = None
        self._numbers = NumberParser()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn whatever is wrong with the file into one error that names the file and the line."""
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
            raise LabelsError(f"{self.place}: {error}") from error
        except LabelsError as error:
            raise type(error)(f"{self.place}: {error.cause}", error.remedy) from error

    @property
    def place(self) -> str:
        """The file, and the line that is being read."""
        return f"{self.path}, line {self.line}" if self.line else str(self.path)

    @property
    def binary_kind(self) -> str | None:
        """What to say of a file that is not meant to be text."""
        return _describe_binary(self.path, self.start)

    @cached_property
    def ends_in_mid_line(self) -> bool:
        with self.path.open("rb") as stream:
            stream.seek(max(self.path.stat().st_size - 1, 0))
            return stream.read() not in b"\r\n\x1a"

    @cached_property
    def start(self) -> bytes:
        """The first bytes, by which a format knows its files."""
        with self.path.open("rb") as stream:
            return stream.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()

    @cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8-sig")

    def lines(self, errors: str = "strict") -> Iterator[str]:
        """The lines that are not blank, stripped. `errors` is as in `open`."""
        with self.path.open(encoding="utf-8-sig", errors=errors) as stream:
            for self.line, line in enumerate(stream, 1):
                if line := line.strip("\ufeff\x1a").strip():  # joined files keep their first and last marks
                    yield line
        self.line = None

    def rows(self) -> Iterator[list[str]]:
        """The rows, with their cells stripped, but not blank ones or the totals that people add."""
        above: deque[list[str]] = deque(maxlen=_ROWS_COMPARED)
        for (line, row), following in pairwise(chain(self._split(self.separator), [(0, [])])):
            self.line = line
            if row[0] == UNFINISHED:
                self._reject(LabelsError("the run that was writing it did not finish. Run it again to resume."))
            elif is_summary(row):
                continue
            elif not following[1] and self.ends_in_mid_line and _looks_cut(row, above):
                self._reject(LabelsError(CUT_SHORT))
            else:
                above.append(row)
                yield row
        self.line = None

    @cached_property
    def separator(self) -> str:
        """The one that sets most numbers apart, for a decimal comma cuts numbers in two."""

        def merit(separator: str) -> tuple[int, int]:
            cells = [cell for row in self._head(separator) for cell in row]
            return sum(looks_numeric(cell) for cell in cells if cell), len(cells)

        others = [mark for mark in ";\t|" if mark.encode() in self.start]
        return max(",", *others, key=merit) if others else ","

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows. A header is among them, under any title."""
        return self._head(self.separator)

    @cached_property
    def head_keys(self) -> list[list[str]]:
        """`head`, by `column_key`."""
        return [[column_key(cell) for cell in row] for row in self.head]

    def has_header(self, is_header: Callable[[list[str]], bool]) -> bool:
        return any(map(is_header, self.head_keys))

    def records(self, is_header: Callable[[list[str]], bool]) -> Iterator[dict[str, str]]:
        """The filled cells of each row below the header, by `column_key`."""
        return self.table(is_header)[1]

    def table(self, is_header: Callable[[list[str]], bool]) -> tuple[dict[str, str], Iterator[dict[str, str]]]:
        """The heading of each column as it is spelt, and the `records`."""
        rows = self.rows()
        header = next((row for row in rows if is_header([column_key(cell) for cell in row])), None)
        if header is None:
            raise LabelsError("it lacks the header of this format.")
        keys = [column_key(cell) for cell in header]
        check_unique(keys)
        filled = (zip(keys, fill_row(row, len(keys)), strict=True) for row in rows if row != header)
        return dict(zip(keys, header, strict=True)), ({key: cell for key, cell in row if cell} for row in filled)

    def first_lines(self) -> list[str]:
        """The whole lines in `start` that are neither blank nor comments, for a format with no header."""
        lines = self.start.decode(errors="replace").splitlines()[:_HEAD_ROWS]
        whole = lines[:-1] if len(lines) < _HEAD_ROWS and self.path.stat().st_size > _HEAD_BYTES else lines
        return [line for line in map(str.strip, whole) if line.strip(",;\x1a") and not line.startswith("# ")]

    def xml(self) -> etree._Element:
        """The root element. Entities are not followed, and libxml2 limits nesting to 256 levels."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
        try:
            return etree.fromstring(self.path.read_bytes().lstrip(), parser)
        except etree.XMLSyntaxError as error:
            raise LabelsError(f"it is not sound XML: {error.msg}.") from error

    def elements(self, parent: etree._Element, path: str) -> Iterator[etree._Element]:
        """The elements at an XPath."""
        for element in parent.iterfind(path):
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
        return self._numbers.parse(cell, self.line) if cell else math.nan

    def frame(self, cell: str | None) -> int | None:
        """The number of a frame; None if the cell is empty or says "NA"."""
        return self.whole_number(cell) if cell and cell.casefold() not in MISSING else None

    def whole_number(self, cell: str) -> int:
        """A count or a frame number."""
        value = self.number(cell)
        if not (value >= 0 and value.is_integer()):
            raise LabelsError(f"'{cell}' is not a whole number from 0 up.")
        return int(value)

    def _check_decimal_marks(self) -> None:
        if self._numbers.doubts and (doubt := self._numbers.unsettled_doubt(self.separator)):
            self.line, cell = doubt
            raise LabelsError(
                f"'{cell}' may be a decimal or thousands. Save the numbers with a decimal point "
                "and no thousands separator."
            )

    def _split(self, separator: str, errors: str = "strict") -> Generator[tuple[int, list[str]]]:
        with self.path.open(encoding="utf-8-sig", errors=errors, newline="") as stream:
            reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
            for cells in reader:
                if any(row := [cell.strip() for cell in cells]):
                    yield reader.line_num, row

    def _head(self, separator: str) -> list[list[str]]:
        head = []
        with suppress(csv.Error), closing(self._split(separator, errors="replace")) as rows:
            for _, row in islice(rows, _HEAD_ROWS):
                head.append(row)
        return head


def _looks_cut(row: list[str], above: Sequence[list[str]]) -> bool:
    """Whether a last row has fewer cells than those above it, or ends in a stump of what they end in."""
    if above and all(len(row) < len(other) for other in list(above)[-2:]):
        return True
    if len(above) < _ROWS_COMPARED:
        return False
    endings = {other[-1] for other in above}
    if all(re.fullmatch(r"-?\d+\.\d+", ending) for ending in endings):
        return bool(re.fullmatch(r"-?\d*\.?", row[-1]))
    return len(endings) == 1 and not looks_numeric(row[-1]) and endings.pop()[:-1].startswith(row[-1])


def _describe_binary(path: Path, start: bytes) -> str | None:
    """What the file is and what to do about it, from its first bytes. None if it is text in any encoding."""
    if start.startswith(HDF5):
        return _describe_hdf5(path, start)
    if start.startswith(b"PK\3\4") and (b"xl/" in start or b"opendocument.spreadsheet" in start):
        return _WORKBOOK
    if known := [text for signature, text in _BY_SIGNATURE.items() if start.startswith(signature)]:
        return known[0]
    if b"\0\0" in start and not start.startswith(_UTF_16_MARKS):
        return "it is a binary file, in none of the formats that can be read."
    return None


def _describe_hdf5(path: Path, start: bytes) -> str:
    if b"pandas" not in start and "DLC" not in path.name and not path.name.startswith("CollectedData"):
        return "it is an HDF5 file, but not one of SLEAP's. Export the labels as CSV."
    table = path.with_suffix(".csv")
    advice = f"Give {table.name}, which is beside it." if table.exists() else f"Have DeepLabCut save {table.name}."
    return f"DeepLabCut's HDF5 files hold pickles, which can run code and are never opened. {advice}"
