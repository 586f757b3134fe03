import gc
import math
import shutil
from dataclasses import fields

import numpy as np
import pytest
from plugin.fakes import TRIANGLE, detection, label, predict
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QScrollArea

import napari_gabor_parts as gp
from napari_gabor_parts.io.label_files import write_labels
from napari_gabor_parts.plugin import annotate_in_viewer
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.demo import open_demo
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.plugin.widgets.annotate import AnnotateWidget
from napari_gabor_parts.plugin.widgets.detect import DetectWidget
from napari_gabor_parts.plugin.widgets.steps import STEPS, AllSteps
from napari_gabor_parts.plugin.widgets.train import TrainWidget
from napari_gabor_parts.settings import DetectSettings, TrainSettings


@pytest.mark.parametrize("kind", STEPS.values())
def test_every_control_has_a_tooltip(make, kind):
    widget = make(kind)
    kinds = QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit
    controls = [control for each in kinds for control in widget.native.findChildren(each)]

    def has_tooltip(control):
        return control is not None and (bool(control.toolTip()) or has_tooltip(control.parentWidget()))

    assert len(controls) > 5
    assert [control for control in controls if not has_tooltip(control)] == []


def test_a_disabled_button_says_why(make, viewer_model, model):
    button = (widget := make(DetectWidget)).search.detect
    assert (button.enabled, "load a model" in button.tooltip) == (False, True)
    Workspace.of(viewer_model).models.use(model)
    assert (button.enabled, "Open an image" in button.tooltip) == (False, True)
    viewer_model.add_image(np.zeros((9, 9)))
    assert (button.enabled, widget.search.track.native.isHidden()) == (True, True)


def test_every_setting_can_be_chosen(make, viewer_model):
    train = make(TrainWidget).settings.controls
    detect = make(DetectWidget).settings.controls
    workspace = Workspace.of(viewer_model)
    assert set(train) == {field.name for field in fields(TrainSettings)}
    assert {*detect, "min_score", "region"} == {field.name for field in fields(DetectSettings)}
    train["parts"].value = "gmm"
    detect["search"].value = "pairs"
    assert workspace.models.train_settings == TrainSettings(parts="gmm")
    assert workspace.models.detect_settings == DetectSettings(search="pairs")
    train["bank"].value = "0.25, 2, 3, 6 0.65"
    assert workspace.models.train_settings.bank == (0.25, 2, 3, 6, 0.65)
    detect["angles"].value = "30, -30"
    detect["max_objects"].value = 3
    assert workspace.models.detect_settings.angles == pytest.approx((-math.pi / 6, math.pi / 6))
    assert workspace.models.detect_settings.max_objects == 3


def test_the_demo_has_widgets_that_fit_a_laptop(hands, wings, sample_labels, model_path, unseen):
    moved = [
        gp.Instance(gp.ImageRef(wings / each.image.path.name), "0", each.points, each.sources)
        for each in sample_labels.instances
    ]
    write_labels(gp.Labels(sample_labels.landmarks, tuple(moved[:-1])), wings / "x.labels.csv")
    open_demo(hands.viewer, wings / "x.labels.csv", model_path, moved[-1].image.path)
    np.testing.assert_allclose(hands.viewer.layers["landmarks"].data, moved[-1].points, atol=3)
    for name in STEPS:
        area = hands.open(name).native.findChild(QScrollArea)
        hands.qtbot.wait(50)
        assert area.verticalScrollBar().maximum() == 0, name
        assert area.widget().minimumSizeHint().width() <= area.viewport().width(), name
    assert hands.window.width() <= 1366
    assert hands.window.height() <= 768


def test_one_menu_entry_opens_every_step_under_a_short_title(hands):
    hands.open("Detect")
    hands.viewer.window.add_dock_widget(AllSteps(hands.viewer), name="All steps")
    hands.qtbot.waitUntil(lambda: len(hands.workspace.widgets) == len(STEPS))
    hands.qtbot.wait(50)
    titles = {widget.frame.windowTitle() for widget in hands.viewer.window.dock_widgets.values()}
    assert titles == {kind.TITLE for kind in STEPS.values()}
    assert len(hands.viewer.window.dock_widgets) == len(STEPS)


def test_a_fold_that_opens_below_the_edge_is_scrolled_into_view(hands):
    widget = hands.open("Export")
    hands.workspace.notices.tell("A long notice.", *["note"] * 60)
    hands.press(widget.notice.more)
    hands.press(widget.folds["To layers"].heading)
    hands.qtbot.waitUntil(lambda: not widget.keep.native.visibleRegion().isEmpty())


