"""A table that asks only for the rows on screen, so that 50,000 cost no more than ten."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import psygnal
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QSizePolicy, QTableView

from ..controller.notices import reporting
from ..state.listing import sort_key
from ..state.results import State
from .controls import plain_tooltip

# In screen pixels.
_ROW_HEIGHT = 20
_CELL_MARGIN = 10
_ROWS_MEASURED = 40

Cells = Callable[[Any], Sequence[str]]


class _Rows(QAbstractTableModel):
    def __init__(self, headings: Sequence[str], cells: Cells) -> None:
        super().__init__()
        self.headings = headings
        self.cells = cells
        self.items: Sequence[Any] = ()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.items)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_heading = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.headings[section] if is_heading and section < len(self.headings) else None

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        item = self.items[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(" · ".join(filter(None, self.cells(item))))
        return self.cells(item)[index.column()] if role == Qt.ItemDataRole.DisplayRole else None


class Table(QTableView):
    """Shows `cells(item)` for each item, in at least that many `lines` and in as many more as there is room for.

    A click on a heading sorts by that column, another reverses the order, and a third restores it.
    """

    widest_column = 110
    """In screen pixels. Longer cells are cut short."""

    chosen = psygnal.Signal(object)
    sorted = psygnal.Signal()

    def __init__(
        self, headings: Sequence[str], cells: Cells, tooltip: str, lines: int, *, several: bool = False
    ) -> None:
        super().__init__()
        self._rows = _Rows(headings, cells)
        self._given: Sequence[Any] = ()
        self._sorting: tuple[str, bool] | None = None
        self._widths: list[int] = []
        self.setModel(self._rows)
        self.setToolTip(tooltip)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        modes = QAbstractItemView.SelectionMode
        self.setSelectionMode(modes.ExtendedSelection if several else modes.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        self.setAutoScroll(False)
        self.setShowGrid(False)
        self.setMinimumHeight(_ROW_HEIGHT * (lines + 1) + 6)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setStyleSheet("QHeaderView::section { padding: 1px; }")
        self._header = QHeaderView(Qt.Orientation.Horizontal, self)
        self.setHorizontalHeader(self._header)
        rows = self.verticalHeader()
        assert rows is not None
        rows.hide()
        rows.setMinimumSectionSize(_ROW_HEIGHT)
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        self._header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self._header.setSectionsClickable(True)
        self._header.sectionPressed.disconnect()  # which would select every row
        self._header.sectionClicked.connect(self.sort_by)
        self.clicked.connect(self._on_click)
        self._measure()

    @property
    def items(self) -> Sequence[Any]:
        """In the order in which they are shown."""
        return self._rows.items

    @property
    def is_sorted(self) -> bool:
        return self._sorting is not None

    @property
    def selected_items(self) -> list[Any]:
        selection = self.selectionModel()
        return [] if selection is None else [self.items[index.row()] for index in selection.selectedRows()]

    def sizeHint(self) -> QSize:
        return QSize(100, self.minimumHeight())

    def show_items(self, items: Sequence[Any], headings: Sequence[str] | None = None) -> None:
        """The view stays scrolled to where it is."""
        rows = self._rows
        bar = self.verticalScrollBar()
        assert bar is not None
        position = bar.value()
        rows.beginResetModel()
        rows.headings = headings or rows.headings
        self._given = list(items)
        rows.items = self._given
        if self._sorting is not None and self._sorting[0] not in rows.headings:
            self._sorting = None
        self._header.setSortIndicatorShown(self._sorting is not None)
        if self._sorting is not None:
            heading, descending = self._sorting
            column = rows.headings.index(heading)
            rows.items = sorted(items, key=lambda item: sort_key(rows.cells(item)[column]), reverse=descending)
            self._header.setSortIndicator(column, Qt.SortOrder(int(descending)))
        rows.endResetModel()
        self._measure()
        bar.setValue(position)

    def sort_by(self, column: int) -> None:
        heading = self._rows.headings[column]
        following = {(heading, False): (heading, True), (heading, True): None}
        self._sorting = following.get(self._sorting or ("", False), (heading, False))
        self.show_items(self._given)
        self.sorted.emit()

    def shrink_to_rows(self, most: int) -> None:
        """Take only the room that up to this many rows need."""
        self.setFixedHeight(_ROW_HEIGHT * (min(len(self.items), most) + 1) + 6)

    def point_to(self, row: int | None) -> None:
        selection = self.selectionModel()
        if row is None or selection is None:
            self.clearSelection()
            return
        flags = selection.SelectionFlag
        selection.setCurrentIndex(self._rows.index(row, 0), flags.ClearAndSelect | flags.Rows)
        self.updateGeometries()  # Needed before scrolling to a row that was only just listed.
        self.scrollTo(self._rows.index(row, 0))

    def refresh(self) -> None:
        if (viewport := self.viewport()) is not None:
            viewport.update()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit()
        if event is not None and event.size().height() < event.oldSize().height():
            self.scrollTo(self.currentIndex())

    def _measure(self) -> None:
        sample = self.items[:: len(self.items) // _ROWS_MEASURED + 1]
        self.ensurePolished()
        advance = self.fontMetrics().horizontalAdvance
        columns = zip(self._rows.headings, *map(self._rows.cells, sample), strict=True)
        # A cell's state changes without a new list, and "unlabelled" is the longest.
        texts = ((*cells, State.UNLABELLED) if cells[0] == "state" else cells for cells in columns)
        self._widths = [_CELL_MARGIN + max(map(advance, column)) for column in texts]
        self._fit()

    def _fit(self) -> None:
        """The first column takes the room that is left. If there is too little, the table scrolls sideways."""
        if self._widths and (viewport := self.viewport()) is not None:
            first, *others = self._widths
            others = [min(max(width, self._header.minimumSectionSize()), self.widest_column) for width in others]
            first = max(viewport.width() - sum(others), min(first, self.widest_column))
            for column, width in enumerate([first, *others]):
                self.setColumnWidth(column, width)

    def _on_click(self, index: QModelIndex) -> None:
        is_selecting = self.selectionMode() is QAbstractItemView.SelectionMode.ExtendedSelection
        if not (is_selecting and QApplication.keyboardModifiers()):
            with reporting():
                self.chosen.emit(self.items[index.row()])


def figure(value: float, spec: str) -> str:
    """A cell for a number, which is empty for NaN."""
    return "" if math.isnan(value) else format(value, spec)
