"""What the widgets do when a search finds nothing, or a person makes a slip."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, predict

from napari_gabor_parts.labels import Landmarks
from napari_gabor_parts.plugin import annotate_in_viewer, detect_in_viewer, review_in_viewer
from napari_gabor_parts.plugin.controller import commands
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.widgets.annotate import AnnotateWidget
from napari_gabor_parts.plugin.widgets.detect import DetectWidget
from napari_gabor_parts.plugin.widgets.export import ExportWidget
from napari_gabor_parts.plugin.widgets.train import TrainWidget


@pytest.fixture
def detect(make, viewer_model, model):
    Workspace.of(viewer_model).models.use(model)
    return make(DetectWidget)


def test_a_search_that_finds_nothing_says_what_to_try(detect, run, viewer_model, unseen):
    search = detect.search
    viewer_model.add_image(np.asarray(Image.fromarray(unseen[0][0]).resize((2560, 1920))))
    run(search.detect, search.job, search.maps_job)
    assert search.result.value.startswith("Nothing found.")
    assert "0.5 to 2 times their size in training; if not, set 'Zoom'" in search.result.value
    detect.settings.controls["zoom"].value = 5
    run(search.detect, search.job, search.maps_job)
    assert search.result.value.startswith("Objects: 1.")
    detect.threshold.value = 1
    detect.threshold.value = float(search.result.value.split("'Threshold' of ")[1].split()[0])
    assert search.result.value.startswith("Objects: 1.")


def test_tracking_is_the_folder_s_search_and_says_what_it_found(
    detect, run, qtbot, viewer_model, unseen, answer, tmp_path
):
    search = detect.search
    wing = unseen[0][0]
    viewer_model.add_image(np.stack([wing, wing, wing * 0]))
    answer(tmp_path)
    run(search.track, search.job)
    session = Workspace.of(viewer_model).session
    qtbot.waitUntil(lambda: not (session.search.running or session.reviewer.busy), timeout=180_000)
    assert detect.notice.headline.value.startswith("Searched 3 images.")
    assert (len(viewer_model.layers["tracks"].data), len(session.project.results().instances)) == (2, 2)


def test_a_folder_with_nothing_found_says_what_to_try(detect, run, viewer_model, blanks, notices):
    annotate_in_viewer(viewer_model, blanks, assist=False)
    run(detect.search.folder, Workspace.of(viewer_model).session.search)
    (notice,) = notices
    assert (notice.startswith("Nothing found in 4 of 4 images."), "'Zoom'" in notice) == (True, True)


def test_the_newest_image_is_searched_and_its_findings_end_with_it(detect, run, viewer_model, unseen):
    search = detect.search
    for pixels, points in unseen[:2]:
        layer = viewer_model.add_image(pixels)
        run(search.detect, search.job, search.maps_job)
        assert search.image.value is layer
        assert np.median(abs(viewer_model.layers["landmarks"].data - points)) < 2
    viewer_model.layers.clear()
    detect.threshold.value = 0.4
    assert (len(viewer_model.layers), search.result.value) == (0, "Open an image first.")


def test_findings_do_not_hide_a_correction(qapp, viewer_model, wings, model):
    editor = annotate_in_viewer(viewer_model, wings, names=model.landmarks.names, assist=False)
    detect_in_viewer(viewer_model, model, viewer_model.layers["image"]).pick(1)
    assert len(viewer_model.layers["landmarks"].data) == len(viewer_model.layers["labels"].data) == 12
    editor.reject()
    assert len(viewer_model.layers["landmarks"].data) == 0


def test_an_unreadable_image_says_why_and_is_not_checked_as_empty(detect, viewer_model, blanks):
    (blanks / "2.png").write_bytes(b"cut off")
    editor = annotate_in_viewer(viewer_model, blanks, assist=False)
    broken = review_in_viewer(viewer_model)[0].image
    assert (detect.search.detect.enabled, "2.png" in detect.search.result.value) == (False, True)
    editor.reject()
    editor.accept()
    assert (editor.image != broken, editor.project.state(broken)) == (True, State.PREDICTED)
    assert (detect.search.detect.enabled, detect.search.result.value) == (True, "")


@pytest.mark.parametrize("name", ["results.labels.csv", "landmarks.predicted.csv"])
def test_an_export_cannot_take_the_place_of_a_working_file(make, viewer_model, blanks, answer, notices, name):
    label(annotate_in_viewer(viewer_model, blanks, names=["a", "b", "c"], assist=False))
    answer(blanks / name)
    make(ExportWidget).export.native.click()
    assert ((blanks / name).exists(), "own working file" in notices[-1]) == (False, True)


def test_an_image_or_a_model_is_not_read_as_labels(make, run, blanks, model_path, answer, notices):
    files = make(AnnotateWidget).files
    for path, cause in ((blanks / "1.png", "holds images"), (model_path, "is a model")):
        answer(path)
        run(files.labels, files.job)
        assert cause in notices[-1]


def test_damaged_predictions_do_not_bar_the_way_to_the_labels(qapp, viewer_model, edit, blanks, notices):
    label(edit(blanks))
    (blanks / "landmarks.predicted.csv").write_bytes(b"\xff\x00")
    assert len(annotate_in_viewer(viewer_model, blanks, assist=False).project.labelled().instances) == 1
    assert "landmarks.predicted.csv cannot be read" in notices[-1]


def test_a_search_with_the_wrong_model_can_be_done_again(qapp, viewer_model, wings, model):
    editor = annotate_in_viewer(viewer_model, wings, assist=False)
    editor.project.adopt(Landmarks(("a", "b", "c")))
    predict(editor.project, editor.image, detection())
    review_in_viewer(viewer_model, model)
    assert [len(each.placed) for each in editor.project.results().instances] == [12] * 10


def test_the_prompt_says_why_a_click_would_do_nothing(make, viewer_model, blanks):
    prompt = make(AnnotateWidget).guide.prompt
    layers = viewer_model.layers
    editor = annotate_in_viewer(viewer_model, blanks, names=["a"], assist=False)
    layers.selection.active = layers["image"]
    assert prompt.value.startswith("Select the 'labels' layer")
    for name in ("labels", "image"):
        layers.remove(name)
        assert prompt.value.startswith("A layer was deleted")
        editor.go(editor.image)
        assert prompt.value == "Click landmark a."


def test_the_end_of_a_queue_is_not_called_the_last_image(edit, blanks):
    editor = edit(blanks)
    editor.follow([editor.image])
    for command in (commands.PREVIOUS, commands.NEXT, commands.ACCEPT):
        assert "of the queued images" in command.refusal(editor)


def test_what_training_chose_and_warns_of_is_shown(make, viewer_model, model):
    panel = make(TrainWidget).model
    report = replace(model.report, warnings=("The labels may not lie on these images.",))
    Workspace.of(viewer_model).models.use(replace(model, report=report))
    assert (panel.chosen.value, panel.warnings.value) == (report.summary, report.warnings[0])


def test_help_that_is_switched_off_before_a_folder_is_opened_stays_off(make, run, viewer_model, blanks, answer):
    widget = make(AnnotateWidget)
    widget.assist.switch.value = False
    answer(blanks)
    run(widget.files.folder, widget.files.job)
    assert (widget.assist.switch.value, Workspace.of(viewer_model).session.assistant.enabled) == (False, False)


def test_no_search_starts_while_a_setting_is_mistyped(detect, viewer_model, blanks, notices):
    annotate_in_viewer(viewer_model, blanks, assist=False)
    detect.settings.controls["max_objects"].value = "two"
    for button in (detect.search.detect, detect.search.folder):
        button.native.click()
    assert ["'two'" in notice for notice in notices] == [True, True]
    assert not detect.search.job.running
    assert not Workspace.of(viewer_model).session.search.running


def test_imported_predictions_count_among_the_searched_images(detect, run, viewer_model, blanks, model, notices):
    annotate_in_viewer(viewer_model, blanks, assist=False)
    rows = "".join(f"1.png,{name},{at + 5},9,predicted\n" for at, name in enumerate(model.landmarks.names))
    (blanks / "found.csv").write_text(f"image,landmark,x,y,source\n{rows}")
    annotate_in_viewer(viewer_model, blanks / "found.csv", assist=False)
    run(detect.search.folder, Workspace.of(viewer_model).session.search)
    assert notices[-1].startswith("Nothing found in 4 of 4 images.")


def test_enter_while_measuring_sets_the_scale_and_accepts_nothing(hands, blanks, notices):
    widget = hands.open("Annotate landmarks")
    editor = annotate_in_viewer(hands.viewer, blanks, names=["a", "b", "c"], assist=False)
    predict(editor.project, first := editor.image, detection())
    hands.press(widget.folds["Scale"].heading)
    hands.press(widget.scale.measure)
    hands.click((35, 10))
    for key in ("Enter", "F", "R"):
        hands.key(key)
    assert [notice.startswith("Click both ends") for notice in notices] == [True] * 3
    hands.click((35, 50))
    hands.type("8")
    hands.key("Enter")
    assert editor.project.document.scale_of(first).per_pixel == pytest.approx(0.2, rel=0.01)
    assert (editor.image, editor.project.state(first)) == (first, State.PREDICTED)
    hands.press(widget.scale.measure)
    hands.key("Esc")
    hands.key("Enter")
    assert editor.project.state(first) is State.CHECKED


def test_points_that_are_not_on_view_cannot_be_accepted(qapp, viewer_model, blanks, notices):
    editor = annotate_in_viewer(viewer_model, blanks, names=["a", "b", "c"], assist=False)
    predict(editor.project, editor.image, detection())
    viewer_model.layers["labels"].visible = False
    Workspace.of(viewer_model).session.do(commands.ACCEPT)
    assert (editor.project.document.objects, "not on view" in notices[-1]) == ({}, True)


def test_a_box_with_one_corner_is_no_label(edit, blanks):
    editor = edit(blanks)
    editor.new_box()
    editor.click((5, 5))
    assert "second corner" in commands.ACCEPT.refusal(editor)
    editor.step(1)
    assert editor.project.training_labels().instances == ()


def test_a_name_is_asked_for_only_once_its_object_is_known(qapp, viewer_model, tmp_path, monkeypatch, notices):
    layer = viewer_model.add_image(np.zeros((2, 90, 60)))
    editor = annotate_in_viewer(viewer_model, layer, names=["a", "b", "c"], folder=tmp_path, assist=False)
    predict(editor.project, editor.image, detection(), detection(TRIANGLE + np.array([50, 0])))
    names = ["male"]
    monkeypatch.setattr(commands, "ask_name", lambda *_: names.pop())
    session = Workspace.of(viewer_model).session
    session.do(commands.RENAME)
    assert (names, notices) == (["male"], ["Click a point of the object first."])
    editor.selected = "1"
    session.do(commands.RENAME)
    assert [instance.name for instance in editor.objects] == ["0", "male"]


def test_a_model_is_not_saved_over_one_that_the_dialog_did_not_ask_about(make, viewer_model, model, answer, tmp_path):
    Workspace.of(viewer_model).models.use(model)
    (tmp_path / "wings.gparts").write_text("another")
    answer(tmp_path / "wings")
    make(TrainWidget).save.native.click()
    assert (tmp_path / "wings.gparts").read_text() == "another"


def test_what_detect_finds_in_the_image_being_labelled_is_what_enter_accepts(qapp, viewer_model, wings, model):
    editor = annotate_in_viewer(viewer_model, wings, assist=False)
    (found,) = detect_in_viewer(viewer_model, model, viewer_model.layers["image"]).objects
    Workspace.of(viewer_model).session.do(commands.ACCEPT)
    np.testing.assert_array_equal([each.points for each in editor.project.training_labels().instances], [found.points])


@pytest.mark.parametrize(
    ("name", "text"), [("angles", "a, b"), ("fps", "fast"), ("plane", "top"), ("harmonics", "2.5")]
)
def test_a_mistyped_measure_is_named_before_a_folder_is_asked_for(make, viewer_model, blanks, notices, name, text):
    annotate_in_viewer(viewer_model, blanks, assist=False)
    widget = make(ExportWidget)
    widget.form.controls[name].value = text
    widget.measure.native.click()
    assert (f"cannot be {text!r}" in notices[-1], widget.job.running) == (True, False)