def test_the_image_on_view_stays_in_sight_when_the_list_loses_room(hands, wings):
    widget = hands.open("Annotate landmarks")
    for number in range(20):
        shutil.copy(wings / "synthetic_000.png", wings / f"z{number}.png")
    annotate_in_viewer(hands.viewer, wings, names=["a", "b"], assist=False).step(19)
    hands.press(widget.folds["Landmarks"].heading)
    hands.qtbot.wait(50)
    table = widget.images.table
    assert table.rowAt(0) > 0
    assert table.viewport().rect().intersects(table.visualRect(table.currentIndex()))


def test_closing_the_widget_loses_nothing(hands, blanks):
    hands.open("Annotate landmarks")
    editor = annotate_in_viewer(hands.viewer, blanks, names=["a", "b"], assist=False)
    hands.click((10, 10))
    hands.viewer.window.remove_dock_widget("all")
    hands.qtbot.wait(50)
    gc.collect()
    hands.click((20, 20))
    counts = hands.open("Annotate landmarks").images.counts
    assert (counts.value, counts.visible) == ("1 checked, 3 unlabelled", True)
    assert editor.objects[0].placed == [0, 1]


def test_landmarks_are_renamed_reordered_linked_and_added_later(hands, blanks, notices):
    widget = hands.open("Annotate landmarks")
    editor = annotate_in_viewer(hands.viewer, blanks, names=["a", "b", "c"], assist=False)
    label(editor)
    panel = widget.landmarks
    first = editor.image
    hands.press(panel.fold.heading)
    hands.choose_row(panel.names, 0)
    hands.press(panel.down)
    hands.choose_row(panel.names, 2, Qt.KeyboardModifier.ControlModifier)
    hands.press(panel.link)
    hands.press(panel.pair)
    for text in ("b", "<b>=z"):
        panel.names.editItem(panel.names.item(1))
        hands.type(text)
        hands.key("Enter")
        hands.qtbot.wait(30)
    assert notices == ["There is already a landmark named 'b'. Choose another name."]
    hands.press(panel.entry)
    hands.type("d")
    hands.key("Enter")
    saved = gp.read_labels(blanks / "landmarks.labels.csv")
    assert saved.landmarks == gp.Landmarks(("b", "<b>=z", "c", "d"), (("<b>=z", "c"),), (("<b>=z", "c"),))
    np.testing.assert_array_equal(saved.instances[0].points[:3], TRIANGLE[[1, 0, 2]])
    assert (editor.image, editor.target) == (first, Spot("0", 3))

    hands.choose_row(widget.images.table, 2)
    hands.wait(widget.guide.job)
    assert widget.guide.sketch.drawing.backdrop is not None
    x, y = widget.guide.sketch.on_screen(widget.guide.sketch.drawing.dots[2])
    hands.press(widget.guide.sketch, QPoint(round(x), round(y)))
    assert (editor.image.path.name, widget.guide.prompt.value) == ("10.png", "Click landmark c.")


def test_labels_are_saved_in_another_format_but_never_over_other_labels(
    make, run, viewer_model, blanks, answer, notices
):
    widget = make(AnnotateWidget)
    label(annotate_in_viewer(viewer_model, blanks, names=["a", "b", "c"], assist=False))
    (theirs := blanks / "theirs.tps").write_text(text := "LM=1\n1 2\nIMAGE=1.png\n")
    answer(blanks / "ours.tps", blanks / "ours.tps", theirs)
    for _ in range(3):
        run(widget.files.save, widget.files.job)
    np.testing.assert_allclose(gp.read_labels(blanks / "ours.tps").instances[0].points, TRIANGLE)
    assert [notice.split()[0] for notice in notices] == ["Wrote", "Wrote", str(theirs)]
    assert theirs.read_text() == text


def test_training_from_a_file_names_a_swapped_label_and_evaluates(
    make, qtbot, wings, sample_labels, unseen_path, answer, monkeypatch, tmp_path
):
    wrong = sample_labels.instances[6]
    swapped = gp.Instance(wrong.image, "0", wrong.points[[0, 1, 3, 2, *range(4, 12)]], wrong.sources)
    instances = tuple(swapped if each is wrong else each for each in sample_labels.instances)
    write_labels(gp.Labels(sample_labels.landmarks, instances), tmp_path / "swapped.csv")
    opened = []
    monkeypatch.setattr("napari_gabor_parts.plugin.widgets.train.QDesktopServices.openUrl", opened.append)
    widget = make(TrainWidget)
    widget.source.value = widget.source.choices[1]
    answer(tmp_path / "swapped.csv", unseen_path, tmp_path / "report.html")
    for button in (widget.train, widget.evaluate):
        button.native.click()
        qtbot.waitUntil(lambda: not (widget.job.running or widget.evaluating.running), timeout=180_000)
    assert [suspect.image for suspect in widget.model.suspects.items] == [str(wrong.image)]
    assert len(widget.model.errors.items) == 12
    assert [url.toLocalFile() for url in opened] == [str(tmp_path / "report.html")]
    assert "L3_tip" in (tmp_path / "report.html").read_text()


