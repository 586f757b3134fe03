"""Choosing between two people's versions, after a merge."""

from collections.abc import Callable
from functools import partial

from ...merging import Conflict
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.conflicts import keep_ours, take_theirs
from ..state.document import Document
from .controls import Button, row
from .panel import SessionPanel
from .tables import Table


class ConflictsPanel(SessionPanel):
    """It is on show only while there are conflicts. Each choice leads on to the next."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        tip = "Where the merged file disagrees with your labels. Click a row; its points are the magenta rings."
        self.table = Table(("conflict in", "over"), self._cells, tip, lines=3)
        self.table.chosen.connect(self._open)
        self.ours = Button("Keep mine", "Leave this as it is.", partial(self._settle, keep_ours))
        self.theirs = Button(
            "Take theirs", "Take the merged file's version of these parts.", partial(self._settle, take_theirs)
        )
        self._chosen: Conflict | None = None
        self.add(self.table, row(self.ours, self.theirs))
        self.attach()

    def refresh(self, session: Session | None) -> None:
        conflicts = () if session is None else session.project.document.conflicts
        if tuple(self.table.items) != conflicts:
            self.table.show_items(conflicts)
            self.table.shrink_to_rows(4)
        self.show_if(bool(conflicts))
        here = [one for one in self.table.items if session is not None and one.image == session.editor.image]
        if self._chosen not in here:
            self._chosen = next(iter(here), None)
        self.table.point_to(None if self._chosen is None else self.table.items.index(self._chosen))
        for button in (self.ours, self.theirs):
            button.refuse("" if here else "Click a conflict in the list.")

    def _cells(self, conflict: Conflict) -> tuple[str, str]:
        parts = ", ".join(conflict.parts)
        if (scale := conflict.scale) is not None:
            parts = f"scale {scale.per_pixel:.4g} {scale.unit}"
        elif (theirs := conflict.theirs) is not None:
            values = {**theirs.columns, "class": theirs.class_name}
            parts = ", ".join(f"{part} {values.get(part, '')}".strip() for part in conflict.parts)
        return self.session.project.catalogue.name(conflict.image), parts

    def _open(self, conflict: Conflict) -> None:
        self._chosen = conflict
        if conflict.image in self.session.project.catalogue:
            self.session.visit(conflict.image)

    def _settle(self, choice: Callable[[Document, Conflict], Document]) -> None:
        assert self._chosen is not None
        project = self.session.project
        image = self._chosen.image
        project.edit(choice(project.document, self._chosen), image if self._chosen.scale is None else None)
        if self.table.items and self._chosen is None:
            self._open(self.table.items[0])
