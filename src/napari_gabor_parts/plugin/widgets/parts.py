"""The panels that define what is labelled: landmarks, curves and classes. Every change can be undone."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox, Widget
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QListWidget, QListWidgetItem, QSizePolicy

from ...labels import Curve, Landmarks
from ..canvas.layer_data import colours
from ..controller import commands
from ..controller.notices import reporting
from ..state import naming
from ..state.naming import MOST_LANDMARKS
from ..state.targets import class_names
from .controls import Box, Button, Fold, Form, Note, row, show_if
from .dock import CommandButtons, SessionPanel
from .tables import Table


class LandmarksPanel(SessionPanel):
    """Names, orders and links the landmarks of all the images. Its `fold` opens by itself in a new project."""

    def build(self) -> None:
        self.entry = LineEdit(tooltip="Names with commas between them. At the start, a number gives that many.")
        self.entry.native.setPlaceholderText("snout, left ear, right ear   or   12")
        self.append = Button("Add", "Add the typed landmarks after the others.", self._add)
        self.entry.native.returnPressed.connect(self.append.native.click)
        self.names = QListWidget()
        self.names.setToolTip("Double-click to rename. Ctrl-click to select two.")
        self.names.setMaximumHeight(110)
        self.names.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.names.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.names.setIconSize(QSize(10, 10))
        self.names.setStyleSheet("QListWidget::item { padding: 0; margin: 0; }")
        self.names.itemChanged.connect(self._rename)
        self.names.itemSelectionChanged.connect(self.refresh)
        self.up = Button("Up", "Move the selected landmark earlier.", lambda: self._move(-1))
        self.down = Button("Down", "Move the selected landmark later.", lambda: self._move(1))
        self.remove = Button("Remove", "Remove the selected landmark and its points in every image.", self._remove)
        tip = "Draw or remove a line through the selected landmarks."
        self.link = Button("Link", tip, lambda: self._join(naming.toggle_link))
        tip = "Make or undo a left-right pair, such as two ears."
        self.pair = Button("Pair", tip, lambda: self._join(naming.toggle_pair))
        self.pairs = Note("The left-right pairs.")
        self._editing = Box(self.names, row(self.up, self.down, self.remove, self.link, self.pair), self.pairs)
        self.add(row(self.entry, self.append), self._editing)
        self.fold = Fold("Landmarks", "Add, rename, reorder and link the landmarks.", self)
        self._listed: tuple[str, ...] = ()

    def connect_session(self) -> None:
        if self.project.is_new:
            model = self.workspace.models.current
            self.entry.value = "" if model is None else ", ".join(model.landmarks.names)
            self.fold.set_open(True)
            self.entry.native.setFocus()

    def refresh(self) -> None:
        landmarks = self.project.landmarks
        if landmarks.names != self._listed:
            self._list(landmarks.names)
        selected = len(self._selected())
        show_if(self._editing, bool(landmarks.names))
        for button in (self.up, self.down, self.remove):
            button.refuse("" if selected == 1 else "Select one landmark in the list.")
        self.link.refuse("" if selected > 1 else "Select two or more landmarks in the list, with Ctrl or Shift held.")
        self.pair.refuse("" if selected == 2 else "Select two landmarks in the list, with Ctrl held.")
        self.pairs.say(", ".join(f"{left} ↔ {right}" for left, right in landmarks.pairs))

    def _list(self, names: tuple[str, ...]) -> None:
        if len(names) > 1 and not self._listed:
            # Deferred, or the viewer would take this Enter for Accept.
            QTimer.singleShot(0, self._close)
        selected = self._selected()
        self._listed = names
        self.names.blockSignals(True)
        self.names.clear()
        for name, colour in zip(names, colours(len(names)), strict=True):
            item = QListWidgetItem(name, self.names)
            item.setData(Qt.ItemDataRole.DecorationRole, QColor.fromRgbF(*colour))
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            item.setSelected(name in selected)
        self.names.blockSignals(False)

    def _selected(self) -> list[str]:
        return [item.text() for item in self.names.selectedItems()]

    def _add(self) -> None:
        project = self.project
        if names := naming.parse_names(self.entry.value, project.landmarks.names):
            project.edit(project.document.with_added(names))
            self.entry.value = ""

    def _close(self) -> None:
        self.entry.native.clearFocus()
        self.fold.set_open(False)

    def _rename(self, item: QListWidgetItem) -> None:
        project = self.project
        old = self._listed[self.names.row(item)]
        new = item.text().strip()
        if new != old:
            with reporting():
                document = project.document.with_renamed(old, new)
                self._listed = document.landmarks.names  # so that the item being edited is not rebuilt
                project.edit(document)
            item.setText(self._listed[self.names.row(item)])

    def _move(self, steps: int) -> None:
        (name,) = self._selected()
        names = [other for other in self._listed if other != name]
        names.insert(max(0, self._listed.index(name) + steps), name)
        self.project.edit(self.project.document.with_order(names))

    def _remove(self) -> None:
        project = self.project
        project.edit(project.document.with_order([name for name in self._listed if name not in self._selected()]))

    def _join(self, toggle: Callable[[Landmarks, str, str], Landmarks]) -> None:
        project = self.project
        landmarks = project.landmarks
        for first, second in pairwise(self._selected()):
            landmarks = toggle(landmarks, first, second)
        project.edit(replace(project.document, landmarks=landmarks))


class CurvesPanel(SessionPanel):
    """Defines the curves of all the images."""

    def build(self) -> None:
        self.name = LineEdit(tooltip="The name of a new curve, or of the one to change.")
        self.name.native.setPlaceholderText("name")
        self.count = SpinBox(value=20, min=2, max=MOST_LANDMARKS, tooltip="How many evenly spaced points results give.")
        self.closed = CheckBox(text="Closed", tooltip="An outline, whose last point joins its first.")
        self.start = ComboBox(choices=self._landmarks, tooltip="The landmark on which it starts.")
        self.end = ComboBox(choices=self._landmarks, tooltip="The landmark on which it ends.")
        self.define = Button("Add", "Trace this curve on every object, after its landmarks.", self._define)
        self.trace = Button("Trace", "Trace this curve again on the current object.", self._trace)
        self.remove = Button("Remove", "Remove this curve and its lines in every image.", self._remove)
        self.table = Table(("curve", "points", "from", "to"), _cells, "The curves. Click one to change it.", lines=2)
        self.table.chosen.connect(self._show)
        self.name.native.returnPressed.connect(self.define.native.click)
        for control in (self.name, self.closed):
            control.changed.connect(self.refresh)
        self._listed: object = None
        self._ends = row(Form(starts_on=self.start), Form(ends_on=self.end))
        self.add(self.table, row(self.name, Form(points=self.count), self.closed), self._ends)
        self.add(row(self.define, self.trace, self.remove))

    def refresh(self) -> None:
        curves = self.project.landmarks.curves
        if self.project.landmarks != self._listed:
            self._listed = self.project.landmarks
            self.table.show_items(curves)
            self.table.shrink_to_rows(3)
            self.start.reset_choices()
            self.end.reset_choices()
        show_if(self.table, bool(curves))
        show_if(self._ends, bool(self.project.landmarks.names))
        is_known = any(curve.name == self._name for curve in curves)
        self.end.enabled = not self.closed.value
        self.define.text = "Change" if is_known else "Add"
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
        project = self.project
        end = None if self.closed.value else self.end.value or None
        curve = Curve(self._name, self.count.value, self.closed.value, self.start.value or None, end)
        project.edit(project.document.with_curve(curve))
        self.release_keyboard()

    def _trace(self) -> None:
        self.editor.aim_at(self._name)
        self.session.label_layer.restore()
        self.release_keyboard()

    def _remove(self) -> None:
        self.project.edit(self.project.document.without_curve(self._name))


def _cells(curve: Curve) -> tuple[str, ...]:
    return curve.name, str(curve.count), curve.start or "", "(closed)" if curve.closed else curve.end or ""


class ClassPanel(SessionPanel):
    """Shows the class of the current object. Choosing or typing another corrects it, and holds for new objects."""

    def build(self) -> None:
        self.whose = Note("The object that the class is given to. Click a point to choose another.")
        self.choice = QComboBox()
        self.choice.setEditable(True)
        self.choice.setCompleter(None)
        self.choice.setToolTip("Choose a class, or type a new one and press Enter.")
        self.choice.setPlaceholderText("type a name")
        self.choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.choice.textActivated.connect(self._choose)
        self.commands = CommandButtons(self.workspace, (commands.NEXT_CLASS, commands.NEW_BOX))
        self.classes: tuple[str, ...] = ()
        self.add(row(self.whose, self.choice), self.commands)

    def connect_session(self) -> None:
        self.project.changed.connect(self._list)
        self._list(None)

    def refresh(self) -> None:
        instance = self.editor.current_object
        self.whose.say("Class of new objects" if instance is None else f"Class of object {instance.name}")
        if not self.choice.hasFocus():
            self.choice.setCurrentText(self.editor.current_class)

    def _list(self, image: object) -> None:
        model = self.workspace.models.current
        known = class_names(self.project) if image is None else self.classes
        here = (instance.class_name for instance in self.editor.objects)
        names = tuple(filter(None, dict.fromkeys([*known, *here, *(() if model is None else model.classes)])))
        if names != self.classes:
            self.classes = names
            self.choice.clear()
            self.choice.addItems(names)
            self.refresh()

    def _choose(self, name: str) -> None:
        with reporting():
            self.editor.set_class(name)
        self.release_keyboard()
