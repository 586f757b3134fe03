"""What belongs to one viewer, whichever images are open."""

import weakref
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from napari.viewer import Viewer
from psygnal import Signal

from ...detection import Detections
from ..canvas import findings
from ..canvas.findings import Findings, PlaneSearch
from ..canvas.layers import OwnLayers
from .models import ModelStore
from .notices import Notices

if TYPE_CHECKING:
    from ..canvas.overlay import Overlay


class ViewerContext:
    """A viewer with the plugin's layers, model and notices in it, and the findings of its latest search.

    Attributes
    ----------
    viewer : ViewerModel
    layers : OwnLayers
    models : ModelStore
    notices : Notices
    findings : Findings or None
    overlay : Overlay or None
        The captions and the loupe, in a viewer that has a window.
    """

    findings_changed = Signal()
    closed = Signal()
    """The window is gone."""

    def __init__(self, viewer: ViewerModel) -> None:
        # Weak, so that a closed viewer is freed together with its context.
        self.viewer: ViewerModel = weakref.proxy(viewer)
        self.layers = OwnLayers(self.viewer)
        self.models = ModelStore()
        self.notices = Notices()
        self.findings: Findings | None = None
        self.overlay: Overlay | None = None
        self.shows_loupe = True
        if isinstance(viewer, Viewer):
            self._enter_window()
        weakref.finalize(viewer, self.close).atexit = False
        viewer.layers.events.removed.connect(self._on_layer_removed)

    def close(self) -> None:
        self.closed.emit()

    def show(self, search: PlaneSearch, found: Detections) -> Findings:
        """Put a search's landmarks and hypotheses on screen."""
        self.findings = Findings(self.viewer, self.layers, search, found)
        self.findings_changed.emit()
        return self.findings

    def clear_findings(self) -> None:
        self.findings = None
        self.layers.clear(*findings.ALL)
        self.findings_changed.emit()

    def _enter_window(self) -> None:
        from ..canvas.overlay import (
            Overlay,
            guard_removals,  # Only a window needs Qt.
        )

        guard_removals(self.viewer)
        self.overlay = Overlay.over(self.viewer, self.layers)

    def _on_layer_removed(self, event: Any) -> None:
        """Findings end with their image. Their layers are the user's to keep or delete."""
        if self.findings is not None and event.value is self.findings.search.plane.layer:
            self.findings = None
            self.findings_changed.emit()
