"""A label stays with its image and its specimen, and nothing that a person did is left out."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, open_path, predict

import napari_gabor_parts as gp
from napari_gabor_parts.labels import Scale, Source
from napari_gabor_parts.plugin.state import scales
from napari_gabor_parts.plugin.state.conflicts import keep_ours, take_theirs
from napari_gabor_parts.plugin.state.listing import joined
from napari_gabor_parts.plugin.state.opening import DEFAULT_NAME
from napari_gabor_parts.plugin.state.predictions import Prediction, read_predictions
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.specimens import Absence


@pytest.fixture
def searched(edit, blanks):
    editor = edit(blanks)
    for image in editor.project.catalogue.images:
        predict(editor.project, image, detection())
    editor.project.save_predictions()
    return editor


def test_predictions_end_with_their_image_and_outlast_a_copy_of_the_folder(searched, blanks, tmp_path):
    changed = blanks / "2.png"
    before = changed.stat()
    Image.new("L", (60, 40), 7).save(changed)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns - 10**12))  # as when an older file is copied over it
    project, notes = open_path(shutil.copytree(blanks, tmp_path / "copy", copy_function=shutil.copyfile))
    assert [project.catalogue.name(image) for image in project.predictions] == ["1.png", "10.png", "more/1.png"]
    assert "have changed" in notes[0]
    searched.go(gp.ImageRef(changed))
    assert searched.objects == ()


def test_predictions_with_no_record_of_their_images_go_by_the_time_of_the_file(searched, blanks):
    gp.write_labels(searched.project.results(), blanks / "landmarks.predicted.csv")
    os.utime(blanks / "2.png", (2**32, 2**32))
    assert len(open_path(blanks).project.predictions) == 3


def test_the_other_objects_of_a_partly_labelled_image_are_proposed_until_they_are_rejected(edit, blanks):
    editor = edit(blanks)
    label(editor)
    found = [detection(TRIANGLE + shift) for shift in (100, 1, 200)]
    predict(editor.project, editor.image, *found)
    assert [(instance.name, instance.points[0, 0]) for instance in editor.objects] == [("0", 5), ("1", 105), ("2", 205)]
    assert editor.project.state(editor.image) is State.PREDICTED
    assert len(editor.project.results().instances) == 3
    editor.selected = "1"
    editor.reject()
    again = edit(blanks).project
    predict(again, editor.image, *found, detection(TRIANGLE + 300))
    assert [instance.points[0, 0] for instance in again.objects(editor.image)] == [5, 205, 305]
    editor.undo()
    assert len(editor.objects) == 3


def test_a_prediction_that_was_dragged_to_another_place_does_not_come_back(searched):
    for landmark, point in enumerate(TRIANGLE + 100):
        searched.drag(Spot("0", landmark), point)
    assert [instance.points[0, 0] for instance in searched.objects] == [105]


def test_ids_columns_classes_and_traces_survive_edits_a_search_and_a_rejection(edit, blanks):
    (blanks / "labels.csv").write_text(
        "image,instance,landmark,curve,x,y,class,ID,sex\n"
        "1.png,0,a,,5,5,fish,F1,f\n1.png,0,b,,25,5,fish,F1,f\n1.png,0,c,,10,30,fish,F1,f\n"
        "1.png,0,,edge,1,1,fish,F1,f\n1.png,0,,edge,9,1,fish,F1,f\n2.png,0,,,,,,F2,m\n10.png,0,,,,,,F3,m\n"
    )
    editor = edit(blanks)
    project = editor.project
    first, second, third = project.catalogue.images[:3]
    assert project.state(second) is State.UNLABELLED
    editor.go(first)
    editor.drag(Spot("0", 0), (6, 6))
    project.edit(project.document.with_renamed("a", "z").with_order(["c", "b", "z"]).with_order(["z", "b", "c"]))
    for image in (first, second, third):
        predict(project, image, detection())
    editor.go(third)
    editor.reject()
    results, lacking = project.with_absences()
    assert [(instance.columns.get("ID"), len(instance.placed)) for instance in results.instances] == [
        ("F1", 3),
        ("F2", 3),
        ("F3", 0),
        (None, 0),
    ]
    assert list(lacking.values()) == [Absence.REJECTED, Absence.NOT_SEARCHED]
    saved = gp.read_labels(blanks / DEFAULT_NAME).instances
    assert (saved[0].class_name, list(saved[0].traces), saved[2].columns) == (
        "fish",
        ["edge"],
        {"ID": "F3", "sex": "m"},
    )
    assert edit(blanks).project.state(third) is State.CHECKED


def test_two_people_in_one_folder_get_each_other_s_work_and_settle_what_is_left(edit, blanks):
    label(edit(blanks))
    ours = edit(blanks)
    theirs = edit(blanks)
    for editor, moves in ((theirs, {0: (6, 6), 2: (31, 11)}), (ours, {1: (7, 27), 2: (33, 13)})):
        editor.go(editor.project.catalogue.images[0])
        editor.move({Spot("0", landmark): point for landmark, point in moves.items()})
    project, _ = open_path(blanks / DEFAULT_NAME, ours.project)
    assert ours.objects[0].points.tolist() == [[6, 6], [7, 27], [33, 13]]
    (conflict,) = project.document.conflicts
    assert conflict.parts == ("c",)
    project.edit(take_theirs(project.document, conflict))
    assert gp.read_labels(project.file.path).instances[0].points[2].tolist() == [31, 11]
    assert project.document.conflicts == ()


@pytest.fixture
def disputed(edit, blanks):
    """An editor on an object whose landmarks b and c are in dispute."""
    label(editor := edit(blanks))
    (blanks / "theirs.csv").write_text("image,landmark,x,y\n1.png,a,5,5\n1.png,b,27,7\n1.png,c,12,32\n")
    open_path(blanks / "theirs.csv", editor.project)
    return editor


def test_taking_theirs_keeps_every_correction_made_since_the_merge(disputed):
    project = disputed.project
    disputed.drag(Spot("0", 0), (6, 6))
    disputed.drag(Spot("0", 2), (29, 9))
    disputed.set_class("fish")
    project.edit(project.document.with_renamed("b", "z").with_added(["d"]).with_order(["z", "a", "c", "d"]))
    (conflict,) = project.document.conflicts
    project.edit(take_theirs(project.document, conflict))
    (fish,) = disputed.objects
    assert (conflict.parts, fish.class_name, fish.points[:3].tolist()) == (("z",), "fish", [[7, 27], [6, 6], [29, 9]])


@pytest.mark.parametrize("choice", [keep_ours, take_theirs])
def test_undo_brings_a_conflict_back_and_goes_with_its_merge(disputed, choice):
    project = disputed.project
    (conflict,) = project.document.conflicts
    project.edit(choice(project.document, conflict))
    disputed.undo()
    assert (project.document.conflicts, disputed.objects[0].points.tolist()) == ((conflict,), TRIANGLE.tolist())
    disputed.undo()
    assert project.document.conflicts == ()


def test_a_folder_that_was_moved_away_is_not_made_again_and_can_be_saved_to(edit, blanks, tmp_path):
    editor = edit(blanks)
    (tmp_path / "far").mkdir()
    new = blanks.rename(tmp_path / "far" / "away")
    label(editor)
    assert (blanks.exists(), "is gone" in editor.project.save_error) == (False, True)
    assert (editor.project.has_moved_to(new), editor.project.has_moved_to(tmp_path)) == (True, False)
    editor.project.save_after_move(new / "x.labels.csv")
    assert gp.read_labels(new / "x.labels.csv").instances[0].image.path == new / "1.png"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes, and links need privileges")
def test_autosave_keeps_a_link_and_the_file_s_mode(edit, blanks, tmp_path):
    edit(blanks)
    shared = (blanks / DEFAULT_NAME).rename(tmp_path / "shared.csv")
    shared.chmod(0o660)
    (blanks / DEFAULT_NAME).symlink_to(shared)
    edit(blanks).click((1, 2))
    assert ((blanks / DEFAULT_NAME).is_symlink(), shared.stat().st_mode & 0o777) == (True, 0o660)
    assert "1.png" in shared.read_text()


def test_a_folder_s_scale_can_be_set_again_and_never_replaces_an_image_s_own(edit, blanks):
    project = edit(blanks).project
    project.edit(project.document.with_scale([blanks / "2.png"], Scale(9, "mm")))
    for per_pixel in (1, 2):
        project = edit(blanks).project
        images = project.catalogue.images
        document, kept = scales.with_folder_scale(project.document, images, blanks / "1.png", Scale(per_pixel, "mm"))
        project.edit(document)
        assert ([document.scale_of(image).per_pixel for image in images[1:]], kept) == ([9, per_pixel, per_pixel], 1)


def test_a_joined_table_reaches_objects_that_are_found_later_and_images_with_none(edit, blanks, tmp_path):
    editor = edit(blanks)
    label(editor)
    (table := tmp_path / "log.csv").write_text("image,species\nblanks/1.png,cod\n2.png,eel\n10.png,gar\n")
    project = editor.project
    project.edit(joined(project.document, project.catalogue.images[:3], table=table)[0])
    project = edit(blanks).project
    predict(project, project.catalogue.images[1], detection())
    results, _ = project.with_absences()
    assert [instance.columns.get("species") for instance in results.instances] == ["cod", "eel", "gar", None]
    assert results.instances[1].sources[0] is Source.PREDICTED
    np.testing.assert_array_equal(results.instances[0].points, TRIANGLE)


def test_records_of_version_1_are_read_whole(blanks):
    stored = Path(__file__).parents[2] / "fixtures" / "project-1.project.json"
    shutil.copyfile(stored, blanks / "landmarks.project.json")
    project = open_path(blanks).project
    assert project.document.record(gp.ImageRef(blanks / "1.png")).columns == {"species": "cod"}
    project.save_as(blanks / "new.labels.csv")
    assert (blanks / "new.project.json").read_text() == stored.read_text().replace('"version": 1', '"version": 2')


def test_records_of_version_2_are_read_whole(blanks):
    stored = Path(__file__).parents[2] / "fixtures" / "project-2.project.json"
    shutil.copyfile(stored, blanks / "landmarks.project.json")
    (correction,) = open_path(blanks).project.document.record(gp.ImageRef(blanks / "film.mp4", 4)).corrections
    assert (correction.name, correction.whole) == ("male", True)


def test_fingerprints_of_version_1_are_read_whole(tmp_path):
    fixtures = Path(__file__).parents[2] / "fixtures"
    shutil.copyfile(fixtures / "wing.png", tmp_path / "wing.png")
    shutil.copyfile(fixtures / "predicted-1.predicted.json", tmp_path / "landmarks.predicted.json")
    path = tmp_path / "landmarks.predicted.csv"
    path.write_text("image,instance,landmark,x,y,confidence,score\nwing.png,0,a,3,4,0.9,0.8\n")
    landmarks = gp.Landmarks(("a",))
    predictions, outdated = read_predictions(path, landmarks)
    assert (len(predictions[gp.ImageRef(tmp_path / "wing.png")].objects), outdated) == (1, 0)
    assert predictions[gp.ImageRef(tmp_path / "cut.tif", 2)].error == "cut.tif is cut short."

    Image.new("L", (9, 9)).save(tmp_path / "wing.png")
    os.utime(tmp_path / "wing.png", (0, 0))  # so that only the fingerprint can tell
    assert read_predictions(path, landmarks)[1] == 1


def test_predictions_of_two_files_become_one_with_their_stamps_and_errors(searched, blanks):
    project = searched.project
    (old := blanks / "landmarks.predicted.json").write_text('{"version": 1, "images": []}')
    project.predict({project.catalogue.images[1]: Prediction(error="=2.png, cut short")})
    project.save_predictions()
    again = open_path(blanks).project.predictions
    assert (old.exists(), [prediction.error for prediction in again.values()]) == (
        False,
        ["", "=2.png, cut short", "", ""],
    )
    first = project.catalogue.images[0]
    assert (again[first].stamp, again[first].objects[0].columns) == (project.predictions[first].stamp, {})
