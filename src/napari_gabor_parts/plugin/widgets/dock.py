"""The base classes of the dock widgets and their panels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from magicgui.widgets import Container, Widget
from napari.layers import Points
from napari.viewer import Viewer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QAbstractButton, QComboBox, QDockWidget, QFrame, QScrollArea, QSizePolicy, QTabBar

from ..controller.commands import Command
from ..controller.jobs import BackgroundJob, start_compiling
from ..controller.notices import Notices
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.editor import Editor
from ..state.project import Project
from .controls import CAUTION, Box, Button, Item, Note, row, show_if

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
        QTimer.singleShot(0, self._name_tab)  # napari docks it after this call.
        if "_content" in vars(self):
            return
        super().__init__(labels=False)
        workspace = Workspace.of(napari_viewer)
        # Not a lambda, which the garbage collector can empty before Qt calls it.
        self.native.destroyed.connect(workspace.close)
        self._workspace = workspace
        self.job = BackgroundJob(workspace)
        self.notice = NoticeBar(workspace.notices)
        self._content = Box(self.notice, *self.build(workspace))
        self._content.box_layout.setAlignment(Qt.AlignmentFlag.AlignTop)
        area = QScrollArea()
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setMinimumWidth(_LEAST_WIDTH)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setWidget(self._content)
        self.margins = (4, 2, 4, 2)
        self.native.layout().addWidget(area)
        self._blind_note = Note("An audit is blind, so the results are hidden.")
        self.native.layout().insertWidget(0, self._blind_note.native)
        workspace.session_changed.connect(self._on_session)
        self._on_session()
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        # A focused control would receive the keys that are meant for labelling.
        for control in (*area.findChildren(QAbstractButton), *area.findChildren(QComboBox)):
            is_typed_in = isinstance(control, QComboBox) and control.isEditable()
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus if is_typed_in else Qt.FocusPolicy.TabFocus)
        for bar in area.findChildren(QTabBar):
            bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            bar.setDrawBase(False)
        for combo in area.findChildren(QComboBox):
            combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        start_compiling()
        Points()  # napari's first layer loads pandas and its units, which would delay opening a folder.

    @property
    def frame(self) -> QDockWidget | None:
        """The dock that napari has put it in."""
        parent = self.native.parentWidget()
        return parent if isinstance(parent, QDockWidget) else None

    def _on_session(self) -> None:
        if self._workspace.session is not None:
            for panel in reversed(self._content.findChildren(SessionPanel)):  # children first
                panel.attach()
        is_hidden = self._workspace.blind is not None and not self.IS_BLIND
        self._content.setVisible(not is_hidden)
        self._blind_note.say("Hidden until you press 'Finish' in 'Audit'." if is_hidden else "")

    def _name_tab(self) -> None:
        with suppress(RuntimeError):  # The window has been closed.
            if self.frame is not None and self.TITLE:
                self.frame.setWindowTitle(self.TITLE)

    def build(self, workspace: Workspace) -> Sequence[Item]:
        """Make the controls, and return them from top to bottom."""
        raise NotImplementedError


class NoticeBar(Box):
    """A headline, with its details on request. It is amber only if the user has to act."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self.headline = Note("The result of the last import, search or export.")
        self.details = Note("What it left out or assumed.")
        self.details.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.details.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.more = Button("Details", "Show or hide what was left out or assumed.", self._toggle)
        self.dismiss = Button("OK", "Put this notice away.", notices.dismiss)
        headline = row(self.headline, self.more, self.dismiss)
        headline.box_layout.setStretch(0, 1)
        super().__init__(headline, self.details)
        notices.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        notices = self._notices
        self.headline.say(notices.headline)
        self.headline.native.setStyleSheet(CAUTION if notices.needs_action else "")
        self.more.text = f"Details ({len(notices.details)})"
        self.more.native.setVisible(bool(notices.details))
        self.details.say("")
        show_if(self, bool(notices.headline))

    def _toggle(self) -> None:
        self.details.say("" if self.details.value else "\n".join(f"• {line}" for line in self._notices.details))


class SessionPanel(Box):
    """A panel that is refreshed whenever the session, its labels or its image change. It has one `job`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.job = BackgroundJob(workspace)
        self.build()

    @property
    def session(self) -> Session:
        """Controls that use it are hidden or disabled until there is one."""
        assert self.workspace.session is not None
        return self.workspace.session

    @property
    def editor(self) -> Editor:
        return self.session.editor

    @property
    def project(self) -> Project:
        return self.session.project

    def attach(self) -> None:
        """Follow a new session. The panel's dock calls this."""
        self.connect_session()
        self.editor.changed.connect(self.refresh)
        self.refresh()

    def build(self) -> None:
        """Make and add the controls."""

    def connect_session(self) -> None:
        """Connect to any other signals of a new session."""

    def refresh(self) -> None:
        """Show the session's present state."""


class CommandButtons(SessionPanel):
    """Rows of buttons for commands, each with its key."""

    def __init__(self, workspace: Workspace, *rows: tuple[Command, ...]) -> None:
        super().__init__(workspace)
        self.buttons = {command: self._button(command) for commands in rows for command in commands}
        self.add(*(row(*(self.buttons[command] for command in commands)) for commands in rows))

    def _button(self, command: Command) -> Button:
        return Button(f"{command.title} ({command.key})", command.help, lambda: self.session.do(command))

    def refresh(self) -> None:
        for command, button in self.buttons.items():
            button.refuse(command.refusal(self.editor))
