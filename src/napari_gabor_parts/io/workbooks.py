"""A user's table of specimens or scales, from a text file or from a spreadsheet workbook."""

from collections.abc import Callable, Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, SheetVisibleEnum, load_workbook

from ..errors import LabelsError
from .input_file import InputFile

_SUFFIXES = (".xlsx", ".xlsm", ".xls")


def open_table(path: Path, fits: Callable[[InputFile], bool]) -> InputFile:
    """A text file, or a workbook's only visible sheet that has cells. Of several, it is the one that `fits`."""
    file = InputFile(path)
    if path.suffix.lower() not in _SUFFIXES:
        return file
    with file.reading():
        try:
            with load_workbook(path) as workbook:
                names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
                visible = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
                sheets = [_Sheet(path, sheet) for sheet in visible if sheet.height]
        except CalamineError as error:
            raise LabelsError(f"it cannot be read as a workbook ({error}). Save the table as 'CSV UTF-8'.") from error
        if not sheets:
            raise LabelsError("the workbook is empty.")
        fitting = list(filter(fits, sheets)) if len(sheets) > 1 else sheets
        if len(fitting) > 1:
            listed = " and ".join(f"'{sheet.name}'" for sheet in fitting)
            raise LabelsError(f"the sheets {listed} could each be the table. Combine them, or hide all but one.")
    return (fitting or sheets)[0]


class _Sheet(InputFile):
    """A sheet's cells as text, so that it is read just as a CSV file is."""

    separator = "\t"  # Any but a comma, since a number that was typed as text may have a decimal comma.
    ends_in_mid_line = False

    def __init__(self, path: Path, sheet: CalamineSheet) -> None:
        super().__init__(path)
        self.name = sheet.name
        self._cells = sheet.to_python(skip_empty_area=False)
        # Cells that are merged down a column, such as a species, hold their value only in the first.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            for row in self._cells[top + 1 : bottom + 1]:
                row[column : column + 1] = self._cells[top][column : column + 1]
        self._first_column = sheet.start[1] if sheet.start else 0

    @property
    def place(self) -> str:
        sheet = f"{self.path}, sheet '{self.name}'"
        return f"{sheet}, row {self.line}" if self.line else sheet

    def _split(self, separator: str, errors: str = "strict") -> Iterator[tuple[int, list[str]]]:
        for number, cells in enumerate(self._cells, 1):
            # A workbook stores every number as a float, and shows 15 digits of it.
            row = [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in cells]
            if any(row):
                yield number, row[self._first_column :]
