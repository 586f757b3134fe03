"""Giving images their scales: measured, typed, read from their rulers or taken from a table."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from magicgui.widgets import FloatSpinBox, LineEdit

from ...errors import LabelsError
from ...io.formats.values import parse_unit
from ...labels import ImageRef, Scale
from ...rulers import read_scales
from ..controller import dialogs
from ..controller.questions import call_asking
from ..controller.ruler_reading import queue_unread, start_reading
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from ..state import scales
from ..state.document import Document, as_corners
from .controls import Button, Form, JobBar, row
from .panel import SessionPanel


class ScalePanel(SessionPanel):
    """The field shows the scale of the image on view, until another is measured or typed. The buttons give it out."""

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
        self.for_selected = Button(
            "Apply to selected", "Give that scale to the images that are selected in the list.", self._set_selected
        )
        self.for_folder = Button(
            "Set for folder",
            "Give it also to the images in and below this one's folder that have none of their own.",
            self._set_folder,
        )
        self.read = Button(
            "Read rulers",
            "Find the ruler that you measured in all the other images, and read each one's scale.",
            lambda: start_reading(self.session),
        )
        self.unread = Button(
            "Unread",
            "Go through the images whose ruler was not read, to measure them.",
            lambda: queue_unread(self.session),
        )
        self.table = Button("Table…", "Take the scales from a table of image, units_per_pixel and unit.", self._import)
        self._bar = JobBar()
        self._shown_for: ImageRef | None = None
        self._shown: Scale | None = None
        self.length.changed.connect(self._refresh)
        for field in (self.length.native.lineEdit(), self.unit.native, self.per_pixel.native):
            field.returnPressed.connect(self._enter)
        self.per_pixel.changed.connect(self._refuse)
        self.add(
            row(self.measure, self.length, self.unit, Form(pixel=self.per_pixel)),
            row(self.for_image, self.for_selected, self.for_folder),
            row(self.read, self.unread, self.table),
            self._bar,
        )
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.label_layer.ruler.changed.connect(self._on_ruler)
        session.rulers.changed.connect(self._refuse)
        self._bar.watch(session.rulers)

    def refresh(self, session: Session | None) -> None:
        if session is not None:
            self.measure.text = "Measure" if session.label_layer.ruler.ends is None else "Cancel"
            scale = session.project.document.scale_of(session.editor.image)
            if (ends := session.label_layer.ruler.measured) is not None:
                pixels = math.dist(*ends)
                scale = Scale(self.length.value / pixels if pixels else math.inf)
            if self._shown_for != session.editor.image or self._shown != scale:  # Otherwise what is being typed stays.
                self._shown_for = session.editor.image
                self._shown = scale
                self.per_pixel.value = _rounded(scale)
                self.unit.value = (scale and scale.unit) or self.unit.value
        self._refuse()

    def _on_ruler(self) -> None:
        self._refresh()
        if self.session.label_layer.ruler.measured is not None:
            self.length.native.setFocus()
            self.length.native.selectAll()

    def _enter(self) -> None:
        if self.workspace.session is not None and self.session.label_layer.ruler.measured is not None:
            self.length.native.interpretText()
            self.for_image.native.click()

    def _refuse(self) -> None:
        session = self.workspace.session
        closed = NO_SESSION if session is None else ""
        unread = [] if session is None else scales.unread(session.project.document, session.project.catalogue.images)
        for button in (self.measure, self.table):
            button.refuse(closed)
        for button in (self.for_image, self.for_selected, self.for_folder):
            button.refuse(closed or ("" if self.per_pixel.value else "Press Measure and click twice, or type a scale."))
        self.read.refuse(closed or ("The rulers are being read." if session and session.rulers.running else ""))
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
        editor = self.session.editor
        was_unread = editor.project.document.file_record(editor.image).scale_origin == "unread"
        self._finish(self._with_own_scale(self._scale()))
        if was_unread and editor.image in editor.route and not queue_unread(self.session):
            editor.follow(())

    def _set_selected(self) -> None:
        if not (files := {image.path for image in self._selected()}):
            raise LabelsError("Select images in the list first, with Shift or Ctrl held.")
        scale = self._scale()
        here = self.session.editor.image.path
        document = self._with_own_scale(scale) if here in files else self.session.project.document
        self._finish(document.with_scale(files - {here}, scale, origin="selected"))

    def _set_folder(self) -> None:
        editor = self.session.editor
        scale = self._scale()
        images = editor.project.catalogue.images
        document, kept = scales.with_folder_scale(self._with_own_scale(scale), images, editor.image.path, scale)
        self._finish(document)
        if kept:
            advice = "To replace them, select the images and press 'Apply to selected'."
            self.workspace.notices.tell(f"Set the folder's scale. {kept:,} images keep their own.", advice)

    def _with_own_scale(self, scale: Scale) -> Document:
        document = self.session.project.document
        image = self.session.editor.image
        ends = self.session.label_layer.ruler.measured
        if ends is None and scale == document.scale_of(image):
            return document
        return document.with_scale([image.path], scale, ruler=None if ends is None else as_corners(ends))

    def _finish(self, document: Document) -> None:
        self.session.project.edit(document)
        self.session.label_layer.ruler.stop()
        self.release_keyboard()

    def _import(self) -> None:
        project = self.session.project
        if path := dialogs.ask_file("Open a table of scales", project.catalogue.folder):
            files = {image.path for image in project.catalogue.images}
            listed = call_asking(partial(read_scales, path, among=files), [read_scales])
            table = {image.path: scale for image, scale in listed.items() if image.path in files}
            project.edit(scales.with_table(project.document, table))
            self.workspace.notices.tell(f"{path.name} gave a scale to {len(table):,} of {len(files):,} images.")


def _rounded(scale: Scale | None) -> str:
    return "" if scale is None else f"{scale.per_pixel:.5g}"
