"""The review's plots: shape space, and a film's timeline."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import psygnal
from magicgui.widgets import ComboBox
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QSizePolicy, QWidget

from ...arrays import Floats
from ...errors import GaborPartsError
from ...io.atomic import replacing
from ...labels import ImageRef, Instance
from ...review import Episode, plot_shape_space, plot_timelines
from ...specimens import column_value, placed_by
from ..controller import commands, dialogs
from ..controller.jobs import BackgroundJob
from ..controller.notices import Failure, for_widgets
from ..controller.reviewing import Overview, queue_of
from .controls import Button, Choice, row
from .dock import CommandButtons, SessionPanel
from .guide import qt_points
from .tables import Table

_DPI = 90
_REACH = 10  # screen pixels
_PLACED_BY = "placed by"


class Plot(QWidget):
    """A matplotlib figure that is rendered by `job`, and only when it is seen. Marks are painted over it at once.

    `marks` are (x, y) places of the first axes, which are ringed. One whose y is NaN is a vertical line.
    """

    clicked = psygnal.Signal(object)
    """The (x, y) in the widget."""

    def __init__(self, job: BackgroundJob, tooltip: str) -> None:
        super().__init__()
        self.marks: Floats = np.empty((0, 2))
        self.figure: Any = None
        self.save = Button("Save…", "Write the plot as SVG, PDF or PNG.", self._save)
        self._plot: Callable[[], Any] | None = None
        self._image = QImage()
        self._problem = ""
        self._job = job
        self._rendered: object = None
        self.setToolTip(tooltip)
        self.setMinimumHeight(200)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)

    def draw(self, plot: Callable[[], Any]) -> None:
        """Show the figure that `plot` returns, on any thread."""
        self._plot = plot
        self.update()

    def mark(self, places: Floats) -> None:
        self.marks = places
        self.update()

    def on_screen(self, places: Floats) -> Floats:
        """(n, 2) places of the first axes as x and y in this widget."""
        x, y = self.figure.axes[0].transData.transform(places).T
        return np.column_stack([x, self.figure.bbox.height - y]) / self.devicePixelRatioF()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        wanted = (self._plot, self.width(), self.height(), self.devicePixelRatioF())
        if self._plot is not None and wanted != self._rendered and not self._job.running:
            self._rendered = wanted
            self._job.start("Plotting", lambda _: _render(*wanted), self._take, self._fail)
        with QPainter(self) as painter:
            if self.figure is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._problem)
                return
            painter.drawImage(0, 0, self._image)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor("red"), 1.5))
            for centre, y in zip(qt_points(self.on_screen(np.nan_to_num(self.marks))), self.marks[:, 1], strict=True):
                if np.isnan(y):
                    painter.drawLine(QPointF(centre.x(), 0), QPointF(centre.x(), self.height()))
                else:
                    painter.drawEllipse(centre, 7, 7)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and self.figure is not None:
            self.clicked.emit(np.array([event.position().x(), event.position().y()]))

    def _take(self, rendered: tuple[Any, QImage]) -> None:
        self.figure, self._image = rendered
        self.update()

    def _fail(self, error: Failure) -> None:
        self._problem = for_widgets(error)
        self._take((None, QImage()))

    def _save(self) -> None:
        path = dialogs.ask_where_to_save("Save the plot", Path("plot.svg"), "Figures (*.svg *.pdf *.png)")
        if path is None or self._plot is None:
            return
        if (kind := path.suffix.lower()[1:]) not in ("svg", "pdf", "png"):
            raise GaborPartsError("Give the plot a name that ends in .svg, .pdf or .png.")
        with replacing(path) as scratch:
            self._plot().savefig(scratch, format=kind, dpi=300)


def _render(plot: Any, width: int, height: int, ratio: float) -> tuple[Any, QImage]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import

    figure = plot()
    figure.set(dpi=_DPI * ratio, size_inches=(width / _DPI, height / _DPI))
    pixels, (columns, rows) = FigureCanvasAgg(figure).print_to_buffer()
    image = QImage(pixels, columns, rows, QImage.Format.Format_RGBA8888).copy()
    image.setDevicePixelRatio(ratio)
    return figure, image


class ShapesPanel(SessionPanel):
    """Two principal components, coloured by a column, with the change of shape along each. A click opens a specimen."""

    def build(self) -> None:
        self.column = Choice("The column by which the specimens are coloured.")
        pairs = [("PC 1, 2", (0, 1)), ("PC 1, 3", (0, 2)), ("PC 2, 3", (1, 2))]
        self.axes = ComboBox(choices=pairs, tooltip="The principal components of shape that are plotted.")
        self.plot = Plot(self.job, "Each dot is a specimen, and the one on view is ringed. Click one to open it.")
        self.plot.clicked.connect(self._open)
        self._specimens: Sequence[Instance] = ()
        self._places: dict[ImageRef, list[int]] = {}
        self._scores: Floats = np.empty((0, 2))
        for control in (self.column, self.axes):
            control.changed.connect(self._draw)
        self.add(row(self.column, self.axes, self.plot.save), self.plot)

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are shapes to compare."""
        self.column.offer([*overview.groupings, _PLACED_BY])
        self._draw()
        return len(overview.space.shares) > 1

    def refresh(self) -> None:
        self.plot.mark(self._scores[self._places.get(self.editor.image, [])])

    def _draw(self) -> None:
        if (overview := self.session.reviewer.overview) is None:
            return
        space = overview.space
        axes = self.axes.value
        specimens = overview.specimens.instances
        self._specimens = specimens
        self._scores = space.scores[:, axes] if max(axes) < len(space.shares) else np.empty((0, 2))
        self._places.clear()
        for place in np.flatnonzero(np.isfinite(self._scores[:, 0])).tolist():
            self._places.setdefault(specimens[place].image, []).append(place)
        group_of = placed_by if self.column.value == _PLACED_BY else partial(column_value, heading=self.column.value)
        self.plot.draw(lambda: plot_shape_space(space, list(map(group_of, specimens)), components=axes))
        self.refresh()

    def _open(self, position: Floats) -> None:
        distances = np.linalg.norm(self.plot.on_screen(self._scores) - position, axis=1)
        if (distances <= _REACH).any():
            specimen = self._specimens[int(np.nanargmin(distances))]
            self.session.visit(specimen.image, name=specimen.name)


