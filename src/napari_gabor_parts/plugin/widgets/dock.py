"""The base of the widgets."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from magicgui.widgets import Container, Widget
from napari.layers import Points
from napari.viewer import Viewer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QAbstractButton, QComboBox, QDockWidget, QFrame, QScrollArea, QSizePolicy, QTabBar

from ..controller.compiling import start_compiling
from ..controller.workspace import Workspace
from .controls import Box, Item, Note
from .notice_bar import NoticeBar

_LEAST_WIDTH = 472  # screen pixels, for four tiles of the contact sheet


class Dock(Container[Widget]):
    """A whole dock widget, which scrolls when opened folds outgrow the screen.

    A viewer has one of each kind. Closed and opened again, it comes back with its settings and its running work.
    """

    TITLE = ""
    """For its tab, on which napari's own title would be cut short."""
    IS_BLIND = False
    """Whether it stays on show while an audit is being digitised."""

    def __new__(cls, napari_viewer: Viewer) -> Any:
        return Workspace.of(napari_viewer).widgets.setdefault(cls, super().__new__(cls))

    def __init__(self, napari_viewer: Viewer) -> None:
        QTimer.singleShot(0, self._name_tab)  # by when napari has docked it
        if "_content" in vars(self):
            return
        super().__init__(labels=False)
        workspace = Workspace.of(napari_viewer)
        # Not a lambda, which the garbage collector can empty before Qt calls it.
        self.native.destroyed.connect(workspace.close)
        self.notice = NoticeBar(workspace.notices)
        self._content = Box(self.notice, *self.build(workspace))
        self._content.box_layout.setAlignment(Qt.AlignmentFlag.AlignTop)  # while no table is there to take the room
        area = QScrollArea()
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setMinimumWidth(_LEAST_WIDTH)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setWidget(self._content)
        self.margins = (4, 2, 4, 2)
        self.native.layout().addWidget(area)
        self._workspace = workspace
        self._curtain = Note("Nothing of the study may be seen meanwhile.")
        self.native.layout().insertWidget(0, self._curtain.native)
        workspace.session_changed.connect(self._hide_if_blind)
        self._hide_if_blind()
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        # A control that kept the keyboard would swallow the keys that are meant for labelling.
        for control in (*area.findChildren(QAbstractButton), *area.findChildren(QComboBox)):
            is_typed_in = isinstance(control, QComboBox) and control.isEditable()
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus if is_typed_in else Qt.FocusPolicy.TabFocus)
        for bar in area.findChildren(QTabBar):
            bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            bar.setDrawBase(False)
        for combo in area.findChildren(QComboBox):
            combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        start_compiling()
        Points()  # napari's first layer loads pandas and its units, which would hold up the first folder.

    @property
    def frame(self) -> QDockWidget | None:
        """The dock that napari has put it in."""
        parent = self.native.parentWidget()
        return parent if isinstance(parent, QDockWidget) else None

    def _hide_if_blind(self) -> None:
        is_hidden = self._workspace.blind is not None and not self.IS_BLIND
        self._content.setVisible(not is_hidden)
        self._curtain.say("Hidden until you press 'Finish' in 'Audit'." if is_hidden else "")

    def _name_tab(self) -> None:
        with suppress(RuntimeError):  # The window has been closed.
            if self.frame is not None and self.TITLE:
                self.frame.setWindowTitle(self.TITLE)

    def build(self, workspace: Workspace) -> Sequence[Item]:
        """Make the controls, and return them from top to bottom."""
        raise NotImplementedError
