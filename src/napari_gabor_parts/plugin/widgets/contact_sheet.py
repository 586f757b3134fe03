"""The contact sheet: dozens of objects at once, in one pose, worst first."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from qtpy.QtCore import QAbstractListModel, QItemSelection, QModelIndex, QRect, QSize, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QAbstractItemView, QApplication, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...errors import LabelsError
from ...labels import ImageRef, Instance
from ...review import ReviewRow
from ...specimens import holds_object
from ..canvas.layer_data import colour_of
from ..controller.reviewing import Overview, in_order_of, queue_of
from ..controller.thumbnails import Thumbnail, Thumbnails
from ..state import edits
from ..state.editor import IN_SHEET
from .controls import Button, Choice, plain_tooltip, row
from .dock import SessionPanel
from .guide import qt_points
from .tables import figure

# In screen pixels.
_WIDTH = 106
_CAPTION = 14
_BORDER = 2

_WHOLE = "whole objects"
_WORST_FIRST = "worst first"
_ORDERS: dict[str, Callable[[ReviewRow], float]] = {
    _WORST_FIRST: lambda row: 0,
    "most unusual shape": lambda row: -row.oddness,
    "largest": lambda row: -row.size,
    "smallest": lambda row: row.size,
}


class _Rows(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[ReviewRow] = ()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.ToolTipRole:
            return None
        entry = self.rows[index.row()]
        figures = {"confidence": entry.confidence, "shape distance": entry.oddness, f"size, {entry.unit}": entry.size}
        known = (f"{name}: {value:.3g}" for name, value in figures.items() if not math.isnan(value))
        name = entry.image.path.name + ("" if entry.image.frame is None else f" [{entry.image.frame}]")
        return plain_tooltip(" · ".join(filter(None, [name, entry.problem, *known])))


class _Tiles(QStyledItemDelegate):
    """Paints a thumbnail with its points, above a caption: green once it is checked, amber if it has a problem."""

    def __init__(self, rows: _Rows, thumbnails: Thumbnails, request: Callable[[], None]) -> None:
        super().__init__()
        self._rows = rows
        self._thumbnails = thumbnails
        self._request = request

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        height, width = self._thumbnails.shape
        return QSize(width + 2 * _BORDER, height + _CAPTION + 2 * _BORDER)

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        assert painter is not None
        entry = self._rows.rows[index.row()]
        inside = option.rect.adjusted(_BORDER, _BORDER, -_BORDER, -_BORDER)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor("deepskyblue"))
        painter.setClipRect(inside)
        painter.translate(inside.topLeft())
        painter.fillRect(QRect(0, 0, inside.width(), inside.height()), QColor("black"))
        if (thumbnail := self._thumbnails.of(entry)) is None:
            self._request()
        else:
            painter.drawImage(0, 0, thumbnail.image)
            self._paint_points(painter, entry.instance, thumbnail)
        self._paint_caption(painter, entry, QRect(0, inside.height() - _CAPTION, inside.width(), _CAPTION))
        painter.restore()

    def _paint_points(self, painter: QPainter, instance: Instance, thumbnail: Thumbnail) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor("cyan"), 1))
        for trace in instance.traces.values():
            painter.drawPolyline(QPolygonF(qt_points(thumbnail.place(trace.points)[:, ::-1])))
        only = self._thumbnails.landmark
        painter.setPen(QPen(QColor("black"), 0.5) if only is None else QPen(QColor("white"), 1.2))
        for landmark in instance.placed if only is None else [only]:
            painter.setBrush(QColor.fromRgbF(*colour_of(landmark)))
            for centre in qt_points(thumbnail.place(instance.points[[landmark]])[:, ::-1]):
                painter.drawEllipse(centre, 2.2, 2.2)

    def _paint_caption(self, painter: QPainter, entry: ReviewRow, rectangle: QRect) -> None:
        only = self._thumbnails.landmark
        if entry.is_checked or (only is not None and edits.pinned(entry.instance)[only]):
            text, colour = "checked", "#2e6b3a"
        else:
            text = entry.problem if only is None else ""
            colour = "#8a6414" if text else "#333333"
            text = text or figure(_confidence(entry, only), ".2f")
        painter.fillRect(rectangle, QColor(colour))
        font = painter.font()
        font.setPixelSize(_CAPTION - 3)
        painter.setFont(font)
        painter.setPen(QColor("white"))
        fitting = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, rectangle.width())
        painter.drawText(rectangle, Qt.AlignmentFlag.AlignCenter, fitting)


class SheetPanel(SessionPanel):
    """A click opens an object. With Shift or Ctrl, or by a drag, several are selected to be judged together."""

    def build(self) -> None:
        self.part = Choice("Show whole objects, or one landmark's surroundings, in which a slipped point stands out.")
        self.order = Choice("The order of the tiles. Enter and F follow it.")
        self.order.offer(list(_ORDERS))
        self.thumbnails = Thumbnails(self.workspace)
        self._ranked: Sequence[ReviewRow] = ()
        self._places: dict[ImageRef, list[int]] = {}
        self._rows = _Rows()
        self._fetching = QTimer(self)
        self._fetching.setSingleShot(True)
        self._fetching.timeout.connect(self._fetch)
        self._tiles = _Tiles(self._rows, self.thumbnails, self._fetching.start)
        self.view = QListView()
        self.view.setViewMode(QListView.ViewMode.IconMode)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setUniformItemSizes(True)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.view.setModel(self._rows)
        self.view.setItemDelegate(self._tiles)
        self.view.clicked.connect(self._open)
        self.accept_page = Button(
            "Accept page", "Accept all that the sheet shows now, and show the next page.", self._accept_page
        )
        self.accept = Button("Accept selected", "Accept what the selected tiles show.", self._accept_selected)
        self.reject = Button("Reject selected", "Remove their unchecked points.", self._reject_selected)
        self.thumbnails.arrived.connect(self._repaint)
        for choice in (self.part, self.order):
            choice.changed.connect(self._rearrange)
        self.add(row(self.part, self.order), self.view, row(self.accept_page, self.accept, self.reject))

    @property
    def rows(self) -> Sequence[ReviewRow]:
        """In the order of the tiles."""
        return self._rows.rows

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are any results."""
        keeps_order = [entry.key for entry in overview.rows] == [entry.key for entry in self._ranked]
        self._ranked = overview.rows
        with self.part.changed.blocked():
            self.part.offer([_WHOLE, *overview.specimens.landmarks.names])
        self._arrange(keeps_order=keeps_order)
        return bool(overview.rows)

    def connect_session(self) -> None:
        self._ranked = ()
        self._arrange()
        self.editor.moved.connect(self._point)

    def refresh(self) -> None:
        self.reject.refuse("" if self.thumbnails.landmark is None else "Show whole objects to reject them.")

    def _arrange(self, *, keeps_order: bool = False) -> None:
        index = self.part.native.currentIndex()
        landmark = index - 1 if index > 0 else None
        rows = [entry for entry in self._ranked if landmark is None or landmark in entry.instance.placed]
        if keeps_order:
            rows = in_order_of(self.rows, rows)
        elif self.order.value != _WORST_FIRST:
            rows.sort(key=lambda entry: np.nan_to_num(_ORDERS[self.order.value](entry), nan=math.inf))
        elif landmark is not None:
            rows.sort(key=lambda entry: (edits.pinned(entry.instance)[landmark], _confidence(entry, landmark)))
        sides = [entry.crop.sides for entry in rows[:: len(rows) // 50 + 1] if entry.crop.sides.all()]
        aspect = np.nanmedian([height / width for height, width in sides] + [0.7]) if landmark is None else 0.8
        selected = {entry.key for entry in self._selected()}
        self._places.clear()
        for place, entry in enumerate(rows):
            self._places.setdefault(entry.image, []).append(place)
        self._rows.beginResetModel()
        self._rows.rows = rows
        self.thumbnails.landmark = landmark
        self.thumbnails.shape = (round(_WIDTH * np.clip(round(aspect, 1), 0.5, 1)), _WIDTH)
        self._rows.endResetModel()
        self._select([place for place, entry in enumerate(rows) if entry.key in selected])
        self.refresh()

    def _rearrange(self) -> None:
        self._arrange()
        self.view.scrollToTop()

    def _select(self, places: Sequence[int]) -> None:
        selection = self.view.selectionModel()
        assert selection is not None
        chosen = QItemSelection()
        for place in places:
            chosen.select(self._rows.index(place), self._rows.index(place))
        selection.select(chosen, selection.SelectionFlag.ClearAndSelect)

    def _selected(self) -> list[ReviewRow]:
        return [self.rows[index.row()] for index in self.view.selectedIndexes()]

    def _in_view(self, *, wholly: bool) -> list[ReviewRow]:
        viewport = self.view.viewport()
        assert viewport is not None

        def tile(place: int) -> QRect:
            return self.view.visualRect(self._rows.index(place))

        places = range(len(self.rows))
        first = bisect_left(places, 0, key=lambda place: tile(place).top() if wholly else tile(place).bottom())
        height = viewport.height()
        end = bisect_left(places, height, key=lambda place: tile(place).bottom() if wholly else tile(place).top())
        return list(self.rows[first:end])

    def _fetch(self) -> None:
        self.thumbnails.fetch(self._in_view(wholly=False))

    def _repaint(self) -> None:
        if (viewport := self.view.viewport()) is not None:
            viewport.update()

    def _point(self) -> None:
        editor = self.editor
        here = self._places.get(editor.image, [])
        places = [place for place in here if self.rows[place].instance.name == editor.selected] or here[:1]
        self._select(places)
        if places:
            self.view.scrollTo(self._rows.index(places[0]))

    def _open(self, index: QModelIndex) -> None:
        if not QApplication.keyboardModifiers() and len(self.view.selectedIndexes()) <= 1:
            entry = self.rows[index.row()]
            is_ranked = self.part.value == _WHOLE and self.order.value == _WORST_FIRST
            title = IN_SHEET if is_ranked else "in this order"
            self.session.visit(entry.image, queue_of(each.key for each in self.rows), title, entry.instance.name)

    def _accept_page(self) -> None:
        """Accept the objects whose thumbnails are in view. A thumbnail is too small to confirm an empty image."""
        page = self._in_view(wholly=True)
        tiles = ((entry, self.thumbnails.of(entry)) for entry in page)
        seen = [entry for entry, tile in tiles if tile and not tile.image.isNull() and holds_object(entry.instance)]
        self._judge(seen, partial(edits.accept, landmark=self.thumbnails.landmark))
        following = self._rows.index(self.rows.index(page[-1]) + 1)
        self.view.scrollTo(following, QAbstractItemView.ScrollHint.PositionAtTop)

    def _accept_selected(self) -> None:
        self._judge(self._selected(), partial(edits.accept, landmark=self.thumbnails.landmark))

    def _reject_selected(self) -> None:
        self._judge(self._selected(), edits.reject)

    def _judge(self, rows: Sequence[ReviewRow], verdict: Callable[[Instance], Instance]) -> None:
        if not rows:
            raise LabelsError("There are no tiles to judge. Select some with Shift or Ctrl, or wait for them to show.")
        self.view.clearSelection()
        self.session.reviewer.judge([entry.instance for entry in rows], verdict)


def _confidence(entry: ReviewRow, landmark: int | None) -> float:
    if landmark is None or entry.instance.confidence is None:
        return entry.confidence
    return float(entry.instance.confidence[landmark])
