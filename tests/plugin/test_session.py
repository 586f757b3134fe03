"""Labelling in a viewer: napari's own tools, layers that come and go, and stacks."""

import threading

import numpy as np
import pytest
import tifffile
from PIL import Image
from plugin.fakes import TRIANGLE, box, detection, label, predict
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent

import napari_gabor_parts as gp
from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.io.images import read_image
from napari_gabor_parts.plugin import annotate_in_viewer, review_in_viewer, train_in_viewer
from napari_gabor_parts.plugin.controller import folder_search, models
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.plugin.widgets.train import TrainWidget
from napari_gabor_parts.samples.synthetic import LANDMARKS

NAMES = ["a", "b", "c"]


def saved(folder):
    return gp.read_labels(folder / "landmarks.labels.csv").instances


def test_naparis_own_tools_add_move_and_delete_and_can_be_undone(hands, blanks):
    """napari 4209 and 1382."""
    editor = annotate_in_viewer(hands.viewer, blanks, names=NAMES, assist=False)
    hands.click(TRIANGLE[0])
    hands.key("2")
    hands.click(TRIANGLE[1])
    hands.click(TRIANGLE[2])
    assert list(hands.viewer.layers["labels"].features["name"]) == NAMES
    hands.key("3")
    hands.drag(TRIANGLE[1], (20, 40))
    np.testing.assert_allclose(saved(blanks)[0].points, [TRIANGLE[0], (20, 40), TRIANGLE[2]], atol=0.2)
    hands.click(TRIANGLE[0])
    hands.key("Del")
    assert saved(blanks)[0].placed == [1, 2]
    hands.key("Ctrl+Z")
    assert list(hands.viewer.layers["labels"].features["name"]) == NAMES
    hands.key("Ctrl+Shift+Z")
    assert editor.objects[0].placed == [1, 2]


def test_dragging_a_point_does_not_pan_and_dragging_elsewhere_places_nothing(hands, blanks):
    editor = annotate_in_viewer(hands.viewer, blanks, names=NAMES, assist=False)
    hands.click((10, 10))
    centre = hands.viewer.scene.camera.center
    hands.drag((10, 10), (20, 30))
    assert hands.viewer.scene.camera.center == centre
    hands.drag((30, 50), (25, 40))
    assert hands.viewer.scene.camera.center != centre
    assert editor.objects[0].placed == [0]
    np.testing.assert_allclose(editor.objects[0].points[0], (20, 30), atol=0.2)


def test_one_of_several_objects_is_rejected_with_a_click_and_a_key(hands, blanks):
    editor = annotate_in_viewer(hands.viewer, blanks, names=NAMES, assist=False)
    predict(editor.project, editor.image, detection(), detection(TRIANGLE + np.array([0, 30])))
    editor.aim(Spot("0", 2))
    hands.click((-3, 10))
    hands.click((5, 35))
    hands.key("R")
    np.testing.assert_array_equal([each.points for each in editor.objects], [TRIANGLE])


def test_boxes_are_corrected_added_and_deleted(hands, blanks):
    editor = annotate_in_viewer(hands.viewer, blanks, assist=False)
    predict(editor.project, editor.image, box(4, 4, 14, 20), box(22, 4, 32, 20))
    hands.drag((14, 20), (18, 26))
    assert [each.score for each in saved(blanks)] == [None, 0.9]
    hands.click((22, 4))
    hands.key("Del")
    hands.key("N")
    hands.click((20, 42))
    assert editor.project.state(editor.image) is State.CHECKED
    boxes = [each.box for each in editor.project.training_labels().instances]
    assert len(boxes) == 2
    np.testing.assert_allclose(boxes[0], [(4, 4), (18, 26)], atol=0.2)
    np.testing.assert_allclose(boxes[1].mean(axis=0), (20, 42), atol=0.2)
    np.testing.assert_allclose([each.box for each in saved(blanks)], boxes)


