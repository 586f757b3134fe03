"""Names that never collide, and a zoom that follows the specimen."""

from itertools import combinations, count

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, predict
from plugin.hands import LEFT, PLAIN
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest

from napari_gabor_parts.plugin import annotate_in_viewer
from napari_gabor_parts.plugin.canvas.layer_data import colours
from napari_gabor_parts.plugin.canvas.screen import place_captions
from napari_gabor_parts.plugin.state.targets import Spot


@pytest.mark.parametrize("seed", range(5))
def test_no_caption_covers_another_or_a_point_or_leaves_the_screen(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal((150, 200), 45, (25, 2))
    sizes = np.column_stack([np.full(25, 14), rng.integers(15, 70, 25)])
    unnamed = rng.normal((150, 200), 45, (5, 2))
    corners = place_captions(points, np.tile((150, 200), (25, 1)), sizes, np.array([300, 400]), unnamed)
    points = np.concatenate([points, unnamed])
    boxes = [(corner, corner + size) for corner, size in zip(corners, sizes, strict=True) if np.isfinite(corner[0])]
    assert len(boxes) >= 20
    assert not any(((box[0] < other[1]) & (other[0] < box[1])).all() for box, other in combinations(boxes, 2))
    assert not any(((low < points) & (points < high)).all(axis=1).any() for low, high in boxes)
    assert all((low >= 0).all() and (high <= (300, 400)).all() for low, high in boxes)


def test_the_zoom_follows_the_specimen_through_images_of_other_sizes(qapp, viewer_model, tmp_path):
    for name, side in (("1.png", 200), ("2.png", 400), ("3.png", 300), ("4.png", 500)):
        Image.new("L", (side, side)).save(tmp_path / name)
    editor = annotate_in_viewer(viewer_model, tmp_path, names=["a", "b", "c"], assist=False)
    camera = viewer_model.scene.camera
    label(editor, TRIANGLE + 50)
    camera.center = TRIANGLE[1] + 50
    camera.zoom = 20
    editor.step(1)
    assert camera.zoom == pytest.approx(10)
    turned = 4 * TRIANGLE[:, ::-1] * (1, -1) + 250
    predict(editor.project, editor.image, detection(turned))
    assert (camera.center[-2:], camera.zoom) == (pytest.approx(turned[1]), pytest.approx(5))
    editor.step(1)  # in which nothing is found
    predict(editor.project, editor.neighbour(1), detection(TRIANGLE + 400))
    editor.step(1)
    assert (camera.center[-2:], camera.zoom) == (pytest.approx(TRIANGLE[1] + 400), pytest.approx(20))
    camera.zoom = 0.5
    editor.go(editor.project.catalogue.images[0])
    assert camera.center[-2:] == (99.5, 99.5)


def test_names_and_the_loupe_are_painted_over_the_canvas(hands, blanks):
    editor = annotate_in_viewer(hands.viewer, blanks, names=["snout", "tail", "fin"], assist=False)
    overlay = hands.workspace.overlay
    for point in TRIANGLE[:2]:
        hands.click(point)
    captions = overlay.captions()
    assert [caption.text for caption, _, _ in captions] == ["snout", "tail"]
    assert (overlay.mapTo(hands.window, captions[1][1].toPoint()) - hands.on_screen(TRIANGLE[1])).manhattanLength() <= 2
    assert overlay.magnified().name == "fin"
    hands.click(TRIANGLE[2])
    hands.viewer.layers["labels"].text.visible = False
    assert (overlay.magnified(), overlay.captions(), editor.target) == (None, [], None)


def test_among_thousands_of_objects_those_in_the_middle_of_the_view_can_be_edited(qapp, viewer_model, tmp_path):
    Image.new("L", (2000, 2000)).save(tmp_path / "slide.png")
    editor = annotate_in_viewer(viewer_model, tmp_path, names=["a", "b", "c"], assist=False)
    predict(editor.project, editor.image, *(detection(TRIANGLE + 50 * np.array(divmod(at, 40))) for at in range(1600)))
    layer = viewer_model.layers["labels"]
    assert len(layer.data) // 3 + len(viewer_model.layers["distant objects"].data) == 1600
    assert [5, 5] not in layer.data.tolist()
    viewer_model.scene.camera.center = (0, 0)
    layer.remove([layer.data.tolist().index([5, 5])])
    assert (editor.objects[0].placed, len(editor.objects)) == ([1, 2], 1600)


def test_points_keep_the_colour_and_symbol_of_what_they_are_while_their_number_stays(qapp, viewer_model, blanks):
    editor = annotate_in_viewer(viewer_model, blanks, names=["a", "b", "c"], assist=False)
    layer = viewer_model.layers["labels"]
    predict(editor.project, editor.image, detection())
    editor.drag(Spot("0", 1), (9, 9))
    assert list(map(str, layer.symbol)) == ["diamond", "disc", "diamond"]
    editor.move({Spot("0", 0): None})
    editor.move({Spot("0", 0): (1, 1), Spot("0", 2): None})
    np.testing.assert_allclose(layer.face_color, colours(3)[:2], atol=1e-6)


@pytest.mark.parametrize(("seconds", "source"), [(0.1, "predicted"), (0.5, "corrected")])
def test_two_pixels_are_a_slip_in_a_click_and_a_drag_in_a_long_press(hands, blanks, monkeypatch, seconds, source):
    monkeypatch.setattr("napari_gabor_parts.plugin.canvas.screen.monotonic", count(step=seconds).__next__)
    editor = annotate_in_viewer(hands.viewer, blanks, names=["a", "b", "c"], assist=False)
    predict(editor.project, editor.image, detection())
    window = hands.window.windowHandle()
    start = hands.on_screen(TRIANGLE[1])
    QTest.mousePress(window, LEFT, PLAIN, start)
    QTest.qWait(50)
    QTest.mouseMove(window, start + QPoint(2, 0))
    QTest.qWait(50)
    QTest.mouseRelease(window, LEFT, PLAIN, start + QPoint(2, 0))
    assert editor.objects[0].sources[1] == source
