"""Images are read off the window's thread, and what is shown is still what the file holds."""

import threading

import pytest
from npe2 import PluginManager
from PIL import Image

import napari_gabor_parts as gp
from napari_gabor_parts.io.images import ImageFile
from napari_gabor_parts.plugin import annotate_in_viewer
from napari_gabor_parts.plugin.controller.workspace import Workspace


@pytest.fixture
def start(qtbot, viewer_model, monkeypatch):
    """Open a session. Gives it, a way to wait for its reading, and the frames that the window itself then reads."""

    def open_session(source):
        annotate_in_viewer(viewer_model, source, assist=False)
        session = Workspace.of(viewer_model).session
        read_here = []
        read = ImageFile.frame

        def noting(file, number, *arguments, **options):
            if threading.current_thread() is threading.main_thread():
                read_here.append(number)
            return read(file, number, *arguments, **options)

        monkeypatch.setattr(ImageFile, "frame", noting)
        return session, lambda: qtbot.waitUntil(lambda: not session.reading.running), read_here

    return open_session


def shade(session):
    return session.display.plane.pixels().mean()


def test_the_next_photograph_is_read_ahead_and_read_again_if_it_changes(start, blanks):
    session, wait, read_here = start(blanks)
    wait()
    session.editor.step(1)
    assert (shade(session), read_here) == (50, [])
    wait()
    Image.new("L", (70, 40), 7).save(blanks / "10.png")
    session.editor.step(1)
    assert (shade(session), read_here) == (7, [0])


@pytest.mark.parametrize("as_layer", [False, True])
def test_the_window_decodes_nothing_for_a_jump_in_a_video(start, viewer_model, clip, as_layer):
    PluginManager.instance().discover()
    source = viewer_model.open(clip, plugin="napari-gabor-parts")[0] if as_layer else clip.parent
    session, wait, read_here = start(source)
    session.visit(gp.ImageRef(clip, 35))
    wait()
    assert (session.editor.image.frame, read_here) == (35, [])
    assert shade(session) == pytest.approx(6 * 35, abs=4)


def test_a_step_overtakes_a_jump_that_is_still_being_decoded(start, clip):
    session, wait, _ = start(clip.parent)
    session.visit(gp.ImageRef(clip, 35))
    session.editor.step(1)
    wait()
    assert session.editor.image.frame == 1
