"""The panels that describe the specimens: their images' scales, and the user's own columns."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from magicgui.widgets import FloatSpinBox, LineEdit

from ...arrays import Pixels
from ...errors import DoubtfulScaleError, LabelsError
from ...io.formats.values import parse_unit
from ...labels import ImageRef, Scale
from ...progress import Progress
from ...rulers import Reading, learn_rulers, read_rulers, read_scales
from ...rulers.reader import Specimens
from ...rulers.tables import has_scale_column
from ...specimens import holds_object, with_specimens
from ...specimens.columns import some_of
from ..controller import dialogs
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state import scales
from ..state.document import Document, as_corners
from ..state.listing import column_names, joined
from .controls import Button, Form, JobBar, row
from .dock import SessionPanel


def _start_reading(session: Session) -> None:
    """Learn the rulers from the images with a scale of their own, or take the model's, and read the others.

    What has been read is kept if it is cancelled.
    """
    project = session.project
    known = scales.own_scales(project.document)
    model = session.context.models.current
    learnt = None if model is None else model.rulers
    if not (known or learnt):
        raise LabelsError("Measure the ruler in an image or two of each kind first, and press 'Set for image'.")
    readable = (image for image in project.catalogue.images if image.path not in project.catalogue.missing)
    images = scales.without_own_scale(project.document, readable)
    readings: dict[ImageRef, Reading | None] = {}
    snapshot = project.snapshot()

    def locate(image: ImageRef, pixels: Pixels) -> Specimens:
        shown = list(filter(holds_object, snapshot.objects(image)))
        return shown if shown or model is None else model.detect(pixels, max_objects=model.objects_per_image)

    def keep() -> None:
        if readings:
            project.edit(scales.with_readings(project.document, readings))

    def work(progress: Progress) -> list[str]:
        load = project.catalogue.read
        rulers = learn_rulers(known, locate=locate, load=load, progress=progress) if known else learnt
        if not rulers:
            cause = "No ruler, checkerboard or scale card was recognised in the images that have a scale."
            raise LabelsError("\n".join([cause, *(rulers.notes if rulers is not None else ())]))
        doubtful = []
        try:
            for image, outcome in read_rulers(rulers, images, locate=locate, load=load, progress=progress):
                readings[image] = outcome if isinstance(outcome, Reading) else None
                if isinstance(outcome, DoubtfulScaleError):
                    doubtful.append(image.path.name)
        finally:
            session.rulers.post(keep)
        return [DoubtfulScaleError.advice(some_of(doubtful)), *rulers.notes] if doubtful else list(rulers.notes)

    session.rulers.start("Learning the rulers", work, partial(_report, session, len(images)))


def _queue_unread(session: Session) -> list[ImageRef]:
    """Show the first image whose ruler was not read, with the others behind it, and start measuring it."""
    if unread := scales.unread(session.project.document, session.project.catalogue.images):
        session.editor.follow(unread)
        session.editor.go(unread[0])
        session.label_layer.ruler.start()
    return unread


def _report(session: Session, count: int, notes: list[str]) -> None:
    unread = scales.unread(session.project.document, session.project.catalogue.images)
    headline = f"Read the ruler in {count - len(unread):,} of {count:,} images."
    if unread:
        session.context.notices.warn(f"{headline} Press 'Unread' under 'Scale' to measure the others.", *notes)
    else:
        session.context.notices.tell(headline, *notes)


class ScalePanel(SessionPanel):
    """The field shows the scale of the image on view, until another is measured or typed. The buttons apply it."""

    def __init__(self, workspace: Workspace, selected: Callable[[], list[ImageRef]]) -> None:
        super().__init__(workspace)
        self._selected = selected
        self.measure = Button("Measure", "Then click both ends of something whose length you know.", self._measure)
        self.length = FloatSpinBox(value=1, min=0, max=1e6, step=0.001, tooltip="The real length between the clicks.")
        self.unit = LineEdit(value="mm", tooltip="The unit of that length.")
        self.unit.max_width = 50
        self.per_pixel = LineEdit(tooltip="The real length of one pixel. Measure it, or type it.")
        self.per_pixel.native.setPlaceholderText("no scale")
        self.for_image = Button("Set for image", "Give that scale to this image, or to all of its file.", self._set)
        tip = "Give that scale to the images that are selected in the list."
        self.for_selected = Button("Apply to selected", tip, self._set_selected)
        tip = "Give it also to the images in and below this one's folder that have none of their own."
        self.for_folder = Button("Set for folder", tip, self._set_folder)
        tip = "Find the ruler that you measured in all the other images, and read each one's scale."
        self.read = Button("Read rulers", tip, lambda: _start_reading(self.session))
        tip = "Go through the images whose ruler was not read, to measure them."
        self.unread = Button("Unread", tip, lambda: _queue_unread(self.session))
        self.table = Button("Table…", "Take the scales from a table of image, units_per_pixel and unit.", self._import)
        self._bar = JobBar()
        self._shown_for: ImageRef | None = None
        self._shown: Scale | None = None
        self.length.changed.connect(self.refresh)
        for field in (self.length.native.lineEdit(), self.unit.native, self.per_pixel.native):
            field.returnPressed.connect(self._enter)
        self.per_pixel.changed.connect(self._refuse)
        self.add(
            row(self.measure, self.length, self.unit, Form(pixel=self.per_pixel)),
            row(self.for_image, self.for_selected, self.for_folder),
            row(self.read, self.unread, self.table),
            self._bar,
        )

    def connect_session(self) -> None:
        self.session.label_layer.ruler.changed.connect(self._on_ruler)
        self.session.rulers.changed.connect(self._refuse)
        self._bar.watch(self.session.rulers)

    def refresh(self) -> None:
        ruler = self.session.label_layer.ruler
        self.measure.text = "Measure" if ruler.ends is None else "Cancel"
        scale = self.project.document.scale_of(self.editor.image)
        if ruler.measured is not None:
            pixels = math.dist(*ruler.measured)
            scale = Scale(self.length.value / pixels if pixels else math.inf)
        if self._shown_for != self.editor.image or self._shown != scale:  # Otherwise keep what is being typed.
            self._shown_for = self.editor.image
            self._shown = scale
            self.per_pixel.value = _rounded(scale)
            self.unit.value = (scale and scale.unit) or self.unit.value
        self._refuse()

    def _on_ruler(self) -> None:
        self.refresh()
        if self.session.label_layer.ruler.measured is not None:
            self.length.native.setFocus()
            self.length.native.selectAll()

    def _enter(self) -> None:
        if self.session.label_layer.ruler.measured is not None:
            self.length.native.interpretText()
            self.for_image.native.click()

    def _refuse(self) -> None:
        unread = scales.unread(self.project.document, self.project.catalogue.images)
        for button in (self.for_image, self.for_selected, self.for_folder):
            button.refuse("" if self.per_pixel.value else "Press Measure and click twice, or type a scale.")
        self.read.refuse("The rulers are being read." if self.session.rulers.running else "")
        self.unread.text = f"Unread ({len(unread):,})" if unread else "Unread"
        self.unread.refuse("" if unread else "No image is waiting to be measured.")

    def _scale(self) -> Scale:
        unit = parse_unit(self.unit.value)
        if self._shown is not None and self.per_pixel.value == _rounded(self._shown):
            return replace(self._shown, unit=unit)
        try:
            return Scale(float(self.per_pixel.value.replace(",", ".")), unit)
        except ValueError:
            raise LabelsError(f"The length of a pixel must be a number, not {self.per_pixel.value!r}.") from None

    def _measure(self) -> None:
        ruler = self.session.label_layer.ruler
        if ruler.ends is not None:
            ruler.stop()
        else:
            ruler.start()
        self.session.label_layer.restore()

    def _set(self) -> None:
        editor = self.editor
        was_unread = editor.project.document.file_record(editor.image).scale_origin == "unread"
        self._finish(self._with_own_scale(self._scale()))
        if was_unread and editor.image in editor.route and not _queue_unread(self.session):
            editor.follow(())

    def _set_selected(self) -> None:
        if not (files := {image.path for image in self._selected()}):
            raise LabelsError("Select images in the list first, with Shift or Ctrl held.")
        scale = self._scale()
        here = self.editor.image.path
        document = self._with_own_scale(scale) if here in files else self.project.document
        self._finish(document.with_scale(files - {here}, scale, origin="selected"))

    def _set_folder(self) -> None:
        editor = self.editor
        scale = self._scale()
        images = editor.project.catalogue.images
        document, kept = scales.with_folder_scale(self._with_own_scale(scale), images, editor.image.path, scale)
        self._finish(document)
        if kept:
            advice = "To replace them, select the images and press 'Apply to selected'."
            self.workspace.notices.tell(f"Set the folder's scale. {kept:,} images keep their own.", advice)

    def _with_own_scale(self, scale: Scale) -> Document:
        document = self.project.document
        image = self.editor.image
        ends = self.session.label_layer.ruler.measured
        if ends is None and scale == document.scale_of(image):
            return document
        return document.with_scale([image.path], scale, ruler=None if ends is None else as_corners(ends))

    def _finish(self, document: Document) -> None:
        self.project.edit(document)
        self.session.label_layer.ruler.stop()
        self.release_keyboard()

    def _import(self) -> None:
        project = self.project
        if path := dialogs.ask_file("Open a table of scales", project.catalogue.folder):
            files = {image.path for image in project.catalogue.images}
            listed = dialogs.call_asking(partial(read_scales, path, among=files), [read_scales])
            table = {image.path: scale for image, scale in listed.items() if image.path in files}
            project.edit(scales.with_table(project.document, table))
            self.workspace.notices.tell(f"{path.name} gave a scale to {len(table):,} of {len(files):,} images.")


def _rounded(scale: Scale | None) -> str:
    return "" if scale is None else f"{scale.per_pixel:.5g}"


class SpecimensPanel(SessionPanel):
    """The columns go into the list, the review and every export. Joining can be undone."""

    def build(self) -> None:
        tip = "Add the columns of a CSV or Excel table with a row for each image or ID."
        self.table = Button("Join table…", tip, self._join_table)
        self.names = Button("From names", "Take columns from the names of the folders and files.", self._join_names)
        self.pattern = LineEdit(tooltip="The end of each image's path, with each column in braces and * for anything.")
        self.pattern.native.setPlaceholderText("{species}/{ID}_*")
        self.add(self.table, row(self.pattern, self.names))

    def _join_table(self) -> None:
        if path := dialogs.ask_file("Open a table of specimens", self.project.catalogue.folder):
            self._join(path, None)

    def _join_names(self) -> None:
        self._join(None, self.pattern.value.strip() or self.pattern.native.placeholderText())

    def _join(self, table: Path | None, pattern: str | None) -> None:
        project = self.project
        join = partial(joined, project.document, project.catalogue.images, table=table, pattern=pattern)
        document, notes = dialogs.call_asking(join, [with_specimens])
        headline = f"The specimens' columns: {', '.join(column_names(document))}."
        if table is not None and (listed := _scales_beside_columns(table, document, project.catalogue.images)):
            document = scales.with_table(document, listed)
            headline += f" Scales: {len(listed):,}."
        project.edit(document)
        self.release_keyboard()
        self.workspace.notices.tell(headline, *notes)


def _scales_beside_columns(table: Path, document: Document, images: list[ImageRef]) -> dict[Path, Scale]:
    """From a column such as `mm_per_pixel`, for the images that have no scale of their own."""
    listed = read_scales(table, among={image.path for image in images}) if has_scale_column(table) else {}
    unscaled = {image.path for image in scales.without_own_scale(document, images)}
    return {image.path: scale for image, scale in listed.items() if image.path in unscaled}