def test_a_click_on_a_hypothesis_refines_it(hands, model, unseen):
    detect = hands.open("Detect")
    hands.viewer.add_image(unseen[0][0])
    hands.workspace.models.use(model)
    hands.press(detect.search.detect)
    hands.wait(detect.search.job, detect.search.maps_job)
    detect.threshold.value = 1
    picked = []
    shapes = hands.viewer.layers["hypotheses"]
    hands.workspace.findings.picked.connect(picked.append)
    hands.viewer.layers.selection.active = shapes
    hands.click(shapes.data[0][:2].mean(axis=0), shapes)
    hands.wait(detect.search.job)
    np.testing.assert_allclose(hands.viewer.layers["landmarks"].data, unseen[0][1], atol=4)
    assert len(picked) == 1


def test_deleting_the_layers_loses_nothing(qapp, viewer_model, blanks):
    """napari-deeplabcut 52."""
    editor = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False)
    label(editor)
    viewer_model.layers.clear()
    editor.go(editor.image)
    np.testing.assert_array_equal(viewer_model.layers["labels"].data, TRIANGLE)
    np.testing.assert_array_equal(saved(blanks)[0].points, TRIANGLE)


def test_mixed_sizes_types_and_a_broken_file_can_all_be_stepped_through(qapp, viewer_model, tmp_path):
    """DeepLabCut 3160, SLEAP 2085, labelme 1529."""
    rng = np.random.default_rng(0)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(rng.integers(0, 255, (40, 70, 3), np.uint8)).save(tmp_path / "1.JPG", exif=exif)
    Image.fromarray(rng.integers(0, 255, (90, 50, 4), np.uint8)).save(tmp_path / "2.png")
    tifffile.imwrite(
        tmp_path / "3.tif", rng.integers(0, 4000, (2, 45, 45), np.uint16), imagej=True, metadata={"axes": "CYX"}
    )
    (tmp_path / "4.png").write_bytes(b"not an image")
    Image.fromarray(rng.integers(0, 4000, (33, 44), np.uint16)).save(tmp_path / "5.png")
    editor = annotate_in_viewer(viewer_model, tmp_path, names=NAMES, assist=False)
    display = Workspace.of(viewer_model).session.display
    for image in editor.project.catalogue.images:
        editor.go(image)
        if image.path.name == "4.png":
            assert "4.png" in display.error
            assert len(viewer_model.layers["labels"].data) == 0
        else:
            np.testing.assert_array_equal(display.plane.pixels(), read_image(image))
            label(editor)
            np.testing.assert_array_equal(viewer_model.layers[-1].data[:, -2:], TRIANGLE)
    assert [each.image.path.name for each in saved(tmp_path)] == ["1.JPG", "2.png", "3.tif", "5.png"]


def test_a_folder_opens_beside_a_layer_with_more_axes(qapp, viewer_model, blanks):
    viewer_model.add_image(np.zeros((3, 4, 900, 900)))
    label(annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False))
    assert viewer_model.scene.camera.center[-2:] == (19.5, 29.5)
    np.testing.assert_array_equal(viewer_model.layers["labels"].data, TRIANGLE)


def test_frames_of_an_open_stack_are_labelled_in_its_own_pixels(qapp, viewer_model, tmp_path):
    tifffile.imwrite(path := tmp_path / "movie.tif", np.random.default_rng(0).random((6, 40, 60), np.float32))
    (stack,) = viewer_model.open(path, scale=(0.1, 2, 2), translate=(0, 10, 10))
    editor = annotate_in_viewer(viewer_model, stack, names=NAMES, assist=False)
    viewer_model.dims.set_point(0, 0.3)
    points = viewer_model.layers["labels"]
    points.add(points.world_to_data((0.3, 10 + 2 * 5, 10 + 2 * 7)))
    (instance,) = saved(tmp_path)
    assert instance.image == gp.ImageRef(path, 3)
    np.testing.assert_allclose(instance.points[0], (5, 7))
    stack.scale = (0.1, 3, 3)
    np.testing.assert_allclose(points.data_to_world(points.data[0]), (0.3, 25, 31))
    editor.step(1)
    assert (viewer_model.dims.point[0], len(points.data)) == (pytest.approx(0.4), 0)


