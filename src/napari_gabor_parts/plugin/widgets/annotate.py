"""The Annotate landmarks widget."""

from functools import partial

from magicgui.widgets import CheckBox

from ..controller import commands
from ..controller.workspace import Workspace
from .assist_panel import AssistPanel
from .class_panel import ClassPanel
from .conflicts_panel import ConflictsPanel
from .controls import Fold, Folds, Item, row, show_if
from .curves_panel import CurvesPanel
from .dock import Dock
from .files_panel import FilesPanel
from .guide_panel import GuidePanel
from .images_panel import ImagesPanel
from .landmarks_panel import LandmarksPanel
from .panel import CommandButtons
from .scale_panel import ScalePanel
from .specimens_panel import SpecimensPanel


class AnnotateWidget(Dock):
    """Open images, name the landmarks and click them. Closing it leaves the labels and keys as they are."""

    TITLE = "Annotate"

    def build(self, workspace: Workspace) -> list[Item]:
        self.files = FilesPanel(workspace)
        self.conflicts = ConflictsPanel(workspace)
        self.images = ImagesPanel(workspace)
        self.guide = GuidePanel(workspace)
        self.commands = CommandButtons(
            workspace,
            (commands.PREVIOUS, commands.NEXT, commands.ACCEPT, commands.REJECT),
            (commands.SKIP, commands.NEW_OBJECT, commands.UNDO),
        )
        self.assist = AssistPanel(workspace)
        self.landmarks = LandmarksPanel(workspace)
        self.curves = CurvesPanel(workspace)
        self.classes = ClassPanel(workspace)
        self.scale = ScalePanel(workspace, lambda: self.images.table.selected_items)
        self.specimens = SpecimensPanel(workspace)
        self.loupe = CheckBox(text="Loupe", value=True, tooltip="Magnify the image beside the cursor while placing.")
        self.loupe.changed.connect(partial(setattr, workspace, "shows_loupe"), max_args=1)
        set_up = (
            self.landmarks.fold,
            Fold("Curves", "Edges and outlines, measured by evenly spaced points.", self.curves),
            Fold("Classes", "For several kinds of object, and for bare boxes.", self.classes),
            Fold("Scale", "Real units: measure a ruler, and have the others read.", self.scale),
            Fold("Specimens", "Your own columns, such as species or sex.", self.specimens),
        )
        more = row(self.files.label_files, self.files.save, self.loupe)
        self.folds = Folds(*set_up, Fold("More", "Other files, and the loupe.", more))
        self._of_session: list[Item] = [self.images, self.commands, *(fold.heading for fold in set_up)]
        for item in self._of_session:
            show_if(item, workspace.session is not None)
        workspace.session_changed.connect(self._reveal)
        return [self.files, self.conflicts, self.images, self.guide, self.commands, self.assist, self.folds]

    def _reveal(self) -> None:
        for item in self._of_session:
            show_if(item, True)
