"""The part of a workspace that a session and its jobs use."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from napari.viewer import Viewer
from psygnal import Signal

from ..canvas import findings
from ..canvas.findings import Findings
from ..canvas.layers import OwnLayers
from .models import ModelStore
from .notices import Notices

if TYPE_CHECKING:  # It needs Qt, which a script that only searches can do without.
    from ..canvas.overlay import Overlay


class Context:
    """A viewer with the plugin's layers, model and notices.

    Attributes
    ----------
    findings : Findings or None
        Of the latest search of a single plane.
    overlay : Overlay or None
        The captions and the loupe, in a viewer that has a window.
    is_training : callable
        Whether the button 'Train' is at work.
    """

    findings_changed = Signal()
    closed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        # Weak, so that a closed viewer is freed together with its workspace.
        self.viewer: ViewerModel = weakref.proxy(viewer)
        self.layers = OwnLayers(self.viewer)
        self.models = ModelStore()
        self.notices = Notices()
        self.findings: Findings | None = None
        self.overlay: Overlay | None = None
        self.is_training: Callable[[], bool] = lambda: False
        self.shows_loupe = True
        if isinstance(viewer, Viewer):
            from ..canvas import overlay  # Only a window needs Qt.

            overlay.guard_removals(self.viewer)
            self.overlay = overlay.Overlay.over(self.viewer, self.layers)
        weakref.finalize(viewer, self.close).atexit = False
        viewer.layers.events.removed.connect(self._on_layer_removed)

    def close(self) -> None:
        self.closed.emit()

    def clear_findings(self) -> None:
        self.findings = None
        self.layers.clear(*findings.ALL)
        self.findings_changed.emit()

    def _on_layer_removed(self, event: Any) -> None:
        """Forget the findings of a removed image. Their layers are the user's to keep or delete."""
        if self.findings is not None and event.value is self.findings.search.plane.layer:
            self.findings = None
            self.findings_changed.emit()
