"""Proofreading the identities in a film."""

from ...tracking import Suspect
from ..controller import commands
from ..controller.reviewing import Overview
from ..controller.workspace import Workspace
from .controls import Box
from .panel import CommandButtons
from .tables import Table


class TracksPanel(Box):
    """A click on a row shows its frame. D and F then step through the film, not the list."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        tip = "Where identities may be wrong, worst first: jumps, gaps, near meetings and missing animals."
        self.table = Table(("frame", "what", "tracks", "lasts"), self._cells, tip, lines=3)
        self.table.chosen.connect(self._open)
        self.commands = CommandButtons(workspace, (commands.SWAP, commands.JOIN, commands.SPLIT, commands.RENAME))
        super().__init__(self.table, self.commands)

    def show_overview(self, overview: Overview) -> bool:
        """Returns whether there are any tracks."""
        self.table.show_items(overview.suspects)
        return self._workspace.session is not None and bool(self._workspace.session.project.view.films)

    def _cells(self, suspect: Suspect) -> tuple[str, ...]:
        session = self._workspace.session
        name = "" if session is None else session.project.catalogue.name(suspect.image)
        return name, suspect.kind, ", ".join(suspect.names), f"{suspect.frames:,}"

    def _open(self, suspect: Suspect) -> None:
        if (session := self._workspace.session) is not None:
            session.visit(suspect.image, ())
