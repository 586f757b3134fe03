"""A project that is open in a viewer: its editor, layers, keys and background jobs."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from napari.utils.notifications import show_info, show_warning
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit

from ...detection import Detection
from ...labels import ImageRef
from ..canvas.display import ImageDisplay
from ..canvas.findings import same_object
from ..canvas.labelling import LabelLayer
from ..canvas.opengl import guard_removals
from ..canvas.stacks import LayerStack
from ..state import edits
from ..state.editor import Editor
from ..state.project import Project
from .assistant import Assistant
from .commands import COMMANDS, Command
from .context import ViewerContext
from .jobs import BackgroundJob
from .notices import reporting


class Session:
    """Everything that lasts while one set of images is open, whichever widgets are.

    Attributes
    ----------
    project : Project
    editor : Editor
    display : ImageDisplay
    points : LabelLayer
    assistant : Assistant
    run : BackgroundJob
        The search of all the images.
    copies : set of Path
        The files and folders that it has exported, and so may replace.
    """

    def __init__(self, context: ViewerContext, project: Project, stack: LayerStack | None, *, assist: bool) -> None:
        self.context = context
        viewer = context.viewer
        guard_removals(viewer)
        self.project = project
        self.editor = Editor(project)
        self.editor.moved.connect(self._drop_findings)
        self.display = ImageDisplay(viewer, context.layers, self.editor, stack)
        self.points = LabelLayer(viewer, context.layers, self.editor, self.display)
        self.assistant = Assistant(context, self.editor, self.display, enabled=assist)
        self.run = BackgroundJob(context)
        self.run.abandoned.connect(project.save_predictions)
        self.copies: set[Path] = set()
        self._when_searched, self._picking = project.document, False
        project.min_score = context.models.detect_settings.min_score
        project.warned.connect(show_warning)
        project.changed.connect(self._drop_outdated_findings)
        self.points.refused.connect(show_info)
        context.findings_changed.connect(self._watch_findings)
        for command in COMMANDS:
            viewer.bind_key(_platform_key(command), partial(self._on_key, command), overwrite=True)
        self.editor.go(self.editor.image)

    def close(self) -> None:
        self._drop_findings()
        self.context.findings_changed.disconnect(self._watch_findings)
        self.run.cancel()
        self.assistant.close()
        self.points.close()
        self.display.close()

    def do(self, command: Command) -> None:
        """Run a command, or say why it cannot be."""
        if refusal := command.refusal(self.editor):
            show_info(refusal)
        else:
            with reporting():
                command.run(self.editor)

    def _on_key(self, command: Command, viewer: Any) -> None:
        # Qt passes Enter on from a text field, where it only means "I have finished typing".
        if not isinstance(QApplication.focusWidget(), QLineEdit | QAbstractSpinBox):
            self.do(command)

    def _findings_are_here(self) -> bool:
        findings, plane = self.context.findings, self.display.plane
        return findings is not None and plane is not None and findings.search.plane.layer is plane.layer

    def _drop_findings(self) -> None:
        if self._findings_are_here():
            self.context.clear_findings()

    def _drop_outdated_findings(self, image: ImageRef | None) -> None:
        """They lie over the labels, where they would make a dragged or rejected point seem to stay."""
        if image == self.editor.image and not self._picking and self._when_searched is not self.project.document:
            self._drop_findings()

    def _watch_findings(self) -> None:
        self._when_searched = self.project.document
        if self.context.findings is not None and self._findings_are_here():
            self.context.findings.picked.connect(self._add_picked)

    def _add_picked(self, found: Detection) -> None:
        """A hypothesis that is picked in the image being labelled becomes one of its objects."""
        known = (one for one in self.editor.objects if not edits.is_empty(one))
        if len(found.points) == len(self.project.landmarks) and not any(same_object(found, one) for one in known):
            self._picking = True
            try:
                self.editor.add(found)
            finally:
                self._when_searched, self._picking = self.project.document, False


def _platform_key(command: Command) -> str:
    return command.key.replace("Ctrl", "Cmd") if sys.platform == "darwin" else command.key
