"""What is painted over napari's canvas in screen pixels: the captions and the loupe.

A layer's own text has one offset for all its points and no backing, so it collides and drowns in the picture.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points, Shapes
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QApplication, QWidget

from ...arrays import Floats
from .captions import MOST_CAPTIONS, Caption, place_captions
from .layers import OwnLayers
from .loupe import Magnified, paint_loupe
from .screen import Screen

_BACKING = QColor(0, 0, 0, 150)
_PADDING = np.array([0, 6])
_FONT_PIXELS = 11
_LEADER_FROM = 14  # screen pixels


class Overlay(QWidget):
    """A transparent sheet, which lets the mouse through.

    Attributes
    ----------
    magnified : callable
        Gives what the loupe is to show, or None for no loupe.
    """

    def __init__(self, canvas: QWidget, viewer: ViewerModel, layers: OwnLayers) -> None:
        super().__init__(canvas)
        self.magnified: Callable[[], Magnified | None] = lambda: None
        self._viewer = viewer
        self._layers = layers
        self._cursor: QPointF | None = None
        self._laid_out: list[tuple[Caption, QPointF, QRectF]] | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet(f"background: transparent; font-size: {_FONT_PIXELS}px;")
        self.resize(canvas.size())
        canvas.installEventFilter(self)
        for events in (viewer.scene.camera.events, viewer.dims.events, viewer.layers.events):
            events.connect(self._outdate)
        layers.captioned.connect(self._outdate)
        self.show()

    @classmethod
    def over(cls, viewer: ViewerModel, layers: OwnLayers) -> "Overlay | None":
        """None for a viewer that has no window."""
        windows = (one for one in QApplication.allWidgets() if isinstance(one, QtViewer))
        window = next((one for one in windows if one.viewer.layers is viewer.layers), None)
        return None if window is None else cls(window.canvas.native, viewer, layers)

    def captions(self) -> list[tuple[Caption, QPointF, QRectF]]:
        """Those on show, each with its point and its rectangle on the screen."""
        if self._laid_out is None:
            self._laid_out = self._lay_out() if self._is_flat() else []
        return self._laid_out

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QMouseEvent):
            self._cursor = event.position()
            self.update()
        elif event is not None and event.type() == QEvent.Type.Leave:
            self._cursor = None
            self.update()
        elif event is not None and event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.resize(watched.size())
            self._outdate()
        return False

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for caption, point, rectangle in self.captions():
                _paint_caption(painter, caption, point, rectangle)
            if self._cursor is not None and self._is_flat() and (magnified := self.magnified()) is not None:
                paint_loupe(painter, magnified, Screen(self._viewer, magnified.layer), self._cursor, self.size())

    def _outdate(self, *_: Any) -> None:
        self._laid_out = None
        with suppress(RuntimeError):  # The window has been closed.
            self.update()

    def _is_flat(self) -> bool:
        return self._viewer.dims.ndisplay == 2 and not self._viewer.canvas.grid.enabled

    def _lay_out(self) -> list[tuple[Caption, QPointF, QRectF]]:
        room = np.array([self.height(), self.width()])
        captions: list[Caption] = []
        places: list[Floats] = []
        for layer, its_own in self._layers.captions():
            if _shows_text(layer):
                screen = Screen(self._viewer, layer)
                points = np.array([(one.point, one.centre) for one in its_own])
                on_screen = screen.of_data(points)
                in_view = screen.is_on_plane(points[:, 0]) & ((on_screen[:, 0] >= 0) & (on_screen[:, 0] <= room)).all(1)
                above = {one.text for one in captions}
                shown = [row for row in np.flatnonzero(in_view).tolist() if its_own[row].text not in above]
                if len(captions) + len(shown) <= MOST_CAPTIONS:
                    captions += [its_own[row] for row in shown]
                    places += list(on_screen[shown])
        if not captions:
            return []
        metrics = self.fontMetrics()
        sizes = np.array([(metrics.height(), metrics.horizontalAdvance(one.text)) for one in captions]) + _PADDING
        points, centres = np.swapaxes(places, 0, 1)
        corners = place_captions(points, centres, sizes, room)
        return [
            (caption, QPointF(*point[::-1]), QRectF(*corner[::-1], *size[::-1].tolist()))
            for caption, point, corner, size in zip(captions, points, corners, sizes, strict=True)
            if np.isfinite(corner[0])
        ]


def _shows_text(layer: Layer) -> bool:
    return layer.visible and (not isinstance(layer, Points | Shapes) or layer.text.visible)


def _paint_caption(painter: QPainter, caption: Caption, point: QPointF, rectangle: QRectF) -> None:
    x = np.clip(point.x(), rectangle.left(), rectangle.right())
    y = np.clip(point.y(), rectangle.top(), rectangle.bottom())
    gap = QPointF(x, y) - point
    if (distance := np.hypot(gap.x(), gap.y())) > _LEADER_FROM:
        for pen in (QPen(_BACKING, 2.5), QPen(QColor("white"), 1)):
            painter.setPen(pen)
            painter.drawLine(point + gap * (6 / distance), point + gap)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_BACKING if caption.colour is None else QColor.fromRgbF(*caption.colour).lighter(125))
    painter.drawRoundedRect(rectangle, 3, 3)
    painter.setPen(QColor("white" if caption.colour is None else "black"))
    painter.drawText(rectangle, Qt.AlignmentFlag.AlignCenter, caption.text)
