"""The prompt for the next click, and the small drawing that shows an example or the mean shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import psygnal
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QSizePolicy, QWidget

from ...arrays import Floats
from ...curves import resample
from ...labels import ImageRef, Instance
from ...places import bounds
from ...review.crops import Crop
from ..canvas import layer_data, object_layers
from ..controller.notices import MEASURING
from ..controller.thumbnails import Thumbnail
from ..state import edits
from ..state.catalogue import reading_as
from ..state.editor import prompt
from .controls import HEADLINE, Note, show_if
from .dock import SessionPanel

# In screen pixels.
_MARGIN = 12
_REACH = 10
_EXAMPLE_SHAPE = (240, 360)

_OBJECTS_COMPARED = 200
_CURVE_COLOUR = (1.0, 1.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Drawing:
    """What a sketch shows, in (row, col). Dots that are NaN are left out.

    The `marked` dots are ringed, and the `highlighted` lines are yellow.
    """

    dots: Floats
    colours: Floats
    size: float = 6.0
    names: Sequence[str] = ()
    lines: Sequence[Floats] = ()
    marked: Sequence[int] = ()
    highlighted: Sequence[Floats] = ()
    backdrop: QImage | None = None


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
        show_if(self, self.drawing is not None)
        self.update()

    def on_screen(self, points: Floats) -> Floats:
        """(..., 2) points of the drawing as x and y in this widget."""
        assert self.drawing is not None
        if (backdrop := self.drawing.backdrop) is None:
            shown = np.concatenate([self.drawing.dots, *self.drawing.lines])
        else:
            shown = np.array([(0, 0), (backdrop.height(), backdrop.width())])
        low = np.nanmin(shown, axis=0)
        high = np.nanmax(shown, axis=0)
        room = np.array([self.height(), self.width()])
        zoom = np.min((room - (2 * _MARGIN if backdrop is None else 0)) / np.maximum(high - low, 1e-9))
        return ((points - (low + high) / 2) * zoom + room / 2)[..., ::-1]

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if (drawing := self.drawing) is None:
            return
        painter = QPainter(self)
        ink = self.palette().windowText().color()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if (backdrop := drawing.backdrop) is not None:
            corners = self.on_screen(np.array([(0, 0), (backdrop.height(), backdrop.width())]))
            painter.drawImage(QRectF(*qt_points(corners)), backdrop)
        plain = QPen(ink, 0.8) if drawing.backdrop is None else QPen(QColor("cyan"), 1.2)
        for pen, lines in ((plain, drawing.lines), (QPen(QColor("yellow"), 2.5), drawing.highlighted)):
            painter.setPen(pen)
            for line in lines:
                painter.drawPolyline(QPolygonF(qt_points(self.on_screen(line))))
        painter.setPen(ink)
        dots = self.on_screen(drawing.dots)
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


class GuidePanel(SessionPanel):
    """The prompt and, while a click is awaited, a labelled object with the next landmark or curve marked."""

    def build(self) -> None:
        self.prompt = Note("What a click in the image does now.", HEADLINE)
        tip = "A labelled example; the next landmark or curve is marked. Click a dot to place that one next."
        self.sketch = Sketch(tip, 120)
        self.sketch.clicked.connect(self._aim)
        self.sketch.setFixedHeight(190)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._parts: list[int | str] = []
        self._backdrop: Thumbnail | None = None
        self._backdrop_key: tuple[ImageRef, str, int] | None = None
        self.add(self.prompt, self.sketch)
        self.sketch.draw(None)
        layers = self.workspace.viewer.layers
        for event in (layers.selection.events.active, layers.events.removed, layers.events.renamed):
            event.connect(self.refresh)

    def connect_session(self) -> None:
        self.session.label_layer.ruler.changed.connect(self.refresh)

    def refresh(self) -> None:
        if (session := self.workspace.session) is None:
            return
        measuring = "" if session.label_layer.ruler.ends is None else MEASURING
        request = session.display.error or session.label_layer.click_refusal or measuring or prompt(session.editor)
        self.prompt.say(f"{request} {session.display.caution}".strip())
        example = None if session.editor.target is None else self._example()
        self.sketch.draw(None if example is None else self._drawing(example))

    def _drawing(self, example: Instance) -> Drawing:
        landmarks = self.project.landmarks
        target = self.editor.target
        backdrop = self._backdrop_of(example)
        place = np.asarray if backdrop is None else backdrop.place
        curves = [curve for curve in landmarks.curves if curve.name in example.traces]
        traces = {curve.name: place(object_layers.line_of(example, curve, landmarks)) for curve in curves}
        points = place(example.points)
        self._parts = [*range(len(landmarks)), *traces]
        wanted = None if target is None else target.curve or target.landmark
        return Drawing(
            np.concatenate([points, *(resample(line, 9)[[1]] for line in traces.values())]),
            np.concatenate([layer_data.colours(len(landmarks)), np.tile(_CURVE_COLOUR, (len(traces), 1))]),
            lines=[*points[landmarks.links], *traces.values()],
            marked=[dot for dot, part in enumerate(self._parts) if part == wanted],
            highlighted=[line for name, line in traces.items() if name == wanted],
            backdrop=None if backdrop is None else backdrop.image,
        )

    def _example(self) -> Instance | None:
        """The first complete object of the current class, or else the fullest elsewhere. Never one in an audit."""
        blind = self.workspace.blind
        project = self.project if blind is None else blind.study
        editor = self.editor
        class_name = editor.current_class
        if project.landmarks.names != self.project.landmarks.names:
            return None

        def may_show(instance: Instance) -> bool:
            if blind is None:
                return instance.class_name == class_name
            return instance.image != editor.image and instance.image not in blind.draw.images

        labelled = chain.from_iterable(project.document.objects.values())
        alike = (each for each in labelled if each.image.path not in project.catalogue.missing and may_show(each))
        best = None
        most = 0
        for instance in islice(alike, _OBJECTS_COMPARED):
            count = edits.count_checked_parts(instance)
            if count == len(project.landmarks) + len(project.landmarks.curves) > 0 and not editor.tracing:
                return instance
            if count > most and instance.image != editor.image:
                best = instance
                most = count
        return best

    def _backdrop_of(self, example: Instance) -> Thumbnail | None:
        """None until it has been read, which may take long in a video or a slide."""
        key = (example.image, example.name, len(example.placed) + len(example.traces))
        if key != self._backdrop_key:
            self._backdrop_key = key
            self._backdrop = None
            read = reading_as(self.workspace.models.train_settings, self.project.catalogue.read)
            box = bounds(example)
            crop = Crop(box.mean(axis=0), np.eye(2), 1.2 * (box[1] - box[0]) + 8)

            def work(_: object) -> Thumbnail:
                return Thumbnail.cut(crop, read(example.image), _EXAMPLE_SHAPE)

            self.job.start("Reading", work, self._take_backdrop, lambda _: None)  # The dots alone are a guide too.
        return self._backdrop

    def _take_backdrop(self, backdrop: Thumbnail) -> None:
        self._backdrop = backdrop
        self.refresh()

    def _aim(self, dot: int) -> None:
        self.editor.aim_at(self._parts[dot])
        self.session.label_layer.restore()
