"""Choosing one of the viewer's layers."""

from typing import Any

from magicgui.widgets import ComboBox
from napari.layers import Layer

from ..canvas.display import IMAGE
from ..controller.workspace import Workspace


class LayerChoice(ComboBox):
    """The user's layers of some kinds, top one first, after any fixed entries. Results are not offered.

    Without fixed entries, a new layer becomes the choice, since it covers the others.
    """

    def __init__(
        self, workspace: Workspace, kinds: tuple[type[Layer], ...], tooltip: str, first: tuple[str, ...] = ()
    ) -> None:
        def choices(_: Any) -> list[tuple[str, Any]]:
            own = workspace.layers
            layers = [one for one in reversed(workspace.viewer.layers) if one not in own or one is own.get(IMAGE)]
            return [*zip(first, first, strict=True), *((one.name, one) for one in layers if isinstance(one, kinds))]

        super().__init__(choices=choices, tooltip=tooltip)
        events = workspace.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.reset_choices)
        events.removed.connect(self._report_none, position="last")
        if not first:
            events.inserted.connect(self._choose_new, position="last")

    def _report_none(self) -> None:
        """magicgui says nothing when the last choice goes."""
        if not self.choices:
            self.changed.emit(None)

    def _choose_new(self, event: Any) -> None:
        if event.value in self.choices:
            self.value = event.value