def test_suggested_images_are_queued(make, qtbot, viewer_model, wings):
    widget = make(AnnotateWidget)
    editor = annotate_in_viewer(viewer_model, wings, names=["a"], assist=False)
    editor.click((1, 1))
    labelled = editor.image
    widget.assist.suggest.native.click()
    qtbot.waitUntil(lambda: not widget.assist.job.running, timeout=60_000)
    assert set(editor.route.queue) == set(editor.project.catalogue.images) - {labelled}
    assert editor.image == editor.route.queue[0]
    assert widget.images.counts.value.startswith("1 of 9 suggested")


def test_no_control_can_pass_its_setting_s_limit(make, viewer_model):
    controls = make(DetectWidget).settings.controls
    for name in ("iterations", "candidates", "hypotheses", "min_confidence"):
        for limit in (controls[name].min, controls[name].max):
            controls[name].value = limit
            assert getattr(Workspace.of(viewer_model).models.detect_settings, name) == limit


def test_a_model_that_is_saved_or_asked_for_is_trained_in_full(qtbot, make, viewer_model, wings, truth, model, answer):
    widget = make(TrainWidget)
    workspace = Workspace.of(viewer_model)
    editor = annotate_in_viewer(viewer_model, wings, names=model.landmarks.names, assist=False)
    assistant = workspace.session.assistant
    images = editor.project.catalogue.images

    def add(image):
        editor.go(image)
        label(editor, truth[image.path.name])

    def wait():
        qtbot.waitUntil(lambda: not (assistant.busy or widget.job.running), timeout=180_000)

    for image in images[:6]:
        add(image)
    assistant.set_enabled(True)
    wait()
    by_hand = editor.objects[0].sources
    editor.project.set_objects(images[6], [gp.Instance(images[6], "0", truth[images[6].path.name], by_hand)])
    editor.step(1)
    wait()
    repeatable = gp.train(gp.read_labels(wings / "landmarks.labels.csv")).identity
    assert (workspace.models.full_training is None, "Press 'Train' for its error" in widget.model.summary.value) == (
        False,
        True,
    )

    answer(wings / "a.gparts")
    widget.save.native.click()
    wait()
    assert gp.load_model(wings / "a.gparts").identity == repeatable
    assert (workspace.models.full_training, "cross-validated" in widget.model.summary.value) == (None, True)
    widget.train.native.click()
    wait()
    editor.step(1)
    wait()
    assert workspace.models.current.identity == repeatable


def test_training_from_a_file_asks_which_way_y_runs(make, qtbot, viewer_model, sample_labels, answer, choose, tmp_path):
    write_labels(sample_labels, tmp_path / "a.wide.csv", y_axis="up")
    widget = make(TrainWidget)
    widget.source.value = widget.source.choices[1]
    answer(tmp_path / "a.wide.csv")
    widget.train.native.click()
    qtbot.waitUntil(lambda: not widget.job.running, timeout=180_000)
    assert Workspace.of(viewer_model).models.current.report.errors_px.max() < 2
    assert "which way y runs" in choose[0]


def test_a_folder_of_label_files_is_imported_with_the_images_that_are_asked_for(
    make, run, blanks, answer, choose, tmp_path
):
    (folder := tmp_path / "points").mkdir()
    for name, x in (("2", 3), ("10", 5)):
        (folder / f"{name}.pts").write_text(f"n_points: 1\n{{\n{x} 8\n}}\n")
    files = make(AnnotateWidget).files
    answer(folder, blanks)
    run(files.label_files, files.job)
    saved = gp.read_labels(blanks / "landmarks.labels.csv").instances
    assert {each.image.path.name: each.points.tolist() for each in saved} == {"2.png": [[7, 2]], "10.png": [[7, 4]]}


def test_save_as_takes_the_labels_and_the_predictions_to_another_folder(
    make, run, viewer_model, blanks, answer, tmp_path
):
    files = make(AnnotateWidget).files
    editor = annotate_in_viewer(viewer_model, blanks, names=["a", "b", "c"], assist=False)
    predict(editor.project, editor.neighbour(1), detection())
    answer(tmp_path / "copy" / "a.labels.csv")
    run(files.save, files.job)
    label(editor)
    for name, image in (("a.labels.csv", "1.png"), ("a.predicted.csv", "2.png")):
        assert [each.image.path for each in gp.read_labels(tmp_path / "copy" / name).instances] == [blanks / image]
