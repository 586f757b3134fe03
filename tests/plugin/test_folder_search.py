"""What a folder's search has found outlives napari."""

import threading

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import detection, open_path

from napari_gabor_parts.batch import Result
from napari_gabor_parts.batch.job import Job
from napari_gabor_parts.errors import Remedy
from napari_gabor_parts.labels import ImageRef
from napari_gabor_parts.plugin import annotate_in_viewer, review_in_viewer
from napari_gabor_parts.plugin.controller import folder_search
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.state.predictions import Prediction
from napari_gabor_parts.settings import DetectSettings


@pytest.fixture
def stalled(qtbot, viewer_model, blanks, model, monkeypatch):
    """Start a search that finds an object in the first image and then hangs."""
    release = threading.Event()

    def run(search, progress):
        catalogue = search.results.catalogue
        yield Result(catalogue.images[0]), Prediction.of(catalogue.images[0], {"0": detection(model.mean_shape)})
        release.wait()

    def start():
        annotate_in_viewer(viewer_model, blanks, assist=False)
        folder_search.start_search(workspace.session, model, workspace.models.detect_settings)
        return workspace

    workspace = Workspace.of(viewer_model)
    monkeypatch.setattr(folder_search.FolderSearch, "run", run)
    monkeypatch.setattr(folder_search, "_BATCH_INTERVAL", -1)
    yield start
    workspace.closed.emit()
    release.set()


def kept(folder):
    return [image.path.name for image in open_path(folder).project.predictions]


def test_quitting_midway_keeps_the_results(qtbot, stalled, blanks):
    workspace = stalled()
    qtbot.waitUntil(lambda: bool(workspace.session.project.predictions), timeout=180_000)
    assert kept(blanks) == []
    workspace.closed.emit()
    assert kept(blanks) == ["1.png"]


def test_results_are_written_on_the_way_in_case_of_a_crash(qtbot, stalled, blanks, monkeypatch):
    monkeypatch.setattr(folder_search, "_SAVE_INTERVAL", -1)
    stalled()
    qtbot.waitUntil(lambda: kept(blanks) == ["1.png"], timeout=180_000)


def test_a_second_search_looks_only_at_what_has_changed(qapp, viewer_model, wings, truth, model, monkeypatch):
    annotate_in_viewer(viewer_model, wings, assist=False)
    review_in_viewer(viewer_model, model)
    (wings / "landmarks.predicted.csv").unlink()
    Image.new("L", (300, 200)).save(changed := wings / "synthetic_003.png")
    searched = []
    run = Job.run
    monkeypatch.setattr(Job, "run", lambda job, tasks, *rest: searched.extend(tasks) or run(job, tasks, *rest))

    project = annotate_in_viewer(viewer_model, wings, assist=False).project
    rows = review_in_viewer(viewer_model, model)
    assert [task.path for task in searched] == [changed]
    assert (rows[0].image.path, rows[0].problem) == (changed, "nothing found")
    for row in rows[1:]:
        np.testing.assert_allclose(project.objects(row.image)[0].points, truth[row.image.path.name], atol=3)


def test_a_file_can_be_searched_beside_a_layer_that_has_none(qapp, viewer_model, blanks, model):
    layer = viewer_model.add_image(np.zeros((2, 40, 60)))
    project = annotate_in_viewer(viewer_model, layer, folder=blanks, assist=False).project
    stack = Workspace.of(viewer_model).session.display.stack
    images = [ImageRef(blanks / "1.png")]
    search = folder_search.FolderSearch(model, project, stack, DetectSettings(), images)
    assert [result.image for result, _ in search.run()] == images


def test_files_that_a_search_refuses_are_asked_about_and_searched_again(
    qtbot, viewer_model, blanks, model, choose, monkeypatch
):
    def detect_files(model, files, stack=None, **_):
        for path in files:
            is_unclear = path.name == "2.png" and stack is None
            calls.append((path.name, stack))
            yield Result(ImageRef(path), {}, "Is it a film?" * is_unclear, remedy=Remedy("stack", "{}"))

    calls = []
    monkeypatch.setattr("napari_gabor_parts.plugin.controller.searching.detect_files", detect_files)
    project = annotate_in_viewer(viewer_model, blanks, assist=False).project
    session = Workspace.of(viewer_model).session
    folder_search.start_search(session, model, DetectSettings())
    qtbot.waitUntil(lambda: not session.search.running, timeout=180_000)
    assert (choose, calls[4:]) == (["Is it a film?"], [("2.png", "film")])
    assert not any(prediction.error for prediction in project.predictions.values())
