"""Blind digitising: what is on screen meanwhile, and that the study comes back as it was."""

from dataclasses import replace

import numpy as np
import pytest
from napari.layers import Image
from qtpy.QtWidgets import QApplication

import napari_gabor_parts as gp
from napari_gabor_parts import plugin
from napari_gabor_parts.labels import Source
from napari_gabor_parts.plugin.controller.auditing import REGIONS
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.predictions import Prediction
from napari_gabor_parts.plugin.widgets.audit import AuditWidget
from napari_gabor_parts.plugin.widgets.review import ReviewWidget


def marks_on_view(viewer):
    return {layer.name for layer in viewer.layers if layer.visible and not isinstance(layer, Image) and len(layer.data)}


def digitise(editor, truth):
    for point in truth[editor.image.path.name]:
        editor.click(point)
    editor.step(1)


@pytest.fixture
def study(qapp, viewer_model, wings, truth, model):
    """Two wings by hand, and eight that are only predicted."""
    editor = plugin.annotate_in_viewer(viewer_model, wings, names=model.landmarks.names, assist=False)
    for _ in range(2):
        digitise(editor, truth)
    plugin.review_in_viewer(viewer_model, model)
    return editor.project


def test_nothing_of_the_study_shows_and_no_model_helps(study, viewer_model, model, truth, wings):
    workspace = Workspace.of(viewer_model)
    plugin.detect_in_viewer(viewer_model, model, viewer_model.layers["image"])
    (copy, *_) = plugin.add_results_to_viewer(viewer_model)
    workspace.session.assistant.set_enabled(True)
    before = study.document
    editor = plugin.audit_in_viewer(viewer_model, 3, observer="AB")
    same = gp.Audit(wings / "elsewhere").draw(study.results(), 3)
    assert editor.route.queue == list(same.images)
    assert marks_on_view(viewer_model) == set()
    for point in truth[editor.image.path.name][:3]:
        editor.click(point)
    assert not workspace.session.assistant.busy
    assert editor.objects[0].placed == [0, 1, 2]
    for peek in (
        lambda: plugin.detect_in_viewer(viewer_model, model, viewer_model.layers["image"]),
        lambda: plugin.review_in_viewer(viewer_model),
        lambda: plugin.train_in_viewer(viewer_model),
        lambda: plugin.annotate_in_viewer(viewer_model, study.file.path),
        lambda: plugin.audit_in_viewer(viewer_model),
    ):
        with pytest.raises(gp.GaborPartsError, match="Finish that first"):
            peek()
    assert not plugin.finish_audit_in_viewer(viewer_model).pairs
    assert (workspace.session.project, study.document) == (study, before)
    assert copy.visible
    assert workspace.session.assistant.enabled
    workspace.session.assistant.set_enabled(False)
    assert plugin.audit_in_viewer(viewer_model).objects[0].placed == [0, 1, 2]


def test_a_repeat_hides_the_first_digitisation(study, viewer_model, truth):
    editor = plugin.audit_in_viewer(viewer_model, repeat=True, observer="CD")
    assert set(editor.route.queue) == set(study.document.objects)
    for _ in range(2):
        assert marks_on_view(viewer_model) == set()
        digitise(editor, {name: np.add(points, (3, 4)) for name, points in truth.items()})
    result = plugin.finish_audit_in_viewer(viewer_model)
    assert [(pair.observer, pair.session) for pair in result.repeats] == [("CD", 1)] * 2
    np.testing.assert_allclose([pair.blind.points - pair.kept.points for pair in result.repeats], [[(3, 4)] * 12] * 2)


def test_in_a_film_of_two_animals_a_box_tells_which(qapp, viewer_model, tmp_path):
    film = viewer_model.add_image(np.zeros((6, 80, 200), np.uint8))
    project = plugin.annotate_in_viewer(viewer_model, film, names="abc", folder=tmp_path, assist=False).project
    shape = np.array([(20, 20), (60, 30), (30, 60)], float)
    for image in project.catalogue.images:
        first = gp.Instance(image, "0", shape, (Source.PREDICTED,) * 3, score=0.9)
        project.predict({image: Prediction((first, replace(first, name="1", points=np.add(shape, (0, 100)))))})
    editor = plugin.audit_in_viewer(viewer_model, 1)
    assert marks_on_view(viewer_model) == {REGIONS}
    assert viewer_model.dims.current_step[0] == editor.image.frame
    is_right = viewer_model.layers[REGIONS].data[:, 0, -1].mean() > 100
    for point in np.add(shape, (0, 100 * is_right)):
        editor.click(point)
    assert plugin.finish_audit_in_viewer(viewer_model).overall.badly_wrong.value == 0
    assert REGIONS not in viewer_model.layers


def test_the_widget_leads_from_the_draw_to_a_verdict(study, make, run, qtbot, viewer_model, truth, monkeypatch):
    workspace = Workspace.of(viewer_model)
    review = make(ReviewWidget)
    widget = make(AuditWidget)
    outcome = widget.outcome
    qtbot.waitUntil(lambda: not outcome.job.running)
    run(outcome.draw, outcome.job)
    assert not review.panel.isVisibleTo(review.native)
    assert not outcome.isVisibleTo(widget.native)
    assert widget.digitising.progress.value == "1 of 8 to digitise blind."
    assert widget.digitising.guide._example().image in study.document.objects
    digitise(workspace.session.editor, truth)
    run(widget.digitising.finish, outcome.job)
    assert outcome.verdict.value == "No verdict yet: digitise 7 more."
    assert review.panel.isVisibleTo(review.native)

    run(outcome.resume)
    for _ in range(6):
        digitise(workspace.session.editor, truth)
    run(widget.digitising.empty)
    run(widget.digitising.finish, outcome.job)
    assert outcome.verdict.value.startswith("Go on")
    assert (outcome.verdict.value.count("."), outcome.reasons.value.startswith("The model's shapes")) == (1, True)
    assert outcome.result.overall.badly_wrong.value == 1 / 8
    run(outcome.methods)
    assert "2 were digitised by hand" in QApplication.clipboard().text()
    opened = []
    monkeypatch.setattr("qtpy.QtGui.QDesktopServices.openUrl", opened.append)
    run(outcome.report, outcome.job)
    assert opened[0].fileName() == "report.html"


def test_an_audit_leaves_the_model_as_it_was(study, qtbot, viewer_model):
    workspace = Workspace.of(viewer_model)
    model = plugin.train_in_viewer(viewer_model)
    workspace.session.assistant.set_enabled(True)
    plugin.audit_in_viewer(viewer_model, 1)
    plugin.finish_audit_in_viewer(viewer_model)
    qtbot.waitUntil(lambda: not workspace.session.assistant.busy, timeout=180_000)
    assert workspace.models.current is model
