"""Nothing is lost. A test that names a public report on another tool repeats what went wrong there."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from plugin.fakes import TRIANGLE, detection, label, open_path, predict

import napari_gabor_parts as gp
from napari_gabor_parts.errors import ImageError, LabelsError
from napari_gabor_parts.labels import ImageRef, Scale
from napari_gabor_parts.plugin.state.opening import DEFAULT_NAME
from napari_gabor_parts.plugin.state.results import State
from napari_gabor_parts.plugin.state.targets import Spot

NAMES = ["1.png", "2.png", "10.png", "more/1.png"]


@pytest.fixture
def labelled(edit, blanks):
    """An editor whose nth image has the triangle, moved by n."""
    editor = edit(blanks)
    for shift in range(4):
        label(editor, TRIANGLE + shift)
        editor.step(1)
    return editor


def shifts(project):
    return {
        project.catalogue.name(image): objects[0].points[0, 0] - TRIANGLE[0, 0]
        for image, objects in project.document.objects.items()
    }


ALL = dict(zip(NAMES, range(4), strict=True))


@pytest.mark.parametrize("first", [".", DEFAULT_NAME, "more"])
def test_any_way_of_opening_keeps_the_old_labels(labelled, edit, blanks, first):
    """napari-deeplabcut 161."""
    editor = edit(blanks / first)
    editor.new_object()
    editor.click((1, 1))
    assert shifts(edit(blanks).project) == ALL


def test_labels_made_in_a_sub_folder_are_found_from_above(edit, blanks):
    label(edit(blanks / "more"))
    assert shifts(edit(blanks).project) == {"more/1.png": 0}


def test_predictions_and_their_acceptance_leave_hand_labels_identical(edit, blanks):
    """napari-deeplabcut 227."""
    editor = edit(blanks)
    label(editor)
    hand = editor.objects
    for image in editor.project.catalogue.images:
        predict(editor.project, image, detection(TRIANGLE + 5))
    editor.step(1)
    editor.accept()
    assert editor.project.objects(hand[0].image) == hand
    assert shifts(edit(blanks).project) == {"1.png": 0, "2.png": 5}


def test_a_deleted_point_stays_deleted_even_the_last(edit, blanks):
    """napari-deeplabcut 221, DeepLabCut 2253."""
    editor = edit(blanks)
    label(editor)
    for landmark in range(3):
        editor.move({Spot("0", landmark): None})
        left = [instance.placed for instance in edit(blanks).project.objects(editor.image)]
        assert left == [[[1, 2]], [[2]], []][landmark]


def test_a_failed_write_is_shown_and_made_good_by_the_next(labelled, edit, blanks, monkeypatch):
    """DeepLabCut 2259."""
    project = labelled.project
    told = []
    project.warned.connect(told.append)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError("No space left")))
        labelled.drag(Spot("0", 0), (25, 25))
    assert "No space left" in project.save_error
    assert told == [project.save_error]
    assert shifts(edit(blanks).project) == ALL
    labelled.drag(Spot("0", 1), (1, 1))
    assert not project.save_error
    assert shifts(edit(blanks).project)["more/1.png"] == 20


def test_labels_go_by_file_and_not_by_position(labelled, edit, blanks):
    """DeepLabCut 2128, napari-deeplabcut 63."""
    header, *rows = (blanks / DEFAULT_NAME).read_text().splitlines()
    random.Random(0).shuffle(rows)
    (blanks / DEFAULT_NAME).write_text("\n".join([header, *sorted(rows, key=lambda row: row.split(",")[2])]))
    project = edit(blanks).project
    assert [project.catalogue.name(image) for image in project.catalogue.images] == NAMES
    assert shifts(project) == ALL


def test_adding_removing_and_renaming_files_keeps_every_label(labelled, edit, blanks):
    """DeepLabCut 1342. The labels of 1.png must not pass to more/1.png either."""
    (blanks / "1.png").rename(blanks / "0.png")
    (blanks / "2.png").unlink()
    editor = edit(blanks)
    assert editor.project.catalogue.missing == {blanks / "1.png", blanks / "2.png"}
    assert len(editor.project.training_labels().instances) == 2
    label(editor, TRIANGLE + 7)
    assert shifts(edit(blanks).project) == ALL | {"0.png": 7}


def test_a_folder_moved_from_windows_opens(labelled, edit, blanks, tmp_path):
    """DeepLabCut 1569 and 686."""
    moved = blanks.rename(tmp_path / "Flügel 翅")
    text = (moved / DEFAULT_NAME).read_text()
    assert "more/1.png" in text
    (moved / DEFAULT_NAME).write_bytes(text.replace("/", "\\").replace("\n", "\r\n").encode("utf-8-sig"))
    project = edit(moved).project
    assert (shifts(project), project.catalogue.missing) == (ALL, set())


def test_the_opened_state_is_backed_up(labelled, edit, blanks):
    path = blanks / DEFAULT_NAME
    opened = path.read_bytes()
    editor = edit(blanks)
    editor.drag(Spot("0", 0), (1, 1))
    editor.drag(Spot("0", 0), (2, 2))
    assert path.with_name(path.name + ".opened.bak").read_bytes() == opened


def test_a_file_changed_by_someone_else_is_left_alone(labelled, edit, blanks):
    told = []
    labelled.project.warned.connect(told.append)
    edit(blanks).drag(Spot("0", 0), (15, 15))
    theirs = (blanks / DEFAULT_NAME).read_bytes()
    labelled.drag(Spot("0", 0), (25, 25))
    assert (blanks / DEFAULT_NAME).read_bytes() == theirs
    assert "landmarks-2.labels.csv" in told[0]
    assert shifts(edit(blanks / "landmarks-2.labels.csv").project) == ALL | {"more/1.png": 20}


def test_a_damaged_file_is_refused_and_not_written_over(blanks):
    (blanks / DEFAULT_NAME).write_text(damaged := "image,instance,landmark,x,y\n1.png,0,a,oops,3\n")
    with pytest.raises(LabelsError, match="oops"):
        open_path(blanks)
    assert (blanks / DEFAULT_NAME).read_text() == damaged


CLICK_FOREVER = """
import itertools, pathlib, sys
from napari_gabor_parts.plugin.state.editor import Editor
from napari_gabor_parts.plugin.state.targets import Spot
from napari_gabor_parts.plugin.state.opening import read_path
editor = Editor(read_path(pathlib.Path(sys.argv[1]), None)().project)
assert "napari" not in sys.modules and "qtpy" not in sys.modules
for number in itertools.count():
    editor.drag(Spot("0", 0), (number, 0))
    print(number, flush=True)
