"""Curves, scales, specimens, merges and exports, through the widgets."""

import csv
import inspect
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, predict
from qtpy.QtCore import QPoint, Qt

import napari_gabor_parts as gp
from napari_gabor_parts.exports import export
from napari_gabor_parts.labels import Scale
from napari_gabor_parts.plugin import add_results_to_viewer, annotate_in_viewer, detect_in_viewer
from napari_gabor_parts.plugin.controller import dialogs
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.predictions import Prediction
from napari_gabor_parts.plugin.widgets.annotate import AnnotateWidget
from napari_gabor_parts.plugin.widgets.export import ExportWidget
from napari_gabor_parts.plugin.widgets.review import ReviewWidget
from napari_gabor_parts.plugin.widgets.train import TrainWidget
from napari_gabor_parts.samples.photographs import draw_photograph, draw_ruler, write_study
from napari_gabor_parts.samples.synthetic import LANDMARKS

NAMES = ["a", "b", "c"]


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_curve_is_defined_traced_and_dragged_with_the_mouse(hands, blanks):
    widget = hands.open("Annotate landmarks")
    editor = annotate_in_viewer(hands.viewer, blanks, names=["a", "b"], assist=False)
    hands.press(widget.folds["Curves"].heading)
    widget.curves.name.value = "edge"
    widget.curves.start.value = "a"
    hands.press(widget.curves.define)
    hands.qtbot.wait(50)
    assert widget.curves.table.horizontalScrollBar().maximum() == 0
    for point in [(5, 5), (35, 5), (5, 30), (5, 55)]:
        hands.click(point, modifier=Qt.KeyboardModifier.ShiftModifier)
    first = editor.image
    hands.key("Enter")
    assert (editor.image, editor.target) == (first, None)
    hands.drag((5, 30), (12, 30))
    line = editor.objects[0].traces["edge"].points
    np.testing.assert_allclose([line[0], line[line[:, 0].argmax()], line[-1]], [(5, 5), (12, 30), (5, 55)], atol=0.4)
    hands.key("Ctrl+Z")
    np.testing.assert_allclose(hands.viewer.layers["lines"].data[:, 0, 0], 5, atol=0.2)


def test_rulers_are_read_and_the_unread_are_queued_for_measuring(make, run, viewer_model, tmp_path):
    write_study(tmp_path, 4).unlink()
    panel = (widget := make(AnnotateWidget)).scale
    editor = annotate_in_viewer(viewer_model, tmp_path, names=NAMES, assist=False)
    session = Workspace.of(viewer_model).session
    true = [draw_photograph(seed)[2].per_pixel for seed in range(4)]
    panel.per_pixel.value = str(true[0])
    run(panel.for_image)
    run(panel.read, session.rulers)
    cells = [widget.images.table.model().index(row, 2).data() for row in range(4)]
    assert (cells[1::2], float(cells[2].split()[0])) == (["not read"] * 2, pytest.approx(true[2], rel=0.01))
    editor.step(2)
    assert len(viewer_model.layers["ruler"].data) == 3

    run(panel.unread)
    for end in ((10, 10), (10, 110)):
        session.label_layer.ruler.click(np.array(end))
    panel.length.value = 2
    run(panel.for_image)
    assert (editor.image.path.name, session.label_layer.ruler.measuring) == ("W003.png", True)
    editor.go(editor.project.catalogue.images[1])
    widget.images.table.point_to(3)
    run(panel.for_selected)
    saved = gp.read_labels(tmp_path / "landmarks.labels.csv").scales
    assert [saved[image].per_pixel for image in editor.project.catalogue.images[1::2]] == [0.02, 0.02]
    assert not panel.unread.enabled


def test_a_doubtful_scale_is_queued_for_measuring(make, run, viewer_model, tmp_path):
    for name, period in zip("abcde", (10, 10, 10, 11, 20), strict=True):
        paper = np.full((200, 640), 200, np.uint8)
        Image.fromarray(draw_ruler(paper, "ticks", period, (100, 320))).save(tmp_path / f"{name}.png")
    panel = make(AnnotateWidget).scale
    editor = annotate_in_viewer(viewer_model, tmp_path, names=NAMES, assist=False)
    images = editor.project.catalogue.images
    editor.project.edit(editor.project.document.with_scale([image.path for image in images[:3]], Scale(0.1, "mm")))
    run(panel.read, Workspace.of(viewer_model).session.rulers)
    assert [bool(editor.project.document.scale_of(image)) for image in images[3:]] == [True, False]
    run(panel.unread)
    assert editor.image == images[4]


