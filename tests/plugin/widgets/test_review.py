"""The contact sheet, the timeline, and corrections in a film."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, predict
from qtpy.QtCore import QPoint, Qt

from napari_gabor_parts.plugin import annotate_in_viewer
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.editor import SUGGESTED
from napari_gabor_parts.plugin.state.predictions import Prediction
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.plugin.widgets.detect import DetectWidget
from napari_gabor_parts.plugin.widgets.review import ReviewWidget
from napari_gabor_parts.samples.synthetic import LANDMARKS, draw_slide

NAMES = ["a", "b", "c"]
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def review(make, qtbot, viewer_model):
    """The panel on screen, with a method that waits until it is up to date."""
    widget = make(ReviewWidget)
    widget.native.resize(480, 500)
    widget.native.show()
    panel = widget.panel

    def settle():
        session = Workspace.of(viewer_model).session
        qtbot.waitUntil(lambda: not (session.reviewer.busy or session.spreading.running), timeout=60_000)
        qtbot.wait(50)
        qtbot.waitUntil(lambda: not panel.sheet.thumbnails.job.running, timeout=60_000)

    panel.settle = settle
    return panel


@pytest.fixture
def project(review, viewer_model, tmp_path):
    """Of sixty images, the later the surer; only in the last is landmark b doubtful."""
    for number in range(60):
        Image.new("L", (60, 40), 99).save(tmp_path / f"{number}.png")
    project = annotate_in_viewer(viewer_model, tmp_path, names=NAMES, assist=False).project
    confidences = [*(0.4 + np.arange(59) / 200), [1, 0.3, 1]]
    found = zip(project.catalogue.images, confidences, strict=True)
    project.predict({image: Prediction.of(image, {"0": detection(confidence=sure)}) for image, sure in found})
    review.settle()
    return project


def checked(project):
    return [int(image.path.stem) for image in project.catalogue.images if project.state(image) is State.CHECKED]


def click(qtbot, sheet, tile, modifier=Qt.KeyboardModifier.NoModifier):
    place = sheet.view.visualRect(sheet.view.model().index(tile)).center()
    qtbot.mouseClick(sheet.view.viewport(), LEFT, modifier, place)


def test_after_new_results_the_next_image_is_the_worst(qtbot, review, project):
    assert review.summary.value.endswith("click the worst to begin")
    click(qtbot, review.sheet, 3)
    worst = project.catalogue.images[40]
    project.predict({worst: Prediction.of(worst, {"0": detection(confidence=0.1)})})
    review.settle()
    assert review.editor.neighbour(1) == worst


def test_new_results_leave_a_queue_of_suggestions_alone(review, project):
    queue = list(project.catalogue.images)
    review.editor.follow(queue, SUGGESTED)
    project.set_min_score(0.95)
    project.predict({queue[9]: Prediction(error="unreadable")})
    review.settle()
    assert review.editor.route.queue == queue


def test_the_selected_object_among_several_has_yellow_lines(review, project, viewer_model):
    editor = review.editor
    project.edit(replace(project.document, landmarks=replace(project.landmarks, skeleton=(("a", "b"),))))
    predict(project, editor.image, detection(), detection(TRIANGLE + np.array([0, 30])))
    for name, blues in (("1", [1, 0]), (None, [1, 1])):
        editor.selected = name
        editor.changed.emit()
        assert viewer_model.layers["lines"].edge_color[:, 2].tolist() == blues


def test_a_page_is_accepted_in_one_edit_and_only_what_was_seen_is_read(review, project, run):
    sheet = review.sheet
    assert [bool(sheet.thumbnails.of(sheet.rows[tile])) for tile in (0, 59)] == [True, False]
    run(sheet.accept_page)
    review.settle()
    count = len(checked(project))
    assert (checked(project), 8 <= count <= 20) == (list(range(count)), True)
    assert review.summary.value.startswith(f"{60 - count} to check, {count} checked")
    project.undo()
    assert checked(project) == []


@pytest.mark.parametrize("part", ["whole objects", "a"])
def test_accepting_page_after_page_skips_no_tile(review, project, run, part):
    review.sheet.part.value = part
    review.settle()
    counts = []
    for _ in range(3):
        run(review.sheet.accept_page)
        review.settle()
        accepted = sorted(int(instance.image.path.stem) for instance in project.training_labels().instances)
        assert accepted == list(range(len(accepted)))
        counts.append(len(accepted))
    assert counts == [counts[0], 2 * counts[0], 3 * counts[0]]


def test_a_click_opens_a_tile_and_several_are_rejected_together(review, project, qtbot, run):
    sheet = review.sheet
    click(qtbot, sheet, 2)
    click(qtbot, sheet, 4, Qt.KeyboardModifier.ControlModifier)
    assert (review.session.editor.image.path.stem, review.session.editor.neighbour(1).path.stem) == ("2", "3")
    run(sheet.reject)
    assert (checked(project), len(project.results().instances)) == ([2, 4], 58)


def test_one_landmark_is_ranked_and_accepted_by_itself(review, project, qtbot, run):
    sheet = review.sheet
    sheet.part.value = "b"
    review.settle()
    click(qtbot, sheet, 0)
    run(sheet.accept)
    (instance,) = project.training_labels().instances
    assert (instance.image.path.stem, instance.sources) == ("59", ("predicted", "accepted", "predicted"))
    assert not sheet.reject.enabled


def test_an_object_that_has_changed_since_it_was_seen_is_not_accepted(review, project, run):
    first = project.catalogue.images[0]
    project.predict({first: Prediction.of(first, {"0": detection(TRIANGLE + 5)})})
    run(review.sheet.accept_page)
    assert checked(project)[0] == 1


@pytest.fixture
def film(review, viewer_model, tmp_path):
    """An editor on a searched film of a walking animal, whose landmark c is 15 pixels off in frames 3 to 8."""
    rows, cols = np.indices((120, 400))
    truths = [3 * TRIANGLE + (0, 2 * frame) for frame in range(12)]
    frames = [sum(np.exp(-((rows - y) ** 2 + (cols - x) ** 2) / 18) for y, x in truth) for truth in truths]
    editor = annotate_in_viewer(
        viewer_model, viewer_model.add_image(np.array(frames)), names=NAMES, folder=tmp_path, assist=False
    )
    for image, truth in zip(editor.project.catalogue.images, truths, strict=True):
        is_lost = 3 <= image.frame <= 8
        sure = [0.9, 0.9, 0.1 + abs(image.frame - 5) / 20 if is_lost else 0.9]
        found = detection(truth + np.array([[0, 0], [0, 0], [15 * is_lost, 0]]), confidence=sure)
        editor.project.predict({image: Prediction.of(image, {"0": found})})
    review.settle()
    return editor


def test_an_episode_is_mended_in_one_frame_and_the_correction_is_undone_with_it(review, film, notices):
    (episode,) = review.timeline.table.items
    review.timeline.table.chosen.emit(episode)
    assert film.image.frame == 5
    film.drag(Spot("0", 2), (90, 40))
    review.settle()
    np.testing.assert_allclose([each.points[2, 0] for each in film.project.results().instances], 90, atol=0.5)
    assert len(film.project.training_labels().instances) == 1
    assert notices == ["Spread to frames 3 to 8."]
    film.undo()
    assert [each.points[2, 0] for each in film.project.results().instances][3:9] == [105] * 6


def test_the_timeline_and_the_slider_move_together(review, film, qtbot, viewer_model):
    review.tabs.setCurrentWidget(review.timeline)
    plot = review.timeline.plot
    plot.grab()
    qtbot.waitUntil(lambda: plot.figure is not None, timeout=60_000)
    qtbot.mouseClick(plot, LEFT, pos=QPoint(*plot.on_screen(np.array([[9, 0]]))[0].round().astype(int)))
    assert viewer_model.dims.point[0] == 9
    viewer_model.dims.set_point(0, 2)
    assert plot.marks[0, 0] == 2


def test_a_zoomed_view_follows_the_animal_and_no_line_is_drawn_unasked(film, viewer_model):
    camera = viewer_model.scene.camera
    film.go(film.project.catalogue.images[0])
    camera.zoom = 12
    camera.center = (15, 75)
    film.step(11)
    assert (camera.center[-2:], camera.zoom) == (pytest.approx((15, 97)), 12)
    assert len(viewer_model.layers["lines"].data) == 0


def test_help_starts_from_the_objects_of_one_image(qtbot, viewer_model, tmp_path):
    pixels, wings = draw_slide(0, (2, 2))
    Image.fromarray(pixels).save(tmp_path / "plate.png")
    editor = annotate_in_viewer(viewer_model, tmp_path, names=LANDMARKS.names)
    for wing in wings[:3]:
        editor.new_object()
        label(editor, wing)
    assistant = Workspace.of(viewer_model).session.assistant
    qtbot.waitUntil(lambda: not assistant.busy, timeout=180_000)
    np.testing.assert_allclose(editor.objects[3].points, wings[3], atol=6)


def test_a_search_is_repeated_from_the_review(review, make, run, viewer_model, wings, model):
    workspace = Workspace.of(viewer_model)
    project = annotate_in_viewer(viewer_model, wings, assist=False).project
    workspace.models.use(model)
    assert review.again.native.isHidden()
    run(make(DetectWidget).search.folder, workspace.session.search)
    project.predict({image: Prediction() for image in project.catalogue.images})
    run(review.again, workspace.session.search)
    assert len(project.results().instances) == 10


def test_the_next_in_the_sheet_is_selected_so_that_rejecting_it_spares_its_neighbours(qtbot, review, project):
    for image, sure in zip(project.catalogue.images, (0.1, 0.2), strict=False):
        predict(project, image, detection(), detection(TRIANGLE + np.array([0, 30]), confidence=sure))
    review.settle()
    click(qtbot, review.sheet, 0)
    review.editor.accept()
    review.editor.reject()
    assert [instance.name for instance in review.editor.objects if instance.placed] == ["0"]


def test_the_row_of_the_episode_on_view_is_marked(review, film):
    table = review.timeline.table
    for frame, rows in ((5, table.items), (6, [])):
        film.go(film.project.catalogue.images[frame])
        assert table.selected_items == rows


def test_a_zoomed_view_goes_to_the_animal_that_is_proposed_in_another_frame(
    qtbot, viewer_model, tmp_path, model, unseen
):
    pixels, points = unseen[0]
    frames = np.stack([np.pad(pixels, ((0, 0), sides), "edge") for sides in ((0, 900), (900, 0))])
    layer = viewer_model.add_image(frames)
    viewer_model.dims.set_point(0, 0)
    editor = annotate_in_viewer(viewer_model, layer, names=LANDMARKS.names, folder=tmp_path)
    workspace = Workspace.of(viewer_model)
    workspace.models.use(model)
    camera = viewer_model.scene.camera
    camera.zoom = 1
    camera.center = points.mean(axis=0)
    editor.step(1)
    qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
    assert (camera.center[-1], camera.zoom) == (pytest.approx(points[:, 1].mean() + 900, abs=60), 1)


def test_the_last_suggestion_names_the_step_that_is_still_to_do(review, viewer_model, blanks):
    editor = annotate_in_viewer(viewer_model, blanks, names=NAMES, assist=False)
    editor.follow([editor.image], SUGGESTED)
    label(editor)
    assert review.guide.prompt.value.endswith("'Search folder' in 'Detect'.")
    editor.project.predict({image: Prediction() for image in editor.project.catalogue.images})
    assert review.guide.prompt.value.endswith("in 'Review'.")


def test_the_ranking_rests_between_runs_but_does_not_delay_an_edit_after_a_lull(review, project, monkeypatch):
    reviewer = review.session.reviewer
    delays = []
    for now in (1e9, 1e9, 1e9 + 1):
        monkeypatch.setattr("napari_gabor_parts.plugin.controller.reviewing.monotonic", lambda now=now: now)
        review.editor.accept()
        delays.append(reviewer._timer.interval())
        review.settle()
    assert delays[0] == delays[2] < delays[1]
