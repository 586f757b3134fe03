"""The window of `gabor-parts demo`: python -m napari_gabor_parts.plugin.demo LABELS MODEL IMAGE."""

import sys
from pathlib import Path

import napari
from qtpy.QtWidgets import QApplication

from ..io.image_names import absolute
from ..labels import ImageRef
from ..model import load_model
from .canvas.display import IMAGE
from .controller.workspace import Workspace
from .scripting import annotate_in_viewer, detect_in_viewer
from .widgets.steps import open_steps


def open_demo(viewer: napari.Viewer, labels: Path, model: Path, image: Path) -> None:
    """Dock the widgets, open the labels, and search an unlabelled image from their folder."""
    open_steps(viewer)
    viewer.window.resize(1366, 730)
    QApplication.processEvents()  # so that the image is fitted to the canvas's new size
    workspace = Workspace.of(viewer)
    trained = load_model(model)
    workspace.models.use(trained)
    editor = annotate_in_viewer(viewer, labels)
    unseen = ImageRef(absolute(image))
    editor.project.catalogue.include([unseen])
    editor.go(unseen)
    detect_in_viewer(viewer, trained, workspace.layers.get(IMAGE))


if __name__ == "__main__":
    open_demo(napari.Viewer(title="Gabor Parts demo"), *map(Path, sys.argv[1:]))
    napari.run()