def test_specimens_are_listed_grouped_plotted_and_exported_with_the_lost_ones(
    make, run, qtbot, viewer_model, tmp_path, answer
):
    write_study(tmp_path, 6).unlink()
    annotate = make(AnnotateWidget)
    review = make(ReviewWidget).panel
    exporter = make(ExportWidget)
    editor = annotate_in_viewer(viewer_model, tmp_path, names=LANDMARKS.names, assist=False)
    images = editor.project.catalogue.images
    for seed, image in enumerate(images):
        predict(editor.project, image, *[detection(draw_photograph(seed)[1])] * (seed != 5))
    answer(tmp_path / "specimens.csv")
    run(annotate.specimens.table)

    annotate.images.filter.value = "species=minor"
    assert list(annotate.images.table.items) == editor.route.queue == images[0::3]
    annotate.images.filter.value = ""
    annotate.images.table.sort_by(annotate.images.table.model().headings.index("species"))
    assert list(annotate.images.table.items[:2]) == images[2::3]

    qtbot.waitUntil(lambda: not Workspace.of(viewer_model).session.reviewer.busy, timeout=60_000)
    assert [group[:3] for group in review.groups.table.items] == [("major", 1, 1), ("media", 2, 0), ("minor", 2, 0)]
    plot = review.shapes.plot
    plot.grab()
    qtbot.waitUntil(lambda: plot.figure is not None, timeout=60_000)
    assert [text.get_text() for text in plot.figure.legends[0].get_texts()] == ["major", "media", "minor"]
    space = Workspace.of(viewer_model).session.reviewer.overview.space
    (place,) = plot.on_screen(space.scores[[3], :2]).round().astype(int)
    qtbot.mouseClick(plot, Qt.MouseButton.LeftButton, pos=QPoint(*place))
    assert editor.image == images[3]
    np.testing.assert_array_equal(plot.marks, space.scores[[3], :2])
    answer(tmp_path / "shapes.svg")
    run(plot.save)
    assert "<svg" in (tmp_path / "shapes.svg").read_text()
    editor.go(images[5])
    assert review.guide.prompt.value.startswith("Nothing was found. Click landmark")

    exporter.form.controls["angles"].value = "fork, anal, costal"
    answer(tmp_path / "all.csv", tmp_path / "measures")
    run(exporter.export, exporter.job)
    assert "nothing found: W005.png" in "".join(Workspace.of(viewer_model).notices.details)
    assert {row["image"]: row["species"] for row in rows_of(tmp_path / "all.csv")}["W005.png"] == "major"
    run(exporter.measure, exporter.job)
    measured = rows_of(tmp_path / "measures" / "measurements.csv")
    assert [row["species"] for row in measured] == ["minor", "media", "major"] * 2
    assert any("fork" in heading and "anal" in heading for heading in measured[0])


def test_measures_offer_every_option_of_the_export(make):
    of_the_project = {"lacking", "scale_table", "specimens", "key", "pattern", "load", "overwrite", "progress"}
    assert {*make(ExportWidget).form.controls, *of_the_project} == set(list(inspect.signature(export).parameters)[2:])


def test_an_export_is_of_the_layer_on_screen_with_its_scale(
    make, run, viewer_model, blanks, model, unseen, answer, tmp_path
):
    exporter = make(ExportWidget)
    label(annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False))
    layer = viewer_model.add_image(unseen[0][0], scale=(2, 2), units="um", name="new")
    (found,) = detect_in_viewer(viewer_model, model, layer).objects
    answer(tmp_path / "out")
    run(exporter.measure, exporter.job)
    rows = rows_of(tmp_path / "out" / "coordinates.csv")
    np.testing.assert_allclose([float(row["x_real"]) for row in rows], 2 * found.points[:, 1], rtol=1e-6)


def test_a_labelled_layer_s_scale_reaches_the_measures(make, run, viewer_model, answer, tmp_path):
    exporter = make(ExportWidget)
    layer = viewer_model.add_image(np.zeros((2, 40, 60)), scale=(1, 250, 250), units=("s", "nm", "nm"))
    label(annotate_in_viewer(viewer_model, layer, names=NAMES, folder=tmp_path, assist=False))
    answer(tmp_path / "out")
    run(exporter.measure, exporter.job)
    row = rows_of(tmp_path / "out" / "coordinates.csv")[1]
    assert (float(row["x_real"]), row["unit"]) == (pytest.approx(25 / 4), "um")