class TimelinePanel(SessionPanel):
    """The film on view over time, above the bad episodes of all films. The red line follows the slider."""

    def build(self) -> None:
        self.measure = Choice("What the lower plot shows of each animal.")
        self.measure.changed.connect(self._draw)
        self.plot = Plot(self.job, "Each animal's confidence, with its gaps left white. Click to go to a frame.")
        self.plot.clicked.connect(self._seek)
        tip = "One row for each bad episode, worst first. A click shows its worst frame, and Enter goes on to the next."
        self.table = Table(("what", "track", "frame", "length"), _cells, tip, lines=5)
        self.table.chosen.connect(self._open)
        self.commands = CommandButtons(self.workspace, (commands.SWAP, commands.JOIN, commands.SPLIT, commands.RENAME))
        self._film: Path | None = None
        self.add(row(self.measure, self.plot.save), self.plot, self.table, self.commands)
        self.box_layout.setStretchFactor(self.plot, 3)
        self.box_layout.setStretchFactor(self.table, 2)

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are any tracks."""
        self.table.show_items(overview.episodes)
        tracks = (timeline for film in overview.timelines.values() for timeline in film.values())
        self.measure.offer(next((list(timeline.measures) for timeline in tracks), []))
        self._draw()
        self.refresh()
        return bool(overview.timelines)

    def refresh(self) -> None:
        self.plot.mark(np.array([[self.editor.image.frame or 0, np.nan]]))
        here = [place for place, episode in enumerate(self.table.items) if episode.image == self.editor.image]
        selected = (place for place in here if self.editor.selected in self.table.items[place].names)
        self.table.point_to(next(chain(selected, here), None))
        if self.editor.image.path != self._film:
            self._draw()

    def _draw(self) -> None:
        self._film = self.editor.image.path
        if (overview := self.session.reviewer.overview) is not None:
            episodes = [episode for episode in overview.episodes if episode.image.path == self._film]
            timelines = overview.timelines.get(self._film, {})
            self.plot.draw(partial(plot_timelines, timelines, self.measure.value, episodes))

    def _seek(self, position: Floats) -> None:
        first, second = self.plot.on_screen(np.array([[0, 0], [1, 0]]))[:, 0]
        image = ImageRef(self.editor.image.path, max(round((position[0] - first) / (second - first)), 0))
        if image in self.project.catalogue:
            self.session.visit(image, ())

    def _open(self, episode: Episode) -> None:
        self.session.visit(episode.image, queue_of(map(_animal, self.table.items)), "episodes", _animal(episode)[1])


def _animal(episode: Episode) -> tuple[ImageRef, str | None]:
    return episode.image, next(iter(episode.names), None)


def _cells(episode: Episode) -> tuple[str, ...]:
    count = len(episode.landmarks)
    landmarks = f"{count} landmarks" if count > 2 else ", ".join(episode.landmarks)
    what = ": ".join(filter(None, [episode.kind, landmarks]))
    return what, ", ".join(episode.names), str(episode.image.frame), f"{episode.frames:,}"
