"""Setting the scale from two clicks and a length."""

import math

from magicgui.widgets import FloatSpinBox, LineEdit

from ...labels import Scale
from ..controller.session import Session
from ..controller.workspace import Workspace
from .controls import Button, Fold, Note, row
from .panel import NO_SESSION, SessionPanel


class RulerPanel(SessionPanel):
    """The scale goes into the labels file, and from there into the exports."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.measure = Button("Measure", "Then click both ends of something whose length you know.", self._measure)
        self.length = FloatSpinBox(
            value=1, min=0, max=1e6, step=0.001, tooltip="The real length between the two clicks."
        )
        self.unit = LineEdit(value="mm", tooltip="The unit of that length.")
        self.for_image = Button(
            "Set for image",
            "Give this image, or all frames of this file, that scale.",
            lambda: self._set(whole_folder=False),
        )
        self.for_folder = Button(
            "Set for folder",
            "Give that scale to the images in this one's folder and below it.",
            lambda: self._set(whole_folder=True),
        )
        self.scale = Note("The real length of a pixel in this image.")
        rows = row(self.measure, self.length, self.unit), row(self.for_image, self.for_folder), self.scale
        self.fold = Fold("Scale", "A ruler: two clicks and a length.", *rows)
        self.add(self.fold)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.points.measured.connect(self._refresh)

    def refresh(self, session: Session | None) -> None:
        self.measure.refuse(NO_SESSION if session is None else "")
        self.measure.text = "Cancel" if session is not None and session.points.measuring else "Measure"
        measured = session is not None and len(session.points.ruler or ()) == 2
        for button in (self.for_image, self.for_folder):
            button.refuse("" if measured else "Press Measure, and click two points first.")
        scale = None if session is None else session.project.document.scale_of(session.editor.image)
        self.scale.say("This image has no scale." if scale is None else f"1 pixel = {scale.per_pixel:.4g} {scale.unit}")

    def _measure(self) -> None:
        points = self.session.points
        points.drop_ruler() if points.measuring else points.start_ruler()

    def _set(self, *, whole_folder: bool) -> None:
        session, path = self.session, self.session.editor.image.path
        pixels = math.dist(*session.points.ruler or ())
        scale = Scale(self.length.value / pixels if pixels else math.inf, self.unit.value.strip())
        others = (image.path for image in session.project.catalogue.images if image.path.is_relative_to(path.parent))
        session.project.edit(session.project.document.with_scale(others if whole_folder else [path], scale))
        session.points.drop_ruler()
