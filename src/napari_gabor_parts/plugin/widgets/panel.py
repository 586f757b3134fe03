"""The base of the panels that show the open session."""

from ..controller.commands import Command
from ..controller.session import Session
from ..controller.wording import NO_SESSION
from ..controller.workspace import Workspace
from .controls import Box, Button, row


class SessionPanel(Box):
    """A panel that is refreshed whenever the session, its labels or its image change."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        workspace.session_changed.connect(self.attach)

    @property
    def session(self) -> Session:
        """For controls that are disabled while there is none."""
        assert self.workspace.session is not None
        return self.workspace.session

    def attach(self) -> None:
        """Follow the workspace's session. Each panel calls this once it has its controls."""
        if (session := self.workspace.session) is not None:
            self.connect_to(session)
            session.editor.changed.connect(self._refresh)
        self._refresh()

    def connect_to(self, session: Session) -> None:
        """Listen to whatever else of a new session this panel shows."""

    def refresh(self, session: Session | None) -> None:
        raise NotImplementedError

    def _refresh(self) -> None:
        self.refresh(self.workspace.session)


class CommandButtons(SessionPanel):
    """Rows of buttons for commands, each with its key."""

    def __init__(self, workspace: Workspace, *rows: tuple[Command, ...]) -> None:
        super().__init__(workspace)
        self.buttons = {command: self._button(command) for commands in rows for command in commands}
        self.add(*(row(*(self.buttons[command] for command in commands)) for commands in rows))
        self.attach()

    def _button(self, command: Command) -> Button:
        return Button(f"{command.title} ({command.key})", command.help, lambda: self.session.do(command))

    def refresh(self, session: Session | None) -> None:
        for command, button in self.buttons.items():
            button.refuse(NO_SESSION if session is None else command.refusal(session.editor))
