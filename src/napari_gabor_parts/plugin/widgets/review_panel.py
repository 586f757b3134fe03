"""Going through the results worst first."""

import math

import numpy as np
from qtpy.QtCore import QTimer

from ...labels import ImageRef
from ..controller import commands
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.project import State
from ..state.review import ReviewRow, review
from .controls import Box
from .panel import CommandButtons, SessionPanel
from .sketch import Drawing, Sketch
from .tables import Table

_MOST_SHAPES = 500  # The oddest are always among those drawn; more would only fill in the middle.
_RED, _BLUE = (1.0, 0.15, 0.15, 1.0), (0.25, 0.6, 1.0, 0.6)


class ReviewPanel(SessionPanel):
    """The order changes when results arrive or the threshold moves, but not as rows are checked."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        columns = {"image": 0, "conf.": 40, "shape": 44, "state": 104}
        tip = "Worst first; click a row to open it. 'shape' is how odd it is: 1 is typical."
        self.table = Table(columns, self._cells, tip, lines=6)
        self.table.chosen.connect(self._open_row)
        self.commands = CommandButtons(workspace, (commands.ACCEPT, commands.REJECT, commands.NEXT))
        self.plot = Sketch("All shapes, aligned; outliers are red. Click a point to open its image.", 150)
        self.plot.clicked.connect(self._open_dot)
        self._results = Box(self.table, self.commands, self.plot)
        self._rows: dict[ImageRef, int] = {}
        self._drawn: list[ImageRef] = []
        self.ranking = QTimer(self)
        self.ranking.setSingleShot(True)
        self.ranking.timeout.connect(self._rank)
        self.add(self._results)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.editor.moved.connect(self._scroll)
        session.project.changed.connect(self._on_project_changed)
        self._rank()

    def refresh(self, session: Session | None) -> None:
        self._results.setVisible(bool(self.table.items))
        if session is not None:
            self.table.point_to(self._rows.get(session.editor.image), scroll=False)
            self.table.refresh()

    def _scroll(self) -> None:
        self.table.point_to(self._rows.get(self.session.editor.image))

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if image is None and not self.ranking.isActive():
            # Ranking takes longer as results pile up, so it is done less often: in milliseconds.
            self.ranking.start(len(self.table.items) // (2 if self.session.run.running else 10))

    def _rank(self) -> None:
        editor = self.session.editor
        in_use = bool(editor.queue) and editor.queue == list(self._rows)
        result = review(self.session.project)
        self._rows = {entry.image: number for number, entry in enumerate(result.rows)}
        self.table.show_items(result.rows)
        if in_use:
            editor.follow(list(self._rows))
        odd, count = result.odd, result.shapes.shape[1]
        shown = np.lexsort((-result.oddness, ~odd))[:_MOST_SHAPES]
        tints = np.where(np.repeat(odd[shown], count)[:, None], _RED, _BLUE)
        self._drawn = [result.objects[index].image for index in np.repeat(shown, count)]
        self.plot.draw(Drawing(result.shapes[shown].reshape(-1, 2), tints, 3))
        self._refresh()

    def _cells(self, entry: ReviewRow) -> tuple[str, ...]:
        project = self.session.project
        state = project.state(entry.image)
        sureness = entry.confidence if project.landmarks else entry.score
        figures = ("" if math.isnan(x) else f"{x:.{places}f}" for x, places in ((sureness, 2), (entry.oddness, 1)))
        return (
            project.catalogue.name(entry.image),
            *figures,
            state.value if state is State.CHECKED else entry.problem or state.value,
        )

    def _open_row(self, entry: ReviewRow) -> None:
        self._open(entry.image)

    def _open_dot(self, dot: int) -> None:
        self._open(self._drawn[dot])

    def _open(self, image: ImageRef) -> None:
        self.session.editor.follow(list(self._rows))
        self.session.editor.go(image)
