"""A small drawing of landmarks that can be clicked: the reference image and the mean shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import psygnal
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QSizePolicy, QWidget

from ...arrays import Floats, Pixels
from ..canvas.overlay import as_qimage

# In screen pixels.
_MARGIN = 12
_REACH = 10
_BACKDROP_SIDE = 700


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A picture behind a drawing, and the (row, col) of its top-left and bottom-right edges."""

    image: QImage
    corners: Floats

    @classmethod
    def around(cls, pixels: Pixels, box: Floats) -> "Backdrop | None":
        """The part of an image that holds a (2, 2) box, and is not much longer than it is wide."""
        low, high = box
        longest = (high - low).max()
        margin = np.maximum(longest / 12 + 4, (0.75 * longest - (high - low)) / 2)
        start, end = np.clip([low - margin, high + margin], 0, pixels.shape[:2]).astype(int)
        step = int((end - start).max()) // _BACKDROP_SIDE + 1
        crop = np.asarray(pixels[start[0] : end[0] : step, start[1] : end[1] : step], dtype=float)
        if not crop.size:
            return None
        crop = np.nan_to_num(np.atleast_3d(crop))
        crop = crop if crop.shape[2] == 3 else crop.mean(axis=2, keepdims=True)
        dark, bright = np.quantile(crop[::3, ::3], [0.005, 0.995])
        levels = np.clip((crop - dark) / max(bright - dark, 1e-12), 0, 1)
        return cls(as_qimage(levels), np.array([start, end]) - 0.5)


@dataclass(frozen=True, eq=False)
class Drawing:
    """What a sketch shows, in (row, col). Dots that are NaN are left out.

    The `marked` dots are ringed, and the `stressed` lines stand out.
    """

    dots: Floats
    colours: Floats
    size: float = 6.0
    names: Sequence[str] = ()
    lines: Sequence[Floats] = ()
    marked: Sequence[int] = ()
    stressed: Sequence[Floats] = ()
    backdrop: Backdrop | None = None


class Sketch(QWidget):
    """Fits a drawing into the room that it gets, in the theme's colours, and reports clicks on its dots."""

    clicked = psygnal.Signal(int)

    def __init__(self, tooltip: str, least_height: int) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self.setToolTip(tooltip)
        self.setMinimumHeight(least_height)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)

    def draw(self, drawing: Drawing | None) -> None:
        """Show a drawing; with none, or one with no dots, take no room."""
        self.drawing = drawing if drawing is not None and np.isfinite(drawing.dots).any() else None
        if self.drawing is None or self.parent() is not None:
            self.setVisible(self.drawing is not None)
        self.update()

    def on_screen(self, points: Floats) -> Floats:
        """(..., 2) points of the drawing as x and y in this widget."""
        return self._fitting()(points)

    def _fitting(self) -> Callable[[Floats], Floats]:
        assert self.drawing is not None
        backdrop = self.drawing.backdrop
        shown = np.concatenate([self.drawing.dots, *self.drawing.lines] if backdrop is None else [backdrop.corners])
        low = np.nanmin(shown, axis=0)
        high = np.nanmax(shown, axis=0)
        room = np.array([self.height(), self.width()])
        zoom = np.min((room - (0 if backdrop else 2 * _MARGIN)) / np.maximum(high - low, 1e-9))
        return lambda points: ((points - (low + high) / 2) * zoom + room / 2)[..., ::-1]

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if (drawing := self.drawing) is None:
            return
        painter = QPainter(self)
        ink = self.palette().windowText().color()
        to_screen = self._fitting()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if drawing.backdrop is not None:
            painter.drawImage(QRectF(*qt_points(to_screen(drawing.backdrop.corners))), drawing.backdrop.image)
        plain = QPen(ink, 0.8) if drawing.backdrop is None else QPen(QColor("cyan"), 1.2)
        for pen, lines in ((plain, drawing.lines), (QPen(QColor("yellow"), 2.5), drawing.stressed)):
            painter.setPen(pen)
            for line in lines:
                painter.drawPolyline(QPolygonF(qt_points(to_screen(line))))
        painter.setPen(ink)
        dots = to_screen(drawing.dots)
        for name, dot in zip(drawing.names, dots, strict=False):
            width = painter.fontMetrics().horizontalAdvance(name)
            painter.drawText(QPointF(min(dot[0] + 5, self.width() - width), max(dot[1] - 4, 10)), name)
        for colour in np.unique(drawing.colours, axis=0):
            # By position: PyQt and PySide name these arguments differently.
            painter.setPen(QPen(QColor.fromRgbF(*colour), drawing.size, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPoints(QPolygonF(qt_points(dots[(drawing.colours == colour).all(axis=1)])))
        for pen in (QPen(QColor("black"), 3.5), QPen(QColor("yellow"), 1.5)):
            painter.setPen(pen)
            for centre in qt_points(dots[list(drawing.marked)]):
                painter.drawEllipse(centre, drawing.size + 2, drawing.size + 2)
        painter.end()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if self.drawing is not None and event is not None:
            position = (event.position().x(), event.position().y())
            distances = np.linalg.norm(self.on_screen(self.drawing.dots) - position, axis=1)
            if np.nanmin(distances) <= _REACH:
                self.clicked.emit(int(np.nanargmin(distances)))


def qt_points(xy: Floats) -> list[QPointF]:
    return [QPointF(x, y) for x, y in xy[np.isfinite(xy).all(axis=1)].tolist()]
