"""Opening images and labels, and saving copies."""

from pathlib import Path
from typing import get_args

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, FileEdit
from napari.layers import Image

from ...errors import ImageError, LabelsError
from ...io.formats import WRITABLE
from ...io.formats.draft import YAxis
from ...io.label_files import write_labels
from ...labels import Labels
from ..controller.opening import open_layer, open_path
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.autosave import SUFFIX, is_ours
from .controls import Button, Fold, Form, Note, ask_path, plain_tooltip, row
from .panel import NO_SESSION, SessionPanel

ALARM = "color: white; background: #b3261e; padding: 3px;"
_KINDS = ";;".join(f"{one.title} ({' '.join('*' + end for end in one.suffixes)})" for one in WRITABLE.values())


def save_copy(session: Session, labels: Labels, path: Path) -> None:
    """Write in the format that the name asks for. Only a copy that this session made is written over."""
    project = session.project
    if path == project.predictions_path or (is_ours(path) and path.parent == project.file.path.parent):
        raise LabelsError(
            f"{path.name} would be taken for this folder's own working file. Choose a name such as results.csv."
        )
    notes = write_labels(labels, path, overwrite=path in session.copies)
    session.copies.add(path)
    session.context.notices.tell(f"Wrote {path.name} ({labels}).", *notes)


def ask_where_to_save(session: Session, caption: str, ending: str) -> Path | None:
    return ask_path(
        FileDialogMode.OPTIONAL_FILE, caption, session.project.file.sibling(ending), f"All formats (*);;{_KINDS}"
    )


class FilesPanel(SessionPanel):
    """The buttons that open and save, and where the labels are kept."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.folder = Button(
            "Folder…", "Open the images in a folder and its sub-folders, with any labels they have.", self._open_folder
        )
        self.layer = Button(
            "Layer", "Label the planes of the selected Image layer, such as a video or stack.", self._open_layer
        )
        self.labels = Button(
            "Labels…", "Open or import labels: CSV, TPS, DeepLabCut, COCO, dlib, ImageJ and more.", self._open_labels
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
        self.images.line_edit.tooltip = self.images.choose_btn.tooltip = self.images.tooltip
        self.images.choose_btn.text = "…"
        self.y_axis = ComboBox(
            choices=[("as the file says", None), *((way, way) for way in get_args(YAxis))],
            tooltip="Which way y runs in an imported file that cannot say, such as a wide CSV.",
        )
        for control in (self.images.line_edit, self.y_axis):
            control.changed.connect(self._set_import_options)
        self.label_files = Button(
            "Folder of label files…", "Import files that each label one image, such as .pts.", self._open_label_files
        )
        form = Form(images=self.images, y_axis=self.y_axis)
        self.options = Fold("Import options", "For labels from other tools.", form, self.label_files)
        self.add(row(self.folder, self.layer, self.labels, self.save), self.where, self.alarm)
        self.attach()

    def refresh(self, session: Session | None) -> None:
        self.save.refuse(NO_SESSION if session is None else "")
        if session is None:
            self.where.say("Open a folder of images to begin.")
        else:
            self.where.say("" if session.project.save_error else f"Edits are saved to {session.project.file.path.name}")
            self.where.native.setToolTip(plain_tooltip(str(session.project.file.path)))
        self.alarm.say("" if session is None else session.project.save_error)

    @property
    def _assist(self) -> bool:
        return self.workspace.session is None or self.session.assistant.enabled

    def _set_import_options(self) -> None:
        self.workspace.import_images = Path(typed) if (typed := self.images.line_edit.value) else None
        self.workspace.import_y_axis = self.y_axis.value

    def _open_folder(self) -> None:
        if path := ask_path(FileDialogMode.EXISTING_DIRECTORY, "Open a folder of images"):
            open_path(self.workspace, path, assist=self._assist)

    def _open_labels(self) -> None:
        if path := ask_path(FileDialogMode.EXISTING_FILE, "Open labels"):
            self._import(path, self.workspace.import_images)

    def _open_label_files(self) -> None:
        if path := ask_path(FileDialogMode.EXISTING_DIRECTORY, "Import a folder of label files"):
            self._import(path, self.workspace.import_images or path)

    def _import(self, path: Path, images: Path | None) -> None:
        open_path(self.workspace, path, images, self.workspace.import_y_axis, assist=self._assist)

    def _open_layer(self) -> None:
        layers = self.workspace.viewer.layers
        images = (one for one in (*layers.selection, *reversed(layers)) if isinstance(one, Image))
        layer = next((one for one in images if one not in self.workspace.layers), None)
        if layer is None:
            raise ImageError("There is no Image layer to label. Drop a video or stack onto napari first.")
        if layer.source.path:
            open_layer(self.workspace, layer, None, assist=self._assist)
        elif folder := ask_path(FileDialogMode.EXISTING_DIRECTORY, "Choose a folder for the labels"):
            open_layer(self.workspace, layer, folder, assist=self._assist)

    def _save_as(self) -> None:
        project = self.session.project
        path = ask_where_to_save(self.session, "Save the labels", "-copy" + SUFFIX)
        if path is not None and is_ours(path):
            project.save_as(path)
        elif path is not None:
            save_copy(self.session, project.labelled(), path)
