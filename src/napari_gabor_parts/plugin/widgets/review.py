"""The Review widget."""

from qtpy.QtWidgets import QTabWidget

from ..controller import commands
from ..controller.session import Session
from ..controller.workspace import Workspace
from .class_panel import ClassPanel
from .contact_sheet import SheetPanel
from .controls import Item, Note
from .dock import Dock
from .groups_panel import GroupsPanel
from .guide_panel import GuidePanel
from .panel import CommandButtons, SessionPanel
from .plots import ShapesPanel, TimelinePanel

_Page = SheetPanel | TimelinePanel | ShapesPanel | GroupsPanel


class ReviewWidget(Dock):
    """Check the results of a folder or film: many at a glance, and the wrong ones one by one."""

    TITLE = "Review"

    def build(self, workspace: Workspace) -> list[Item]:
        self.panel = ReviewPanel(workspace)
        return [self.panel]


class ReviewPanel(SessionPanel):
    """Each tab is on show only when it has something to say."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.summary = Note("How far the review has come.")
        self.sheet = SheetPanel(workspace)
        self.timeline = TimelinePanel(workspace)
        self.shapes = ShapesPanel(workspace)
        self.groups = GroupsPanel(workspace)
        self._pages: tuple[_Page, ...] = (self.sheet, self.timeline, self.shapes, self.groups)
        self.tabs = QTabWidget()
        self.tabs.setToolTip("The results of all the images.")
        self.tabs.setDocumentMode(True)
        for title, page in zip(("Sheet", "Timeline", "Shapes", "Groups"), self._pages, strict=True):
            self.tabs.addTab(page, title)
        self.guide = GuidePanel(workspace)
        self.classes = ClassPanel(workspace)
        self.commands = CommandButtons(workspace, (commands.ACCEPT, commands.REJECT, commands.NEXT, commands.UNDO))
        self.add(self.summary, self.tabs, self.guide, self.classes, self.commands)
        self.box_layout.setStretchFactor(self.tabs, 1)
        self._counted = ""
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.reviewer.changed.connect(self._show)
        self._show()

    def refresh(self, session: Session | None) -> None:
        has_results = bool(self._counted)
        for item in (self.tabs, self.guide, self.commands):
            item.setVisible(has_results)
        self.classes.setVisible(has_results and bool(self.classes.classes))
        progress = "" if session is None else session.editor.route.progress(session.editor.image)
        counted = self._counted or "There is nothing to review yet. Search a folder or film in 'Detect'."
        self.summary.say(" · ".join(filter(None, [counted, progress])))

    def _show(self) -> None:
        overview = self.session.reviewer.overview
        rows = [] if overview is None else overview.rows
        checked = sum(row.is_checked for row in rows)
        self._counted = f"{len(rows) - checked:,} to check, {checked:,} checked" if rows else ""
        for index, page in enumerate(self._pages):
            is_wanted = overview is not None and page.show_overview(overview)
            if is_wanted != self.tabs.isTabVisible(index):  # Setting it to what it is makes Qt skip the tabs' layout.
                self.tabs.setTabVisible(index, is_wanted)
        self._refresh()