def test_a_stack_in_memory_gets_help_and_a_review(qtbot, viewer_model, sample_labels, tmp_path):
    wings = sample_labels.instances[:4]
    stack = viewer_model.add_image(np.stack([read_image(each.image) for each in wings]))
    with pytest.raises(LabelsError, match="which folder"):
        annotate_in_viewer(viewer_model, stack)
    viewer_model.dims.set_point(0, 0)
    editor = annotate_in_viewer(viewer_model, stack, names=sample_labels.landmarks.names, folder=tmp_path)
    for wing in wings[:2]:
        label(editor, wing.points)
        editor.accept()
    qtbot.waitUntil(lambda: editor.project.state(editor.image) is State.PREDICTED, timeout=180_000)
    assert np.median(np.abs(editor.objects[0].points - wings[2].points)) < 2
    rows = review_in_viewer(viewer_model)
    assert ({row.image.frame for row in rows[:2]}, editor.image) == ({2, 3}, rows[0].image)


def test_a_model_trained_in_one_folder_serves_the_next(qtbot, viewer_model, sample_path, wings, truth):
    annotate_in_viewer(viewer_model, sample_path, assist=False)
    model = train_in_viewer(viewer_model)
    editor = annotate_in_viewer(viewer_model, wings, names=model.landmarks.names)
    workspace = Workspace.of(viewer_model)
    for _ in range(3):
        qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
        np.testing.assert_allclose(editor.objects[0].points, truth[editor.image.path.name], atol=3)
        editor.accept()
    qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
    assert workspace.models.current is model


def test_opening_another_folder_leaves_the_first_one_s_labels_alone(qapp, viewer_model, blanks, wings):
    label(annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False))
    annotate_in_viewer(viewer_model, wings, names=["z"], assist=False)
    viewer_model.layers["labels"].add((7, 8))
    np.testing.assert_array_equal([each.points for each in saved(blanks)], [TRIANGLE])
    np.testing.assert_array_equal([each.points for each in saved(wings)], [[(7, 8)]])


def test_unsaved_labels_are_not_abandoned_for_another_folder(qapp, viewer_model, blanks, monkeypatch, notices):
    editor = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False)
    monkeypatch.setattr("pathlib.Path.write_bytes", lambda *_: (_ for _ in ()).throw(PermissionError("read-only")))
    editor.click((1, 1))
    assert "read-only" in notices[0]
    with pytest.raises(LabelsError, match="Save as"):
        annotate_in_viewer(viewer_model, blanks / "more")


def test_contrast_passes_over_hot_pixels_and_keeps_what_the_user_sets(qapp, viewer_model, tmp_path):
    for name, gain in (("a", 1), ("b", 2)):
        pixels = (np.arange(10_000).reshape(100, 100) // 10 * gain * [[[1]], [[3]]]).astype(np.uint16)
        pixels[:, 5, :3] = 65535
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    editor = annotate_in_viewer(viewer_model, tmp_path, names=NAMES, assist=False)
    layer = viewer_model.layers["image"]

    def brightest(channel):
        viewer_model.dims.set_point(0, channel)
        return layer.contrast_limits[1]

    assert (brightest(1), brightest(0)) == pytest.approx((3000, 1000), rel=0.01)
    layer.contrast_limits = (10, 500)
    editor.step(1)
    assert (brightest(1), brightest(0)) == pytest.approx((6000, 500), rel=0.01)


def test_labels_that_name_no_frame_of_a_stack_are_on_view(qapp, viewer_model, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 40, 60), np.uint8), ome=True, metadata={"axes": "ZYX"})
    (tmp_path / "labels.csv").write_text("image,landmark,x,y\na.tif,eye,2,1\n")
    editor = annotate_in_viewer(viewer_model, tmp_path, names=["fin"], assist=False)
    assert [image.frame for image in editor.project.catalogue.images] == [0, 1, 2, 3, 4]
    editor.go(editor.project.catalogue.images[0])
    np.testing.assert_array_equal(viewer_model.layers["labels"].data, [(1, 2)])


