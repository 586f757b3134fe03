"""Folders to label, and hands that work a real napari window."""

import shutil

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import open_path

from napari_gabor_parts.plugin.state.editor import Editor


@pytest.fixture
def blanks(tmp_path):
    """A folder of four tiny pictures, whose names sort differently as text and as numbers."""
    folder = tmp_path / "blanks"
    (folder / "more").mkdir(parents=True)
    for shade, name in enumerate(["1.png", "2.png", "10.png", "more/1.png"]):
        Image.fromarray(np.full((40, 60), 50 * shade, np.uint8)).save(folder / name)
    return folder


@pytest.fixture
def clip(tmp_path):
    """A video of 40 frames, of which frame n has the shade 6 n."""
    av = pytest.importorskip("av")
    with av.open(path := tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=64, height=48)
        for frame in range(40):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 6 * frame, np.uint8))))
        video.mux(stream.encode())
    return path


@pytest.fixture
def edit():
    """Open a path in an editor with no viewer, and name the landmarks a, b and c if there are none."""

    def open_editor(path):
        project, _ = open_path(path)
        if not project.landmarks.names:
            project.edit(project.document.with_added(["a", "b", "c"]))
        return Editor(project)

    return open_editor


@pytest.fixture
def wings(tmp_path, sample_labels):
    """A folder of the ten sample wings, without their labels."""
    folder = tmp_path / "wings"
    folder.mkdir()
    for image in sample_labels.by_image():
        shutil.copy(image.path, folder)
    return folder


@pytest.fixture(scope="session")
def truth(sample_labels):
    """The true points of each of the `wings`, by file name."""
    return {instance.image.path.name: instance.points for instance in sample_labels.instances}


@pytest.fixture
def viewer_model():
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.fixture
def make(qtbot, viewer_model):
    made = []

    def widget_of(kind):
        made.append(kind(viewer_model))
        qtbot.addWidget(made[-1].native)
        return made[-1]

    return widget_of


@pytest.fixture
def notices():
    """The text of each notification that napari is given."""
    from napari.utils.notifications import notification_manager

    seen = []

    def keep(notification):
        seen.append(notification.message)

    notification_manager.notification_ready.connect(keep)
    yield seen
    notification_manager.notification_ready.disconnect(keep)


@pytest.fixture
def answer(monkeypatch, qapp):
    """Give the paths that the next file dialogs are to return."""
    paths = []
    monkeypatch.setattr("napari_gabor_parts.plugin.controller.dialogs.show_file_dialog", lambda *_: str(paths.pop(0)))
    return lambda *more: paths.extend(more)


@pytest.fixture
def hands(make_napari_viewer, qtbot):
    from plugin.hands import Hands

    hands = Hands(make_napari_viewer(show=True), qtbot)
    yield hands
    hands.wait()
    vars(hands).clear()  # napari checks that nothing still holds the window


@pytest.fixture
def run(qtbot):
    """Press a button, and wait for these jobs."""

    def press(button, *jobs):
        assert button.enabled, button.tooltip
        button.native.click()
        qtbot.waitUntil(lambda: not any(job.running for job in jobs), timeout=180_000)

    return press


@pytest.fixture
def choose(monkeypatch, qapp):
    """Press the first button of each question, and keep the questions."""
    asked = []

    def first(question, answers):
        asked.append(question)
        return next(iter(answers.values()))

    monkeypatch.setattr("napari_gabor_parts.plugin.controller.dialogs.ask_choice", first)
    return asked
