"""Naming, ordering and linking the landmarks."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from magicgui.widgets import LineEdit
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem

from ...labels import Landmarks
from ..canvas.layer_data import colours
from ..controller.notices import reporting
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from ..state import naming
from .controls import Button, Fold, Note, row
from .panel import SessionPanel


class LandmarksPanel(SessionPanel):
    """Every change applies to all the labelled images, and can be undone."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.entry = LineEdit(tooltip="Names with commas between them. At the start, a number gives that many.")
        self.entry.native.setPlaceholderText("snout, left ear, right ear   or   12")
        self.entry.native.returnPressed.connect(self._enter)
        self.append = Button("Add", "Add the typed landmarks after the others.", self._add)
        self.names = QListWidget()
        self.names.setToolTip("Double-click to rename. Ctrl-click to select two.")
        self.names.setMaximumHeight(110)
        self.names.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.names.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.names.setIconSize(QSize(10, 10))
        self.names.setStyleSheet("QListWidget::item { padding: 0; margin: 0; }")
        self.names.itemChanged.connect(self._rename)
        self.names.itemSelectionChanged.connect(self._refresh)
        self.up = Button("Up", "Move the selected landmark earlier.", lambda: self._move(-1))
        self.down = Button("Down", "Move the selected landmark later.", lambda: self._move(1))
        self.remove = Button("Remove", "Remove the selected landmark and its points in every image.", self._remove)
        self.link = Button(
            "Link", "Draw or remove a line through the selected landmarks.", lambda: self._join(naming.toggle_link)
        )
        self.pair = Button(
            "Pair", "Make or undo a left-right pair, such as two ears.", lambda: self._join(naming.toggle_pair)
        )
        self.pairs = Note("The left-right pairs.")
        buttons = row(self.up, self.down, self.remove, self.link, self.pair)
        self.fold = Fold(
            "Landmarks",
            "Add, rename, reorder and link the landmarks.",
            row(self.entry, self.append),
            self.names,
            buttons,
            self.pairs,
        )
        self._listed: tuple[str, ...] = ()
        self.attach()

    def connect_to(self, session: Session) -> None:
        if session.project.is_new:
            model = self.workspace.models.current
            self.entry.value = "" if model is None else ", ".join(model.landmarks.names)
            self.fold.set_open(True)
            self.entry.native.setFocus()

    def refresh(self, session: Session | None) -> None:
        landmarks = Landmarks(()) if session is None else session.project.landmarks
        if landmarks.names != self._listed:
            self._list(landmarks.names)
        selected = len(self._selected())
        self.append.refuse(NO_SESSION if session is None else "")
        for button in (self.up, self.down, self.remove):
            button.refuse("" if selected == 1 else "Select one landmark in the list.")
        self.link.refuse("" if selected > 1 else "Select two or more landmarks in the list, with Ctrl or Shift held.")
        self.pair.refuse("" if selected == 2 else "Select two landmarks in the list, with Ctrl held.")
        self.pairs.say(", ".join(f"{left} ↔ {right}" for left, right in landmarks.pairs))

    def _list(self, names: tuple[str, ...]) -> None:
        if len(names) > 1 and not self._listed:
            # Later, so that the viewer still sees that this Enter was typed in a text field.
            QTimer.singleShot(0, self._put_away)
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

    def _enter(self) -> None:
        if self.append.enabled:
            self.append.native.click()

    def _add(self) -> None:
        project = self.session.project
        if names := naming.parse_names(self.entry.value, project.landmarks.names):
            project.edit(project.document.with_added(names))
            self.entry.value = ""

    def _put_away(self) -> None:
        self.entry.native.clearFocus()
        self.fold.set_open(False)

    def _rename(self, item: QListWidgetItem) -> None:
        project = self.session.project
        old = self._listed[self.names.row(item)]
        new = item.text().strip()
        if new != old:
            with reporting():
                document = project.document.with_renamed(old, new)
                self._listed = document.landmarks.names  # so that the item being edited is not rebuilt
                project.edit(document)
            item.setText(self._listed[self.names.row(item)])

    def _move(self, steps: int) -> None:
        project = self.session.project
        (name,) = self._selected()
        names = [other for other in self._listed if other != name]
        names.insert(max(0, self._listed.index(name) + steps), name)
        project.edit(project.document.with_order(names))

    def _remove(self) -> None:
        project = self.session.project
        project.edit(project.document.with_order([name for name in self._listed if name not in self._selected()]))

    def _join(self, toggle: Callable[[Landmarks, str, str], Landmarks]) -> None:
        project = self.session.project
        landmarks = project.landmarks
        for first, second in pairwise(self._selected()):
            landmarks = toggle(landmarks, first, second)
        project.edit(replace(project.document, landmarks=landmarks))
