"""The result of the last import, search or export, at the top of each widget."""

from qtpy.QtCore import Qt

from ..controller.notices import Notices
from .controls import CAUTION, Box, Button, Note, row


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
        self.show_if(bool(notices.headline))

    def _toggle(self) -> None:
        self.details.say("" if self.details.value else "\n".join(f"• {line}" for line in self._notices.details))
