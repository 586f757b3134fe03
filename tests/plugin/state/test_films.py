"""One identity for each animal, through labels, corrections, undo and a new search."""

import numpy as np
import pytest
from plugin.fakes import TRIANGLE, detection, label

import napari_gabor_parts as gp
from napari_gabor_parts.io.label_files import import_labels
from napari_gabor_parts.plugin.state import proofreading
from napari_gabor_parts.plugin.state.catalogue import Catalogue
from napari_gabor_parts.plugin.state.editor import Editor
from napari_gabor_parts.plugin.state.opening import DEFAULT_NAME, open_catalogue
from napari_gabor_parts.plugin.state.predictions import Prediction


@pytest.fixture
def film(tmp_path):
    """Opens eight frames, in which one animal walks along the top and another along the bottom."""

    def open_editor():
        frames = [gp.ImageRef(tmp_path / "film.layer", frame) for frame in range(8)]
        project = open_catalogue(Catalogue(tmp_path, frames)).project
        project.adopt(gp.Landmarks(("a", "b", "c")))
        return Editor(project)

    return open_editor


def animal(row, frame):
    return TRIANGLE + np.array([100 * row, frame])


def search(editor, top, bottom):
    """With each animal's name in each frame; "-" where it is missed."""
    found = {}
    for image in editor.project.catalogue.images:
        names = (top[image.frame], bottom[image.frame])
        objects = {name: detection(animal(row, image.frame)) for row, name in enumerate(names) if name != "-"}
        found[image] = Prediction.of(image, objects)
    editor.project.predict(found)


def tracks(editor):
    names = [["-"] * 8, ["-"] * 8]
    for instance in editor.project.results().instances:
        names[int(instance.points[0, 0] > 50)][instance.image.frame] = instance.name[0]
    return tuple(map("".join, names))


def at(editor, frame, selected=None):
    editor.go(editor.project.catalogue.images[frame])
    editor.selected = selected
    return editor


def test_labelled_frames_take_the_track_s_number_or_give_it_their_name(film):
    editor = at(film(), 3)
    for row in (1, 0):
        label(editor, animal(row, 3))
        editor.new_object()
    search(editor, "00000000", "11111111")
    assert tracks(editor) == ("00000000", "11111111")
    editor = at(film(), 3, "0")
    proofreading.rename_identity(editor, editor.current_object, "male")
    search(editor, "00000000", "11111111")
    assert tracks(editor) == ("00000000", "mmmmmmmm")


def test_a_swap_carries_forward_is_saved_and_undone_and_does_no_harm_after_a_better_search(film):
    editor = film()
    search(editor, "00001111", "11110000")
    proofreading.swap_identities(at(editor, 4))
    assert tracks(editor) == ("00000000", "11111111")
    for top, bottom in (("00001111", "11110000"), ("00000000", "11111111")):
        search(again := film(), top, bottom)
        assert tracks(again) == ("00000000", "11111111")
    editor.undo()
    assert tracks(editor) == ("00001111", "11110000")


def test_tracks_are_joined_split_and_named_from_a_frame_on(film, tmp_path):
    editor = film()
    search(editor, "000--222", "11111111")
    at(editor, 6).accept()
    proofreading.join_identity(at(editor, 5))
    assert tracks(editor) == ("000--000", "11111111")
    assert {instance.name for instance in import_labels(tmp_path / DEFAULT_NAME).labels.instances} == {"0", "1"}
    proofreading.split_identity(at(editor, 2, "1"))
    assert tracks(editor)[1] == "11333333"
    proofreading.rename_identity(editor, at(editor, 0, "1").current_object, "female")
    assert tracks(editor)[1][:3].count("f") == 2


def test_an_animal_that_is_added_by_hand_joins_its_track(film):
    editor = film()
    search(editor, "333-3333", "11111111")
    at(editor, 3).new_object()
    label(editor, animal(0, 3))
    assert tracks(editor) == ("33333333", "11111111")
    assert [len(instance.placed) for instance in editor.objects] == [3, 3]


def test_a_name_given_to_an_unchecked_object_outlasts_the_search_of_the_film(film):
    editor = at(film(), 3)
    editor.project.propose(editor.image, Prediction.of(editor.image, {"0": detection(animal(0, 3))}))
    proofreading.rename_identity(editor, editor.objects[0], "male")
    search(editor, "00000000", "11111111")
    assert tracks(editor) == ("mmmmmmmm", "11111111")


def test_a_name_goes_to_the_whole_track_unless_it_is_given_from_here(film):
    editor = film()
    search(editor, "00000000", "11111111")
    proofreading.rename_identity(editor, at(editor, 5, "0").current_object, "male")
    proofreading.rename_identity(editor, at(editor, 4, "1").current_object, "female", from_here=True)
    assert tracks(editor) == ("mmmmmmmm", "1111ffff")
    proofreading.rename_identity(editor, at(editor, 2, "male").current_object, "big")
    search(again := film(), "00000000", "11111111")
    assert tracks(again) == ("bbbbbbbb", "1111ffff")
