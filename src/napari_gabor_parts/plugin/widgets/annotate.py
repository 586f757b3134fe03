"""The Annotate landmarks widget: opening files, the list of images, merge conflicts and the model's help."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, LineEdit
from napari.layers import Image
from napari.utils.notifications import show_info

from ...errors import ImageError
from ...io.label_files import read_labels
from ...labels import ImageRef
from ...merging import Conflict, merge_labels
from ...progress import Progress
from ...review.suggestions import suggest_images
from ..canvas.plane import LayerPlane
from ..controller import commands, dialogs, exporting
from ..controller.dialogs import start_asking
from ..controller.jobs import when_compiled
from ..controller.opening import read_path, start_opening_layer
from ..controller.session import Session
from ..controller.thumbnails import keeping_open
from ..controller.workspace import Workspace
from ..state.conflicts import keep_ours, take_theirs
from ..state.document import Document
from ..state.editor import SUGGESTED
from ..state.listing import Listing, columns_of
from ..state.results import State
from ..state.storage import SUFFIX, is_ours
from .controls import ALARM, Button, Fold, Folds, Item, JobBar, Note, plain_tooltip, row, show_if
from .dock import CommandButtons, Dock, SessionPanel
from .guide import GuidePanel
from .parts import ClassPanel, CurvesPanel, LandmarksPanel
from .scales import ScalePanel, SpecimensPanel
from .tables import Table

_MOST_WITHOUT_FILTER = 30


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
        setup = (
            self.landmarks.fold,
            Fold("Curves", "Edges, outlines and midlines, measured by evenly spaced points.", self.curves),
            Fold("Classes", "For several kinds of object, and for bare boxes.", self.classes),
            Fold("Scale", "Real units: measure a ruler, and have the others read.", self.scale),
            Fold("Specimens", "Your own columns, such as species or sex.", self.specimens),
        )
        more = row(self.files.label_files, self.files.save, self.loupe)
        self.folds = Folds(*setup, Fold("More", "Other files, and the loupe.", more))
        self._of_session: list[Item] = [self.images, self.commands, self.assist.suggest, self.files.save]
        self._of_session += [fold.heading for fold in setup]
        return [self.files, self.conflicts, self.images, self.guide, self.commands, self.assist, self.folds]

    def _on_session(self) -> None:
        for item in self._of_session:
            show_if(item, self._workspace.session is not None)
        super()._on_session()


class FilesPanel(SessionPanel):
    """The buttons that open and save, and where the labels are kept. Files are read and written by `job`."""

    def build(self) -> None:
        tip = "Open the images in a folder and its sub-folders, with any labels they have."
        self.folder = Button("Folder…", tip, self._open_folder)
        tip = "Label the planes of the selected Image layer, such as a video or stack."
        self.layer = Button("Layer", tip, self._open_layer)
        tip = "Open labels, or merge them in: CSV, TPS, DeepLabCut, SLEAP, COCO and more."
        self.labels = Button("Labels…", tip, self._open_labels)
        tip = "Import files that each label one image, such as .pts."
        self.label_files = Button("Folder of label files…", tip, self._open_label_files)
        tip = f"Save a copy in another format. With a name that ends in {SUFFIX}, edits go there from now on."
        self.save = Button("Save as…", tip, self._save_as)
        self.where = Note("Every edit is saved to this file at once.")
        self.alarm = Note("The last edit could not be written.", ALARM)
        self.where.say("Open a folder of images to begin. For a video, drop it on napari and press 'Layer'.")
        self.job.changed.connect(self._disable_if_busy)
        self.add(row(self.folder, self.layer, self.labels), JobBar(self.job), self.where, self.alarm)

    def refresh(self) -> None:
        project = self.project
        self.where.say("" if project.save_error else f"Edits are saved to {project.file.path.name}")
        self.where.native.setToolTip(plain_tooltip(str(project.file.path)))
        self.alarm.say(project.save_error)

    def _disable_if_busy(self) -> None:
        for button in (self.folder, self.layer, self.labels, self.label_files, self.save):
            button.refuse("Wait for the file to be read or written." if self.job.running else "")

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
            return read_path(self.workspace, path, assist=self.workspace.assists, **options)

        start_asking(self.job, "Opening", read, lambda show: show(), (read_labels, merge_labels), **given)

    def _open_layer(self) -> None:
        viewer = self.workspace.viewer
        images = (layer for layer in (*viewer.layers.selection, *reversed(viewer.layers)) if isinstance(layer, Image))
        layer = next((image for image in images if image not in self.workspace.layers), None)
        if layer is None:
            raise ImageError("There is no Image layer to label. Drop a video or stack onto napari first.")
        start_opening_layer(self.workspace, self.job, LayerPlane.on_view(viewer.dims, layer))

    def _save_as(self) -> None:
        project = self.project
        path = dialogs.ask_where_to_save("Save the labels", project.file.sibling("-copy" + SUFFIX))
        if path is None:
            return
        frozen = project.snapshot()
        if is_ours(path) and project.has_moved_to(path.parent):
            project.save_after_move(path)
            self._open(path)
        elif is_ours(path):
            self.job.start(
                "Saving", lambda _: project.prepare(frozen.document, path.parent), lambda _: self._switch_to(path)
            )
        else:
            exporting.check_not_working_file(project, path)
            labelled = exporting.Gathered(frozen.labelled(), frozen.catalogue)
            write = partial(exporting.write_copy, self.workspace, labelled, path)
            self.job.start("Saving", lambda _: write(), lambda notes: self.workspace.notices.tell(*notes))

    def _switch_to(self, path: Path) -> None:
        self.project.save_as(path, with_predictions=False)
        if self.project.predictions and not self.project.save_error:
            frozen = self.project.snapshot()
            self.job.start("Saving", lambda _: frozen.save_predictions())


class ImagesPanel(SessionPanel):
    """A click on a row shows its image. Next and Accept follow the list as it is sorted and filtered."""

    def build(self) -> None:
        self.filter = LineEdit(tooltip="List only the images with all these words in their row, or with column=value.")
        self.filter.native.setPlaceholderText("filter: predicted   or   species=major")
        self.filter.native.setClearButtonEnabled(True)
        self.filter.native.returnPressed.connect(self.release_keyboard)
        self.filter.native.hide()
        self.filter.changed.connect(self._arrange)
        tip = "Click an image to show it, and a heading to sort. Shift or Ctrl selects several."
        self.table = Table(("image", "state"), lambda image: self._listing.cells(image), tip, lines=3, several=True)
        self.table.chosen.connect(self._open)
        self.table.sorted.connect(self._arrange)
        self.counts = Note("How many images are in each state, and how far you are through a queue.")
        self._counted = ""
        self._rows: dict[ImageRef, int] = {}
        self._states: dict[ImageRef, State] = {}
        self.add(self.filter, self.table, self.counts)

    def connect_session(self) -> None:
        with self.filter.changed.blocked():
            self.filter.value = ""
        self.project.catalogue.changed.connect(self._list)
        self.project.changed.connect(self._on_project_changed)
        self.editor.moved.connect(self._point)
        self._list()
        self._count(None)

    def refresh(self) -> None:
        self.table.refresh()

    def _list(self) -> None:
        images = self.project.catalogue.images
        self._listing = Listing(self.project)
        self.table.show_items(self._listing.matching(images, self.filter.value), self._listing.headings)
        self._rows = {image: row for row, image in enumerate(self.table.items)}
        self.filter.native.setVisible(bool(self._listing.own_columns) or len(images) > _MOST_WITHOUT_FILTER)
        self._point()

    def _arrange(self) -> None:
        self._list()
        self._follow()

    def _follow(self) -> None:
        self.editor.follow(self.table.items if self.table.is_sorted or self.filter.value else ())

    def _point(self) -> None:
        self.table.point_to(self._rows.get(self.editor.image))
        self._show_counts()

    def _show_counts(self) -> None:
        self.counts.say(" · ".join(filter(None, [self.editor.route.progress(self.editor.image), self._counted])))

    def _on_project_changed(self, image: ImageRef | None) -> None:
        if image is None and Listing(self.project).headings != self._listing.headings:
            self._list()
        self._count(image)

    def _count(self, image: ImageRef | None) -> None:
        project = self.project
        if image is None:
            self._states = {labelled: project.state(labelled) for labelled in project.document.objects}
            self._states = dict.fromkeys(project.predictions, State.PREDICTED) | self._states
        else:
            self._states[image] = project.state(image)
        counts = Counter(self._states.values())
        counts[State.UNLABELLED] = len(project.catalogue.images) - counts[State.CHECKED] - counts[State.PREDICTED]
        self._counted = ", ".join(f"{counts[state]:,} {state}" for state in reversed(State) if counts[state])
        self._show_counts()
        self.table.refresh()

    def _open(self, image: ImageRef) -> None:
        self._follow()
        self.session.visit(image)


class ConflictsPanel(SessionPanel):
    """Choosing between two people's labels after a merge. It is hidden while there are no conflicts."""

    def build(self) -> None:
        tip = "Where the merged file disagrees with your labels. Click a row; its points are the magenta rings."
        self.table = Table(("conflict in", "over"), self._cells, tip, lines=3)
        self.table.chosen.connect(self._open)
        self.ours = Button("Keep mine", "Leave this as it is.", partial(self._resolve, keep_ours))
        self.theirs = Button("Take theirs", "Use the merged file's version.", partial(self._resolve, take_theirs))
        self._chosen: Conflict | None = None
        self.add(self.table, row(self.ours, self.theirs))
        self.hide()

    def refresh(self) -> None:
        conflicts = self.project.document.conflicts
        if tuple(self.table.items) != conflicts:
            self.table.show_items(conflicts)
            self.table.shrink_to_rows(4)
        show_if(self, bool(conflicts))
        here = [conflict for conflict in self.table.items if conflict.image == self.editor.image]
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
        return self.project.catalogue.name(conflict.image), parts

    def _open(self, conflict: Conflict) -> None:
        self._chosen = conflict
        if conflict.image in self.project.catalogue:
            self.session.visit(conflict.image)

    def _resolve(self, choice: Callable[[Document, Conflict], Document]) -> None:
        assert self._chosen is not None
        project = self.project
        image = self._chosen.image
        project.edit(choice(project.document, self._chosen), image if self._chosen.scale is None else None)
        if self.table.items and self._chosen is None:
            self._open(self.table.items[0])


