"""The menu entry that opens all the widgets, as tabs in the order of the work."""

from napari.viewer import Viewer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from ..controller.workspace import unwrapped
from .annotate import AnnotateWidget
from .audit import AuditWidget
from .detect import DetectWidget
from .dock import Dock
from .export import ExportWidget
from .review import ReviewWidget
from .train import TrainWidget

STEPS: dict[str, type[Dock]] = {
    "Annotate landmarks": AnnotateWidget,
    "Train model": TrainWidget,
    "Detect": DetectWidget,
    "Review": ReviewWidget,
    "Audit": AuditWidget,
    "Export": ExportWidget,
}
"""By their names in the menu."""


def open_steps(viewer: Viewer) -> dict[str, Dock]:
    """Dock the widgets that are not docked yet, and bring the first to the front."""
    widgets = {name: kind(viewer) for name, kind in STEPS.items()}
    for name, widget in widgets.items():
        # Under the menu's name for it, so that the menu shows and hides this dock and makes no second.
        frame = widget.frame or viewer.window.add_dock_widget(widget, name=f"{name} (Gabor Parts)", tabify=True)
        frame.show()
    if (first := next(iter(widgets.values())).frame) is not None:
        QTimer.singleShot(0, first.raise_)
    return widgets


class AllSteps(QWidget):
    """napari lists only widgets in a plugin's menu, so this placeholder replaces itself with the steps."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = unwrapped(napari_viewer)
        QTimer.singleShot(0, self._replace)

    def _replace(self) -> None:
        viewer = vars(self).pop("_viewer")
        viewer.window.remove_dock_widget(self)
        open_steps(viewer)