def test_a_drag_leaves_alone_the_points_that_two_clicks_have_brought(qtbot, viewer_model, wings, truth, model):
    editor = annotate_in_viewer(viewer_model, wings, names=LANDMARKS.names)
    workspace = Workspace.of(viewer_model)
    points = truth[editor.image.path.name]
    label(editor, points[:2])
    workspace.models.use(model)
    qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
    filled = editor.objects[0].points
    assert editor.target == Spot("0", 2)
    editor.drag(Spot("0", 11), filled[11] + 3)
    qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
    assert np.linalg.norm(filled - points, axis=1).max() < 5
    np.testing.assert_array_equal(editor.objects[0].points[:11], filled[:11])


@pytest.fixture
def held_training(monkeypatch):
    """An event that must be set before any training but that of a rigid draft can end."""
    released = threading.Event()

    def train(labels, **options):
        model = gp.train(labels, **options)
        assert options["shape"] == "rigid" or released.wait(180)
        return model

    monkeypatch.setattr(models, "train", train)
    yield released
    released.set()


@pytest.mark.parametrize("is_touched", [False, True])
def test_a_draft_helps_until_the_full_model_takes_over(qtbot, viewer_model, wings, truth, held_training, is_touched):
    editor = annotate_in_viewer(viewer_model, wings, names=LANDMARKS.names)
    workspace = Workspace.of(viewer_model)
    for _ in range(2):
        label(editor, truth[editor.image.path.name])
        editor.accept()
    qtbot.waitUntil(lambda: bool(editor.objects), timeout=180_000)
    assert workspace.models.current.settings.shape == "rigid"
    drafted = editor.project.predictions[editor.image]
    if is_touched:
        editor.drag(Spot("0", 0), truth[editor.image.path.name][0])
    counts = []
    editor.changed.connect(lambda: counts.append(len(editor.objects)))
    held_training.set()
    qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
    assert workspace.models.current.settings.shape == "auto"
    assert (editor.project.predictions[editor.image] is drafted) == is_touched
    assert 0 not in counts


def test_after_train_is_pressed_a_draft_serves_but_a_folder_waits_for_the_full_model(
    qtbot, make, viewer_model, wings, truth, held_training, monkeypatch
):
    used = []
    monkeypatch.setattr(folder_search, "start_search", lambda _, model, *rest: used.append(model))
    editor = annotate_in_viewer(viewer_model, wings, names=LANDMARKS.names, assist=False)
    workspace = Workspace.of(viewer_model)
    for _ in range(3):
        label(editor, truth[editor.image.path.name])
        editor.accept()
    widget = make(TrainWidget)
    widget.train.native.click()
    qtbot.waitUntil(lambda: workspace.models.current is not None, timeout=180_000)
    assert widget.model.summary.value.startswith("A quick draft")
    folder_search.search_when_trained(workspace.session)
    held_training.set()
    qtbot.waitUntil(lambda: bool(used), timeout=180_000)
    assert [model.settings.shape for model in used] == ["auto"]
    assert "cross-validated" in widget.model.summary.value


def test_a_folder_is_searched_only_with_the_model_of_all_the_labels(
    qtbot, viewer_model, wings, truth, held_training, monkeypatch
):
    used = []
    monkeypatch.setattr(folder_search, "start_search", lambda _, model, *rest: used.append(model))
    editor = annotate_in_viewer(viewer_model, wings, names=LANDMARKS.names)
    for _ in range(3):
        label(editor, truth[editor.image.path.name])
        editor.accept()
    folder_search.search_when_trained(Workspace.of(viewer_model).session)
    held_training.set()
    qtbot.waitUntil(lambda: bool(used), timeout=180_000)
    assert [(model.settings.shape, len(model.training_images)) for model in used] == [("auto", 3)]


def test_another_event_in_a_mouse_event_s_wrapper_is_not_read_as_one(hands):
    """Reading the position of such an event crashed napari as its window closed."""
    read = []

    class Stale(QMouseEvent):
        def position(self):
            read.append(self.type())
            return QPointF()

    button = Qt.MouseButton.NoButton
    for kind in (QEvent.Type.Close, QEvent.Type.MouseMove):
        event = Stale(kind, QPointF(), QPointF(), button, button, Qt.KeyboardModifier.NoModifier)
        hands.workspace.overlay.eventFilter(hands.canvas, event)
    assert read == [QEvent.Type.MouseMove]
