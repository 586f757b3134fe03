"""How each group of specimens fared."""

from ...labels import ImageRef
from ...specimens import Group, column_value, groups_of
from ..controller.reviewing import Overview
from ..controller.workspace import Workspace
from .column_choice import ColumnChoice
from .controls import Box, Form
from .tables import Table, figure


class GroupsPanel(Box):
    """A click on a group goes through its images, worst first."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._overview: Overview | None = None
        self.column = ColumnChoice("The column whose values are the groups.")
        self.column.changed.connect(self._count)
        tip = "'lost' counts the images with no object. 'error' is cross-validated, on the group's labelled images."
        self.table = Table(("group",), _cells, tip, lines=3)
        self.table.chosen.connect(self._open)
        super().__init__(Form(group_by=self.column), self.table)

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are any groups."""
        self._overview = overview
        self.column.offer(overview.groupings)
        self._count()
        return bool(overview.groupings)

    def _count(self) -> None:
        if self._overview is not None and self.column.value:
            errors, unit = self._errors()
            groups = groups_of(self._overview.specimens, self.column.value, errors)
            self.table.show_items(groups, (self.column.value, "found", "lost", f"error, {unit}", "conf."))

    def _errors(self) -> tuple[dict[ImageRef, float], str]:
        return {}, "px"

    def _open(self, group: Group) -> None:
        if self._overview is None or (session := self._workspace.session) is None:
            return
        specimens = self._overview.specimens.instances
        members = {one.image for one in specimens if column_value(one, self.column.value) == group.value}
        if queue := [row.image for row in self._overview.review.rows if row.image in members]:
            session.editor.follow(queue)
            session.editor.go(queue[0])


def _cells(group: Group) -> tuple[str, ...]:
    counts = (f"{group.found:,}", f"{group.lost:,}")
    return group.value or "(none)", *counts, figure(group.error, ".3g"), figure(group.confidence, ".2f")
