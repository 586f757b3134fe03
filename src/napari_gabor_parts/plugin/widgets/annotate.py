"""The Annotate landmarks widget."""

from ..controller import commands
from ..controller.workspace import Workspace
from .assist_panel import AssistPanel
from .controls import Item
from .dock import Dock
from .files_panel import FilesPanel
from .guide_panel import GuidePanel
from .images_panel import ImagesPanel
from .landmarks_panel import LandmarksPanel
from .panel import CommandButtons
from .ruler_panel import RulerPanel


class AnnotateWidget(Dock):
    """Open images, name the landmarks and click them. Closing it leaves the labels and keys as they are."""

    def build(self, workspace: Workspace) -> list[Item]:
        self.files = FilesPanel(workspace)
        self.images = ImagesPanel(workspace)
        self.guide = GuidePanel(workspace)
        self.commands = CommandButtons(
            workspace,
            (commands.PREVIOUS, commands.NEXT, commands.ACCEPT),
            (commands.SKIP, commands.NEW_OBJECT, commands.REJECT),
            (commands.UNDO, commands.REDO),
        )
        self.assist = AssistPanel(workspace)
        self.landmarks = LandmarksPanel(workspace)
        self.ruler = RulerPanel(workspace)
        return [
            self.files,
            self.images,
            self.guide,
            self.commands,
            self.assist,
            self.landmarks,
            self.ruler,
            self.files.options,
        ]
