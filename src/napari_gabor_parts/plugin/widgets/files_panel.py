"""Opening images and labels, and saving copies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.layers import Image

from ...errors import ImageError
from ...io.label_files import import_labels
from ...merging import merge_labels
from ...progress import Progress
from ..canvas.plane import LayerPlane
from ..controller import dialogs, exporting
from ..controller.jobs import BackgroundJob
from ..controller.opening import reading_path, start_opening_layer
from ..controller.questions import start_asking
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from ..state.storage import SUFFIX, is_ours
from .controls import ALARM, Button, JobBar, Note, plain_tooltip, row
from .panel import SessionPanel


class FilesPanel(SessionPanel):
    """The buttons that open and save, and where the labels are kept. Files are read and written by `job`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.job = BackgroundJob(workspace)
        self.folder = Button(
            "Folder…", "Open the images in a folder and its sub-folders, with any labels they have.", self._open_folder
        )
        self.layer = Button(
            "Layer", "Label the planes of the selected Image layer, such as a video or stack.", self._open_layer
        )
        self.labels = Button(
            "Labels…", "Open labels, or merge them in: CSV, TPS, DeepLabCut, SLEAP, COCO and more.", self._open_labels
        )
        self.save = Button(
            "Save as…",
            f"Save a copy in another format. With a name that ends in {SUFFIX}, edits go there from now on.",
            self._save_as,
        )
        self.where = Note("Every edit is saved to this file at once.")
        self.alarm = Note("The last edit could not be written.", ALARM)
        self.label_files = Button(
            "Folder of label files…", "Import files that each label one image, such as .pts.", self._open_label_files
        )
        self.job.changed.connect(self._refresh)
        self.add(row(self.folder, self.layer, self.labels), JobBar(self.job), self.where, self.alarm)
        self.attach()

    def refresh(self, session: Session | None) -> None:
        busy = "Wait for the file to be read or written." if self.job.running else ""
        for button in (self.folder, self.layer, self.labels, self.label_files):
            button.refuse(busy)
        self.save.refuse(NO_SESSION if session is None else busy)
        if session is None:
            self.where.say("Open a folder of images to begin.")
            return
        error = session.project.save_error
        self.where.say("" if error else f"Edits are saved to {session.project.file.path.name}")
        self.where.native.setToolTip(plain_tooltip(str(session.project.file.path)))
        self.alarm.say(error)

    def _open_folder(self) -> None:
        if path := dialogs.ask_folder("Open a folder of images"):
            self._open(path)

    def _open_labels(self) -> None:
        if path := dialogs.ask_file("Open labels"):
            self._open(path)

    def _open_label_files(self) -> None:
        if path := dialogs.ask_folder("Import a folder of label files"):
            self._open(path, images=path)

    def _open(self, path: Path, **given: Any) -> None:
        def read(_: Progress, **options: Any) -> Callable[[], Session]:
            return reading_path(self.workspace, path, assist=self.workspace.assists, **options)()

        start_asking(self.job, "Opening", read, lambda show: show(), (import_labels, merge_labels), **given)

    def _open_layer(self) -> None:
        viewer = self.workspace.viewer
        images = (one for one in (*viewer.layers.selection, *reversed(viewer.layers)) if isinstance(one, Image))
        layer = next((one for one in images if one not in self.workspace.layers), None)
        if layer is None:
            raise ImageError("There is no Image layer to label. Drop a video or stack onto napari first.")
        start_opening_layer(self.workspace, self.job, LayerPlane.on_view(viewer.dims, layer))

    def _save_as(self) -> None:
        project = self.session.project
        path = dialogs.ask_where_to_save("Save the labels", project.file.sibling("-copy" + SUFFIX))
        if path is None:
            return
        frozen = project.snapshot()
        if is_ours(path) and project.has_moved_to(path.parent):
            project.save_after_move(path)
            self._open(path)
        elif is_ours(path):
            self.job.start(
                "Saving", lambda _: project.prepare(frozen.document, path.parent), lambda _: self._go_on_in(path)
            )
        else:
            exporting.check_not_working_file(project, path)
            self.job.start(
                "Saving",
                lambda _: exporting.write_copy(
                    self.workspace, exporting.Gathered(frozen.labelled(), frozen.catalogue), path
                ),
                lambda said: self.workspace.notices.tell(*said),
            )

    def _go_on_in(self, path: Path) -> None:
        project = self.session.project
        project.save_as(path, with_predictions=False)
        if project.predictions and not project.save_error:
            frozen = project.snapshot()
            self.job.start("Saving", lambda _: frozen.save_predictions(), lambda _: None)
