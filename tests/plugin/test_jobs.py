import threading

import pytest

from napari_gabor_parts.errors import LabelsError
from napari_gabor_parts.plugin.controller.jobs import BackgroundJob
from napari_gabor_parts.plugin.controller.workspace import Workspace
from napari_gabor_parts.plugin.widgets.train import TrainWidget


@pytest.fixture
def job(qapp, viewer_model):
    return BackgroundJob(Workspace.of(viewer_model))


def endless(stopped):
    def work(progress):
        try:
            while True:
                progress("Counting", 1, 2)
                stopped.wait(0.001)
        finally:
            stopped.set()

    return work


def test_work_runs_on_another_thread_and_its_result_arrives_on_this_one(qtbot, job):
    threads = []
    job.start(
        "Working",
        lambda _: threading.current_thread(),
        lambda other: threads.extend([other, threading.current_thread()]),
    )
    qtbot.waitUntil(lambda: not job.running)
    assert threads[0] is not threading.main_thread()
    assert threads[1] is threading.main_thread()


def test_progress_is_reported_and_cancelling_stops_the_work(qtbot, job):
    stopped = threading.Event()
    job.start("Working", endless(stopped), pytest.fail)
    qtbot.waitUntil(lambda: job.progress == ("Counting", 1, 2))
    job.cancel()
    assert stopped.wait(5)
    assert not job.running


def test_new_work_replaces_the_old(qtbot, job):
    results = []
    job.start("Working", lambda _: "old", results.append)
    job.start("Working", lambda _: "new", results.append)
    qtbot.waitUntil(lambda: not job.running)
    assert results == ["new"]


@pytest.mark.parametrize("kind", [LabelsError, ZeroDivisionError])
def test_an_error_becomes_a_notification(qtbot, job, notices, kind):
    def work(progress):
        raise kind("Label two images.")

    job.start("Working", work, pytest.fail)
    qtbot.waitUntil(lambda: not job.running)
    assert notices == ["Label two images."]


def test_work_stops_quietly_when_its_window_is_destroyed(qtbot, viewer_model):
    widget = TrainWidget(viewer_model)
    stopped = threading.Event()
    widget.job.start("Working", endless(stopped), pytest.fail)
    widget.native.deleteLater()
    qtbot.waitUntil(stopped.is_set)
