"""Regenerate the screenshots in docs/images, by working through the tutorial on the synthetic study.

It needs a display of at least 1400 x 860. Without one, run it under `xvfb-run -s "-screen 0 1600x1000x24"`.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

import napari_gabor_parts as gp
from napari_gabor_parts.plugin import annotate_in_viewer, detect_in_viewer, review_in_viewer, train_in_viewer
from napari_gabor_parts.plugin.canvas.screen import Screen
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.listing import joined
from napari_gabor_parts.plugin.state.scales import own_scales, with_readings
from napari_gabor_parts.plugin.widgets.review import ReviewWidget
from napari_gabor_parts.plugin.widgets.steps import open_steps
from napari_gabor_parts.rulers import learn_rulers
from napari_gabor_parts.samples.photographs import write_study

PHOTOGRAPHS = 30
LABELLED = 8
CURVE = gp.Curve("leading edge", 12, start="costal", end="L2_tip")


def settle(viewer: napari.Viewer) -> None:
    """Let the background work end, and the window redraw."""
    session = Workspace.of(viewer).session
    review = ReviewWidget(viewer).panel
    jobs = (review.sheet.thumbnails.job, review.shapes.job, review.guide.job)
    quiet_until = time.monotonic() + 0.2
    while time.monotonic() < quiet_until:
        QApplication.processEvents()
        time.sleep(0.01)
        if session is not None and (
            session.assistant.busy or session.reviewer.busy or any(job.running for job in jobs)
        ):
            quiet_until = time.monotonic() + 0.2


def point_at(viewer: napari.Viewer, point: np.ndarray | None) -> None:
    """Hold the mouse over a (row, col) of the image, or take it away."""
    canvas = Workspace.of(viewer).overlay.parent()
    if point is None:
        QApplication.sendEvent(canvas, QEvent(QEvent.Type.Leave))
        return
    place = QPointF(*Screen(viewer, viewer.layers["image"]).of_data(point)[::-1])
    no_button = Qt.MouseButton.NoButton
    move = QMouseEvent(QEvent.Type.MouseMove, place, place, no_button, no_button, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(canvas, move)


def photograph(viewer: napari.Viewer, widget: Any, path: Path, *, whole: bool = False, cursor: Any = None) -> None:
    """Of the wing or, if `whole`, of its ruler too."""
    QApplication.processEvents()
    widget.frame.raise_()
    settle(viewer)
    viewer.scene.camera.center = (255, 320) if whole else (170, 325)
    viewer.scene.camera.zoom = viewer.canvas.size[1] / (640 if whole else 470)
    point_at(viewer, cursor)
    settle(viewer)
    canvas = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    # A palette makes the file small; a quarter of it goes to greys, so that the wing shows no bands.
    palette = Image.new("P", (1, 1))
    greys = [level for level in range(0, 256, 4) for _ in "rgb"]
    palette.putpalette(greys + (canvas.quantize(192, Image.Quantize.FASTOCTREE).getpalette() or [])[: 3 * 192])
    canvas.quantize(palette=palette, dither=Image.Dither.NONE).save(path, optimize=True)


def main(folder: Path, output: Path) -> None:
    labels_file = write_study(folder, PHOTOGRAPHS, labelled=LABELLED)
    wings = gp.read_labels(labels_file)
    labels_file.unlink()

    viewer = napari.Viewer(title="napari")
    viewer.window.resize(1400, 860)
    steps = open_steps(viewer)
    annotate = steps["Annotate landmarks"]
    review = steps["Review"]
    editor = annotate_in_viewer(viewer, folder, names=wings.landmarks.names)
    project = editor.project
    images = project.catalogue.images
    project.edit(joined(project.document, images, table=folder / "specimens.csv")[0].with_curve(CURVE))
    for number, wing in enumerate(wings.instances):
        if number == 2:
            photograph(viewer, annotate, output / "propose.png")
            annotate.assist.switch.value = False
        editor.reject()
        for landmark, point in enumerate(wing.points):
            if (number, landmark) == (1, 6):
                photograph(viewer, annotate, output / "annotate.png", cursor=point)
            editor.click(point)
        editor.click(wing.points[wings.landmarks.names.index(CURVE.end)], reach=1)
        editor.accept()

    for image in images[:2]:
        project.edit(project.document.with_scale([image.path], wings.scales[image]))
    rulers = learn_rulers(own_scales(project.document))
    project.edit(with_readings(project.document, {image: rulers.read(gp.read_image(image)) for image in images[2:]}))
    editor.go(images[3])
    annotate.assist.switch.value = True
    annotate.folds["Scale"].set_open(True)
    photograph(viewer, annotate, output / "scale.png", whole=True)

    annotate.assist.switch.value = False
    editor.go(images[LABELLED])
    viewer.layers["ruler"].visible = False
    model = train_in_viewer(viewer)
    detect_in_viewer(viewer, model, viewer.layers["image"])
    photograph(viewer, steps["Detect"], output / "detect.png")
    review_in_viewer(viewer)
    photograph(viewer, steps["Train model"], output / "train.png")
    photograph(viewer, review, output / "review.png")
    review.panel.tabs.setCurrentWidget(review.panel.shapes)
    photograph(viewer, review, output / "shapes.png")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("images"))
