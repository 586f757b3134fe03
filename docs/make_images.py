"""Regenerate the screenshots in docs/images from the synthetic sample.

It needs a display of at least 1400 x 800. Without one, run it under `xvfb-run -s "-screen 0 1600x1000x24"`.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication

import napari_gabor_parts as gp
from napari_gabor_parts.plugin import annotate_in_viewer, detect_in_viewer, review_in_viewer, train_in_viewer
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.demo import WIDGETS
from napari_gabor_parts.samples.synthetic import write_sample


def settle(viewer: napari.Viewer) -> None:
    """Let the model's background work end, and the window redraw."""
    session, quiet_until = Workspace.of(viewer).session, time.monotonic() + 0.3
    while time.monotonic() < quiet_until:
        QApplication.processEvents()
        time.sleep(0.01)
        if session is not None and session.assistant.busy:
            quiet_until = time.monotonic() + 0.3


def photograph(viewer: napari.Viewer, dock: Any, path: Path) -> None:
    dock.raise_()
    settle(viewer)
    viewer.scene.camera.center, viewer.scene.camera.zoom = (192, 265), viewer.canvas.size[1] / 420
    settle(viewer)
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    # A palette makes the file small; a quarter of it goes to greys, so that the wing shows no bands.
    palette = Image.new("P", (1, 1))
    greys = [level for level in range(0, 256, 4) for _ in "rgb"]
    palette.putpalette(greys + (picture.quantize(192, Image.Quantize.FASTOCTREE).getpalette() or [])[: 3 * 192])
    picture.quantize(palette=palette, dither=Image.Dither.NONE).save(path, optimize=True)


def main(folder: Path, output: Path) -> None:
    labels_file = write_sample(folder, 20)
    wings = gp.read_labels(labels_file)
    labels_file.unlink()

    viewer = napari.Viewer(title="napari")
    viewer.window.resize(1366, 730)
    annotate, train, detect = (viewer.window.add_plugin_dock_widget("napari-gabor-parts", name)[0] for name in WIDGETS)
    editor = annotate_in_viewer(viewer, folder, names=wings.landmarks.names)
    for number, wing in enumerate(wings.instances[:10]):
        if number == 2:
            photograph(viewer, annotate, output / "propose.png")
        settle(viewer)
        if editor.objects:
            editor.reject()
        for landmark, point in enumerate(wing.points):
            if (number, landmark) == (1, 5):
                photograph(viewer, annotate, output / "annotate.png")
            editor.click(point)
        editor.accept()

    model = train_in_viewer(viewer)
    photograph(viewer, train, output / "train.png")
    detect_in_viewer(viewer, model, viewer.layers["image"])
    photograph(viewer, detect, output / "detect.png")
    review_in_viewer(viewer)
    photograph(viewer, detect, output / "review.png")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("images"))
