"""Choosing one of the specimens' columns."""

from collections.abc import Sequence

from magicgui.widgets import ComboBox


class ColumnChoice(ComboBox):
    """Its value is a heading, or None while there are none."""

    def __init__(self, tooltip: str) -> None:
        super().__init__(choices=(), tooltip=tooltip)

    def offer(self, headings: Sequence[str]) -> None:
        """The first is chosen whenever they change, since it is the likeliest."""
        if tuple(headings) != self.choices:
            self.choices = tuple(headings)
            if headings:
                self.value = headings[0]
