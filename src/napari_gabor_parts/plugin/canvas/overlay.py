"""What is painted over napari's canvas in screen pixels: the captions and the loupe.

A layer's own text has one offset for all its points and no backing, so it overlaps and is hard to read.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Points, Shapes
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, QPointF, QRectF, QSize, Qt
from qtpy.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QOpenGLContext,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QTransform,
)
from qtpy.QtWidgets import QApplication, QOpenGLWidget, QWidget  # type: ignore[attr-defined]
from vispy.app.base import BaseCanvasBackend
from vispy.gloo import gl

from ...arrays import Floats, Sliceable
from .layers import OwnLayers
from .screen import MOST_CAPTIONS, Caption, Screen, place_captions

# In screen pixels.
_RADIUS = 62
_OFFSET = 74
_MAGNIFICATION = 3
_LEAST_ZOOM = 1.0
_MOST_ZOOM = 12
_BACKING = QColor(0, 0, 0, 150)
_PADDING = 6
_FONT_PIXELS = 11
_MOUSE_EVENTS = (QEvent.Type.MouseMove, QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease)
_LEADER_FROM = 14  # screen pixels
_MOST_DOTS_AVOIDED = 500  # by the captions, which are laid out again at every step of a pan


class Magnified(NamedTuple):
    """The `pixels` of the plane of a `layer` that is on view, and the `name` of what a click would place."""

    layer: Image
    pixels: Sliceable
    name: str


def _paint_loupe(painter: QPainter, magnified: Magnified, screen: Screen, cursor: QPointF, room: QSize) -> None:
    """Paint a magnified patch above and to the right of the cursor, or wherever else there is room."""
    zoom = max(_MAGNIFICATION * screen.zoom, _LEAST_ZOOM)
    centre = screen.to_pixels(np.array([cursor.y(), cursor.x()]))
    shape = magnified.pixels.shape[:2]
    if zoom > _MOST_ZOOM * _MAGNIFICATION or not ((centre >= -0.5) & (centre < np.subtract(shape, 0.5))).all():
        return
    reach = math.ceil(_RADIUS / zoom) + 2
    (top, left), (bottom, right) = np.clip([centre - reach, centre + reach + 1], 0, shape).astype(int).tolist()
    to_right = cursor.x() + _OFFSET + _RADIUS < room.width()
    upwards = cursor.y() - _OFFSET - _RADIUS > 0
    middle = cursor + QPointF(_OFFSET if to_right else -_OFFSET, -_OFFSET if upwards else _OFFSET)
    lens = QPainterPath()
    lens.addEllipse(middle, _RADIUS, _RADIUS)

    painter.save()
    painter.setClipPath(lens)
    painter.fillPath(lens, QColor("black"))
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    (yy, yx), (xy, xx) = (np.linalg.pinv(screen.to_pixels_matrix) * zoom / screen.zoom).tolist()
    painter.setTransform(QTransform(xx, xy, yx, yy, middle.x(), middle.y()))
    corner = QPointF(left - centre[1] - 0.5, top - centre[0] - 0.5)
    patch = np.nan_to_num(np.atleast_3d(np.asarray(magnified.pixels[top:bottom, left:right], dtype=float)))
    layer = magnified.layer
    painter.drawImage(corner, as_qimage(np.interp(patch, layer.contrast_limits, (0, 1)) ** layer.gamma))
    painter.restore()

    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(QColor(0, 0, 0, 160), 3), QPen(QColor("white"), 1)):
        painter.setPen(pen)
        painter.drawPath(lens)
        for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(middle + way * 4, middle + way * 13)
    if magnified.name:
        metrics = painter.fontMetrics()
        label = QRectF(0, 0, metrics.horizontalAdvance(magnified.name) + 8, metrics.height() + 2)
        label.moveCenter(middle + QPointF(0, _RADIUS - label.height()))
        painter.fillRect(label, QColor(0, 0, 0, 170))
        painter.drawText(label, Qt.AlignmentFlag.AlignCenter, magnified.name)


def as_qimage(levels: Floats) -> QImage:
    """From (h, w, 1) greys or (h, w, 3) colours in 0..1."""
    height, width = levels.shape[:2]
    rgb = np.broadcast_to(255 * levels[..., :3], (height, width, 3)).astype(np.uint8)
    return QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


class Overlay(QWidget):
    """A transparent widget that lets the mouse through. Its callable `magnified` gives what the loupe shows, if any."""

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
        windows = (widget for widget in QApplication.allWidgets() if isinstance(widget, QtViewer))
        window = next((window for window in windows if window.viewer.layers is viewer.layers), None)
        return None if window is None else cls(window.canvas.native, viewer, layers)

    def captions(self) -> list[tuple[Caption, QPointF, QRectF]]:
        """The captions on show, each with its point and its rectangle on the screen."""
        if self._laid_out is None:
            self._laid_out = self._lay_out() if self._is_flat() else []
        return self._laid_out

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        # The class alone cannot tell: PyQt reuses the wrapper of a dead mouse event for any event at its address.
        if isinstance(event, QMouseEvent) and event.type() in _MOUSE_EVENTS:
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
                _paint_loupe(painter, magnified, Screen(self._viewer, magnified.layer), self._cursor, self.size())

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
        dots = np.empty((0, 2))
        for layer, its_own in self._layers.captions():
            if _shows_text(layer):
                screen = Screen(self._viewer, layer)
                points = np.array([(caption.point, caption.centre) for caption in its_own])
                on_screen = screen.of_data(points)
                in_view = screen.is_on_plane(points[:, 0]) & ((on_screen[:, 0] >= 0) & (on_screen[:, 0] <= room)).all(1)
                above = {caption.text for caption in captions}
                shown = [row for row in np.flatnonzero(in_view).tolist() if its_own[row].text not in above]
                if len(captions) + len(shown) <= MOST_CAPTIONS:
                    captions += [its_own[row] for row in shown]
                    places += list(on_screen[shown])
                if isinstance(layer, Points) and len(layer.data) <= _MOST_DOTS_AVOIDED:
                    dots = np.concatenate([dots, screen.of_data(layer.data[screen.is_on_plane(layer.data)])])
        if not captions:
            return []
        metrics = self.fontMetrics()
        sizes = np.array([(metrics.height(), metrics.horizontalAdvance(text) + _PADDING) for text, *_ in captions])
        points, centres = np.swapaxes(places, 0, 1)
        corners = place_captions(points, centres, sizes, room, dots)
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


def guard_removals(viewer: ViewerModel) -> None:
    """Keep napari from crashing when layers are deleted. Calling it again changes nothing."""
    viewer.layers.events.removed.connect(_release_arrays)


def _release_arrays() -> None:
    """vispy leaves a deleted layer's vertex arrays enabled, and Mesa crashes on them in a later draw.

    Every draw enables the arrays that it needs, so all can be disabled.
    """
    current = QOpenGLContext.currentContext()
    canvases = [widget for widget in QApplication.allWidgets() if isinstance(widget, QOpenGLWidget)]
    for canvas in sorted(canvases, key=lambda canvas: canvas.context() is current):  # The current context stays so.
        if isinstance(canvas, BaseCanvasBackend) and canvas.isValid():
            canvas.makeCurrent()
            for index in range(gl.glGetParameter(gl.GL_MAX_VERTEX_ATTRIBS)):
                gl.glDisableVertexAttribArray(index)