def test_an_exported_file_that_was_edited_is_not_replaced(make, run, viewer_model, blanks, answer, notices):
    folder = make(ExportWidget)
    label(annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False))
    answer(*[blanks / "out.csv"] * 2)
    run(folder.export, folder.job)
    (blanks / "out.csv").write_text(edited := (blanks / "out.csv").read_text().replace("25.0", "26.0"))
    run(folder.export, folder.job)
    assert ((blanks / "out.csv").read_text(), "exists" in notices[-1]) == (edited, True)


def test_a_second_scheme_of_numbered_landmarks_is_asked_about(make, run, blanks, answer, monkeypatch):
    monkeypatch.setattr(
        dialogs, "ask_choice", lambda _, answers: "separate" if "separate" in answers.values() else None
    )
    files = make(AnnotateWidget).files
    for count in (8, 11):
        (blanks / f"set{count}.tps").write_text(
            f"LM={count}\n" + "".join(f"{at + 1} 9\n" for at in range(count)) + "IMAGE=2.png\n"
        )
        answer(blanks / f"set{count}.tps")
        run(files.labels, files.job)
    saved = gp.read_labels(blanks / "landmarks.labels.csv")
    assert (saved.landmarks.names[7:9], len(saved.instances[0].placed)) == (("L08", "set11_L01"), 19)


def test_one_bad_file_in_a_folder_can_be_skipped(make, run, blanks, answer, choose):
    widget = make(AnnotateWidget)
    for name, x in (("2", "3"), ("10", "oops")):
        (blanks / f"{name}.pts").write_text(f"n_points: 1\n{{\n{x} 8\n}}\n")
    answer(blanks)
    run(widget.files.label_files, widget.files.job)
    assert [each.image.path.name for each in gp.read_labels(blanks / "landmarks.labels.csv").instances] == ["2.png"]
    assert ("10.pts" in choose[0], "10.pts" in "".join(widget.files.workspace.notices.details)) == (True, True)


def test_conflicts_are_drawn_and_settled(make, run, viewer_model, blanks):
    panel = make(AnnotateWidget).conflicts
    editor = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False)
    label(editor)
    (blanks / "theirs.csv").write_text("image,landmark,x,y\n1.png,a,5,5\n1.png,b,27,7\n1.png,c,10,30\n")
    annotate_in_viewer(viewer_model, blanks / "theirs.csv")
    assert (panel.isHidden(), viewer_model.layers["their points"].data.tolist()) == (False, [[7, 27]])
    run(panel.theirs)
    assert (panel.isHidden(), editor.objects[0].points[1].tolist()) == (True, [7, 27])


def test_frames_that_are_marked_as_channels_are_not_mixed_without_a_word(make, viewer_model, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((3, 40, 60), np.uint16), imagej=True)
    guide = make(AnnotateWidget).guide
    annotate_in_viewer(viewer_model, tmp_path, names=NAMES, assist=False)
    assert "marked as channels" in guide.prompt.value


def test_a_film_is_proofread_with_keys_and_becomes_layers(hands, tmp_path):
    review = hands.open("Review").panel
    layer = hands.viewer.add_image(np.zeros((6, 90, 60), np.uint8))
    editor = annotate_in_viewer(hands.viewer, layer, names=NAMES, folder=tmp_path, assist=False)
    top = detection()
    bottom = detection(TRIANGLE + np.array([50, 0]))
    frames = editor.project.catalogue.images
    named = [{"0": top, "1": bottom}] * 3 + [{"1": top, "0": bottom}] * 3
    editor.project.predict({image: Prediction.of(image, found) for image, found in zip(frames, named, strict=True)})
    hands.wait()
    review.tabs.setCurrentWidget(review.timeline)
    hands.choose_row(review.timeline.table, 0)
    assert editor.image.frame == 3
    hands.key("W")
    hands.wait()
    assert not review.timeline.table.items
    assert [caption.text for caption, _, _ in hands.workspace.overlay.captions()][-2:] == ["0", "1"]
    paths = hands.viewer.layers["tracks"].data
    assert [np.ptp(paths[paths[:, 0] == track, 2]) for track in (0, 1)] == [0, 0]

    (boxes,) = add_results_to_viewer(hands.viewer, "shapes")
    (regions,) = add_results_to_viewer(hands.viewer, "labels")
    assert (len(boxes.data), boxes.data[0][2].tolist()) == (12, [0, 30, 25])
    assert np.asarray(regions.data[:, [10, 60, 45], 12]).tolist() == [[1, 2, 0]] * 6


