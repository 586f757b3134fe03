"""The notes on the last import, search or export, at the top of each widget."""

from qtpy.QtCore import Qt

from ..controller.notices import Notices
from .controls import CAUTION, Box, Button, Note


class NoticeBar(Box):
    """It takes no room until there is something to read, and then stays until it is dismissed."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self.text = Note("What the last import, search or export left out or assumed.", CAUTION)
        self.text.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.dismiss = Button("OK", "Put this notice away.", notices.dismiss)
        self.dismiss.max_width = 36
        super().__init__(self.text, self.dismiss, horizontal=True)
        notices.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.text.say(self._notices.text)
        self.show_if(bool(self._notices.text))
