"""A magnified patch of the picture beside the cursor, for placing a point exactly without zooming."""

import math
from typing import NamedTuple

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QPointF, QRectF, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from ...arrays import Floats, Sliceable
from .screen import Screen

# In screen pixels.
_RADIUS = 62
_OFFSET = 74
_MAGNIFICATION = 3
_LEAST_ZOOM = 1.0
_MOST_ZOOM = 12


class Magnified(NamedTuple):
    """The `pixels` of the plane of a `layer` that is on view, and the `name` of what a click would place."""

    layer: Image
    pixels: Sliceable
    name: str


def paint_loupe(painter: QPainter, magnified: Magnified, screen: Screen, cursor: QPointF, room: QSize) -> None:
    """Paint it above and to the right of the cursor, or wherever else there is room."""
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
    painter.drawImage(corner, _as_shown(magnified.pixels[top:bottom, left:right], magnified.layer))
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


def _as_shown(patch: Sliceable, layer: Image) -> QImage:
    """With the layer's contrast."""
    values = np.nan_to_num(np.atleast_3d(np.asarray(patch, dtype=float)))
    return as_qimage(np.interp(values, layer.contrast_limits, (0, 1)) ** layer.gamma)


def as_qimage(levels: Floats) -> QImage:
    """From (h, w, 1) greys or (h, w, 3) colours in 0..1."""
    height, width = levels.shape[:2]
    rgb = np.broadcast_to(255 * levels[..., :3], (height, width, 3)).astype(np.uint8)
    return QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()