def test_two_models_results_lie_side_by_side(make, run, viewer_model, model, unseen):
    exporter = make(ExportWidget)
    layer = viewer_model.add_image(unseen[0][0])
    (first,) = detect_in_viewer(viewer_model, model, layer, refine="none").objects
    run(exporter.keep)
    (second,) = detect_in_viewer(viewer_model, model, layer).objects
    np.testing.assert_array_equal(viewer_model.layers["kept landmarks"].data, first.points)
    np.testing.assert_array_equal(viewer_model.layers["landmarks"].data, second.points)


def test_each_group_s_error_is_measured_on_labels_that_were_left_out(make, run, qtbot, viewer_model, tmp_path, answer):
    annotate = make(AnnotateWidget)
    review = make(ReviewWidget).panel
    annotate_in_viewer(viewer_model, write_study(tmp_path, 4, labelled=4), assist=False)
    answer(tmp_path / "specimens.csv")
    run(annotate.specimens.table)
    qtbot.waitUntil(lambda: not Workspace.of(viewer_model).session.reviewer.busy, timeout=60_000)
    groups = review.groups
    run(groups.validate, groups.job)
    assert groups.table.model().headings[3] == "error, mm"
    # A pixel is about 0.008 mm.
    assert [0 < group.error < 0.05 for group in groups.table.items] == [True] * 3


def test_training_errors_are_given_in_real_units(make, viewer_model, sample_labels, model, tmp_path):
    widget = make(TrainWidget)
    scales = dict.fromkeys(sample_labels.by_image(), Scale(0.01, "mm"))
    gp.write_labels(replace(sample_labels, scales=scales), tmp_path / "a.labels.csv")
    project = annotate_in_viewer(viewer_model, tmp_path / "a.labels.csv", assist=False).project
    Workspace.of(viewer_model).models.use(model, project.training_labels())
    rows = widget.model.errors.model()
    pixels, millimetres = (float(rows.index(0, column).data()) for column in (1, 3))
    assert (rows.headings[3], millimetres) == ("error, mm", pytest.approx(pixels / 100, rel=0.15))


def test_conflicts_outlast_the_import_of_another_file(viewer_model, blanks):
    editor = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False)
    label(editor)
    for name in ("1.png", "2.png"):
        (blanks / "theirs.csv").write_text(f"image,landmark,x,y\n{name},a,5,5\n{name},b,27,7\n{name},c,10,30\n")
        annotate_in_viewer(viewer_model, blanks / "theirs.csv")
    assert [(each.image.path.name, each.parts) for each in editor.project.document.conflicts] == [("1.png", ("b",))]


def test_a_class_typed_in_another_letter_case_is_the_same(edit, blanks):
    editor = edit(blanks)
    for typed in ("RBC", "rbc"):
        label(editor)
        editor.set_class(typed)
        editor.step(1)
    assert editor.project.results().classes == ("RBC",)


def test_a_joined_table_gives_its_scales_to_the_images_without_their_own(make, run, viewer_model, blanks, answer):
    panel = make(AnnotateWidget).specimens
    project = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False).project
    measured, other = (gp.ImageRef(blanks / name) for name in ("2.png", "10.png"))
    project.edit(project.document.with_scale([measured.path], Scale(3, "mm")))
    (blanks / "table.csv").write_text("image,species,mm_per_pixel\n2.png,major,0.5\n10.png,minor,0.25\n")
    answer(blanks / "table.csv")
    run(panel.table)
    assert list(map(project.document.scale_of, (measured, other))) == [Scale(3, "mm"), Scale(0.25, "mm")]
    project.undo()
    assert project.document.scale_of(other) is None


def test_a_joined_table_with_a_bad_scale_is_refused(make, run, viewer_model, blanks, answer, notices):
    panel = make(AnnotateWidget).specimens
    project = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False).project
    before = project.document
    (blanks / "table.csv").write_text("image,species,mm_per_pixel\n2.png,major,0.5\n10.png,minor,o.25\n")
    answer(blanks / "table.csv")
    run(panel.table)
    assert ("line 3" in notices[-1], "o.25" in notices[-1], project.document is before) == (True, True, True)
