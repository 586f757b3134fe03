"""A table that asks only for the rows on screen, so that 50,000 cost no more than ten."""

from collections.abc import Callable, Sequence
from typing import Any

import psygnal
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ..controller.notices import reporting
from .controls import plain_tooltip

_ROW_HEIGHT = 20


class _Rows(QAbstractTableModel):
    def __init__(self, headings: Sequence[str], cells: Callable[[Any], Sequence[str]]) -> None:
        super().__init__()
        self.headings, self.cells = headings, cells
        self.items: Sequence[Any] = ()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.items)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        return (
            self.headings[section]
            if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.cells(self.items[index.row()])[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(" · ".join(filter(None, self.cells(self.items[index.row()]))))
        return None


class Table(QTableView):
    """Shows `cells(item)` for each item. `widths` are by heading; the first column takes the rest."""

    chosen = psygnal.Signal(object)

    def __init__(self, widths: dict[str, int], cells: Callable[[Any], Sequence[str]], tooltip: str, lines: int) -> None:
        super().__init__()
        self._rows = _Rows(list(widths), cells)
        self.setModel(self._rows)
        self.setToolTip(tooltip)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        self.setAutoScroll(False)
        self.setShowGrid(False)
        self.setFixedHeight(_ROW_HEIGHT * (lines + 1) + 6)
        self.setStyleSheet("QHeaderView::section { padding: 1px; }")
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None
        assert columns is not None
        rows.hide()
        rows.setMinimumSectionSize(_ROW_HEIGHT)
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        columns.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        columns.setHighlightSections(False)
        for column, width in enumerate(widths.values()):
            self.setColumnWidth(column, width)
        columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.clicked.connect(self._on_click)

    @property
    def items(self) -> Sequence[Any]:
        return self._rows.items

    def show_items(self, items: Sequence[Any]) -> None:
        self._rows.beginResetModel()
        self._rows.items = list(items)
        self._rows.endResetModel()

    def point_to(self, row: int | None, *, scroll: bool = True) -> None:
        if row is None:
            self.clearSelection()
        else:
            self.selectRow(row)
        if row is not None and scroll:
            self.updateGeometries()  # Rows that were only just listed cannot be scrolled to without it.
            self.scrollTo(self._rows.index(row, 0))

    def refresh(self) -> None:
        if (viewport := self.viewport()) is not None:
            viewport.update()

    def _on_click(self, index: QModelIndex) -> None:
        with reporting():
            self.chosen.emit(self.items[index.row()])
