"""Going through the results worst first, and seeing them by group, by shape and as tracks."""

from qtpy.QtWidgets import QTabWidget

from ...labels import ImageRef
from ..controller import commands
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.results import State
from ..state.review import ReviewRow
from .class_panel import ClassPanel
from .controls import Box
from .groups_panel import GroupsPanel
from .guide_panel import GuidePanel
from .panel import CommandButtons, SessionPanel
from .shapes_panel import ShapesPanel
from .tables import Table, figure
from .tracks_panel import TracksPanel

_HEADINGS = ("image", "state", "conf.", "shape", "size")


class ReviewPanel(SessionPanel):
    """Each tab is on show only when it has something to say."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        tip = "Worst first; click a row to open it. 'shape' is how odd it is: 1 is typical."
        self.table = Table(("image",), self._cells, tip, lines=4)
        self.table.chosen.connect(self._open_row)
        self.table.sorted.connect(self._on_sorted)
        self.groups = GroupsPanel(workspace)
        self.shapes = ShapesPanel(self._open)
        self.tracks = TracksPanel(workspace)
        self.tabs = QTabWidget()
        self.tabs.setToolTip("The results of all the images.")
        self.tabs.setDocumentMode(True)
        pages = {"Worst first": Box(self.table), "Groups": self.groups, "Shapes": self.shapes, "Tracks": self.tracks}
        for title, page in pages.items():
            self.tabs.addTab(page, title)
        self.guide = GuidePanel(workspace, on_demand=True)
        self.classes = ClassPanel(workspace)
        self.commands = CommandButtons(workspace, (commands.ACCEPT, commands.REJECT, commands.NEXT))
        self._rows: dict[ImageRef, int] = {}
        self._has_sizes = False
        self.add(self.tabs, self.guide, self.classes, self.commands)
        self.box_layout.setStretchFactor(self.tabs, 1)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.editor.moved.connect(self._scroll)
        session.reviewer.changed.connect(self._show)
        self._show()

    def refresh(self, session: Session | None) -> None:
        self.show_if(bool(self.table.items))
        self.classes.setVisible(bool(self.classes.classes))
        if session is not None:
            self.table.point_to(self._rows.get(session.editor.image), scroll=False)
            self.table.refresh()
            self.guide.setVisible(session.editor.image in self._rows)
            self.shapes.mark(session.editor.image)

    def _scroll(self) -> None:
        self.table.point_to(self._rows.get(self.session.editor.image))

    def _show(self) -> None:
        overview = self.session.reviewer.overview
        rows = [] if overview is None else overview.review.rows
        self._has_sizes = any(row.unit for row in rows)
        self.table.show_items(rows, _HEADINGS if self._has_sizes else _HEADINGS[:-1])
        self._number_rows()
        for page in (self.groups, self.shapes, self.tracks):
            index = self.tabs.indexOf(page)
            is_wanted = overview is not None and page.show_overview(overview)
            if is_wanted != self.tabs.isTabVisible(index):  # Told what it knows, Qt forgets to lay out the other tabs.
                self.tabs.setTabVisible(index, is_wanted)
        self._refresh()

    def _number_rows(self) -> None:
        self._rows = {entry.image: number for number, entry in enumerate(self.table.items)}

    def _on_sorted(self) -> None:
        self._number_rows()
        self.session.editor.follow(list(self._rows))
        self._refresh()

    def _cells(self, entry: ReviewRow) -> tuple[str, ...]:
        project = self.session.project
        state = project.state(entry.image)
        cells = (
            project.catalogue.name(entry.image),
            state.value if state is State.CHECKED else entry.problem or state.value,
            figure(entry.confidence, ".2f") or figure(entry.score, ".2f"),
            figure(entry.oddness, ".1f"),
            f"{figure(entry.size, '.3g')} {entry.unit}".strip(),
        )
        return cells if self._has_sizes else cells[:-1]

    def _open_row(self, entry: ReviewRow) -> None:
        self._open(entry.image)

    def _open(self, image: ImageRef) -> None:
        self.session.visit(image, list(self._rows))
