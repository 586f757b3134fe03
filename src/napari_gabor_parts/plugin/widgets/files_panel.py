"""Opening images and labels, and saving copies."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, ComboBox, FileEdit
from napari.layers import Image

from ...errors import GaborPartsError, ImageError
from ...io.formats.draft import YAxis
from ..canvas.plane import LayerPlane
from ..controller import dialogs, exporting
from ..controller.jobs import BackgroundJob
from ..controller.notices import Failure, show_failure
from ..controller.opening import reading_path, start_opening_layer
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from ..state.autosave import SUFFIX, is_ours
from ..state.importing import ImportOptions
from .controls import ALARM, Button, Fold, Form, JobBar, Note, plain_tooltip, row
from .panel import SessionPanel

_ANSWERS: dict[str, dict[str, Any]] = {
    "landmarks": {"Keep them separate": "separate", "They are the same, in order": "same"},
    "skip_bad": {"Skip what cannot be read": True},
}
"""The buttons for each of the `ImportOptions` that is asked for when a file needs it."""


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
        self.images = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            tooltip="Where an imported file's images are, if they are not beside it.",
        )
        for part in (self.images.line_edit, self.images.choose_btn):
            part.tooltip = self.images.tooltip
        self.images.choose_btn.text = "…"
        self.y_axis = ComboBox(
            choices=[("as the file says", None), *((way, way) for way in get_args(YAxis))],
            tooltip="Which way y runs in an imported file that cannot say, such as a wide CSV.",
        )
        self.skip_bad = CheckBox(text="Skip bad", tooltip="Leave out the records that cannot be read, without asking.")
        for control in (self.images.line_edit, self.y_axis, self.skip_bad):
            control.changed.connect(self._set_import_options)
        self.label_files = Button(
            "Folder of label files…", "Import files that each label one image, such as .pts.", self._open_label_files
        )
        form = Form(images=self.images, y_axis=self.y_axis)
        self.options = Fold(
            "Import options", "For labels from other tools.", form, row(self.skip_bad, self.label_files)
        )
        self.job.changed.connect(self._refresh)
        self.add(row(self.folder, self.layer, self.labels, self.save), JobBar(self.job), self.where, self.alarm)
        self.attach()

    def refresh(self, session: Session | None) -> None:
        busy = "Wait for the file to be read or written." if self.job.running else ""
        for button in (self.folder, self.layer, self.labels, self.label_files):
            button.refuse(busy)
        self.save.refuse(NO_SESSION if session is None else busy)
        if session is None:
            self.where.say("Open a folder of images to begin.")
            return
        path = session.project.file.path
        error = session.project.files.save_error
        self.where.say("" if error else f"Edits are saved to {path.name}")
        self.where.native.setToolTip(plain_tooltip(str(path)))
        self.alarm.say(error)

    def _set_import_options(self) -> None:
        typed = self.images.line_edit.value
        self.workspace.import_options = ImportOptions(
            Path(typed) if typed else None, self.y_axis.value, skip_bad=self.skip_bad.value
        )

    def _open_folder(self) -> None:
        if path := dialogs.ask_folder("Open a folder of images"):
            self._open(path, ImportOptions())

    def _open_labels(self) -> None:
        if path := dialogs.ask_file("Open labels"):
            self._open(path, self.workspace.import_options)

    def _open_label_files(self) -> None:
        if path := dialogs.ask_folder("Import a folder of label files"):
            options = self.workspace.import_options
            self._open(path, replace(options, images=options.images or path))

    def _open(self, path: Path, options: ImportOptions) -> None:
        read = reading_path(self.workspace, path, options, assist=self.workspace.assists)
        self.job.start("Opening", lambda _: read(), lambda show: show(), partial(self._ask, path, options))

    def _ask(self, path: Path, options: ImportOptions, error: Failure) -> None:
        """If an answer would let the file be read, ask for it and try again."""
        if not (isinstance(error, GaborPartsError) and error.remedy and error.remedy.option in _ANSWERS):
            show_failure(error)
        elif (answer := dialogs.ask_choice(error.cause, _ANSWERS[error.remedy.option])) is not None:
            self._open(path, replace(options, **{error.remedy.option: answer}))

    def _open_layer(self) -> None:
        viewer = self.workspace.viewer
        images = (one for one in (*viewer.layers.selection, *reversed(viewer.layers)) if isinstance(one, Image))
        layer = next((one for one in images if one not in self.workspace.layers), None)
        if layer is None:
            raise ImageError("There is no Image layer to label. Drop a video or stack onto napari first.")
        start_opening_layer(self.workspace, self.job, LayerPlane.on_view(viewer.dims, layer))

    def _save_as(self) -> None:
        project = self.session.project
        project.follow_folder()
        path = dialogs.ask_where_to_save("Save the labels", project.file.sibling("-copy" + SUFFIX))
        if path is None:
            return
        frozen = project.snapshot()
        if is_ours(path):
            self.job.start(
                "Saving", lambda _: project.files.prepare(frozen.document, path.parent), lambda _: self._go_on_in(path)
            )
        else:
            exporting.check_not_working_file(project, path)
            self.job.start(
                "Saving",
                lambda _: exporting.write_copy(self.workspace, exporting.Results(frozen.labelled()), path),
                lambda said: self.workspace.notices.tell(*said),
            )

    def _go_on_in(self, path: Path) -> None:
        project = self.session.project
        project.save_as(path, with_predictions=False)
        if project.predictions and not project.files.save_error:
            frozen = project.snapshot()
            self.job.start("Saving", lambda _: frozen.save_predictions(), lambda _: None)
