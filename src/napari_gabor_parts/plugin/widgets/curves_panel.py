"""Defining the curves."""

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox, Widget

from ...labels import Curve
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from ..state.naming import MOST_LANDMARKS
from .controls import Button, Form, row
from .panel import SessionPanel
from .tables import Table


class CurvesPanel(SessionPanel):
    """Every change applies to all the labelled images, and can be undone."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.name = LineEdit(tooltip="The name of a new curve, or of the one to change.")
        self.name.native.setPlaceholderText("name")
        self.count = SpinBox(value=20, min=2, max=MOST_LANDMARKS, tooltip="How many evenly spaced points results give.")
        self.closed = CheckBox(text="Closed", tooltip="An outline, whose last point joins its first.")
        self.start = ComboBox(choices=self._landmarks, tooltip="The landmark on which it starts.")
        self.end = ComboBox(choices=self._landmarks, tooltip="The landmark on which it ends.")
        self.define = Button("Add", "Trace this curve on every object, after its landmarks.", self._define)
        self.trace = Button(
            "Trace", "Trace this curve on the object in hand, in place of any line that it has.", self._trace
        )
        self.remove = Button("Remove", "Remove this curve and its lines in every image.", self._remove)
        self.table = Table(("curve", "points", "from", "to"), _cells, "The curves. Click one to change it.", lines=2)
        self.table.chosen.connect(self._show)
        for control in (self.name, self.closed):
            control.changed.connect(self._refresh)
        self._listed: object = None
        self.add(
            self.table,
            row(self.name, Form(points=self.count), self.closed),
            row(Form(starts_on=self.start), Form(ends_on=self.end)),
            row(self.define, self.trace, self.remove),
        )
        self.attach()

    def refresh(self, session: Session | None) -> None:
        curves = () if session is None else session.project.landmarks.curves
        if session is not None and session.project.landmarks != self._listed:
            self._listed = session.project.landmarks
            self.table.show_items(curves)
            self.table.shrink_to_rows(3)
            self.start.reset_choices()
            self.end.reset_choices()
        self.table.setVisible(bool(curves))
        is_known = any(curve.name == self._name for curve in curves)
        self.end.enabled = not self.closed.value
        self.define.text = "Change" if is_known else "Add"
        self.define.refuse(NO_SESSION if session is None else "")
        for button in (self.trace, self.remove):
            button.refuse("" if is_known else "Click a curve in the list.")

    @property
    def _name(self) -> str:
        return self.name.value.strip()

    def _landmarks(self, _: Widget) -> list[tuple[str, str]]:
        session = self.workspace.session
        return [("(any)", ""), *((name, name) for name in (session.project.landmarks.names if session else ()))]

    def _show(self, curve: Curve) -> None:
        self.name.value = curve.name
        self.count.value = curve.count
        self.closed.value = curve.closed
        self.start.value = curve.start or ""
        self.end.value = curve.end or ""

    def _define(self) -> None:
        project = self.session.project
        end = None if self.closed.value else self.end.value or None
        curve = Curve(self._name, self.count.value, self.closed.value, self.start.value or None, end)
        project.edit(project.document.with_curve(curve))
        self.release_keyboard()

    def _trace(self) -> None:
        self.session.editor.aim_at(self._name)
        self.session.label_layer.restore()
        self.release_keyboard()

    def _remove(self) -> None:
        self.session.project.edit(self.session.project.document.without_curve(self._name))


def _cells(curve: Curve) -> tuple[str, ...]:
    return curve.name, str(curve.count), curve.start or "", "(closed)" if curve.closed else curve.end or ""