class AssistPanel(SessionPanel):
    """Switches the model's help, and asks it which images to label next."""

    def build(self) -> None:
        tip = "Retrain in the background, propose landmarks, and refit them round your own."
        self.switch = CheckBox(text="Model helps", value=True, tooltip=tip)
        self.switch.changed.connect(self._switch)
        tip = "Queue unchecked images: one of every group and appearance that has no label, then the most doubtful."
        self.suggest = Button("Suggest images", tip, self._suggest)
        self.status = Note("What the model is doing.")
        self.add(row(self.switch, self.suggest), self.status, JobBar(self.job))

    def connect_session(self) -> None:
        self.job.cancel()
        self.session.assistant.changed.connect(self.refresh)

    def refresh(self) -> None:
        self.switch.value = self.session.assistant.enabled
        self.status.say(self.session.assistant.status())

    def _switch(self, enabled: bool) -> None:
        self.workspace.assists = enabled
        if (session := self.workspace.session) is not None and session.assistant.enabled != enabled:
            session.assistant.set_enabled(enabled)

    def _suggest(self) -> None:
        project = self.project.snapshot()
        models = self.workspace.models
        model = models.current
        settings = models.reading_settings

        def work(progress: Progress) -> list[ImageRef]:
            images = project.catalogue.images
            to_do = [image for image in images if project.state(image) is not State.CHECKED]
            done = list(project.training_labels().by_image())
            columns = {image: columns_of(project.document, image) for image in images}
            with keeping_open(project.catalogue.read, settings) as read:
                return suggest_images(to_do, done, lambda at: read(at)[:, :], model, columns=columns, progress=progress)

        self.job.start("Comparing images", work if model is None else when_compiled(work), self._queue)

    def _queue(self, images: list[ImageRef]) -> None:
        if not images:
            show_info("Every image that can be read is checked already.")
            return
        queue = [self.project.catalogue.first_frame(image) for image in images]
        self.session.visit(queue[0], queue, SUGGESTED)
