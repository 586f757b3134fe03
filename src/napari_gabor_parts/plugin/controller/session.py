"""A project that is open in a viewer: its editor, layers, keys and background jobs."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from napari.utils.notifications import show_info, show_warning
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QComboBox, QLineEdit

from ...labels import ImageRef
from ...progress import Progress
from ..canvas.display import ImageDisplay
from ..canvas.frames import FrameReader, is_in_video
from ..canvas.labelling import LabelLayer
from ..canvas.overlay import Magnified
from ..canvas.plane import LayerStack
from ..state.cursor import Queue
from ..state.editor import Editor
from ..state.project import Project
from .assistant import Assistant
from .commands import ACCEPT, COMMANDS, NEXT, PREVIOUS, REJECT, Command
from .context import Context
from .jobs import BackgroundJob
from .notices import MEASURING, reporting
from .reviewing import Reviewer, start_spreading


class Session:
    """Everything that lasts while one set of images is open, whichever widgets are.

    Attributes
    ----------
    search, rulers, reading, spreading : BackgroundJob
        Search all the images, read their rulers, decode the next image, and carry a correction through a film.
    search_again : callable or None
        Repeats the last search of many images, with the latest model.
    """

    def __init__(self, context: Context, project: Project, stack: LayerStack | None, *, assist: bool) -> None:
        viewer = context.viewer
        self.context = context
        self.project = project
        project.set_min_score(context.models.detect_settings.min_score)
        self.editor = Editor(project)
        self.editor.moved.connect(self._drop_findings)
        self.display = ImageDisplay(viewer, context.layers, self.editor, stack)
        self.label_layer = LabelLayer(viewer, context.layers, self.editor, self.display)
        self.reading = BackgroundJob(context)
        self.editor.moved.connect(self._read_neighbours)
        self.assistant = Assistant(context, self.editor, self.display, enabled=assist)
        self.spreading = BackgroundJob(context)
        self.editor.placed.connect(partial(start_spreading, self.spreading, project, context.models, FrameReader()))
        self.search = BackgroundJob(context)
        self.search.abandoned.connect(project.save_predictions)
        self.search_again: Callable[[], None] | None = None
        self.rulers = BackgroundJob(context)
        self.reviewer = Reviewer(context, self.editor, self.display, self.search)
        self._document = project.document
        project.warned.connect(self._warn)
        project.changed.connect(self._drop_outdated_findings)
        self.editor.placed.connect(context.notices.expire)
        self.label_layer.refused.connect(show_info)
        if context.overlay is not None:
            context.overlay.magnified = self._magnified
        for command in COMMANDS:
            key = command.key.replace("Ctrl", "Cmd") if sys.platform == "darwin" else command.key
            viewer.bind_key(key, partial(self._on_key, command), overwrite=True)
        viewer.bind_key("Escape", lambda _, ruler=self.label_layer.ruler: ruler.stop(), overwrite=True)
        self.editor.go(self.editor.image if stack is None else stack.image_of(stack.plane))

    def close(self) -> None:
        self.editor.finish_trace(amend=True)
        self._drop_findings()
        for job in (self.search, self.rulers, self.reading, self.spreading):
            job.cancel()
        self.reviewer.close()
        self.assistant.set_enabled(False)
        self.label_layer.close()
        self.display.close()

    def refusal(self, command: Command) -> str:
        """Why a command cannot be run now; empty if it can."""
        ruler = self.label_layer.ruler
        if ruler.ends or (ruler.ends is not None and command not in (PREVIOUS, NEXT)):
            return MEASURING
        if command in (ACCEPT, REJECT) and self.project.can_be_checked(self.editor.image):
            return self.display.error or self.label_layer.accept_refusal or command.refusal(self.editor)
        return command.refusal(self.editor)

    def do(self, command: Command) -> None:
        """Run a command, or say why it cannot be."""
        if refusal := self.refusal(command):
            show_info(refusal)
        else:
            self.context.notices.expire()
            with reporting():
                command.run(self.editor)

    def visit(self, image: ImageRef, queue: Queue | None = None, title: str = "", name: str | None = None) -> None:
        """Show an image, with the object of this `name` selected, and follow the `queue` from there."""
        if queue is not None:
            self.editor.follow(queue, title)
        if is_in_video(image):  # Seeking is slow, so the frame is decoded first.
            frames = self.display.frames
            self.reading.start("Reading", lambda _: frames.read_ahead(image), lambda _: self.editor.go(image, name))
        else:
            self.editor.go(image, name)

    def _read_neighbours(self) -> None:
        neighbours = [image for steps in (1, -1) if (image := self.editor.neighbour(steps))]

        def work(progress: Progress) -> None:
            for done, image in enumerate(neighbours):
                progress("Reading", done, len(neighbours))
                self.display.frames.read_ahead(image)

        self.reading.start("Reading", work)

    def _on_key(self, command: Command, viewer: Any) -> None:
        # Qt passes Enter on from a text field, where it only means "I have finished typing".
        if not isinstance(QApplication.focusWidget(), QLineEdit | QAbstractSpinBox | QComboBox):
            self.do(command)

    def _magnified(self) -> Magnified | None:
        aim = self.label_layer.aim if self.context.shows_loupe else None
        plane = self.display.plane
        return None if aim is None or plane is None else Magnified(plane.layer, self.display.pixels(), aim)

    def _warn(self, message: str) -> None:
        if self.project.save_error:  # It is shown in red in 'Annotate' until it is mended.
            show_warning(message)
        else:
            self.context.notices.warn(message)

    def _drop_findings(self) -> None:
        findings = self.context.findings
        plane = self.display.plane
        if findings is not None and plane is not None and findings.search.plane.layer is plane.layer:
            self.context.clear_findings()

    def _drop_outdated_findings(self, image: ImageRef | None) -> None:
        """After an edit: drawn over the labels, they would make a dragged or rejected point seem to stay."""
        findings = self.context.findings
        is_edit = self._document is not self.project.document
        self._document = self.project.document
        if findings is not None and is_edit and image == self.editor.image and not findings.is_picking:
            self._drop_findings()