"""


def test_killing_the_process_loses_at_most_the_last_edit(labelled, edit, blanks):
    command = [sys.executable, "-c", CLICK_FOREVER, blanks]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        done = [process.stdout.readline() for _ in range(20)]
        process.kill()
        last = int([*done, *process.stdout][-1])
    assert edit(blanks).project.objects(ImageRef(blanks / "1.png"))[0].points[0, 0] in (last, last + 1)


def test_a_plain_labels_file_is_imported_and_never_written(edit, blanks):
    (blanks / "labels.csv").write_text(text := "image,instance,landmark,x,y,note\n2.png,0,a,1,2,keep\n")
    editor = edit(blanks)
    editor.click((3, 4))
    assert (blanks / "labels.csv").read_text() == text
    assert len(gp.read_labels(blanks / DEFAULT_NAME).instances) == 2


def test_an_import_from_elsewhere_moves_no_label_and_can_be_undone(edit, blanks, tmp_path):
    """patternize 36: in a TPS file, y runs up."""
    editor = edit(blanks)
    label(editor)
    (student := tmp_path / "mail" / "student.tps").parent.mkdir()
    student.write_text("".join(f"LM=3\n1 2\n3 4\n5 6\nIMAGE={name}\n" for name in ("1.png", "10.png")))
    project, notes = open_path(student, editor.project)
    assert project is editor.project
    assert any("taken as a, b, c" in note for note in notes)
    np.testing.assert_array_equal(editor.objects[0].points, TRIANGLE)
    expected = gp.read_labels(student, images=blanks).instances[1]
    np.testing.assert_array_equal(project.objects(ImageRef(blanks / "10.png"))[0].points, expected.points)
    assert expected.points[0, 0] > 35
    editor.undo()
    assert shifts(project) == {"1.png": 0}


def test_a_folder_without_images_is_an_error(tmp_path):
    """ml-morph 4."""
    with pytest.raises(ImageError, match="no images"):
        open_path(tmp_path)


def test_a_stack_in_the_folder_unfolds_into_frames_that_keep_their_labels(edit, blanks):
    frames = [Image.fromarray(np.full((40, 60), shade, np.uint8)) for shade in range(5)]
    frames[0].save(blanks / "3.tif", save_all=True, append_images=frames[1:])
    editor = edit(blanks)
    editor.go(ImageRef(blanks / "3.tif"))
    editor.step(1)
    label(editor)
    editor.project.edit(editor.project.document.with_scale([blanks / "3.tif"], Scale(0.5, "mm")))
    project = edit(blanks).project
    assert (len(project.catalogue.images), shifts(project)) == (9, {"3.tif [1]": 0})
    assert project.document.scale_of(ImageRef(blanks / "3.tif", 4)) == Scale(0.5, "mm")


def test_predictions_are_kept_for_another_day_and_follow_a_renaming(edit, blanks):
    project = edit(blanks).project
    found, empty = project.catalogue.images[:2]
    predict(project, found, detection(), detection(score=0.2))
    predict(project, empty)
    project.save_predictions()
    project.edit(project.document.with_renamed("a", "z").with_order(["c", "b", "z"]))
    project = edit(blanks).project
    assert [project.state(image) for image in (found, empty)] == [State.PREDICTED] * 2
    np.testing.assert_array_equal([instance.points for instance in project.objects(found)], [TRIANGLE[::-1]])
    project.set_min_score(0.1)
    assert (len(project.objects(found)), project.objects(empty)) == (2, ())


def test_save_as_moves_the_autosave_and_replaces_nothing(labelled, edit, blanks, tmp_path):
    labelled.project.save_as(copy := tmp_path / "copy.labels.csv")
    labelled.drag(Spot("0", 0), (25, 25))
    assert gp.read_labels(copy).instances[3].points[0, 0] == 25
    with pytest.raises(LabelsError, match="exists"):
        labelled.project.save_as(blanks / DEFAULT_NAME)


def test_the_autosave_is_always_what_a_whole_write_would_be(labelled, blanks):
    project = labelled.project
    changes = [
        lambda: labelled.drag(Spot("0", 0), (25, 25)),
        lambda: project.edit(project.document.with_renamed("a", "=z")),
        lambda: project.edit(project.document.with_order(["c", "b", "=z"])),
        lambda: project.edit(project.document.with_scale([blanks / "1.png"], Scale(0.5, "mm"))),
        lambda: project.edit(project.document.with_scale([blanks / "1.png", blanks / "none.png"], Scale(2, "µm"))),
        lambda: project.save_as(blanks / "more" / "moved.labels.csv"),
        *[project.undo] * 5,
    ]
    for change in changes:
        change()
        gp.write_labels(project.document.labels(), whole := project.file.path.with_name("whole.csv"), overwrite=True)
        assert project.file.path.read_bytes() == whole.read_bytes()
