"""Joining the user's own data to the specimens."""

from functools import partial
from pathlib import Path

from magicgui.widgets import LineEdit

from ...specimens import with_specimens
from ..controller import dialogs
from ..controller.questions import call_asking
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from ..state.listing import column_names, joined
from .controls import Button, row
from .panel import SessionPanel


class SpecimensPanel(SessionPanel):
    """The columns go into the list, the review and every export. Joining can be undone."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.table = Button(
            "Join table…", "Add the columns of a CSV or Excel table with a row for each image or ID.", self._join_table
        )
        self.names = Button("From names", "Take columns from the names of the folders and files.", self._join_names)
        self.pattern = LineEdit(tooltip="The end of each image's path, with each column in braces and * for anything.")
        self.pattern.native.setPlaceholderText("{species}/{ID}_*")
        self.add(self.table, row(self.pattern, self.names))
        self.attach()

    def refresh(self, session: Session | None) -> None:
        for button in (self.table, self.names):
            button.refuse(NO_SESSION if session is None else "")

    def _join_table(self) -> None:
        start = self.session.project.catalogue.folder
        if path := dialogs.ask_file("Open a table of specimens", start):
            self._join(path, None)

    def _join_names(self) -> None:
        self._join(None, self.pattern.value.strip() or self.pattern.native.placeholderText())

    def _join(self, table: Path | None, pattern: str | None) -> None:
        project = self.session.project
        join = partial(joined, project.document, project.catalogue.images, table=table, pattern=pattern)
        document, notes = call_asking(join, [with_specimens])
        project.edit(document)
        self.release_keyboard()
        self.workspace.notices.tell(f"The specimens' columns: {', '.join(column_names(document))}.", *notes)
